"""Distributions of vectors of counts, and of orderings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import ClassVar

import numpy as np

from ..numeric import INF, TINY, lgamma
from ..random import Source
from ..values import Sequential, Value, Vector, as_key, from_key, realize
from .array_family import ArrayFamily, Constraint, shaped
from .array_operations import Arrays, Term
from .base import Distribution, define
from .categorical import WEIGHTS
from .domains import Counts, is_count
from .log_densities import poisson_density
from .sampling import draw_binomial


class Multinomial(ArrayFamily):
    """The vector of how often each index comes up in n draws, in proportion to some weights."""

    name = "multinomial"
    constraints: ClassVar = {
        "n": Constraint(0, fixed=True),
        "weights": Constraint(1, lambda size: -TINY),
    }
    domain = Counts()
    finite = True
    requires = f"a whole n of at least 0, and {WEIGHTS}"

    @staticmethod
    def valid(xp: Arrays, n: Term, weights: Term) -> Term:
        total = xp.sum(weights)
        return xp.call(is_count, n) & (total > 0.0) & (total < INF)

    @staticmethod
    def density(xp: Arrays, size: int, counts: Term, n: Term, weights: Term) -> Term:
        """The mass of independent Poisson counts, given their total."""
        masses = xp.map(_count_density, counts, weights, xp.sum(weights), n)
        return xp.call(_given_total, xp.sum(masses), xp.sum(counts), n)

    def log_density(self, value: Value) -> float:
        """`density` on lists, since making arrays would take longer than the arithmetic."""
        counts, (n, weights) = shaped(self, value, (self.size,)).tolist(), self.arguments
        if not all(map(is_count, counts)):
            return -INF
        total = sum(weights := weights.tolist())
        masses = map(poisson_density, counts, [n * (each / total) for each in weights])
        return _given_total(sum(masses), sum(counts), n)

    def sample(self, source: Source) -> Vector:
        # From the last index back, so that the weight still in play is a running total.
        counts, left, weights = [], int(self.parameters[0]), self.arguments[1].tolist()
        for each, total in zip(weights[::-1], [*accumulate(weights)][::-1], strict=True):
            count = draw_binomial(source, left, each / total) if left and each else 0
            counts.append(count)
            left -= count
        return Vector(tuple(counts[::-1]))

    def support(self) -> Iterator[Vector]:
        possible = np.flatnonzero(self.arguments[1]).tolist()
        counts = [0] * self.size

        def fill(step: int, left: int) -> Iterator[Vector]:
            last = step == len(possible) - 1
            for count in (left,) if last else range(left + 1):
                counts[possible[step]] = count
                yield from (Vector(tuple(counts)),) if last else fill(step + 1, left - count)

        return fill(0, int(self.parameters[0]))


def _count_density(count: float, weight: float, total: float, n: float) -> float:
    return poisson_density(count, n * (weight / total))


def _given_total(log_mass: float, total: float, n: float) -> float:
    return log_mass - poisson_density(n, n) if total == n else -INF


@define("permutation")
class Permutation(Distribution):
    """The items of a collection as a vector, with every order equally likely."""

    __slots__ = ("counts", "items")
    name = "permutation"
    fields = ("coll",)
    discrete = finite = True

    def __init__(self, coll: Value) -> None:
        self.parameters = (coll,)
        self.items = realize(coll)
        self.counts = Counter(map(as_key, self.items))

    @property
    def family(self) -> object:  # type: ignore[override]
        """An order of other items is never a value of this one, so MH should draw again."""
        return Permutation, frozenset(self.counts.items())

    def sample(self, source: Source) -> Vector:
        items = list(self.items)
        for last in range(len(items) - 1, 0, -1):
            other = source.below(last + 1)
            items[last], items[other] = items[other], items[last]
        return Vector(tuple(items))

    def log_density(self, value: Value) -> float:
        if not isinstance(value, Sequential | np.ndarray):
            return -INF
        if Counter(map(as_key, realize(value))) != self.counts:
            return -INF
        repeats = sum(lgamma(count + 1) for count in self.counts.values())
        return repeats - lgamma(len(self.items) + 1)

    def support(self) -> Iterator[Vector]:
        def extend(start: tuple[Value, ...], left: Counter[Value]) -> Iterator[Vector]:
            if not left:
                yield Vector(start)
            for key in left:
                yield from extend((*start, from_key(key)), left - Counter([key]))

        return extend((), self.counts)
