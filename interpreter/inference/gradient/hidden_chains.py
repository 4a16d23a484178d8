"""Summing out a chain of discrete states, as in a hidden Markov model, from its last pass back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

from ....stdlib.numeric import INF
from ...graph.densities import log_density
from ...graph.nodes import NEVER, ZERO, Constant, Node, Store, apply, constant, read, select
from ...graph.rewrite import NodeArray, pick, random_reads, replacement, vector
from ...graph.statements import Choice, DiscreteLaw
from ...llvm.loop_ir import Buffer, DrawStep, LoopStep, Step, Write, nested
from .chain_states import Assignment, ChainStates, assignments
from .reverse_mode import Frozen


def without_nan(weight: Node) -> Node:
    """A log weight with -inf for NaN: where one part of a weight is zero, another may be NaN."""
    return select(weight > -INF, weight, NEVER)


def log_total(weights: Sequence[Node]) -> Node:
    if len(weights) == 2:
        return apply("logaddexp", *weights)
    top = reduce(lambda best, each: select(each > best, each, best), weights)
    return top + apply("log", reduce(Node.__add__, (apply("exp", each - top) for each in weights)))


class HiddenChain:
    """The sum over all the paths of a chain, and steps that draw one path.

    If passes after the first read a choice from before the loop, each of its values has messages
    of its own.
    """

    def __init__(self, chain: ChainStates) -> None:
        self.chain = chain
        later = random_reads(map(chain.later, (chain.weight, *chain.carried.values())))
        self.others = [each for each in chain.others if each in later]
        kind = _ScaledMessages if _allows_every_move(chain) else _LogMessages
        self.messages = [kind(chain.choices[0], _moves(chain, x)) for x in assignments(self.others)]
        self.definitions = [step for each in self.messages for step in each.steps]
        paths = (chain.first(self._onward(move)) for move in chain.leaving(chain.states[0]))
        self.total = log_total([*paths]) + self._picked([x.log_scale for x in self.messages])

    def _picked(self, options: list[Node]) -> Node:
        place: Node = ZERO
        for other in self.others:
            low = 0 if other.kind is bool else int(other.low)
            place = place * int(other.store.count) + (apply("int", other) - low)
        return pick(place, options)

    def _onward(self, move: Assignment) -> Node:
        """The log weight of a move, with that of all paths on from it."""
        place = self.chain.reached(move)
        rest = self._picked([pick(place, each.log_next) for each in self.messages])
        return without_nan(replacement(move)(self.chain.weight) + rest)

    def redraws(self) -> Sequence[Step]:
        chain, place = self.chain, Buffer(int)
        weights = [*map(self._onward, chain.moves)]
        chances = vector([apply("exp", each - log_total(weights)) for each in weights])
        steps: list[Step] = [DrawStep(place, (), DiscreteLaw(chances))]
        for choice in chain.choices:
            value = pick(read(place), [move[choice.entry] for move in chain.moves])
            steps.append(Write(choice, choice.places, value))
        steps += (Write(store, store.places, step) for store, step in chain.steps.items())
        return nested(chain.plates, steps)


class _Move(NamedTuple):
    log_weight: Node
    reached: Node
    """The number of the next state."""


def _moves(chain: ChainStates, given: Assignment) -> list[list[_Move]]:
    """For each state, the moves from it."""
    weight = chain.later(chain.weight)
    return [
        [
            _Move(replacement(move | given)(weight), chain.later(chain.reached(move | given)))
            for move in chain.leaving(state)
        ]
        for state in chain.states
    ]


def _allows_every_move(chain: ChainStates) -> bool:
    """Whether any state can follow any other, so that no path has to keep a minute weight."""
    priors = [chain.later(log_density(each.law, each.entry)) for each in chain.choices]

    def is_open(prior: Node) -> bool:
        return not (prior.axes - set(chain.plates[:-1])) and (
            prior.value > -INF if type(prior) is Constant else not prior.fixed
        )

    return all(
        {
            chain.later(chain.reached(move))
            for move in chain.leaving(state)
            if all(map(is_open, map(replacement(move), priors)))
        }.issuperset(map(constant, range(len(chain.states))))
        for state in chain.states
    )


class _LogMessages:
    """For each pass and each state before it, the weight of all paths on from there."""

    steps: Sequence[Step]
    log_next: list[Node]
    """The logs of the next pass's messages, but for a term that they share."""
    log_scale: Node = constant(0.0)
    """That term, in the first pass."""

    def __init__(self, choice: Choice, moves: list[list[_Move]]) -> None:
        cells = [Buffer(float, choice.shape) for _ in moves]
        self.log_next = [_in_next_pass(choice, each, 0.0) for each in cells]
        totals = (
            log_total([without_nan(x) + pick(place, self.log_next) for x, place in row])
            for row in moves
        )
        self.steps = _backwards(choice, dict(zip(cells, map(without_nan, totals), strict=True)))


class _ScaledMessages(_LogMessages):
    """Plain weights, so that every `exp` and `log` is outside the scan, in vectors."""

    def __init__(self, choice: Choice, moves: list[list[_Move]]) -> None:
        places, shape, axis = choice.places, choice.shape, choice.plates[-1]
        top, shrink = Frozen(float, shape), Frozen(float, shape)
        logs = [without_nan(each.log_weight) for row in moves for each in row]
        filled: dict[Store, Node] = {top: reduce(partial(apply, "max"), logs)}
        filled |= {Buffer(float, shape): apply("exp", x - read(top, *places)) for x in logs}
        chances = iter([read(each, *places) for each in filled][1:])
        cells = [Buffer(float, shape) for _ in moves]
        rest = [_in_next_pass(choice, x, 1.0) * _in_next_pass(choice, shrink, 1.0) for x in cells]
        scanned: dict[Store, Node] = {
            cell: reduce(Node.__add__, (next(chances) * pick(x.reached, rest) for x in row))
            for cell, row in zip(cells, moves, strict=True)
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
