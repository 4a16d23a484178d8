"""A point mass outweighs a density, but not another mass."""

import math

import pytest
from helpers import inferred

DEFINITIONS = """(def zero (dirac 0.0))
(defn inflated [absent law] (if absent zero law))
(defn score [absent law y] (observe (if absent (dirac 0.0) law) y))"""
E = math.exp(-1)
RIVALS = {
    "(observe (if a (dirac 0.0) (poisson 1.0)) 0.0)": E,
    "(observe (if a (dirac 0.0) (poisson k)) 0)": (1 + E) / 2,
    "(observe (if a (dirac (* 0.0 k)) (binomial 2 0.5)) 0)": 0.25,
    "(observe (if a (dirac 0.0) (dirac 0)) 0)": 1,
    "(observe (nth [(poisson 1) (dirac 0.0)] (if a 1 0)) 0)": E,
    "(let [d (if a zero (poisson 1))] (observe d 0))": E,
    "(observe (inflated a (poisson 1)) 0)": E,
    "(score a (poisson k) 0)": (1 + E) / 2,
    "(observe (if a (dirac 0.0) (mixture [k 1] [(dirac 0.0) (poisson 1)])) 0)": (1 + 3 * E) / 4,
    "(if a (observe (dirac 0.0) 0.0) (observe (poisson 1) 0.0))": E,
    "(cond a (observe zero 0) (= k 1) (observe (poisson 1) 0) :else (observe zero 0))": (1 + E) / 2,
    "(when (or a (= k 1)) (observe (if a (dirac 0.0) (poisson 1)) 0))": (1 + E) / 2,
    "(observe (cond a (dirac 0.0) (= k 1) (poisson 1) :else (normal 0 1)) 0)": E / 2,
    "(observe (cond (and (not a) (= k 0)) (normal 0 1) a (dirac 0.0) :else (poisson k)) 0)": E / 2,
    "(observe (if a (dirac 0.0) (normal 0 0.01)) 0.0)": 0,
    "(observe (if a (dirac 0) (normal k 0.01)) 0)": 0,
    "(observe (if a (dirac (* 0 k)) (normal 0 0.01)) 0.0)": 0,
    "(observe (inflated a (normal k 0.01)) 0.0)": 0,
    "(score a (normal k 0.01) 0.0)": 0,
}
"""Each with the mean likelihood of the runs in which `a` is false."""


@pytest.mark.parametrize("algorithm", ["auto", "enumerate", "exact"])
@pytest.mark.parametrize("form", RIVALS)
def test_a_dirac_is_weighed_against_its_rivals(form, algorithm):
    body = f"(let [a (sample (flip 0.3)) k (sample (bernoulli 0.5))] {form} (if a 1 0))"
    answer = inferred(body, DEFINITIONS, algorithm=algorithm)
    assert answer.mean() == pytest.approx(0.3 / (0.3 + 0.7 * RIVALS[form]))


def test_inflated_zeros_among_float_counts_suit_nuts():
    body = """(let [rate (sample (gamma 2 1))]
                (doseq [y [0.0 3.0]]
                  (observe (if (sample (flip 0.3)) (dirac 0.0) (poisson rate)) y))
                rate)"""
    # The posterior is a mixture of gammas of shape 5 and rates 2 and 3.
    shares = 0.3 / 2**5, 0.7 / 3**5
    mean = (shares[0] * 5 / 2 + shares[1] * 5 / 3) / sum(shares)
    answer = inferred(body)
    assert (answer.algorithm, answer.diagnostics["warnings"]) == ("nuts", [])
    assert answer.mean() == pytest.approx(mean, abs=4 * 0.025 * answer.sd())
