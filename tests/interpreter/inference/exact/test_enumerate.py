"""Enumeration is right whatever the size of later weights, and is exact only when no path is left."""

import math

import pytest
from helpers import inferred

import lambeth

COUNT = "(defn tosses [] (if (sample (flip 0.5)) 0 (inc (tosses))))"
LATE_WEIGHTS = {
    "(let [n (sample (poisson 3))] (factor (* 3.0 n)) n)": 3 * math.exp(3),
    "(let [n (sample (poisson 3))] (factor (if (= n 70) 400 0)) n)": 70,
    "(let [n (sample (geometric 0.5))] (factor (if (> n 300) 1000 0)) n)": 302,
    "(let [n (tosses)] (factor (* n (log 1.5))) n)": 3,
    "(let [k (sample (uniform-discrete 0 900))] (factor (if (= k 800) 900 500)) k)": 800,
    "(let [k (sample (uniform-discrete 0 900))] (factor (if (= k 800) 900 0)) k)": 800,
    "(if (sample (flip 1e-40)) (do (sample (flip 0.5)) (factor 200) -1) (sample (poisson 2)))": -1,
    "(if (sample (flip 1e-40)) (do (observe (dirac 0.5) 0.5) -1) (do (observe (normal 0 1) 0.5) (sample (poisson 2))))": -1,
}


@pytest.mark.parametrize("algorithm", ["auto", "enumerate"])
@pytest.mark.parametrize(("body", "mean"), LATE_WEIGHTS.items())
def test_weights_above_one(body, mean, algorithm):
    assert inferred(body, COUNT, algorithm=algorithm).mean() == pytest.approx(mean)


@pytest.mark.parametrize(
    ("body", "mean"), [each for each in LATE_WEIGHTS.items() if "tosses" not in each[0]]
)
def test_weights_above_one_inside_a_conditional(body, mean):
    definitions = f"{COUNT} (defquery inner [] {body})"
    assert inferred("(sample ((conditional inner)))", definitions).mean() == pytest.approx(mean)


OUTBREAK = """(defn size [] (if (sample (flip 0.25)) (+ 1 (size) (size)) 1))
(defquery outbreak []
  (let [n (size)]
    (doseq [y [301 290 310]]
      (factor (log (+ 0.5 (* 0.5 (/ (pdf (normal n 10) y) (pdf (normal 0 45) y)))))))
    n))
(defquery run [] (let [n (tosses)] (factor (if (> n 300) 1000 0)) n))"""


@pytest.mark.parametrize("body", ["{}", "(query [] (sample ((conditional {}))))"])
@pytest.mark.parametrize(("name", "mean"), [("outbreak", 295.36957), ("run", 302)])
def test_a_recursion_whose_answer_has_next_to_no_prior_mass(body, name, mean):
    found = lambeth.Interpreter(seed=1).eval(
        f"{COUNT} {OUTBREAK} (mean (posterior {body.format(name)} []))"
    )
    assert found == pytest.approx(mean)


def test_enumerate_doubts_a_short_search_under_unbounded_weights():
    with pytest.warns(lambeth.LambethWarning, match="any weight"):
        body = "(let [n (tosses)] (factor (if (> n 300) 1000 0)) n)"
        inferred(body, COUNT, algorithm="enumerate", max_steps=500)


def test_exact_is_said_only_when_no_path_is_left():
    assert "exact" in str(inferred("(sample (binomial 500 0.5))", algorithm="enumerate"))
    assert "exact" not in str(inferred("(sample (poisson 3))"))
    with pytest.warns(lambeth.LambethWarning):
        stopped = inferred(
            "(sample (uniform-discrete 0 500))", algorithm="enumerate", max_steps=300
        )
    assert "exact" not in str(stopped)


def test_a_conditional_that_is_told_to_enumerate_has_no_small_limit():
    inner = """(defquery inner [] (let [a (sample (uniform-discrete 0 80)) b (sample (uniform-discrete 0 80))]
                                    (condition (< a b)) b))"""
    posterior = inferred("(sample ((conditional inner :enumerate)))", inner)
    assert posterior.mean() == pytest.approx(53)
