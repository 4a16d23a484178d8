;; A constraint on a number's square. Sample, condition and ask: nothing more is needed, and the
;; answer is the same every time. Of the numbers from 1 to 10, three have squares over 50.
;;
;;   lambeth infer programs/square.clj -a ep

(defquery square []
  (let [i (sample (uniform-discrete 1 11))]
    (> (* i i) 50)))

(defquery root []
  (let [i (sample (uniform-discrete 1 11))]
    (condition (> (* i i) 50))
    i))
