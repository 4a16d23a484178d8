"""Runs that go on to their end at weight zero, for Anglican's `:drop-invalid false`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from ...stdlib.context import Run
from ...stdlib.numeric import INF
from ...stdlib.random import Source
from ...stdlib.weights import LogWeight
from ..compiler.programs import Model
from ..runtime.faults import locate
from ..runtime.pauses import DISTRIBUTION, OBSERVED, RESUME, Mode, Pause, dead, site_of
from .infer import Batch, Request, stream

WEIGHTED = {"importance": {}, "smc": {"threshold": 1.0}, "pcascade": {}}
"""The algorithms whose samples can weigh nothing, with the options that weed those out early."""
NEXT_TO_NOTHING = -1e100
"""Stands for a log weight of -inf. It absorbs any other, but no algorithm stops at it."""


class Unstopped(Model):
    def __init__(self, model: Model) -> None:
        vars(self).update(vars(model))
        self.strict = model

    def starter(self, mode: Mode) -> Callable[[Run], Pause]:
        if not mode.draws:
            return self.strict.starter(mode)
        start = self.strict.starter(Mode.BOTH)

        def resume(run: Run, pause: Pause, _: None) -> Pause:
            inner = pause[-1]
            return onward(run, inner[RESUME](run, inner, None))

        def onward(run: Run, pause: Pause) -> Pause:
            total: LogWeight = 0.0
            while pause[RESUME]:
                site, distribution, value = site_of(pause), pause[DISTRIBUTION], None
                try:
                    if site.kind == "sample":
                        value = distribution.sample(run.random)
                    else:
                        total += _score(pause)
                except Exception as error:
                    raise locate(error, site.position) from error
                if site.kind != "sample" and mode.stops_after(pause):
                    return resume, None, None, total, pause
                pause = pause[RESUME](run, pause, value)
            return *pause[:3], total if total > NEXT_TO_NOTHING else NEXT_TO_NOTHING, 0.0

        return lambda run: onward(run, start(run))


def _score(pause: Pause) -> LogWeight:
    distribution, observed = pause[DISTRIBUTION], pause[OBSERVED]
    score: LogWeight = observed if distribution is None else distribution.log_density(observed)
    if -INF < score < INF:
        return score
    dead(site_of(pause), score)  # It refuses NaN and infinity.
    return NEXT_TO_NOTHING


def stream_with_invalid(model: Model, request: Request, source: Source) -> Iterator[Batch]:
    """Like `stream`, but a run or a sweep of weight zero gives samples too."""
    if request.algorithm not in WEIGHTED:
        return stream(model, request, source)
    options = WEIGHTED[request.algorithm] | request.options
    batches = stream(Unstopped(model), replace(request, engine="trace", options=options), source)
    return (
        ((value, log if log > NEXT_TO_NOTHING / 2 else -INF, made) for value, log, made in batch)
        for batch in batches
    )
