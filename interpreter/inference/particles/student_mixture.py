"""Mixtures of multivariate Student distributions, fitted to weighted points as proposals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....stdlib.weights import effective_size, log_total, systematic_resample
from ..core.student_proposals import draw_stretches, log_student_density

Array = NDArray[np.float64]

MOST_COMPONENTS = 10
_EM_STEPS, _MOST_POINTS = 12, 600


class StudentMixture(NamedTuple):
    shares: Array
    means: Array
    covariances: Array
    """The scale matrices, which are somewhat less than the components' own covariances."""

    def draw(self, count: int, generator: np.random.Generator) -> Array:
        chosen = generator.choice(len(self.shares), count, p=self.shares)
        normals = generator.standard_normal((count, self.means.shape[1], 1))
        steps = (np.linalg.cholesky(self.covariances)[chosen] @ normals)[..., 0]
        return np.asarray(self.means[chosen] + draw_stretches(count, generator) * steps)

    def log_density(self, points: Array) -> Array:
        squares, heights = self.distances(points)
        return np.asarray(log_total(heights + log_student_density(squares, points.shape[1])))

    def distances(self, points: Array) -> tuple[Array, Array]:
        """By component: the points' squared Mahalanobis distances, and log(share / volume)."""
        roots = np.linalg.cholesky(self.covariances)
        whitened = np.linalg.inv(roots) @ (points.T - self.means[..., None])
        volumes = np.log(roots.diagonal(axis1=1, axis2=2)).sum(1)
        return (whitened**2).sum(1), (np.log(self.shares) - volumes)[:, None]


def blend_mixtures(mixtures: Sequence[StudentMixture], shares: Sequence[float]) -> StudentMixture:
    pairs = zip(mixtures, shares, strict=True)
    scaled = [each._replace(shares=share * each.shares) for each, share in pairs]
    return StudentMixture(*map(np.concatenate, zip(*scaled, strict=True)))


def fit_mixtures(
    points: Array, masses: Array, floor: Array, generator: np.random.Generator
) -> tuple[StudentMixture, StudentMixture]:
    """The fit with one component, and the best by Akaike's criterion. Both are fitted as normals,
    by EM, and `floor` is added to each covariance."""
    count, size = effective_size(masses), points.shape[1]
    picked = systematic_resample(masses, _MOST_POINTS, generator.random())
    rows, copies = np.unique(picked, return_counts=True)
    points, masses = points[rows], copies / _MOST_POINTS
    best = single = _maximise(points, masses[None], count, floor)
    least, parameters = np.inf, (size + 1) * (size + 2) / 2
    for components in range(1, MOST_COMPONENTS + 1):
        if components > 1 and (components * (size + 2) > count or components > len(best[0]) + 3):
            break
        owners = _seed_clusters(points, masses, components, single, generator)
        for _ in range(_EM_STEPS if components > 1 else 1):
            fit = _maximise(points, owners * masses, count, floor)
            squares, heights = fit.distances(points)
            totals = log_total(logs := heights - squares / 2)
            owners = np.exp(logs - totals)
        # The penalty is doubled, since a component can close in on a few heavy points.
        if (loss := 2 * parameters * len(fit.shares) - count * (masses @ totals)) < least:
            least, best = loss, fit
    return single, best


def _seed_clusters(
    points: Array, masses: Array, count: int, whole: StudentMixture, generator: np.random.Generator
) -> Array:
    """Which points are nearest to each of some centres, which are drawn as by k-means++."""
    scaled = points / np.sqrt(whole.covariances[0].diagonal())
    squares, chances = [], masses
    for _ in range(count):
        centre = scaled[generator.choice(len(points), p=chances / chances.sum())]
        squares.append(((scaled - centre) ** 2).sum(1))
        chances = masses * (np.min(squares, axis=0) + 1e-12)
    return np.asarray(np.argmin(squares, axis=0) == np.arange(count)[:, None], float)


def _maximise(points: Array, masses: Array, count: float, floor: Array) -> StudentMixture:
    """The M step, from the mass of each point in each component. A component that has few of the
    `count` effective points borrows the shape of the others."""
    masses = masses[masses.sum(1) > 1e-6]
    shares = masses.sum(1)
    means = masses @ points / shares[:, None]
    centred = points - means[:, None]
    scatters = (centred * masses[..., None]).transpose(0, 2, 1) @ centred
    borrowed = 1 / (1 + (count * shares[:, None, None] / (points.shape[1] + 1)) ** 3)
    covariances = (1 - borrowed) * scatters / shares[:, None, None] + borrowed * scatters.sum(0)
    covariances += floor + 1e-12 * covariances * np.eye(points.shape[1])
    return StudentMixture(shares / shares.sum(), means, covariances)
