;; A reconstruction, with made-up data: only the kinds of prior and likelihood were published.
;; How many people carry a disease? Each week some have symptoms, and half of those report them.

(def reports [92 85 101 88 79 95 90 97 83 86])

(defquery disease []
  (let [carriers (sample (uniform-discrete 100 501))]
    (doseq [reported reports]
      (let [ill (sample (binomial carriers 0.6))]
        (observe (binomial ill 0.5) reported)))
    carriers))
