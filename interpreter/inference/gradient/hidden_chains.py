"""Summing out a chain of discrete states, as in a hidden Markov model, from its last pass back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce

from ....stdlib.numeric import INF
from ...graph.densities import log_density
from ...graph.nodes import FALSE, NEVER, Constant, Node, Read, Store, apply, constant, read, select
from ...graph.rewrite import NodeArray, pick, random_reads, replacement, substitution, vector
from ...graph.statements import Choice
from ...llvm.loop_ir import Buffer, LoopStep, Step, Write, nested
from .reverse_mode import Frozen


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

    The weight may also read one `other` discrete value from before the loop, such as a first state.
    If passes after the first read it, each of its values has messages of its own.
    """

    def __init__(self, choice: Choice, weight: Node, other: Read | None = None) -> None:
        self.choice, self.weight, self.states = choice, weight, values_of(choice)
        axis = choice.plates[-1]
        later = _after_first_pass(choice, weight)
        self.other = other if other in random_reads([later]) else None
        given: list[dict[Node, Node]] = [{}]
        if self.other is not None:
            given = [{self.other: value} for value in values_of(self.other.store)]
        kind = _ScaledMessages if _allows_every_move(choice) else _LogMessages
        self.messages = [kind(choice, _moves(choice, replacement(x)(later))) for x in given]
        self.definitions = [step for each in self.messages for step in each.steps]
        first = replacement({previous_state(choice): self.states[0]})(weight)
        paths = map(substitution({axis: 0}), self._onward(first))
        self.total = log_total([*paths]) + self._picked([x.log_scale for x in self.messages])

    def _picked(self, options: list[Node]) -> Node:
        if (other := self.other) is None:
            return options[0]
        return pick(apply("int", other) - (0 if other.kind is bool else int(other.low)), options)

    def _onward(self, weight: Node) -> list[Node]:
        """The log weight of each state in a pass, with that of all paths on from it."""
        columns = zip(*(each.log_next for each in self.messages), strict=True)
        return [
            without_nan(replacement({self.choice.entry: state})(weight) + self._picked([*rest]))
            for state, rest in zip(self.states, columns, strict=True)
        ]

    def redraws(self, draw: Callable[[Choice, NodeArray], list[Step]]) -> Sequence[Step]:
        weights = self._onward(self.weight)
        chances = vector([apply("exp", each - log_total(weights)) for each in weights])
        return nested(self.choice.plates, draw(self.choice, chances))


def _after_first_pass(choice: Choice, node: Node) -> Node:
    return replacement({choice.places[-1].equals(0): FALSE})(node)


def _moves(choice: Choice, weight: Node) -> list[list[Node]]:
    """A log weight for each state before, and each state after."""
    states, before = values_of(choice), previous_state(choice)
    return [[replacement({before: x, choice.entry: y})(weight) for y in states] for x in states]


def _allows_every_move(choice: Choice) -> bool:
    """Whether any state can follow any other, so that no path has to keep a minute weight."""
    moves = _moves(choice, _after_first_pass(choice, log_density(choice.law, choice.entry)))
    return all(
        not (each.axes - set(choice.plates[:-1]))
        and (each.value > -INF if type(each) is Constant else not each.fixed)
        for row in moves
        for each in row
    )


class _LogMessages:
    """For each pass and each state before it, the weight of all paths on from there."""

    steps: Sequence[Step]
    log_next: list[Node]
    """The logs of the next pass's messages, but for a term that they share."""
    log_scale: Node = constant(0.0)
    """That term, in the first pass."""

    def __init__(self, choice: Choice, moves: list[list[Node]]) -> None:
        cells = [Buffer(float, choice.shape) for _ in moves]
        self.log_next = [_in_next_pass(choice, each, 0.0) for each in cells]
        totals = (
            log_total([without_nan(x) + y for x, y in zip(row, self.log_next, strict=True)])
            for row in moves
        )
        self.steps = _backwards(choice, dict(zip(cells, map(without_nan, totals), strict=True)))


class _ScaledMessages(_LogMessages):
    """Plain weights, so that every `exp` and `log` is outside the scan, in vectors."""

    def __init__(self, choice: Choice, moves: list[list[Node]]) -> None:
        places, shape, axis = choice.places, choice.shape, choice.plates[-1]
        top, shrink = Frozen(float, shape), Frozen(float, shape)
        logs = [without_nan(each) for row in moves for each in row]
        filled: dict[Store, Node] = {top: reduce(partial(apply, "max"), logs)}
        filled |= {Buffer(float, shape): apply("exp", x - read(top, *places)) for x in logs}
        chances = iter([read(each, *places) for each in filled][1:])
        cells = [Buffer(float, shape) for _ in moves]
        rest = [_in_next_pass(choice, x, 1.0) * _in_next_pass(choice, shrink, 1.0) for x in cells]
        scanned: dict[Store, Node] = {
            cell: reduce(Node.__add__, (next(chances) * each for each in rest)) for cell in cells
        }
        scanned[shrink] = 1.0 / reduce(Node.__add__, (read(each, *places) for each in cells))
        writes = [Write(cell, places, value) for cell, value in filled.items()]
        self.steps = [*nested(choice.plates, writes), *_backwards(choice, scanned)]
        self.log_next = [apply("log", each) for each in rest]
        scales = read(top, *places) - apply("log", read(shrink, *places))
        self.log_scale = NodeArray(select(places[-1].equals(0), 0.0, scales), (axis,)).total()


def _in_next_pass(choice: Choice, cell: Store, beyond: float) -> Node:
    *outer, place = choice.places
    return select(place.equals(choice.shape[-1] - 1), beyond, read(cell, *outer, place + 1))


def _backwards(choice: Choice, values: Mapping[Store, Node]) -> Sequence[Step]:
    *outer, axis = choice.plates
    writes = [Write(cell, choice.places, value) for cell, value in values.items()]
    return nested(outer, [LoopStep(axis, writes, reverse=True)])
