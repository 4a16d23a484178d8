;; ../sticks.clj in the subset that Anglican runs.
(ns sticks
  (:use [anglican core emit runtime]))

(defquery sticks []
  (let [stick (mem (fn [k] (sample (beta 1 1))))
        centre (mem (fn [k] (sample (normal 0 3))))
        pick (fn pick [k] (if (sample (flip (stick k))) k (pick (inc k))))]
    (last (map (fn [y] (let [k (pick 0)] (observe (normal (centre k) 1) y) k))
               [-2.1 -1.7 2.4 1.9 -2.5 2.2]))))
