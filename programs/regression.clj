;; Linear regression. A query may return a function: each draw holds a whole fitted line.
;;
;;   lambeth infer programs/regression.clj

(def hours [0.5 1.0 1.5 2.0 3.0 3.5 4.0 5.0])
(def growth [1.9 2.2 3.6 3.9 5.8 6.1 7.4 8.8])

(defquery regression []
  (let [slope (sample (normal 0 5))
        intercept (sample (normal 0 5))
        line (fn [x] (+ (* slope x) intercept))]
    (doseq [[x y] (map vector hours growth)]
      (observe (normal (line x) 0.5) y))
    {:slope slope :intercept intercept :line line}))
