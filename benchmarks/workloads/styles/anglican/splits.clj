;; ../splits.clj in the subset that Anglican runs.
(ns splits
  (:use [anglican core emit runtime]))

(defm grow [depth]
  (if (sample (flip (/ 0.8 (inc depth))))
    {:at (sample (uniform-continuous 0 1)) :left (grow (inc depth)) :right (grow (inc depth))}
    {:value (sample (normal 0 2))}))

(defm value-at [tree x]
  (if (:at tree)
    (value-at (if (< x (:at tree)) (:left tree) (:right tree)) x)
    (:value tree)))

(defquery splits []
  (let [tree (grow 0)]
    (map (fn [[x y]] (observe (normal (value-at tree x) 0.7) y))
         [[0.1 -1.2] [0.25 -0.8] [0.4 -1.1] [0.6 1.4] [0.75 0.9] [0.9 1.3]])
    (value-at tree 0.5)))
