;; Logistic regression: whether a pest dies, given the dose and its standardised weight. Anything
;; computed from the coefficients has a posterior too, such as the dose that kills half.
;; The data are synthetic, made with the coefficients -3, 0.7 and -0.8.
;;
;;   lambeth infer programs/logistic-regression.clj -a nuts

(def doses [3.7 0.6 5.2 7.6 1.9 2.7 5.4 7.5 9.0 1.3 1.8 8.0 6.4 7.2 10.0 9.4 8.4 7.8 4.0 6.4
            1.8 7.6 7.6 7.2 4.4 3.8 4.2 0.3 8.4 5.4 3.9 5.5 7.2 3.8 8.3 9.2 3.9 1.4 7.6 9.9])
(def weights [-0.2 -0.9 0.9 -0.8 0.6 1.5 -0.3 -0.6 0.2 0.0 -1.0 0.5 2.0 -0.3 -0.2 -1.0 0.3 -1.2 -1.1 1.3
              -0.9 1.1 1.5 0.3 0.6 2.0 -0.2 -0.6 -1.4 0.0 1.5 1.0 -0.9 -0.9 -0.5 0.3 -0.2 0.2 0.3 -0.3])
(def deaths [1 0 0 1 0 0 0 1 1 1 0 1 0 1 1 1 0 1 1 0 0 1 1 1 1 0 1 0 1 1 0 0 1 0 1 1 0 1 1 1])

(defquery logistic-regression []
  (let [intercept (sample (normal 0 5))
        per-dose (sample (log-normal 0 1))
        per-weight (sample (normal 0 2))]
    (doseq [[dose weight died] (map vector doses weights deaths)]
      (observe (bernoulli-logit (+ intercept (* per-dose dose) (* per-weight weight))) died))
    {:per-dose per-dose :per-weight per-weight :median-dose (- (/ intercept per-dose))}))
