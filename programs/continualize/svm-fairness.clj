;; A reconstruction, with made-up data: only the kinds of prior and likelihood were published.
;; A linear classifier marks down anyone over 40. How old is the person behind some noisy scores?

(def scores [2.6 1.1 2.0 3.1 1.4 2.3 0.9 1.8 2.7 1.6])

(defquery svm-fairness []
  (let [age (sample (binomial 80 0.5))
        margin (- (* 0.25 age) 7 (if (> age 40) 0.5 0.0))]
    (doseq [score scores]
      (observe (normal margin 1) score))
    age))
