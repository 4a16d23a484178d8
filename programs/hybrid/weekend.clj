;; People sleep in for longer at weekends. Someone slept in for six hours: is it the weekend?

(defquery weekend []
  (let [weekend (sample (flip 2/7))]
    (observe (truncated (normal (if weekend 5 2) 4) 0 8) 6)
    weekend))
