;; Job offers and grades, from Laurel and Misailovic (2020). The model is as published. Only the
;; first two counts were, and the rest are made up. Five percent of students have exactly 4.0.

(def offers [12 8 9 7 11 8 10 6 9 8])

(defquery gpa []
  (let [rate (sample (uniform-continuous 20 50))
        recruiters (sample (poisson rate))
        grade (sample (mixture [0.05 0.95] [(dirac 4.0) (affine (beta 7 3) 0 4)]))
        interviews (sample (cond (= grade 4.0) (binomial recruiters 0.9)
                                 (> grade 3.5) (binomial recruiters 0.6)
                                 :else (binomial recruiters 0.5)))]
    (doseq [offered offers]
      (observe (binomial interviews 0.4) offered))
    rate))
