;; Partial pooling: the effects of coaching in eight schools (Rubin, 1981), each measured with a
;; known error. Writing an effect as mu + tau * a standard normal spares NUTS the funnel at tau = 0.
;;
;;   lambeth infer programs/eight-schools.clj -a nuts

(def estimates [28 8 -3 7 -1 1 18 12])
(def errors [15 10 16 11 9 11 10 18])

(defquery eight-schools []
  (let [mu (sample (normal 0 5))
        tau (sample (half-cauchy 5))
        effects (mapv (fn [estimate error]
                        (let [effect (+ mu (* tau (sample (normal 0 1))))]
                          (observe (normal effect error) estimate)
                          effect))
                      estimates errors)]
    {:mu mu :tau tau :effects effects}))
