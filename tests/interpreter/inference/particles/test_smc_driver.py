"""The SMC driver and its weights."""

from math import exp, inf

import numpy as np
import pytest

import lambeth
from lambeth.interpreter.posterior.kept_choices import chosen_in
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


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
def test_a_large_population_keeps_each_draws_own_choices():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""
    (defquery walk []
      (loop [made [] left 14]
        (let [x (sample (normal 0 1))
              more (sample (flip 0.3))
              made (if more (conj made x more (sample (poisson 3))) (conj made x more))]
          (observe (normal x 0.5) 1.0)
          (if (or (zero? left) (> x 1.8)) made (recur made (dec left))))))""")
    fit = lisp.eval("(posterior walk [] :algorithm :smc :samples 2000 :engine :trace)")
    draws = fit.answer.chains[0].with_choices()
    assert len({len(value) for value in draws.values}) > 3
    for value, history in zip(draws.values, draws.kept.choices, strict=True):
        assert [*map(repr, chosen_in(history))] == [*map(repr, value)]
