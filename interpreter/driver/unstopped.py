"""Runs that go on to their end at weight zero, for Anglican's `:drop-invalid false`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ...stdlib.context import Run
from ...stdlib.numeric import INF
from ...stdlib.random import Source
from ..compiler.programs import Model
from ..inference.trace.recording import Relay
from ..runtime.pauses import LOG_WEIGHT, Mode, Pause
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
        return _Lenient(self.strict.starter(Mode.BOTH), mode).start


class _Lenient(Relay):
    scores_choices = False
    impossible = NEXT_TO_NOTHING

    def end(self, inner: Pause, link: Any, weight: Any, joint: Any) -> Pause:
        return *inner[:LOG_WEIGHT], max(NEXT_TO_NOTHING, weight), 0.0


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
