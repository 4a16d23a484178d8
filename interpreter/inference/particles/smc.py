"""Sequential Monte Carlo (Wood, van de Meent and Mansinghka, 2014).

Particles run from one observe to the next, and are resampled when their effective number falls
below a share of them all. A particle that has finished waits with a weight of one, so runs may
observe different numbers of times. The mean final weight is an unbiased estimate of the evidence.
With `rejuvenation_steps`, each particle takes that many MH steps after every resampling.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ....stdlib.errors import LambethError
from ....stdlib.keyword_options import whole
from ....stdlib.random import Source
from ....stdlib.values import Value
from ....stdlib.weights import Weights
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...runtime.pauses import Mode
from ..core.particles import Particles, Sweep
from ..core.sampler import MOST_JOBS
from ..traces.backend import new_particles
from ..traces.populations import TraceParticles
from ..traces.runner import TraceSampler
from .rejuvenation import RejuvenatedParticles, Rejuvenator
from .sweep_sampler import FEW, SweepSampler, SweepStatistics

ISLAND = 50_000
"""By default, a population is split into islands of at least this many particles."""


class SMC(TraceSampler, SweepSampler):
    usual_runs = 2  # Pausing and copying a particle cost as much as running it.

    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        number_of_particles: int = 1,
        threshold: float = 0.5,
        rejuvenation_steps: int = 0,
        kernel: Value = None,
        proposal: Value = None,
    ) -> None:
        self.records = not rejuvenation_steps
        # A lone particle is never resampled, so it need not pause.
        mode = Mode.WEIGHTS if number_of_particles > 1 else Mode.NEVER
        super().__init__(model, source, mode if proposal is None else Mode.BOTH)
        self.configure(number_of_particles, threshold, source.uniform)
        steps = whole(rejuvenation_steps, "rejuvenation_steps", 0, 1_000_000)
        if kernel is not None and not steps:
            raise LambethError("smc moves by a kernel only when it has rejuvenation_steps")
        self.mover = Rejuvenator(self, steps, kernel) if steps else None
        self.proposal = proposal
        if proposal is not None and steps:
            raise LambethError("smc takes a proposal or rejuvenation_steps, but not both")

    @classmethod
    def default_jobs(cls, draws: int, options: Mapping[str, Any]) -> int:
        if "number_of_particles" in options or draws < 2 * ISLAND:
            return super().default_jobs(draws, options)
        return min(1 << (draws // ISLAND).bit_length() - 1, MOST_JOBS)

    def new_particles(self) -> Particles:
        if self.proposal is not None:
            from ..learned.proposal import apply_proposal
            from ..learned.proposed_particles import ProposedParticles

            return ProposedParticles(self, apply_proposal(self.proposal, self.model), self.size)
        if self.mover:
            return RejuvenatedParticles(self, self.size, self.mover)
        return new_particles(self, self.size, paced=self.size > FEW)

    def draws_of(self, sweep: Sweep) -> Draws:
        particles = sweep.particles
        if not isinstance(particles, TraceParticles) or particles.paced:
            return super().draws_of(sweep)
        # A small sweep that has resampled counts as one ancestor, the least that it may have.
        lone = sweep.resampled or self.size == 1
        count = 1 if lone else particles.weights.as_arrays().effective_size()
        self.ancestry.note_ancestors(count, sweep.log_evidence)
        weights = Weights.of([sweep.log_evidence] * self.size)
        return self.weighted(particles.drawn_ends(self.size), weights, self.size)

    def statistics(self) -> SweepStatistics:
        return replace(super().statistics(), moves=self.mover.statistics() if self.mover else None)
