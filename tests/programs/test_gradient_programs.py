"""The programs that show NUTS, each against quadrature on a grid."""

from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import lambeth

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
PROGRAMS = Path(__file__).parents[2] / "programs"


def loaded(name):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(PROGRAMS / f"{name}.clj")
    return lisp


def grid(*ranges, points=40):
    """Midpoints, with one axis for each range and a last one for the data."""
    shares = (np.arange(points) + 0.5) / points
    axes = np.meshgrid(*(low + (high - low) * shares for low, high in ranges), sparse=True)
    return [axis[..., None] for axis in axes]


def check(posterior, log_density, **parts):
    weights, ess = special.softmax(log_density), posterior.diagnostics["ess"]
    assert ess > 1000
    for key, values in parts.items():
        error = posterior.sd(key) / ess**0.5
        assert posterior.mean(key) == pytest.approx((weights * values).sum(), abs=4 * error)


def summed(terms):
    return terms.sum(-1, keepdims=True)


def test_eight_schools():
    lisp = loaded("eight-schools")
    estimates, errors = lisp.eval("[estimates errors]")
    mu, tau = grid((-15, 25), (0, 60), points=300)
    likelihood = summed(stats.norm.logpdf(estimates, mu, np.hypot(errors, tau)))
    prior = stats.norm.logpdf(mu, 0, 5) + stats.cauchy.logpdf(tau, 0, 5)
    check(lisp.infer("eight-schools", algorithm="nuts"), prior + likelihood, mu=mu, tau=tau)


def test_logistic_regression():
    lisp = loaded("logistic-regression")
    doses, weights, deaths = map(np.array, lisp.eval("[doses weights deaths]"))
    intercept, dose, weight = grid((-9, 2), (0, 1.8), (-3.5, 1.5))
    odds = (2 * deaths - 1) * (intercept + dose * doses + weight * weights)
    prior = stats.norm.logpdf(intercept, 0, 5) + stats.lognorm.logpdf(dose, 1) - weight**2 / 8
    posterior = lisp.infer("logistic-regression", algorithm="nuts")
    parts = {"per-dose": dose, "per-weight": weight}
    check(posterior, prior + summed(special.log_expit(odds)), **parts)


def test_hierarchical_regression():
    lisp = loaded("hierarchical-regression")
    plots = lisp.eval(f'(read-table "{(PROGRAMS / "synthetic-yields.csv").as_posix()}")')
    farms, nitrogen = np.array(plots["farm"]), np.array(plots["nitrogen"])
    spread, noise = grid((0.1, 3), (0.3, 0.7), points=30)
    likelihood = np.zeros((30, 30, 1))
    for place, value in enumerate(spread.flat):
        shared = 25 + 25 * np.outer(nitrogen, nitrogen) + value**2 * (farms == farms[:, None])
        variances, vectors = np.linalg.eigh(shared)
        rotated = (np.array(plots["yield"]) - 5) @ vectors
        likelihood[:, place] = summed(
            stats.norm.logpdf(rotated, 0, (variances + noise[:, 0] ** 2) ** 0.5)
        )
    posterior = lisp.infer("hierarchical-regression", plots, algorithm="nuts")
    check(posterior, likelihood - (spread**2 + noise**2) / 8, spread=spread, noise=noise)


def test_time_series():
    lisp = loaded("time-series")
    readings = np.array(lisp.eval("readings"))
    persistence, drift, noise = grid((0.85, 1), (0.05, 0.8), (0.05, 0.7))
    lags = np.subtract.outer(*[np.arange(len(readings))] * 2)
    likelihood = np.zeros((40, 40, 40, 1))
    for place, value in enumerate(persistence.flat):
        vectors, roots, _ = np.linalg.svd(np.tril(value**lags))
        sds = np.hypot(drift[:, 0] * roots, noise[0])
        likelihood[:, place] = summed(stats.norm.logpdf(readings @ vectors, 0, sds))
    prior = np.log(drift * noise) - 4 * (drift + noise)
    posterior = lisp.infer("time-series", algorithm="nuts")
    check(posterior, prior + likelihood, persistence=persistence, drift=drift, noise=noise)
