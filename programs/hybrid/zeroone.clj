;; A linear classifier under the zero-one loss: each mistake divides a run's weight by e.
;; The data are from the artifact of HyBit (Garg, Holtzen, Van den Broeck and Millstein, 2024).

(def xs
  [6.0 8.0 -1.0 0.0 5.0 1.2 -2.0 9.8 4.0 12.0 1.0 10.0 1.0 2.2 -6.0 9.8 1.0 1.0 1.0 1.0])

(def labels
  [1 -1 1 -1 -1 -1 1 1 1 1 1 -1 1 -1 -1 -1 1 1 1 1])

(defquery zeroone []
  (let [w1 (sample (uniform-continuous -8 8))
        w2 (sample (uniform-continuous -8 8))]
    (doseq [[x label] (map vector xs labels)]
      (when (neg? (* label (+ (* x w1) w2)))
        (factor -1)))
    {:w1 w1 :w2 w2}))
