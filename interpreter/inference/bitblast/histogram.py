"""The posterior of a continuous part of a result."""

from __future__ import annotations

from math import inf

import numpy as np

from ....stdlib.distributions import Distribution
from ....stdlib.numeric import log
from ....stdlib.random import Source
from ....stdlib.values import NUMBER_TYPES, Value
from ....stdlib.weights import LogWeight, weight
from ..exact.counting_problem import Values

_KNOTS = 8192


class Histogram(Distribution):
    """Masses spread evenly over cells, which may overlap. A cell of no width is a point mass.

    The mean and sd are given, since extrapolation finds them better than any one grid does.
    """

    name = "histogram"
    family = None

    def __init__(
        self, middles: Values, widths: Values, masses: Values, mean: float, sd: float
    ) -> None:
        self.parameters = (mean, sd)
        lows, highs = middles - abs(widths) / 2, middles + abs(widths) / 2
        spread = highs > lows
        self.points, places = np.unique(middles[~spread], return_inverse=True)
        self.point_masses = np.bincount(places, masses[~spread], len(self.points))
        self.knots, self.below = _polyline(lows[spread], highs[spread], masses[spread], mean)

    def cdf(self, value: Value) -> float:
        at_points = self.point_masses[: self.points.searchsorted(value, "right")].sum()
        return min(float(np.interp(value, self.knots, self.below) + at_points), 1.0)

    def log_density(self, value: Value) -> LogWeight:
        if type(value) not in NUMBER_TYPES:
            return -inf
        if mass := self.point_masses[self.points == float(value)].sum():
            return weight(1, log(mass))
        if not 0 < (place := int(self.knots.searchsorted(value))) < len(self.knots):
            return -inf
        rise, run = (each[place] - each[place - 1] for each in (self.below, self.knots))
        return log(rise / run)

    def sample(self, source: Source) -> float:
        level = source.uniform()
        if level < self.below[-1] or not len(self.points):
            return float(np.interp(level, self.below, self.knots))
        return float(
            self.points[self.point_masses.cumsum()[:-1].searchsorted(level - self.below[-1])]
        )

    def bounds(self) -> tuple[float, float]:
        ends = np.concatenate([self.points, self.knots[[0, -1]]])
        return float(ends.min()), float(ends.max())

    def moments(self) -> tuple[float, float]:
        mean, sd = self.parameters
        return mean, sd * sd


def _polyline(lows: Values, highs: Values, masses: Values, middle: float) -> tuple[Values, Values]:
    """Some knots, and the mass below each, which is linear between them."""
    if not len(masses):
        return np.array([middle]), np.zeros(1)
    knots = np.unique(np.concatenate([lows, highs]))
    if len(knots) > _KNOTS:
        knots = knots[np.linspace(0, len(knots) - 1, _KNOTS).astype(int)]
    first, last = knots.searchsorted(lows, "right"), knots.searchsorted(highs)
    # A cell wholly between two knots is a step there. Its density may be too great to add up.
    within = first >= last
    gains = np.bincount(last[within], masses[within], len(knots)).astype(float)
    first, last, lows, highs = first[~within], last[~within], lows[~within], highs[~within]
    densities = masses[~within] / (highs - lows)
    np.add.at(gains, first, densities * (knots[first] - lows))
    np.add.at(gains, last, densities * (highs - knots[last - 1]))
    for start in range(1, 1 + int((last - first).max(initial=0))):
        inside = first + start < last
        first, last, densities = first[inside], last[inside], densities[inside]
        np.add.at(
            gains, first + start, densities * (knots[first + start] - knots[first + start - 1])
        )
    return knots, gains.cumsum()
