"""A timeout, and the budget of auto, hold inside a run that never ends."""

import itertools

import pytest
from helpers import inferred

import lambeth
from lambeth.interpreter.driver import plans, sampling_rounds
from lambeth.interpreter.driver.algorithms import ALGORITHMS
from lambeth.interpreter.driver.auto import work_budget
from lambeth.interpreter.runtime import time_limit

ENDLESS = """(let [k (sample (uniform-discrete 1 3))]
               (observe (normal k 1) 0.5)
               (loop [n k] (if (pos? n) (recur (inc n)) n)))"""


@pytest.fixture(autouse=True)
def hurried(clock, monkeypatch):
    clock.tick = 0.001
    monkeypatch.setattr(time_limit, "GRACE_SECONDS", 0.005)
    monkeypatch.setattr(plans, "STAGING_ALLOWANCE", 0)


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if "trace" in ALGORITHMS[name]])
def test_every_algorithm_stops_an_endless_run(algorithm):
    body = f"((mem (fn [] {ENDLESS})))" if algorithm == "logic-sampling" else ENDLESS
    with pytest.raises(lambeth.LambethError, match="timeout"):
        inferred(body, algorithm=algorithm, engine="trace", timeout=0.02)


def test_auto_stops_at_its_own_budget(monkeypatch):
    monkeypatch.setattr(work_budget, "SECONDS", 0.05)
    monkeypatch.setattr(work_budget, "PATIENCE", 0.05)
    with pytest.raises(lambeth.LambethError, match="time ran out here"):
        inferred(ENDLESS, engine="trace")


def test_auto_stops_an_endless_run_after_a_continuous_choice():
    body = "(let [x (sample (normal 0 1))] (observe (normal x 1) 0) (loop [t x] (if (== t 9.0) t (recur (+ t 0.1)))))"
    with pytest.raises(lambeth.LambethError, match="time ran out here"):
        inferred(body, engine="trace", timeout=0.02)


def test_a_program_cannot_catch_the_limit():
    body = "(loop [] (try (count (range)) (catch Throwable _ nil)) (recur))"
    with pytest.raises(lambeth.LambethError, match="timeout"):
        inferred(body, algorithm="importance", timeout=0.02)


def test_the_draws_before_an_endless_run_are_kept(clock):
    clock.tick = 0.01
    body = "(let [x (sample (uniform-continuous 0 1))] (when (< x 0.01) (loop [] (recur))) x)"
    posterior = inferred(body, algorithm="importance", engine="trace", timeout=1, workers=1)
    assert posterior.partial and min(posterior.values) >= 0.01


@pytest.mark.parametrize("algorithm", ["rejection", "pgas", "ipmcmc", "pcascade"])
def test_a_timeout_ends_a_sweep_over_many_rows(clock, algorithm):
    clock.tick = 0.01
    body = "(let [x (sample (normal 0 1))] (dotimes [_ 20000] (observe (normal x 1) (sample (bernoulli 0.5)))) x)"
    with pytest.raises(lambeth.LambethError, match="timeout"):
        inferred(body, algorithm=algorithm, timeout=0.02, workers=1)


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "importance"},
        {"algorithm": "tempered-smc", "number_of_particles": 20},
        {"algorithm": "lmh", "burn": 0, "chains": 1},
    ],
)
def test_slow_runs_that_a_timeout_leaves_out_are_reported(clock, monkeypatch, options):
    monkeypatch.setattr(sampling_rounds, "CALL_SECONDS", 0)
    calls = itertools.count()

    def stalls():
        clock.tick = 1 if next(calls) > 3000 else 1e-6
        return clock.tick == 1

    clock.tick = 1e-6
    lisp = lambeth.Interpreter(seed=1)
    lisp.define("stalls?", stalls)
    lisp.eval("""(defquery q []
                   (let [x (sample (normal 0 1))] (when (stalls?) (loop [] (recur))) x))""")
    with pytest.warns(lambeth.LambethWarning):
        posterior = lisp.infer("q", timeout=0.2, workers=1, samples=10**5, **options)
    assert "slow_runs_left_out" in posterior.diagnostics["findings"]
