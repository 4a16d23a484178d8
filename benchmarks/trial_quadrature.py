"""The posterior of a model that is an integral over `x` for each value of its discrete choices."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

REACH = 24
"""Panels go out to sinh(REACH) times a landmark's width, which is about 10^10."""


class Arm(NamedTuple):
    """One value of the discrete choices, with every real choice but `x` integrated out."""

    log_joint: Callable
    mean: Callable = lambda x: x
    """The result's mean, given x."""
    variance: Callable = lambda x: 0.0
    """The result's variance, given x."""
    point: float | None = None
    """The value of x, in an arm that does not draw it."""


class Integral:
    """Gauss-Legendre panels, which widen with their distance from each (centre, width) landmark."""

    def __init__(self, arms, support, landmarks, step=0.25, order=6):
        offsets = np.sinh(np.arange(-REACH, REACH + step / 2, step))
        edges = np.concatenate([centre + width * offsets for centre, width in landmarks])
        self.edges = np.unique(np.clip(edges, *support))
        half = np.diff(self.edges)[:, None] / 2
        nodes, weights = np.polynomial.legendre.leggauss(order)
        grid, log_widths = self.edges[:-1, None] + half * (1 + nodes), np.log(half * weights)
        self.arms, self.points, logs = arms, [], []
        with np.errstate(all="ignore"):
            for arm in arms:
                drawn = arm.point is None
                self.points.append(x := grid if drawn else np.array([[arm.point]]))
                logs.append(arm.log_joint(x) + (log_widths if drawn else 0))
            self.log_evidence = float(logsumexp([logsumexp(each) for each in logs]))
            self.masses = [np.exp(each - self.log_evidence) for each in logs]
            self.mean = self.expect(lambda arm, x: arm.mean(x))
            variance = self.expect(self.squared_deviation)
            self.sd = variance**0.5
            self.kurtosis = np.divide(self.expect(self.fourth_power), variance**2)

    def expect(self, function):
        parts = zip(self.arms, self.points, self.masses, strict=True)
        return float(sum(np.sum(mass * function(arm, x), where=mass > 0) for arm, x, mass in parts))

    def squared_deviation(self, arm, x):
        return (arm.mean(x) - self.mean) ** 2 + arm.variance(x)

    def fourth_power(self, arm, x):
        """The fourth central moment given x, for a result that is then normal."""
        square, variance = (arm.mean(x) - self.mean) ** 2, arm.variance(x)
        return square**2 + 6 * square * variance + 3 * variance**2

    def quantiles_of_x(self, levels):
        points = np.concatenate([each.ravel() for each in self.points])
        masses = np.concatenate([each.ravel() for each in self.masses])
        order = np.argsort(points)
        return points[order][np.searchsorted(np.cumsum(masses[order]), levels)]

    @np.errstate(all="ignore")
    def panel_shares(self):
        """Each panel's share of the posterior's mass and variance, as a proposal for x."""
        shares = sum(
            np.sum(mass * (1 + self.squared_deviation(arm, x) / self.sd**2), axis=1)
            for arm, x, mass in zip(self.arms, self.points, self.masses, strict=True)
            if arm.point is None
        )
        return shares / shares.sum()
