"""Calls that are made once for each different row of arguments: inner queries, and `mem`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import repeat

import numpy as np

from ....stdlib.errors import Unsupported
from ....stdlib.run_state import Run
from ....stdlib.values import Value
from .columns import Column, Composite, Rows, distinct_rows, encode, leaves_of, map_leaves, moved
from .inner_answers import InnerAnswers
from .lockstep import Lockstep, NoRuns


class BatchedCalls(Lockstep):
    """A call is a composite of a callee and its arguments, and `make` makes it in the lanes."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.answers: dict[Hashable, InnerAnswers] = {}
        self.remembered: dict[Hashable, dict[Hashable, Value]] = {}
        self.events = 0
        """How many choices, weights and predicts the query in hand has had."""

    def _rows_of(self, call: Composite) -> tuple[Rows, Rows, Callable[[Rows], Iterable[Hashable]]]:
        """A lane for each different call, each lane's number among those, and their keys."""
        lanes, leaves = self.lanes, [*leaves_of(call)]

        def keys_at(rows: Rows) -> Iterable[Hashable]:
            parts = (
                map(self.keys.of, each.decoded(each.codes_in(lanes)[rows]))
                if type(each) is Column
                else repeat(self.keys.of(each))
                for each in leaves
            )
            self.calls_left -= len(rows)
            return zip(repeat(None, len(rows)), *parts, strict=False)

        return *distinct_rows(lanes, [each for each in leaves if type(each) is Column]), keys_at

    @contextmanager
    def _apart(self, call: Composite, rows: Rows) -> Iterator[tuple[Value, ...]]:
        """New lanes for some rows of a call. Gives the call's parts in them."""
        outer = self.lanes, self.events, self.fewest_pooled
        start, self.fewest_pooled = self.begin(len(rows)), 0
        try:
            yield moved(call, outer[0], rows, start).parts
        except NoRuns:
            raise Unsupported("an inner query has no possible run") from None
        self.lanes, self.events, self.fewest_pooled = outer

    def answer_of(self, call: Composite, make: Callable[..., Value]) -> Value:
        """The column of an inner query's answers. It is run for the rows that are new."""
        rows, ranks, keys_at = self._rows_of(call)
        answers = self.answers.setdefault(map_leaves(lambda _: None, call), InnerAnswers())
        found = answers.rows_of(keys_at(rows)) if answers else np.full(len(rows), -1)
        if len(new := rows[found < 0]):
            with self._apart(call, new) as parts:
                start, results = self.lanes, self.listed(make(*parts))
                runs = self.lanes.rows_in(start), results, self.lanes.logs
                found[found < 0] = answers.add(len(new), partial(keys_at, new), *runs)
            self.work_left -= answers.logs.size // 8
        return Column(self.lanes, found[ranks], answers)

    def recall(self, call: Composite, make: Callable[..., Value]) -> Value:
        """The value of a `mem` call, which must make no choice and weigh nothing."""
        rows, ranks, keys_at = self._rows_of(call)
        known = self.remembered.setdefault(map_leaves(lambda _: None, call), {})
        keys = [*keys_at(rows)]
        if new := [at for at, key in enumerate(keys) if key not in known]:
            with self._apart(call, rows[new]) as parts:
                start, events = self.lanes, self.events
                values, codes = self.listed(make(*parts))
                if self.events != events:
                    raise Unsupported("lanes cannot remember a choice")
                for owner, code in zip(self.lanes.rows_in(start), codes.tolist(), strict=True):
                    known[keys[new[owner]]] = values[code]
        return encode(self.lanes, ranks, [*map(known.__getitem__, keys)], self.keys)
