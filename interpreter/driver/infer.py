"""Running jobs: to a posterior, or as an endless stream."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import repeat
from math import inf, log

from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ...stdlib.values import Value
from ..compiler.programs import Model
from ..inference.jobs import Job
from ..inference.resampling import log_total
from ..inference.trace.traces import Tracer
from ..report.posterior import Posterior
from ..results.answers import Answer
from ..results.draws import Draws, concatenate
from .auto import choose
from .plans import DEFAULT_SAMPLES, Plan, Request, plan
from .progress import PROGRESS
from .replay import Replayer

__all__ = ["PROGRESS", "Request", "infer", "stream"]

SLICE_SECONDS = 0.05
LARGEST_SLICE = 1 << 20
_OVERFLOW = re.compile("##-?Inf|is infinite")


class Pace:
    """Sizes slices of work so that progress, a timeout and Ctrl-C are seen soon."""

    def __init__(self, largest: int = LARGEST_SLICE) -> None:
        self.size = 1
        self.largest = largest
        self._last = time.monotonic()

    def next(self) -> int:
        last, self._last = self._last, time.monotonic()
        if self._last - last < SLICE_SECONDS:
            self.size = min(self.size * 2, self.largest)
        return self.size


def infer(model: Model, request: Request, source: Source) -> Posterior:
    """A query's posterior. Any reason to doubt it is issued as a warning."""
    unused = deepcopy(source)
    posterior = _solve(model, request, source)
    if not request.prior:
        again = replace(request, timeout=None)
        if posterior.partial:
            again = replace(again, algorithm=posterior.algorithm, samples=len(posterior.draws))
        posterior.replayer = Replayer(posterior, lambda each: _solve(each, again, deepcopy(unused)))
    posterior.warn()
    return posterior


def _solve(model: Model, request: Request, source: Source) -> Posterior:
    if request.prior:
        name, planned = "prior", Plan("trace", [Tracer(model, source.spawn())])
    elif request.algorithm == "auto":
        return _solve_automatically(model, request, source)
    else:
        name, planned = request.algorithm, plan(model, request, source)
    return _carried_out(name, planned, model, request)


def _solve_automatically(model: Model, request: Request, source: Source) -> Posterior:
    """A chain on a model with no posterior drifts until numbers overflow. Weights can show why."""
    chosen, planned = choose(model, request, source)
    try:
        return _carried_out(chosen.algorithm, planned, model, chosen)
    except LambethError as error:
        if not (getattr(planned.made[0], "markov", False) and _OVERFLOW.search(error.message)):
            raise
        posterior = _solve(model, replace(request, algorithm="smc"), source)
        posterior.answer.warnings.append(
            f"{chosen.algorithm} drifted until a number overflowed ({error}), which it does when "
            "the evidence may be infinite. These draws are from smc."
        )
        return posterior


def _carried_out(name: str, planned: Plan, model: Model, request: Request) -> Posterior:
    answer, partial = planned.made[0], False
    if not isinstance(answer, Answer):
        answer, partial = _sample(name, planned.made, request)
    if planned.not_staged:
        answer.statistics["not_staged"] = planned.not_staged
    return Posterior(answer, name, planned.engine, partial=partial, model=model)


def _sample(name: str, jobs: list[Job], request: Request) -> tuple[Answer, bool]:
    samples = request.samples or DEFAULT_SAMPLES
    wanted = [(samples + index) // len(jobs) for index in reversed(range(len(jobs)))]
    burn = jobs[0].default_burn(wanted[0] * request.thin) if request.burn is None else request.burn
    burning = [burn] * len(jobs)
    batches: list[list[Draws]] = [[] for _ in jobs]
    total, pace, progress = samples + burn * len(jobs), Pace(), PROGRESS.get()
    deadline = time.monotonic() + (request.timeout or inf)
    for job in jobs:
        job.plan_burn(burn)
    try:
        while max(wanted) > 0 and time.monotonic() < deadline:
            size = pace.next()
            for index, job in enumerate(jobs):
                if burning[index]:
                    job.burn(steps := min(size, burning[index]))
                    burning[index] -= steps
                elif wanted[index] > 0:
                    batches[index].append(job.advance(min(size, wanted[index]), request.thin))
                    wanted[index] = 0 if job.finished else wanted[index] - len(batches[index][-1])
            if progress:
                progress(name, min(1 - (sum(wanted) + sum(burning)) / total, 0.999))
    except KeyboardInterrupt:
        if not _so_far(jobs, batches):
            raise
    finally:
        if progress:
            progress(name, 1)
    if not (chains := _so_far(jobs, batches)):
        raise LambethError(f"{name} made no draws within the timeout of {request.timeout} s")
    return _answer(jobs, chains), max(wanted) > 0


def _so_far(jobs: list[Job], batches: list[list[Draws]]) -> list[Draws]:
    chains = [*filter(None, map(concatenate, batches))]
    return chains or [*filter(None, (job.interim() for job in jobs))]


def _answer(jobs: list[Job], chains: list[Draws]) -> Answer:
    kind = type(jobs[0])
    answer = Answer(chains if kind.markov else [concatenate(chains)], markov=kind.markov)
    draws = answer.chains[0]
    if draws.attempts and draws.log_weights is not None:
        answer.log_evidence = log_total(draws.log_weights) - log(draws.attempts)
    kind.report(jobs, answer)
    return answer


Batch = Iterable[tuple[Value, float, Value]]
"""Results, each with its log weight and its predicts or None."""


def stream(model: Model, request: Request, source: Source) -> Iterator[Batch]:
    """Batches without end, in constant memory. Bad options are found at once."""
    if request.prior:
        made: Job | Answer = Tracer(model, source.spawn())
    elif request.algorithm == "auto":
        made = choose(model, request, source, stream=True)[1].made[0]
    else:
        made = plan(model, request, source, stream=True).made[0]
    if isinstance(made, Answer):
        posterior = Posterior(made, request.algorithm, "trace")
        return ([(posterior.sample(source), 0.0, None)] for _ in repeat(None))
    return _streamed(made, request)


def _streamed(job: Job, request: Request) -> Iterator[Batch]:
    job.plan_burn(burning := request.burn or 0)
    pace = Pace(largest=8192)
    while burning:
        job.burn(steps := min(pace.next(), burning))
        burning -= steps
    while not job.finished:
        draws = job.advance(pace.next(), request.thin)
        weights = repeat(0.0) if draws.log_weights is None else draws.log_weights.tolist()
        yield zip(draws.values, weights, draws.predicts or repeat(None), strict=False)
