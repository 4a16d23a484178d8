"""A few runs of a query, to tell a fault in the program from a limit of an engine."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from ...stdlib.random import Source
from ...stdlib.registry import Effect
from ...stdlib.run_state import RUN, Run
from ..runtime.error_positions import located
from ..runtime.pauses import DISTRIBUTION, RESUME, Mode
from ..runtime.time_limit import OutOfTime, run_within
from .query_compiler import Model

RUNS, CHOICES, SECONDS = 3, 10_000, 1


def raise_any_fault(model: Model) -> None:
    """Raise the error that a run meets, if one does. A run with effects is not made for this."""
    if model.effect & Effect.EFFECTFUL or model.has_objects:
        return
    with suppress(OutOfTime):
        run_within(SECONDS, partial(_make_runs, model))


def _make_runs(model: Model) -> None:
    token = RUN.set(run := Run(Source(0)))
    try:
        with located(model.query.position):
            start, made = model.starter(Mode.SAMPLES), 0
            for _ in range(RUNS):
                pause = start(run)
                while pause[RESUME] and (made := made + 1) <= CHOICES:
                    pause = pause[RESUME](run, pause, pause[DISTRIBUTION].sample(run.random))
    finally:
        RUN.reset(token)
