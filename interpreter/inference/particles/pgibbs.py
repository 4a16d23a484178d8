"""Particle Gibbs (Andrieu, Doucet and Holenstein, 2010; Wood and others, 2014, for programs).

Each step is a sweep in which one particle retraces a run drawn from the sweep before. Late choices
mix quickly; early ones need enough particles for more than one ancestor to survive.
"""

from __future__ import annotations

from typing import ClassVar

from ....stdlib.options import real
from ....stdlib.random import Source
from ...compiler.programs import Model
from ...runtime.pauses import Mode, Pause
from .conditional_smc import ParticleChain, Sweep


class PGibbs(ParticleChain):
    mode: ClassVar[Mode] = Mode.WEIGHTS
    sweep: ClassVar[type[Sweep]] = Sweep

    def __init__(self, model: Model, source: Source, *, number_of_particles: int = 2) -> None:
        super().__init__(model, source, self.mode)
        self.size = int(real(number_of_particles, "number_of_particles", 2))
        self.retained: list[Pause] = []

    def step(self) -> list[Pause]:
        sweep = self.sweep(self, self.size, self.retained).complete()
        if not sweep.shares:
            return []
        self.retained = sweep.path()
        return sweep.ends(self.size)
