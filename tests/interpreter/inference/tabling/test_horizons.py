"""A generated sequence of which only the start or the length is read."""

import pytest
from helpers import inferred

GENERATORS = """
(def rules {:S {[:S "b"] 0.3 ["a" :S :S] 0.2 ["a"] 0.3 ["b"] 0.2}})
(defn words [x] (if (string? x) [x] (mapcat words (sample (categorical (rules x))))))
(defn text [] (case (sample (discrete [3 2 3 2])) 0 (str (text) "b") 1 (str "a" (text) (text)) 2 "a" "b"))
(defn bits [] (if (sample (flip 0.01)) () (cons (sample (flip 0.3)) (bits))))
"""
# A sentence starts with a with probability 5/7, and is the one word a with probability 0.3.
# It starts with b b if it is b and then any positive number of further b's.
CASES = {
    '(= (first (words :S)) "a")': 5 / 7,
    '(= (take 2 (words :S)) ["b" "b"])': 0.2 * 0.3 / 0.7,
    '(= (vec (take 2 (words :S))) ["a"])': 0.3,
    '(clojure.string/starts-with? (text) "bbb")': 0.2 * 0.09 / 0.7,
    "(= (count (words :S)) 3)": 0.5 * 0.09 + 0.2 * 0.25,
    "(< (count (text)) 3)": 0.65,
    "(let [s (bits)] (condition (= (take 30 s) (repeat 30 true))) (nth s 30 false))": 0.99 * 0.3,
    """(let [s (vec (bits))]
         (condition (and (> (count s) 30) (= (subvec s 0 30) (repeat 30 true)))) (get s 30))""": 0.3,
    '(let [s (words :S)] (condition (= (take 12 s) (repeat 12 "b"))) (= (count s) 12))': 0.7,
}


@pytest.mark.parametrize(("body", "mean"), CASES.items())
def test_reading_a_start_or_a_length_is_exact(body, mean):
    found = inferred(body, GENERATORS, algorithm="exact", engine="trace")
    assert found.mean() == pytest.approx(mean, rel=1e-9)
    assert not found.diagnostics.get("left_out")


@pytest.mark.parametrize(
    "use",
    [
        "(last s)",
        "(first (reverse s))",
        "(first (filter even? s))",
        "(first (into () s))",
        "(count (set s))",
        "(first (first [s]))",
        "(nth (concat [9] s s) 4 0)",
        "(count (str s))",
        "(+ (first s) (count s))",
        "(first (map + s (rest s)))",
        "((fn [] (peek s)))",
        "(loop [n 0 t s] (if (< n 2) (recur (inc n) (cons n t)) (nth t 3 0)))",
        "(s (dec (count s)))",
    ],
)
def test_nothing_that_is_read_is_cut(use):
    digits = """(defn digits [n]
                  (if (or (= n 0) (sample (flip 0.3))) [10] (conj (digits (dec n)) (sample (discrete [1 2 3])))))"""
    body = f"(let [s (digits 4)] (or {use} -1))"
    found = inferred(body, digits, algorithm="exact", engine="trace")
    assert found.mean() == pytest.approx(inferred(body, digits, algorithm="enumerate").mean())
