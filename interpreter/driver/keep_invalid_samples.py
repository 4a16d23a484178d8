"""Runs that go on to their end at weight zero, for Anglican's `:drop-invalid false`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from ...stdlib.numeric import INF
from ...stdlib.random import Source
from ...stdlib.run_state import Run
from ...stdlib.values import Value
from ..compiler.query_compiler import Model
from ..inference.traces.trace_snapshots import observed_weight
from ..runtime.error_positions import locate
from ..runtime.pauses import (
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
from ..syntax.core_tree import Site
from .infer import Batch, Request, stream

WEIGHTED = {"importance": {}, "smc": {"threshold": 1.0}, "pcascade": {}}
"""The algorithms whose samples can weigh nothing, with the options that weed those out early."""
NEXT_TO_NOTHING = -1e100
"""Stands for a log weight of -inf. It absorbs any other, but no algorithm stops at it."""


class ZeroWeightModel(Model):
    def __init__(self, model: Model) -> None:
        vars(self).update(vars(model))
        self.strict = model

    def starter(self, mode: Mode, recording: bool = False) -> Callable[[Run], Pause]:
        if not mode.draws:
            return self.strict.starter(mode)
        return _Relay(self.strict.starter(Mode.BOTH), mode).start


class _Relay:
    """Runs a program that pauses everywhere, and passes on the pauses that `mode` asks for."""

    def __init__(self, start: Callable[[Run], Pause], mode: Mode) -> None:
        self.start = lambda run: self.advance(run, start(run))
        self.mode = mode
        self.resumer = cache(self._resumer)

    def advance(self, run: Run, inner: Pause) -> Pause:
        weight: Any = 0.0
        while inner[RESUME]:
            site, distribution, value = site_of(inner), inner[DISTRIBUTION], None
            try:
                if site.kind == "sample":
                    value, score = distribution.sample(run.random), 0.0
                else:
                    score = observed_weight(inner)
            except Exception as error:
                raise locate(error, site.position) from error
            if not score < INF:
                return dead(site, score)
            weight += NEXT_TO_NOTHING if score == -INF else score
            if site.kind != "sample" and self.mode.stops_after(inner):
                return (
                    self.resumer(site),
                    *inner[ADDRESS:LOG_WEIGHT],
                    weight,
                    inner[OBSERVED],
                    inner,
                )
            inner = inner[RESUME](run, inner, value)
        if inner[LOG_WEIGHT] == -INF:
            return inner
        return *inner[:LOG_WEIGHT], max(NEXT_TO_NOTHING, weight), None, 0.0

    def _resumer(self, site: Site) -> Callable[[Run, Pause, Value], Pause]:
        def resume(run: Run, pause: Pause, value: Value) -> Pause:
            inner = pause[-1]
            return self.advance(run, inner[RESUME](run, inner, value))

        resume.site = site  # type: ignore[attr-defined]
        return resume


def stream_with_invalid(model: Model, request: Request, source: Source) -> Iterator[Batch]:
    """Like `stream`, but a run or a sweep of weight zero gives samples too."""
    if request.algorithm not in WEIGHTED:
        return stream(model, request, source)
    options = WEIGHTED[request.algorithm] | request.options
    batches = stream(
        ZeroWeightModel(model), replace(request, engine="trace", options=options), source
    )
    return (
        ((value, log if log > NEXT_TO_NOTHING / 2 else -INF, made) for value, log, made in batch)
        for batch in batches
    )
