"""A flat prior gives draws whichever chain the model needs."""

import pytest
from helpers import inferred
from scipy import stats

import lambeth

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


OPEN = """(defm failures [] (if (sample (flip 0.5)) 0 (inc (failures))))
(defm draws [n law] (if (zero? n) [] (conj (draws (dec n) law) (sample law))))
(def level (mem (fn [key] (sample (flat)))))"""


@pytest.mark.parametrize(
    ("choice", "options"),
    [
        ("(sample (flat))", {}),
        ("(sample (half-flat))", {"algorithm": "rmh", "engine": "native"}),
        ("(first (draws 1 (flat)))", {"algorithm": "rmh"}),
        ("(level 1)", {"algorithm": "importance"}),
        ("((fn f [k] (if (pos? k) (f (dec k)) (sample (flat)))) n)", {"algorithm": "lmh"}),
    ],
)
def test_an_open_ended_program_may_have_a_flat_prior(choice, options):
    body = f"(let [n (failures) m {choice}] (observe (normal (+ m n) 8) 45) m)"
    posterior = inferred(body, OPEN, samples=20_000, **options)
    error = 66**0.5 / posterior.diagnostics["ess"] ** 0.5
    assert error < 1
    assert posterior.mean() == pytest.approx(44, abs=4.5 * error)


def test_a_flat_prior_has_no_prior_draws():
    with pytest.raises(lambeth.LambethError, match="improper"):
        inferred("(+ (failures) (sample (flat)))", OPEN, prior=True)
