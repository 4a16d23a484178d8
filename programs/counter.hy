"Customers at one counter, first come first served. queue.clj infers how fast they are served."

(defn mean-wait [rng arrival-rate service-time customers]
  "How long customers wait on average in one day, by Lindley's recursion."
  (setv wait 0.0  total 0.0)
  (for [slack (.tolist (- (.exponential rng service-time customers)
                          (.exponential rng (/ 1 arrival-rate) customers)))]
    (setv wait (max 0.0 (+ wait slack)))
    (+= total wait))
  (/ total customers))
