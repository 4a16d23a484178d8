"""Inference in a loop does no work again for new arguments, and stays right."""

import numpy as np
import pytest
from helpers import printed

import lambeth
from lambeth.interpreter import staging

LEVEL = "(defquery level [y] (let [x (sample (normal 0 1))] (observe (normal x 1) y) x))"


@pytest.fixture
def stagings(monkeypatch):
    """The queries that have been staged."""
    seen, stage = [], staging.stage
    monkeypatch.setattr(staging, "stage", lambda *a, **k: seen.append(a[0]) or stage(*a, **k))
    return seen


@pytest.mark.parametrize("call", [":lmh level [y]", ":smc level [y] :number-of-particles 50"])
def test_short_streams_are_not_planned_again(call, stagings):
    lisp = lambeth.Interpreter(seed=1)
    errors = lisp.eval(f"""{LEVEL}
        (vec (for [y (range -1 1 0.005)] (- (:result (nth (doquery {call}) 40)) (/ y 2))))""")
    assert len(stagings) <= 4
    assert np.mean(errors) == pytest.approx(0, abs=4.5 * np.sqrt(0.5 / 400))
    assert np.var(errors) == pytest.approx(0.5, rel=0.3)


def test_a_stream_that_was_expected_to_be_short_goes_on():
    draws = lambeth.Interpreter(seed=1).eval(f"""{LEVEL}
        (dotimes [y 10] (first (doquery :lmh level [y])))
        (mapv :result (take 20000 (doquery :lmh level [2.0])))""")
    assert np.mean(draws) == pytest.approx(1, abs=0.06)


def test_short_streams_repeat_with_a_seed():
    loop = "(vec (for [y (range 20)] (:result (nth (doquery :lmh level [1] {}) 5))))"
    assert printed(LEVEL + loop.format("")) == printed(LEVEL + loop.format(""))
    assert len(set(lambeth.Interpreter().eval(LEVEL + loop.format(":seed 1")))) == 1


def test_a_short_stream_reports_a_fault_at_its_place():
    source = """(defquery q [sd]
                  (sample (normal 0 sd)))
                (doseq [sd (range 10 -2 -1)] (first (doquery :importance q [sd])))"""
    with pytest.raises(lambeth.LambethError, match="not a distribution") as caught:
        printed(source)
    assert caught.value.line == 2
