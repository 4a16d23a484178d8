"""A graph whose draws record each observation's log density and parameters.

Predictions then come from these tables, far sooner than from running each draw again.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from ....stdlib.random import Source
from ....stdlib.values import Keyword, Value, Vector, vector_of
from ...graph.densities import log_density
from ...graph.evaluation import values_of
from ...graph.factors import (
    flatten,
    program_order,
    scored,
)
from ...graph.nodes import Axis, Node, constant
from ...graph.rewrite import NodeArray as Nodes
from ...graph.statements import Graph, Observation, ScalarLaw
from ...graph.symbolic_values import SymbolicSequence, Unknown
from ...posterior.draws import Columns, Draws
from ...posterior.result_parts import Array
from ...posterior.sampled_parts import split_columns
from ...syntax.core_tree import Site
from ..traces.event_recorder import observed_groups


class Observations:
    """A graph's observations. Tables have a row for each draw, and are in program order."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.factors = flatten(graph.body)
        self.found: list[tuple[Any, tuple[Axis, ...]]] = [
            (each.statement, each.axes)
            for each in scored(self.factors)
            if each.is_likelihood and each.statement.site.kind == "observe"
        ]

    @property
    def regular(self) -> bool:
        """Whether every run observes the same numbers, of one type and from scalar families."""
        return (
            all(
                type(each) is Observation and type(each.law) is ScalarLaw and each.guard.fixed
                for each, _ in self.found
            )
            and len({each.law.family.kind for each, _ in self.found}) == 1
            and all(each.value.fixed for each, _ in self.found)
            and len(self._order()) > 0
        )

    @property
    def has_factors(self) -> bool:
        return any(each.statement.site.kind == "factor" for each in scored(self.factors))

    def recording(self) -> Graph:
        """The graph with [result predicts] for its result, and the tables for its predicts."""
        tables = (
            vector_of(None if node.fixed else along(axes, node) for node in _nodes(each))
            for each, axes in self.found
        )
        result = Vector((self.graph.result, self.graph.predicts or None))
        return replace(self.graph, result=result, predicts=vector_of(tables))

    def observed(self) -> Array:
        kind = self.found[0][0].law.family.kind
        parts = (_fixed(each.value, axes)[_made(each, axes)] for each, axes in self.found)
        return np.concatenate([*parts]).astype(kind)[self._order()]

    def sites(self) -> list[Site]:
        """The `observe` of each column of a table."""
        sites = [each.site for each, axes in self.found for _ in range(_made(each, axes).sum())]
        return [*map(sites.__getitem__, self._order().tolist())]

    def log_likelihood(self, recorded: Draws) -> Array:
        parts = [self._table(recorded, at, 0) for at in range(len(self.found))]
        return np.hstack(parts)[:, self._order()]

    def sources(self, source: Source) -> list[Source]:
        """A generator for each `observe`, so that batching does not change the draws."""
        return [source.spawn() for _ in self.found]

    def predicted(self, recorded: Draws, sources: list[Source]) -> Array:
        parts = []
        for at, ((each, _), source) in enumerate(zip(self.found, sources, strict=True)):
            family, count = each.law.family, len(each.law.parameters)
            tables = [self._table(recorded, at, 1 + place) for place in range(count)]
            numbers = (chain.from_iterable(map(np.ndarray.tolist, table)) for table in tables)
            drawn = map(family.draw, repeat(source), *numbers)
            parts.append(np.fromiter(drawn, family.kind, tables[0].size).reshape(tables[0].shape))
        return np.hstack(parts)[:, self._order()]

    @cached_property
    def _groups(self) -> dict[Keyword, list[int]]:
        return observed_groups(self.sites())

    def own_draws(self, recorded: Draws, predicted: Array | None = None) -> Draws:
        """The query's results and predicts, with any drawn observations as the first predicts."""
        assert isinstance(recorded.values, Columns)
        values, own = split_columns(recorded.values).values()
        draws = replace(recorded, values=values, predicts=own, best=None)
        if predicted is not None:
            tables = {
                key: predicted if len(places) == predicted.shape[1] else predicted[:, places]
                for key, places in self._groups.items()
            }
            leaves = {(at + len(tables), *rest): array for (at, *rest), array in own.leaves.items()}
            first: dict[Any, Array] = {(at, 1): each for at, each in enumerate(tables.values())}
            draws.predicts = Columns(len(own), first | leaves, partial(_row, tables, own))
            if own[0] is not None and not leaves:  # The labels may differ from draw to draw.
                draws.predicts = [*draws.predicts]
        elif own[0] is None:
            draws.predicts = None
        return draws

    def _table(self, recorded: Draws, at: int, place: int) -> Array:
        observation, axes = self.found[at]
        node, made = _nodes(observation)[place], _made(observation, axes)
        if node.fixed:
            return np.broadcast_to(_fixed(node, axes)[made], (len(recorded), made.sum()))
        assert isinstance(recorded.predicts, Columns)
        return np.asarray(recorded.predicts.leaves[at, place].reshape(len(recorded), -1)[:, made])

    def _order(self) -> Array:
        places = dict(program_order(self.factors))
        made = [places[each].ravel()[_made(each, axes)] for each, axes in self.found]
        return np.argsort(np.concatenate(made))


def _row(tables: dict[Keyword, Array], own: Columns, row: int) -> Value:
    drawn = (Vector((key, vector_of(table[row].tolist()))) for key, table in tables.items())
    return Vector((*drawn, *(own[row] or ())))


def _nodes(observation: Any) -> tuple[Node, ...]:
    return log_density(observation.law, observation.value), *observation.law.parameters


def along(axes: tuple[Axis, ...], node: Node) -> Value:
    value: Value = Unknown(node)
    for axis in reversed(axes):
        value = SymbolicSequence(axis, value, constant(axis.size), "vector")
    return value


def _fixed(node: Node, axes: tuple[Axis, ...]) -> Array:
    return values_of(Nodes(node, axes)).ravel()


def _made(observation: Observation, axes: tuple[Axis, ...]) -> Array:
    return _fixed(observation.guard, axes).astype(bool)
