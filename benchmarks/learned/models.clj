;; The models on which learned proposals are compared with pyprob. peers/time-pyprob.py has the same.

(defquery gaussian [ys]
  (let [mean (sample (normal 1 (sqrt 5)))]
    (doseq [y ys] (observe (normal mean (sqrt 2)) y))
    mean))

(defn polar-normal
  "A normal draw by Marsaglia's polar method, which is a rejection loop."
  [mean sd]
  (let [x (sample (uniform-continuous -1 1))
        y (sample (uniform-continuous -1 1))
        s (+ (* x x) (* y y))]
    (if (< s 1)
      (+ mean (* sd x (sqrt (/ (* -2 (log s)) s))))
      (recur mean sd))))

(defquery rejection [ys]
  (let [mean (polar-normal 1 (sqrt 5))]
    (doseq [y ys] (observe (normal mean (sqrt 2)) y))
    mean))

(defquery components [ys]
  (let [size (inc (sample (discrete [1 1 1 1])))
        means (vec (repeatedly size #(sample (normal 0 3))))
        law (mixture (vec (repeat size 1)) (mapv #(normal % 0.5) means))]
    (doseq [y ys] (observe law y))
    size))
