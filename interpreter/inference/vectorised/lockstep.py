"""Many runs that go on in step: how they part, meet again, choose, and are weighed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....stdlib.errors import Unsupported
from ....stdlib.run_state import EMPTY_MEMORY, Run
from ....stdlib.values import Value, vector_of
from ...compiler.query_compiler import factory_of
from ...runtime.pauses import refuse_nil
from ...syntax.core_tree import Fn
from ..exact.depth_first import scored_support
from ..tabling.value_keys import ValueKeys
from .arithmetic import on_columns
from .columns import (
    Column,
    Composite,
    Rows,
    RunLanes,
    concatenated,
    distinct_rows,
    encode,
    leaves_of,
    log_totals,
    moved,
)
from .inner_answers import InnerAnswers

MOST_LANES, MOST_LANES_IN_ALL, MOST_CALLS = 4_000_000, 30_000_000, 3_000_000
MOST_WORK, WORK_A_STEP = 200_000_000, 4000
"""Work is counted in steps of one lane."""
FREE_STEPS, LANES_A_STEP = 1500, 50
"""A step takes as long as some tens of steps of compiled code. After the free ones, steps must be
paid for by the lanes that share them."""

LISTED_WHOLE = 20_000
"""With fewer runs than this, those of the outer query are not pooled, so they can be counted."""

Outcome = tuple[RunLanes, Value]


class NoRuns(Exception):
    """Every lane in hand has been rejected."""


def make_vector(*items: Value) -> Value:
    return vector_of(items)


NO_ITEMS = Composite(make_vector, ())


class Lockstep:
    """`lanes` are the runs in hand. What cannot be done so, or would not pay, is Unsupported."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.keys = ValueKeys()
        self.lanes_left, self.calls_left, self.steps_left = (
            MOST_LANES_IN_ALL, MOST_CALLS, float(FREE_STEPS),
        )  # fmt: skip
        self.work_left = MOST_WORK
        self.fewest_pooled = LISTED_WHOLE
        self.lanes = self.begin(1)

    def begin(self, count: int) -> RunLanes:
        nothing = Composite(make_vector, (NO_ITEMS, NO_ITEMS))
        self.lanes = RunLanes(None, np.arange(count), np.zeros(count), nothing)
        return self.lanes

    def count_step(self) -> None:
        self.steps_left += self.lanes.size / LANES_A_STEP - 1
        self.work_left -= self.lanes.size + WORK_A_STEP
        if min(self.steps_left, self.work_left, self.calls_left) < 0:
            raise Unsupported("the runs are too many, or too few go on in step")

    def _afford(self, count: int) -> None:
        self.lanes_left -= count
        if count > MOST_LANES or self.lanes_left < 0:
            raise Unsupported("there are too many runs")

    def narrow(self, lanes: RunLanes, rows: Rows) -> None:
        """Go on with some rows of some lanes."""
        if not len(rows):
            raise NoRuns
        self._afford(len(rows))
        self.lanes = RunLanes(lanes, rows, lanes.logs[rows], lanes.gathered)

    def split(self, value: Value) -> Iterator[Value]:
        """Each different value in turn, with the lanes that have it in hand."""
        if type(value) is not Column:
            yield value
            return
        lanes = self.lanes
        rows, ranks = distinct_rows(lanes, [value])
        for rank, each in enumerate(value.decoded(value.codes_in(lanes)[rows])):
            self.steps_left -= 1 + lanes.size / 2000
            if len(rows) > 1:
                self.narrow(lanes, np.flatnonzero(ranks == rank))
            yield each

    def join(self, start: RunLanes, outcomes: Sequence[Outcome]) -> Value:
        """Go on with all the lanes of some outcomes that began at `start`, and give their value."""
        if not outcomes:
            raise NoRuns
        if len(outcomes) == 1:
            self.lanes, value = outcomes[0]
            return value
        parts = [lanes for lanes, _ in outcomes]
        self._afford(sum(each.size for each in parts))
        index = np.concatenate([each.rows_in(start) for each in parts])
        joined = RunLanes(start, index, np.concatenate([each.logs for each in parts]), None)
        if any(each.slack is not None for each in parts):
            joined.slack = np.concatenate([peaks_of(each) for each in parts]) - joined.logs
        joined.gathered = self._merged(joined, [(each, each.gathered) for each in parts])
        value = self._merged(joined, outcomes)
        self.lanes = joined
        return value

    def _merged(self, joined: RunLanes, outcomes: Sequence[Outcome]) -> Value:
        first = outcomes[0][1]
        if all(each is first for _, each in outcomes):
            return first
        self.steps_left -= 1
        shapes = {type(each) is Composite and (each.maker, len(each.parts)) for _, each in outcomes}
        if len(shapes) == 1 and type(first) is Composite:
            places = range(len(first.parts))
            parts = ([(lanes, each.parts[at]) for lanes, each in outcomes] for at in places)
            return Composite(first.maker, tuple(self._merged(joined, each) for each in parts))
        made = []
        for self.lanes, each in outcomes:
            made.append((self.lanes, self.made(each)))
        return concatenated(joined, made, self.keys)

    def pool(self, start: RunLanes, value: Value) -> Value:
        """Make one lane of those that continue the same run of `start` and have the same value.
        No variable that was bound since `start` may be read again."""
        lanes = self.lanes
        if lanes.size < max(2 * start.size, self.fewest_pooled):
            return value
        whole = Composite(None, (value, lanes.gathered))
        columns = [each for each in leaves_of(whole) if type(each) is Column]
        origins = Column(lanes, lanes.rows_in(start), range(start.size))
        rows, ranks = distinct_rows(lanes, [origins, *columns])
        if len(rows) == lanes.size:
            return value
        logs = log_totals(ranks, lanes.logs, len(rows))
        self.lanes = pooled = RunLanes(start, origins.codes[rows], logs, None)
        if self.fewest_pooled:
            pooled.slack = np.full(len(rows), -np.inf)
            np.maximum.at(pooled.slack, ranks, peaks_of(lanes) - logs[ranks])
        value, pooled.gathered = moved(whole, lanes, rows, pooled).parts
        return value

    def made(self, value: Value) -> Value:
        """A value or a column, in place of a composite."""
        if type(value) is not Composite:
            return value
        maker = factory_of(value.maker) if type(value.maker) is Fn else value.maker
        return self.apply(maker, value.parts)

    def apply(self, function: Callable[..., Value], arguments: Sequence[Value]) -> Value:
        """Call a pure function once for each different row of its arguments."""
        arguments, lanes = [*map(self.made, arguments)], self.lanes
        columns = [each for each in arguments if type(each) is Column]
        if not columns:
            value = function(*arguments)
        elif not (value := on_columns(lanes, function, arguments)):
            rows, codes = distinct_rows(lanes, columns)
            self.calls_left -= len(rows)
            if self.calls_left < 0:
                raise Unsupported("the runs have too many different values")
            given = (
                each.decoded(each.codes_in(lanes)[rows]) if type(each) is Column else repeat(each)
                for each in arguments
            )
            value = encode(lanes, codes, [*map(function, *given)], self.keys)
        if self.run.memory is not EMPTY_MEMORY:
            raise Unsupported("lanes have no memory")
        return value

    def listed(self, value: Value) -> tuple[list[Value], Rows]:
        """The different values that the lanes have, and the number of each lane's."""
        if type(value := self.made(value)) is not Column:
            return [value], np.zeros(self.lanes.size, np.intp)
        rows, ranks = distinct_rows(self.lanes, [value])
        return value.decoded(value.codes_in(self.lanes)[rows]), ranks

    def choose(self, distribution: Value) -> Value:
        """Replace each lane by one for each value that its distribution may have."""
        lanes = self.lanes
        if answers := _answers_in(distribution):
            ranks, starts, scores = distribution.codes_in(lanes), answers.starts, answers.logs
        else:
            distinct, ranks = self.listed(distribution)
            options = []
            for each in distinct:
                options.append(scored_support(each))
                self.calls_left -= len(options[-1])
                if self.calls_left < 0:
                    raise Unsupported("the choices have too many values")
            starts = np.cumsum([0, *map(len, options)])
            scores = np.array([score for each in options for _, score in each])
            values = [value for each in options for value, _ in each]
        own = (ends := starts[ranks + 1]) - starts[ranks]
        self._afford(total := int(own.sum()))
        picks = np.repeat(ends - np.cumsum(own), own) + np.arange(total)
        index = np.repeat(np.arange(lanes.size), own)
        self.lanes = RunLanes(lanes, index, lanes.logs[index] + scores[picks], lanes.gathered)
        codes, values = answers.values_at(picks) if answers else (picks, values)
        return encode(self.lanes, codes, values, self.keys)

    def score(self, distribution: Value, value: Value, otherwise: Callable[..., Value]) -> Value:
        """The log probability of a value, by a function unless it is in an inner answer."""
        if not (answers := _answers_in(distribution)):
            return self.apply(otherwise, (distribution, value))
        lanes, value = self.lanes, self.made(value)
        if type(value) is Column and type(value.values) is list and len(value.values) < lanes.size:
            values, ranks = value.values, value.codes_in(lanes)
        else:
            values, ranks = self.listed(value)
        if otherwise is observed_log_density and any(each is None for each in values):
            refuse_nil()
        logs = answers.log_densities(distribution.codes_in(lanes), values, ranks)
        return Column(lanes, np.arange(lanes.size), logs)

    def weigh(self, log_weight: Value) -> None:
        """Add floats to the lanes' log weights, and drop the lanes that then have none."""
        lanes = self.lanes
        logs: NDArray[np.float64] = lanes.logs + (
            log_weight.values[log_weight.codes_in(lanes)]
            if type(log_weight) is Column
            else log_weight
        )
        if not logs.max() < np.inf:
            raise Unsupported("a weight is infinite or not a number")
        lanes.logs = logs
        if logs.min() == -np.inf:
            self.narrow(lanes, np.flatnonzero(logs > -np.inf))


def peaks_of(lanes: RunLanes) -> Any:
    """The log joint probability of the likeliest run in each lane."""
    return lanes.logs if lanes.slack is None else lanes.logs + lanes.slack


def _answers_in(distribution: Value) -> InnerAnswers | None:
    is_inner = type(distribution) is Column and type(distribution.values) is InnerAnswers
    return distribution.values if is_inner else None


def observed_log_density(distribution: Any, value: Value) -> float:
    if value is None:
        refuse_nil()
    if not isinstance(log := distribution.log_density(value), float | int):
        raise Unsupported("a run hits a point mass")
    return float(log)
