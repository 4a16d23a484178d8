"""Particle Gibbs with ancestor sampling (Lindsten, Jordan and Schön, 2014; van de Meent and
others, 2015, for programs).

At each resampling the retained run's future may be grafted onto another particle's past, so early
choices mix even with few particles. Weighing a graft means running that future again. So one
parent is proposed by weight and accepted by Metropolis-Hastings, as in the first paper, and a sweep
costs the square of the number of observes once, not once for each particle.

A graft must make the same choices between the same observes. Whatever it draws outside the trace
is part of the proposal, and cancels.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import log
from typing import Any

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.run_state import Run
from ....stdlib.values import Value
from ...compiler.query_compiler import Model
from ...runtime.pauses import LOG_WEIGHT, Mode, Pause, dead, site_of
from ..traces.initial_runs import initial_choices, path_from
from ..traces.populations import TracePaths
from ..traces.trace import rescored
from ..traces.trace_snapshots import observed_weight
from .pgibbs import PGibbs

# A particle is a pause, `(resume, the program's pause, None, log_weight, None, log_joint,
# choices)`, or the end of a run. Its choices since the last observe are (pause, value, score).
_PROGRAM, _LOG_JOINT, _CHOICES = 1, 5, 6
Choices = list[tuple[Pause, Value, Any]]


def _particle(pause: Pause, choices: Choices, log_joint: Any) -> Pause:
    if not pause[0]:
        return *pause[:_LOG_JOINT], log_joint, choices
    if not -INF < (score := observed_weight(pause)) < INF:
        return dead(site_of(pause), score)
    return _resume, pause, None, score, None, log_joint + score, choices


def _draw(run: Run, pause: Pause, log_joint: Any, given: Iterator[Value] | None = None) -> Pause:
    """Run to the next observe, drawing each choice unless they are given."""
    choices = []
    while pause[0] and pause[0].site.kind == "sample":
        value = next(given) if given else pause[2].sample(run.random)
        choices.append((pause, value, score := pause[2].score(value)))
        log_joint += score
        pause = pause[0](run, pause, value)
    return _particle(pause, choices, log_joint)


def _resume(run: Run, particle: Pause, given: Iterator[Value] | None) -> Pause:
    pause = particle[_PROGRAM]
    return _draw(run, pause[0](run, pause, None), particle[_LOG_JOINT], given)


def _graft(run: Run, particle: Pause, future: list[Pause]) -> tuple[list[Pause], Any]:
    """A future run again after another past, and the log of how much likelier it is there."""
    grafted, gain = [], 0.0
    for old in reversed(future):
        if not particle[0]:
            return [], -INF
        pause, log_joint, choices = particle[_PROGRAM], particle[_LOG_JOINT], []
        pause = pause[0](run, pause, None)
        for before, value, score in old[_CHOICES]:
            if not pause[0] or pause[0].site.kind != "sample" or pause[1] != before[1]:
                return [], -INF
            if (distribution := pause[2]) is not before[2]:
                if (new := rescored(distribution, before[2], value, score)) is None:
                    new = score = distribution.score(value := distribution.sample(run.random))
                elif not new > -INF:
                    return [], -INF
                gain, score = gain + (new - score), new
            choices.append((pause, value, score))
            log_joint += score
            pause = pause[0](run, pause, value)
        if pause[0] and (not old[0] or pause[0].site.kind == "sample"):
            return [], -INF
        grafted.append(particle := _particle(pause, choices, log_joint))
        gain += particle[LOG_WEIGHT] - old[LOG_WEIGHT]
    return grafted[::-1], gain


class AncestorSampling(TracePaths):
    def retained_ancestor(self, proposed: int) -> int:
        if not (proposed and self.future):
            return 0
        future, gain = _graft(self.runner.run, self.lineages[proposed][0], self.future)
        gain += self.weights.excess(proposed) - self.weights.excess(0)
        if not gain > log(self.runner.source.uniform()):
            return 0
        self.future[:] = future
        return proposed


class PGAS(PGibbs):
    mode = Mode.BOTH

    def __init__(
        self, model: Model, source: Source, *, number_of_particles: int = 2, initial: Value = None
    ) -> None:
        super().__init__(model, source, number_of_particles=number_of_particles, initial=initial)
        self.start_program = start = self.start
        self.start = lambda run: _draw(run, start(run), 0.0)

    def first_path(self) -> list[Pause]:
        run, given = self.run, iter(initial_choices(self, self.initial))
        first = _draw(run, self.start_program(run), 0.0, given)
        return path_from(first, lambda particle: _resume(run, particle, given))

    def new_paths(self) -> TracePaths:
        return AncestorSampling(self, self.size, self.retained)
