;; A reconstruction, with made-up data: only the kinds of prior and likelihood were published.
;; How many years of experience does an employer ask of one group? Only the decisions are seen.

(def hired [true false false true false false false true false false
            true false false false true false true false false false])

(defquery fairness []
  (let [bar (sample (uniform-discrete 5 16))]
    (doseq [decision hired]
      (let [years (sample (poisson 10))]
        (observe (flip (if (>= years bar) 0.9 0.1)) decision)))
    bar))
