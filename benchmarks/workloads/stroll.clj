;; A walker wanders until home or tired, and a pedometer gives the distance. Result: the start.
(ns stroll
  (:use [anglican core emit runtime]))

(defquery stroll []
  (let [start (sample (uniform-continuous 0 3))
        distance (loop [position start distance 0.0]
                   (if (or (< position 0) (> distance 10))
                     distance
                     (let [step (sample (uniform-continuous -1 1))]
                       (recur (+ position step) (+ distance (abs step))))))]
    (observe (normal distance 0.5) 4.0)
    start))
