"""A population that has lost a value, or all its spread, does not pass for the posterior."""

import pytest
from helpers import inferred

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
OPTIONS = {"algorithm": "tempered-smc", "engine": "trace", "samples": 100, "workers": 1}


def test_a_population_that_lost_a_rare_value_is_doubted():
    body = "(let [k (sample (bernoulli 0.01))] (observe (normal k 1) 0.5) k)"
    posteriors = [inferred(body, seed=seed, **OPTIONS) for seed in range(12)]
    lost = [each for each in posteriors if each.sd() == 0]
    assert lost and all("low_ess" in each.diagnostics["findings"] for each in lost)


@pytest.mark.parametrize("seed", range(4))
def test_copies_of_one_survivor_spread_out(seed):
    body = "(let [x (sample (normal 1 0.05))] (condition (< x 0.83)) x)"
    # The normal's tail beyond 3.4 sd has an sd of 0.0122.
    posterior = inferred(body, seed=seed, **OPTIONS)
    assert (0.001 if posterior.diagnostics["findings"] else 0.008) < posterior.sd() < 0.03


def test_a_continuous_choice_that_never_moves_is_doubted():
    body = "(let [x (sample (uniform-continuous 1 1.000000000000001)) y (sample (normal 0 1))] (observe (normal y 1) 0) x)"
    assert inferred(body, **OPTIONS | {"samples": 1000}).diagnostics["ess"] == 1


def hitting(width):
    """A query whose data are fitted only within a window of the prior, with no slope towards it."""
    return f"""(let [x (sample (uniform-continuous 0 1))
                     score (if (< 0.3 x {0.3 + width}) 20 0)]
                 (observe (normal score 1) 20)
                 score)"""


@pytest.mark.parametrize("seed", range(4))
def test_a_first_round_on_a_plateau_is_drawn_again(seed):
    posterior = inferred(hitting(0.002), seed=seed, **OPTIONS | {"samples": 300})
    assert posterior.mean() == pytest.approx(20)
    # The evidence rests on a hit or two, so its log has an sd of about 1.3.
    assert posterior.log_evidence == pytest.approx(-7.13, abs=4)


def test_a_plateau_that_is_never_left_is_doubted():
    assert "missed_mode" in inferred(hitting(1e-9), **OPTIONS).diagnostics["findings"]


def test_runs_that_moves_find_too_late_are_not_passed_over():
    body = """(let [x (sample (uniform-continuous 0 1))]
                (factor (if (< 0.3 x 0.305) 200 0))
                (< 0.3 x 0.305))"""
    posteriors = [inferred(body, seed=seed, **OPTIONS) for seed in range(12)]
    mixed = [each for each in posteriors if 0 < each.mean() < 0.9]
    assert mixed and all("missed_mode" in each.diagnostics["findings"] for each in mixed)
