"""Anglican's other samplers, and the population methods, against exact answers."""

from itertools import islice
from math import exp, sqrt

import numpy as np
import pytest
from cases import ANSWERS, loaded
from helpers import inferred

import lambeth
from lambeth.interpreter.inference.mcmc import almh
from lambeth.interpreter.inference.particles import ais, pgas
from lambeth.stdlib.weights import ListWeights

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

SAMPLERS = {
    "pimh": {},
    "pgibbs": {},
    "pgas": {},
    "ipmcmc": {},
    "pcascade": {},
    "pfilter": {},
    "almh": {},
    "plmh": {},
    "palmh": {},
    "ais": {"number_of_steps": 3},
    "bbvb": {},
    "tempered-smc": {},
    "smc": {"rejuvenation_steps": 2},
}
# Sharp observes, a number of them that varies, and a first choice that only later ones inform.
WALK = """
(defquery walk []
  (let [first-state (sample (flip 0.3))]
    (loop [state first-state switches 0 ys [0.4 1.3 -0.2 1.1]]
      (if (and (seq ys) (sample (flip (if state 0.95 0.8))))
        (let [next-state (sample (flip (if state 0.85 0.15)))]
          (observe (normal (if next-state 1 0) 0.5) (first ys))
          (factor 1.2)
          (recur next-state (if (= state next-state) switches (inc switches)) (rest ys)))
        [first-state switches]))))
"""


def error_on_walk(algorithm, samples):
    """The worst error of the means and the evidence, in standard errors of 20 repeats."""

    def estimates(posterior):
        evidence = exp(
            exact.log_evidence if posterior.log_evidence is None else posterior.log_evidence
        )
        return posterior.mean(0), posterior.mean(1), evidence

    lisp = lambeth.Interpreter(seed=2)
    lisp.eval(WALK)
    exact = lisp.infer("walk", algorithm="enumerate")
    options = {"algorithm": algorithm, "chains": 1, "engine": "trace", **FEWEST[algorithm]}
    found = [estimates(lisp.infer("walk", samples=samples // 20, **options)) for _ in range(20)]
    errors = np.array(found) - estimates(exact)
    return (abs(errors.mean(0)) / (errors.std(0, ddof=1) / sqrt(20) + 1e-12)).max()


FEWEST = {
    "pimh": {"number_of_particles": 2},
    "pgibbs": {"number_of_particles": 2},
    "pgas": {"number_of_particles": 2},
    "ipmcmc": {"number_of_particles": 2, "number_of_nodes": 3, "number_of_csmc_nodes": 2},
    "pcascade": {"number_of_particles": 2, "number_of_threads": 4},
    "smc": {"number_of_particles": 2},
    "ais": {"number_of_steps": 3},
    "almh": {},
}


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", FEWEST)
def test_no_bias_with_the_fewest_particles(algorithm):
    assert error_on_walk(algorithm, 60_000) < 4.5


def forget_scale(monkeypatch):
    monkeypatch.setattr(ListWeights, "log_mean", lambda weights: 0.0)


def always_graft(monkeypatch):
    graft = pgas._graft
    monkeypatch.setattr(
        pgas, "_graft", lambda *given: (made := graft(*given)[0], 0.0 if made else -np.inf)
    )


def halve_weight(monkeypatch):
    monkeypatch.setattr(ais, "weight", lambda hits, log: log / 2)


def never_correct(monkeypatch):
    monkeypatch.setattr(
        almh,
        "accept_selection",
        lambda chain, before, _: len(chain.choices) <= len(before.choices) or before.restore(chain),
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "spoil"),
    [
        ("pimh", forget_scale),
        ("ipmcmc", forget_scale),
        ("smc", forget_scale),
        ("pgas", always_graft),
        ("ais", halve_weight),
        ("almh", never_correct),
    ],
)
def test_a_wrong_weight_is_caught(algorithm, spoil, monkeypatch):
    spoil(monkeypatch)
    assert error_on_walk(algorithm, 60_000) > 4.5


@pytest.mark.parametrize(
    "algorithm", ["pimh", "pgibbs", "pgas", "pfilter", "almh", "plmh", "palmh"]
)
def test_streams_have_a_log_weight_of_zero(algorithm):
    samples = loaded("evidence-chain").eval(f"(take 20 (doquery :{algorithm} evidence-chain []))")
    assert {each["log-weight"] for each in samples} == {0.0}
    assert {type(each["result"]) for each in samples} == {bool}


@pytest.mark.parametrize(
    "algorithm", ["pcascade", "ais", "bbvb", "ipmcmc", "tempered-smc", "adaptive-importance"]
)
def test_weighted_streams_are_right_with_their_defaults(algorithm):
    draws = list(
        islice(loaded("jump-likelihood").stream("jump-likelihood", algorithm=algorithm), 5000)
    )
    mean = np.average(
        [each.result for each in draws], weights=[exp(each.log_weight) for each in draws]
    )
    assert mean == pytest.approx(ANSWERS["jump-likelihood"]["mean"], abs=0.1)


@pytest.mark.parametrize("algorithm", [*SAMPLERS, "siman", "bamc"])
def test_impossible_evidence_is_an_error(algorithm, monkeypatch):
    monkeypatch.setattr("lambeth.interpreter.inference.core.initial_search.SEARCH_RUNS", 300)
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(defquery never [] (condition (> (sample (beta 1 1)) 2)))")
    with pytest.raises(lambeth.LambethError, match="got past this condition"):
        lisp.infer(
            "never", algorithm=algorithm, samples=100, engine="trace", **SAMPLERS.get(algorithm, {})
        )


@pytest.mark.parametrize("algorithm", [*SAMPLERS, "siman", "bamc"])
def test_a_query_with_no_choices(algorithm):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(defquery fixed [] (observe (normal 0 1) 1) (predict :x 4) 3)")
    posterior = lisp.infer(
        "fixed", algorithm=algorithm, samples=100, engine="trace", **SAMPLERS.get(algorithm, {})
    )
    assert set(posterior.values) == {3}
    assert posterior.mean("x") == pytest.approx(4)


def test_pfilter_streams_an_endless_program():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(defquery track []
                   (loop [x 0.0]
                     (let [x (sample (normal x 1))]
                       (observe (normal x 1) 2.0)
                       (predict :x x)
                       (recur x))))""")
    draws = lisp.stream("track", algorithm="pfilter", number_of_particles=2000)
    mean = variance = 0.0
    for _ in range(3):  # The Kalman filter.
        variance = (variance + 1) / (variance + 2)
        mean += variance * (2 - mean)
        xs = [each.predicts["x"] for each in islice(draws, 2000)]
        assert (np.mean(xs), np.var(xs)) == pytest.approx((mean, variance), abs=0.1)


def test_almh_favours_the_choice_that_reaches_the_result():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(defquery q [] (last (repeatedly 5 #(sample (normal 0 1)))))")
    draws = lisp.stream("q", algorithm="almh", predict_choices=True)
    *idle, last = next(islice(draws, 5000, None)).predicts["choice-counts"]
    assert last > 1.5 * max(idle)


def test_rejuvenation_parts_the_copies_of_a_fixed_parameter():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(defquery q []
                   (let [mu (sample (normal 0 100))]
                     (dotimes [_ 30] (observe (normal mu 1) 3.0))
                     mu))""")
    posterior = lisp.infer("q", algorithm="smc", samples=400, rejuvenation_steps=10)
    assert len(set(posterior.values)) > 150
    assert (posterior.mean(), posterior.sd()) == pytest.approx((3, 30**-0.5), abs=0.04)


@pytest.mark.parametrize(
    ("algorithm", "options", "message"),
    [
        ("pgibbs", {"number_of_particles": 1}, "at least 2"),
        ("ipmcmc", {"number_of_nodes": 4, "number_of_csmc_nodes": 4}, "from 1 to 3"),
        ("siman", {"cooling_schedule": "fast"}, "lundy-mees"),
        ("bbvb", {"initial_proposals": 3}, "get-variational"),
        ("smc", {"rejuvenation_steps": -1}, "rejuvenation_steps"),
        ("tempered-smc", {"threshold": 1}, "threshold"),
    ],
)
def test_bad_options(algorithm, options, message):
    with pytest.raises(lambeth.LambethError, match=message):
        loaded("locked-pair").infer("locked-pair", algorithm=algorithm, **options)


def test_a_refused_move_to_1_says_nothing_of_a_move_to_true():
    body = """(let [x (sample (categorical [[:a 1] [1 1] [true 1]]))]
                (factor (log (get {:a 1, 1 0.5, true 0.01} x)))
                (if (true? x) 1 0))"""
    found = inferred(body, algorithm="lmh", engine="trace", samples=60_000, workers=1)
    assert found.mean() == pytest.approx(0.01 / 1.51, abs=0.0025)
