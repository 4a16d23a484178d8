;; An urn holds an unknown number of balls, and twelve draws are seen in poor light. Result: how many.
(ns urn
  (:use [anglican core emit runtime]))

(def seen
  [true true false true true true true true false true true true])

(defquery urn []
  (let [size (+ 1 (sample (poisson 5)))
        blue? (mem (fn [ball] (sample (flip 0.5))))]
    (map (fn [y] (observe (flip (if (blue? (sample (uniform-discrete 0 size))) 0.9 0.1)) y))
         seen)
    size))
