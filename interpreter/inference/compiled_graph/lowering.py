"""From a graph's factors to the steps that draw and weigh them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from ....stdlib.errors import Unsupported
from ....stdlib.numeric import INF
from ...graph.factors import (
    AnyFactor,
    Factors,
    PlateHeader,
    by_plate,
    flatten,
)
from ...graph.forward_draws import recipe
from ...graph.nodes import TRUE, Node, Recurrence, Store, index, read, real, select
from ...graph.rewrite import NodeArray
from ...graph.statements import (
    Choice,
    DiscreteLaw,
    ScalarLaw,
    TruncatedLaw,
)
from ...llvm.loop_ir import DrawStep, LoopStep, Step, When, Write, nested
from ...llvm.random_variates import can_draw

MOST_NODES = 60_000


class SizeBudget:
    """Counts a node once for each part of the code that works it out."""

    def __init__(self) -> None:
        self.left = MOST_NODES

    def spend(self, nodes: int) -> None:
        self.left -= nodes
        if self.left < 0:
            raise Unsupported("this query has too many separate parts to be worth compiling")


def lower_factors(
    factors: Factors,
    lower: Callable[[AnyFactor], Iterable[Step]],
    loop: Callable[[PlateHeader, list[Step]], Iterable[Step]] | None = None,
    depth: int = 0,
) -> list[Step]:
    """Each factor's steps, inside loops over its plates from `depth` on, which `loop` may make."""
    steps: list[Step] = []
    for plate, group in by_plate(factors, depth):
        if plate is None:
            steps += lower(group[0])
        elif inner := lower_factors(group, lower, loop, depth + 1):
            steps += loop(plate, inner) if loop else [LoopStep(plate.axis, inner)]
    return steps


def recurrence_steps(factor: AnyFactor) -> list[Step]:
    """Work out one pass's entry, if the factor is a recurrence."""
    state = factor.statement
    return [Write(state, state.places, state.step)] if isinstance(state, Recurrence) else []


def guarded(test: Node, steps: Sequence[Step]) -> Sequence[Step]:
    return steps if test is TRUE else [When(test, steps)]


def draw_steps(choice: Choice) -> list[Step]:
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
    return [*lower_factors(flatten(how.steps), simulation_steps), *nested(choice.event, [write])]


def simulation_steps(factor: AnyFactor) -> Sequence[Step]:
    """One pass of a factor in a run of the prior: draw a choice, or advance a recurrence."""
    if isinstance(factor.statement, Choice):
        return guarded(factor.guard, draw_steps(factor.statement))
    return recurrence_steps(factor)


def weight_steps(total: Store, term: Node) -> Iterator[Step]:
    """Add a term as a run does: once the total is -inf or NaN, nothing later counts."""
    if term is not real(0):
        yield Write(total, (), select(read(total).equals(-INF), -INF, read(total) + term))
