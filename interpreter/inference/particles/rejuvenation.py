"""Resample-move (Gilks and Berzuini, 2001): MH steps that part the copies which resampling makes.

After k observes the particles stand for the posterior of the program cut off there, so that is the
program on which they move. It is the whole program behind pauses of its own, which stop at choices
alone and end the run at the kth observe.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from ....stdlib.errors import Unsupported
from ....stdlib.numeric import INF
from ....stdlib.run_state import Run
from ....stdlib.values import Value
from ....stdlib.weights import Weight
from ...runtime.pauses import HISTORY, LOG_WEIGHT, Mode, Pause, dead, site_of
from ..core.particles import BARRIER
from ..mcmc.kernels import MH
from ..traces.populations import TraceParticles
from ..traces.runner import Runner
from ..traces.trace_snapshots import FrozenTrace, generate, observed_weight

# A pause of the cut program is `(resume, address, distribution, log_weight, pause, observes)`.
_PROGRAM, _OBSERVES = 4, 5
_STATE = 6


class Rejuvenator(MH):
    """Makes and moves particles, which are pauses as SMC sees them with a chain's state added."""

    def __init__(self, smc: Runner, steps: int, kernel: Value) -> None:
        super().__init__(smc.model, smc.source, kernel=kernel)
        self.run = smc.run
        self.steps_each = steps
        self.horizon = 0
        self.adapting = True
        self._resumes: dict[Any, Any] = {}
        start = smc.model.starter(Mode.BOTH)
        self.start = lambda run: self._cut(run, start(run), 0)

    def _cut(self, run: Run, pause: Pause, observes: int) -> Pause:
        log_weight = 0.0
        while pause[0]:
            if (site := site_of(pause)).kind == "sample":
                if (resume := self._resumes.get(pause[0])) is None:
                    resume = self._resumes[pause[0]] = partial(self._resume)
                    resume.site = site  # type: ignore[attr-defined]
                return resume, pause[1], pause[2], log_weight, pause, observes
            if not -INF < (score := observed_weight(pause)) < INF:
                return dead(site, score)
            if type(score) is Weight:
                message = "smc cannot rejuvenate runs that hit a point mass; use plain smc or lmh"
                raise Unsupported(message, site.position)
            log_weight, observes = log_weight + score, observes + 1
            if observes == self.horizon:
                return None, None, None, log_weight, pause, observes
            pause = pause[0](run, pause, None)
        return *pause[:LOG_WEIGHT], log_weight, None, 0.0

    def _resume(self, run: Run, cut: Pause, value: Value) -> Pause:
        pause = cut[_PROGRAM]
        return self._cut(run, pause[0](run, pause, value), cut[_OBSERVES])

    def _particle(self, state: FrozenTrace, log_weight: float) -> Pause:
        if state.end[_PROGRAM]:
            return self._extended, None, None, log_weight, None, None, state
        return *state.end[:LOG_WEIGHT], log_weight, *state.finished[HISTORY:], state

    def first(self, count: int) -> list[Pause]:
        self.horizon = 1
        states = (generate(self, self.start(self.run)) for _ in range(count))
        return [self._particle(state, state.end[LOG_WEIGHT]) for state in states]

    def _extended(self, run: Run, particle: Pause, _: None) -> Pause:
        """The particle at the next observe. The horizon has been moved there."""
        choices, end, log_joint = particle[_STATE]
        pause = end[_PROGRAM]
        cut = self._cut(run, pause[0](run, pause, None), end[_OBSERVES])
        # What was observed since the last choice now belongs to the next pause.
        gathered = end[LOG_WEIGHT] + cut[LOG_WEIGHT]
        more = generate(self, (*cut[:LOG_WEIGHT], gathered, *cut[_PROGRAM:]))
        state = FrozenTrace(
            choices + more.choices, more.end, log_joint + more.log_joint - end[LOG_WEIGHT]
        )
        return self._particle(state, (more.end if more.choices else cut)[LOG_WEIGHT])

    def moved(self, particles: list[Pause]) -> list[Pause]:
        # Each observe narrows the target, so the step sizes start adapting anew.
        self.sizes = {address: (size, 0) for address, (size, _) in self.sizes.items()}
        moved = []
        for particle in particles:
            particle[_STATE].restore(self.trace)
            moves = sum(self.step() for _ in range(self.steps_each))
            moved.append(self._particle(FrozenTrace.of(self.trace), 0.0) if moves else particle)
            self.moves += moves
        self.steps += self.steps_each * len(particles)
        return moved


class RejuvenatedParticles(TraceParticles):
    """A population whose particles take MH steps after each resampling."""

    def __init__(self, runner: Runner, size: int, mover: Rejuvenator) -> None:
        super().__init__(runner, size, paced=True)
        self.mover = mover

    def started(self, count: int) -> list[Pause]:
        return self.mover.first(count)

    def advance(self) -> Iterator[float | None]:
        for progress in super().advance():
            before = self.pauses
            yield progress
            if progress is BARRIER:
                if self.pauses is not before:
                    self.pauses = self.mover.moved(self.pauses)
                self.mover.horizon += 1

    def finish_early(self, seconds: float) -> bool:
        return False

    def root_ancestors(self) -> list[int]:
        """Particles count as having one ancestor while they share their first choice."""
        numbers: dict[int, int] = {}
        firsts = (next(iter(particle[_STATE].choices), particle) for particle in self.pauses)
        return [numbers.setdefault(id(first), len(numbers)) for first in firsts]
