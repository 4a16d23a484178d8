;; Buses come at an unknown rate for five hours, and two people roughly count them. Result: the rate.
(ns arrivals
  (:use [anglican core emit runtime]))

(defquery arrivals []
  (let [rate (sample (gamma 2 1))
        times (loop [now 0.0 times []]
                (let [later (+ now (sample (exponential rate)))]
                  (if (> later 5) times (recur later (conj times later)))))]
    (observe (normal (count times) 2) 9.0)
    (observe (normal (count times) 3) 12.0)
    rate))
