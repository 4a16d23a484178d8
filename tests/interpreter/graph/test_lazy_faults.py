"""A fault in a lazy item counts only if the item is used, even with no trace engine to ask."""

import pytest
from helpers import inferred

from lambeth import LambethError

DATA = "(def xs [1 2 3 4]) (def many (vec (range 1 41)))"
CHOICES = "k (sample (uniform-discrete 0 3)) coin (sample (flip 0.5))"


def answer(body, algorithm):
    return inferred(f"(let [{CHOICES}] {body})", DATA, algorithm=algorithm)


@pytest.mark.parametrize(
    "body",
    [
        "(first (map #(nth xs (+ k %)) (range 4)))",
        "(reduce + (take 2 (map #(nth xs (+ k %)) (range 30))))",
        "(reduce + (take 38 (map #(nth many (+ k %)) (range 45))))",
        "(reduce + (take 3 (map #(+ k (nth xs %)) (range 6))))",
        "(let [shares (map #(quot % k) many)] (if (pos? k) (reduce + shares) 0))",
        "(let [shares (for [x xs :let [share (quot x k)] y xs] (+ y share))] (if (pos? k) (last shares) 0))",
        "(let [unread (map #(quot % k) xs)] k)",
        "(first (filter #(> (nth xs (+ k %)) 2) (range 4)))",
        "(observe (first (map #(normal 0 (- % k)) [3 1 2])) 0.5) k",
        """(let [items (map #(nth many (+ k %)) (range 45))]
             (doseq [item (take 30 items)] (observe (normal item 20) 25)) k)""",
        """(let [items (map #(quot % k) many)]
             (doseq [x many] (when (pos? k) (observe (normal (reduce + items) 5000) x))) k)""",
    ],
)
def test_an_unread_item_is_no_fault(body):
    assert answer(body, "exact").mean() == pytest.approx(answer(body, "enumerate").mean())


@pytest.mark.parametrize(
    "body",
    [
        "(last (map #(nth xs (+ k %)) (range 3)))",
        "(reduce + (map #(nth many (+ k %)) (range 39)))",
        "(reduce + (map #(+ k (nth xs %)) (range 6)))",
        "(let [shares (map #(quot % k) many)] (if coin (reduce + shares) 0))",
        "(vec (map #(quot % k) many))",
        "(doseq [each (map #(normal 0 (- % k)) [3 4 2 5])] (observe each 0.5)) k",
        "(reduce (fn [a b] (mod (* a b) 7)) 1 (map #(quot % k) many))",
    ],
)
def test_an_item_that_is_used_has_the_fault_of_a_trace(body):
    errors = []
    for algorithm in "exact", "enumerate":
        with pytest.raises(LambethError) as caught:
            answer(body, algorithm)
        errors.append(str(caught.value))
    assert errors[0] == errors[1]


def test_an_unread_item_does_not_cut_off_a_gradient_method():
    posterior = inferred(
        "(let [x (sample (normal 0 1))] (observe (first (map #(normal x %) [1 x])) -1) x)",
        algorithm="nuts",
    )
    assert posterior.mean() == pytest.approx(-0.5, abs=0.05)
