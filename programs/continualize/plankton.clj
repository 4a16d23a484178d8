;; A reconstruction, with made-up data: only the kinds of prior and likelihood were published.
;; How many plankton are in a jar, if each count finds about half of them?

(def counts [17 13 15 19 12 16 14 15 18 13])

(defquery plankton []
  (let [total (sample (uniform-discrete 10 51))]
    (doseq [found counts]
      (observe (binomial total 0.5) found))
    total))
