;; A reconstruction, with made-up data: only the kinds of prior and likelihood were published.
;; What percentage supports a candidate? 200 people vote, and afterwards some of the loser's voters
;; tell a poll that they backed the winner.

(def answers [true true false true true false true false true true
              false true true true false true false true true false])

(defquery election []
  (let [percent (sample (uniform-discrete 30 71))
        votes (sample (binomial 200 (/ percent 100)))
        share (/ votes 200.0)
        claimed (if (> votes 100) (+ 0.1 (* 0.9 share)) (* 0.9 share))]
    (doseq [answer answers]
      (observe (flip claimed) answer))
    percent))
