;; The sum of two of three normal numbers. The one that goes unused costs nothing.

(defquery add-fun-sum []
  (let [[x1 x2 x3] (repeatedly 3 #(sample (normal 0 1)))]
    (+ x1 x3)))
