"""The introductory programs, each against an answer worked out another way."""

from functools import cache
from math import lgamma
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import lambeth

PROGRAMS = Path(__file__).parents[2] / "programs"


@cache
def loaded(name):
    lisp = lambeth.Interpreter()
    lisp.load(PROGRAMS / f"{name}.clj")
    return lisp


def infer(name, *arguments, **options):
    return loaded(name).infer(name, *arguments, seed=1, **options)


def test_regression_gives_the_conjugate_posterior_and_its_lines():
    xs, ys = loaded("regression").eval("[hours growth]")
    design = np.column_stack([xs, np.ones(len(xs))])
    covariance = np.linalg.inv(design.T @ design / 0.25 + np.eye(2) / 25)
    slope, _ = covariance @ design.T @ ys / 0.25
    posterior = infer("regression", samples=40_000)
    assert posterior.mean("slope") == pytest.approx(slope, abs=0.2 * covariance[0, 0] ** 0.5)
    draw = posterior.values[-1]
    assert draw["line"](10) == pytest.approx(10 * draw["slope"] + draw["intercept"])


def test_burglary():
    assert infer("burglary").mean("burglar") == pytest.approx(0.284171835, abs=1e-9)


def test_cards():
    exact = (27 / 39) * (16 / 38) * (7 / 37)
    posterior = infer("cards", algorithm="importance", samples=20_000)
    assert posterior.mean() == pytest.approx(exact, abs=4 * np.sqrt(exact / 20_000))


def test_robust_regression_matches_quadrature():
    xs, ys = map(np.array, loaded("robust-regression").eval("[xs ys]"))
    slope, intercept = np.meshgrid(np.linspace(0.5, 1.5, 200), np.linspace(-1.5, 2.5, 200))
    logs = stats.t.logpdf(ys, 3, slope[..., None] * xs + intercept[..., None], 0.3).sum(-1)
    weights = np.exp(logs - (slope**2 + intercept**2) / 8)
    posterior = infer("robust-regression", algorithm="rmh", samples=40_000)
    assert posterior.mean("slope") == pytest.approx(np.average(slope, weights=weights), abs=0.01)


def test_random_walk_matches_a_grid_filter():
    grid = np.linspace(-6, 8, 1401)
    belief = (np.abs(grid) < 1e-9).astype(float)
    for reading in loaded("random-walk").eval("readings"):
        belief = stats.norm.pdf(grid[:, None] - grid) @ belief
        belief *= stats.gamma.pdf(reading - grid, 2, scale=0.5)
    posterior = infer("random-walk", algorithm="smc", samples=20_000)
    assert posterior.mean("position") == pytest.approx(np.average(grid, weights=belief), abs=0.03)


def test_hmm_matches_the_forward_algorithm():
    belief = np.array([1.0, 0.0])
    for sold in loaded("hmm").eval("umbrellas"):
        belief = belief @ [[0.8, 0.2], [0.4, 0.6]] * stats.poisson.pmf(sold, [1, 5])
    posterior = infer("hmm")
    assert posterior.mean(("rain", 9)) == pytest.approx(belief[1] / belief.sum())
    assert posterior.log_evidence == pytest.approx(np.log(belief.sum()))
    assert posterior.best == infer("hmm", algorithm="enumerate").best


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for index, block in enumerate(rest):
            yield [*rest[:index], [items[0], *block], *rest[index + 1 :]]


def test_crp_mixture_matches_a_sum_over_partitions():
    @cache
    def weight(block):
        likelihood = stats.multivariate_normal.pdf(block, cov=np.eye(len(block)) + 25)
        return likelihood * np.prod(np.arange(1, len(block)))

    everything = list(partitions(loaded("crp-mixture").eval("points")))
    weights = [np.prod([weight(tuple(block)) for block in each]) for each in everything]
    exact = np.average([len(each) for each in everything], weights=weights)
    posterior = infer("crp-mixture", algorithm="smc", samples=40_000)
    assert posterior.mean("clusters") == pytest.approx(exact, abs=0.1)


def test_change_points_matches_a_sum_over_cuts():
    counts = np.array(loaded("change-points").eval("counts"))
    odds = np.exp(2 / (len(counts) - 1)) - 1

    @cache
    def ways(start):
        """The weight of the counts from a start on, for each number of cuts."""
        total = np.zeros(len(counts) + 1)
        for end in range(start + 1, len(counts) + 1):
            shape = 2 + counts[start:end].sum()
            stretch = 0.25 * np.exp(lgamma(shape) - shape * np.log(0.5 + end - start))
            total += stretch * (
                odds * np.roll(ways(end), 1) if end < len(counts) else np.eye(len(total))[0]
            )
        return total

    exact = np.average(np.arange(len(counts) + 1), weights=ways(0))
    posterior = infer("change-points", algorithm="rjmcmc", samples=600, chains=1)
    error = posterior.sd() / posterior.diagnostics["ess"] ** 0.5
    assert posterior.mean() == pytest.approx(exact, abs=4.5 * error)


def test_tracking_finds_the_two_targets():
    assert infer("tracking", algorithm="rjmcmc", samples=350, chains=1).probability(2) > 0.6


def test_indian_gpa():
    posterior = infer("indian-gpa")
    assert posterior.mean("american-if-4.0") == pytest.approx(1)
    assert posterior.mean("american-if-3.9") == pytest.approx(10 / 14)


def test_coordination():
    assert infer("coordination").probability("pub") == pytest.approx(1 / (1 + (2 / 3) ** 7))


def test_causation():
    direct, shared = (0.5 * 0.9) ** 8 * 0.9**6, ((0.81 + 0.01) / 2) ** 8 * 0.5**6
    posterior = infer("causation", algorithm="enumerate")
    assert posterior.mean() == pytest.approx(direct / (direct + shared))
