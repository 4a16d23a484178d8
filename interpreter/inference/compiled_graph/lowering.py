"""From a graph's statements to the steps that draw and weigh them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from ....stdlib.errors import Unsupported
from ....stdlib.numeric import INF, NAN
from ...graph.densities import log_weight, point_masses
from ...graph.evaluation import tabulator
from ...graph.nodes import TRUE, ZERO, Node, Recurrence, Store, index, read, real, select
from ...graph.rewrite import NodeArray
from ...graph.samplers import recipe
from ...graph.statements import (
    Check,
    Choice,
    DiscreteLaw,
    Observation,
    Plate,
    ScalarLaw,
    Statement,
    TruncatedLaw,
    Weighting,
)
from ...llvm.samplers import can_draw
from ...llvm.steps import DrawStep, LoopStep, Step, When, Write, nested

Simple = Choice | Observation | Weighting | Check
"""Any statement but a plate."""


MOST_NODES = 60_000


class SizeBudget:
    """Counts a node once for each part of the code that works it out."""

    def __init__(self) -> None:
        self.left = MOST_NODES

    def spend(self, nodes: int) -> None:
        self.left -= nodes
        if self.left < 0:
            raise Unsupported("this query has too many separate parts to be worth compiling")


class Terms:
    """What each statement adds to the log density: 0 unless its guard holds, and NaN at a fault."""

    def __init__(self) -> None:
        self._tabulate = tabulator()
        self._terms: dict[Simple, Node] = {}

    def __getitem__(self, statement: Simple) -> Node:
        if statement not in self._terms:
            if isinstance(statement, Check):
                term = select(statement.holds, 0.0, NAN)
            else:
                term = log_weight(statement)
            self._terms[statement] = self._tabulate(select(statement.guard, term, 0.0))
        return self._terms[statement]

    def hits(self, statement: Statement) -> Node:
        """How many point masses it hits."""
        if not isinstance(statement, Observation):
            return ZERO
        return select(statement.guard, point_masses(statement.law, statement.value), ZERO)


def advancing(recurrences: Iterable[Recurrence]) -> list[Step]:
    return [Write(state, state.places, state.step) for state in recurrences]


def lowered(body: Iterable[Statement], lower: Callable[[Simple], Iterable[Step]]) -> list[Step]:
    """Each statement's steps, inside its plates, with the recurrences kept up."""
    steps: list[Step] = []
    for statement in body:
        if not isinstance(statement, Plate):
            steps += lower(statement)
        elif inner := lowered(statement.body, lower) + advancing(statement.recurrences):
            steps.append(LoopStep(statement.axis, inner))
    return steps


def guarded(test: Node, steps: Sequence[Step]) -> Sequence[Step]:
    return steps if test is TRUE else [When(test, steps)]


def drawing(choice: Choice) -> list[Step]:
    """Draw one pass's value from its law, whatever its guard."""
    law, entry = choice.law, choice.places
    if isinstance(law, ScalarLaw | DiscreteLaw | TruncatedLaw):
        if not can_draw(law):
            message = "the graph engine cannot draw from this distribution"
            raise Unsupported(message, choice.site.position)
        return [DrawStep(choice, entry, law)]
    how = recipe(law, choice.site)
    value = (
        how.value.at(*map(index, choice.event)) if isinstance(how.value, NodeArray) else how.value
    )
    write = Write(choice, (*entry, *map(index, choice.event)), value)
    return [*lowered(how.steps, prior_draw), *nested(choice.event, [write])]


def prior_draw(statement: Simple) -> Sequence[Step]:
    return guarded(statement.guard, drawing(statement)) if isinstance(statement, Choice) else ()


def weighing(total: Store, term: Node) -> Iterator[Step]:
    """Add a term as a run does: once the total is -inf or NaN, nothing later counts."""
    if term is not real(0):
        yield Write(total, (), select(read(total).equals(-INF), -INF, read(total) + term))
