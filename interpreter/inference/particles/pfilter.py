"""The bootstrap particle filter (Gordon, Salmond and Smith, 1993), for programs that never end.

Particles are resampled at every observe, and what each has predicted since the one before is given
out at once, as a draw with no result. So a predict is conditioned on the observes before it alone.
When all have finished they give their results, and the filter starts again.
"""

from __future__ import annotations

from collections.abc import Mapping
from math import exp
from typing import Any

from ....stdlib.context import EMPTY_MEMORY
from ....stdlib.errors import Unsupported
from ....stdlib.memory import PREDICTS
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value, truthy
from ....stdlib.weights import Weight
from ...compiler.programs import Model
from ...posterior.draws import Draws
from ...runtime.pauses import LOG_WEIGHT, RESULT, Mode, Pause
from ..core.sampler import Control, Sampler, Steps
from .conditional_smc import evenly
from .smc import SMC


class PFilter(SMC):
    def __init__(
        self, model: Model, source: Source, *, number_of_particles: int = 1, online: bool = True
    ) -> None:
        """Unless `online`, it gives only finished runs, as SMC does."""
        super().__init__(model, source, number_of_particles=number_of_particles, threshold=1)
        self.online = truthy(online)
        if self.online:
            self.start = model.starter(Mode.OBSERVES)
        self.particles: list[Pause] = []
        self.predicts: list[Value] = []

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        return {"number_of_particles": draws, "online": False}

    @classmethod
    def default_jobs(cls, draws: int, options: Mapping[str, Any]) -> int:
        return 1 if truthy(options.get("online")) else super().default_jobs(draws, options)

    def sample(self, control: Control) -> Steps:
        return (Sampler if self.online else SMC).sample(self, control)

    def advance(self, count: int, thin: int = 1) -> Draws:
        values: list[Value] = []
        self.predicts = []
        while len(values) < count:
            finished = self.step()
            values += [None] * (len(self.predicts) - len(values))
            if finished:
                values += (draws := self.draws(finished)).values
                self.predicts += draws.predicts or [None] * len(draws)
        return Draws(values, predicts=self.predicts)

    def step(self) -> list[Pause]:
        """Take every particle past one observe. Gives them if all have finished."""
        run, particles, running = self.run, [], False
        for particle in self.particles or [()] * self.size:
            if not particle or particle[0]:
                particle = particle[0](run, particle, None) if particle else self.start(run)
                if particle[0] or particle[LOG_WEIGHT] == -INF:
                    running = True
                    if run.memory is not EMPTY_MEMORY:
                        particle = self.emptied(particle)
            particles.append(particle)
        self.particles = self.survivors(particles) if running else []
        self.search.found |= not running or bool(self.predicts and self.particles)
        return [] if running else particles

    def emptied(self, particle: Pause) -> Pause:
        """The particle that has just paused, without its predicts, which are given out."""
        memory = self.run.memory
        if not (predicts := memory.find(PREDICTS, None)):
            return particle
        self.predicts.append(predicts)
        emptied = memory.remove(PREDICTS)
        return tuple([emptied if item is memory else item for item in particle])

    def survivors(self, particles: list[Pause]) -> list[Pause]:
        logs = [particle[LOG_WEIGHT] for particle in particles]
        if type(top := max(logs)) is Weight:
            message = "pfilter cannot weigh point masses before the run ends; use smc"
            raise Unsupported(message, self.model.query.position)
        if top == -INF:
            self.search.failed(particles[0][RESULT], self.size)
            return []
        if self.size == 1:
            return particles
        chosen = evenly([exp(each - top) for each in logs], self.size, self.source)
        return [particles[index] for index in chosen]
