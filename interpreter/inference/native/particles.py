"""Populations of native runs, and the samplers `importance` and `smc` over them."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....stdlib.keyword_options import whole
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.weights import Indices, Weights
from ...compiler.query_compiler import Model
from ...llvm import Floats, Ints
from ...native import words as w
from ...native.machine import Machine
from ...native.runtime.calls import burn_fuel, checkpoint, has_ended, release, resume, start
from ...native.words import at, floats_at
from ...posterior.draws import Draws, concatenate
from ...runtime.pauses import Mode
from ...syntax.core_tree import Site
from ..core.alive_filter import Survivors, enough_survivors, gather_survivors
from ..core.batch_sizing import Pacer
from ..core.particles import BARRIER, Particles, Sweep
from ..core.sampler import Sampler
from ..particles.importance import retried_runs
from ..particles.smc import SMC
from ..particles.sweep_sampler import Stages, SweepSampler
from .runner import NativeRunner, hits_of

NEXT, RUNNING, DEATHS, FATAL_SITE = range(4)
"""Of the `progress` of a stage."""
_BATCH = 1 << 14
SMALLEST_SWEEP, ENOUGH_ANCESTORS = 2048, 20
"""The relative variance of a sweep's evidence is about one over its effective ancestors."""


def advance_runs(machine: int, pauses: Ints, logs: Floats, progress: Ints, stop: int) -> None:
    """Take the runs from NEXT up to `stop` to their next pauses. Nil is one that has not begun."""
    registers = at(machine)
    for row in range(progress[NEXT], stop):
        pause = pauses[row]
        if row + 4 < len(pauses) and pauses[row + 2] != w.NIL:
            w.prefetch(pauses[row + 4])
            w.prefetch(pauses[row + 4] + 64)
            w.prefetch(at(pauses[row + 2])[w.STATE])
            w.prefetch(at(pauses[row + 2])[w.WAITING])
        if pause == w.NIL or not has_ended(pause):
            progress[NEXT] = row
            checkpoint(machine)
            burn_fuel(machine, 0, 0)
            if pause == w.NIL:
                pause = start(machine)
            else:
                registers[w.JOINT], registers[w.CHOICES] = (
                    at(pause)[w.LOG_JOINT],
                    at(pause)[w.HISTORY],
                )
                pause = resume(machine, pause, w.NIL)
            pauses[row] = pause
            logs[row] += floats_at(pause)[w.LOG_WEIGHT]
            progress[RUNNING] += int(not has_ended(pause))
            progress[DEATHS] += int(floats_at(pause)[w.LOG_WEIGHT] == -INF)
    progress[NEXT] = stop


def find_survivors(machine: int, ends: Ints, logs: Floats, progress: Ints, most: int) -> None:
    """Make whole runs until `ends` is full of those that have weight, or so many have died."""
    while (progress[NEXT] < len(ends)) & (progress[DEATHS] < most):
        checkpoint(machine)
        burn_fuel(machine, 0, 0)
        end = start(machine)
        if floats_at(end)[w.LOG_WEIGHT] == -INF:
            progress[DEATHS], progress[FATAL_SITE] = progress[DEATHS] + 1, at(end)[w.RESULT]
            release(machine)
        else:
            ends[progress[NEXT]], logs[progress[NEXT]] = end, floats_at(end)[w.LOG_WEIGHT]
            progress[NEXT] += 1


def choose_ancestors(
    machine: int, masses: Floats, ancestors: Ints, gap: float, point: float
) -> None:
    """Systematic resampling, in one pass."""
    last = len(masses) - 1
    while masses[last] == 0.0:
        last -= 1
    # Each parent marks where its children would begin. Neither loop has a branch to mispredict.
    ancestors[:], edge, scale = 0, -point, 1.0 / gap
    for parent in range(last):
        edge += masses[parent]
        first = int(edge * scale + 1.0)
        if first < len(ancestors):
            ancestors[first] = parent + 1
    latest = 0
    for child in range(len(ancestors)):
        ancestors[child] = latest = max(latest, ancestors[child])


class RunWeights(Weights):
    """Weights whose ancestors are drawn by machine code."""

    def __init__(self, logs: Floats, invoke: Callable[..., int]) -> None:
        super().__init__(logs)
        self.invoke = invoke

    def draw_ancestors(self, uniform: Callable[[], float]) -> Indices:
        ancestors, gap = (
            np.empty(len(self.logs), np.int64),
            float(self.masses.sum()) / len(self.logs),
        )
        self.invoke(choose_ancestors, self.masses, ancestors, gap, gap * uniform())
        return ancestors


class Offspring(NamedTuple):
    pauses: Ints
    logs: Floats
    is_running: bool
    has_deaths: bool = True


def _are_alive(offspring: Offspring) -> NDArray[np.bool_]:
    return offspring.logs > -INF


class NativeParticles(Particles):
    weights: Weights

    def __init__(self, runner: NativeRunner, size: int, pacer: Pacer) -> None:
        self.runner, self.pacer = runner, pacer
        self.machine = runner.new_machine()
        self.machine.expect(64 * min(size, 1 << 16))
        self.pauses, self.roots = np.zeros(size, np.int64), np.arange(size)
        self.weights = RunWeights(np.zeros(size), self.machine.invoke)
        self.stages, self.done = 0, 0.0
        self.held: list[Ints] = []
        """The parents of the stage in progress, and the children of each try at it."""

    def advance(self) -> Iterator[float | None]:
        self.machine.roots = lambda: self.held or [self.pauses]
        while True:
            parents, logs = self.pauses, self.weights.logs
            self.held = [parents]
            first = yield from self._stage(parents, logs)
            if first.has_deaths:
                again = partial(self._stage, parents, logs)
                found = yield from gather_survivors(first, logs > -INF, _are_alive, again)
                first = self._pooled(first, found) if found else first
            self.pauses, self.weights.logs, running, _ = first
            self.held = []
            self.weights.hits = hits_of(self.machine, self.pauses)
            self.stages += 1
            if not running:
                self.runner.barriers = self.stages
                return
            yield BARRIER

    def _stage(self, parents: Ints, logs: Floats) -> Generator[float, None, Offspring]:
        pauses, logs, progress, size = parents.copy(), logs.copy(), np.zeros(3, np.int64), len(logs)
        self.held.append(pauses)
        for _, stop in self.pacer.slices(size):
            self.run_slice(pauses, logs, progress, stop)
            self.done = max(self.done, self.stages + stop / size)
            if size > _BATCH:
                is_first = len(self.held) == 2
                if is_first and np.count_nonzero(logs[:stop] > -INF) >= enough_survivors(size):
                    self.held = [pauses]  # No second try will need the parents.
                yield self.done / (max(self.runner.barriers, self.done + 1) + 0.05)
        return Offspring(pauses, logs, bool(progress[RUNNING]), bool(progress[DEATHS]))

    def run_slice(self, pauses: Ints, logs: Floats, progress: Ints, stop: int) -> None:
        self.machine.call(advance_runs, pauses, logs, progress, stop)

    def _pooled(self, first: Offspring, found: Survivors[Offspring]) -> Offspring:
        alive = np.concatenate([each.pauses[rows] for each, rows in found.tries])
        logs = np.full(len(first.logs), -INF)
        logs[: len(alive)] = np.concatenate([each.logs[rows] for each, rows in found.tries])
        self.roots = self.roots.take(found.ancestors(len(logs)))
        running = any(each.is_running for each, _ in found.tries)
        return Offspring(np.resize(alive, len(logs)), logs + found.log_scale, running)

    def select(self, ancestors: Indices) -> None:
        self.pauses, self.roots = self.pauses[ancestors], self.roots[ancestors]
        self.machine.collect_if_due()

    def root_ancestors(self) -> ArrayLike:
        return self.roots

    def failure(self) -> Site | None:
        return self.runner.failure(int(self.pauses[0]))

    def results(self) -> Draws:
        logs = self.weights.logs
        return self.runner.weighted_draws(self.machine, self.pauses, logs, len(logs))


class NativeSMC(NativeRunner, SweepSampler):
    """Without a `number_of_particles`, it makes its `total_particles` in several sweeps.

    A sweep that fits the processor's cache is several times quicker for each particle. Sweeps that
    combine by their evidence are as good as one while each keeps enough ancestors, so they are
    made as large as that needs.
    """

    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        number_of_particles: int | None = None,
        total_particles: int = 1,
        threshold: float = 0.5,
    ) -> None:
        size = number_of_particles or whole(total_particles, "total_particles", 1)
        super().__init__(model, source, Mode.WEIGHTS if size > 1 else Mode.NEVER)
        self.total = size if not number_of_particles and size >= 16 * SMALLEST_SWEEP else 0
        self.made = 0
        self.configure(SMALLEST_SWEEP if self.total else size, threshold, source.uniform)
        self.pacer = Pacer(unit=64)

    @classmethod
    def default_jobs(cls, draws: int, options: Mapping[str, Any]) -> int:
        return SMC.default_jobs(draws, options)

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        return {"total_particles": draws}

    def _next_size(self) -> int:
        self.made += self.size
        ancestry, left = self.ancestry, self.total - self.made
        ancestors = ancestry.mass**2 / ancestry.squares if ancestry.mass else 0.0
        needed = ENOUGH_ANCESTORS * self.made / ancestors if ancestors else left
        size = max(int(needed), SMALLEST_SWEEP * (1 if self.barriers > 2 else 5))
        return size if left <= 0 or left > size + max(needed, size / 2) else left

    def new_particles(self) -> Particles:
        return NativeParticles(self, self.size, self.pacer)

    def stages(self, sweep: Sweep | None = None) -> Stages:
        sweep = sweep or self.new_sweep()
        draws = yield from super().stages(sweep)
        assert isinstance(sweep.particles, NativeParticles)
        self.retire(sweep.particles.machine)
        self.size = self._next_size() if self.total else self.size
        return draws


def _survivors(machine: Machine, most: int, deaths: int) -> tuple[Ints, Floats, Ints]:
    ends, logs, progress = np.zeros(most, np.int64), np.zeros(most), np.zeros(4, np.int64)
    machine.roots = [ends].copy
    machine.call(find_survivors, ends, logs, progress, deaths)
    return ends[: progress[NEXT]], logs[: progress[NEXT]], progress


class NativeImportance(NativeRunner, Sampler):
    independent = True

    def __init__(self, model: Model, source: Source) -> None:
        super().__init__(model, source, Mode.NEVER)

    def advance(self, count: int, thin: int = 1) -> Draws:
        machine, batches = self.new_machine(), []
        while count > 0:
            # No more runs are made than could be wanted, so batch sizes do not change the draws.
            ends, logs, progress = _survivors(machine, min(count, _BATCH), _BATCH)
            found, _, deaths, site = progress.tolist()
            batches.append(self.weighted_draws(machine, ends, logs, found + deaths))
            count -= len(batches[-1])
            self.search.found |= bool(batches[-1])
            if deaths:
                self.search.failed(self.code.program.sites[site - w.ZERO], deaths)
        self.retire(machine)
        return concatenate(batches)

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Any]) -> float:
        return max(retried_runs(chains), 1)

    def surviving_weights(self, most: int, deaths: int) -> Floats:
        """The log weights of at most so many runs, made before so many others have died."""
        with self.running():
            logs = _survivors(machine := self.new_machine(), most, deaths)[1]
            self.retire(machine)
        return logs
