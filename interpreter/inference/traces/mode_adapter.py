"""Runs that pause as a mode asks, made by driving a program that pauses everywhere."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from ....stdlib.numeric import INF
from ....stdlib.run_state import Run
from ....stdlib.values import MISSING, Value
from ...runtime.error_positions import locate
from ...runtime.pauses import (
    ADDRESS,
    DISTRIBUTION,
    LOG_WEIGHT,
    OBSERVED,
    RESUME,
    Mode,
    Pause,
    dead,
    site_of,
)
from ...syntax.core_tree import Site
from .trace_snapshots import observed_weight


class Relay:
    """`start` starts a run in mode BOTH. The first choices that any run makes take `values`, and
    all later ones are drawn. No log weight is less than `floor`."""

    def __init__(
        self,
        start: Callable[[Run], Pause],
        mode: Mode,
        *,
        values: Iterable[Value] = (),
        floor: float = -INF,
    ) -> None:
        self.start: Callable[[Run], Pause] = lambda run: self.advance(run, start(run), (), 0.0)
        self.mode, self.values, self.floor = mode, iter(values), floor
        self.resumer = cache(self._resumer)

    def advance(self, run: Run, inner: Pause, history: Any, log_joint: Any) -> Pause:
        weight: Any = 0.0
        while inner[RESUME]:
            site, distribution, value = site_of(inner), inner[DISTRIBUTION], None
            try:
                if site.kind == "sample":
                    if (value := next(self.values, MISSING)) is MISSING:
                        value = distribution.sample(run.random)
                    history, score = (value, history), 0.0
                    log_joint += distribution.score(value)
                else:
                    score = max(observed_weight(inner), self.floor)
            except Exception as error:
                raise locate(error, site.position) from error
            if not -INF < score < INF:
                return dead(site, score)
            weight, log_joint = weight + score, log_joint + score
            if site.kind != "sample" and self.mode.stops_after(inner):
                parts = *inner[ADDRESS:LOG_WEIGHT], weight, inner[OBSERVED]
                return self.resumer(site), *parts, (inner, history, log_joint)
            inner = inner[RESUME](run, inner, value)
        if inner[LOG_WEIGHT] == -INF:
            return inner
        return *inner[:LOG_WEIGHT], max(self.floor, weight), history, log_joint

    def _resumer(self, site: Site) -> Callable[[Run, Pause, Value], Pause]:
        def resume(run: Run, pause: Pause, value: Value) -> Pause:
            inner, *past = pause[-1]
            return self.advance(run, inner[RESUME](run, inner, value), *past)

        resume.site = site  # type: ignore[attr-defined]
        return resume
