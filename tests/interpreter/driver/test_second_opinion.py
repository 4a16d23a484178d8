"""What a stuck second opinion can say against weighted draws."""

import numpy as np
import pytest

from lambeth.interpreter.driver.auto.second_opinion import find_difference
from lambeth.interpreter.posterior.algorithm_output import Answer
from lambeth.interpreter.posterior.diagnostics import Diagnostics
from lambeth.interpreter.posterior.draws import Draws


@pytest.mark.parametrize(("places", "differs"), [((1.6, 2.0), False), ((1.6, 30.0), True)])
def test_stuck_chains_count_only_where_they_find_something_new(places, differs):
    random = np.random.default_rng(1)
    weighted = Draws(random.normal(size=4000).tolist(), log_weights=np.zeros(4000))
    chains = [Draws(random.normal(place, 0.03, 100).tolist()) for place in places]
    first, second = Diagnostics(Answer([weighted])), Diagnostics(Answer(chains, markov=True))
    assert bool(find_difference(first, second)) == differs
