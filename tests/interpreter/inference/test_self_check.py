"""An approximation is right or warns, against answers by quadrature or in closed form."""

import numpy as np
import pytest
from default_trials import SILENT, run_trial
from helpers import inferred
from scipy import stats

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

TIMES = np.random.default_rng(3).uniform(1, 20, 25).round(2)
WAVE = np.random.default_rng(4).normal(np.sin(8.7 * TIMES), 0.4).round(2)
YS = np.array([1.1, 1.9, 3.6, 4.7])


def moments(grid, log_density, result=lambda x: x):
    weights = np.exp((logs := log_density(grid)) - logs.max()) * np.gradient(grid)
    mean = np.average(values := result(grid), weights=weights)
    return mean, np.average((values - mean) ** 2, weights=weights) ** 0.5


def spread_of_ys(sds):
    """The log density of YS given their sd, when their mean is normal with an sd of 10."""
    laws = (stats.multivariate_normal(cov=100 + sd**2 * np.eye(len(YS))) for sd in sds)
    return np.array([law.logpdf(YS) for law in laws])


POOR = {
    "phase": (
        "advi",
        "(let [x (sample (normal 10 3))] (observe (normal (cos (* 2 PI x)) 0.1) 0.9) x)",
        lambda: (10, 3),
    ),
    "frequency": (
        "ep",
        f"""(let [w (sample (uniform-continuous 0 10))]
              (mapv #(observe (normal (sin (* w %1)) 0.4) %2) {TIMES.tolist()} {WAVE.tolist()}) w)""",
        lambda: moments(
            np.linspace(0, 10, 10_000),
            lambda w: stats.norm.logpdf(WAVE, np.sin(w[:, None] * TIMES), 0.4).sum(1),
        ),
    ),
    "heavy-tailed scale": (
        "ep",
        f"""(let [m (sample (normal 0 10)) s (sample (exponential 0.005))]
              (doseq [y {YS.tolist()}] (observe (normal m s) y)) s)""",
        lambda: moments(np.geomspace(0.1, 3000, 300), lambda s: spread_of_ys(s) - 0.005 * s),
    ),
    "a part that needs the shape": (
        "ep",
        "(let [x (sample (normal 0 1))] (condition (> x 0)) (if (< x 0.01) :edge :inside))",
        None,
    ),
    "a regime far from the start": (
        "advi",
        """(let [on (sample (flip 0.1)) x (sample (normal (if on 300 20) 8))]
             (observe (normal x 60) 175.0) (if on 1 0))""",
        lambda: (
            stats.bernoulli(1 / (1 + 9 * np.exp((125**2 - 155**2) / (2 * (60**2 + 8**2))))).stats(
                "mv"
            )
            ** np.array([1, 0.5])
        ),
    ),
    "mirror images": (
        "vmp advi",
        "(let [x (sample (normal 1 5))] (observe (normal (* x x) 0.5) 16) x)",
        lambda: moments(
            np.linspace(-6, 6, 5000),
            lambda x: stats.norm.logpdf(x, 1, 5) + stats.norm.logpdf(16, x * x, 0.5),
        ),
    ),
    "a narrow peak on a plateau": (
        "bitblast",
        """(let [on (sample (flip 0.5)) x (if on (sample (normal 0 170)) 0.0)]
             (factor (* -0.5 (pow (/ (- x 0.13) 0.03) 2))) (if on 1 0))""",
        lambda: (
            stats.bernoulli(
                1 / (1 + stats.norm.pdf(0.13, 0, 0.03) / stats.norm.pdf(0.13, 0, 170))
            ).stats("mv")
            ** np.array([1, 0.5])
        ),
    ),
}


@pytest.mark.parametrize(
    ("name", "algorithm"), [(name, each) for name in POOR for each in POOR[name][0].split()]
)
def test_a_poor_approximation_says_so(name, algorithm):
    _, body, truth = POOR[name]
    posterior = inferred(body, algorithm=algorithm)
    assert "poor_approximation" in posterior.diagnostics["findings"]
    assert any("importance sampling suggests" in each for each in posterior.diagnostics["warnings"])
    if truth:
        mean, sd = truth()
        assert abs(posterior.mean() - mean) > 0.15 * sd or abs(posterior.sd() / sd - 1) > 0.3
    else:
        assert posterior.probability("edge") > 5 * (2 * stats.norm.cdf(0.01) - 1)


@pytest.mark.parametrize("algorithm", ["ep", "vmp", "advi", "bitblast"])
def test_a_good_approximation_is_checked_and_unwarned(algorithm):
    body = "(let [x (sample (normal 0 2))] (observe (poisson (exp x)) 7) {:x x :big (> x 2)})"
    diagnostics = inferred(body, algorithm=algorithm).diagnostics
    assert diagnostics["checked"]
    assert diagnostics["warnings"] == []


@pytest.mark.parametrize("algorithm", ["ep", "vmp", "advi"])
@pytest.mark.parametrize("seed", [0, 1, 2, 4, 5, 35])
def test_a_generated_model_is_never_wrong_in_silence(algorithm, seed):
    assert run_trial(seed, algorithm=algorithm, samples=4000).outcome != SILENT


RATES = "(vec (repeatedly {} #(let [x (sample (normal 0 {}))] (observe (poisson (exp x)) {}) {})))"


def test_a_good_fit_of_many_unknowns_is_checked_by_chains():
    diagnostics = inferred(RATES.format(100, 1, 2, "x"), algorithm="ep").diagnostics
    assert (diagnostics["checked"], diagnostics["warnings"]) == (True, [])


def test_a_poor_fit_of_many_unknowns_says_so():
    """A count of zero leaves x skewed, and a normal with its moments gives exp(x) a far tail."""
    diagnostics = inferred(RATES.format(100, 3, 0, "(exp x)"), algorithm="ep").diagnostics
    assert any("but nuts gives" in each for each in diagnostics["warnings"])


def test_a_very_large_model_says_that_it_was_not_checked():
    posterior = inferred(RATES.format(20_000, 1, 2, "x"), algorithm="ep")
    assert posterior.diagnostics["checked"] is False
    assert "could not be checked" in posterior.summary()


@pytest.mark.parametrize(("signal", "warns"), [("(cos (* 2 PI x))", True), ("(/ x 10)", False)])
def test_a_large_fit_still_looks_for_another_mode(signal, warns):
    body = f"""(let [x (sample (normal 10 3))]
                 (dotimes [i 100] (observe (normal (sample (normal 0 1)) 1) 1))
                 (observe (normal {signal} 0.1) 0.9) x)"""
    diagnostics = inferred(body, algorithm="advi").diagnostics
    assert any("another mode" in each for each in diagnostics["warnings"]) == warns


def test_bbvb_names_a_choice_that_it_cannot_learn_when_that_matters():
    body = """(let [x (sample (mixture [1 1] [(normal 0 100) (normal 50 100)]))]
                (observe (normal x {}) 3) x)"""
    sharp, vague = (inferred(body.format(sd), algorithm="bbvb", samples=1000) for sd in (1, 100))
    assert any("no proposal to the mixture at" in each for each in sharp.diagnostics["warnings"])
    assert vague.diagnostics["warnings"] == []
    assert len(vague.diagnostics["kept_priors"]) == 1
