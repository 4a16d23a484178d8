;; ../backlog.clj in the subset that Anglican runs.
(ns backlog
  (:use [anglican core emit runtime]))

(defm until [state end rate]
  (let [waiting (:waiting state)
        total (if (pos? waiting) (+ rate 1.0) rate)
        later (+ (:now state) (sample (exponential total)))]
    (if (> later end)
      (assoc state :now end)
      (let [waiting (if (sample (flip (/ rate total))) (inc waiting) (dec waiting))]
        (until (assoc state :now later :waiting waiting) end rate)))))

(defquery backlog []
  (let [rate (sample (gamma 4 4))]
    (reduce (fn [state [end seen]]
              (let [state (until state end rate)]
                (observe (normal (:waiting state) 1) seen)
                state))
            {:now 0.0 :waiting 0} [[2.0 1.0] [4.0 2.5] [6.0 2.0] [8.0 4.5]])
    rate))
