;; Each cell dies or divides, and the cells that ever lived are roughly counted. Result: their number.
(ns lineage
  (:use [anglican core emit runtime]))

(defm cells [p]
  (if (sample (flip p))
    (+ 1 (cells p) (cells p))
    1))

(defquery lineage []
  (let [n (cells (sample (uniform-continuous 0.2 0.45)))]
    (observe (normal n 2) 13.0)
    n))
