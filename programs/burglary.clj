;; Pearl's burglar alarm: a Bayesian network is a `let`. Both neighbours call; was it a burglar?
;; Every choice is discrete, so the answer is exact.

(defquery burglary []
  (let [burglar (sample (flip 0.001))
        earthquake (sample (flip 0.002))
        alarm (sample (flip (cond (and burglar earthquake) 0.95
                                  burglar 0.94
                                  earthquake 0.29
                                  :else 0.001)))]
    (observe (flip (if alarm 0.9 0.05)) true)  ; John calls
    (observe (flip (if alarm 0.7 0.01)) true)  ; Mary calls
    {:burglar burglar :earthquake earthquake}))
