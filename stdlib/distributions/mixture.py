"""Mixtures, which may put point masses among densities."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..errors import LambethError
from ..matrix.arrays import WrongShape
from ..numeric import INF
from ..random import Source
from ..values import MISSING, NUMBER_TYPES, Value, as_key, realize
from ..weights import LogWeight, parts, weight
from .base import SCALARS, Distribution, Scalar, define
from .categorical import WEIGHTS, Dirac, Discrete, count_leaves
from .tails import log_complement


@define("mixture")
class Mixture(Distribution):
    """A draw from one of some distributions, which is chosen in proportion to the weights."""

    __slots__ = ("components", "discrete", "finite", "index", "is_plain", "on_reals")
    name = "mixture"
    fields = ("weights", "dists")

    def __init__(self, weights: Value, dists: Value) -> None:
        self.parameters = (weights, dists)
        self.components: tuple[Distribution, ...] = realize(dists)
        try:
            self.index = Discrete(weights)
        except LambethError:
            raise self.refusal(WEIGHTS) from None
        kinds: set[Any] = {*map(type, self.components)}
        self.is_plain = kinds <= SCALARS and all(
            each.proper and not each.discrete for each in kinds
        )
        """Whether all its components are densities on the line."""
        if self.is_plain and len(self.components) == len(self.index.weights):
            self.discrete, self.finite, self.on_reals = False, False, True
            return
        if len(self.components) != len(self.index.weights) or not all(
            isinstance(each, Distribution) and each.proper for each in self.components
        ):
            raise self.refusal("one proper distribution for each weight")
        self.discrete = all(each.discrete for each in self.components)
        self.finite = all(each.finite for each in self.components)
        self.on_reals = not self.discrete or any(map(_has_real_atom, self.components))
        """Whether its masses are point masses on the reals."""

    @property
    def family(self) -> object:  # type: ignore[override]
        """A point that moves changes the family, since a value kept at its old place is lost."""
        families = frozenset(
            (Dirac, as_key(each.parameters[0])) if type(each) is Dirac else each.family
            for each in self.components
        )
        return None if None in families else (Mixture, self.discrete, families)

    def sample(self, source: Source) -> Value:
        return self.components[self.index.sample(source)].sample(source)

    def log_density(self, value: Value) -> LogWeight:
        return self._total(value, observed=True)

    def score(self, value: Value) -> LogWeight:
        return self._total(value, observed=False)

    def _total(self, value: Value, *, observed: bool) -> LogWeight:
        if self.is_plain and type(value) is float:
            total, exp = 0.0, math.exp
            for share, each in zip(self.index.weights, self.components):  # noqa: B905
                density: Any = each.log_density(value)
                total += share * exp(density) if density < 600.0 else INF
            if 1e-200 < total < INF and self.index.total < 1e50:  # Otherwise it is summed in logs.
                return math.log(total) - math.log(self.index.total)
        lifted = self.on_reals if observed else not self.discrete
        terms, refusals = [], 0
        for position, each in enumerate(self.components):
            if not observed and isinstance(each, Scalar) and type(value) is not each.kind:
                continue
            try:
                hits, log = parts(each.log_density(value) if observed else each.score(value))
            except (TypeError, WrongShape):
                # One component may give numbers and another, say, keywords.
                refusals += 1
                if refusals == len(self.components):
                    raise
                continue
            if each.discrete and lifted:
                hits = count_leaves(value, NUMBER_TYPES) or int(not observed)
            share = self.index.log_density(position)
            if share != -INF and log != -INF:
                terms.append((hits, share + log))
        if not terms:
            return -INF
        most, top = max(terms)
        if top == INF:
            return top
        rest = sum(math.exp(log - top) for hits, log in terms if hits == most)
        return weight(most, top + math.log(rest))

    def _shares(self) -> list[tuple[float, Distribution]]:
        index = self.index
        return [(math.exp(index.log_density(at)), self.components[at]) for at in index.support()]

    def support(self) -> Iterable[Value] | None:
        supports = [each.support() for _, each in self._shares()]
        listed = [iter(each) for each in supports if each is not None]
        return _interleaved(listed) if len(listed) == len(supports) else None

    def cdf(self, value: Value) -> float:
        return sum(share * each.cdf(value) for share, each in self._shares())

    def survival(self, value: Value) -> float:
        return sum(share * each.survival(value) for share, each in self._shares())

    def log_tail(self, value: float, upper: bool) -> float:
        wanted, other = (self._log_tail(value, side) for side in (upper, not upper))
        return log_complement(other) if other < wanted else wanted

    def _log_tail(self, value: float, upper: bool) -> float:
        logs = [
            self.index.log_density(at) + self.components[at].log_tail(value, upper)
            for at in self.index.support()
        ]
        return float(np.logaddexp.reduce(logs))

    def bounds(self) -> tuple[float, float]:
        lows, highs = zip(*(each.bounds() for _, each in self._shares()), strict=True)
        return min(lows), max(highs)

    def moments(self) -> tuple[float, float]:
        each = [(share, *component.moments()) for share, component in self._shares()]
        mean = sum(share * centre for share, centre, _ in each)
        return mean, sum(share * (spread + (centre - mean) ** 2) for share, centre, spread in each)


def _has_real_atom(distribution: Distribution) -> bool:
    if type(distribution) is Dirac:
        return count_leaves(distribution.parameters[0], (float,)) > 0
    return isinstance(distribution, Mixture) and distribution.on_reals


def _interleaved(supports: list[Iterator[Value]]) -> Iterator[Value]:
    """Each value of any of the supports once, taking from them in turn since some may not end."""
    seen = set()
    while supports:
        for support in supports.copy():
            value = next(support, MISSING)
            if value is MISSING:
                supports.remove(support)
            elif as_key(value) not in seen:
                seen.add(as_key(value))
                yield value
