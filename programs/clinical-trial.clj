;; Comparing two models with an `if`: either the drug changes the rate of recovery, or both groups
;; share one rate. Each branch is weighed by its evidence, so the simpler one gets its due.
;;
;;   lambeth infer programs/clinical-trial.clj -a ep

(def control [false false true false false])
(def treated [true false true true true])

(defn recovery-rate [outcomes]
  (let [rate (sample (beta 1 1))]
    (doseq [recovered outcomes]
      (observe (flip rate) recovered))
    rate))

(defquery clinical-trial []
  (if (sample (flip 0.5))
    {:effective true :control (recovery-rate control) :treated (recovery-rate treated)}
    (let [rate (recovery-rate (concat control treated))]
      {:effective false :control rate :treated rate})))
