"""A recursive count that is compared with data, against the hitting-time theorem and enumeration."""

import numpy as np
import pytest
from helpers import inferred
from scipy import stats

SIZES = [1, 3, 1, 9, 2, 1, 4]
FIT = f"(doseq [n [{' '.join(map(str, SIZES))}]] (condition (= n (size r)))) r"
KIDS = "(sample (binomial 3 (/ r 3)))"


def binomial(n, r):
    return stats.binom.pmf(n - 1, 3 * n, r / 3) / n


def borel(n, r):
    return stats.poisson.pmf(n - 1, n * r) / n


def geometric(n, r):
    return r ** (n - 1) * (1 - r)


POISSON = "(reduce + 1 (repeatedly (sample (poisson r)) #(size r)))"
GENERATIONS = """(loop [alive 1 total 1]
                   (if (zero? alive) total
                     (let [born (sample (poisson (* alive r)))] (recur born (+ total born)))))"""
COUNTS = {
    f"(reduce + 1 (repeatedly {KIDS} #(size r)))": binomial,
    f"(apply + 1 (repeatedly {KIDS} #(size r)))": binomial,
    f"(inc (sum (for [_ (range {KIDS})] (size r))))": binomial,
    f"(let [sizes (mapv (fn [_] (size r)) (range {KIDS}))] (+ 1 (reduce + sizes)))": binomial,
    f"(loop [open 1 done 0] (if (zero? open) done (recur (+ open -1 {KIDS}) (inc done))))": binomial,
    "(if (sample (flip r)) (inc (size r)) 1)": geometric,
}


@pytest.mark.parametrize(("count", "chance"), COUNTS.items())
def test_a_compared_count_is_exact(count, chance):
    body = f"(let [r (sample (categorical {{0.5 1 0.7 1}}))] {FIT})"
    found = inferred(body, f"(defn size [r] {count})", algorithm="exact", engine="trace")
    weights = np.prod([chance(n, np.array([0.5, 0.7])) for n in SIZES], axis=0)
    assert found.log_evidence == pytest.approx(np.log(weights.mean()))
    assert not found.diagnostics.get("left_out")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("count", "chance"), [next(iter(COUNTS.items())), (POISSON, borel), (GENERATIONS, borel)]
)
def test_a_compared_count_is_summed_out(count, chance):
    body = f"(let [r (sample (uniform-continuous 0.1 1))] {FIT})"
    found = inferred(body, f"(defn size [r] {count})")
    r = np.linspace(0.1, 1, 2001)
    weights = np.prod([chance(n, r) for n in SIZES], axis=0)
    assert "summed out exactly" in found.diagnostics["reason"]
    assert found.mean() == pytest.approx(np.average(r, weights=weights), abs=0.015)


LEAVES = ["1", "(sample (discrete [1 2 1]))", "(sample (categorical {-2 1 3 2}))", "0.5"]
JOINS = [
    "(+ 1 (f d) (f d))",
    "(- (f d) (f d))",
    "(+ (f d) (f d) -1)",
    "(inc (max (f d) (f d)))",
    "(+ (min (f d) 2) (* 2 (f d)))",
    "(let [x (f d)] (if (> x 2) 0 (+ x x (f d))))",
    "(+ (f d) (sample (uniform-discrete -1 2)))",
]
EVIDENCE = """(let [x (f 2)]
                (condition (<= x 2))
                (condition (if (sample (flip 0.5)) (= 3 (+ x (f 2))) (> 4 (dec (f 1)))))
                x)"""


@pytest.mark.parametrize(("place", "join"), [*enumerate(JOINS)])
def test_no_run_that_fits_is_cut(place, join):
    for leaf in (LEAVES[place % 4], LEAVES[(place + 2) % 4]):
        count = (
            f"(defn f [d] (if (or (= d 0) (sample (flip 0.4))) {leaf} (let [d (dec d)] {join})))"
        )
        found = inferred(EVIDENCE, count, algorithm="exact", engine="trace")
        listed = inferred(EVIDENCE, count, algorithm="enumerate")
        assert found.log_evidence == pytest.approx(listed.log_evidence)
        assert found.mean() == pytest.approx(listed.mean())


def test_a_walk_whose_steps_are_counted():
    steps = "(defn steps [x] (if (= x 0) 0 (inc (steps (+ x (if (sample (flip 0.5)) 1 -1))))))"
    found = inferred("(observe (dirac (steps 2)) 40)", steps, algorithm="exact", engine="trace")
    assert found.log_evidence == pytest.approx(np.log(2 / 40 * stats.binom.pmf(19, 40, 0.5)))


def test_counts_that_are_compared_as_one_sequence():
    size = f"(defn size [r] {next(iter(COUNTS))})"
    body = "(condition (= (repeatedly 3 #(size 0.9)) [2 7 1]))"
    found = inferred(body, size, algorithm="exact", engine="trace")
    assert found.log_evidence == pytest.approx(np.log(binomial(np.array([2, 7, 1]), 0.9)).sum())
    assert not found.diagnostics.get("left_out")
