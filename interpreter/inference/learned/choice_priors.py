"""What a network is told of a choice's prior, and the scale on which it proposes a number."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from math import exp, inf, sqrt
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.distributions import Distribution
from ....stdlib.distributions.base import SCALARS, Scalar
from ....stdlib.distributions.categorical import Categorical, Discrete
from ....stdlib.distributions.transformed import Affine, Truncated
from ....stdlib.errors import LambethError
from ....stdlib.matrix.arrays import Array
from ....stdlib.values import Value

OPAQUE, LISTED, REAL, COUNT = range(4)
"""The kinds of choice. An opaque one is always drawn from its prior, and a count is proposed as a
real number that is then rounded."""
KINDS = 4
MOST_LISTED = 256
_MOST_COUNTS = 32
"""An integer that is almost always among so few values is listed."""
_REMEMBERED = 4096


class ChoicePrior(NamedTuple):
    numbers: tuple[float, ...]
    """Its kind, least and greatest values, centre and spread."""
    values: Sequence[Value] = ()
    masses: Sequence[float] = ()
    """If it is listed: values, which need not be all, and numbers in proportion to their mass."""
    total: float = 1.0

    def place_of(self, value: Value) -> int:
        """Where a value that was drawn from it is listed, or -1."""
        for place, each in enumerate(self.values):
            if each is value or (type(each) is type(value) and (each == value) is True):
                return place
        return -1


_LISTED = (LISTED, -inf, inf, 0.0, 1.0)
_OPAQUE = ChoicePrior((OPAQUE, -inf, inf, 0.0, 1.0))
_KNOWN: dict[tuple[type, tuple[Value, ...]], ChoicePrior] = {}


def describe_prior(distribution: Any) -> ChoicePrior:
    if (family := type(distribution)) in SCALARS:
        if (known := _KNOWN.get(key := (family, distribution.parameters))) is None:
            if len(_KNOWN) > _REMEMBERED:
                _KNOWN.clear()
            known = _KNOWN[key] = _describe_number(distribution)
        return known
    if isinstance(distribution, Discrete):
        masses = distribution.weights[:MOST_LISTED]
        return ChoicePrior(_LISTED, range(len(masses)), masses, distribution.total)
    if family is Categorical:
        index = describe_prior(distribution.index)
        return index._replace(values=distribution.values[:MOST_LISTED])
    inner = distribution
    while type(inner) in (Truncated, Affine):
        inner = inner.dist
    # Any other family may have point masses among its reals, or values that are not numbers.
    is_real = isinstance(inner, Scalar) and not inner.discrete
    return _describe_number(distribution) if is_real else _OPAQUE


def _describe_number(distribution: Distribution) -> ChoicePrior:
    low, high = distribution.bounds()
    centre, spread = _centre_and_spread(distribution)
    if not distribution.discrete:
        return ChoicePrior((REAL, low, high, centre, spread))
    last = min(high, centre + 5 * spread + 3)
    if last - low >= _MOST_COUNTS:
        return ChoicePrior((COUNT, -inf, inf, centre, spread))
    values: Sequence[Value] = range(int(low), int(last) + 1)
    if getattr(distribution, "kind", int) is bool:
        values = [*map(bool, values)]
    masses = [exp(distribution.score(each)) for each in values]
    return ChoicePrior((LISTED, -inf, inf, centre, spread), values, masses)


def _centre_and_spread(distribution: Distribution) -> tuple[float, float]:
    """The mean and sd, or for a family that lacks them its location and scale, or 0 and 1."""
    if isinstance(distribution, Truncated):  # Its own moments take a quadrature.
        return _centre_and_spread(distribution.dist)
    with suppress(LambethError, ArithmeticError):
        mean, variance = distribution.moments()
        if abs(mean) < inf and 0 <= variance < inf:
            return mean, sqrt(variance) or 1.0
    if isinstance(distribution, Scalar) and distribution.bounds()[0] == -inf:
        named = dict(zip(distribution.fields, distribution.parameters, strict=False))
        return named.get(distribution.location, 0.0), named.get(distribution.spread, 1.0)
    return 0.0, 1.0


class PriorColumns:
    """The priors of many choices as arrays. A number's free value may be any real."""

    def __init__(self, priors: Sequence[ChoicePrior]) -> None:
        self.priors = priors
        if priors and priors.count(priors[0]) == len(priors):
            numbers = np.tile(priors[0].numbers, (len(priors), 1))
        else:
            numbers = np.array([each.numbers for each in priors]).reshape(-1, 5)
        kinds, self.low, self.high, self.centre, self.spread = numbers.astype(float).T
        self.kinds = kinds.astype(int)
        self.above, self.below = self.low > -inf, self.high < inf
        self.edge = np.where(self.above, self.low, self.high)
        """The bound from which a value that has only one is measured."""
        with np.errstate(all="ignore"):
            gap = np.where(self.above, 1, -1) * (self.centre - self.edge)
        self.reach = np.where(self.above, 1, -1) * np.where(gap > 0, gap, self.spread)
        """From that bound to a usual value."""

    def log_masses(self, width: int) -> Array:
        """The log probabilities of the first so many listed values of each."""
        masses = np.zeros((len(self.priors), width))
        by_length: dict[int, list[int]] = {}
        for row in np.flatnonzero(self.kinds == LISTED).tolist():
            by_length.setdefault(len(self.priors[row].masses), []).append(row)
        for length, rows in by_length.items():
            own = [self.priors[row] for row in rows]
            own = own[:1] if own.count(own[0]) == len(own) else own
            block = np.array([each.masses for each in own], float)
            masses[rows, :length] = (block / [[each.total] for each in own])[:, :width]
        with np.errstate(divide="ignore"):
            return np.log(masses)

    def to_free(self, x: Array) -> tuple[Array, Array]:
        """Free values and log |dx / dfree|. They are NaN at a bound, where rounding puts mass."""
        with np.errstate(all="ignore"):
            free, log_slope = (x - self.centre) / self.spread, np.log(self.spread)
            if not (bounded := self.above | self.below).any():
                return free, log_slope
            up, down = (
                np.log(np.where(gap >= 1e-300 + 1e-12 * abs(bound), gap, np.nan))
                for gap, bound in ((x - self.low, self.low), (self.high - x, self.high))
            )
            near = np.where(self.above, up, down)
            cases = [self.above & self.below, bounded]
            return (
                np.select(cases, [up - down, near - np.log(abs(self.reach))], free),
                np.select(cases, [up + down - np.log(self.high - self.low), near], log_slope),
            )

    def from_free(self, free: Array) -> Array:
        with np.errstate(all="ignore"):
            between = self.low + (self.high - self.low) / (1 + np.exp(-free))
            beyond = self.edge + self.reach * np.exp(free)
            cases = [self.above & self.below, self.above | self.below]
            return np.asarray(np.select(cases, [between, beyond], self.centre + self.spread * free))
