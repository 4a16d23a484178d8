;; The bias of a coin, from five tosses. Its posterior mean is 5/12.

(defquery coin-bias []
  (let [bias (sample (beta 2 5))]
    (doseq [toss [1 1 0 1 0]]
      (observe (bernoulli bias) toss))
    bias))
