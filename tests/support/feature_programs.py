"""A program for each feature of the language that stages."""

import numpy as np
from staged import Staged

RANDOM = np.random.default_rng(0)
DATA = {
    "X": RANDOM.normal(size=(20, 3)),
    "ys": RANDOM.normal(size=20).tolist(),
    "ts": np.linspace(0, 5, 12).tolist(),
    "many": [f"g{at % 7}" for at in range(100)],
}
PRELUDE = """
(require '[clojure.core.matrix :as m] '[clojure.core.matrix.linear :as linear])
(defrecord Point [x y])
(defrecord Size [x y])
(defdist shifted [low rate] [tail (exponential rate)]
  (sample* [this] (+ low (sample* tail)))
  (observe* [this x] (observe* tail (- x low))))
(defdist unit [] (sample* [this] (rand)) (observe* [this x] (if (<= 0 x 1) 0.0 ##-Inf)))
(defn fib [n] (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))
(defn chain [n x] (if (zero? n) x (sample (normal (chain (dec n) x) 1))))
(defn kernel [scale] (fn [a b] (+ (exp (- (* scale (- a b) (- a b)))) (if (== a b) 0.1 0))))
"""


def staged(body):
    variables = "mu (sample (normal 0 1)) sd (sample (gamma 2 2)) k (sample (discrete [1 1 1]))"
    return Staged(f"{PRELUDE} (defquery model [] (let [{variables}] {body}))", **DATA)


FEATURES = {
    "known work": "(+ mu (fib 20) (reduce + (take 5 (iterate inc 0))))",
    "recursion": "(chain 30 mu)",
    "functions": "((nth [inc (partial * sd) (comp - abs)] k) mu)",
    "ratios": "[(/ k 2) (= (+ (/ k 10) 1/5) 3/10) (< (/ k 3) 1/3) (mean [k 1 2])]",
    "strings": '[(str "k" k) (name (nth [:a :b :c] k)) (frequencies [k 1])]',
    "nested updates": "(-> {:a {:b 1}} (update-in [:a :b] + mu) (assoc-in [:c k] sd) (get-in [:c 1] :none))",
    "sorting": "[(sort [mu sd 0.5]) (apply max-key :x [{:x mu} {:x sd}]) (apply + (map #(* mu %) ys))]",
    "sequences": "[(partition 2 1 (map #(* mu %) ts)) (flatten [mu [[sd] k]]) (mapcat (fn [t] [t mu]) ts) (take 3 (lazy-seq (cons mu ts)))]",
    "random filters": "(let [kept (filter #(> % mu) [-1 0.5 k])] [(first kept) (last kept) (apply + kept) (map + kept (repeat sd))])",
    "sorting by keys": "[(sort-by :x [{:x mu} {:x k :y 1} {:x 1}]) (sort [k 1]) (group-by :g [{:g 1 :x mu}]) (sort-by :g [{:g 2 :x mu} {:g 1}]) (power mu 3)]",
    "solving": "(let [a [[mu 1 0] [sd k 2] [1 1 1]]] [(m/det a) (m/inverse (m/matrix a)) (linear/solve a [1 2 mu]) (m/inverse [[k 0] [0 sd]])])",
    "atoms": "(let [n (atom 0)] (doseq [t [1 2 3]] (when (> t sd) (swap! n + t))) @n)",
    "store": "(store :a :b mu) (when (pos? mu) (store :a :c k)) [(retrieve :a :b) (retrieve :a :c)]",
    "mem on random keys": "(let [f (mem (fn [k] (sample (normal k 1))))] [(f k) (f 1) (f (mod (inc k) 3))])",
    "mem in a long loop": "(let [f (mem (fn [g] (sample (normal mu 1))))] (f \"g0\") (doseq [g (take 20 many)] (observe (normal (f g) sd) 0.5)))",
    "mem of nothing": "(let [f (mem #(sample (normal mu 1)))] (doseq [g many] (observe (normal (f) sd) 0.5)))",
    "fields": "[(:sd (normal mu sd)) (:rate (shifted 0 sd))]",
    "distribution as a result": "(if (pos? mu) (normal mu sd) (poisson sd))",
    "densities": "[(pdf (gamma sd 1) 0.5) (cdf (normal mu sd) 0.3) (normal-pdf 1 mu sd) (cdf (exponential sd) mu)]",
    "real functions": "(map #(% (tanh mu)) [asin acos cbrt sinh erf ceil signum logit])",
    "truncated": "(observe (truncated (normal mu sd) 50 nil) 50.01) (sample (truncated (cauchy mu sd) -1 (+ 1 sd)))",
    "truncated counts": "(sample (truncated (poisson 3) 1 4))",
    "affine": "(observe (affine (student-t 3) mu (- sd)) 1) (sample (affine (beta 2 2) mu sd))",
    "point masses": "(observe (mixture [sd 1] [(dirac (* 1.0 k)) (normal mu 1)]) 1.0) (observe (dirac :a) :a)",
    "categorical": "(observe (categorical [[k 1] [1 sd]]) 1) (sample (categorical {:x sd :y 1}))",
    "defdist": "(observe (shifted -9 sd) mu) [(sample (shifted mu sd)) (repeatedly 3 #(sample (shifted k 2))) (sample (unit))]",
    "multinomial": "(doseq [row [[1 0 4] [0 0 5] [2 1 0]]] (observe (multinomial (sum row) [sd 1 2]) row)) (observe (multinomial 12 (repeat 12 sd)) (repeat 12 1)) (map #(observe* (multinomial k [sd 0]) %) [[1 0] [0 1] [0.5 0.5] [-1 2]])",
    "descending": "[(sort > [mu sd 0.5]) (sort < [mu sd 0.5]) (sort-by first > [[k :a] [1 :b] [k :c]])]",
    "records": "(let [r (if (pos? mu) (->Point mu 1) (->Size 2 sd)) moved (reduce #(update %1 :x + (* mu %2)) (->Point sd k) ys)] [r (str (if (pos? mu) (->Point 1 1) (->Size 1 2))) (= moved (into {} moved)) (= moved moved) (:x moved)])",
    "sorted maps": "(let [m (if (pos? mu) (assoc (sorted-map-by > 3 1.0) 1 mu) (assoc (sorted-map 3 2.0) 1 0.0))] [m (first (keys (assoc m 7 sd)))])",
    "dirichlet": "(let [w (sample (dirichlet (repeat 12 sd)))] (doseq [t (range 5)] (observe (discrete w) t)) (observe (dirichlet [sd 1]) [0.2 0.8]) w)",
    "topics": "(let [topics (vec (repeatedly 3 #(sample (dirichlet [1 2 3 4 5]))))] (mapv #(observe (discrete (nth topics (sample (discrete [1 1 1])))) %) [0 4 2 2]) topics)",
    "mvn": "(doseq [row X] (observe (mvn [mu 0 k] [[sd 0.01 0] [0.01 1 0] [0 0 2]]) row)) (sample (mvn [mu 1] [[2 1] [1 2]]))",
    "picked mvn": "(observe (nth [(mvn [0 0] [[1 0] [0 1]]) (mvn [mu 1] [[2 1] [1 2]]) (mvn [1 1] [[sd 0] [0 1]])] k) [0.5 1])",
    "wishart": "(let [s (sample (wishart (+ 3 sd) [[2 1] [1 2]]))] (observe (mvn [0 0] s) [mu 1]) s)",
    "lkj": "(let [r (sample (lkj 3 sd)) d (m/diagonal-matrix [1 2 sd])] (observe (mvn [0 0 0] (m/mmul d r d)) [mu 1 0]) r)",
    "regression": "(let [w (vec (repeatedly 3 #(sample (normal 0 1))))] (map #(observe (normal %1 sd) %2) (m/add (m/mmul X w) mu) ys) (m/dot w (first X)))",
    "gaussian process": "(observe (mvn (repeat 12 0) (cov (kernel sd) ts ts)) (take 12 ys))",
    "latent process": "(let [{:keys [L]} (linear/cholesky (m/add (m/matrix (cov (kernel sd) ts ts)) (m/identity-matrix 12)))] (m/mmul L (vec (repeatedly 12 #(sample (normal 0 1))))))",
    "matrices": "(let [a (m/outer-product [mu sd] [1.0 2.0 3.0])] [(m/transpose a) (m/esum a) (sum a) (m/shape a) (m/mget a 1 k) (m/get-column a 0) (m/emap #(* % %) a) (m/softmax (first a)) (std (first a)) (m/length (last a)) (m/exp (m/matrix a))])",
}  # fmt: skip
