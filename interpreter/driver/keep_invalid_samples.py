"""Runs that go on to their end at weight zero, for Anglican's `:drop-invalid false`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from ...stdlib.numeric import INF
from ...stdlib.random import Source
from ...stdlib.run_state import Run
from ..compiler.query_compiler import Model
from ..inference.traces.mode_adapter import Relay
from ..runtime.pauses import (
    Mode,
    Pause,
)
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
        return Relay(self.strict.starter(Mode.BOTH), mode, floor=NEXT_TO_NOTHING).start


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
