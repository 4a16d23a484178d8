;; How often did the rate of these counts change? Runs differ in their numbers of rates, so this
;; needs reversible jumps. `rjmcmc` derives them: it adds, removes and moves one cut at a time,
;; and draws each stretch's rate from its conditional.

(def counts [1 0 2 1 1 0 1 2 7 9 6 8 10 7 8 3 2 4 3 2 3 4 2 3])

(defquery change-points []
  (let [n (count counts)
        cuts (sort (distinct (repeatedly (sample (poisson 2)) #(sample (uniform-discrete 1 n)))))]
    (doseq [[from to] (partition 2 1 (concat [0] cuts [n]))]
      (let [rate (sample (gamma 2 0.5))]
        (doseq [y (subvec counts from to)]
          (observe (poisson rate) y))))
    (count cuts)))
