;; Regression with Student-t noise, whose heavy tails let the line ignore the outlier at x = 4.

(def xs [0 1 2 3 4 5 6 7])
(def ys [0.4 1.6 2.4 3.6 15.0 5.3 6.6 7.4])

(defquery robust-regression []
  (let [slope (sample (normal 0 2))
        intercept (sample (normal 0 2))]
    (map (fn [x y] (observe (student-t-loc-scale 3 (+ (* slope x) intercept) 0.3) y)) xs ys)
    {:slope slope :intercept intercept}))
