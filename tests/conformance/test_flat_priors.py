"""A flat prior gives draws whichever chain the model needs."""

import pytest
from helpers import inferred
from scipy import stats

TANKS = """(let [n (sample (half-flat))]
             (doseq [y [1200 3400 800 5100 2000 4100 300 2500 700 4800]]
               (observe (uniform-continuous 0 n) y))
             n)"""
MEAN = "(let [m (sample (flat))] (doseq [y [29 30 31 34]] (observe (normal m 2) y)) m)"


@pytest.mark.parametrize(
    ("body", "exact", "algorithm"),
    [
        (MEAN, stats.norm(31, 1), "auto"),
        (MEAN, stats.norm(31, 1), "rmh"),
        (MEAN, stats.norm(31, 1), "gibbs"),
        (TANKS, stats.pareto(9, scale=5100), "auto"),
    ],
)
def test_the_posterior_is_right(body, exact, algorithm):
    posterior = inferred(body, algorithm=algorithm, samples=20_000)
    error = exact.std() / posterior.diagnostics["ess"] ** 0.5
    assert posterior.diagnostics["warnings"] == []
    assert posterior.mean() == pytest.approx(exact.mean(), abs=4.5 * error)


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
def test_an_improper_posterior_gives_draws_and_a_warning():
    posterior = inferred("(sample (flat))")
    assert len(posterior.values) > 100
    assert posterior.diagnostics["warnings"]
