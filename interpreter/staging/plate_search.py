"""The search for a plate that stands for all the passes of a loop."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

import numpy as np

from ...stdlib.values import Value
from ..graph.evaluation import computer
from ..graph.nodes import FALSE, TRUE, Axis, Node, constant, index
from ..graph.rewrite import least, substitution
from ..graph.statements import Check, Plate, Statement, statements
from ..graph.symbolic_values import (
    UNBOUNDED,
    MaskedSequence,
    Refusal,
    SymbolicSequence,
    mapped,
    nodes_of,
    unknown,
)
from ..syntax import core_tree
from .branch_merging import merge, truth
from .context import Context, Diverged, Exhausted, Segment
from .induction_variables import Guess, first_guess, is_empty_map, revisions
from .loop_memory import LoopMemory
from .recurrences import eliminate_recurrences
from .symbolic_sequences import as_column, flattened
from .tail_positions import Recurring, exits_of, join
from .variable_names import name_of, name_stores

SHORTEST_PLATE = 3
SHORT = 16
"""A loop of up to so many passes is written out unless it samples or observes."""
MOST_TRIALS = 10
LONGEST_COUNT = 2**25

Environment = dict[core_tree.Expression, Value]
Evaluate = Callable[[core_tree.Expression, Environment], Value]


class _ShortenPlate(BaseException):
    def __init__(self, axis: Axis, passes: int) -> None:
        self.axis, self.passes = axis, passes


class RandomExit(Refusal):
    pass


class NeedsPreparation(Refusal):
    """The outermost plate can be staged once `prepare` has been called before it."""

    def __init__(self, reason: str, prepare: Callable[[], Value]) -> None:
        super().__init__(reason)
        self.prepare = prepare


class PlateSearch:
    def __init__(
        self, context: Context, evaluate: Evaluate, loop: core_tree.Loop, environment: Environment
    ) -> None:
        self.context = context
        self.evaluate = evaluate
        self.loop = loop
        self.environment = environment
        self.why: Refusal | None = None
        """The refusal that kept the loop from being a plate."""

    def _columns(
        self, sources: Sequence[Value]
    ) -> tuple[list[SymbolicSequence], Callable[[Node], Node] | None]:
        if sources and all(type(each) is MaskedSequence for each in sources):
            axis, kept = sources[0].column.axis, sources[0].kept
            masks = {substitution({x.column.axis: index(axis)})(x.kept) for x in sources}
            if len(masks) == len({each.column.size for each in sources}) == 1:
                return [x.column for x in sources], lambda at: substitution({axis: at})(kept)
        columns = [
            each for each in map(partial(as_column, self.context), sources) if each is not None
        ]
        if len(columns) < len(sources):
            raise Refusal("this loop runs over a collection whose shape is random")
        return columns, None

    def _pass(self, state: Sequence[Value], items: Sequence[Value], kept: Node = TRUE) -> Value:
        loop = self.loop
        for (local, _), value in zip((*loop.state, *loop.sources), (*state, *items), strict=True):
            self.environment[local] = value
        body = partial(self.evaluate, loop.body, self.environment)
        return self.context.fork(kept, body, lambda: Recurring(tuple(state)), join)

    def as_plate(
        self, state: Sequence[Value], sources: Sequence[Value], passes: int
    ) -> tuple[Sequence[Value], int] | None:
        """The state after as many passes as go into a plate, and their number."""
        context = self.context
        if context.drawing or context.listing:
            return None
        fillings = [True, False] if any(map(is_empty_map, state)) else [False]
        for filling in fillings:
            undo = context.checkpoint()
            try:
                if done := self._search_after_preparing(state, sources, passes, filling):
                    return done
            except Refusal as refusal:
                if isinstance(refusal, Exhausted | NeedsPreparation):
                    raise
                refusal.position = refusal.position or context.position
                self.why = refusal
            except Diverged:
                pass
            undo()
        return None

    def _search_after_preparing(
        self, state: Sequence[Value], sources: Sequence[Value], passes: int, filling: bool
    ) -> tuple[Sequence[Value], int] | None:
        context = self.context
        while True:
            undo = context.checkpoint()
            try:
                guesses = [first_guess(context, each, filling=filling) for each in state]
                return self._search(guesses, sources, passes)
            except NeedsPreparation as needs:
                if context.plates:
                    raise
                undo()
                needs.prepare()

    def _search(
        self, guesses: list[Guess], sources: Sequence[Value], passes: int
    ) -> tuple[Sequence[Value], int] | None:
        context = self.context
        columns, kept = self._columns(sources)
        for (_, source), items in zip(self.loop.sources, columns, strict=True):
            name_stores(name_of(source), items)
        length = shortest_length(columns)
        axis, own, memory = Axis(passes), len(guesses), LoopMemory(context.memory)
        for _ in range(MOST_TRIALS):
            passes = int(min([passes, *(each.limit for each in guesses)]))
            if passes < SHORTEST_PLATE:
                return None
            axis = axis if axis.size == passes else Axis(passes)
            axes, place = (*context.plates, axis), index(axis)
            undo = context.checkpoint()
            marks = len(context.body), len(context.yields), len(context.predicts)
            given = [each.before(place, axes) for each in guesses]
            context.memory = memory.holding(given[own:])
            try:
                new = self._trial(axis, given[:own], columns, length, kept(place) if kept else TRUE)
            except _ShortenPlate as shorter:
                if shorter.axis is not axis:
                    raise
                passes = shorter.passes
            else:
                if passes <= SHORT and not any(map(_is_random, context.body[marks[0] :])):
                    return None
                for initial in memory.carry_changes(context.memory) if passes > SHORT else ():
                    guesses, given = [*guesses, Guess(context, initial)], [*given, initial]
                new = [*new, *memory.values_in(context.memory)]
                revised = revisions(guesses, given, new)
                if revised is None:
                    if passes > UNBOUNDED / 2:
                        raise Refusal("how many passes it makes is not known")
                    outputs = (*context.yields[marks[1] :], *context.predicts[marks[2] :])
                    lasting = (*new, *(each.item for each in outputs))
                    memory.require_no_other_change(context.memory, lasting)
                    made = constant(passes) if length is None else least(length, constant(passes))
                    last = self._close(axis, guesses, made, marks)
                    context.memory = memory.holding(last[own:])
                    return last[:own], passes
                guesses = revised
            undo()
        raise Refusal("its state keeps changing shape")

    def _trial(
        self,
        axis: Axis,
        state: Sequence[Value],
        columns: list[SymbolicSequence],
        length: Node | None,
        kept: Node,
    ) -> Sequence[Value]:
        """Stage the pass whose number is the counter, and give the state that it recurs with."""
        context, place = self.context, index(axis)
        outer, exits = context.plates, self._exits()
        context.plates = (*outer, axis)
        try:
            with context.given(TRUE if length is None else place < length):
                for node, leaving in exits.items():
                    self.environment[node] = partial(
                        self._watch_exit, axis, len(context.path.tests), leaving
                    )
                outcome = self._pass(state, [each.at(place) for each in columns], kept)
        finally:
            context.plates = outer
            for node in exits:
                self.environment.pop(node, None)
        if type(outcome) is not Recurring:
            raise Refusal("it ends at once")
        return outcome.state

    def _exits(self) -> dict[core_tree.Expression, bool]:
        return exits_of(self.loop.body)

    def _watch_exit(self, axis: Axis, depth: int, leaving: bool, test: Node) -> Node:
        """At an `if` that may end the loop: the plate must stop short of the pass that does."""
        context = self.context
        leaves = context.since(depth) & context.decided(test if leaving else ~test)
        if leaves is not FALSE:
            if not leaves.fixed or leaves.axes - {axis}:
                raise RandomExit("which pass ends it is random")
            for places in _growing_ranges(min(axis.size, LONGEST_COUNT)):
                ends = np.broadcast_to(computer({axis: places}, {})(leaves), places.shape)
                if ends.any():
                    raise _ShortenPlate(axis, int(places[ends.argmax()]))
        return constant(not leaving)

    def _close(
        self, axis: Axis, guesses: list[Guess], made: Node, marks: tuple[int, int, int]
    ) -> list[Value]:
        context = self.context
        body = tuple(context.body[marks[0] :])
        outputs = (context.yields, marks[1]), (context.predicts, marks[2])
        escaping = [
            node
            for segments, mark in outputs
            for each in segments[mark:]
            for node in (each.present, *nodes_of(each.item))
        ]
        for (local, _), guess in zip(self.loop.state, guesses, strict=False):
            for store in guess.recurrences():
                store.name = store.name or name_of(local)
        stores = [store for each in guesses for store in each.recurrences()]
        left, solve = eliminate_recurrences(axis, stores, body, escaping)
        context.body[marks[0] :] = [Plate(context.position, axis, body, tuple(left))]
        for segments, mark in outputs:
            if inside := segments[mark:]:
                item, present, axes = inside[0] if len(inside) == 1 else flattened(inside)
                segments[mark:] = [Segment(mapped(item, solve), solve(present), (axis, *axes))]
        return [each.final(made, (*context.plates, axis), solve) for each in guesses]


class StoppingLoop(PlateSearch):
    """A loop that may end at any pass. Its state also says whether it is still going, and with
    what value it has ended. The rest of the state runs on regardless, and is then unused."""

    def _exits(self) -> dict[core_tree.Expression, bool]:
        return {}

    def _pass(self, state: Sequence[Value], items: Sequence[Value], kept: Node = TRUE) -> Value:
        *inner, going, value = state
        with self.context.given(truth(going)):
            outcome = super()._pass(inner, items)
        if type(outcome) is not Recurring:
            return outcome
        if outcome.again is not TRUE:
            value = merge(truth(going) & ~outcome.again, outcome.value, value)
        return Recurring((*outcome.state, unknown(truth(going) & outcome.again), value))


def shortest_length(columns: Sequence[SymbolicSequence]) -> Node | None:
    return reduce(least, (each.size for each in columns)) if columns else None


def _is_random(statement: Statement) -> bool:
    return any(not isinstance(each, Check | Plate) for each, _ in statements([statement]))


def _growing_ranges(end: int) -> Iterator[np.ndarray]:
    start = 0
    while start < end:
        stop = min(end, 4 * start + 4096)
        yield np.arange(start, stop)
        start = stop
