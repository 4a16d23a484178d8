"""Particle independent Metropolis-Hastings (Andrieu, Doucet and Holenstein, 2010).

Each step proposes a whole new sweep of SMC, and accepts it by the ratio of its estimate of the
evidence to the current sweep's. That is right for any number of particles.
"""

from __future__ import annotations

from math import log

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value
from ....stdlib.weights import LogWeight
from ...compiler.query_compiler import Model
from ...runtime.pauses import Mode, Pause
from ..core.initial_values import by_name
from ..core.particles import Sweep
from ..core.sampler import MoveCounts, Statistics
from ..traces.backend import new_particles
from ..traces.initial_runs import initial_path
from .particle_mcmc import ParticleChain


class PIMH(ParticleChain):
    def __init__(
        self, model: Model, source: Source, *, number_of_particles: int = 1, initial: Value = None
    ) -> None:
        # A lone particle is never resampled, so it need not pause.
        super().__init__(model, source, Mode.WEIGHTS if number_of_particles > 1 else Mode.NEVER)
        self.size = number_of_particles
        self.initial = by_name(initial)
        self.ends: list[Pause] = []
        self.log_evidence: LogWeight = -INF
        self.steps = self.moves = 0

    def step(self) -> list[Pause]:
        if self.initial and not self.ends:
            # One run has no estimate of the evidence, so the first sweep to survive replaces it.
            self.ends = initial_path(self, self.initial, Mode.NEVER) * self.size
            self.search.found = True
            return self.ends
        particles, uniform = new_particles(self, self.size), self.source.uniform
        sweep = Sweep(particles, uniform, self.search)
        self.steps += 1
        if sweep.complete() and sweep.log_evidence - self.log_evidence > log(uniform()):
            self.ends, self.log_evidence = particles.drawn_ends(self.size), sweep.log_evidence
            self.moves += 1
        return self.ends

    def statistics(self) -> Statistics:
        return MoveCounts(self.steps, self.moves)
