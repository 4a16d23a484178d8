"""What `parallel-tempering` does between the scans of `trace_scans.py`, on either back end."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from ....stdlib.errors import LambethError
from ....stdlib.random import Source
from ....stdlib.values import MISSING, Value, Vector, vector_of
from ...compiler.query_compiler import Model
from ...posterior.kept_choices import chosen_in
from ...runtime.error_positions import locate
from ..traces.event_recorder import Tracer
from ..traces.initial_runs import initial_choices
from ..traces.runner import Runner
from .ladder import PRIOR_DRAWS
from .long_range_proposals import TABLE_SIZE, VISITS, data_landmarks, landmark_table
from .parallel_tempering import ParallelTempering
from .scan_costs import runs_on_traces, steps_on_traces
from .trace_scans import (
    FIRST_STEP,
    FORMS,
    MOVE,
    PICKED,
    RESTARTING,
    RUNG,
    STEPS,
    TraceRungs,
)

MOST_LISTED = 1000
MOST_TRIES = 20
"""A new round takes each step size to have been adapted no more often than this."""


class TraceLadder(ParallelTempering):
    """A back end holds a run for each replica, and step sizes for each rung."""

    model: Model
    source: Source
    rungs: TraceRungs
    initial: Any
    local_steps = 1
    usual_runs = 40

    def run_with(self, choices: Sequence[Value]) -> tuple[float, Any]:
        """As `draw_from_prior`, for a run whose first choices are given."""
        raise NotImplementedError

    def hold_runs(self, runs: Sequence[Any]) -> None:
        """Give each replica a run, and each rung new step sizes. Note all the runs' visits on the
        bottom rung."""
        raise NotImplementedError

    def select(self, replicas: Sequence[int], rungs: Sequence[int]) -> None:
        """Keep copies of these replicas' runs, and of these rungs' step sizes."""
        raise NotImplementedError

    def choices_of(self, replica: int) -> Sequence[Value]:
        raise NotImplementedError

    def bounds_of_forms(self) -> Sequence[tuple[float, float]]:
        """For each form that has been met, by its number, the bounds of its first distribution."""
        raise NotImplementedError

    def failed_step(self, index: int) -> tuple[Value, Value]:
        """A choice's value, and the one that a step which had a fault gave it."""
        raise NotImplementedError

    def log_ratio_of(self, index: int, value: Value) -> float:
        """The change in the log density if a choice had another value."""
        raise NotImplementedError

    def new_rungs(self, landmarks: Any, visits: Any) -> TraceRungs:
        tally, counts = np.zeros(FORMS, np.int64), np.zeros(PICKED + 1, np.int64)
        return TraceRungs(landmarks.ravel(), visits.ravel(), tally, counts)

    def initial_starts(self) -> list[Any]:
        assert isinstance(self, Runner)
        return [Vector(tuple(initial_choices(self, self.initial)))] if self.initial else []

    def draw_from_prior(self) -> tuple[float, Any]:
        return self.run_with(())

    def replay(self, choices: Any) -> tuple[float, Any]:
        with suppress(LambethError):
            return self.run_with(
                [*(choices if isinstance(choices, Vector) else chosen_in(choices))]
            )
        return -np.inf, None

    def place(self, runs: Sequence[Any]) -> None:
        visits = np.full((len(runs), FORMS, VISITS), np.nan)
        self.rungs = self.new_rungs(np.zeros(0), visits)
        self.hold_runs(runs)
        visits[1:] = visits[0]
        values, events = iter(self.choices_of(len(runs) - 1)), []
        with suppress(LambethError):
            events = Tracer(self.model, self.source).trace(lambda *_: next(values, MISSING)).events
        observed = [each.value for each in events if each.site.kind == "observe"]
        numbers = [each for each in observed if type(each) in (int, float) and abs(each) < 1e100]
        self.data = data_landmarks(np.array(numbers, float))
        self.rearrange(range(len(runs)))

    def rearrange(self, rungs: Sequence[int]) -> None:
        rows = [*rungs]
        self.select(self.ladder.replicas[rows].tolist(), rows)
        visits = np.reshape(self.rungs.visits, (-1, FORMS, VISITS))[rows]
        tables = np.empty((len(rows), FORMS, TABLE_SIZE))
        tables[:] = landmark_table(self.data, (), np.zeros((1, 0)))
        for form, bounds in enumerate(self.bounds_of_forms()[:FORMS]):
            visited = np.sort(visits[:, form])  # NaN goes last.
            counts = np.count_nonzero(visited == visited, axis=1)
            if (known := counts > 0).any():
                places = np.arange(VISITS) % counts[known, np.newaxis]
                repeated = np.take_along_axis(visited[known], places, 1)
                tables[known, form] = landmark_table(self.data, bounds, repeated)
        self.rungs = self.new_rungs(tables, visits)
        lengths = (len(self.choices_of(replica)) for replica in range(len(rows))[-3:])
        self.rungs.counts[STEPS] = self.local_steps = steps_on_traces(max(lengths))

    def pass_over(self, error: Exception) -> None:
        """Reject the move of a scan that has had a fault. One on a hot rung or at the end of a leap
        may be in no run that matters."""
        counts = self.rungs.counts
        is_top = counts[RUNG] == len(self.ladder.powers) - 1
        if counts[MOVE] == RESTARTING:
            self.ladder.counts[PRIOR_DRAWS] += 1
            if self.is_strict and not self.is_overflow(locate(error, self.model.query.position)):
                raise error
        elif counts[MOVE] < FIRST_STEP + counts[STEPS] and is_top and self.watching:
            old, new = self.failed_step(index := int(counts[PICKED]))
            self.examine(
                lambda share: self.log_ratio_of(
                    index, old + share * (new - old) if type(old) is type(new) is float else new
                )
            )
        counts[MOVE] += 1

    def top_choices(self) -> Vector:
        return Vector((vector_of(self.choices_of(int(self.ladder.replicas[-1]))),))

    def runs_per_rung(self) -> float:
        return runs_on_traces(self.local_steps - 1)


def listed_value(law: Any, uniform: float) -> Value:
    """One of a distribution's values if it has few, and otherwise MISSING."""
    if law.finite and len(values := [*islice(law.support(), MOST_LISTED)]) < MOST_LISTED:
        return values[int(uniform * len(values))]
    return MISSING
