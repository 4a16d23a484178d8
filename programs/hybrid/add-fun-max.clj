;; The greater of two normal numbers. Its mean is one over the square root of pi.

(defquery add-fun-max []
  (max (sample (normal 0 1)) (sample (normal 0 1))))
