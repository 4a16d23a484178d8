"""A graph as a factor graph: one flat list, in program order, of the terms of its log density.

Engines read this list and never walk plates. A model with some terms left out is a filtered list,
and a stretch of the program is a slice.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from math import prod
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...stdlib.errors import Position
from ...stdlib.numeric import NAN
from ...stdlib.registry import OPERATIONS
from . import densities
from .evaluation import tabulator
from .nodes import (
    TRUE,
    ZERO,
    Apply,
    Axis,
    Node,
    Read,
    Recurrence,
    Store,
    Sum,
    operands_of,
    real,
    select,
)
from .rewrite import Rewrite, random_nodes
from .statements import Check, Choice, Observation, Plate, Statement, Weighting, nodes_in, rewritten

_SERIAL, _LIBRARY = 4, 10
"""How much dearer an operation is outside a vector, and if it is one such as `exp`."""
CALL_OPERATIONS = 120
"""What a call of machine code costs, beyond its arithmetic."""

Scored = Choice | Observation | Weighting
Kind_co = TypeVar("Kind_co", bound=Scored | Check | Recurrence, covariant=True)


@dataclass(frozen=True, eq=False)
class PlateHeader:
    """A plate without its body. `depth` plates surround it, and its first factor has `order`."""

    axis: Axis
    sequential: bool
    position: Position
    depth: int
    order: int


@dataclass(eq=False)
class GraphFactor(Generic[Kind_co]):
    """One statement, which happens in each pass of its `plates` where `guard` holds.

    A check weighs NaN where it fails. A recurrence is deterministic and weighs nothing.
    """

    statement: Kind_co
    guard: Node = TRUE
    order: int = 0
    plates: tuple[PlateHeader, ...] = ()
    tabulate: Rewrite = lambda node: node

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(plate.axis for plate in self.plates)

    @property
    def passes(self) -> int:
        return prod(plate.axis.size for plate in self.plates)

    @property
    def is_likelihood(self) -> bool:
        return isinstance(self.statement, Observation | Weighting)

    @property
    def nodes(self) -> list[Node]:
        """The nodes that the statement holds, as the program wrote them."""
        statement: Scored | Check | Recurrence = self.statement
        return [statement.step] if isinstance(statement, Recurrence) else nodes_in(statement)

    @cached_property
    def log_weight(self) -> Node:
        """What one pass adds to the log density if its guard holds."""
        statement: Scored | Check | Recurrence = self.statement
        if isinstance(statement, Check):
            return select(statement.holds, 0.0, NAN)
        return real(0) if isinstance(statement, Recurrence) else densities.log_weight(statement)

    @cached_property
    def point_masses(self) -> Node:
        """How many point masses one pass hits if its guard holds."""
        if isinstance(self.statement, Observation):
            return densities.point_masses(self.statement.law, self.statement.value)
        return ZERO

    @property
    def term(self) -> Node:
        """`log_weight` under the guard, with the work that depends only on data done beforehand."""
        return self.tabulate(select(self.guard, self.log_weight, 0.0))

    @property
    def hits(self) -> Node:
        """`point_masses` under the guard."""
        return select(self.guard, self.point_masses, ZERO)

    @cached_property
    def random_nodes(self) -> list[Node]:
        """The nodes to work out again when a variable that the factor reads has changed."""
        if isinstance(self.statement, Recurrence):
            return random_nodes(self.nodes)
        return random_nodes([self.term, self.hits, self.guard])

    @cached_property
    def operations(self) -> dict[Node, int]:
        """Each node's work over all passes, in additions that share a vector instruction."""
        serial = not self.plates or isinstance(self.statement, Recurrence)
        idle = {node.axis for node in self.random_nodes if type(node) is Sum and _is_idle(node)}
        return {
            node: operations_of(node) * (_SERIAL if serial and node.axes <= set(self.axes) else 1)
            for node in self.random_nodes
            if idle.isdisjoint(node.axes)
        }

    def with_weight(self, log_weight: Node) -> GraphFactor[Kind_co]:
        factor = replace(self)
        factor.log_weight, factor.point_masses = log_weight, self.point_masses
        return factor

    def rewritten(self, rewrite: Rewrite) -> GraphFactor[Kind_co]:
        """A copy with the guard and the weight rewritten. Only a check gets a new statement."""
        factor: GraphFactor[Any] = replace(self, guard=rewrite(self.guard))
        if isinstance(check := factor.statement, Check):
            holds, shown = rewritten((check.holds, check.shown), rewrite)
            factor.statement = replace(check, guard=factor.guard, holds=holds, shown=shown)
        else:
            factor.log_weight = rewrite(self.log_weight)
            factor.point_masses = rewrite(self.point_masses)
        return factor


AnyFactor = GraphFactor[Scored | Check | Recurrence]
ScoredFactor = GraphFactor[Scored]
Factors = Sequence[AnyFactor]


def flatten(body: Iterable[Statement]) -> list[AnyFactor]:
    """The factors of some statements. Densities are built only when they are asked for."""
    factors: list[AnyFactor] = []
    tabulate = tabulator()

    def add(body: Iterable[Statement | Recurrence], plates: tuple[PlateHeader, ...]) -> None:
        for each in body:
            if isinstance(each, Plate):
                place = len(plates), len(factors)
                header = PlateHeader(each.axis, each.sequential, each.position, *place)
                add((*each.body, *each.recurrences), (*plates, header))
            else:
                guard = TRUE if isinstance(each, Recurrence) else each.guard
                factors.append(GraphFactor(each, guard, len(factors), plates, tabulate))

    add(body, ())
    return factors


def of_kind(
    factors: Iterable[GraphFactor[Any]], *kinds: type[Kind_co]
) -> list[GraphFactor[Kind_co]]:
    return [each for each in factors if isinstance(each.statement, kinds)]


def scored(factors: Iterable[GraphFactor[Any]]) -> list[ScoredFactor]:
    """The factors of the prior and the likelihood."""
    return [each for each in factors if isinstance(each.statement, Scored)]


def _is_idle(node: Sum) -> bool:
    """Whether a sum has terms only past a seam, where a plainer formula fails."""
    arms = operands_of("select", node.operands[1])
    return bool(arms and arms[1] is ZERO and operands_of("seam", arms[0]))


def operations_of(node: Node) -> int:
    """A node's work over all its axes, in additions that share a vector instruction."""
    passes = prod(axis.size for axis in node.axes)
    if type(node) is not Apply:
        return passes
    return passes * OPERATIONS[node.op].work * (_LIBRARY if OPERATIONS[node.op].libm else 1)


def count_operations(factors: Factors, times: Sequence[float] = ()) -> float:
    """The work of some factors, each done once or so many `times`. A shared node counts once."""
    work: dict[Node, float] = {}
    for factor, count in zip(factors, times or [1] * len(factors), strict=True):
        for node, operations in factor.operations.items():
            work[node] = max(work.get(node, 0), count * operations)
    return sum(work.values())


def variables(factors: Factors) -> list[Choice | Recurrence]:
    """The arrays that some factors define."""
    return [each.statement for each in factors if isinstance(each.statement, Choice | Recurrence)]


def reader_index(factors: Factors) -> defaultdict[Store, dict[AnyFactor, list[Read]]]:
    """For each variable, the factors that read it, with their reads."""
    readers: defaultdict[Store, dict[AnyFactor, list[Read]]] = defaultdict(dict)
    for factor in factors:
        for node in factor.random_nodes:
            if type(node) is Read:
                readers[node.store].setdefault(factor, []).append(node)
    return readers


def by_plate(
    factors: Factors, depth: int = 0
) -> Iterator[tuple[PlateHeader | None, list[AnyFactor]]]:
    """Each plate at a depth with all its factors, and each factor outside those plates alone."""
    for key, group in groupby(factors, lambda each: each.plates[depth : depth + 1] or each):
        yield key[0] if isinstance(key, tuple) else None, [*group]


def program_order(
    factors: Factors, first: Any = 0, depth: int = 0
) -> Iterator[tuple[Scored | Check | Recurrence, NDArray[Any]]]:
    """Each statement with a number for each of its passes. The numbers rise as a run proceeds."""
    for plate, group in by_plate(factors, depth):
        first = np.asarray(first)
        length = sum(prod(axis.size for axis in each.axes[depth + 1 :]) for each in group)
        if plate:
            starts = first[..., None] + length * np.arange(plate.axis.size)
            yield from program_order(group, starts, depth + 1)
        else:
            yield group[0].statement, first
        first = first + length * (plate.axis.size if plate else 1)
