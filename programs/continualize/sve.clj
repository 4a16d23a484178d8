;; A reconstruction, with made-up data, of a range finder from symbolic variable elimination.
;; A reading is near the distance, or is noise, or is exactly 10 when no echo returns.

(def readings [5.0 6.0 10.0 4.2 7.1 5.6 0.8 3.9 6.4 5.1])

(defquery sve []
  (let [distance (sample (uniform-continuous 0 10))]
    (doseq [reading readings]
      (observe (mixture [0.8 0.1 0.1] [(normal distance 2) (uniform-continuous 0 10) (dirac 10.0)])
               reading))
    distance))
