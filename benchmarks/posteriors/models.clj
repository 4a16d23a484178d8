;; Models of posteriordb's data sets, each written in its plainest form. A query takes its data set
;; as one map, and returns its parameters under the names that the reference answers have.

(require '[clojure.core.matrix :as m])

(defm draws [n dist] (vec (repeatedly n #(sample dist))))

(defm above
  "A value greater than another, weighed by a prior that is not renormalised."
  [lower prior]
  (let [x (+ lower (sample (half-flat)))]
    (observe prior x)
    x))

;;; Linear regressions

(defn logs [xs] (map log xs))
(defn times [& columns] (apply map * columns))
(defn less [xs centre] (map #(- % centre) xs))
(defn centred [xs] (less xs (mean xs)))
(defn indicator [xs level] (map #(if (== % level) 1 0) xs))

(defn standardised [xs sds]
  (let [n (count xs) unit (* sds (std xs) (sqrt (/ n (dec n))))]
    (map #(/ % unit) (centred xs))))

(defm regress
  "Observe each y around an intercept plus a weighted sum of the predictors' columns."
  [ys columns beta sigma]
  (doseq [[y & xs] (apply map vector ys columns)]
    (observe (normal (reduce + (first beta) (map * (rest beta) xs)) sigma) y)))

(defm regression
  "With flat priors on the coefficients, and by default on the noise."
  ([ys columns] (regression ys columns (half-flat)))
  ([ys columns noise]
   (let [beta (draws (inc (count columns)) (flat))
         sigma (sample noise)]
     (regress ys columns beta sigma)
     {:beta beta :sigma sigma})))

(defn crossed [xs ys] [xs ys (times xs ys)])

(defquery earn_height [d] (regression (:earn d) [(:height d)]))
(defquery log10earn_height [d] (regression (map #(Math/log10 %) (:earn d)) [(:height d)]))
(defquery logearn_height [d] (regression (logs (:earn d)) [(:height d)]))
(defquery logearn_height_male [d] (regression (logs (:earn d)) [(:height d) (:male d)]))
(defquery logearn_logheight_male [d] (regression (logs (:earn d)) [(logs (:height d)) (:male d)]))
(defquery logearn_interaction [d] (regression (logs (:earn d)) (crossed (:height d) (:male d))))
(defquery logearn_interaction_z [d]
  (regression (logs (:earn d)) (crossed (standardised (:height d) 1) (:male d))))

(defquery kidscore_momhs [d] (regression (:kid_score d) [(:mom_hs d)] (half-cauchy 2.5)))
(defquery kidscore_momiq [d] (regression (:kid_score d) [(:mom_iq d)] (half-cauchy 2.5)))
(defquery kidscore_momhsiq [d]
  (regression (:kid_score d) [(:mom_hs d) (:mom_iq d)] (half-cauchy 2.5)))
(defquery kidscore_interaction [d]
  (regression (:kid_score d) (crossed (:mom_hs d) (:mom_iq d)) (half-cauchy 2.5)))
(defquery kidscore_interaction_c [d]
  (regression (:kid_score d) (crossed (centred (:mom_hs d)) (centred (:mom_iq d)))))
(defquery kidscore_interaction_c2 [d]
  (regression (:kid_score d) (crossed (less (:mom_hs d) 0.5) (less (:mom_iq d) 100))))
(defquery kidscore_interaction_z [d]
  (regression (:kid_score d) (crossed (standardised (:mom_hs d) 2) (standardised (:mom_iq d) 2))))
(defquery kidscore_mom_work [d]
  (regression (:kid_score d) (mapv #(indicator (:mom_work d) %) [2 3 4])))

(defn sizes [d] (mapv d [:diam1 :diam2 :canopy_height :total_height :density]))
(defn area [d] (times (:diam1 d) (:diam2 d)))
(defn volume [d] (times (area d) (:canopy_height d)))
(defn shape [d] (map / (:diam1 d) (:diam2 d)))
(defm log-weight [d columns] (regression (logs (:weight d)) (conj (mapv logs columns) (:group d))))

(defquery mesquite [d] (regression (:weight d) (conj (sizes d) (:group d))))
(defquery logmesquite [d] (log-weight d (sizes d)))
(defquery logmesquite_logvolume [d] (regression (logs (:weight d)) [(logs (volume d))]))
(defquery logmesquite_logva [d] (log-weight d [(volume d) (area d)]))
(defquery logmesquite_logvash [d] (log-weight d [(volume d) (area d) (shape d) (:total_height d)]))
(defquery logmesquite_logvas [d]
  (log-weight d [(volume d) (area d) (shape d) (:total_height d) (:density d)]))

(defquery nes [d]
  (let [aged #(indicator (:age_discrete d) %)]
    (regression (:partyid7 d) [(:real_ideo d) (:race_adj d) (aged 2) (aged 3) (aged 4)
                               (:educ1 d) (:gender d) (:income d)])))

(defquery kilpisjarvi [d]
  (let [alpha (sample (normal (:pmualpha d) (:psalpha d)))
        beta (sample (normal (:pmubeta d) (:psbeta d)))
        sigma (sample (half-flat))]
    (regress (:y d) [(:x d)] [alpha beta] sigma)
    {:alpha alpha :beta beta :sigma sigma}))

(defquery blr [d]
  (let [beta (draws (:D d) (normal 0 10))
        sigma (sample (half-normal 10))]
    (doseq [[row y] (map vector (:X d) (:y d))]
      (observe (normal (reduce + (map * row beta)) sigma) y))
    {:beta beta :sigma sigma}))

(defn half-t [scale] (truncated (student-t-loc-scale 3 0 scale) 0 nil))

(defquery diamonds [d]
  (let [predictors (m/submatrix (m/matrix (:X d)) 1 [1 (dec (:K d))])
        b (draws (dec (:K d)) (normal 0 1))
        intercept (sample (student-t-loc-scale 3 8 10))
        sigma (sample (half-t 10))]
    (doseq [[row y] (map vector (m/sub predictors (mean predictors)) (:Y d))]
      (observe (normal (+ intercept (reduce + (map * row b))) sigma) y))
    {:b b :Intercept intercept :sigma sigma}))

(defquery wells [d]
  (let [beta (draws 5 (normal 0 2.5))]
    (doseq [[y & xs] (map vector (:switched d) (:dist d) (:arsenic d) (:assoc d) (:educ d))]
      (observe (bernoulli-logit (reduce + (first beta) (map * (rest beta) xs))) y))
    {:beta beta}))

;;; Groups

(defquery eight_schools_noncentered [d]
  (let [mu (sample (normal 0 5))
        tau (sample (half-cauchy 5))
        theta (draws (:J d) (normal mu tau))]
    (doseq [[effect sigma y] (map vector theta (:sigma d) (:y d))]
      (observe (normal effect sigma) y))
    {:mu mu :tau tau :theta theta}))

(defquery radon [d]
  (let [mu (draws 2 (normal 0 10))
        tau (draws 2 (half-normal 1))
        sigma (sample (half-normal 1))
        level (draws (:J d) (normal (mu 0) (tau 0)))
        slope (draws (:J d) (normal (mu 1) (tau 1)))]
    (doseq [[county x y] (map vector (map dec (:county_idx d)) (:floor_measure d) (:log_radon d))]
      (observe (normal (+ (level county) (* (slope county) x)) sigma) y))
    {:mu mu :tau tau :sigma sigma :level level :slope slope}))

(defquery irt [d]
  (let [mu (sample (normal 0 5))
        tau (draws 2 (half-normal 2))
        ability (draws (:J d) (normal 0 1))
        sharpness (draws (:I d) (log-normal 0 (tau 0)))
        hardness (draws (:I d) (normal mu (tau 1)))]
    (doseq [[answers a b] (map vector (:y d) sharpness hardness)
            [y theta] (map vector answers ability)]
      (observe (bernoulli-logit (* a (- theta b))) y))
    {:mu mu :tau tau :ability ability :sharpness sharpness :hardness hardness}))

;; Each area has a smooth effect, which is like its neighbours', and an effect of its own.
(defquery traffic [d]
  (let [base (sample (normal 0 10))
        tau (draws 2 (half-normal 1))
        smooth (draws (:N d) (flat))]
    (doseq [[i j] (map vector (:node1 d) (:node2 d))]
      (observe (normal (smooth (dec i)) 1) (smooth (dec j))))
    (observe (normal 0 (* 0.001 (:N d))) (sum smooth))
    (doseq [[effect exposure y] (map vector smooth (:E d) (:y d))]
      (let [log-rate (sample (normal (+ base (* (tau 0) effect)) (tau 1)))]
        (observe (poisson (* exposure (exp log-rate))) y)))
    {:base base :tau tau}))

;;; Time series

(defquery arK [d]
  (let [alpha (sample (normal 0 10))
        beta (draws (:K d) (normal 0 10))
        sigma (sample (half-cauchy 2.5))]
    (doseq [window (partition (inc (:K d)) 1 (:y d))]
      (let [[y & earlier] (reverse window)]
        (observe (normal (reduce + alpha (map * beta earlier)) sigma) y)))
    {:alpha alpha :beta beta :sigma sigma}))

(defquery arma11 [d]
  (let [mu (sample (normal 0 10))
        phi (sample (normal 0 2))
        theta (sample (normal 0 2))
        sigma (sample (half-cauchy 2.5))]
    (reduce (fn [[previous error] y]
              (let [expected (+ mu (* phi previous) (* theta error))]
                (observe (normal expected sigma) y)
                [y (- y expected)]))
            [mu 0.0]
            (:y d))
    {:mu mu :phi phi :theta theta :sigma sigma}))

(defquery garch11 [d]
  (let [mu (sample (flat))
        floor (sample (half-flat))
        [shock memory] (sample (dirichlet [1 1 1]))]
    (reduce (fn [variance y]
              (observe (normal mu (sqrt variance)) y)
              (+ floor (* shock (- y mu) (- y mu)) (* memory variance)))
            (* (:sigma1 d) (:sigma1 d))
            (:y d))
    {:mu mu :alpha0 floor :alpha1 shock :beta1 memory}))

;;; Mixtures and hidden states

(defquery low_dim_gauss_mix [d]
  (let [lower (sample (normal 0 2))
        mu [lower (above lower (normal 0 2))]
        sigma (draws 2 (half-normal 2))
        theta (sample (beta 5 5))]
    (doseq [y (:y d)]
      (let [part (if (sample (flip theta)) 0 1)]
        (observe (normal (nth mu part) (nth sigma part)) y)))
    {:mu mu :sigma sigma :theta theta}))

(defm hidden-markov
  "Two hidden states. `emit` observes a row in a state."
  [concentrations emit rows]
  (let [theta (mapv #(sample (dirichlet %)) concentrations)]
    (reduce (fn [chances row]
              (let [state (sample (discrete chances))]
                (emit state row)
                (theta state)))
            [0.5 0.5]
            rows)
    {:theta1 (theta 0) :theta2 (theta 1)}))

(defm rising-pair [first-prior second-mean]
  (let [lower (sample first-prior)]
    [lower (above lower (normal second-mean 1))]))

(defquery hmm_example [d]
  (let [mu (rising-pair (truncated (normal 3 1) 0 nil) 10)
        emit (fn [state y] (observe (normal (mu state) 1) y))]
    (assoc (hidden-markov [[1 1] [1 1]] emit (:y d)) :mu mu)))

(defm drive [d first-prior speed distance]
  (let [phi (rising-pair first-prior 3)
        lambda (rising-pair first-prior 3)
        emit (fn [state [u v]]
               (observe (speed (phi state)) u)
               (observe (distance (lambda state)) v))]
    (assoc (hidden-markov (:alpha d) emit (map vector (:u d) (:v d))) :phi phi :lambda lambda)))

(defquery hmm_drive_0 [d] (drive d (half-normal 1) exponential exponential))
(defquery hmm_drive_1 [d] (drive d (normal 0 1) #(normal % (:tau d)) #(normal % (:rho d))))

;;; Gaussian processes

(defm process [xs alpha rho noise]
  (let [kernel (fn [a b]
                 (+ (* alpha alpha (exp (/ (* (- a b) (- a b)) (* -2 rho rho))))
                    (if (== a b) noise 0)))]
    (mvn (repeat (count xs) 0) (cov kernel xs xs))))

(defquery gp_regr [d]
  (let [rho (sample (gamma 25 4))
        alpha (sample (half-normal 2))
        sigma (sample (half-normal 1))]
    (observe (process (:x d) alpha rho sigma) (:y d))
    {:rho rho :alpha alpha :sigma sigma}))

(defquery gp_pois_regr [d]
  (let [rho (sample (gamma 25 4))
        alpha (sample (half-normal 2))
        f (sample (process (:x d) alpha rho 1e-10))]
    (doseq [[log-rate k] (map vector f (:k d))]
      (observe (poisson (exp log-rate)) k))
    {:rho rho :alpha alpha :f f}))

(defm basis-process
  "A process as a sum of basis functions, whose weights have the sds of its spectrum. The reference
  answers give each weight over its sd."
  [basis frequencies]
  (let [sd (sample (half-t 36))
        length (sample (inverse-gamma 1.124909 0.0177))
        sds (mapv (fn [[w]] (* sd (sqrt (* (sqrt (* 2 Math/PI)) length))
                               (exp (* -0.25 length length w w))))
                  frequencies)
        weights (mapv #(sample (normal 0 %)) sds)]
    [(m/mmul basis weights) sd length (mapv / weights sds)]))

(defquery accel_gp [d]
  (let [level (sample (student-t-loc-scale 3 -13 36))
        log-noise (sample (student-t-loc-scale 3 0 10))
        [means sd length z] (basis-process (:Xgp_1 d) (:slambda_1 d))
        [noises noise-sd noise-length noise-z] (basis-process (:Xgp_sigma_1 d) (:slambda_sigma_1 d))]
    (doseq [[mean noise y] (map vector means noises (:Y d))]
      (observe (normal (+ level mean) (exp (+ log-noise noise))) y))
    {:Intercept level :sdgp_1 sd :lscale_1 length :zgp_1 z :Intercept_sigma log-noise
     :sdgp_sigma_1 noise-sd :lscale_sigma_1 noise-length :zgp_sigma_1 noise-z}))

;;; Differential equations

(defquery lotka_volterra [d]
  (let [rate #(sample (truncated (normal %1 %2) 0 nil))
        [birth eaten death fed] [(rate 1 0.5) (rate 0.05 0.05) (rate 1 0.5) (rate 0.05 0.05)]
        start (draws 2 (log-normal (log 10) 1))
        sigma (draws 2 (log-normal -1 1))
        slopes (fn [t [hares lynxes]]
                 [(* hares (- birth (* eaten lynxes))) (* lynxes (- (* fed hares) death))])]
    (doseq [[state pelts] (map vector (cons start (solve-ode slopes start 0 (:ts d)))
                               (cons (:y_init d) (:y d)))
            kind [0 1]]
      (observe (log-normal (log (nth state kind)) (sigma kind)) (nth pelts kind)))
    {:theta [birth eaten death fed] :z_init start :sigma sigma}))

(defquery one_comp_mm_elim_abs [d]
  (let [[absorption half-way fastest sigma] (draws 4 (half-cauchy 1))
        slopes (fn [t [c]]
                 [(/ (- (* (:D d) absorption (exp (- (* absorption t))))
                        (/ (* fastest c) (+ half-way c)))
                     (:V d))])]
    (doseq [[[c] seen] (map vector (solve-ode slopes [0.0] (:t0 d) (:times d)) (:C_hat d))]
      (observe (log-normal (log c) sigma) seen))
    {:k_a absorption :K_m half-way :V_m fastest :sigma sigma}))
