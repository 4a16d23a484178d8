;; A polynomial of unknown degree fitted to seven points. Result: its number of terms.
(ns polynomial
  (:use [anglican core emit runtime]))

(def points
  [[-1.5 2.1] [-1.0 0.4] [-0.5 0.3] [0.0 -0.6] [0.5 0.2] [1.0 1.1] [1.5 2.6]])

(defquery polynomial []
  (let [terms (inc (sample (poisson 2)))
        coefficients (repeatedly terms (fn [] (sample (normal 0 1))))
        f (fn [x] (reduce (fn [total c] (+ c (* x total))) 0.0 coefficients))]
    (map (fn [[x y]] (observe (normal (f x) 1) y)) points)
    terms))
