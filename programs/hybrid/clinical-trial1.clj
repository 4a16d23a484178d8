;; Does a treatment change the rate of recovery? 49 of 100 recovered without it, and 53 with it.
;; The data are from the artifact of HyBit (Garg, Holtzen, Van den Broeck and Millstein, 2024).

(defquery clinical-trial1 []
  (let [effective (sample (flip 0.5))
        control (sample (uniform-continuous 0 1))
        treated (if effective (sample (uniform-continuous 0 1)) control)]
    (observe (binomial 100 control) 49)
    (observe (binomial 100 treated) 53)
    effective))
