"""Azzalini's skew-normal distribution."""

from __future__ import annotations

from ..numeric import (
    INF,
    LOG_2,
    LOG_PI,
    LOG_SQRT_2PI,
    PI,
    SQRT_2,
    erf,
    exp,
    hypot,
    log,
    log1p,
    sqrt,
)
from ..random import Source
from ..registry import operation
from .base import Scalar
from .tails import log_complement, log_normal_tail

_SPACING, _POINTS = 0.2, 350


def _owen_adjoints(dy: float, y: float, h: float, a: float) -> tuple[float, float]:
    """By differences, whose steps do not vanish with the operands."""
    less, more = 0.99999 * h, 1.00001 * h + 1e-8 / (1.0 + a)
    along_h = (owen_integral(more, a) - owen_integral(less, a)) / (more - less)
    less, more = 0.99999 * a, 1.00001 * a + 1e-8 / (1.0 + h)
    return dy * along_h, dy * (owen_integral(h, more) - owen_integral(h, less)) / (more - less)


@operation(loops=True, derivative=_owen_adjoints)
def owen_integral(h: float, a: float) -> float:
    """The log integral over x > a of exp(-h² (x² - a²) / 2) / (1 + x²), for h and a from 0.

    It is the trapezoid rule in log (x - a), which converges geometrically.
    """
    unit = 1.0 / (1.0 / (1.0 + a) + h + h * h * a)
    offset, growth, total = unit * exp(-0.5 * _SPACING * _POINTS), exp(_SPACING), 0.0
    for _ in range(_POINTS):
        x = a + offset
        total += offset * exp(-h * offset * h * (a + 0.5 * offset)) / (1.0 + x * x)
        offset *= growth
    return log(_SPACING * total)


def _leaning_right(z: float, shape: float) -> tuple[float, float]:
    """The log tails for a shape from 0, by sums and differences that do not cancel."""
    h = abs(z)
    thin = owen_integral(h, shape) - 0.5 * h * h * (1.0 + shape * shape) - LOG_PI
    if z < 0.0:
        return thin, log_complement(thin)
    lower = erf(h / SQRT_2) + exp(thin)
    if lower < 0.5:
        return log(lower), log1p(-lower)
    both = LOG_2 + log_normal_tail(h)
    upper = both + log1p(-exp(min(thin - both, -LOG_2)))
    return log_complement(upper), upper


class SkewNormal(Scalar):
    """A normal distribution that leans to the right for a positive shape, or to the left."""

    __slots__ = ()
    name = "skew-normal"
    links = ("real", "positive", "real")
    requires = "a finite location and shape, and a positive scale"

    @staticmethod
    def valid(loc: float, scale: float, shape: float) -> bool:
        return -INF < loc < INF and 0.0 < scale < INF and -INF < shape < INF

    @staticmethod
    def density(x: float, loc: float, scale: float, shape: float) -> float:
        z = (x - loc) / scale
        if abs(z) == INF:
            return -INF
        return log_normal_tail(-shape * z) - 0.5 * z * z - (log(scale) + (LOG_SQRT_2PI - LOG_2))

    @staticmethod
    def draw(source: Source, loc: float, scale: float, shape: float) -> float:
        z = (shape * abs(source.normal()) + source.normal()) / hypot(1.0, shape)
        return loc + scale * z

    def log_tails(self, x: float) -> tuple[float, float]:
        loc, scale, shape = self.parameters
        tails = _leaning_right((loc - x if shape < 0 else x - loc) / scale, abs(shape))
        return tails[::-1] if shape < 0 else tails

    def moments(self) -> tuple[float, float]:
        loc, scale, shape = self.parameters
        shift = sqrt(2.0 / PI) * shape / hypot(1.0, shape)
        return loc + scale * shift, scale * scale * (1.0 - shift * shift)
