"""Diagnostics agree with ArviZ, catch wrong answers, and leave right ones alone."""

import warnings

import numpy as np
import pytest
from helpers import inferred
from scipy.signal import lfilter

import lambeth
from lambeth.interpreter.posterior.algorithm_output import Answer
from lambeth.interpreter.posterior.diagnostics import Diagnostics
from lambeth.interpreter.posterior.draws import Columns, Draws
from lambeth.interpreter.posterior.ess_and_rhat import mixing, pareto_k

NO_POSTERIOR = """(let [x (sample (normal 0 1))]
                    (observe (exponential (/ 1 (normal-pdf x 0 1))) 0)
                    x)"""


def correlated(correlation, length, seed=1):
    return lfilter([1], [1, -correlation], np.random.default_rng(seed).normal(size=(4, length)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning:arviz_stats")
@pytest.mark.parametrize("correlation", [-0.4, 0, 0.6, 0.97])
@pytest.mark.parametrize("change", [np.asarray, np.exp, np.sign, lambda x: x + np.c_[0:4]])
def test_chains_against_arviz(correlation, change):
    oracle = pytest.importorskip("arviz_stats.base").array_stats
    chains = change(correlated(correlation, 1001))
    found = mixing(chains)
    assert found.r_hat == pytest.approx(oracle.rhat(chains), abs=2e-3)
    assert found.ess == pytest.approx(oracle.ess(chains, method="bulk"), rel=0.02)
    assert found.error == pytest.approx(oracle.mcse(chains), rel=0.02)


@pytest.mark.parametrize("correlation", [0, 0.9, 0.995])
def test_long_chains_have_the_known_effective_size(correlation):
    expected = 400_000 * (1 - correlation) / (1 + correlation)
    assert mixing(correlated(correlation, 100_000)).ess == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("correlation", [0, 0.6, 0.97])
def test_long_skewed_chains_against_arviz(correlation):
    oracle = pytest.importorskip("arviz_stats.base").array_stats
    chains = np.exp(3 * correlated(correlation, 50_000) * np.sqrt(1 - correlation**2))
    assert mixing(chains).ess == pytest.approx(oracle.ess(chains, method="bulk"), rel=0.06)


@pytest.mark.parametrize("change", [np.asarray, lambda logs: np.round(logs, 1)])
@pytest.mark.parametrize("spread", [0.5, 2, 2.5, 4])
def test_pareto_k_against_arviz(spread, change):
    oracle = pytest.importorskip("arviz_stats.base").array_stats
    logs = change(spread * np.random.default_rng(3).normal(size=10_000))
    assert pareto_k(logs) == pytest.approx(oracle.psislw(-logs)[1], abs=1e-6)


@pytest.mark.parametrize("shape", [0.1, 0.4, 1.0])
def test_pareto_k_finds_a_known_tail(shape):
    log_weights = shape * np.random.default_rng(2).exponential(size=200_000)
    assert pareto_k(log_weights) == pytest.approx(shape, abs=0.12)


def warned(body, **options):
    with pytest.warns(lambeth.LambethWarning) as caught:
        posterior = inferred(body, **options)
    assert [str(each.message) for each in caught] == posterior.diagnostics["warnings"]
    assert not posterior.health.healthy
    return " ".join(posterior.diagnostics["warnings"])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("algorithm", ["auto", "importance", "smc"])
def test_infinite_evidence_is_caught(algorithm, seed):
    assert "evidence may be infinite" in warned(NO_POSTERIOR, algorithm=algorithm, seed=seed)


@pytest.mark.parametrize("engine", ["trace", "graph"])
def test_resampling_does_not_hide_infinite_evidence(engine):
    body = f"(sample (normal {NO_POSTERIOR} 1))"
    assert "evidence may be infinite" in warned(body, algorithm="smc", engine=engine)


def test_chains_in_different_modes():
    body = """(let [x (sample (normal 0 1)) y (sample (normal 0 1))]
                (observe (normal (* x y) 0.001) 1.0) (fn [t] (* x t)))"""
    assert "disagree about x" in warned(body, algorithm="lmh", samples=2000)


def test_stuck_chains():
    body = "(let [x (sample (normal 0 1))] (observe (normal x 1e-9) 1.0) x)"
    assert "stuck" in warned(body, algorithm="lmh", samples=120, burn=20_000)


def test_collapsed_particles():
    body = """(let [x (sample (normal 0 100))]
                (doseq [y (range 50)] (observe (normal x 1) (/ y 100))) x)"""
    assert "collapsed" in warned(body, algorithm="smc", samples=500)


def test_few_effective_weights():
    body = "(let [k (sample (uniform-discrete 0 100))] (observe (normal k 0.1) 7) k)"
    assert "effective sample size is low" in warned(body, algorithm="importance", samples=1000)


def test_one_bad_part_among_thousands_is_found():
    numbers = np.random.default_rng(1).normal(size=(2, 400, 3000))
    numbers[1, :, 2345] += 2
    chains = [Draws(Columns(400, {(): each}, each.__getitem__)) for each in numbers]
    assert "result[2345]" in Diagnostics(Answer(chains, markov=True)).findings[0].message


def test_the_error_is_in_posterior_sds():
    health = inferred("(sample (normal 5 30))", algorithm="importance", samples=2500).health
    assert health.healthy
    assert health.error == pytest.approx(1 / 50)
    assert inferred("(sample (flip 0.5))").health.error == 0


@pytest.mark.parametrize("engine", ["trace", "graph"])
def test_many_collapsed_sweeps_are_not_many_ancestors(engine):
    body = """(let [level (sample (normal 0 1000))]
                (dotimes [_ 5] (observe (normal (sample (normal level 0.01)) 0.01) 3.0))
                level)"""
    options = {"algorithm": "smc", "number_of_particles": 50, "samples": 10_000, "engine": engine}
    with pytest.warns(lambeth.LambethWarning):
        posterior = inferred(body, **options)
    assert posterior.diagnostics["effective_ancestors"] < 3


@pytest.mark.parametrize("seed", range(3))
def test_draws_of_slight_weight_do_not_hide_a_stuck_chain(seed):
    body = "(let [x (sample (normal 0 1))] (observe (normal x 0.5) 7) x)"
    with warnings.catch_warnings(action="ignore"):
        found = inferred(body, algorithm="ipmcmc", samples=4000, seed=seed, workers=1).diagnostics
    assert found["r_hat"] > 1.2 and found["warnings"]


def test_weights_of_two_values_have_a_light_tail():
    assert pareto_k(np.repeat([-5.0, 0.0], [1100, 104])) < 0
