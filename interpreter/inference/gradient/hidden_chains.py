"""Summing out a chain of discrete states, as in a hidden Markov model, by the forward algorithm."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from math import log

from ....stdlib.numeric import INF
from ...graph.nodes import NEVER, Node, Read, Store, apply, constant, index, read, select
from ...graph.rewrite import NodeArray, pick, replacement, substitution, vector
from ...graph.statements import Choice
from ...llvm.loop_ir import Buffer, LoopStep, Step, Write, nested


def value_at(choice: Store, place: Node) -> Node:
    return place.equals(1) if choice.kind is bool else place + int(choice.low)


def values_of(choice: Store) -> list[Node]:
    return [value_at(choice, constant(place)) for place in range(int(choice.count))]


def without_nan(weight: Node) -> Node:
    """A log weight with -inf for NaN: where one part of a weight is zero, another may be NaN."""
    return select(weight > -INF, weight, NEVER)


def log_total(weights: Sequence[Node]) -> Node:
    if len(weights) == 2:
        return apply("logaddexp", *weights)
    top = reduce(lambda best, each: select(each > best, each, best), weights)
    return top + apply("log", reduce(Node.__add__, (apply("exp", each - top) for each in weights)))


def previous_state(choice: Choice) -> Node:
    return read(choice, *choice.places[:-1], choice.places[-1] - 1)


class HiddenChain:
    """A choice whose log `weight` in each pass reads its own entry and the one before.

    The weight may also read one `other` discrete value from before the loop, such as a first state,
    for each value of which there is a forward pass.
    """

    def __init__(self, choice: Choice, weight: Node, other: Read | None = None) -> None:
        self.choice, self.weight, self.other = choice, weight, other
        self.states = values_of(choice)
        given: list[dict[Node, Node]] = (
            [{other: value} for value in values_of(other.store)] if other is not None else [{}]
        )
        self.forward = [[Buffer(float, choice.shape) for _ in self.states] for _ in given]
        """The log weight of all paths to each state."""
        writes = [
            Write(cell, choice.places, self._arriving(replacement(known)(weight), cells, state))
            for known, cells in zip(given, self.forward, strict=True)
            for cell, state in zip(cells, self.states, strict=True)
        ]
        self.definitions = nested(choice.plates, writes)
        self.total = log_total(self._paths(constant(choice.shape[-1] - 1)))

    def _moving(self, weight: Node, before: Node, after: Node) -> Node:
        known = {previous_state(self.choice): before, self.choice.entry: after}
        return without_nan(replacement(known)(weight))

    def _arriving(self, weight: Node, cells: list[Buffer], state: Node) -> Node:
        *outer, place = self.choice.places
        # The first pass uses no state before it, so all share its weight.
        reached = (
            select(place.equals(0), -log(len(cells)), read(x, *outer, place - 1)) for x in cells
        )
        pairs = zip(reached, self.states, strict=True)
        return without_nan(
            log_total([x + self._moving(weight, before, state) for x, before in pairs])
        )

    def _paths(self, place: Node) -> list[Node]:
        which: Node = constant(0)
        if (other := self.other) is not None:
            which = apply("int", other) - (0 if other.kind is bool else int(other.low))
        outer = self.choice.places[:-1]
        columns = zip(*self.forward, strict=True)
        return [pick(which, [read(cell, *outer, place) for cell in cells]) for cells in columns]

    def redraws(self, draw: Callable[[Choice, NodeArray], list[Step]]) -> Sequence[Step]:
        """Draw the states again, last first."""
        choice = self.choice
        *outer, axis = choice.plates
        onward, last = substitution({axis: index(axis) + 1}), index(axis).equals(axis.size - 1)
        weights = [
            paths + select(last, 0.0, onward(self._moving(self.weight, state, choice.entry)))
            for paths, state in zip(self._paths(index(axis)), self.states, strict=True)
        ]
        chances = vector([apply("exp", each - log_total(weights)) for each in weights])
        return nested(outer, [LoopStep(axis, draw(choice, chances), reverse=True)])
