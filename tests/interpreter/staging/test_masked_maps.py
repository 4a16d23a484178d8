"""Maps whose keys are each present at random stage, and mean what they do on traces."""

import pytest
from staged import Staged

KEYS = "[:a :b 1 1.0 true :f [2] :h :i]"
MADE = [
    f"(into {{:z 1}} (for [k {KEYS} :when (sample (flip 0.3))] [k (sample (normal 0 1))]))",
    f"(reduce #(if (sample (flip 0.3)) (assoc %1 %2 (sample (normal 0 1))) %1) {{}} {KEYS})",
]
USES = """[m (count m) (empty? m) (map? m) (contains? m 1) (contains? m :x) (:b m) (m 1.0 0) (keys m)
           (get m (sample (categorical {:a 1 :h 1 :x 1})) :none) (reduce + (vals m)) (assoc m :x 2)
           (reduce-kv (fn [s k v] (+ (* 0.5 s) (if (keyword? k) v 1))) 0 m) (for [[k v] m] (* 2 v))]"""


@pytest.mark.parametrize("made", MADE)
def test_a_map_of_optional_keys(made):
    assert not Staged(f"(let [m {made}] {USES})").check(12)


def test_many_optional_keys_are_not_written_out():
    made = "(into {} (for [k (range 100) :when (sample (flip 0.1))] [k (sample (normal 0 1))]))"
    staged = Staged(f"(observe (normal (reduce-kv #(+ %1 (* %2 %3)) 0.0 {made}) 1) 3)")
    assert staged.shape[1:] == (2, 1)
    assert not staged.check(3)
