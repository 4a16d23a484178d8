;; Recursion over mem: a mixture by lazy stick breaking. Result: the last point's cluster.
(defquery sticks []
  (let [stick (mem (fn [k] (sample (beta 1 1))))
        centre (mem (fn [k] (sample (normal 0 3))))
        pick (fn pick [k] (if (sample (flip (stick k))) k (pick (inc k))))]
    (last (mapv (fn [y] (let [k (pick 0)] (observe (normal (centre k) 1) y) k))
                [-2.1 -1.7 2.4 1.9 -2.5 2.2]))))
