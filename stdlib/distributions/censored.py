"""Distributions of measurements that stop at a bound."""

from __future__ import annotations

from collections.abc import Iterable

from ..numeric import INF, exp
from ..random import Source
from ..values import NUMBER_TYPES, Value, as_key
from ..weights import LogWeight, weight
from .base import Distribution, Scalar, define, outward
from .categorical import listed_moments
from .transformed import just_below


@define("censored")
class Censored(Distribution):
    """A distribution of numbers whose draws beyond a bound are moved to it. nil is no bound.

    So a value at a bound scores all the mass at and beyond it.
    """

    __slots__ = ("discrete", "dist", "finite", "high", "low")
    name = "censored"
    fields = ("dist", "low", "high")

    def __init__(self, dist: Value, low: Value, high: Value) -> None:
        self.parameters = (dist, low, high)
        low, high = -INF if low is None else low, INF if high is None else high
        if not (isinstance(dist, Distribution) and dist.proper) or (
            isinstance(dist, Scalar) and dist.kind is bool
        ):
            raise self.refusal("a proper distribution of numbers")
        if not (type(low) in NUMBER_TYPES and type(high) in NUMBER_TYPES and low < high):
            raise self.refusal("bounds that are numbers or nil, with low below high")
        self.dist, self.discrete = dist, dist.discrete
        counts = isinstance(dist, Scalar) and dist.discrete
        if counts and any(abs(end) < INF and end % 1 for end in (low, high)):
            raise self.refusal("whole bounds for a distribution of whole numbers")
        kind = int if counts else (lambda end: end) if dist.discrete else float
        self.low: Value = kind(low) if low > -INF else low
        self.high: Value = kind(high) if high < INF else high
        self.finite = dist.finite or (counts and high < INF)

    @property
    def family(self) -> object:  # type: ignore[override]
        """A bound that moves changes the family, since a value kept at its old place is lost."""
        inner = self.dist.family
        return inner and (Censored, inner, as_key(self.low), as_key(self.high))

    def sample(self, source: Source) -> Value:
        return min(max(self.dist.sample(source), self.low), self.high)

    def log_density(self, value: Value) -> LogWeight:
        if self.low < value < self.high or value != value:
            return self.dist.log_density(value)
        if value not in (self.low, self.high) or abs(value) == INF:
            return -INF
        upper = value == self.high
        mass = self.dist.log_tail(just_below(self.dist, value) if upper else value, upper)
        return mass if self.discrete or mass == -INF else weight(1, mass)

    def support(self) -> Iterable[Value] | None:
        dist, (low, high) = self.dist, self.bounds()
        if isinstance(dist, Scalar) and dist.discrete:
            if high < INF:
                return range(int(low), int(high) + 1)
            return outward(max(dist.likeliest(), int(low)), int(low))
        values = dist.support() if dist.finite else None
        return values and dict.fromkeys(min(max(x, self.low), self.high) for x in values)

    def log_tail(self, value: float, upper: bool) -> float:
        if value < self.low or value >= self.high:
            return -INF if upper == (value >= self.high) else 0.0
        return self.dist.log_tail(value, upper)

    def cdf(self, value: Value) -> float:
        return exp(self.log_tail(value, False))

    def survival(self, value: Value) -> float:
        return exp(self.log_tail(value, True))

    def bounds(self) -> tuple[float, float]:
        low, high = (min(max(end, self.low), self.high) for end in self.dist.bounds())
        return low, high

    def moments(self) -> tuple[float, float]:
        return listed_moments(self) if self.finite else super().moments()
