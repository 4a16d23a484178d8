"""The parts of a result whose distributions are known in closed form."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from math import exp, inf, sqrt
from typing import Any

import numpy as np

from ...stdlib.distributions import Distribution
from ...stdlib.distributions.continuous import Beta, Normal
from ...stdlib.errors import LambethError
from ...stdlib.matrix.arrays import floats
from ...stdlib.values import Value
from .draws import Path
from .result_parts import Array, Part

_HALVINGS = 200


class MarginalPart(Part):
    """A part known in closed form. `marginals` has the distributions at and below it, by path."""

    def __init__(self, path: Path, marginals: Mapping[Path, Distribution]) -> None:
        self.path = path
        self.marginals = marginals
        self.own = marginals.get(())

    @cached_property
    def children(self) -> Mapping[Value, MarginalPart]:
        groups: dict[Value, dict[Path, Distribution]] = {}
        for path, marginal in self.marginals.items():
            if path:
                groups.setdefault(path[0], {})[path[1:]] = marginal
        groups = groups or {at: {(): each} for at, each in enumerate(_components(self.own))}
        keys = sorted(groups) if all(type(key) is int for key in groups) else groups
        return {key: MarginalPart((*self.path, key), groups[key]) for key in keys}

    @cached_property
    def _moments(self) -> tuple[float, float] | None:
        try:
            return self.own.moments() if self.own else None
        except LambethError:
            return None

    @cached_property
    def numeric(self) -> bool:
        return self._moments is not None

    def leaves(self) -> Iterator[Part]:
        if self.numeric or not self.children:
            yield self
        for child in self.children.values():
            yield from child.leaves()

    def mean(self) -> Any:
        return self.distribution().moments()[0]

    def sd(self) -> Any:
        return sqrt(self.distribution().moments()[1])

    def quantile(self, levels: Array) -> Array:
        return np.reshape([self._inverse(level) for level in levels.flat], levels.shape)

    def _inverse(self, level: float) -> float:
        own = self.distribution()
        if table := self.table():
            values, masses = np.array(sorted(table), float).T
            return float(values[np.cumsum(masses)[:-1].searchsorted(level - 1e-12)])
        if level in (0, 1):
            return float(own.bounds()[int(level)])
        low, high = -1.0, 1.0
        while own.cdf(low) >= level and low > -inf:
            low *= 2
        while own.cdf(high) < level and high < inf:
            high *= 2
        for _ in range(_HALVINGS):
            if (middle := (low + high) / 2) in (low, high):
                break
            low, high = (low, middle) if own.cdf(middle) >= level else (middle, high)
        return round(high) if own.discrete else high

    def masses(self, edges: Array) -> Array:
        if table := self.table():
            values, masses = np.array(table, float).T
            return np.histogram(values, edges, weights=masses)[0]
        return np.diff([self.distribution().cdf(edge) for edge in edges.tolist()])

    def table(self) -> list[tuple[Value, float]] | None:
        return self._table

    @cached_property
    def _table(self) -> list[tuple[Value, float]] | None:
        own = self.own
        if own is None or not own.finite:
            return None
        rows = [(value, exp(float(own.score(value)))) for value in own.support() or ()]
        return sorted(rows, key=lambda row: -row[1])

    def distribution(self) -> Distribution:
        if self.own is None:
            example = next(self.leaves()).name
            raise LambethError(
                f"only the parts of {self.name} have known distributions; ask for one, as {example}"
            )
        return self.own


def _components(joint: Distribution | None) -> list[Distribution]:
    """The marginals of a distribution of vectors, where they have a closed form."""
    if joint is not None and joint.name == "mvn":
        means, variances = floats(joint.parameters[0]), floats(joint.parameters[1]).diagonal()
        return [*map(Normal, means.tolist(), np.sqrt(variances).tolist())]
    if joint is not None and joint.name == "dirichlet":
        counts = floats(joint.parameters[0]).tolist()
        return [Beta(count, sum(counts) - count) for count in counts]
    return []
