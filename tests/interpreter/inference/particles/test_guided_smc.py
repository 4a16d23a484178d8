"""SMC with a guide for static parameters, against exact answers."""

from pathlib import Path

import numpy as np
import pytest
from helpers import inferred
from scipy import special, stats

import lambeth

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

WIDE_PRIOR = """
(let [level (sample (normal 0 60))]
  (doseq [y [3.0 4.5 2.5 4.0]] (observe (normal (sample (normal level 0.6)) 0.8) y))
  level)"""


@pytest.mark.parametrize("engine", ["trace", "native"])
def test_a_guide_keeps_the_evidence_and_wastes_few_particles(engine):
    fit = inferred(WIDE_PRIOR, algorithm="guided-smc", samples=4000, engine=engine)
    evidence = stats.multivariate_normal(np.zeros(4), np.eye(4) + 3600).logpdf([3, 4.5, 2.5, 4])
    assert fit.diagnostics["ess"] > 800  # Plain smc has about 50.
    assert fit.log_evidence == pytest.approx(evidence, abs=0.15)
    assert (fit.mean(), fit.sd()) == pytest.approx((3.5, 0.5), abs=0.08)


def test_a_guide_that_reaches_outside_the_support_is_right():
    body = "(let [rate (sample (exponential 0.1))] (observe (poisson rate) 0) (factor 0) rate)"
    fit = inferred(body, algorithm="guided-smc", samples=4000, engine="trace")
    assert fit.log_evidence == pytest.approx(np.log(1 / 11), abs=0.1)
    assert fit.mean() == pytest.approx(1 / 1.1, abs=0.1)


NOISY_STAGES = """
(let [rate (sample (gamma 2 2))
      hidden (mapv (fn [span]
                     (let [n (sample (poisson (* rate span)))]
                       (factor (if (sample (flip (pow 0.3 n))) (* n (log 2)) ##-Inf))
                       n))
                   [4 1 1 1 1 1 1 1 1 1 1 1])]
  (dotimes [_ 6] (observe (poisson (* rate (sample (dirac 1)))) 2))
  {:rate rate :first (first hidden)})"""


@pytest.mark.parametrize(("engine", "least"), [("native", 330), ("trace", 40)])
def test_noisy_stages_that_favour_other_parameters_keep_their_ancestors(engine, least):
    """A span's mean weight is exp(-0.4 rate span), so the rate's posterior is gamma(14, 14)."""
    samples = 20_000 if engine == "native" else 10_000
    fit = inferred(NOISY_STAGES, algorithm="guided-smc", samples=samples, engine=engine)
    error = 4 / fit.diagnostics["ess"] ** 0.5
    assert fit.diagnostics["ess"] > least
    evidence = np.log(4 / 2**6) + special.gammaln(14) - 14 * np.log(14)
    assert fit.log_evidence == pytest.approx(evidence, abs=error)
    assert fit.mean("rate") == pytest.approx(1, abs=error * 14**-0.5)
    assert fit.mean("first") == pytest.approx(2.4, abs=error * 1.7)


def birth_death_posterior(tree):
    """The log evidence and the mean birth rate, from the likelihood of Nee, May and Harvey (1994)."""
    birth, death = np.meshgrid(np.arange(0.001, 2, 0.002), np.arange(0.0015, 2, 0.002))

    def log_one_survivor(age):
        growth = birth - death
        return -growth * age - 2 * np.log((birth - death * np.exp(-growth * age)) / growth)

    def splits(node):
        return [node[0], *splits(node[1]), *splits(node[2])] if node[1:] else []

    root, *ages = splits(tree)
    logs = 2 * log_one_survivor(root) + sum(np.log(birth) + log_one_survivor(x) for x in ages)
    logs += np.log(4 * 0.002**2) - 2 * (birth + death)
    return special.logsumexp(logs), (special.softmax(logs) * birth).sum()


@pytest.mark.parametrize(
    "options",
    [{"algorithm": "guided-smc", "samples": 12_000}, pytest.param({}, marks=pytest.mark.slow)],
)
def test_the_phylogeny_example_is_right(options):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(Path(__file__).parents[4] / "programs" / "phylogeny.clj")
    fit = lisp.infer("phylogeny", workers=1, **options)
    evidence, birth = birth_death_posterior(lisp.eval("tree"))
    error = 4.5 / fit.diagnostics["ess"] ** 0.5
    assert (fit.algorithm, error < 0.4) == ("guided-smc", True)
    assert fit.log_evidence == pytest.approx(evidence, abs=error)
    assert fit.mean("birth") == pytest.approx(birth, abs=error * fit.sd("birth"))
