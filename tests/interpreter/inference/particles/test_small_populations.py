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
