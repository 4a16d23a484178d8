"""The states of a hidden chain: all that one pass of a loop leaves for the next.

A state may be the last choice itself, or a recurrence that choices step, as in "stay or switch".
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod

import numpy as np

from ...graph.densities import log_density
from ...graph.evaluation import LARGEST_TABLE, computer, grid, in_order
from ...graph.nodes import (
    FALSE,
    NEVER,
    ZERO,
    Axis,
    Constant,
    Node,
    Read,
    Recurrence,
    Store,
    all_of,
    constant,
    read,
    select,
)
from ...graph.rewrite import random_reads, replacement, substitution
from ...graph.statements import Choice

MOST_MOVES = 128
"""A chain is summed out if a pass has no more moves to weigh, over all its states."""

Assignment = dict[Node, Node]
State = tuple[Constant, ...]


def value_at(choice: Store, place: Node) -> Node:
    return place.equals(1) if choice.kind is bool else place + int(choice.low)


def values_of(choice: Store) -> list[Node]:
    return [value_at(choice, constant(place)) for place in range(int(choice.count))]


def assignments(entries: Sequence[Read]) -> list[Assignment]:
    """Every way of giving values to some discrete entries, with the last changing fastest."""
    ways = product(*(values_of(each.store) for each in entries))
    return [dict(zip(entries, values, strict=True)) for values in ways]


def previous_entry(store: Choice | Recurrence) -> Node:
    return read(store, *store.places[:-1], store.places[-1] - 1)


class ChainStates:
    """Choices of one plate, and the recurrences that they step. In each pass the log `weight` and
    the `steps` read those choices, the entries before, and perhaps some `others` from before the
    loop. A move gives a value to each of the choices."""

    def __init__(
        self,
        choices: Sequence[Choice],
        steps: Mapping[Recurrence, Node],
        weight: Node,
        others: Sequence[Read],
    ) -> None:
        self.choices, self.steps, self.weight, self.others = choices, steps, weight, others
        self.plates = choices[0].plates
        self.is_first = choices[0].places[-1].equals(0)
        reads = set[Node](random_reads([weight, *steps.values()]))
        made: dict[Choice | Recurrence, Node] = {each: each.entry for each in choices}
        made.update(steps.items())
        self.carried = {previous_entry(x): made[x] for x in made if previous_entry(x) in reads}
        """For each entry that the next pass reads, what this pass makes it."""
        self.moves: list[Assignment] = []
        self.states: list[State] = []

    def later(self, node: Node) -> Node:
        """A node as it is after the first pass."""
        return replacement({self.is_first: FALSE})(node)

    def first(self, node: Node) -> Node:
        return substitution({self.plates[-1]: 0})(node)

    def leaving(self, state: State) -> list[Assignment]:
        """Each move from a state."""
        before: Assignment = dict(zip(self.carried, state, strict=True))
        return [before | move for move in self.moves]

    def reached(self, move: Assignment) -> Node:
        """The number of the state that a move leads to."""
        values = [*map(replacement(move), self.carried.values())]
        place: Node = ZERO
        for at, state in enumerate(self.states):
            place = select(all_of(map(Node.equals, values, state)), at, place)
        return place

    def explore(self) -> bool:
        """List the moves and the states that they can reach, and say whether those are few."""
        count = prod(each.count for each in self.choices)
        if not 1 < count * prod(each.store.count for each in self.others) <= MOST_MOVES:
            return False
        self.moves = assignments(random_reads(each.entry for each in self.choices))
        priors = [select(x.guard, log_density(x.law, x.entry), 0.0) for x in self.choices]
        parts = *self.carried.values(), *priors
        later = [*map(self.later, parts)]
        lasting = set(random_reads([self.later(self.weight), *later]))
        count *= prod(each.store.count for each in self.others if each in lasting)
        befores, seen = assignments(self.others), set[State]()
        pending = [
            [self.first(replacement(move | before)(x)) for x in parts]
            for move, before in product(self.moves, befores)
        ]
        while pending:
            nodes = pending.pop()
            values, priors = nodes[: len(self.carried)], nodes[len(self.carried) :]
            if NEVER in priors:
                continue
            if not _can_list(values):
                return False
            for state in _listed(values):
                if state not in seen:
                    seen.add(state)
                    if len(seen) * count > MOST_MOVES:
                        return False
                    for move, before in product(self.leaving(state), befores):
                        pending.append([*map(replacement(move | before), later)])
        self.states = sorted(seen, key=lambda state: [each.value for each in state])
        # NaN is no state, since nothing equals it.
        return bool(seen) and all(x.value == x.value for state in seen for x in state)


def _axes_of(nodes: Sequence[Node]) -> tuple[Axis, ...]:
    return in_order(frozenset[Axis]().union(*(each.axes for each in nodes)))


def _can_list(nodes: Sequence[Node]) -> bool:
    passes = prod(axis.size for axis in _axes_of(nodes))
    return all(each.fixed for each in nodes) and passes <= LARGEST_TABLE


def _listed(nodes: Sequence[Node]) -> Iterator[State]:
    """The values that some fixed nodes take together."""
    columns = np.broadcast_arrays(*map(computer(grid(_axes_of(nodes)), {}), nodes))
    for values in set(zip(*(each.ravel().tolist() for each in columns), strict=True)):
        yield tuple(map(constant, values))
