;; A Poisson number of change points among 120 counts. Result: how many distinct ones.
(ns changes
  (:use [anglican core emit runtime]))

(def ys
  [4 2 0 6 3 3 5 1 2 3 4 3 0 3 4 4 2 3 5 6 4 0 6 3 4 2 3 0 4 5 5 0 1 1 3 11 5 6 10 5 5 8 6 1 6 9 10
   5 5 3 8 7 8 10 7 6 3 5 4 8 1 2 3 1 1 1 2 1 4 1 2 1 0 2 0 1 0 1 0 4 1 2 2 2 0 3 0 2 2 3 2 4 3 4 2
   7 2 5 2 4 7 5 1 5 3 2 3 4 7 2 3 6 3 4 3 6 2 3 4 3])

(defquery changes []
  (let [k (sample (poisson 3))
        cuts (sort (distinct (repeatedly k (fn [] (sample (uniform-discrete 1 120))))))]
    (loop [from 0 edges (concat cuts [120])]
      (when (seq edges)
        (let [counts (poisson (sample (gamma 2 0.5)))]
          (reduce (fn [_ y] (observe counts y)) nil (subvec ys from (first edges)))
          (recur (first edges) (rest edges)))))
    (count cuts)))
