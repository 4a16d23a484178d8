;; Sorting and apply: the nearest and furthest of some beacons are seen. Result: their number.
(ns nearest
  (:use [anglican core emit runtime]))

(defquery nearest []
  (let [n (+ 2 (sample (poisson 3)))
        beacons (repeatedly n (fn [] [(sample (normal 0 2)) (sample (normal 0 2))]))
        ranges (sort (map (fn [[x y]] (sqrt (+ (* x x) (* y y)))) beacons))]
    (observe (normal (first ranges) 0.3) 0.6)
    (observe (normal (apply max ranges) 0.5) 4.5)
    n))
