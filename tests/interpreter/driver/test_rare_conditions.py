"""Conditions that few runs of the prior meet, and answers that rest on few draws."""

from math import comb

import pytest
from cases import assert_within_error
from helpers import inferred

import lambeth
from lambeth.interpreter.driver.auto import model_features, trials

THREES = """(let [grow (fn grow [] (if (sample (flip 0.4)) [(grow) (grow)] (sample (uniform-discrete 0 4))))
                  leaves (flatten [(grow)])]
              (condition (and (< 2 (count leaves)) (every? #{3} leaves)))
              (count leaves))"""


def threes():
    chances = {n: comb(2 * n - 2, n - 1) / n * 0.4 ** (n - 1) * 0.15**n for n in range(3, 40)}
    total = sum(chances.values())
    mean, square = (sum(n**k * x for n, x in chances.items()) / total for k in (1, 2))
    return {"mean": mean, "sd": (square - mean**2) ** 0.5, "log_evidence": None}


@pytest.mark.parametrize("algorithm", ["auto", "importance"])
def test_a_rare_condition_is_met_by_many_runs_in_machine_code(algorithm):
    fit = inferred(THREES, algorithm=algorithm, samples=1000)
    assert (fit.algorithm, fit.engine) == ("importance", "native")
    assert_within_error(fit, threes())


def test_no_ladder_is_tried_against_a_hard_condition(monkeypatch):
    monkeypatch.setattr(model_features, "fits_in_machine_code", lambda *_: False)
    fit = inferred(THREES, samples=20_000, workers=1)
    assert fit.diagnostics["tried"] == ["rjmcmc"]
    assert "no temperature eases" in fit.diagnostics["reason"]
    assert_within_error(fit, threes())


def test_few_draws_of_a_long_tail_warn_when_time_runs_out(monkeypatch):
    monkeypatch.setattr(trials, "now", lambda: float("inf"))
    monkeypatch.setattr(trials, "MOST_SAMPLES", 300)
    monkeypatch.setattr(trials.Trial, "begin", lambda x: (x._draw(300, 1e300), x._judge(1e300)))
    body = "(loop [x 1.0] (if (sample (flip 0.5)) (recur (* x (sample (gamma 2 1)))) x))"
    with pytest.warns(lambeth.LambethWarning, match="worth only 300 independent"):
        inferred(body)
