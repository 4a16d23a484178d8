"""SMC as a sampler: a stream of independent sweeps, on any back end."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from math import log
from typing import Any, Self

import numpy as np

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.weights import Weights, effective_size
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws, concatenate
from ...posterior.ess_and_rhat import note_tail
from ...runtime.clock import now
from ..core.effective_ancestors import Ancestry, report_ancestors
from ..core.initial_search import InitialSearch
from ..core.particles import Particles, Sweep
from ..core.sampler import MOST_JOBS, Control, Sampler, Statistics, Steps

Stages = Generator[float, None, Draws]
"""Yields the share of a sweep that is done, now and then, and returns its draws."""

HURRIED_SECONDS = 0.5
FEW = 30
"""A sweep of so few particles is over too soon to need progress, or to gain from arrays."""


@dataclass(frozen=True)
class SweepStatistics(Statistics):
    ancestry: Ancestry
    shapes: Sequence[float] = ()
    """The worst Pareto k of each of the last few sweeps."""
    moves: Statistics | None = None

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        report_ancestors([part.ancestry for part in parts], answer)
        note_tail(answer, [shape for part in parts for shape in part.shapes])
        if moves := [part.moves for part in parts if part.moves]:
            type(moves[0]).report(moves, answer)


class SweepSampler(Sampler):
    """A sampler of independent sweeps. A long one shows progress and can be stopped."""

    size: int
    search: InitialSearch
    sweep: Sweep | None = None
    """The sweep in progress."""
    began = underway = 0.0
    """When the sweep in progress began, and how many draws' worth of it is done."""

    def configure(self, size: int, threshold: float, uniform: Callable[[], float]) -> None:
        self.size, self.threshold, self.uniform = size, threshold, uniform
        self.shapes: list[float] = []
        self.ancestry = Ancestry()

    @classmethod
    def default_jobs(cls, draws: int, options: Mapping[str, Any]) -> int:
        """Sweeps of a given size are independent, so islands may share them out."""
        sweeps = -(-draws // options.get("number_of_particles", draws))
        return max(n for n in range(1, MOST_JOBS + 1) if sweeps % n == 0 or sweeps > 999)

    def new_particles(self) -> Particles:
        """A population of `size` that has not begun. This alone depends on the back end."""
        raise NotImplementedError

    def new_sweep(self) -> Sweep:
        return Sweep(self.new_particles(), self.uniform, self.search, self.threshold)

    def stages(self, sweep: Sweep | None = None) -> Stages:
        sweep = self.sweep = sweep or self.new_sweep()
        yield from sweep.stages()
        self.sweep = None
        if sweep.log_evidence == -INF:
            return Draws([], attempts=len(sweep.particles.weights.logs))
        return self.draws_of(sweep)

    def draws_of(self, sweep: Sweep) -> Draws:
        """The draws of a sweep that some particle has survived, one for each particle."""
        particles, weights = sweep.particles, sweep.particles.weights.as_arrays()
        if weights.logs.min() == -INF and weights.is_degenerate(INF):
            sweep.resample()
        draws = particles.results()
        self.shapes = [*self.shapes[-20:], sweep.pareto_k]
        count = effective_size(np.bincount(particles.root_ancestors(), weights.shares()))
        self.ancestry.note_ancestors(count, sweep.log_evidence + log(len(weights.logs)))
        return draws

    def statistics(self) -> SweepStatistics:
        return SweepStatistics(copy(self.ancestry), self.shapes)

    def warm_up(self, control: Control) -> Iterator[float]:
        return iter(())

    def sample(self, control: Control) -> Steps:
        while self.size <= FEW:
            sweeps = []
            with control.pacer.timed(control.wanted) as count:
                while count > 0:
                    sweeps.append(equally_weighted(complete(self.stages()), control.resampler))
                    count -= len(sweeps[-1])
            yield concatenate(sweeps)
        while True:
            stages, self.began, self.underway = self.stages(), now(), 0.0
            try:
                while True:
                    self.underway = self.size * next(stages)
                    yield self.underway
            except StopIteration as end:
                draws = end.value
            yield equally_weighted(draws, control.resampler)

    def interim(self, control: Control) -> Draws:
        """The sweep in progress finished early, or else a new one that is small enough."""
        if self.sweep and self.sweep.particles.finish_early(HURRIED_SECONDS):
            return complete(self.stages(self.sweep))
        rate = self.underway / max(now() - self.began, 1e-9)
        self.size = max(min(int(rate * HURRIED_SECONDS), self.size), 2)
        return complete(self.stages())


def equally_weighted(draws: Draws, source: Source | None) -> Draws:
    """As many draws of the same total weight, all equal, in a random order, given a source."""
    logs, size = draws.log_weights, len(draws)
    if source is None or logs is None or size < 2 or (logs == logs[0]).all():
        return draws
    chosen = Weights(logs).draw(size, source.uniform())
    rows = source.generator.permutation(chosen).tolist()
    return replace(
        draws,
        values=[*map(list(draws.values).__getitem__, rows)],
        predicts=draws.predicts and [*map(list(draws.predicts).__getitem__, rows)],
        log_weights=np.full(size, Weights(logs).log_mean()),
    )


def complete(stages: Stages) -> Draws:
    try:
        while True:
            next(stages)
    except StopIteration as end:
        draws: Draws = end.value
        return draws
