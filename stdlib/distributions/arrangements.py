"""Distributions of vectors of counts, and of orderings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..errors import LambethError
from ..numeric import INF, lgamma
from ..random import Source
from ..values import Sequential, Value, Vector, as_key, from_key, realize
from .base import Distribution, define
from .categorical import WEIGHTS, Discrete
from .log_densities import poisson_density
from .multivariate import Sized, exceeds, shaped
from .sampling import draw_binomial, whole


@define("multinomial")
class Multinomial(Sized):
    """The vector of how often each index comes up in n draws, in proportion to some weights."""

    __slots__ = ("index", "trials")
    name = "multinomial"
    fields = ("n", "weights")
    discrete = finite = True

    def __init__(self, n: Value, weights: Value) -> None:
        self.parameters = (n, weights)
        if not (exceeds(n, -1) and whole(n)):
            raise self.refusal("a whole n of at least 0")
        try:
            self.index = Discrete(weights)
        except LambethError:
            raise self.refusal(WEIGHTS) from None
        self.trials = int(n)
        self.size = len(self.index.weights)

    def sample(self, source: Source) -> Vector:
        # From the last index back, so that the weight still in play is a running total.
        counts, left = [], self.trials
        for each, total in zip(self.index.weights[::-1], self.index.totals[::-1], strict=True):
            count = draw_binomial(source, left, each / total) if left and each else 0
            counts.append(count)
            left -= count
        return Vector(tuple(counts[::-1]))

    def log_density(self, value: Value) -> float:
        counts = shaped(self, value, (self.size,)).tolist()
        if sum(counts) != self.trials or min(counts) < 0 or not all(map(whole, realize(value))):
            return -INF
        # It is the mass of independent Poisson counts, given their total.
        n, total = float(self.trials), self.index.total
        rates = (n * (each / total) for each in self.index.weights)
        return sum(map(poisson_density, counts, rates)) - poisson_density(n, n)

    def support(self) -> Iterator[Vector]:
        possible = self.index.support()
        counts = [0] * self.size

        def fill(step: int, left: int) -> Iterator[Vector]:
            last = step == len(possible) - 1
            for count in (left,) if last else range(left + 1):
                counts[possible[step]] = count
                yield from (Vector(tuple(counts)),) if last else fill(step + 1, left - count)

        return fill(0, self.trials)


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
