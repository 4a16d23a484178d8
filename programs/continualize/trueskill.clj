;; A reconstruction, with made-up data: only the kinds of prior and likelihood were published.
;; A player meets rivals of skill 100. The better performance wins, but for one upset in twenty.

(def wins [true true false true true true false true false true])

(defquery trueskill []
  (let [skill (sample (poisson 100))]
    (doseq [won wins]
      (let [performance (sample (normal skill 15))
            rival (sample (normal 100 15))]
        (observe (flip (if (> performance rival) 0.95 0.05)) won)))
    skill))
