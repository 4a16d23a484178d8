;; The bouncing balls again, but the number of bumpers is unknown too, so runs differ in how many
;; random choices they make. A second observation states a preference for few.
;;
;;   lambeth infer programs/few-bumpers.clj -a lmh -n 10000 --chains 1

(defn random-bumper []
  [(sample (uniform-continuous -5 14))
   (sample (uniform-continuous 0 10))])

(defquery few-bumpers []
  (let [size (sample (poisson 6))
        layout (repeatedly size random-bumper)
        in-box (-> layout create-world simulate-world balls-in-box)]
    (observe (normal in-box 1) 20)
    (observe (normal size 2) 0)
    {:in-box in-box :size size :layout layout}))
