"""Paused runs as `Particles`. Each goes from observe to observe, and waits at its end."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import acosh
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF
from ....stdlib.weights import Indices, ListWeights, Weights
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...runtime.clock import now
from ...runtime.pauses import LOG_WEIGHT, RESULT, RESUME, Mode, Pause
from ...syntax.core_tree import Site
from ..core.alive_filter import MOST_TRIES, gather_survivors
from ..core.particles import BARRIER, Particles
from .particle_histories import PopulationHistories
from .runaway_runs import probe_source
from .runner import Runner

_LONGEST_LIST = 100
_LINKED_STAGES = 4
_FEWEST_DETACHED = 500
_PROBE_SECONDS = 0.25
"""After so long, one more run is made to count the observes, for the sake of progress."""
_PROBE_TRIES = 100
_RESUME = itemgetter(RESUME)


class RunPopulation(Particles):
    """Particles that are runs of an open-ended program, on either back end."""

    runner: Runner

    def ends_at(self, rows: Sequence[int]) -> list[Pause]:
        """Some of its finished runs."""
        raise NotImplementedError

    def path_at(self, row: int) -> list[Any]:
        """Every pause of a finished run, as its back end holds them, if it remembers them."""
        raise NotImplementedError

    def drawn_ends(self, count: int) -> list[Pause]:
        """Finished runs of equal weight, drawn from the population."""
        return self.ends_at(self.weights.draw(count, self.runner.source.uniform()))

    def drawn_path(self) -> list[Any]:
        """The path of one finished run, which is drawn by weight."""
        return self.path_at(self.weights.draw(1, self.runner.source.uniform())[0])


class TraceParticles(RunPopulation):
    """Unless it is `paced`, it reports no progress and does not track its root ancestors."""

    paced = False
    histories: PopulationHistories | None = None
    passed = observes = 0
    hurried_seconds = done = 0.0
    most_tries = MOST_TRIES
    """How often the alive filter may run one stage."""

    def __init__(self, runner: Runner, size: int, *, paced: bool = False) -> None:
        self.runner, self.size, self.paced = runner, size, paced
        self.pauses: list[Pause] = []
        self.roots = np.arange(size) if paced else None
        if paced and size >= _FEWEST_DETACHED and runner.model.keeps and runner.records:
            self.histories = PopulationHistories(size)
        in_arrays = paced or size > _LONGEST_LIST
        self.weights = Weights(np.zeros(size)) if in_arrays else ListWeights([0.0] * size)

    def started(self, count: int) -> list[Pause]:
        start, run = self.runner.start, self.runner.run
        return [start(run) for _ in range(count)]

    def resumed(self, pauses: list[Pause]) -> list[Pause]:
        """Each run at its next pause. One that had ended has no further weight."""
        run = self.runner.run
        return [
            each[0](run, each, None) if each[0] else _weighed(each) if each[3] else each
            for each in pauses
        ]

    def advance(self) -> Iterator[float | None]:
        self.began = now()
        while True:
            parents = self.pauses
            if self.hurried_seconds:
                self._hurried_stage()
            else:
                self.pauses = yield from self._stage(parents, [] if self.passed else parents)
            gains = [each[3] for each in self.pauses]
            if not self.hurried_seconds and -INF in gains:
                gains = yield from self._replenished(parents, gains)
            self.passed += 1
            self.weights.multiply(gains)
            if not any(map(_RESUME, self.pauses)):
                return
            if self.histories and self.histories.has_floats and not self.passed % _LINKED_STAGES:
                self.pauses = self.histories.detach(self.pauses)
            yield BARRIER

    def _stage(
        self, parents: list[Pause], moved: list[Pause]
    ) -> Generator[float, None, list[Pause]]:
        """Runs join `moved` as they come, so that `finish_early` has some first ones to finish."""
        if not self.paced:
            return self.resumed(parents) if self.passed else self.started(self.size)
        chunk = max(self.size // 100, 8)
        for first in range(0, self.size, chunk):
            last = min(first + chunk, self.size)
            moved += (
                self.resumed(parents[first:last]) if self.passed else self.started(last - first)
            )
            if not self.observes and now() > self.began + _PROBE_SECONDS:
                self.observes = _count_observes(self.runner)
            stages = self.passed + last / self.size
            self.done = max(self.done, stages / (max(self.observes, stages, 1) + 0.05))
            yield self.done
        return moved

    def _replenished(
        self, parents: list[Pause], gains: list[Any]
    ) -> Generator[float, None, list[Any]]:
        """The alive filter. Returns the log weights that the new particles have gained."""
        first, self.pauses = self.pauses, parents  # `finish_early` goes on from the last barrier.
        found = yield from gather_survivors(
            first,
            self.weights.as_arrays().logs > -INF,
            lambda pauses: np.array([each[3] != -INF for each in pauses]),
            lambda: self._stage(parents, []),
            self.most_tries,
        )
        self.pauses = first
        if not found:
            return gains
        alive = [pauses[row] for pauses, rows in found.tries for row in rows.tolist()]
        ancestors = found.ancestors(len(first))
        self.select(ancestors)
        self.weights.keep(ancestors)
        dead = next(each for each in first if each[3] == -INF)
        self.pauses = alive + [dead] * (len(first) - len(alive))
        return [each[3] + found.log_scale for each in self.pauses]

    def _hurried_stage(self) -> None:
        """Dropping particles at random leaves the rest properly weighted."""
        order = self.runner.source.generator.permutation(len(self.pauses))
        self.select(order)
        if self.passed:
            self.hurried_stages += 1
            left = max(self.observes - self.passed + self.hurried_stages, self.hurried_stages) + 1
            moved, deadline = [], now() + self.hurried_seconds / left
            for pause in self.pauses:
                moved += self.resumed([pause])
                if now() > deadline:
                    break
            self.select(np.arange(len(moved)))
            self.pauses = moved
        self.weights.keep(order[: len(self.pauses)])

    def finish_early(self, seconds: float) -> bool:
        self.hurried_seconds, self.hurried_stages = seconds, 0
        return bool(self.pauses)

    def select(self, ancestors: Indices) -> None:
        rows = ancestors if isinstance(ancestors, list) else ancestors.tolist()
        self.pauses = [*map(self.pauses.__getitem__, rows)]
        if self.roots is not None:
            self.roots = self.roots[ancestors]
        if self.histories:
            self.histories.descend(np.asarray(ancestors))

    def root_ancestors(self) -> ArrayLike:
        assert self.roots is not None
        return self.roots

    def failure(self) -> Site | None:
        site: Site | None = self.pauses[0][RESULT]
        return site

    def results(self) -> Draws:
        parts = self.pauses, self.weights.as_arrays(), len(self.pauses)
        if not self.histories:
            return self.runner.weighted(*parts)
        draws = self.runner.weighted(*parts, self.histories.whole)
        return replace(draws, kept=None) if self.histories.lost else draws

    def ends_at(self, rows: Sequence[int]) -> list[Pause]:
        return [*map(self.pauses.__getitem__, rows)]


class TracePaths(TraceParticles):
    """Particles that remember their earlier pauses, of which the first may retrace a `retained`
    path. That path's pauses are simply used again, so nothing in it runs twice."""

    weights: ListWeights

    def __init__(self, runner: Runner, size: int, retained: Sequence[Pause] = ()) -> None:
        self.runner, self.conditional = runner, bool(retained)
        self.future = list(reversed(retained))
        """What is left of the retained path, its next pause last."""
        first = [self.future.pop()] if retained else []
        first += self.started(size - len(first))
        self.lineages: list[tuple[Pause, Any]] = [(pause, None) for pause in first]
        """Each particle, with the lineage of its parent."""
        self.weights = ListWeights([pause[3] for pause in first], multinomial=self.conditional)

    def advance(self) -> Iterator[float | None]:
        run, future, lineages, logs = self.runner.run, self.future, self.lineages, self.weights.logs
        others = range(self.conditional, len(logs))
        running = any(pause[0] for pause, _ in lineages)
        # Two particles, Anglican's default, have an effective size of 1 + 1 / cosh(their gap).
        gap = acosh(1 / self.threshold) if len(logs) == 2 and 0 < self.threshold < 1 else 0.0
        while running:
            if not (gap and -gap < logs[0] - logs[1] < gap):
                yield BARRIER
            if future:
                lineages[0] = (pause := future.pop()), lineages[0]
                logs[0] += pause[3]
            running = bool(future)
            for index in others:
                lineage = lineages[index]
                pause = lineage[0]
                if pause[0]:
                    pause = pause[0](run, pause, None)
                    lineages[index] = pause, lineage
                    logs[index] += pause[3]
                    if pause[0]:
                        running = True
        self.pauses = [pause for pause, _ in lineages]

    def select(self, ancestors: Indices) -> None:
        self.lineages[:] = itemgetter(*ancestors)(self.lineages)

    def path_at(self, row: int) -> list[Pause]:
        lineage, path = self.lineages[row], []
        while lineage:
            pause, lineage = lineage
            path.append(pause)
        return path[::-1]


def _weighed(end: Pause) -> Pause:
    """A finished run, without the weight that has been counted."""
    return *end[:LOG_WEIGHT], 0.0, *end[LOG_WEIGHT + 1 :]


def _count_observes(runner: Runner) -> int:
    """The pauses of one run. A run with effects is not made just to count them."""
    return max(follow_survivor(runner.model).stages - 1, 1) if runner.is_repeatable else 1


class Survival(NamedTuple):
    stages: int
    tries: int


def follow_survivor(model: Model) -> Survival:
    """How far a particle gets if it may try each stage a few times. Where most runs of the prior
    die early, they say little about the length of a run that lives."""
    probe, stages, tries = Runner(model, probe_source(model), Mode.WEIGHTS), 0, 0
    with suppress(LambethError), probe.running() as run:
        go_on, deaths = partial(probe.start, run), 0
        while deaths < _PROBE_TRIES:
            pause, tries = go_on(), tries + 1
            if pause[LOG_WEIGHT] == -INF:
                deaths += 1
                continue
            stages += 1
            if not pause[RESUME]:
                break
            go_on, deaths = partial(pause[RESUME], run, pause, None), 0
    return Survival(stages, tries)
