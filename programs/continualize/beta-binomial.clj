;; A reconstruction, with made-up data: only the kinds of prior and likelihood were published.
;; A coin's bias, from the heads in rounds of 20 tosses.

(def rounds [14 12 16 13 15 11 17 14 13 15])

(defquery beta-binomial []
  (let [bias (sample (beta 1 1))]
    (doseq [heads rounds]
      (observe (binomial 20 bias) heads))
    bias))
