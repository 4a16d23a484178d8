;; The GPA model with one student for each count, where the published one has a single student
;; behind them all. It is our variation, with made-up data, and has three choices a student.

(def offers [12 8 9 4 11 8 5 6 9 14])

(defn interviews [rate]
  (let [recruiters (sample (poisson rate))
        grade (sample (mixture [0.05 0.95] [(dirac 4.0) (affine (beta 7 3) 0 4)]))]
    (sample (binomial recruiters (cond (= grade 4.0) 0.9
                                       (> grade 3.5) 0.6
                                       :else 0.5)))))

(defquery gpa-class []
  (let [rate (sample (uniform-continuous 20 50))]
    (doseq [offered offers]
      (observe (binomial (interviews rate) 0.4) offered))
    rate))
