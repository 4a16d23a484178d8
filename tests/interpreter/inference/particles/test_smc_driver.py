"""The SMC driver and its weights."""

from math import exp, inf

import numpy as np
import pytest

import lambeth
from lambeth.stdlib.weights import ListWeights, Weight, Weights

ENDS_EARLY = """
(defquery ends-early []
  (if (sample (flip 0.5))
    (do (factor -1.0) true)
    (do (dotimes [_ 4] (factor (* 0.0 (sample (normal 0 1)))))
        (sample (flip 0.5))
        false)))
"""


@pytest.mark.parametrize("size", [10, 60, 4000])
@pytest.mark.parametrize("algorithm", ["smc", "pimh"])
def test_a_particle_that_ends_early_is_weighed_once(algorithm, size):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(ENDS_EARLY)
    options = f":number-of-particles {size} :engine :trace"
    draws = f"(take 8000 (doquery :{algorithm} ends-early [] {options}))"
    results, logs = np.array(lisp.eval(f"(mapv (juxt :result :log-weight) {draws})"), float).T
    # The standard error is at most 0.007, from one sweep of 4,000.
    assert np.average(results, weights=np.exp(logs)) == pytest.approx(1 / (1 + exp(1)), abs=0.03)


@pytest.mark.parametrize("make", [Weights.of, ListWeights])
def test_resampling_shares_particles_among_point_mass_counts_and_keeps_their_mass(make):
    weights = make([0.0, -1.0, -inf, Weight(1, -50.0)])
    assert weights.log_mean().hits == 1
    assert weights.is_degenerate(inf)
    ancestors = weights.draw_ancestors(lambda: 0.5)
    assert list(ancestors) == [0, 1, 3, 3]
    weights.reset(ancestors)
    masses = np.exp(weights.as_arrays().logs)
    assert masses[:2].sum() == pytest.approx(1 + exp(-1))
    assert masses[2:].sum() / exp(-50) == pytest.approx(1)
    assert weights.as_arrays().hits.tolist() == [0, 0, 1, 1]
