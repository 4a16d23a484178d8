;; Design by inference. Twenty balls roll off a ramp; where must eight bumpers stand for them to
;; bounce into the box? The simulator is an ordinary function, and success is an observation.
;;
;;   lambeth infer programs/bumpers.clj -a lmh -n 10000 --chains 1

(defn random-bumper []
  [(sample (uniform-continuous -5 14))
   (sample (uniform-continuous 0 10))])

(defquery bumpers []
  (let [layout (repeatedly 8 random-bumper)
        in-box (-> layout create-world simulate-world balls-in-box)]
    (observe (normal in-box 1) 20)
    {:in-box in-box :layout layout}))
