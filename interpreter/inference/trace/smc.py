"""Sequential Monte Carlo (Wood, van de Meent and Mansinghka, 2014).

Particles run from one observe to the next, and are resampled when their effective number falls
below a share of them all. A particle that has finished waits with a weight of one, so runs may
observe different numbers of times. The mean final weight is an unbiased estimate of the evidence.
With `rejuvenation_steps`, each particle takes that many MH steps after every resampling.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import hypot, log
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ....stdlib.errors import LambethError
from ....stdlib.options import whole
from ....stdlib.random import Source
from ....stdlib.values import Value
from ....stdlib.weights import LogWeight, Weight, parts, weight
from ...compiler.programs import Model
from ...results.answers import Answer
from ...results.draws import Draws, concatenate
from ...results.mixing import note_tail, pareto_k
from ...runtime.pauses import LOG_WEIGHT, RESULT, RESUME, Mode, Pause
from ..resampling import Logs, effective_size, log_total, normalised, priorities, systematic
from .base import TraceJob
from .rejuvenation import Rejuvenator
from .sweeps import Sweep

FEW = 30
"""Up to this many particles, arrays cost more than they save."""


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
        self.log_weights += np.fromiter(scores, np.float64, len(scores))

    def resample(self, source: Source, threshold: float) -> bool:
        """Resample if the effective share of particles is below a threshold, and say so."""
        logs, size = priorities(self.log_weights, self.hits), len(self.particles)
        shares = normalised(logs)
        if effective_size(shares) >= threshold * size:
            return False
        self.pareto_k = max(self.pareto_k, pareto_k(logs) or -np.inf)
        chosen = systematic(shares, size, source.uniform())
        mean = log_total(logs) - log(size)
        self.log_weights = self.log_weights[chosen] - logs[chosen] + mean
        self.particles = [*map(self.particles.__getitem__, chosen.tolist())]
        self.founders = self.founders[chosen]
        self.hits = None if self.hits is None else self.hits[chosen]
        return True

    def weights(self) -> list[LogWeight]:
        logs: list[LogWeight] = self.log_weights.tolist()
        return logs if self.hits is None else [*map(weight, self.hits.tolist(), map(float, logs))]


class SMC(TraceJob):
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
        super().__init__(model, source, Mode.WEIGHTS)
        self.size = number_of_particles
        self.threshold = threshold
        self.ancestors = 0.0
        self.shapes: list[float] = []
        steps = whole(rejuvenation_steps, "rejuvenation_steps", 0, 1_000_000)
        if kernel is not None and not steps:
            raise LambethError("smc moves by a kernel only when it has rejuvenation_steps")
        self.mover = Rejuvenator(self, steps, kernel) if steps else None

    def advance(self, count: int, thin: int = 1) -> Draws:
        sweeps: list[Draws] = []
        with self.running():
            while count > 0:
                sweeps.append(self.sweep())
                count -= len(sweeps[-1])
        return concatenate(sweeps)

    def sweep(self) -> Draws:
        run, start, mover = self.run, self.start, self.mover
        if self.size <= FEW and not mover:
            return self.small_sweep()
        population = Population(
            mover.first(self.size) if mover else [start(run) for _ in range(self.size)]
        )
        while True:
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
            population.particles = [
                particle[0](run, particle, None) if particle[0] else particle
                for particle in population.particles
            ]
        if population.log_weights.min() == -np.inf:
            population.resample(self.source, np.inf)
        self.search.found = True
        self.shapes = [*self.shapes[-20:], population.pareto_k]
        founders = mover.founders(population.particles) if mover else population.founders
        shares = np.bincount(founders, normalised(population.log_weights))
        self.ancestors += effective_size(shares.astype(float))
        return self.weighted(population.particles, population.weights(), self.size)

    def small_sweep(self) -> Draws:
        sweep = Sweep(self, self.size, threshold=self.threshold).complete()
        if not sweep.shares:
            return Draws([], attempts=self.size)
        # A sweep that has resampled counts as one ancestor, which is the least that it may have.
        self.ancestors += 1 if sweep.log_scale else (sum(sweep.shares) / hypot(*sweep.shares)) ** 2
        return self.weighted(sweep.ends(self.size), [sweep.log_evidence] * self.size, self.size)

    def tally(self) -> Self:
        tally = super().tally()
        tally.mover = self.mover and self.mover.tally()
        return tally

    @classmethod
    def report(cls, jobs: Sequence[Self], answer: Answer) -> None:
        answer.statistics["effective_ancestors"] = sum(job.ancestors for job in jobs)
        note_tail(answer, [shape for job in jobs for shape in job.shapes])
        if movers := [job.mover for job in jobs if job.mover]:
            Rejuvenator.report(movers, answer)
