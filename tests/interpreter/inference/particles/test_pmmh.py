"""Particle marginal Metropolis-Hastings, against exact answers."""

import numpy as np
import pytest
from helpers import inferred

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

SWITCHING = """
(let [sticky (sample (flip 0.3))
      stay (if sticky (sample (categorical {0.8 1, 0.95 2})) 0.4)
      state (reduce (fn [state y]
                      (let [state (if (sample (flip stay)) state (- 1 state))]
                        (observe (normal state 0.5) y)
                        state))
                    0 [0.1 0.2 0.9 0.6])]
  [stay state])"""
NOISY_LINE = """
(let [a (sample (normal 0 2)) b (sample (normal 0 2))]
  (doseq [[x y] [[1 1.5] [2 2.0] [3 3.5]]]
    (observe (normal (sample (normal (+ a (* b x)) 0.6)) 0.8) y))
  [a b])"""


def assert_agree(fit, means):
    assert (
        abs(np.array(fit.mean()) - means) < 4.5 * np.array(fit.sd()) / fit.diagnostics["ess"] ** 0.5
    ).all()
    assert fit.diagnostics["ess"] > 100


def test_two_particles_agree_with_enumeration():
    fit = inferred(SWITCHING, algorithm="pmmh", number_of_particles=2, samples=8000, workers=1)
    assert_agree(fit, inferred(SWITCHING, algorithm="enumerate").mean())


def test_correlated_parameters_have_their_exact_moments():
    design = np.array([[1, 1], [1, 2], [1, 3]])
    covariance = np.linalg.inv(design.T @ design + np.eye(2) / 4)
    fit = inferred(NOISY_LINE, algorithm="pmmh", samples=4000, chains=2, workers=1)
    assert_agree(fit, covariance @ design.T @ [1.5, 2.0, 3.5])
    assert fit.sd() == pytest.approx(np.sqrt(covariance.diagonal()), rel=0.2)
