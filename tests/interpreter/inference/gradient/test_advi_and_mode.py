"""ADVI against the best normal that there is, and the mode against closed forms."""

import numpy as np
import pytest
from cases import loaded
from helpers import inferred
from scipy import optimize, stats

import lambeth

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
CORRELATED = "(sample (mvn [1 -200] [[1 99] [99 10000]]))"


def advi(body, **options):
    return inferred(body, algorithm="advi", samples=40_000, **options)


def test_a_full_rank_fit_of_a_normal_is_exact():
    posterior = advi(CORRELATED, family="full-rank")
    assert [posterior.mean(0), posterior.mean(1) / 100] == pytest.approx([1, -2], abs=0.02)
    assert [posterior.sd(0), posterior.sd(1)] == pytest.approx([1, 100], rel=0.02)
    assert posterior.diagnostics["elbo"] == pytest.approx(0, abs=0.01)
    assert posterior.diagnostics["converged"]
    assert not posterior.diagnostics["warnings"]


def test_a_mean_field_fit_has_the_conditional_spread_and_warns():
    posterior = advi(CORRELATED)
    assert posterior.mean(0) == pytest.approx(1, abs=0.01)
    assert posterior.sd(0) == pytest.approx((1 - 0.99**2) ** 0.5, rel=0.06)
    assert any("full-rank" in each for each in posterior.diagnostics["warnings"])


def test_a_skewed_posterior_gets_the_best_normal():
    posterior = advi("(log (sample (gamma 3 1)))")
    assert posterior.mean() == pytest.approx(np.log(3) - 1 / 6, abs=0.03)
    assert posterior.sd() == pytest.approx(3**-0.5, rel=0.05)


@pytest.mark.parametrize("family", ["mean-field", "full-rank"])
def test_a_jump_does_not_bias_the_fit(family):
    gain = stats.norm.logpdf(1.5, 2) - stats.norm.logpdf(1.5, -0.5)

    def loss(fit):
        mean, sd = fit
        return (mean**2 + sd**2) / 2 - np.log(sd) - gain * stats.norm.sf(0.5, mean, sd)

    best = optimize.minimize(loss, [0, 1], method="Nelder-Mead").x
    lisp = loaded("jump-likelihood")
    posterior = lisp.infer("jump-likelihood", algorithm="advi", samples=40_000, family=family)
    assert [posterior.mean(), posterior.sd()] == pytest.approx(best, abs=0.03)


def test_many_numbers():
    body = "(mapv #(let [x (sample (normal 0 1))] (observe (normal x 1) %) x) (range 500))"
    posterior = inferred(body, algorithm="advi", samples=2000)
    assert (posterior.mean(499), posterior.sd(499)) == pytest.approx((249.5, 0.5**0.5), abs=0.06)


def test_running_out_of_iterations_is_reported():
    posterior = advi(CORRELATED, max_iterations=3)
    assert any("not converged" in each for each in posterior.diagnostics["warnings"])


def test_a_wall_through_the_posterior_is_refused():
    with pytest.raises(lambeth.Unsupported, match="constraint"):
        advi("(let [x (sample (normal 0 1))] (condition (> x 0)) x)")


def test_the_mode_is_that_of_the_choices_as_written():
    body = "{:g (sample (gamma 3 2)) :w (sample (dirichlet [2 3 5])) :b (sample (beta 4 2))}"
    posterior = inferred(body, algorithm="mode")
    found = [posterior.best["g"], posterior.best["w"][2], posterior.mean("b")]
    assert found == pytest.approx([1, 4 / 7, 0.75], abs=1e-5)
    assert not posterior.diagnostics["warnings"]


def test_a_density_without_a_peak_is_reported():
    body = "(let [s (sample (half-normal 1))] (repeatedly 5 #(sample (normal 0 s))) s)"
    assert not inferred(body, algorithm="mode").diagnostics["converged"]


def test_the_mode_refuses_a_jump():
    with pytest.raises(lambeth.Unsupported, match="jump"):
        loaded("jump-likelihood").infer("jump-likelihood", algorithm="mode")


def test_the_search_for_a_mode_stops_at_its_timeout(clock):
    body = "(let [x (sample (normal 0 1))] (sample (normal (* x x) 0.001)) x)"
    clock.tick = 0.1
    diagnostics = inferred(body, algorithm="mode", timeout=0.25).diagnostics
    assert diagnostics["iterations"] <= 3 and not diagnostics["converged"]
    assert "ran out of time" in diagnostics["warnings"][0]
