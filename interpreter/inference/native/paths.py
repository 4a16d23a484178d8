"""Native populations that remember their paths, and the particle MCMC samplers over them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from ....stdlib.numeric import INF
from ....stdlib.values import Value
from ....stdlib.weights import Indices, Weights
from ...llvm import Floats, Ints
from ...native import words as w
from ...native.linkage import new_record
from ...native.machine import Machine
from ...native.refusals import cannot_run
from ...native.runtime.calls import checkpoint
from ...native.word_access import raw_float, read_record
from ...native.words import at, source_in
from ...posterior.draws import Draws
from ...runtime.pauses import HISTORY, Pause
from ...syntax.core_tree import Site
from ..core.particles import BARRIER
from ..core.sampler import Control
from ..particles.ipmcmc import IPMCMC, SMCNode
from ..particles.particle_mcmc import ParticleChain
from ..particles.pgibbs import PGibbs
from ..particles.pimh import PIMH
from ..traces.backend import new_particles, new_paths
from ..traces.populations import RunPopulation
from .particles import NEXT, RUNNING, RunWeights, advance_runs
from .runner import NativeRunner, hits_of, read_choices, read_ends

_PAUSE = 1
"""The field of a lineage that holds its latest pause. The next holds the rest."""


def advance_paths(machine: int, pauses: Ints, lineages: Ints, logs: Floats, progress: Ints) -> None:
    """Take runs to their next pauses, and add each new pause to its lineage."""
    advance_runs(machine, pauses, logs, progress, len(pauses))
    checkpoint(machine)
    for row in range(len(pauses)):
        if lineages[row] == w.NIL or at(lineages[row])[_PAUSE] != pauses[row]:
            lineages[row] = new_record(machine, w.NODE, 0, pauses[row], lineages[row])


def choose_independently(machine: int, edges: Floats, ancestors: Ints) -> None:
    """Multinomial resampling, given the running totals of the masses."""
    for child in range(len(ancestors)):
        point, low, count = source_in(machine).uniform() * edges[len(edges) - 1], 0, len(edges)
        while count > 1:
            half = count >> 1
            low += half * int(edges[low + half - 1] <= point)
            count -= half
        ancestors[child] = low


class ConditionalWeights(RunWeights):
    """Weights whose ancestors are drawn independently, as conditional SMC needs."""

    def draw_ancestors(self, uniform: Callable[[], float]) -> Indices:
        ancestors = np.empty(len(self.logs), np.int64)
        self.invoke(choose_independently, self.masses.cumsum(), ancestors)
        return ancestors


class NativePaths(RunPopulation):
    """It is the only population of its runner's machine until the next is made."""

    runner: NativePathRunner
    weights: Weights

    def __init__(self, runner: NativePathRunner, size: int, retained: Sequence[Ints] = ()) -> None:
        self.runner, self.machine, self.conditional = runner, runner.machine, bool(retained)
        self.retained = retained[0] if retained else np.zeros(0, np.int64)
        self.gains = [raw_float(read_record(each)[w.LOG_WEIGHT]) for each in self.retained.tolist()]
        self.runs = np.zeros((2, size), np.int64)
        """The particles, and their lineages."""
        kind = ConditionalWeights if retained else RunWeights
        self.weights = kind(np.zeros(size), self.machine.invoke)
        self.machine.allowance = 256 * min(size, 1 << 14)

    def advance(self) -> Iterator[float | None]:
        machine, runs, retained, logs = self.machine, self.runs, self.retained, self.weights.logs
        (pauses, lineages), progress, stage = runs, np.zeros(3, np.int64), 0
        machine.roots = [pauses, lineages, retained].copy
        while True:
            if stage < len(retained):
                pauses[0] = retained[stage]
                logs[0] += self.gains[stage]
            stage += 1
            progress[NEXT], progress[RUNNING] = self.conditional, stage < len(retained)
            machine.call(advance_paths, pauses, lineages, logs, progress)
            self.weights.hits = hits_of(machine, pauses)
            if not progress[RUNNING]:
                return
            yield BARRIER

    def select(self, ancestors: Indices) -> None:
        self.runs[:] = self.runs.take(ancestors, 1)

    def failure(self) -> Site | None:
        return self.runner.failure(int(self.runs[0, 0]))

    def ends_at(self, rows: Sequence[int]) -> list[Pause]:
        machine, (distinct, places) = self.machine, np.unique(rows, return_inverse=True)
        ends, is_alive = self.runs[0, distinct], self.weights.logs[distinct] > -INF
        outcomes, joints = np.empty_like(ends), np.empty(len(ends))
        machine.invoke(read_ends, ends, outcomes, joints)
        plain = self.runner.python_ends(machine, np.where(is_alive, outcomes, ends))
        parts = plain, read_choices(machine, ends), joints.tolist()
        made = [(*end[:HISTORY], *others) for end, *others in zip(*parts, strict=True)]
        return [*map(made.__getitem__, places.tolist())]

    def path_at(self, row: int) -> list[Ints]:
        """One array of all the pauses, which stays true if the sweep that uses it is cut short."""
        lineage, path = int(self.runs[1, row]), []
        while lineage:
            _, pause, lineage = read_record(lineage)
            path.append(pause)
        return [np.array(path[::-1], np.int64)]


class NativePathRunner(NativeRunner):
    """One machine serves all its sweeps, so that a path outlives the sweep that made it."""

    @cached_property
    def machine(self) -> Machine:
        return self.new_machine()


new_particles.register(NativePathRunner, NativePaths)
new_paths.register(NativePathRunner, NativePaths)


class NativeParticleChain(ParticleChain, NativePathRunner):
    def interim(self, control: Control) -> Draws:
        return super().interim(control) if self.machine.is_intact else Draws([])


class NativePIMH(PIMH, NativeParticleChain):
    """`pimh` in machine code."""


class NativePGibbs(PGibbs, NativeParticleChain):
    def first_path(self) -> list[Pause]:
        raise cannot_run("conditional sweeps from initial values")


class NativeSMCNode(SMCNode, NativePathRunner):
    def first_path(self, initial: Value) -> list[Pause]:
        raise cannot_run("conditional sweeps from initial values")


class NativeIPMCMC(IPMCMC, NativePathRunner):
    node_class = NativeSMCNode
