"""Staging a loop: as one plate where all its passes are alike, and otherwise pass by pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

from ...stdlib.values import Value, is_lazy, sequence_of
from ..graph.nodes import ONE, TRUE, Node, constant
from ..graph.symbolic_values import (
    UNBOUNDED,
    GuardedUnion,
    MaskedMap,
    Staged,
    SymbolicSequence,
)
from .branch_merging import merge, truth
from .context import Diverged, Exhausted
from .plate_search import (
    SHORT,
    SHORTEST_PLATE,
    PlateSearch,
    RandomExit,
    StoppingLoop,
    shortest_length,
)
from .rules.masked_maps import sequence_in
from .rules.sequences import dropped
from .symbolic_sequences import as_column, items_of
from .tail_positions import Recurring, join


class LoopStager(PlateSearch):
    def stage(self, state: Sequence[Value], sources: Sequence[Value]) -> Value:
        context = self.context
        sources = [sequence_in(each) if type(each) is MaskedMap else each for each in sources]
        for at, source in enumerate(sources):
            if type(source) is GuardedUnion and as_column(context, source) is None:
                return context.cases(source, partial(self._with_source, state, sources, at))
        sources = self._truncate_lazy(sources)
        kept = None
        if sources and not any(isinstance(each, Staged) for each in sources):
            rows = [items_of(context, each) for each in sources]
            length: Node | None = constant(min(map(len, rows)))
            lookups: list[Callable[[int], Value]] = [each.__getitem__ for each in rows]
        else:
            columns, kept = self._columns(sources)
            length, lookups = shortest_length(columns), [each.at for each in columns]
        most = UNBOUNDED if length is None else int(length.high)
        first_try = self.why is None
        may_be_plate = most >= SHORTEST_PLATE and not context.unrolls
        done = self.as_plate(state, sources, most) if may_be_plate else None
        if isinstance(self.why, RandomExit) and not done and SHORT < most < UNBOUNDED and not kept:
            stopping = StoppingLoop(context, self.evaluate, self.loop, self.environment)
            if done := stopping.as_plate([*state, True, None], sources, most):
                *last, going, value = done[0]
                rest = partial(self._finish, last, done[1], lookups, length, kept)
                return context.fork(truth(going), rest, lambda: value)
        if (
            self.why
            and first_try
            and not done
            and not kept
            and (length is None or length.low > SHORT)
        ):
            # The first pass may be the odd one: it fills a mem table, say, or starts from nil.
            undo = context.checkpoint()
            outcome = self._pass(state, [each(0) for each in lookups])
            if type(outcome) is Recurring and outcome.again is TRUE:
                return self.stage(
                    outcome.state, [dropped(each, ONE) for each in self._columns(sources)[0]]
                )
            undo()
        return self._finish(*(done or (state, 0)), lookups, length, kept)

    def _with_source(
        self, state: Sequence[Value], sources: Sequence[Value], at: int, source: Value
    ) -> Value:
        return self.stage(state, [*sources[:at], source, *sources[at + 1 :]])

    def _truncate_lazy(self, sources: Sequence[Value]) -> list[Value]:
        """Lazy sources, which may be endless, read only as far as the others go."""
        context, limit = self.context, UNBOUNDED
        for each in sources:
            if type(each) is SymbolicSequence:
                limit = min(limit, each.axis.size)
            elif not isinstance(each, Staged) and not is_lazy(each):
                limit = min(limit, len(items_of(context, each)))
        if limit == UNBOUNDED:
            return [*sources]
        return [
            context.kept(("cut", limit), each, partial(context.run, _first_items, each, limit))
            if is_lazy(each)
            else each
            for each in sources
        ]

    def _exit_value(self, state: Sequence[Value]) -> Value:
        for (local, _), value in zip(self.loop.state, state, strict=True):
            self.environment[local] = value
        return self.evaluate(self.loop.done, self.environment)

    def _finish(
        self,
        state: Sequence[Value],
        start: int,
        lookups: Sequence[Callable[[int], Value]],
        length: Node | None,
        kept: Callable[[Node], Node] | None = None,
    ) -> Value:
        """Write out the passes from `start` on."""
        context, outer = self.context, self.context.path
        early: list[tuple[Node, Value]] = []
        steps = context.steps
        try:
            for at in range(start, UNBOUNDED):
                context.spend(0.5)
                if at == start + SHORT and length is not None:
                    self._require_budget((steps - context.steps) / SHORT * (length.high - at))
                outcome = context.fork(
                    TRUE if length is None else length > at,
                    partial(self._known_pass, state, lookups, kept, at),
                    partial(self._exit_value, state),
                    join,
                )
                if type(outcome) is not Recurring:
                    break
                if outcome.again is not TRUE:
                    early.append((outcome.again, outcome.value))
                    context.assume(outcome.again)
                state = outcome.state
        except Diverged:
            if not early:
                raise
            outcome = early.pop()[1]
        finally:
            context.path = outer
        for again, value in reversed(early):
            outcome = merge(again, outcome, value)
        return outcome

    def _known_pass(
        self,
        state: Sequence[Value],
        lookups: Sequence[Callable[[int], Value]],
        kept: Callable[[Node], Node] | None,
        at: int,
    ) -> Value:
        return self._pass(
            state, [each(at) for each in lookups], kept(constant(at)) if kept else TRUE
        )

    def _require_budget(self, steps: float) -> None:
        if steps > self.context.steps:
            refusal = Exhausted(
                f"this loop is too long to write out, and {self.why or 'is no plate'}"
            )
            refusal.position = self.why.position if self.why else None
            raise refusal


def _first_items(sequence: Value, count: int) -> Value:
    return sequence_of(tuple(islice(sequence, count)))
