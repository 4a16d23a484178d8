"""Censored, truncated, ordinal and ordered models, against posteriors on a grid."""

import math

import numpy as np
import pytest
from helpers import fault, inferred, printed
from scipy import special, stats

import lambeth

GRID = np.linspace(0.001, 15, 6000)[:, None]
PRIOR = stats.gamma(2).logpdf(GRID[:, 0])
TIMES, LIMITS = np.array([0.5, 1.2, 2.0, 3.0, 2.5]), np.array([9.0, 9.0, 2.0, 3.0, 9.0])
GAMMA, COUNTS = stats.gamma(GRID), stats.nbinom(2, 2 / (2 + GRID))
LIKELIHOODS = {
    "(doseq [[t c] (map vector [0.5 1.2 2.0 3.0 2.5] [9.0 9.0 2.0 3.0 9.0])]"
    " (observe (censored (gamma a 1) nil c) t))": np.where(
        TIMES == LIMITS, GAMMA.logsf(TIMES), GAMMA.logpdf(TIMES)
    ),
    "(doseq [k [1 2 5 5 3]] (observe (censored (negative-binomial-mean a 2) 1 5) k))": np.hstack(
        [COUNTS.logcdf(1), COUNTS.logpmf([2, 3]), 2 * COUNTS.logsf(4)]
    ),
    "(doseq [k [1 2 5 1]] (observe (truncated (negative-binomial 2 (/ 2 (+ 2 a))) 1 nil) k))": (
        COUNTS.logpmf([1, 2, 5, 1]) - COUNTS.logsf(0)
    ),
    "(doseq [k [0 1 2 2 3]] (observe (ordered-probit a [0 1 2.5]) k))": np.log(
        -np.diff(special.ndtr(GRID - [-np.inf, 0, 1, 2.5, np.inf]))[:, [0, 1, 2, 2, 3]] + 1e-300
    ),
    "(doseq [k [0 1 1 2]] (observe (categorical-logit [0 a (* 0.5 a)]) k))": special.log_softmax(
        GRID * [0, 1, 0.5], axis=1
    )[:, [0, 1, 1, 2]],
    "(observe (ordered (exponential a) 3) [0.1 0.4 0.5])": 3 * np.log(GRID) - GRID,
}
ENGINES = [("nuts", "graph"), ("rmh", "graph"), ("importance", "graph"), ("rmh", "trace")]


def within_error(fit, expected, key=None):
    error = 4.5 * np.max(fit.sd(key)) / (fit.diagnostics.get("ess") or len(fit.values)) ** 0.5
    return fit.mean(key) == pytest.approx(expected, abs=error)


@pytest.mark.parametrize(("algorithm", "engine"), ENGINES)
@pytest.mark.parametrize("rows", LIKELIHOODS, ids=range(len(LIKELIHOODS)))
def test_posteriors(rows, algorithm, engine):
    body = f"(let [a (sample (gamma 2 1))] {rows} a)"
    fit = inferred(body, algorithm=algorithm, engine=engine, samples=2000)
    weights = np.exp(PRIOR + LIKELIHOODS[rows].sum(axis=1))
    assert within_error(fit, np.average(GRID[:, 0], weights=weights))


@pytest.mark.parametrize(("algorithm", "engine"), ENGINES)
@pytest.mark.parametrize(
    ("law", "means"),
    [
        ("(ordered (uniform-continuous 0 4) 3)", [1, 2, 3]),
        ("(ordered (exponential 1) 3)", [1 / 3, 5 / 6, 11 / 6]),
        ("(ordered (normal 0 1) 2)", [-(math.pi**-0.5), math.pi**-0.5]),
        ("(censored (normal 0 1) 0 nil)", (2 * math.pi) ** -0.5),
    ],
)
def test_draws(law, means, algorithm, engine):
    assert within_error(
        inferred(f"(sample {law})", algorithm=algorithm, engine=engine, samples=2000), means
    )


def test_a_censored_value_outweighs_a_density():
    body = """(let [cut (sample (flip 0.5))]
                (observe (if cut (censored (normal 0 1) nil 1) (normal 0 1)) 1.0) cut)"""
    for engine in ("trace", "graph"):
        assert inferred(
            body, algorithm="importance", engine=engine, samples=200
        ).mean() == pytest.approx(1)


def test_predictions_are_censored_too():
    body = "(let [m (sample (normal 0 1))] (doseq [y [1.0 0.2 1.0]] (observe (censored (normal m 1) nil 1) y)))"
    drawn = np.array(
        inferred(body, algorithm="nuts", samples=400).predict().quantile(0.9, "observed")
    )
    assert drawn.tolist() == [1.0] * 3


def test_the_von_mises_density_is_precise_at_any_concentration():
    density = lambeth.Interpreter().eval("(fn [k x] (observe* (von-mises 0 k) x))")
    for k in 10.0 ** np.arange(-15, 16, 0.7):
        x = min(k**-0.5, 3)
        expected = -2 * k * math.sin(x / 2) ** 2 - math.log(2 * math.pi * special.i0e(k))
        assert density(k, x) == pytest.approx(expected, rel=1e-12)


def test_values_outside_the_support():
    assert printed("(observe* (censored (normal 0 1) nil 1) 1.5)") == "##-Inf"
    assert printed("(observe* (ordered (normal 0 1) 2) [1 0])") == "##-Inf"
    assert printed("(observe* (ordered-logistic 0 [0 1]) 3)") == "##-Inf"


@pytest.mark.parametrize(
    "form",
    [
        "(censored (normal 0 1) 1 1)",
        "(censored (poisson 1) nil 2.5)",
        "(ordered (poisson 1) 2)",
        "(ordered-logistic 0 [1 0])",
        "(ordered-probit nil [0])",
        "(categorical-logit [0 ##NaN])",
    ],
)
def test_bad_parameters(form):
    assert "is not a distribution: it needs" in str(fault(form))
