;; The models that gradients.py runs. Each takes its data set as one map, and returns its
;; parameters under the names that the reference draws have.

(defm draws [n dist] (vec (repeatedly n #(sample dist))))

(defm regress
  "Observe each y around an intercept plus a weighted sum of the predictors' columns."
  [ys columns beta sigma]
  (doseq [[y & xs] (apply map vector ys columns)]
    (observe (normal (reduce + (first beta) (map * (rest beta) xs)) sigma) y)))

(defm flat-regression [ys columns]
  (let [beta (draws (inc (count columns)) (flat))
        sigma (sample (half-flat))]
    (regress ys columns beta sigma)
    {:beta beta :sigma sigma}))

(defquery eight_schools_noncentered [data]
  (let [mu (sample (normal 0 5))
        tau (sample (half-cauchy 5))
        theta (mapv (fn [y sigma]
                      (let [effect (+ mu (* tau (sample (normal 0 1))))]
                        (observe (normal effect sigma) y)
                        effect))
                    (:y data) (:sigma data))]
    {:mu mu :tau tau :theta theta}))

(defquery kidscore_momiq [data]
  (let [beta (draws 2 (flat))
        sigma (sample (half-cauchy 2.5))]
    (regress (:kid_score data) [(:mom_iq data)] beta sigma)
    {:beta beta :sigma sigma}))

(defquery logearn_height_male [data]
  (flat-regression (map log (:earn data)) [(:height data) (:male data)]))

(defquery logmesquite [data]
  (let [logs (fn [column] (map log (column data)))]
    (flat-regression (logs :weight)
                     (conj (mapv logs [:diam1 :diam2 :canopy_height :total_height :density])
                           (:group data)))))

(defquery blr [data]
  (let [beta (draws (:D data) (normal 0 10))
        sigma (sample (half-normal 10))]
    (doseq [[row y] (map vector (:X data) (:y data))]
      (observe (normal (reduce + (map * row beta)) sigma) y))
    {:beta beta :sigma sigma}))

(defquery nes [data]
  (let [aged (fn [band] (map #(if (== % band) 1 0) (:age_discrete data)))]
    (flat-regression (:partyid7 data)
                     [(:real_ideo data) (:race_adj data) (aged 2) (aged 3) (aged 4)
                      (:educ1 data) (:gender data) (:income data)])))

(defquery kilpisjarvi [data]
  (let [alpha (sample (normal (:pmualpha data) (:psalpha data)))
        beta (sample (normal (:pmubeta data) (:psbeta data)))
        sigma (sample (half-flat))]
    (regress (:y data) [(:x data)] [alpha beta] sigma)
    {:alpha alpha :beta beta :sigma sigma}))

(defquery arma11 [data]
  (let [mu (sample (normal 0 10))
        phi (sample (normal 0 2))
        theta (sample (normal 0 2))
        sigma (sample (half-cauchy 2.5))]
    (reduce (fn [[previous error] y]
              (let [expected (+ mu (* phi previous) (* theta error))]
                (observe (normal expected sigma) y)
                [y (- y expected)]))
            [mu 0.0]
            (:y data))
    {:mu mu :phi phi :theta theta :sigma sigma}))

;; The means are in order: the gap's flat prior and the observation give the second its normal one.
(defquery low_dim_gauss_mix [data]
  (let [lower (sample (normal 0 2))
        mu [lower (+ lower (sample (half-flat)))]
        sigma (draws 2 (half-normal 2))
        theta (sample (beta 5 5))]
    (observe (normal 0 2) (second mu))
    (doseq [y (:y data)]
      (let [part (if (sample (flip theta)) 0 1)]
        (observe (normal (nth mu part) (nth sigma part)) y)))
    {:mu mu :sigma sigma :theta theta}))

(defquery gp_regr [data]
  (let [rho (sample (gamma 25 4))
        alpha (sample (half-normal 2))
        sigma (sample (half-normal 1))
        kernel (fn [a b]
                 (+ (* alpha alpha (exp (/ (* (- a b) (- a b)) (* -2 rho rho))))
                    (if (== a b) sigma 0)))]
    (observe (mvn (repeat (:N data) 0) (cov kernel (:x data) (:x data))) (:y data))
    {:rho rho :alpha alpha :sigma sigma}))

(defquery logistic [data]
  (let [beta (draws (:D data) (normal 0 2.5))]
    (doseq [[row y] (map vector (:X data) (:y data))]
      (observe (bernoulli-logit (reduce + (map * row beta))) y))
    {:beta beta}))

(defquery hierarchical [data]
  (let [mu (sample (normal 0 5))
        tau (sample (half-normal 2))
        levels (mapv #(+ mu (* tau %)) (draws (:J data) (normal 0 1)))
        slope (sample (normal 0 5))
        sigma (sample (half-normal 2))]
    (doseq [[group x y] (map vector (:group data) (:x data) (:y data))]
      (observe (normal (+ (nth levels (dec group)) (* slope x)) sigma) y))
    {:mu mu :tau tau :slope slope :sigma sigma}))
