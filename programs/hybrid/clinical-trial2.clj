;; The rate of recovery without a treatment, given that the treatment makes a difference.
;; The data are from the artifact of HyBit (Garg, Holtzen, Van den Broeck and Millstein, 2024).

(defquery clinical-trial2 []
  (let [effective (sample (flip 0.5))
        treated (sample (uniform-continuous 0 1))
        control (if effective (sample (uniform-continuous 0 1)) treated)]
    (doseq [recovered [0 0 1 0 0]]
      (observe (bernoulli control) recovered))
    (doseq [recovered [1 0 1 1 1]]
      (observe (bernoulli treated) recovered))
    (condition effective)
    control))
