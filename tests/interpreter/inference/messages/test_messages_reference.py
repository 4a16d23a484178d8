"""Infer.NET's examples, against its user guide's figures and against exact answers."""

import csv
import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from helpers import inferred
from pytest import approx
from scipy import stats

import lambeth

PROGRAMS = Path(__file__).parents[4] / "programs"
pytestmark = pytest.mark.filterwarnings("error::lambeth.LambethWarning")


@cache
def loaded(name):
    lisp = lambeth.Interpreter()
    lisp.load(PROGRAMS / f"{name}.clj")
    return lisp


def infer(name, *arguments, algorithm="ep", query=None, seed=1, **options):
    return loaded(name).infer(query or name, *arguments, algorithm=algorithm, seed=seed, **options)


def table(name, kind):
    with (PROGRAMS / f"synthetic-{name}.csv").open() as file:
        return {
            column: [*map(kind, cells)] for column, *cells in zip(*csv.reader(file), strict=True)
        }


def digits(numbers):
    """To the four digits that Infer.NET prints."""
    return [float(f"{each:.4g}") for each in np.ravel(numbers)]


def test_two_coins():
    coins = "(let [a (sample (flip 0.5)) b (sample (flip 0.5))] {})"
    assert inferred(coins.format("(and a b)"), algorithm="ep").mean() == approx(1 / 4)
    given = inferred(coins.format("(condition (not (and a b))) a"), algorithm="ep")
    assert given.mean() == approx(1 / 3)


@pytest.mark.parametrize(
    ("low", "mean", "variance"),
    [
        (0, 0.7978845608, 0.3633802276),
        (0.5, 1.1410777704, 0.2684804072),
        (1, 1.5251352762, 0.1990976656),
    ],
)
def test_truncated_gaussian(low, mean, variance):
    posterior = inferred(
        f"(let [x (sample (normal 0 1))] (condition (> x {low})) x)", algorithm="ep"
    )
    assert (posterior.mean(), posterior.sd() ** 2) == approx((mean, variance), abs=1e-9)
    assert posterior.log_evidence == approx(stats.norm.logsf(low), abs=1e-12)


@pytest.mark.parametrize(
    ("ys", "published"),
    [("11 5 8 9", [8.165, 1.026, 3, 0.08038]), ("-1 -3 2 3 -5", [-0.7877, 1.532, 3.5, 0.03672])],
)
@pytest.mark.parametrize("sd", ["(/ 1 (sqrt tau))", "(sqrt (/ tau))", "(pow tau -0.5)"])
def test_learning_a_gaussian(ys, published, sd):
    posterior = inferred(
        f"""(let [mu (sample (normal 0 10)) tau (sample (gamma 1 1))]
              (doseq [y [{ys}]] (observe (normal mu {sd}) y))
              [mu tau])""",
        algorithm="vmp",
    )
    shape, rate = posterior.marginal(1).parameters
    assert digits([posterior.mean(0), posterior.sd(0) ** 2, shape, 1 / rate]) == published


def test_bayes_point_machine():
    posterior = infer("bayes-point-machine")
    covariance = posterior.marginal("weights").parameters[1]
    assert digits(posterior.mean("weights")) == [0.06323, -0.006453, -1.408]
    assert digits(covariance[np.triu_indices(3)]) == [
        0.001157, -0.0004818, -0.01197, 0.0006099, -0.006733, 0.5215,
    ]  # fmt: skip
    assert digits(posterior.mean("will-buy")) == [0.9555, 0.1565, 0.287]


@pytest.mark.parametrize(
    ("prior", "wins", "means", "variances", "exact"),
    [
        (
            "6 3",
            "[0 1] [0 3] [0 4] [1 2] [3 1] [4 2]",
            [9.517, 4.955, 2.639, 6.834, 6.054],
            [3.926, 3.503, 4.288, 3.892, 4.731],
            [9.469, 4.997, 2.658, 6.834, 6.041],
        ),
        (
            "0 10",
            "[2 0] [2 1] [3 0] [3 2]",
            [-6.983, -6.544, 3.009, 10.52],
            [51.46, 56.45, 35.28, 45.54],
            [-6.648, -6.573, 2.982, 10.239],
        ),
    ],
)
def test_trueskill_as_published_and_closer_with_a_joint(prior, wins, means, variances, exact):
    body = f"""(let [skills (vec (repeatedly {len(means)} #(sample (normal {prior}))))
                     play #(sample (normal (skills %) 1))]
                 (doseq [[winner loser] [{wins}]] (condition (> (play winner) (play loser))))
                 skills)"""
    apart, joint = inferred(body, algorithm="ep", max_joint=0), inferred(body, algorithm="ep")
    assert (digits(apart.mean()), digits(apart.sd() ** 2)) == (means, variances)
    assert abs(joint.mean() - exact).max() < abs(apart.mean() - exact).max() / 2


@pytest.mark.parametrize("algorithm", ["ep", "vmp"])
def test_clinical_trial(algorithm):
    posterior = infer("clinical-trial", algorithm=algorithm)
    assert posterior.mean("effective") == approx(77 / 102)
    assert posterior.mean("treated") == approx(77 / 102 * 5 / 7 + 25 / 102 / 2)
    assert posterior.log_evidence == approx(np.log((1 / 900 + 1 / 2772) / 2))


def test_square():
    assert infer("square").mean() == approx(0.3)
    assert infer("square", query="root").probability(9) == approx(1 / 3)


def test_hello_uncertain_world():
    posterior = infer("hello-uncertain-world")
    assert posterior.probability("Hello", "a") == posterior.probability("World", "b") == approx(0.5)
    filled = infer("hello-uncertain-world", "Ada is a poet in exile in Kent.", query="template")
    assert filled.probability("Ada", "name") == approx(1)
    assert filled.probability("poet in exile", "job") == approx(0.5)


@pytest.mark.parametrize("seed", [1, 2])
def test_gaussian_mixture_finds_each_cluster(seed):
    points = np.array(json.loads((PROGRAMS / "synthetic-points.json").read_text()))
    posterior = infer("gaussian-mixture", points.tolist(), algorithm="vmp", seed=seed)
    left = points @ [5, 2] < 30.5
    for at, own in zip(
        posterior.mean("centres")[:, 0].argsort().tolist(), (left, ~left), strict=True
    ):
        assert posterior.marginal("shares").parameters[0][at] == approx(1 + own.sum(), abs=1)
        assert posterior.mean(("centres", at)) == approx(points[own].mean(0), abs=0.06)
        scatter = np.cov(points[own].T) * own.sum()
        precision = (200 + own.sum()) * np.linalg.inv(200 * np.eye(2) + scatter)
        assert posterior.mean(("precisions", at)) == approx(precision, abs=0.03)


def test_trueskill_with_draws_agrees_with_a_sampler():
    games = table("games", str)
    skills = infer("trueskill", games).mean()
    assert sorted(skills, key=skills.get, reverse=True)[:4] == ["Ada", "Bayes", "Cox", "Doob"]
    few = {"white": [*"abca"], "black": [*"bcac"], "result": ["white", "draw", "black", "white"]}
    found, sampled = (
        infer("trueskill", few),
        infer("trueskill", few, algorithm="importance", samples=100_000),
    )
    assert found.mean() == approx(sampled.mean(), abs=0.3)
    assert found.log_evidence == approx(sampled.log_evidence, abs=0.06)


def test_reviewers_are_calibrated():
    reviews = table("reviews", int)
    posterior = infer("reviewers", reviews)
    ratings = np.reshape(reviews["rating"], (-1, 3)).mean(1)
    assert posterior.diagnostics["converged"]
    assert 0.85 < stats.spearmanr(posterior.mean("quality"), ratings)[0] < 1


@pytest.mark.parametrize("max_joint", [0, 500])
def test_reviewers_agree_with_a_sampler(max_joint):
    few = {
        "paper": [0, 0, 1, 2],
        "reviewer": [0, 1, 1, 0],
        "expertise": [0, 1, 0, 1],
        "rating": [5, 4, 2, 3],
    }
    found = infer("reviewers", few, max_joint=max_joint)
    sampled = infer("reviewers", few, algorithm="rmh", samples=20_000, thin=100)
    for key in "quality", "precision":
        assert found.mean(key) == approx(sampled.mean(key), abs=0.12 * sampled.sd(key).min())
        assert found.sd(key) == approx(sampled.sd(key), rel=0.12)
