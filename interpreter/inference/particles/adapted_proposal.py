"""A proposal for a standard normal prior, adapted through rising powers of the likelihood.

Every point so far is weighed against the mixture of all the proposals so far (Cornuet, Marin, Mira
and Robert, 2012). So no run is wasted, and a region that a later proposal neglects weighs more.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import log, pi

import numpy as np

from ....stdlib.weights import LogWeight, Weights, greatest_power
from .student_mixture import Array, StudentMixture, blend_mixtures, fit_mixtures

_SHARES = 0.75, 0.12, 0.1, 0.03
"""Of the fitted mixture, the one before, a single component, and one as wide as the prior."""
_EFFECTIVE_SHARE, _POINTS_A_DIMENSION = 0.2, 40
_LEAST_REACH, _REACH_GROWTH = 4.5, 1.5
_NEGLIGIBLE = 7
"""A point whose log weight is so far below the greatest does not matter."""
_MOST_ROUNDS, _MOST_STALLS = 40, 4
_SCOUTING, _MOST_SCOUTS, _MOST_DELAYS = 0.2, 3, 3
"""The share of the draws that explore where the fit is too thin, in at most so many places. That
may prolong the fitting by so many rounds."""
_THIN = 2.5
"""The fit is too thin where the log ratio of the target to it is so far above the usual."""
_SHRINKING = 1e-5
"""The least share of its variance that a fit keeps from one round to the next."""


def log_standard_normal(points: Array) -> Array:
    return np.asarray(-((points**2).sum(1) + points.shape[1] * log(2 * pi)) / 2)


def _widest(width: int) -> StudentMixture:
    return StudentMixture(np.ones(1), np.zeros((1, width)), np.eye(width)[None])


def first_points(count: int, width: int, generator: np.random.Generator) -> Array:
    """Draws with heavier tails than the prior's, so that some have its rare values."""
    points = _widest(width).draw(count, generator)
    return points.clip(-_LEAST_REACH, _LEAST_REACH)


class AdaptedProposal:
    def __init__(
        self, points: Array, likelihoods: Sequence[LogWeight], generator: np.random.Generator
    ) -> None:
        """It starts from some `first_points`, of which at least one must have weight."""
        self.generator, self.points, self.likelihoods = generator, points, [*likelihoods]
        self.first, width = points.shape
        self.wide = self.single = self.last_fit = self.mixture = _widest(width)
        self.used = [(self.first, self.wide)]
        self.log_proposed = log(self.first) + self.wide.log_density(points)
        """At each point, the log of the density of all the draws so far."""
        self.reach = np.full(width, _LEAST_REACH)
        """No run is made beyond this, where a simulator may fail or never end. It stays well
        outside the points that matter."""
        self.power, self.stalls, self.rounds, self.components = 0.0, 0, 0, 1
        self.is_fitted, self.delays = False, 0
        self.refit()

    @property
    def round_size(self) -> int:
        """A target that needs more components gets more points."""
        size: int = max(self.first, _POINTS_A_DIMENSION * self.points.shape[1])
        return size * (1 + self.components) // 2

    @property
    def has_given_up(self) -> bool:
        return self.stalls > _MOST_STALLS or self.rounds > _MOST_ROUNDS

    def draw(self, count: int) -> tuple[Array, Array]:
        """Those of so many draws that are in reach, and their log ratios of prior to proposal."""
        points = self.mixture.draw(count, self.generator)
        points = points[(abs(points) < self.reach).all(1)]
        return points, log_standard_normal(points) - self.mixture.log_density(points)

    def add(self, points: Array, likelihoods: Sequence[LogWeight]) -> None:
        """Note the log likelihoods at some draws of the present proposal."""
        earlier = np.full(len(points), -np.inf)
        for count, mixture in self.used:
            earlier = np.logaddexp(earlier, log(count) + mixture.log_density(points))
        self.used.append((count := max(len(points), 1), self.mixture))
        self.points = np.concatenate([self.points, points])
        self.likelihoods += likelihoods
        self.log_proposed = np.logaddexp(
            np.append(self.log_proposed, earlier),
            log(count) + self.mixture.log_density(self.points),
        )

    def refit(self) -> None:
        """Raise the power as far as leaves enough points effective, and fit to that target."""
        logs = Weights.of(self.likelihoods).dominant()[1]
        points, alive = self.points[logs > -np.inf], logs > -np.inf
        ratios = log_standard_normal(points) - self.log_proposed[alive]
        logs = logs[alive] - logs.max()
        # A few survivors of a condition say little about the width of what it allows.
        kept = _SHRINKING if len(points) > 2 * points.shape[1] + 2 else 0.1
        floor, components = kept * self.single.covariances[0], self.components
        while True:  # A fit that shows more modes is made again with more points for each.
            wanted = _EFFECTIVE_SHARE * self.round_size
            power = _highest_power(ratios, logs, self.power, wanted)
            effective = (weights := Weights(ratios + power * logs)).effective_size()
            if effective < wanted / 2:  # The greatest weights are levelled, so that no few decide.
                weights.logs = weights.logs.clip(max=np.sort(weights.logs)[-int(wanted / 2) :][0])
            self.single, fit = fit_mixtures(points, weights.shares(), floor, self.generator)
            if len(fit.shares) <= self.components:
                break
            self.components = len(fit.shares)
        has_risen = power > 1.1 * self.power or (power == 1 and effective >= wanted)
        self.stalls += not (has_risen or self.components > components)
        self.power, self.rounds = power, self.rounds + 1
        self.is_fitted = power == 1 and effective >= 1.5 * wanted
        self.components = max(len(fit.shares), self.components - 1)
        # A small mode gets more than its share, since it may grow at a higher power.
        fit = fit._replace(shares=0.7 * fit.shares + 0.3 / len(fit.shares))
        self.mixture = blend_mixtures([fit, self.last_fit, self.single, self.wide], _SHARES)
        self.last_fit = fit
        heights = log_standard_normal(points) + power * logs
        if scouts := _scouts(points, heights, weights.shares(), fit):
            shares = 1 - _SCOUTING, *[_SCOUTING / len(scouts)] * len(scouts)
            self.mixture = blend_mixtures([self.mixture, *scouts], shares)
            self.delays += self.is_fitted
            self.is_fitted &= self.delays > _MOST_DELAYS
        farthest = abs(points[weights.logs > weights.logs.max() - _NEGLIGIBLE]).max(0)
        self.reach = np.maximum(self.reach, _REACH_GROWTH * farthest)


def _scouts(
    points: Array, heights: Array, masses: Array, fit: StudentMixture
) -> list[StudentMixture]:
    """Components at points whose log target density is far above the fit's. Such a point may be on
    the slope of a mode that is too small or narrow to have been fitted yet."""
    scouts: list[StudentMixture] = []
    covered, width = fit.log_density(points), points.shape[1]
    usual = masses @ (heights - covered)
    while len(scouts) < _MOST_SCOUTS and len(points) > width + 1:
        if (excess := heights - covered).max() < usual + _THIN:
            break
        centre = points[excess.argmax()]
        # It spans its nearest neighbours, and so narrows as the place is explored.
        spread = np.sort(((points - centre) ** 2).sum(1))[width + 1] / width + 1e-18
        scouts.append(StudentMixture(np.ones(1), centre[None], spread * np.eye(width)[None]))
        covered = np.logaddexp(covered, scouts[-1].log_density(points))
    return scouts


def _highest_power(ratios: Array, logs: Array, least: float, effective: float) -> float:
    """The power of the likelihood, from `least` to 1, at which so many points are effective."""

    def is_enough(power: float) -> bool:
        return Weights(ratios + power * logs).effective_size() >= effective

    return 1.0 if is_enough(1) else greatest_power(is_enough, least or 1e-300, 1)
