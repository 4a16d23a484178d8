;; A series is cut into stretches of random length, each with its own level. Result: how many.
(ns segments
  (:use [anglican core emit runtime]))

(def ys
  [0.3 -0.8 0.5 0.1 2.9 3.6 2.2 3.1 2.7 -1.9 -1.1 -2.4 -0.2 0.6 0.9 -0.3])

(defm stretches [ys]
  (if (empty? ys)
    0
    (let [length (inc (sample (poisson 3)))
          level (sample (normal 0 2))]
      (map (fn [y] (observe (normal level 1) y)) (take length ys))
      (inc (stretches (drop length ys))))))

(defquery segments []
  (stretches ys))
