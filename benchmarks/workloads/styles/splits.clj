;; A tree as data, and an interpreter of it: a regression tree. Result: its value at 0.5.
(defn grow [depth]
  (if (sample (flip (/ 0.8 (inc depth))))
    {:at (sample (uniform-continuous 0 1)) :left (grow (inc depth)) :right (grow (inc depth))}
    {:value (sample (normal 0 2))}))

(defn value-at [tree x]
  (if-let [at (:at tree)]
    (recur (if (< x at) (:left tree) (:right tree)) x)
    (:value tree)))

(defquery splits []
  (let [tree (grow 0)]
    (doseq [[x y] [[0.1 -1.2] [0.25 -0.8] [0.4 -1.1] [0.6 1.4] [0.75 0.9] [0.9 1.3]]]
      (observe (normal (value-at tree x) 0.7) y))
    (value-at tree 0.5)))
