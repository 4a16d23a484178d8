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


def normal_data(random):
    ys = random.normal(random.normal(0, 20), 1, 6)
    return ys, ys.sum() / (6 + 1e-4), (6 + 1e-4) ** -0.5


def as_rows(ys):
    return [{"y": float(y), "kept": True} for y in ys]


SMALL_FITS = {
    "array": ("[ys]", "(doseq [y ys] (observe (normal mu 1) y))", lambda ys: [ys]),
    "list": ("[ys]", "(observe (normal mu (/ (sqrt 6))) (mean ys))", lambda ys: [ys.tolist()]),
    "rows": (
        "[rows]",
        "(doseq [{:keys [y kept]} rows] (when kept (observe (normal mu 1) y)))",
        lambda ys: [as_rows(ys)],
    ),
    "count": (
        "[n ys]",
        "(dotimes [i n] (observe (normal mu 1) (nth ys i)))",
        lambda ys: [6, ys],
    ),
}


@pytest.mark.parametrize("name", SMALL_FITS)
def test_small_fits_share_one_graph(name, stagings):
    parameters, body, arguments = SMALL_FITS[name]
    lisp, random = lambeth.Interpreter(seed=1), np.random.default_rng(0)
    lisp.eval(f"(defquery q {parameters} (let [mu (sample (normal 0 100))] {body} mu))")
    for _ in range(8):
        ys, mean, sd = normal_data(random)
        fit = lisp.infer("q", *arguments(ys), algorithm="nuts", samples=4000)
        assert fit.mean() == pytest.approx(mean, abs=0.15 * sd)
        assert fit.sd() == pytest.approx(sd, rel=0.1)
    assert len(stagings) <= 4


def test_a_fit_on_a_shared_graph_keeps_its_own_data(tmp_path):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(defquery q [n k] (let [p (sample (beta 1 1))] (observe (binomial n p) k) p))")
    fits = [lisp.infer("q", 100, k, algorithm="nuts", samples=2000) for k in (10, 30, 50, 70, 90)]
    fits[3].save(tmp_path / "fit.npz")
    for fit in fits[3], lambeth.load(tmp_path / "fit.npz"):
        assert fit.extend(2000).mean() == pytest.approx(71 / 102, abs=0.01)
        assert fit.predict().mean("observed")[0] == pytest.approx(7100 / 102, abs=1)
    with pytest.raises(lambeth.LambethError, match="binomial -5"):
        lisp.infer("q", -5, 2, algorithm="nuts")


def test_a_seeded_fit_does_not_depend_on_earlier_fits():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(defquery rate [k] (let [p (sample (beta 1 1))] (observe (binomial 40 p) k) p))")
    options = {"algorithm": "nuts", "samples": 1000}
    first = lisp.infer("rate", 20, seed=3, **options)
    for k in range(10, 20):
        lisp.infer("rate", k, **options)
    assert lisp.infer("rate", 20, seed=3, **options).values == first.values
