"""Particle Gibbs (Andrieu, Doucet and Holenstein, 2010; Wood and others, 2014, for programs).

Each step is a sweep in which one particle retraces a run drawn from the sweep before. Late choices
mix quickly; early ones need enough particles for more than one ancestor to survive.
"""

from __future__ import annotations

from typing import ClassVar

from ....stdlib.keyword_options import real
from ....stdlib.random import Source
from ....stdlib.values import Value
from ...compiler.query_compiler import Model
from ...runtime.pauses import Mode, Pause
from ..core.initial_values import by_name
from ..core.particles import Sweep
from ..traces.backend import new_paths
from ..traces.initial_runs import initial_path
from ..traces.populations import RunPopulation
from .particle_mcmc import ParticleChain


class PGibbs(ParticleChain):
    mode: ClassVar[Mode] = Mode.WEIGHTS

    def __init__(
        self, model: Model, source: Source, *, number_of_particles: int = 2, initial: Value = None
    ) -> None:
        super().__init__(model, source, self.mode)
        self.size = int(real(number_of_particles, "number_of_particles", 2))
        self.retained: list[Pause] = []
        self.initial = by_name(initial)

    def first_path(self) -> list[Pause]:
        return initial_path(self, self.initial, self.mode)

    def new_paths(self) -> RunPopulation:
        return new_paths(self, self.size, self.retained)

    def step(self) -> list[Pause]:
        if self.initial and not self.retained:
            self.retained = self.first_path()
        paths = self.new_paths()
        if not Sweep(paths, self.source.uniform, self.search).complete():
            return []
        self.retained = paths.drawn_path()
        return paths.drawn_ends(self.size)
