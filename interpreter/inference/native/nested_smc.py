"""`guided-smc` in machine code, which spends its runs on the stages whose weights are noisy.

Each particle tries such a stage several times. It keeps one try, chosen by weight, and takes the
mean weight of them all (nested SMC; Naesseth, Lindsten and Schön, 2015). So good parameters are
seldom lost by bad luck. Pilots fix the numbers of tries, and the evidence stays unbiased.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.numeric import INF, exp, log
from ....stdlib.random import Source
from ...compiler.query_compiler import Model
from ...llvm import Floats, Ints
from ...native import words as w
from ...native.runtime.calls import burn_fuel, checkpoint, has_ended, resume
from ...native.words import at, floats_at, source_in
from ...posterior.draws import Draws
from ..core.particles import Particles, Sweep
from ..particles.guided_smc import GuidedSweeps
from ..particles.smc import SMC
from ..particles.sweep_sampler import Stages
from .particles import DEATHS, NEXT, RUNNING, NativeParticles, NativeSMC

_FEWEST_PARTICLES, _MOST_TRIES = 200, 1000
_TRY_BYTES, _BARRIER_BYTES = 60, 200
"""Work is counted in bytes allocated. These stand for the rest of a try's, and of a barrier's."""
_GUIDE_VARIANCE = 3.0
"""About how much relative variance a guide adds to a sweep's weights."""


def try_runs(
    machine: int, pauses: Ints, logs: Floats, progress: Ints, stop: int, tries: int, seen: Floats
) -> None:
    """As `advance_runs`, with several tries of each. `seen` gets two numbers for each run: the mean
    square of its tries' weights over their squared mean, and the bytes that a try made."""
    registers = at(machine)
    for row in range(progress[NEXT], stop):
        parent = kept = pauses[row]
        if not has_ended(parent):
            progress[NEXT] = row
            checkpoint(machine)
            top, total, squares, made = -INF, 0.0, 0.0, 0
            for _ in range(tries):
                burn_fuel(machine, 0, 0)
                mark = registers[w.TOP]
                registers[w.JOINT] = at(parent)[w.LOG_JOINT]
                registers[w.CHOICES] = at(parent)[w.HISTORY]
                child = resume(machine, parent, w.NIL)
                made += registers[w.TOP] - mark
                log_weight, is_kept = floats_at(child)[w.LOG_WEIGHT], kept == parent
                if log_weight > top:
                    shrink = exp(top - log_weight)
                    top, total, squares = log_weight, total * shrink, squares * shrink * shrink
                if log_weight > -INF:
                    mass = exp(log_weight - top)
                    total, squares = total + mass, squares + mass * mass
                    is_kept = source_in(machine).uniform() * total < mass
                if is_kept:
                    kept = child
                else:
                    registers[w.TOP] = mark
            pauses[row] = kept
            logs[row] += top + log(total / tries) if total > 0.0 else -INF
            progress[RUNNING] += int(not has_ended(kept))
            progress[DEATHS] += int(total == 0.0)
            seen[2 * row] = tries * squares / (total * total) if total > 0.0 else 1.0
            seen[2 * row + 1] = made / tries
    progress[NEXT] = stop


class StageNoise(NamedTuple):
    """The relative variance of a stage's weights, in two parts, and the work of one try."""

    within: float
    """Among the tries of one particle."""
    between: float
    work: float


def measure_stage(before: Floats, after: Floats, seen: Floats, tries: int) -> StageNoise:
    """From the log weights around a stage, and what `try_runs` saw of at least two tries."""
    alive = before > -INF
    before, after, (squares, made) = before[alive], after[alive], seen.reshape(-1, 2)[alive].T
    work = _TRY_BYTES + float(made.mean())
    if after.max() == -INF:
        return StageNoise(tries * len(after), 0.0, work)
    old, new = np.exp(before - before.max()), np.exp(after - after.max())
    parts = new * new / np.maximum(old, 1e-300) * (old.sum() / new.sum() ** 2)
    within = max(float(parts @ (squares - 1)) / (tries - 1) * tries, 0.0)
    between = float(parts.sum()) - 1 - within / tries
    return StageNoise(within, min(max(between, 0.0), len(after)), work)


def share_out(noise: Sequence[StageNoise], budget: int, least: int) -> tuple[int, list[int]]:
    """The particles, and the tries at each stage, that vary least for the work of `budget` plain
    particles. As in Neyman's allocation, tries go by the square root of variance over work."""
    within, between, work = np.array(noise).T
    plain = (work + _BARRIER_BYTES).sum()
    wanted = np.sqrt(within / work * plain / (_GUIDE_VARIANCE + between.sum()))
    while True:
        tries = wanted.round().clip(least, _MOST_TRIES)
        size = int(budget * plain / (tries * work + _BARRIER_BYTES).sum() + 0.5)
        if size >= min(_FEWEST_PARTICLES, budget) or tries.max() == least:
            return max(size, min(_FEWEST_PARTICLES, budget)), tries.astype(int).tolist()
        wanted = 0.8 * np.minimum(wanted, _MOST_TRIES)


class NestedParticles(NativeParticles):
    """A population that makes so many `tries` at each stage after the first."""

    def __init__(
        self, runner: NativeSMC, size: int, tries: Sequence[int], *, is_pilot: bool
    ) -> None:
        super().__init__(runner, size, runner.pacer)
        self.tries, self.is_pilot = tries, is_pilot
        self.seen = np.empty(2 * size)
        self.noise: list[StageNoise] = []
        """What a pilot has measured of each stage after the first."""

    def run_slice(self, pauses: Ints, logs: Floats, progress: Ints, stop: int) -> None:
        stage = self.stages - 1
        tries = self.tries[stage] if 0 <= stage < len(self.tries) else 1 + self.is_pilot
        if stage < 0 or tries == 1:
            return super().run_slice(pauses, logs, progress, stop)
        self.seen[2 * progress[NEXT] : 2 * stop] = 1.0
        self.machine.call(try_runs, pauses, logs, progress, stop, tries, self.seen)
        if self.is_pilot and stop == len(logs) and stage == len(self.noise):
            self.noise.append(measure_stage(self.weights.logs, logs, self.seen, tries))


class NativeGuidedSMC(NativeSMC, GuidedSweeps):
    """A sweep does the work of its `number_of_particles`, and gives so many draws."""

    noise: Sequence[StageNoise] = ()

    def __init__(
        self, model: Model, source: Source, *, number_of_particles: int = 1, threshold: float = 0.5
    ) -> None:
        super().__init__(
            model, source, number_of_particles=number_of_particles, threshold=threshold
        )

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        return SMC.default_options(draws)

    def new_particles(self) -> Particles:
        is_pilot = bool(self.guides) and not self.began
        size, tries = self.size, list[int]()
        if self.noise:
            size, tries = share_out(self.noise, size, 1 + is_pilot)
        return NestedParticles(self, size, tries, is_pilot=is_pilot)

    def stages(self, sweep: Sweep | None = None) -> Stages:
        sweep = sweep or self.new_sweep()
        draws = yield from super().stages(sweep)
        assert isinstance(sweep.particles, NestedParticles)
        self.noise = sweep.particles.noise or self.noise
        return draws

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Any]) -> float:
        """A try is neither copied nor collected."""
        return 1.0

    def draws_of(self, sweep: Sweep) -> Draws:
        particles, weights = sweep.particles, sweep.particles.weights.as_arrays()
        if self.began and len(weights.logs) < self.size:
            rows = np.array(weights.draw(self.size, self.uniform()))
            particles.select(rows)
            weights.keep(rows)
            weights.logs.fill(float(sweep.log_evidence))
        return super().draws_of(sweep)
