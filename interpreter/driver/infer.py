"""Inference: to a posterior, or as an endless stream."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import repeat
from sys import maxsize

from ...stdlib.random import Source
from ...stdlib.values import Value
from ..compiler.programs import Model
from ..report.posterior import Posterior
from ..results.answers import Answer
from . import auto
from .plans import Plan, Request, plan
from .posteriors import carry_out
from .progress import PROGRESS
from .shares import Pace, Position, Share

__all__ = ["PROGRESS", "Request", "infer", "stream"]


def infer(model: Model, request: Request, source: Source) -> Posterior:
    """A query's posterior. Any reason to doubt it is issued as a warning."""
    if request.algorithm == "auto" and not request.prior:
        posterior = auto.solve(model, request, source)
    else:
        posterior = carry_out(plan(model, request, source), request)
    posterior.warn()
    return posterior


Batch = Iterable[tuple[Value, float, Value]]
"""Results, each with its log weight and its predicts or None."""


def stream(model: Model, request: Request, source: Source) -> Iterator[Batch]:
    """Batches without end, in constant memory. Bad options are found at once."""
    if request.algorithm == "auto" and not request.prior:
        planned = auto.choose(model, request, source)
    else:
        planned = plan(model, request, source, stream=True)
    if isinstance(answer := planned.made[0], Answer):
        posterior = Posterior(answer, planned.name, planned.engine)
        return ([(posterior.sample(source), 0.0, None)] for _ in repeat(None))
    return _streamed(planned)


def _streamed(planned: Plan) -> Iterator[Batch]:
    share = Share(planned, planned.made[0], Pace(largest=8192))
    while share.short_of(goal := Position(share.burn, maxsize)):
        if draws := share.step(goal):
            weights = repeat(0.0) if draws.log_weights is None else draws.log_weights.tolist()
            yield zip(draws.values, weights, draws.predicts or repeat(None), strict=False)
