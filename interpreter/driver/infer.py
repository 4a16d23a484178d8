"""Inference: to a posterior, or as an endless stream."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import repeat
from sys import maxsize

from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ...stdlib.values import Value
from ..compiler.programs import Model
from ..report.posterior import Posterior
from ..results.answers import Answer
from ..results.findings import Doubt
from . import auto
from .algorithms import engines_of
from .drifting import drifted, is_overflow, probe
from .plans import Plan, Request, plan
from .posteriors import carry_out
from .progress import PROGRESS
from .shares import Pace, Position, Share

__all__ = ["PROGRESS", "Request", "infer", "stream"]


def infer(model: Model, request: Request, source: Source) -> Posterior:
    """A query's posterior. Any reason to doubt it is issued as a warning."""
    try:
        if request.algorithm == "auto" and not request.prior:
            posterior = auto.solve(model, request, source)
        else:
            posterior = _probed(plan(model, request, source), request)
    except LambethError as error:
        if not _can_confirm(error, request):
            raise
        posterior = infer(model, replace(request, engine="trace"), source)
        posterior.answer.statistics["not_staged"] = f"{error}, in work that no run needed"
        return posterior
    posterior.warn()
    return posterior


def _probed(planned: Plan, request: Request) -> Posterior:
    posterior = carry_out(planned, request)
    try:
        probe(planned)
    except LambethError as error:
        if not is_overflow(error):
            raise
        posterior.answer.doubt(Doubt.OVERFLOW, drifted(error))
    return posterior


def _can_confirm(error: LambethError, request: Request) -> bool:
    """Whether the trace engine should have the last word on a fault."""
    on_traces = (
        request.prior or request.algorithm == "auto" or "trace" in engines_of(request.algorithm)
    )
    return error.unconfirmed and on_traces and not request.engine


Batch = Iterable[tuple[Value, float, Value]]
"""Results, each with its log weight and its predicts or None."""


def stream(model: Model, request: Request, source: Source) -> Iterator[Batch]:
    """Batches without end, in constant memory. Bad options are found at once."""
    model = copy(model)
    model.scored = False  # A stream has no `best`.
    try:
        return _confirmed(_batches(model, request, source), model, request, source)
    except LambethError as error:
        if not _can_confirm(error, request):
            raise
    return _batches(model, replace(request, engine="trace"), source)


def _confirmed(
    batches: Iterator[Batch], model: Model, request: Request, source: Source
) -> Iterator[Batch]:
    try:
        yield from batches
    except LambethError as error:
        if not _can_confirm(error, request):
            raise
        yield from _batches(model, replace(request, engine="trace"), source)


def _batches(model: Model, request: Request, source: Source) -> Iterator[Batch]:
    if request.algorithm == "auto" and not request.prior:
        planned = auto.choose(model, request, source)
    else:
        planned = plan(model, request, source, stream=True)
    if isinstance(answer := planned.made[0], Answer):
        posterior = Posterior(answer, planned.name, planned.engine)
        if answer.chains and (predicts := posterior.draws.predicts):
            rows = map(posterior.row, repeat(source))
            return ([(posterior.draws.values[row], 0.0, predicts[row])] for row in rows)
        if answer.draw:
            pairs = map(answer.draw, repeat(source))
            return ([(result, 0.0, predicts)] for result, predicts in pairs)
        return ([(posterior.sample(source), 0.0, None)] for _ in repeat(None))
    return _streamed(planned, source)


def _streamed(planned: Plan, source: Source) -> Iterator[Batch]:
    if hasattr(job := planned.made[0], "leveller"):
        job.leveller = source.spawn()
    share = Share(planned, job, Pace(largest=8192))
    while share.short_of(goal := Position(share.burn, maxsize)):
        if draws := share.step(goal):
            weights = repeat(0.0) if draws.log_weights is None else draws.log_weights.tolist()
            yield zip(draws.values, weights, draws.predicts or repeat(None), strict=False)
