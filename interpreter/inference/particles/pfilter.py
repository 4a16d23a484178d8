"""The bootstrap particle filter (Gordon, Salmond and Smith, 1993), for programs that never end.

Particles are resampled at every observe, and what each has predicted since the one before is given
out at once, as a draw with no result. So a predict is conditioned on the observes before it alone.
When all have finished they give their results, and the filter starts again.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ....stdlib.errors import Unsupported
from ....stdlib.mem_and_store import PREDICTS
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.run_state import EMPTY_MEMORY
from ....stdlib.values import Value, truthy
from ....stdlib.weights import Weight
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...runtime.pauses import LOG_WEIGHT, Mode, Pause
from ..core.particles import BARRIER, Sweep
from ..core.sampler import Control, Sampler, Steps
from ..traces.populations import TraceParticles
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
        self.barriers: Iterator[list[Pause]] = self.filtering()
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
            finished = next(self.barriers)
            values += [None] * (len(self.predicts) - len(values))
            if finished:
                values += (draws := self.draws(finished)).values
                self.predicts += draws.predicts or [None] * len(draws)
        return Draws(values, predicts=self.predicts)

    def filtering(self) -> Iterator[list[Pause]]:
        """Yields after each observe: the particles if all have finished, and otherwise none."""
        while True:
            particles = OnlineParticles(self)
            sweep = Sweep(particles, self.uniform, self.search, self.threshold)
            for _ in sweep.stages():
                if self.predicts:
                    self.search.found = True
                yield []
            yield particles.drawn_ends(self.size) if sweep.log_evidence > -INF else []


class OnlineParticles(TraceParticles):
    """Particles that hand their predicts to the filter at each pause."""

    runner: PFilter

    def __init__(self, runner: PFilter) -> None:
        super().__init__(runner, runner.size)

    def advance(self) -> Iterator[float | None]:
        run, start, running = self.runner.run, self.runner.start, True
        logs: Any = self.weights.logs
        self.pauses = [()] * self.size
        while running:
            running, pauses = False, self.pauses
            for index, pause in enumerate(pauses):
                if not pause or pause[0]:
                    pause = pause[0](run, pause, None) if pause else start(run)
                    if type(score := pause[LOG_WEIGHT]) is Weight:
                        message = "pfilter cannot weigh point masses before the run ends; use smc"
                        raise Unsupported(message, self.runner.model.query.position)
                    logs[index] += score
                    if pause[0]:
                        running = True
                    if run.memory is not EMPTY_MEMORY and (pause[0] or score == -INF):
                        pause = self.without_predicts(pause)
                    pauses[index] = pause
            if running:
                if self.size > 1:
                    yield BARRIER
                yield 0.0

    def without_predicts(self, pause: Pause) -> Pause:
        """The particle that has just paused or died, once its predicts have been given out."""
        memory = self.runner.run.memory
        if not (predicts := memory.find(PREDICTS, None)):
            return pause
        self.runner.predicts.append(predicts)
        emptied = memory.remove(PREDICTS)
        return tuple([emptied if item is memory else item for item in pause])
