"""adaptive-importance against exact answers."""

from math import exp, log, pi, sqrt

import numpy as np
import pytest
from helpers import inferred
from scipy import stats

import lambeth
from lambeth.stdlib.distributions.inversion import is_invertible, normal_quantile_in

OPTIONS = {"algorithm": "adaptive-importance", "engine": "trace", "samples": 1000, "workers": 1}


def assert_mean(posterior, mean, key=None):
    assert posterior.diagnostics["warnings"] == []
    error = posterior.sd(key) / sqrt(posterior.diagnostics["ess"])
    assert posterior.mean(key) == pytest.approx(mean, abs=4.5 * error)


@pytest.mark.parametrize(
    ("form", "law"),
    [
        ("(normal 3 2)", stats.norm(3, 2)),
        ("(gamma 2 4)", stats.gamma(2, scale=0.25)),
        ("(beta 2 5)", stats.beta(2, 5)),
        ("(log-normal 0 1)", stats.lognorm(1)),
        ("(student-t 3)", stats.t(3)),
        ("(truncated (normal 0 1) 1 nil)", stats.truncnorm(1, np.inf)),
        ("(poisson 7)", stats.poisson(7)),
        ("(uniform-discrete -2 3)", stats.randint(-2, 3)),
        ("(flip 0.3)", stats.bernoulli(0.3)),
        ("(discrete [1 0 3])", stats.rv_discrete(values=([0, 2], [0.25, 0.75]))),
    ],
)
def test_quantiles(form, law):
    own = lambeth.Interpreter().eval(form)
    assert is_invertible(own)
    for z in -4, -0.9, 0.1, 0.7, 4:
        assert normal_quantile_in(own, z) == pytest.approx(law.ppf(stats.norm.cdf(z)), rel=1e-7)


def test_a_narrow_ridge_takes_few_runs():
    body = """(let [a (sample (normal 0 1)) b (sample (normal 0 1))]
                (observe (normal (+ a b) 0.001) 2.0)
                a)"""
    posterior = inferred(body, **OPTIONS)
    assert_mean(posterior, 1)
    assert posterior.log_evidence == pytest.approx(-1 - log(4 * pi) / 2, abs=0.1)
    assert posterior.diagnostics["ess"] > 500
    assert posterior.diagnostics["simulations"] < 3000


def test_far_modes_get_their_shares():
    body = """(let [x (sample (normal 0.3 1)) y (sample (normal 0 1))]
                (observe (normal (abs x) 0.01) 1.0)
                (observe (normal (abs y) 0.01) 1.0)
                (and (pos? x) (pos? y)))"""
    assert_mean(inferred(body, **OPTIONS), 0.5 / (1 + exp(-0.6)))


@pytest.mark.parametrize("seed", range(3))
def test_a_small_narrow_mode_beside_a_broad_one_is_kept(seed):
    lisp = lambeth.Interpreter(seed=seed)
    lisp.eval("""(defquery q []
                   (let [[a b] (repeatedly 2 #(sample (uniform-continuous 0 1)))
                         narrow (< a 0.12)]
                     (observe (normal (if narrow (* 10 (- a 0.06)) (* 0.5 (- a 0.6))) 0.02) 0.0)
                     (observe (normal b 0.02) (if narrow 0.2 0.7))
                     narrow))""")
    assert lisp.infer("q", **OPTIONS).mean() == pytest.approx(1 / 21, abs=0.03)


def test_a_branch_a_condition_and_a_choice_that_is_not_adapted():
    body = """(let [on (sample (flip 0.2))
                    x (if on (sample (normal 0 1)) 0.0)
                    p (first (sample (dirichlet [1 1])))]
                (condition (>= x 0))
                (observe (normal x 1) 0.0)
                (observe (flip p) true)
                {:on on :p p})"""
    posterior, mass = inferred(body, **OPTIONS), 0.1 / sqrt(2)
    assert_mean(posterior, mass / (mass + 0.8), "on")
    assert_mean(posterior, 2 / 3, "p")


def test_too_many_modes_are_reported():
    body = """(let [x (sample (normal 0 1)) y (sample (normal 0 1))]
                (observe (normal (sin (* 9 x)) 0.02) 0.0)
                (observe (normal (sin (* 9 y)) 0.02) 0.0)
                x)"""
    with pytest.warns(lambeth.LambethWarning) as warnings:
        inferred(body, **OPTIONS | {"samples": 200})
    assert any("No proposal could be fitted" in str(each.message) for each in warnings)


def test_a_simulator_is_not_run_far_outside_prior_and_posterior():
    lisp, seen = lambeth.Interpreter(seed=1), []
    lisp.define("simulate", lambda x: seen.append(x) or x)
    lisp.eval(
        "(defquery q [] (let [x (sample (normal 0 1))] (observe (normal (simulate x) 5) 0) x))"
    )
    assert_mean(lisp.infer("q", **OPTIONS), 0)
    assert max(map(abs, seen)) < 7
