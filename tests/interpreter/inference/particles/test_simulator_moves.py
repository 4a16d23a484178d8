"""The moves of a simulator's noise, and what becomes of chains that mix slowly."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.inference.particles import tempered_smc
from lambeth.interpreter.inference.particles.differential_evolution import Piece
from lambeth.interpreter.inference.particles.simulator_moves import NOISY_MOVES, SimulatorRound
from lambeth.stdlib.random import Source


def waits(rng, rate):
    """Its number of draws varies much from run to run."""
    total = rng.exponential(1 / rate)
    while rng.random() > rate / (rate + 2):
        total += rng.exponential(1 / rate)
    return total


def survivors(rng, rate):
    """It gives a measure of misfit, which grows if counts are kept with the wrong ratio."""
    born = np.append(rng.poisson(4 * rate, 2), rng.poisson(4 * rate))
    left = rng.binomial(count := int(born.sum() + 2 * rate), 1 / (1 + rate))
    return 1 + ((born - 4 * rate) ** 2).sum() / rate + (left - count / (1 + rate)) ** 2


def positive_normals(rng, mean, count):
    drawn = []
    while len(drawn) < count:
        if (x := rng.normal(mean, 1)) > 0:
            drawn.append(x)
    return drawn


@cache
def prior_of(simulator):
    lisp = lambeth.Interpreter(seed=1)
    lisp.define("simulate", simulator)
    query = lisp.eval("(query [] (simulate (rng) (sample (gamma 6 4))))")
    first = SimulatorRound(Model(query, None), None)
    particles = first(Piece(np.random.SeedSequence(1), 600)).particles
    guides = tuple(each.point() for each in particles)
    spreads = dict.fromkeys(guides[0], 0.7)
    return replace(first, guides=guides, spreads=spreads).fitted_to(particles), particles


@pytest.mark.parametrize(
    ("simulator", "move"),
    [
        *((waits, each) for each in NOISY_MOVES if each.edit or each.odds),
        *((survivors, each) for each in NOISY_MOVES if each.holds == "draws" and not each.odds),
    ],
)
def test_a_move_keeps_the_prior(simulator, move):
    first, particles = prior_of(simulator)
    chain, changes = first.new_chain(Source(2)), []
    with chain.running():
        for old in particles:
            new, log_ratio = chain.propose(old, move)
            ends = [
                np.log([*each.point().values(), each.simulation.draws, chain.result(each.end)])
                for each in (old, new or old)
            ]
            changes.append(np.exp(min(log_ratio, 0)) * (ends[1] - ends[0]))
    assert np.any(changes)
    assert np.all(abs(np.mean(changes, 0)) <= 4.5 * stats.sem(changes) + 1e-12)


def rejection_loop(ys, **options):
    lisp = lambeth.Interpreter(seed=1)
    lisp.define("simulate", positive_normals)
    lisp.eval("""(defquery q [ys]
                   (let [mean (sample (uniform-continuous -1 2))]
                     (doseq [[x y] (map vector (simulate (rng) mean (count ys)) ys)]
                       (observe (normal x 0.3) y))
                     mean))""")
    return lisp.infer("q", ys, workers=1, **options)


def test_noise_that_often_fits_is_left_to_its_prior():
    ys, means = np.array([0.4, 1.5]), np.linspace(-1, 2, 200)[:, None]
    inside = stats.norm.cdf((ys + 0.09 * means) / 1.09**0.5 / 0.3) / stats.norm.cdf(means)
    masses = (stats.norm.pdf(ys, means, 1.09**0.5) * inside).prod(1)
    fit = rejection_loop(ys)
    assert fit.algorithm == "adaptive-importance"
    assert fit.diagnostics["warnings"] == []
    error = fit.diagnostics["error"]
    assert fit.mean() == pytest.approx(masses @ means[:, 0] / masses.sum(), abs=4.5 * error * 0.7)
    assert fit.log_evidence == pytest.approx(np.log(masses.mean()), abs=4.5 * error)


def test_chains_that_remember_their_starts_count_for_less_than_their_number(monkeypatch):
    monkeypatch.setattr(tempered_smc, "MOST_SLOW_ROUNDS", 2)
    with pytest.warns(lambeth.LambethWarning):
        fit = rejection_loop([0.4, 1.5, 0.2, 0.9] * 2, algorithm="tempered-smc", samples=200)
    assert fit.diagnostics["ess"] < 10  # There are 20 chains.
