"""Loops over data, in each way of writing them."""

import numpy as np

RANDOM = np.random.default_rng(0)
DATA = {
    "xs": RANDOM.normal(size=20).tolist(),
    "ys": RANDOM.normal(size=20).tolist(),
    "groups": RANDOM.integers(4, size=20).tolist(),
    "table": RANDOM.normal(size=(20, 3)).tolist(),
    "ragged": [RANDOM.normal(size=size).tolist() for size in (3, 0, 20, 5)],
    "rows": [
        {"county": "abc"[at % 3], "x": at % 2 or 0.5, "y": None if at % 5 == 0 else at / 10}
        for at in range(20)
    ],
}
MU = "mu (sample (normal 0 1))"


LOOPS = {
    "map": ("(map (fn [x y] (observe (normal (* mu x) 1) y)) xs ys)", 1, 1, 1, 0),
    "doseq": ("(doseq [y ys] (observe (normal mu 1) y))", 1, 1, 1, 0),
    "pairs": ("(doseq [[x y] (map vector xs ys)] (observe (normal (* mu x) 1) y))", 1, 1, 1, 0),
    "counter": (
        "(loop [i 0] (when (< i 20) (observe (normal mu 1) (nth ys i)) (recur (inc i))))",
        1, 1, 1, 0,
    ),
    "countdown": (
        "(loop [i 19] (observe (normal mu 1) (ys i)) (if (zero? i) i (recur (- i 1))))",
        1, 1, 2, 0,
    ),
    "rest": (
        "(loop [l ys] (if (empty? l) l (do (observe (normal mu 1) (first l)) (recur (rest l)))))",
        1, 1, 1, 0,
    ),
    "next": (
        "(loop [l (seq ys)] (when l (observe (normal mu 1) (first l)) (recur (next l))))",
        1, 1, 1, 0,
    ),
    "pattern": (
        "(loop [[y & more] ys] (when y (observe (normal mu 1) y) (recur more)))",
        1, 1, 1, 0,
    ),
    "sum": ("(reduce + (map (fn [x] (* mu x)) xs))", 0, 1, 0, 0),
    "sum from 0": ("(reduce (fn [s x] (if (> x mu) (+ s x) s)) 0 xs)", 1, 1, 0, 1),
    "guarded sum": ("(factor (reduce (fn [s x] (if (> x mu) (- s x) s)) 0.0 xs))", 0, 1, 0, 0),
    "count": ("(count (filter (fn [x] (> x mu)) xs))", 0, 1, 0, 0),
    "filter": ("(filter (fn [x] (> x mu)) xs)", 0, 1, 0, 0),
    "filtered": ("(doseq [x (filter #(> % mu) xs)] (observe (normal mu 1) x))", 1, 1, 1, 0),
    "filtered by data": ("(for [x xs :when (pos? x)] (sample (normal mu x)))", 1, 2, 0, 0),
    "ended by data": (
        "(doseq [y ys] (observe (normal (reduce + (map #(* mu %) (take-while #(< % y) xs))) 1) y))",
        1, 1, 1, 0,
    ),
    "state": (
        "(reduce (fn [h y] (observe (normal h 1) y) (+ (* mu h) y)) 0 ys)",
        1, 1, 1, 1,
    ),
    "last value": ("(reduce (fn [a y] (observe (normal (* mu a) 1) y) y) 0 ys)", 1, 1, 1, 0),
    "nil at first": (
        "(reduce (fn [a y] (let [z (sample (normal (or a mu) 1))] (observe (normal z 1) y) z)) nil ys)",
        1, 2, 1, 0,
    ),
    "pair of states": (
        "(reduce (fn [[h all] y] (let [h (sample (normal h 1))] [h (conj all (+ h y))])) [mu []] ys)",
        1, 2, 0, 0,
    ),
    "map of states": (
        "(reduce (fn [{:keys [n h]} y] {:n (inc n) :h (sample (normal h (inc n)))}) {:n 0 :h 0} ys)",
        1, 2, 0, 0,
    ),
    "two lags": (
        """(loop [t 2 v [mu 0.0]]
             (if (= t 20) v
               (recur (inc t) (conj v (sample (normal (+ (v (- t 1)) (v (- t 2))) 1))))))""",
        1, 2, 0, 0,
    ),
    "cons": ("(reduce (fn [l y] (cons (sample (normal (first l) 1)) l)) (list mu) ys)", 1, 2, 0, 0),
    "keywords": (
        """(reduce (fn [states y]
                     (let [s (sample (categorical (get {:a {:a 3 :b 1} :b {:a 1 :b 2}} (peek states))))]
                       (observe (normal (s {:a mu :b 1}) 1) y)
                       (conj states s)))
                   [:a] ys)""",
        1, 2, 1, 0,
    ),
    "group effects": (
        """(let [effects (mapv (fn [_] (* mu (sample (normal 0 1)))) (range 4))]
             (map (fn [g y] (observe (normal (nth effects g) 1) y)) groups ys)
             effects)""",
        2, 2, 1, 0,
    ),
    "rows": (
        """(let [effects (reduce (fn [m k] (assoc m k (sample (normal mu 1)))) {} ["a" "b" "c"])]
             (doseq [{:keys [county x y]} rows]
               (when y (observe (normal (+ (effects county) (* mu x)) 1) y)))
             effects)""",
        2, 2, 1, 0,
    ),
    "dot products": (
        """(let [w (repeatedly 3 #(sample (normal 0 1)))]
             (map (fn [row y] (observe (normal (reduce + (map * w row)) 1) y)) table ys)
             w)""",
        2, 2, 1, 0,
    ),
    "nested": ("(for [row table x row] (sample (normal (+ mu x) 1)))", 2, 2, 0, 0),
    "ragged": (
        "(mapv (fn [row] (let [m (sample (normal mu 1))] (map #(observe (normal m 1) %) row) m)) ragged)",
        2, 2, 1, 0,
    ),
    "nested scans": (
        "(mapv (fn [row] (reduce (fn [h y] (+ (* mu h) (sample (normal y 1)))) 0.0 row)) ragged)",
        2, 2, 0, 1,
    ),
    "random length": ("(vec (repeatedly (sample (binomial 5 0.5)) #(sample (flip 0.5))))", 1, 3, 0, 0),
    "predicts": ("(doseq [x xs] (predict :x (sample (normal mu 1))))", 1, 2, 0, 0),
    "endless partner": ("(map (fn [i y] (observe (normal (* mu i) 1) y)) (range) ys)", 1, 1, 1, 0),
    "ended by the data": (
        "(reduce (fn [n y] (observe (normal mu 1) y) (if (= n 10) (reduced n) (inc n))) 0 ys)",
        1, 1, 2, 0,
    ),
    "ended at random": ("(some (fn [x] (when (sample (flip 0.3)) x)) [1 2 3 4])", 0, 5, 0, 0),
    "ended at random, and long": (
        "(some (fn [y] (observe (normal mu 1) y) (when (sample (flip 0.1)) y)) ys)",
        1, 2, 1, 3,
    ),
    "every": ("(every? #(< % (+ 2 mu)) ys)", 1, 1, 0, 2),
    "tail recursion": (
        "((fn go [h l] (if (empty? l) h (go (sample (normal h 1)) (rest l)))) mu ys)",
        1, 2, 0, 0,
    ),
    "state that simplifies": (
        "(let [a (sample (flip 0.9))] (reduce (fn [b _] (and b a)) true ys))",
        1, 2, 0, 1,
    ),
    "from nil": ("(reduce (fn [l y] (cons (sample (normal y 1)) l)) nil ys)", 1, 3, 0, 0),
    "four collections": (
        "(mapv (fn [x y g m] (observe (normal (* m x) (inc g)) y)) xs ys groups (map #(* mu %) xs))",
        1, 1, 1, 0,
    ),
    "count of calls": (
        "((fn go [l] (if (empty? l) 0 (do (observe (normal mu 1) (first l)) (inc (go (rest l)))))) ys)",
        1, 1, 1, 0,
    ),
    "list by recursion": (
        "((fn go [l] (if (empty? l) () (cons (sample (normal mu 1)) (go (rest l))))) ys)",
        1, 2, 0, 0,
    ),
    "work after the call": (
        """((fn go [n] (if (zero? n) mu
              (let [z (sample (normal (go (dec n)) 1))] (observe (normal z 1) (ys n)) z))) 19)""",
        1, 2, 1, 0,
    ),
    "call inside an argument": (
        "((fn go [[x & more]] (+ (* mu x) (if more (* 0.5 (go more)) 0.0))) xs)",
        1, 1, 0, 1,
    ),
    "counter in an atom": (
        "(let [i (atom 0)] (doseq [y ys] (observe (normal (* mu (xs @i)) 1) y) (swap! i inc)) @i)",
        1, 1, 1, 0,
    ),
    "atom under a random test": (
        "(let [n (atom 0)] (doseq [y ys] (when (> (sample (normal mu 1)) y) (swap! n inc))) @n)",
        1, 2, 0, 0,
    ),
    "atom of each pass": (
        "(doseq [y ys] (let [s (atom mu)] (swap! s + y) (observe (normal @s 1) y)))",
        1, 1, 1, 0,
    ),
    "atoms that outlast their passes": (
        "(map deref (mapv (fn [y] (atom (sample (normal y 1)))) ys))",
        0, 21, 0, 0,
    ),
    "store": (
        "(do (store :h mu) (doseq [y ys] (store :h (sample (normal (retrieve :h) 1)))) (retrieve :h))",
        1, 2, 0, 0,
    ),
    "filling a vector": (
        """(reduce (fn [v i] (assoc v i (+ (* 0.5 (v (dec i))) (sample (normal mu 1)))))
                   (vec (repeat 130 1.0)) (range 1 129))""",
        1, 2, 0, 1,
    ),
    "eight schools": (
        """(let [tau (sample (half-cauchy 5))
                 theta (mapv (fn [y sigma]
                               (let [theta (+ mu (* tau (sample (normal 0 1))))]
                                 (observe (normal theta sigma) y)
                                 theta))
                             [28 8 -3 7 -1 1 18 12] [15 10 16 11 9 11 10 18])]
             {:mu mu :tau tau :theta theta})""",
        1, 3, 1, 0,
    ),
}  # fmt: skip
