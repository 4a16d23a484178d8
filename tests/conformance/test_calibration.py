"""Simulation-based calibration (Talts et al., 2018).

Parameters drawn from the prior, with data drawn from them, are a draw from those data's posterior.
So their quantile in a right sampler's answer is uniform, for any function of them and the data.
"""

import numpy as np
import pytest
from scipy import stats

import lambeth
from lambeth.interpreter.driver.algorithms import ALGORITHMS
from lambeth.interpreter.inference.traces import trace

MODEL = """
(defn parameters []
  (let [centre (sample (normal 0 1))
        shift (if (sample (flip 0.5))
                (+ (sample (normal 0 0.5)) (sample (normal 0 0.5)) (sample (normal 0 0.5)))
                0.0)]
    [(+ centre shift) (+ 0.4 (sample (gamma 5 10))) shift]))

(defn simulated []
  (let [[mean sd :as truth] (parameters)]
    [truth (repeatedly 3 #(sample (normal mean sd)))]))

(defquery model [ys]
  (let [[mean sd :as drawn] (parameters)]
    (doseq [y ys] (observe (normal mean sd) y))
    drawn))
"""
NOT_CALIBRATED = {
    "enumerate",
    "exact",
    "bitblast",
    "ep",
    "vmp",
    "advi",
    "bbvb",
    "abc",
    "logic-sampling",
}
NOT_SAMPLERS = {"mode", "siman", "bamc", "rdb"}
SAMPLERS = [
    (name, engine)
    for name, engines in ALGORITHMS.items()
    for engine in engines
    if name not in NOT_CALIBRATED | NOT_SAMPLERS
]


def quantities(drawn, ys):
    mean, sd, shift = np.array(drawn, ndmin=2).T
    return mean, sd, np.abs(shift), stats.norm.logpdf(np.c_[ys], mean, sd).sum(0)


def least_p_value(algorithm, engine, replicates):
    lisp, ties = lambeth.Interpreter(seed=1), np.random.default_rng(1)
    lisp.eval(MODEL)
    samples = 25 if algorithm == "rejection" else 1000
    quantiles = []
    for _ in range(replicates):
        truth, ys = lisp.eval("(simulated)")
        posterior = lisp.infer(
            "model", ys, algorithm=algorithm, engine=engine, chains=1, samples=samples
        )
        pairs = zip(quantities(posterior.values, ys), quantities(truth, ys), strict=True)
        quantiles.append(
            [
                posterior.weights @ ((draws < true) + ties.random() * (draws == true))
                for draws, true in pairs
            ]
        )
    return min(stats.kstest(column, "uniform").pvalue for column in np.transpose(quantiles))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
@pytest.mark.parametrize(("algorithm", "engine"), SAMPLERS)
def test_every_sampler_is_calibrated(algorithm, engine):
    assert least_p_value(algorithm, engine, 100) > 1e-3


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
def test_calibration_catches_a_wrong_weight(monkeypatch):
    assert least_p_value("lmh", "trace", 100) > 1e-3
    monkeypatch.setattr(trace, "log1p", lambda growth: -np.log1p(growth))
    assert least_p_value("lmh", "trace", 100) < 1e-3
