"""Distributions of numbers that are cut short, or shifted and stretched."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Iterator

from ..numeric import INF, LOG_2, LOG_SQRT_2PI, exp, log, log1p
from ..random import Source
from ..values import NUMBER_TYPES, Value, Vector, as_key
from ..weights import LogWeight, Weight
from .base import Distribution, Scalar, define, outward, special
from .categorical import Categorical, Listed, listed_moments, masses
from .continuous import Normal
from .mixture import Mixture
from .tails import log_complement

_WORTH_REJECTING = math.log(0.05)
"""With more of the mass than this inside the bounds, drawing again is the fastest sampler."""
NARROW = 1e-8
"""The difference of two tails whose logs are closer than this is mostly rounding."""


def just_below(dist: Distribution, x: Value) -> Value:
    """The point whose cdf is the probability of being less than x."""
    if isinstance(dist, Scalar) and not dist.discrete:
        return x
    return math.nextafter(x, -INF)


def _interval(dist: Distribution, start: float, end: float) -> tuple[bool, float, float]:
    """The mass above start and up to end is a difference of tails, on the side where they are small
    and so precise. This gives whether they are upper ones, the log of the lesser, and the log mass.
    """
    below = dist.log_tail(start, False) if start > -INF else -INF
    if upper := below > -LOG_2:
        near, far = dist.log_tail(start, True), dist.log_tail(end, True)
    else:
        near, far = dist.log_tail(end, False) if end < INF else 0.0, below
    if near - far < NARROW and _is_level(dist, start, end):
        return upper, far, float(dist.log_density(0.5 * (start + end))) + log(end - start)
    return upper, far, near + log_complement(far - near) if far < near else -INF


def _is_level(dist: Distribution, start: float, end: float) -> bool:
    """Whether a density is all but constant between two points."""
    if dist.discrete or not isinstance(dist, Scalar):
        return False
    first, middle, last = (float(dist.log_density(x)) for x in (start, 0.5 * (start + end), end))
    return abs(first - middle) + abs(last - middle) < 1e-6


def _rank(x: float) -> int:
    """The place of a float among all floats."""
    rank: int = struct.unpack("<q", struct.pack("<d", abs(x)))[0]
    return -rank if x < 0 else rank


def _ranked(rank: int) -> float:
    return math.copysign(struct.unpack("<d", struct.pack("<q", abs(rank)))[0], rank)


def tail_quantile(
    dist: Distribution, log_tail: float, upper: bool, low: float, high: float
) -> float:
    """The least float within the bounds at which a tail has reached this size."""
    if type(dist) is Normal:
        mean, sd = dist.parameters
        z = float(special().ndtri_exp(log_tail))
        return float(min(max(mean + sd * (-z if upper else z), low), high))
    short, reached = _rank(low) - 1, _rank(high)
    while reached - short > 1:
        middle = (short + reached) // 2
        tail = dist.log_tail(_ranked(middle), upper)
        if tail <= log_tail if upper else tail >= log_tail:
            reached = middle
        else:
            short = middle
    return _ranked(reached)


@define("truncated")
class Truncated(Distribution):
    """A distribution of numbers, given that it lies from low to high inclusive. nil is no bound."""

    __slots__ = ("discrete", "dist", "far", "finite", "high", "log_mass", "low", "upper")
    name = "truncated"
    fields = ("dist", "low", "high")

    def __init__(self, dist: Value, low: Value, high: Value) -> None:
        self.parameters = (dist, low, high)
        low, high = -INF if low is None else low, INF if high is None else high
        if not (isinstance(dist, Distribution) and dist.proper):
            raise self.refusal("a proper distribution")
        if not (type(low) in NUMBER_TYPES and type(high) in NUMBER_TYPES and low <= high):
            raise self.refusal("bounds that are numbers or nil, with low at most high")
        self.dist = dist
        self.low: float = low
        self.high: float = high
        self.discrete = dist.discrete
        self.finite = dist.finite or (dist.discrete and isinstance(dist, Scalar) and high < INF)
        self.upper, self.far, self.log_mass = _interval(dist, just_below(dist, low), high)
        if not self.log_mass > -INF:
            raise self.refusal("some probability between its bounds")

    @property
    def family(self) -> object:  # type: ignore[override]
        return None if self.dist.family is None else (Truncated, self.dist.family)

    def sample(self, source: Source) -> Value:
        dist = self.dist
        while self.log_mass > _WORTH_REJECTING:
            x = dist.sample(source)
            if self.low <= x <= self.high:
                return x
        if dist.finite and not isinstance(dist, Scalar):
            return Categorical(Vector(tuple(map(Vector, masses(self))))).sample(source)
        if self.log_mass - self.far < log(NARROW) and _is_level(dist, self.low, self.high):
            return self.low + (self.high - self.low) * source.uniform()
        inside = self.log_mass + log(source.uniform())
        tail = max(inside, self.far) + log1p(exp(-abs(inside - self.far)))
        x = tail_quantile(dist, tail, self.upper, self.low, self.high)
        if isinstance(dist, Scalar):
            return dist.kind(x)
        return int(x) if x % 1 == 0 and dist.score(int(x)) > dist.score(x) else x

    def log_density(self, value: Value) -> LogWeight:
        if value < self.low or value > self.high:
            return -INF
        return self.dist.log_density(value) - self.log_mass

    def score(self, value: Value) -> LogWeight:
        if value < self.low or value > self.high:
            return -INF
        return self.dist.score(value) - self.log_mass

    def support(self) -> Iterable[Value] | None:
        dist = self.dist
        if isinstance(dist, Scalar) and dist.kind is int:
            low, high = self.bounds()
            if high < INF:
                return range(int(low), int(high) + 1)
            return outward(max(dist.likeliest(), int(low)), int(low))
        values = dist.support() if dist.finite else None
        return None if values is None else [x for x in values if self.low <= x <= self.high]

    def log_tail(self, value: float, upper: bool) -> float:
        if value < self.low or value >= self.high:
            return -INF if upper == (value >= self.high) else 0.0
        sides = (just_below(self.dist, self.low), value), (value, self.high)
        wanted, other = (
            _interval(self.dist, *sides[side])[2] - self.log_mass for side in (upper, not upper)
        )
        return log_complement(other) if other < wanted else wanted

    def cdf(self, value: Value) -> float:
        return exp(self.log_tail(value, False))

    def survival(self, value: Value) -> float:
        return exp(self.log_tail(value, True))

    def bounds(self) -> tuple[float, float]:
        least, most = self.dist.bounds()
        low, high = max(least, self.low), min(most, self.high)
        if isinstance(self.dist, Scalar) and self.discrete:
            return math.ceil(low), math.floor(high) if high < INF else INF
        return low, high

    def moments(self) -> tuple[float, float]:
        if type(self.dist) is not Normal:
            return listed_moments(self) if self.finite else super().moments()
        mean, sd = self.dist.parameters
        shift, spread = 0.0, 1.0
        for sign, bound in (1, self.low), (-1, self.high):
            if abs(bound) < INF:
                z = (bound - mean) / sd
                height = sign * exp(-0.5 * z * z - LOG_SQRT_2PI - self.log_mass)
                shift, spread = shift + height, spread + z * height
        return mean + sd * shift, sd * sd * (spread - shift * shift)


def _listed_values(dist: Distribution) -> Iterator[Value]:
    if isinstance(dist, Mixture):
        for component in dist.components:
            yield from _listed_values(component)
    elif isinstance(dist, Truncated):
        yield from _listed_values(dist.dist)
    elif isinstance(dist, Affine):
        yield from dist.origins
    elif isinstance(dist, Listed):
        yield from dist.support() or ()


@define("affine")
class Affine(Distribution):
    """The distribution of shift + scale * x, where x is drawn from a distribution of numbers."""

    __slots__ = ("discrete", "dist", "finite", "origins", "proper", "scale", "shift")
    name = "affine"
    fields = ("dist", "shift", "scale")

    def __init__(self, dist: Value, shift: Value, scale: Value) -> None:
        self.parameters = (dist, shift, scale)
        numeric = type(shift) in NUMBER_TYPES and type(scale) in NUMBER_TYPES
        if not (numeric and abs(shift) < INF and 0 < abs(scale) < INF):
            raise self.refusal("a finite shift and a finite scale other than 0")
        if not isinstance(dist, Distribution) or (isinstance(dist, Scalar) and dist.kind is bool):
            raise self.refusal("a distribution of numbers")
        self.dist = dist
        self.shift: Value = shift
        self.scale: Value = scale
        self.discrete, self.finite, self.proper = dist.discrete, dist.finite, dist.proper
        self.origins: dict[Value, Value] = {shift + scale * x: x for x in _listed_values(dist)}
        """Where each point mass came from, which rounding would hide."""

    @property
    def family(self) -> object:  # type: ignore[override]
        if self.dist.family is None:
            return None
        if self.discrete or self.origins:
            return Affine, self.dist.family, as_key(self.shift), as_key(self.scale)
        return Affine, self.dist.family

    def sample(self, source: Source) -> Value:
        return self.shift + self.scale * self.dist.sample(source)

    def _origin(self, value: Value) -> Value:
        if value in self.origins:
            return self.origins[value]
        x = (value - self.shift) / self.scale
        if (self.discrete or isinstance(self.dist, Mixture)) and abs(x) < INF:
            rounding = 4e-16 * (abs(value) + abs(self.shift))
            if abs(self.shift + self.scale * round(x) - value) <= rounding:
                return round(x)
        return x

    def _stretched(self, log_weight: LogWeight) -> LogWeight:
        if self.discrete or isinstance(log_weight, Weight):
            return log_weight
        return log_weight - log(abs(self.scale))

    def log_density(self, value: Value) -> LogWeight:
        if type(value) is bool:
            return -INF
        return self._stretched(self.dist.log_density(self._origin(value)))

    def score(self, value: Value) -> LogWeight:
        return self._stretched(self.dist.score(self._origin(value)))

    def support(self) -> Iterable[Value] | None:
        values = self.dist.support()
        return None if values is None else (self.shift + self.scale * x for x in values)

    def log_tail(self, value: float, upper: bool) -> float:
        x = self._origin(value)
        if self.scale > 0:
            return self.dist.log_tail(x, upper)
        return self.dist.log_tail(just_below(self.dist, x), not upper)

    def cdf(self, value: Value) -> float:
        return exp(self.log_tail(value, False))

    def survival(self, value: Value) -> float:
        return exp(self.log_tail(value, True))

    def bounds(self) -> tuple[float, float]:
        low, high = sorted(self.shift + self.scale * x for x in self.dist.bounds())
        return low, high

    def moments(self) -> tuple[float, float]:
        mean, variance = self.dist.moments()
        return self.shift + self.scale * mean, self.scale * self.scale * variance
