;; The mean of a normal distribution, from two observations. Its posterior mean is 1.

(defquery conjugate-gaussians []
  (let [mu (sample (normal 0 1))]
    (observe (normal mu 1) 1)
    (observe (normal mu 1) 2)
    mu))
