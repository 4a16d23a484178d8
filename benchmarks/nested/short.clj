(ns short (:use [anglican core runtime emit]))

(defquery level [y]
  (let [x (sample (normal 0 1))] (observe (normal x 1) y) x))

;; Each run makes 1,000 calls, each with a new argument.
(defn calls [algorithm draws]
  (dotimes [i 1000] (doall (map :result (take draws (doquery algorithm level [(* 0.001 i)]))))))
