"""Markov blankets: which passes of which factors read each entry of a choice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ...graph.evaluation import computer, grid, in_order, tabulator
from ...graph.factors import (
    CALL_OPERATIONS,
    AnyFactor,
    Factors,
    GraphFactor,
    count_operations,
    of_kind,
    reader_index,
)
from ...graph.nodes import ZERO, Axis, Data, Node, Read, Recurrence, Store, apply, index, read
from ...graph.rewrite import counters, random_nodes, shifted_counter, stores_read, substitution
from ...graph.statements import Choice
from ...llvm import Ints
from ...llvm.loop_ir import Buffer, LoopStep, Step, nested, rewritten_steps
from .lowering import SizeBudget

MOST_PAIRS = 5_000_000
DENSE = 0.4
"""To read so great a share of the passes, it is quicker to run through them all."""


@dataclass(frozen=True, eq=False)
class DependentPasses:
    """The passes of some plates that each entry of a choice touches.

    `pairs` is sorted, and holds entry * passes + pass. It is None for every pass.
    """

    axes: tuple[Axis, ...]
    entries: int = 1
    pairs: Ints | None = None

    @property
    def passes(self) -> int:
        return prod(axis.size for axis in self.axes)

    def outermost(self) -> DependentPasses:
        """The passes of the first plate that hold any of these."""
        inner = self.passes // self.axes[0].size
        pairs = None if self.pairs is None else distinct(self.pairs // inner)
        return DependentPasses(self.axes[:1], self.entries, pairs)

    def __or__(self, other: DependentPasses) -> DependentPasses:
        if self.pairs is None or other.pairs is None:
            return replace(self, pairs=None)
        return replace(self, pairs=distinct(np.concatenate([self.pairs, other.pairs])))

    def over(self, entry: Node, body: Sequence[Step]) -> Sequence[Step]:
        """Run some steps for each pass that an entry touches, in order."""
        if self.pairs is None:
            return nested(self.axes, body)
        owners, passes = np.divmod(self.pairs, self.passes)
        if np.array_equal(owners, np.arange(self.entries)) and np.array_equal(owners, passes):
            return rewritten_steps(body, substitution(counters(self.axes, entry)))
        axis = Axis(len(passes))
        tables = np.unravel_index(passes, [each.size for each in self.axes])
        places = {
            at: read(Data(table), index(axis)) for at, table in zip(self.axes, tables, strict=True)
        }
        # Tabulating puts the data in the order that the loop reads them.
        body = rewritten_steps(rewritten_steps(body, substitution(places)), tabulator())
        edges = Data(owners.searchsorted(np.arange(self.entries + 1)))
        start, stop = read(edges, entry), read(edges, entry + 1)
        return [LoopStep(axis, body, start=start, stop=stop, typical=len(passes) / self.entries)]


LAST_CHANGE = Buffer(int)
"""The last pass in which a move has changed a recurrence, or else the pass of the entry moved."""
LAST_SCORED = Buffer(int)
"""That of the proposal. Undoing it may not change the same entries, as some are never used."""


@dataclass(frozen=True, eq=False)
class ScanWindow(DependentPasses):
    """The passes of a scan from an entry's own until its effect has died away.

    Nothing in the scan looks back further than `lag` at what the entry changes.
    """

    lag: int = 0
    typical: float = 2
    last: Buffer = LAST_SCORED

    def first(self, entry: Node) -> Node:
        return apply("floordiv", entry, self.entries // self.axes[0].size)

    def over(self, entry: Node, body: Sequence[Step]) -> Sequence[Step]:
        axis, body = self.axes[0], nested(self.axes[1:], body)
        stop = apply("min", read(self.last) + (self.lag + 1), axis.size)
        return [LoopStep(axis, body, start=self.first(entry), stop=stop, typical=self.typical)]


def distinct(numbers: Ints) -> Ints:
    """As `np.unique`, which hashes, and is many times slower on numbers that are nearly sorted."""
    numbers = np.sort(numbers, axis=None, kind="stable")
    return numbers.compress(np.diff(numbers, prepend=-1) != 0)


@dataclass
class MarkovBlanket:
    """What may change with one entry of a choice.

    The choice's own term is left out, unless `covers_own`. `switched` are the choices that it may
    turn on or off, and `states` the recurrences that it feeds.
    """

    reaches: dict[AnyFactor, DependentPasses]
    covers_own: bool
    switched: dict[Choice, GraphFactor[Choice]]
    states: set[Recurrence]
    window: ScanWindow | None = None

    def groups(self) -> list[tuple[DependentPasses, tuple[AnyFactor, ...]]]:
        """The factors, gathered into those that one loop can cover."""
        groups: dict[object, tuple[DependentPasses, list[AnyFactor]]] = {}
        for factor, reach in self.reaches.items():
            key = type(reach), reach.axes, None if reach.pairs is None else reach.pairs.tobytes()
            groups.setdefault(key, (reach, []))[1].append(factor)
        return [(reach, tuple(members)) for reach, members in groups.values()]


def lag_of(node: Read, axis: Axis) -> int:
    """How many passes back a read looks, or all of them if that is not a constant."""
    counter, shift = shifted_counter(node.operands[0] if node.operands else ZERO)
    return -shift if counter is axis and shift <= 0 else axis.size


class BlanketFinder:
    def __init__(self, factors: Factors) -> None:
        self._weighed = [each for each in factors if not isinstance(each.statement, Recurrence)]
        self.priors = {each.statement: each for each in of_kind(factors, Choice)}
        budget = SizeBudget()
        for factor in self._weighed:
            budget.spend(len(factor.random_nodes))
        self._reads = reader_index(self._weighed)
        self._feeds = reader_index(of_kind(factors, Recurrence))
        self._guards: defaultdict[Store, list[Choice]] = defaultdict(list)
        for choice in self.priors:
            for store in stores_read([choice.guard]):
                self._guards[store].append(choice)

    def blanket_runs(self, blankets: Sequence[MarkovBlanket]) -> list[float]:
        """For each choice, the work of scoring every entry's blanket once, in whole runs."""
        runs, whole = [], CALL_OPERATIONS + count_operations(self._weighed)
        for prior, blanket in zip(self.priors.values(), blankets, strict=True):
            times = [1.0]
            for reach in blanket.reaches.values():
                times.append(
                    prior.passes if reach.pairs is None else len(reach.pairs) / reach.passes
                )
                if isinstance(reach, ScanWindow):
                    times[-1] *= min(reach.typical / reach.axes[0].size, 1)
            operations = count_operations([prior, *blanket.reaches], times)
            runs.append((prior.passes * CALL_OPERATIONS + operations) / whole)
        return runs

    def whole(self) -> MarkovBlanket:
        return MarkovBlanket(
            {each: DependentPasses(each.axes) for each in self._weighed}, True, {}, set()
        )

    def of(self, choice: Choice) -> MarkovBlanket:
        # A recurrence has no guard, so it also follows a choice that is switched on.
        states: set[Recurrence] = set()
        switched: set[Choice] = set()
        pending: list[Choice | Recurrence] = [choice]
        while pending:
            cause = pending.pop()
            pending += (
                fed := {each.statement for each in of_kind(self._feeds[cause], Recurrence)} - states
            )
            states |= fed
            if cause is choice or isinstance(cause, Recurrence):
                pending += (guarded := set(self._guards[cause]) - switched)
                switched |= guarded
        prior = self.priors[choice]
        reaches = {
            factor: self._reach(choice, factor, reads)
            for factor, reads in self._reads[choice].items()
        }
        for state in states:
            reaches |= {factor: DependentPasses(factor.axes) for factor in self._reads[state]}
        if window := self._window(choice, states, switched):
            inside = (each for each in (*reaches, prior) if each.axes[:1] == window.axes)
            reaches |= {each: replace(window, axes=each.axes) for each in inside}
        own = reaches.pop(prior, None)
        covers_own = own is not None and own.pairs is None and bool(choice.plates)
        if own and covers_own:
            reaches[prior] = own
        elif own and own.pairs is not None and (others := own.pairs % (own.passes + 1) != 0).any():
            reaches[prior] = replace(own, pairs=own.pairs[others])
        reaches = {each: reaches[each] for each in sorted(reaches, key=lambda each: each.order)}
        switches = {
            each.statement: each for each in of_kind(reaches, Choice) if each.statement in switched
        }
        return MarkovBlanket(reaches, covers_own, switches, states, window)

    def _window(
        self, choice: Choice, states: set[Recurrence], switched: set[Choice]
    ) -> ScanWindow | None:
        scan = choice.plates[:1]
        if not (inside := [state for state in states if state.axes[:1] == scan]):
            return None
        nodes = random_nodes([state.step for state in inside])
        stepping = [node for node in nodes if type(node) is Read]
        direct = [node for node in stepping if node.store is choice or node.store in states]
        for store in (choice, *states):
            for factor, reads in self._reads[store].items():
                direct += reads if factor.axes[:1] == scan else ()
        fresh = [node for node in stepping if node.store in switched]
        lag = sum(
            max((lag_of(node, scan[0]) for node in reads), default=0) for reads in (direct, fresh)
        )
        if lag >= scan[0].size:
            return None
        typical = scan[0].size / 2 if any(state.kind is float for state in inside) else 2
        return ScanWindow(scan, prod(axis.size for axis in choice.plates), None, lag, typical)

    def _reach(self, choice: Choice, factor: AnyFactor, reads: Iterable[Read]) -> DependentPasses:
        everything = DependentPasses(factor.axes)
        shape = choice.shape[: len(choice.plates)]
        found = []
        for node in reads:
            indices = node.operands[: len(shape)]
            inner = frozenset().union(*(each.axes for each in indices)) - set(everything.axes)
            axes = (*everything.axes, *in_order(inner))
            known = shape and all(each.fixed for each in indices)
            if not known or prod(axis.size for axis in axes) > MOST_PAIRS:
                return everything
            value = computer(grid(axes), {})
            entries = np.ravel_multi_index([*map(value, indices)], shape, mode="clip")
            entries = np.broadcast_to(entries, [axis.size for axis in axes])
            passes = everything.passes
            found.append(
                (entries.reshape(passes, -1) * passes + np.arange(passes)[:, None]).ravel()
            )
        pairs = distinct(np.concatenate(found))
        dense = (
            len(pairs) > DENSE * prod(shape) * everything.passes and factor.statement is not choice
        )
        return (
            everything
            if dense or not everything.axes
            else DependentPasses(everything.axes, prod(shape), pairs)
        )
