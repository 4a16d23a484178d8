;; How alike are two links? If a user finds them alike, both have the same chance of a click.
;; The data are from the artifact of HyBit (Garg, Holtzen, Van den Broeck and Millstein, 2024).

(def clicks [[1 1] [1 1] [1 1] [0 0] [0 0]])

(defquery click-graph []
  (let [similarity (sample (uniform-continuous 0 1))]
    (doseq [[one other] clicks]
      (let [p (sample (uniform-continuous 0 1))
            q (if (sample (flip similarity)) p (sample (uniform-continuous 0 1)))]
        (observe (bernoulli p) one)
        (observe (bernoulli q) other)))
    similarity))
