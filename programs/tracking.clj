;; Tracking an unknown number of targets in clutter. Each moves at a constant speed along a line.
;; A frame has about one false blip, and sees each target nine times in ten, in no known order.

(def frames
  [[-3.1 2.2 7.5] [-2.0 1.4] [-8.3 -0.9 1.1] [0.1 0.4] [-0.1 1.2 5.9] [-0.6 1.9]])

(defquery tracking []
  (let [k (sample (poisson 2))
        targets (repeatedly k #(vector (sample (normal 0 4)) (sample (normal 0 1))))]
    (doseq [[time blips] (map-indexed vector frames)]
      (let [source (mixture (cons 1.0 (repeat k 0.9))
                            (cons (uniform-continuous -10 10)
                                  (map (fn [[x speed]] (normal (+ x (* speed time)) 0.3)) targets)))]
        (observe (poisson (+ 1.0 (* 0.9 k))) (count blips))
        (doseq [blip blips] (observe source blip))))
    k))
