"""Importance sampling from a mixture of Student distributions, which adapts to the weights
(Cappé and others, 2008)."""

from __future__ import annotations

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ....stdlib.weights import Weights, effective_size
from ..core.student_proposals import draw_stretches, log_student_density
from .mode_search import LogWeigher, Region
from .true_density import Floats

_LEAST_SHARE = 0.06


class StudentComponent(NamedTuple):
    centre: Floats
    root: Floats
    """Times its transpose, the scale matrix."""

    @staticmethod
    def over(region: Region) -> StudentComponent:
        return StudentComponent(region.centre, np.diag(region.sds))

    def draw(self, count: int, random: Generator) -> Floats:
        noise = random.standard_normal((count, len(self.centre)))
        return np.asarray(self.centre + draw_stretches(count, random) * noise @ self.root.T)

    def whitened(self, points: Floats) -> Floats:
        return np.asarray((points - self.centre) @ np.linalg.inv(self.root).T)

    def log_density(self, points: Floats) -> Floats:
        size, squares = len(self.centre), np.square(self.whitened(points)).sum(1)
        volume = np.log(self.root.diagonal()).sum()
        return np.asarray(log_student_density(squares, size) - volume)

    def refitted(self, points: Floats, logs: Floats) -> StudentComponent:
        """Moved towards the moments of weighted points, as far as their number justifies."""
        size = len(self.centre)
        # Capping the greatest weights leaves enough points for a step in the right direction.
        possible = np.sort(logs[np.isfinite(logs)])
        if not len(possible):
            return self
        cap = possible[-min(10 + size, len(possible))]
        shares = Weights(np.minimum(logs, cap)).shares()
        count, whitened = effective_size(shares), self.whitened(points)
        gaps = whitened - (shift := shares @ whitened)
        spread = gaps.T * shares @ gaps
        own, joint = count / (count + 4), count / (count + 4 + size**2 / 4)
        blend = (1 - own) * np.eye(size) + (own - joint) * np.diag(spread.diagonal())
        root = self.root @ np.linalg.cholesky(blend + joint * spread)
        return StudentComponent(self.centre + self.root @ shift, root)


class WeightedPoints(NamedTuple):
    points: Floats
    shares: Floats
    log_evidence: float


class AdaptiveProposal:
    """The first component stays as it is, so that the mixture covers the prior."""

    def __init__(self, weigh: LogWeigher, components: Sequence[StudentComponent]) -> None:
        self.weigh, self.components = weigh, [*components]
        self.shares = np.array([0.2, *[1.0] * (len(components) - 1)])
        self._points = self._logs = np.zeros(0)

    def draw(self, count: int, random: Generator) -> WeightedPoints | None:
        """Weighted points, unless none has any weight."""
        counts = np.ceil(count * self.shares / self.shares.sum()).astype(int)
        pairs = [*zip(self.components, counts.tolist(), strict=True)]
        points = np.vstack([each.draw(own, random) for each, own in pairs])
        parts = np.array([each.log_density(points) + log(own / len(points)) for each, own in pairs])
        proposal = np.logaddexp.reduce(parts)
        weights = Weights(logs := self.weigh(points) - proposal)
        if not np.isfinite(logs.max()):
            return None
        self._points, self._logs = points, logs + parts - proposal
        shares = weights.shares()
        return WeightedPoints(points[shares > 0], shares[shares > 0], float(weights.log_mean()))

    def adapt(self) -> None:
        """Fit each component to its part of the last points."""
        pairs = zip(self.components[1:], self._logs[1:], strict=True)
        self.components[1:] = [each.refitted(self._points, logs) for each, logs in pairs]
        self.shares = np.maximum(Weights(np.logaddexp.reduce(self._logs, 1)).shares(), _LEAST_SHARE)
