;; The total of three stages' burn times, none of which can be negative.

(defn burn-time [mean sd]
  (sample (truncated (normal mean sd) 0 64)))

(defquery spacex []
  (+ (burn-time 5 1) (burn-time 10 3) (burn-time 15 3)))
