"""The von Mises distribution of an angle."""

from __future__ import annotations

from ..log_sum_exp import logaddexp
from ..numeric import INF, PI, atan, cosh, exp, floor, log, sin, sinh, sqrt
from ..random import Source
from ..registry import operation
from .base import Scalar
from .sampling import draw_cauchy
from .tails import from_lesser_tail

_SPACING, _REACH = 1 / 16, 52


@operation(loops=True)
def log_circle(concentration: float) -> float:
    """The log integral of exp(concentration (cos t - 1)) over a turn, by Bessel's series."""
    small = concentration < 20.0
    total, term, k = 1.0, 1.0, 0.0
    while term > 1e-17 * total and k < 40.0:
        k += 1.0
        if small:
            term *= 0.25 * concentration * concentration / (k * k)
        else:
            term *= (k - 0.5) * (k - 0.5) / (2.0 * k * concentration)
        total += term
    if small:
        return log(2.0 * PI * total) - concentration
    return log(total) + 0.5 * log(2.0 * PI / concentration)


@operation(loops=True)
def log_falling_arc(start: float, width: float, concentration: float) -> float:
    """The log integral of exp(concentration (cos t - cos start)) over part of the first half turn.

    It is the tanh-sinh rule, up to where the height is negligible.
    """
    if not width > 0.0:
        return -INF
    while concentration * sin(start + 0.25 * width) * sin(0.25 * width) > 20.0:
        width *= 0.5
    total = 0.0
    for point in range(-_REACH, _REACH + 1):
        share = 1.0 / (1.0 + exp(PI * sinh(point * _SPACING)))
        half = 0.5 * width * share
        height = exp(-2.0 * concentration * sin(start + half) * sin(half))
        total += cosh(point * _SPACING) * share * (1.0 - share) * height
    return log(PI * _SPACING * width * total)


def _log_height(angle: float, concentration: float) -> float:
    return -2.0 * (concentration * sin(0.5 * angle)) * sin(0.5 * angle)


def _log_side(near: float, far: float, concentration: float) -> float:
    """The log integral between two distances from the mode, as far as they lie from 0 to pi."""
    start = near if near > 0.0 else 0.0
    width = (far if far < PI else PI) - start
    inside = _log_height(start, concentration) + log_falling_arc(start, width, concentration)
    return inside if width > 0.0 else -INF


def _log_arc(start: float, end: float, concentration: float) -> float:
    """The log integral between two angles that are within a turn of the mode."""
    near = logaddexp(_log_side(start, end, concentration), _log_side(-end, -start, concentration))
    before = _log_side(2.0 * PI + start, 2.0 * PI + end, concentration)
    after = _log_side(2.0 * PI - end, 2.0 * PI - start, concentration)
    return logaddexp(near, logaddexp(before, after)) - log_circle(concentration)


def _wrapped(angle: float) -> float:
    return angle - 2.0 * PI * floor(angle / (2.0 * PI) + 0.5)


class VonMises(Scalar):
    """An angle from -pi to pi, by its mode and its concentration, which is about 1 / variance."""

    __slots__ = ()
    name = "von-mises"
    gives = "only angles from -pi to pi"
    links = ("real", "positive")
    requires = "a finite location and a concentration of at least 0"

    @staticmethod
    def valid(loc: float, concentration: float) -> bool:
        return -INF < loc < INF and 0.0 <= concentration < INF

    @staticmethod
    def density(x: float, loc: float, concentration: float) -> float:
        if x < -PI or x > PI:
            return -INF
        return _log_height(x - loc, concentration) - log_circle(concentration)

    @staticmethod
    def draw(source: Source, loc: float, concentration: float) -> float:
        """By rejection from a Cauchy distribution of the tangent of half the angle."""
        while True:
            tangent = draw_cauchy(source) / (2.0 * sqrt(0.25 + concentration))
            drop = 2.0 * (concentration * tangent) * tangent / (1.0 + tangent * tangent)
            if source.uniform() < (0.5 + drop) * exp(0.5 - drop):
                return _wrapped(loc + 2.0 * atan(tangent))

    def bounds(self) -> tuple[float, float]:
        return -PI, PI

    def log_tails(self, x: float) -> tuple[float, float]:
        loc, concentration = self.parameters
        mode = _wrapped(loc)
        lower = _log_arc(-PI - mode, x - mode, concentration)
        return from_lesser_tail(lower, _log_arc(x - mode, PI - mode, concentration))
