"""Exact inference by trying every value of every choice, likeliest paths first.

The paths not yet tried bound what is missing, as long as what they have still to observe has
weights of at most one. An endless support is cut off when that bound is negligible.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count, islice
from math import exp, log
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.errors import Unsupported
from ....stdlib.memory import predicts_of
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import MISSING, Value, as_key, brief, is_lazy
from ....stdlib.weights import dominant
from ...compiler.programs import Model
from ...results.answers import Answer
from ...results.draws import Draws
from ...results.findings import Doubt
from ...runtime.pauses import DISTRIBUTION, LOG_WEIGHT, MEMORY, RESULT, RESUME, Mode, Pause, site_of
from ..jobs import impossible
from ..resampling import log_total
from .base import Runner

_BATCH = 64


class Barren(Source):
    """A source that refuses: a draw outside the trace cannot be enumerated."""

    def __init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        raise Unsupported("enumerate cannot list a draw made outside `sample`; use smc or lmh")

    def note_foreign(self, name: str) -> None:
        raise Unsupported(f"{name} may be random; declare it pure, or use smc or lmh")


class Path(NamedTuple):
    """A paused run with one `value` to try, or with `values` that are still to be listed."""

    cost: float
    serial: int
    pause: Pause
    log_prior: float
    log_weight: Any
    value: Value
    values: Iterator[Value] | None = None
    listed: float = 0.0


class Enumeration(Runner):
    def __init__(self, model: Model) -> None:
        super().__init__(model, Barren(), Mode.SAMPLES)
        self.frontier: list[Path] = []
        self.serials = count()
        self.ends: list[Pause] = []
        self.joints: list[Any] = []
        self.log_found = -INF
        self.failure = None
        self.endless = False

    def explore(self, max_steps: int, tolerance: float, seconds: float) -> None:
        frontier, run = self.frontier, self.run
        self.arrive(self.start(run), 0.0, 0.0)
        deadline = time.monotonic() + seconds
        for _ in range(max_steps):
            if not frontier or time.monotonic() > deadline:
                return
            missing = log(len(frontier)) - frontier[0].cost
            if (self.endless or len(self.ends) > 10_000) and missing < log(tolerance) + min(
                self.log_found, 0
            ):
                return
            _, _, pause, log_prior, log_weight, value, values, listed = heappop(frontier)
            if values is None:
                self.arrive(pause[RESUME](run, pause, value), log_prior, log_weight)
            else:
                self.branch(pause, log_prior, log_weight, values, listed)

    def arrive(self, pause: Pause, log_prior: float, log_weight: Any) -> None:
        log_weight += pause[LOG_WEIGHT]
        if pause[RESUME]:
            values = pause[DISTRIBUTION].support()
            if values is None:
                message = f"enumerate cannot list the values of {brief(pause[DISTRIBUTION])}"
                raise Unsupported(f"{message}; use smc or lmh", site_of(pause).position)
            self.endless |= not pause[DISTRIBUTION].finite
            self.branch(pause, log_prior, log_weight, iter(values), 0.0)
        elif log_weight == -INF:
            self.failure = pause[RESULT]
        else:
            self.ends.append(pause)
            self.joints.append(log_prior + log_weight)
            self.log_found = float(np.logaddexp(self.log_found, float(self.joints[-1])))

    def branch(
        self,
        pause: Pause,
        log_prior: float,
        log_weight: Any,
        values: Iterator[Value],
        listed: float,
    ) -> None:
        def push(score: float, *rest: Any) -> None:
            cost = -(log_prior + score + float(log_weight))
            prior = log_prior + score if len(rest) == 1 else log_prior
            heappush(self.frontier, Path(cost, next(self.serials), pause, prior, log_weight, *rest))

        batch = list(islice(values, _BATCH))
        scores = [float(pause[DISTRIBUTION].score(value)) for value in batch]
        for value, score in zip(batch, scores, strict=True):
            if score > -INF:
                push(score, value)
        if len(batch) == _BATCH:
            # Far in a tail, one less the listed mass is only rounding error.
            listed += sum(map(exp, scores))
            push(
                log(1 - listed) if listed < 1 - 1e-9 else max(scores[-2:]), MISSING, values, listed
            )

    def table(self) -> Draws:
        """Each different result once, with its total weight."""
        hits, logs = dominant(self.joints)
        rows: dict[Any, list[int]] = {}
        for index in np.flatnonzero(logs > -INF).tolist():
            end = self.ends[index]
            apart = self.remembers and self.result(end) is not end[RESULT]
            key = index if apart or is_lazy(end[RESULT]) else (as_key(end[RESULT]),)
            rows.setdefault((key, predicts_of(end[MEMORY])), []).append(index)
        draws = self.draws([self.ends[row[0]] for row in rows.values()])
        draws.log_weights = np.array([log_total(logs[row]) for row in rows.values()])
        draws.attempts, draws.hits = 1, hits
        draws.best = float(logs.max()), self.result(self.ends[int(logs.argmax())])
        return draws

    def answer(self, max_steps: int, tolerance: float, seconds: float = INF) -> Answer:
        with self.running():
            self.explore(max_steps, tolerance, seconds)
            if not self.ends and self.frontier:
                raise Unsupported(
                    f"enumerate finished no run in {max_steps:,} steps; use smc or lmh"
                )
            if not self.ends:
                raise impossible(self.failure)
            table = self.table()
        untried = log_total(np.array([-path.cost for path in self.frontier]))
        left_out = exp(untried - np.logaddexp(untried, self.log_found))
        answer = Answer(
            [table], exact=True, statistics={"runs": len(self.ends), "left_out": left_out}
        )
        answer.log_evidence = log_total(np.asarray(table.log_weights))
        if left_out > 1e-6:
            answer.doubt(
                Doubt.MASS_LEFT_OUT,
                f"The paths not tried may hold {left_out:.2g} of the probability. "
                "Raise :max-steps and :seconds, or use smc or lmh.",
            )
        return answer


def enumerate_runs(
    model: Model,
    source: Source,
    *,
    max_steps: int = 1_000_000,
    tolerance: float = 1e-14,
    seconds: float = 60.0,
) -> Answer:
    return Enumeration(model).answer(max_steps, tolerance, seconds)
