"""The answers of "Coming from Stan and PyMC", against sums over the prior in NumPy.

Each reference takes the page's data and a source of prior draws. It gives the log likelihood of
each draw, with normal effects integrated out, and the draw's value for some parts of the result.
A prior may be cut to a range that holds all but a trace of the posterior.
"""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import lambeth

PAGE = Path(__file__).parents[2] / "docs" / "stan-and-pymc.md"
BLOCKS = re.findall(r"^```clojure\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)


def normal_score(ys, covariances):
    solved = np.linalg.solve(covariances, ys[:, None])[..., 0]
    return -0.5 * (solved @ ys + np.linalg.slogdet(covariances)[1]), solved


def correlated(data, draw):
    afternoons, waits = data("cafes").reshape(-1, 2).T
    first, second = (draw(stats.expon(), least)[:, None] for least in (0.5, 0.2))
    noise = draw(stats.expon(), 0.1, 0.4)[:, None]
    rho = draw(stats.beta(2, 2, -1, 2))[:, None]
    both, either = np.outer(afternoons, afternoons), np.add.outer(afternoons, afternoons)
    within = first**2 + rho * first * second * either + second**2 * both
    covariances = 4 + both + np.kron(np.eye(6), np.ones((4, 4))) * within + noise**2 * np.eye(24)
    score, solved = normal_score(waits - 3, covariances)
    return score, {"correlation": rho, "slope": solved @ afternoons}


def censored(data, draw):
    weeks, died = data("patients").T
    shape, scale = draw(stats.lognorm(0.5)), draw(stats.lognorm(1, scale=np.exp(3)))
    law = stats.weibull_min(shape, scale=scale)
    scores = np.where(died, law.logpdf(weeks), law.logsf(weeks))
    return scores.sum(1), {"shape": shape, "scale": scale}


def ordinal(data, draw):
    effect, ratings = draw(stats.norm(0, 2)), data("ratings").astype(int)
    cuts = np.sort(np.hstack([draw(stats.norm(0, 3)) for _ in range(3)]))
    cuts = np.pad(cuts, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
    below, upto = (special.expit(cuts[:, ratings + at] - effect * data("doses")) for at in (0, 1))
    return np.log(upto - below + 1e-300).sum(1), {"effect": effect}


def missing(data, draw):
    xs, ys = data("heights"), data("masses")
    centre, slope, noise = map(draw, (stats.norm(), stats.norm(0, 3), stats.halfnorm()))
    known = stats.norm.logpdf(xs, centre) + stats.norm.logpdf(ys, slope * xs, noise)
    unknown = stats.norm.logpdf(ys, slope * centre, np.hypot(slope, noise))
    height = (centre * noise**2 + slope * ys[1]) / (noise**2 + slope**2)
    return np.where(np.isnan(xs), unknown, known).sum(1), {"slope": slope, "second-height": height}


def ode(data, draw):
    uptake = draw(stats.lognorm(0.5), 0.65, 1.25)
    clearance = draw(stats.lognorm(0.5, scale=np.exp(-1.5)), 0.16, 0.22)
    decays = np.exp(-clearance * data("hours")) - np.exp(-uptake * data("hours"))
    blood = 11 * uptake / (uptake - clearance) * decays
    scores = stats.norm.logpdf(np.log(data("levels") / blood), 0, draw(stats.halfnorm(scale=0.3)))
    return scores.sum(1), {"uptake": uptake, "clearance": clearance}


def gp(data, draw):
    priors = stats.halfnorm(), stats.invgamma(5, scale=5), stats.halfnorm(scale=0.5)
    amplitude, reach, noise = (draw(each)[:, None] for each in priors)
    near = np.exp(-0.5 * (np.subtract.outer(data("xs"), data("xs")) / reach) ** 2)
    covariances = amplitude**2 * near + (1e-6 + noise**2) * np.eye(14)
    return normal_score(data("ys"), covariances)[0], {"reach": reach, "noise": noise}


def spline(data, draw):
    roughness, noise = (draw(stats.halfnorm(scale=each))[:, None] for each in (1, 0.5))
    walk, basis = 4 + roughness**2 * np.minimum.outer(range(10), range(10)), data("basis")
    covariances = basis @ walk @ basis.T + noise**2 * np.eye(14)
    return normal_score(data("ys"), covariances)[0], {"noise": noise}


@pytest.mark.parametrize(
    ("reference", "count"),
    [
        (correlated, 14),
        (censored, 12),
        (ordinal, 16),
        (missing, 16),
        (ode, 17),
        (gp, 14),
        (spline, 12),
    ],
)
def test_a_recipe_is_right_with_no_warning(reference, count):
    lisp, name = lambeth.Interpreter(seed=1), f"{reference.__name__}-fit"
    recipe = next(block for block in BLOCKS if f"(def {name} " in block)
    for block in BLOCKS[: BLOCKS.index(recipe)]:
        lisp.eval(re.sub(r"^\((def \w+-fit|plot) .*", "", block, flags=re.MULTILINE))
    lisp.eval(re.sub(r"^\(plot .*", "", recipe, flags=re.MULTILINE))
    fit, uniforms = lisp.eval(name), iter(stats.qmc.Sobol(4, seed=1).random_base2(count).T)

    def draw(law, low=-np.inf, high=np.inf):
        return law.ppf(np.interp(next(uniforms), [0, 1], law.cdf([low, high])))[:, None]

    scores, parts = reference(lambda name: np.array(lisp.eval(name), float), draw)
    weights = special.softmax(scores)
    assert fit.diagnostics["warnings"] == []
    assert weights @ weights < 1 / 100
    for key, values in parts.items():
        error = fit.sd(key) * (1 / fit.diagnostics["ess"] + weights @ weights) ** 0.5
        assert fit.mean(key) == pytest.approx(weights @ values.ravel(), abs=4 * error)
