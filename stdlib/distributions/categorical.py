"""Distributions over listed values."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from math import floor, log

import numpy as np

from ..errors import LambethError
from ..numeric import INF
from ..random import Source
from ..values import (
    NUMBER_TYPES,
    Char,
    Keyword,
    Sequential,
    Symbol,
    Value,
    Vector,
    as_key,
    equal,
    from_key,
    realize,
)
from ..weights import LogWeight, weight
from .base import Distribution, ParameterValue, define

WEIGHTS = "finite weights of at least 0, not all 0"
_LASTING = frozenset({int, bool, str, Keyword, Symbol, Char, type(None)})


def running_totals(owner: ParameterValue, weights: Value) -> tuple[tuple[Value, ...], list[float]]:
    """The weights of a distribution and their running sums, once they are checked."""
    try:
        items = weights.tail if type(weights) is Vector and not weights.tree else realize(weights)
        totals = [*accumulate(items)]
        if 0 < totals[-1] < INF and min(items) >= 0:
            return items, totals
    except (TypeError, IndexError, ValueError):
        pass
    except LambethError:
        if isinstance(weights, Sequential):
            raise
    raise owner.refusal(WEIGHTS)


@define("discrete")
class Discrete(Distribution):
    """An index from 0, drawn in proportion to a sequence of weights."""

    __slots__ = ("logs", "total", "totals", "weights")
    name = "discrete"
    fields: tuple[str, ...] = ("weights",)
    discrete = finite = True

    def __init__(self, weights: Value) -> None:
        self.parameters = (weights,)
        self.weights, self.totals = running_totals(self, weights)
        self.total = self.totals[-1]
        self.logs: dict[int, float] = {}
        """The log probabilities that are known, which may be too small for `weights` to hold."""

    def sample(self, source: Source) -> int:
        total = self.total
        point = next(source.uniforms) * total
        # Only a subnormal total can be reached by rounding.
        return bisect_right(self.totals, point) if point < total else self.totals.index(total)

    def log_density(self, value: Value) -> float:
        if type(value) is not int:
            return self.log_density(int(value)) if type(value) is float and value % 1 == 0 else -INF
        known = self.logs.get(value)
        if known is None:
            if not 0 <= value < len(self.weights) or not self.weights[value]:
                return -INF
            known = self.logs[value] = log(self.weights[value]) - log(self.total)
        return known

    def support(self) -> list[int]:
        return [index for index, each in enumerate(self.weights) if each]

    def cdf(self, value: Value) -> float:
        if value < 0:
            return 0.0
        return float(self.totals[floor(min(value, len(self.totals) - 1))] / self.total)

    def survival(self, value: Value) -> float:
        above = sum(each for index, each in enumerate(self.weights) if index > value)
        return float(above / self.total)

    def bounds(self) -> tuple[float, float]:
        support = self.support()
        return support[0], support[-1]

    def moments(self) -> tuple[float, float]:
        return listed_moments(self)


class Listed(Distribution):
    """A finite distribution, whose cdf and moments are sums over its support."""

    __slots__ = ()
    discrete = finite = True

    def cdf(self, value: Value) -> float:
        return sum((mass for x, mass in masses(self) if x <= value), 0.0)

    def survival(self, value: Value) -> float:
        return sum((mass for x, mass in masses(self) if x > value), 0.0)

    def bounds(self) -> tuple[float, float]:
        values = list(self.support() or ())
        if not all(type(x) in NUMBER_TYPES for x in values):
            return -INF, INF
        return min(values), max(values)

    def moments(self) -> tuple[float, float]:
        return listed_moments(self)


@define("categorical")
class Categorical(Listed):
    """A value drawn in proportion to its weight, from a map or from [value weight] pairs."""

    __slots__ = ("family", "index", "positions", "values")
    name = "categorical"
    fields = ("categories",)

    def __init__(self, categories: Value) -> None:
        self.parameters = (categories,)
        pairs = realize(categories)
        merged: dict[Value, Value] = {}
        try:
            for value, each in map(realize, pairs):
                key = as_key(value)
                # A negative weight stays as it is, to be refused below.
                merged[key] = merged.get(key, 0) + each if each >= 0 else -INF
            self.index = Discrete(Vector(tuple(merged.values())))
        except (TypeError, ValueError, LambethError):
            raise self.refusal(f"a map or [value weight] pairs, with {WEIGHTS}") from None
        self.values = tuple(map(from_key, merged))
        self.positions = {key: position for position, key in enumerate(merged)}
        # Values such as floats and functions may be made anew by each run, and never match again.
        lasting = _LASTING.issuperset(map(type, self.values))
        self.family = Categorical if lasting else (Categorical, frozenset(merged))

    def sample(self, source: Source) -> Value:
        return self.values[self.index.sample(source)]

    def log_density(self, value: Value) -> float:
        return self.index.log_density(self.positions.get(as_key(value), -1))

    def support(self) -> list[Value]:
        return [self.values[position] for position in self.index.support()]


@define("dirac")
class Dirac(Listed):
    """The distribution that always gives x. Observing a float there outweighs any density."""

    __slots__ = ()
    name = "dirac"
    fields = ("x",)
    family = None

    def __init__(self, x: Value) -> None:
        self.parameters = (x,)

    def sample(self, source: Source) -> Value:
        return self.parameters[0]

    def log_density(self, value: Value) -> LogWeight:
        (x,) = self.parameters
        return weight(count_leaves(x, (float,)), 0.0) if coincide(x, value) else -INF

    def score(self, value: Value) -> float:
        return 0.0 if equal(self.parameters[0], value) else -INF

    def support(self) -> Iterable[Value]:
        return self.parameters


def count_leaves(value: Value, kinds: Iterable[type]) -> int:
    """How many values of these types there are in a value or in nested sequences."""
    if isinstance(value, Sequential | np.ndarray):
        return sum(count_leaves(item, kinds) for item in realize(value))
    return int(type(value) in kinds)


def coincide(left: Value, right: Value) -> bool:
    """Equality, except that 4 and 4.0 are the same point."""
    if type(left) in NUMBER_TYPES and type(right) in NUMBER_TYPES:
        return bool(left == right)
    if isinstance(left, Sequential | np.ndarray) and isinstance(right, Sequential | np.ndarray):
        lefts, rights = realize(left), realize(right)
        return len(lefts) == len(rights) and all(map(coincide, lefts, rights))
    return equal(left, right)


def masses(distribution: Distribution) -> list[tuple[Value, float]]:
    """Each value of a finite distribution of numbers, with its probability."""
    values = list(distribution.support() or ())
    if not all(type(x) in NUMBER_TYPES or type(x) is bool for x in values):
        raise LambethError(f"this {distribution.name} is not a distribution of numbers")
    return [(x, float(np.exp(float(distribution.score(x))))) for x in values]


def listed_moments(distribution: Distribution) -> tuple[float, float]:
    pairs = masses(distribution)
    mean = sum(x * mass for x, mass in pairs)
    return mean, sum((x - mean) * (x - mean) * mass for x, mass in pairs)
