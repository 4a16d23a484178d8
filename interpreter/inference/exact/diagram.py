"""A weighted decision diagram, and the sweeps that answer questions about it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .counting_problem import Record, Values
from .layer_tables import examples_of, grouped, sums


class Marginal(NamedTuple):
    """The different values of a record, as a column for each node, and their probabilities."""

    columns: list[Values]
    masses: Values


@dataclass
class Layer:
    """So many nodes, and the edges that lead into them.

    An edge comes from one node in each of some earlier layers, its `sources`, and has a share of
    its target's weight. `recorded` has the values that some records take on each edge.
    """

    size: int
    targets: Values
    shares: Values
    sources: dict[int, Values]
    recorded: dict[Record, list[Values]]

    @cached_property
    def _by_target(self) -> tuple[Values, Values, Values]:
        order = np.flatnonzero(self.shares)
        order = order[self.targets[order].argsort(kind="stable")]
        ends = np.bincount(self.targets[order], minlength=self.size).cumsum()
        return order, self.shares[order].cumsum(), np.concatenate([[0], ends])

    def draw(self, nodes: Values, generator: np.random.Generator) -> Values:
        """An edge into each of some nodes."""
        order, totals, ends = self._by_target
        places = totals.searchsorted(nodes + generator.random(len(nodes)))
        edges: Values = order[places.clip(ends[nodes], ends[nodes + 1] - 1)]
        return edges


@dataclass
class Diagram:
    """Layers, each after its sources. A layer is the source of at most one other. One that is the
    source of none has a single node, and ends a part that is independent of the rest."""

    layers: list[Layer] = field(default_factory=list)
    log_count: float = 0.0
    """The log of the total weight of all runs."""
    hits: int = 0
    edges: int = 0
    widest: int = 0

    def _downwards(self) -> Iterator[tuple[int, Layer]]:
        return reversed(list(enumerate(self.layers)))

    def marginals(self) -> dict[Record, Marginal]:
        """The posterior of every record, in one sweep."""
        found: dict[Record, Marginal] = {}
        reached: dict[int, Values] = {}
        for place, layer in self._downwards():
            masses = layer.shares
            if place in reached:
                masses = masses * reached.pop(place)[layer.targets]
            for source, nodes in layer.sources.items():
                reached[source] = sums(nodes, masses, self.layers[source].size)
            for record, columns in layer.recorded.items():
                found[record] = marginal_of(columns, masses)
        return found

    def draws(self, count: int, generator: np.random.Generator) -> dict[Record, list[Values]]:
        """The values of every record in so many independent runs."""
        return self._followed(count, lambda place, nodes: self.layers[place].draw(nodes, generator))

    def likeliest(self) -> dict[Record, list[Values]]:
        """The values of every record in the run of most weight, as in Viterbi's algorithm."""
        scores: list[Values] = []
        winners: list[Values] = []
        for layer in self.layers:
            with np.errstate(divide="ignore"):
                logs = np.log(layer.shares)
            logs = sum((scores[source][nodes] for source, nodes in layer.sources.items()), logs)
            order = logs.argsort()
            winners.append(order[examples_of(layer.targets[order], layer.size)])
            scores.append(logs[winners[-1]])
        return self._followed(1, lambda place, nodes: winners[place][nodes])

    def _followed(
        self, count: int, edges_into: Callable[[int, Values], Values]
    ) -> dict[Record, list[Values]]:
        found: dict[Record, list[Values]] = {}
        reached: dict[int, Values] = {}
        for place, layer in self._downwards():
            edges = edges_into(place, reached.pop(place, np.zeros(count, int)))
            reached |= {source: nodes[edges] for source, nodes in layer.sources.items()}
            for record, columns in layer.recorded.items():
                found[record] = [column[edges] for column in columns]
        return found


def marginal_of(columns: list[Values], masses: Values) -> Marginal:
    groups, count = grouped(columns, [None] * len(columns), len(masses))
    totals = sums(groups, masses, count)
    possible = totals > 0
    examples = examples_of(groups, count)[possible]
    return Marginal([column[examples] for column in columns], totals[possible] / totals.sum())
