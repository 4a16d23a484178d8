"""Sequential Monte Carlo (Wood, van de Meent and Mansinghka, 2014).

Particles run from one observe to the next, and are resampled when their effective number falls
below a share of them all. A particle that has finished waits with a weight of one, so runs may
observe different numbers of times. The mean final weight is an unbiased estimate of the evidence.
With `rejuvenation_steps`, each particle takes that many MH steps after every resampling.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from math import hypot, log
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....stdlib.context import Run
from ....stdlib.errors import LambethError
from ....stdlib.options import whole
from ....stdlib.random import Source
from ....stdlib.registry import Effect
from ....stdlib.values import Value
from ....stdlib.weights import LogWeight, Weight, parts, weight
from ...compiler.programs import Model
from ...posterior.convergence import untied_pareto_k
from ...posterior.draws import Draws
from ...runtime.clock import now
from ...runtime.pauses import LOG_WEIGHT, RESULT, RESUME, Mode, Pause
from ..core.ancestry import Ancestry
from ..core.sampler import MOST_JOBS, Control, Statistics
from ..core.weights import Logs, effective_size, log_total, normalised, priorities, systematic
from ..traces.runner import Runner, TraceSampler
from .conditional_smc import Sweep
from .rejuvenation import Rejuvenator
from .sweeping import FEW, HURRIED_SECONDS, Stages, SweepSampler, SweepStatistics

ISLAND = 50_000
"""By default, a population is split into islands of at least this many particles."""


class Population:
    """Paused runs with their weights, and the first particle from which each descends."""

    def __init__(self, particles: list[Pause]) -> None:
        self.particles = particles
        self.log_weights: Logs = np.zeros(len(particles))
        self.hits: NDArray[np.int64] | None = None
        self.founders = np.arange(len(particles))
        self.pareto_k = -np.inf
        """The heaviest tail of the weights that resampling has evened out."""

    def reweigh(self) -> None:
        scores = [particle[LOG_WEIGHT] for particle in self.particles]
        if Weight in set(map(type, scores)):
            hits = np.array([parts(score)[0] for score in scores])
            self.hits = hits if self.hits is None else self.hits + hits
        self.log_weights = self.log_weights + np.fromiter(scores, np.float64, len(scores))

    def resample(self, source: Source, threshold: float) -> bool:
        """Resample if the effective share of particles is below a threshold, and say so."""
        logs, size = priorities(self.log_weights, self.hits), len(self.particles)
        shares = normalised(logs)
        if effective_size(shares) >= threshold * size:
            return False
        self.pareto_k = max(self.pareto_k, untied_pareto_k(logs) or -np.inf)
        chosen = systematic(shares, size, source.uniform())
        mean = log_total(logs) - log(size)
        self.log_weights = self.log_weights[chosen] - logs[chosen] + mean
        self.particles = [*map(self.particles.__getitem__, chosen.tolist())]
        self.founders = self.founders[chosen]
        self.hits = None if self.hits is None else self.hits[chosen]
        return True

    def hurry(self, run: Run, deadline: float) -> None:
        """Take particles to their next pauses, and drop those that it is then too late for."""
        moved, order = [], run.random.generator.permutation(len(self.particles))
        for particle in map(self.particles.__getitem__, order.tolist()):
            moved.append(particle[0](run, particle, None) if particle[0] else particle)
            if now() > deadline:
                break
        kept = order[: len(moved)]
        self.particles, self.log_weights = moved, self.log_weights[kept]
        self.founders = self.founders[kept]
        self.hits = None if self.hits is None else self.hits[kept]

    def ancestors(self, founders: ArrayLike) -> float:
        shares = np.bincount(np.asarray(founders), normalised(self.log_weights))
        return effective_size(shares.astype(float))

    def weights(self) -> list[LogWeight]:
        logs: list[LogWeight] = self.log_weights.tolist()
        return logs if self.hits is None else [*map(weight, self.hits.tolist(), map(float, logs))]


class SMC(TraceSampler, SweepSampler):
    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        number_of_particles: int = 1,
        threshold: float = 0.5,
        rejuvenation_steps: int = 0,
        kernel: Value = None,
    ) -> None:
        self.records = not rejuvenation_steps
        super().__init__(model, source, Mode.WEIGHTS)
        self.size = number_of_particles
        self.threshold = threshold
        self.shapes: list[float] = []
        self.ancestry = Ancestry()
        steps = whole(rejuvenation_steps, "rejuvenation_steps", 0, 1_000_000)
        if kernel is not None and not steps:
            raise LambethError("smc moves by a kernel only when it has rejuvenation_steps")
        self.mover = Rejuvenator(self, steps, kernel) if steps else None
        self.observes = self.passed = 0
        self.standing: Population | list[Pause] = []
        """The first particles of the sweep in progress, or its last generation, not yet weighed."""

    @classmethod
    def default_jobs(cls, draws: int, options: Mapping[str, Any]) -> int:
        if "number_of_particles" in options or draws < 2 * ISLAND:
            return super().default_jobs(draws, options)
        return min(1 << (draws // ISLAND).bit_length() - 1, MOST_JOBS)

    def count_observes(self) -> int:
        """In one run, for the sake of progress. A run with effects is not made for that."""
        if self.model.effect & (Effect.RANDOM | Effect.EFFECTFUL):
            return 1
        probe, count = Runner(self.model, Source(0), Mode.WEIGHTS), 0
        with suppress(LambethError), probe.running() as run:
            pause = probe.start(run)
            while pause[RESUME]:
                pause, count = pause[RESUME](run, pause, None), count + 1
        return max(count, 1)

    def stages(self) -> Stages:
        run, start, mover, size = self.run, self.start, self.mover, self.size
        if size <= FEW and not mover:
            return self.small_sweep()
        chunk, self.passed = max(size // 100, 8), 0
        particles: list[Pause] = []
        self.standing = particles
        while len(particles) < size:
            more = min(chunk, size - len(particles))
            particles += mover.first(more) if mover else [start(run) for _ in range(more)]
            yield self.share_done(len(particles))
        population = Population(particles)
        while True:
            self.standing = copy(population)
            population.reweigh()
            if population.log_weights.max() == -np.inf:
                self.search.failed(population.particles[0][RESULT], self.size)
                return Draws([], attempts=self.size)
            if not any(particle[RESUME] for particle in population.particles):
                break
            resampled = population.resample(self.source, self.threshold)
            if mover:
                population.particles = (
                    mover.moved(population.particles) if resampled else population.particles
                )
                mover.horizon += 1
            particles, self.passed = [], self.passed + 1
            for first in range(0, size, chunk):
                particles += [
                    particle[0](run, particle, None) if particle[0] else particle
                    for particle in population.particles[first : first + chunk]
                ]
                yield self.share_done(len(particles))
            population.particles = particles
        self.standing = []
        if population.log_weights.min() == -np.inf:
            population.resample(self.source, np.inf)
        self.search.found = True
        self.shapes = [*self.shapes[-20:], population.pareto_k]
        founders = mover.founders(population.particles) if mover else population.founders
        return self.counted(population, founders, self.size)

    def counted(self, population: Population, founders: ArrayLike, attempts: int) -> Draws:
        draws = self.weighted(population.particles, population.weights(), attempts)
        if draws.log_weights is not None:
            log_weight = weight(draws.hits, log_total(draws.log_weights))
            self.ancestry.note_ancestors(population.ancestors(founders), log_weight)
        return draws

    def share_done(self, particles: int) -> float:
        if self.size > FEW and not self.observes and now() > self.began + HURRIED_SECONDS / 2:
            self.observes = self.count_observes()
        stages = self.passed + particles / self.size
        return stages / (max(self.observes, stages, 1) + 0.05)

    def interim(self, control: Control) -> Draws:
        """The particles so far, taken to their ends. Those that there is no time for are dropped,
        which leaves the rest properly weighted."""
        standing = self.standing
        if self.mover or not standing:
            return super().interim(control)
        population = Population(standing) if isinstance(standing, list) else standing
        for stage in itertools.count(1):
            population.reweigh()
            if population.log_weights.max() == -np.inf:
                return Draws([])
            if not any(particle[RESUME] for particle in population.particles):
                break
            population.resample(self.source, self.threshold)
            left = max(self.observes - self.passed, stage) + 1
            population.hurry(self.run, now() + HURRIED_SECONDS / left)
        return self.counted(population, population.founders, len(population.founders))

    def small_sweep(self) -> Draws:
        sweep = Sweep(self, self.size, threshold=self.threshold).complete()
        if not sweep.shares:
            return Draws([], attempts=self.size)
        # A sweep that has resampled counts as one ancestor, which is the least that it may have.
        count = 1 if sweep.log_scale else (sum(sweep.shares) / hypot(*sweep.shares)) ** 2
        self.ancestry.note_ancestors(count, sweep.log_evidence)
        return self.weighted(sweep.ends(self.size), [sweep.log_evidence] * self.size, self.size)

    def statistics(self) -> Statistics:
        moves = self.mover.statistics() if self.mover else None
        return SweepStatistics(copy(self.ancestry), self.shapes, moves)
