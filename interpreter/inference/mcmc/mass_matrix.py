"""The metric for Hamiltonian trajectories: scales, and stretches along a few directions.

It is the geometric mean of the draws' covariance and the inverse of their gradients' covariance,
which minimises the Fisher divergence from a standard normal (Seyboldt, Carlson and Carpenter).
For a normal posterior that is exact after as few draws as dimensions, so warm-up can be short.
"""

from __future__ import annotations

import sys
from contextlib import AbstractContextManager
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from ...llvm import Floats

KINDS = ("auto", "diagonal", "dense")
DRAWS_A_DIMENSION = 3
"""With fewer, the stretches are shrunk."""
_WORTHWHILE = 2.0
"""`auto` stretches a direction whose variance is off by this factor."""
_MOST_DIRECTIONS = 48
_LARGEST_STRETCHED = 2000
_FLATTEST = 1e-28
"""A direction with less variance would be rounded to none, and could not be whitened."""


class Metric(NamedTuple):
    """A position is `scales * (z + (z @ directions.T * stretches) @ directions)`, for a white z."""

    scales: Floats
    directions: Floats
    stretches: Floats

    @classmethod
    def diagonal(cls, scales: Floats) -> Metric:
        return cls(scales, np.zeros((0, len(scales))), np.zeros(0))

    @property
    def log_volume(self) -> float:
        return float(np.log(self.scales).sum() + np.log1p(self.stretches).sum())

    def whitened(self, position: Floats) -> Floats:
        scaled = position / self.scales
        shrinks = self.stretches / (1 + self.stretches)
        return scaled - (scaled @ self.directions.T * shrinks) @ self.directions

    def misfits(self, draws: Floats, gradients: Floats) -> Floats:
        """Each whitened coordinate's part of the Fisher divergence from a standard normal."""
        with np.errstate(all="ignore"):
            slopes = gradients * self.scales
            slopes += (slopes @ self.directions.T * self.stretches) @ self.directions
            return np.asarray(((self.whitened(draws - draws.mean(0)) + slopes) ** 2).mean(0))


@cache
def _thread_pools(with_scipy: bool) -> ThreadpoolController:
    """A controller sees only the libraries that are loaded when it is made."""
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """Chains share the cores, on which the threads of one would wait for one another."""
    pools = _thread_pools("scipy.linalg" in sys.modules)
    return pools.limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


def fitted(draws: Floats, gradients: Floats | None, kind: str, old: Metric) -> Metric:
    """From the draws alone, if there are no gradients."""
    count, size = draws.shape
    draws = draws - draws.mean(0)
    with np.errstate(all="ignore"):
        scales = draws.std(0)
        if gradients is not None:
            centre, steepness = gradients.mean(0), gradients.std(0)
            gradients = gradients - centre
            scales = np.where(steepness > 1e-8 * abs(centre), np.sqrt(scales / steepness), scales)
    usable = np.isfinite(scales) & (scales > 1e-14 * old.scales)
    scales = np.where(usable, scales, old.scales)
    if kind == "diagonal" or not usable.all() or (kind == "auto" and size > _LARGEST_STRETCHED):
        return Metric.diagonal(scales)
    if gradients is not None and np.isfinite(gradients).all():
        variances, directions = _spectrum(draws / scales, gradients * scales)
    elif count > 10 * size:
        variances, vectors = np.linalg.eigh(_covariance(draws / scales, 1e-3))
        directions = vectors.T
    else:
        return Metric.diagonal(scales)
    if not variances.min() > _FLATTEST:
        return Metric.diagonal(scales)
    order = np.argsort(-abs(np.log(variances)))
    if kind == "auto":
        order = order[abs(np.log(variances[order])) > np.log(_WORTHWHILE)]
        logs = np.log(variances[order])
        order, left = order[:_MOST_DIRECTIONS], logs[_MOST_DIRECTIONS:]
        if len(left) and np.ptp([0, *logs]) - np.ptp([0, *left]) < 2 * np.log(_WORTHWHILE):
            # As in a long random walk, the rest are nearly as far off, so these would not pay.
            return Metric.diagonal(scales)
    return Metric(scales, directions[order], np.sqrt(variances[order]) - 1)


def _covariance(centred: Floats, ridge: float) -> Floats:
    return centred.T @ centred / len(centred) + ridge * np.eye(centred.shape[1])


def _spectrum(draws: Floats, gradients: Floats) -> tuple[Floats, Floats]:
    """Variances and their directions, within the space that the draws and gradients span."""
    count, size = draws.shape
    basis = np.linalg.qr(np.vstack([draws, gradients]).T)[0] if size > 2 * count else np.eye(size)
    # Few draws show directions that are not there, with variances of about size / count.
    ridge = 1e-8 if count > DRAWS_A_DIMENSION * size else size / count / 3
    values, vectors = np.linalg.eigh(_covariance(gradients @ basis, ridge))
    root = vectors * np.sqrt(np.maximum(values, ridge))
    inverse = vectors / np.sqrt(np.maximum(values, ridge))
    values, vectors = np.linalg.eigh(root.T @ _covariance(draws @ basis, ridge) @ root)
    half = inverse @ vectors * np.maximum(values, ridge**2) ** 0.25
    vectors, spreads, _ = np.linalg.svd(half)
    return spreads**2, (basis @ vectors).T


def windows(steps: int) -> list[int]:
    """The steps of warm-up after which the metric is fitted to the draws since the last such."""
    last, ends = steps - max(steps // 8, 20), [10]
    while 3 * ends[-1] <= last:
        ends.append(ends[-1] + max(15, ends[-1] * 3 // 4))
    return [*ends, last]
