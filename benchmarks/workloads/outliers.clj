;; A line through points of which some are wild, each with a spread of its own. Result: the slope.
(ns outliers
  (:use [anglican core emit runtime]))

(def xs
  [0.88 1.05 -1.95 -0.6 0.55 -1.45 1.22 1.89 1.13 0.48 1.13 1.75 1.82 -0.67 0.59 -1.62 1.66
   -1.77 -0.85 0.29 -1.11 -0.32 -0.6 0.67 0.07 1.32 0.48 0.88 -1.94 0.7 1.64 -1.46 1.13
   1.14 -1.67 0.46 -0.75 -0.52 1.98 0.28 -0.09 1.19 -0.44 -1.48 1.92 -1.35 1.6 1.91 -0.13
   -1.52])

(def ys
  [2.24 1.98 -1.79 -0.01 1.62 -1.67 2.0 2.35 2.84 1.19 1.7 3.06 4.3 -0.99 4.95 2.54 3.15
   -2.24 4.58 1.17 -1.04 -0.86 -0.19 1.81 1.0 3.33 0.92 1.93 -2.26 1.78 2.68 -3.27 1.28
   -0.57 -1.57 1.81 -0.11 -0.8 2.81 0.86 0.29 2.04 0.27 -1.37 2.6 -2.28 2.35 2.08 0.18
   -1.39])

(defquery outliers []
  (let [line {:slope (sample (normal 0 2)) :intercept (sample (normal 0 2))}]
    (loop [i 0]
      (when (< i (count xs))
        (let [expected (+ (* (:slope line) (nth xs i)) (:intercept line))]
          (if (sample (flip 0.15))
            (observe (normal expected (+ 1 (sample (exponential 0.3)))) (nth ys i))
            (observe (normal expected 0.5) (nth ys i))))
        (recur (inc i))))
    (:slope line)))
