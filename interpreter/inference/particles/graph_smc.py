"""Sequential Monte Carlo and importance sampling on a graph.

Python takes the whole population from one stop to the next, and machine code does the work for
each particle.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from math import isnan
from typing import Any

import numpy as np

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.weights import Indices, Logs, Weights, weight
from ...graph.faults import assignment, explain
from ...graph.statements import Graph
from ...llvm import Floats, Ints
from ...posterior.draws import Draws, concatenate
from ...syntax.core_tree import Site
from ..compiled_graph.population import ParticleStore, systematic_ancestors
from ..compiled_graph.sampler import GraphSampler
from ..compiled_graph.smc_segment_code import BLOCK, HITS, JOINT, WEIGHT, SegmentCode
from ..compiled_graph.smc_segments import Stop
from ..core.batch_sizing import Pacer
from ..core.lineage_storage import AncestralPaths
from ..core.particles import BARRIER, Particles
from ..core.sampler import Control, Sampler, Steps
from .sweep_sampler import SweepSampler

LARGEST_BATCH = 8192
BATCH_NUMBERS = 1 << 22


class _NativeWeights(Weights):
    """Weights in a padded row, which machine code exponentiates and resamples."""

    top = 0.0

    def __init__(self, row: Floats, size: int, code: SegmentCode) -> None:
        super().__init__(row[:size])
        self._padded, self._sums = np.empty(len(row)), np.empty(2)
        self._exponentiate = code.shares.bind(row, self._padded, self._sums)

    def exponentiate(self, logs: Logs) -> tuple[float, float, float]:
        if logs is not self.logs:
            sums = super().exponentiate(logs)
            self._sums[0], self._padded[: len(logs)] = sums[1], self.masses
            return sums
        self._exponentiate(self.top)
        total, squares = self._sums.tolist()
        return self.top, total, squares

    def draw_ancestors(self, uniform: Callable[[], float]) -> Indices:
        return systematic_ancestors(self._padded, len(self.logs), self._sums[0], uniform())


class GraphParticles(Particles):
    """A population whose live values are rows of numbers."""

    weights: _NativeWeights

    def __init__(self, job: GraphImportance, size: int) -> None:
        self.job = job
        self.sweep = sweep = job.compiled
        self.population = population = ParticleStore(size, sweep.entries.size)
        population.add(range(HITS + sweep.counts_hits))
        self.log_weights = population[WEIGHT]
        self.log_weights[size:] = -INF
        self.weights = _NativeWeights(self.log_weights, size, sweep)
        self.survivor = 0
        """A particle that was alive at the last stop, whose fate says where they all died."""
        self.died_at: Site | None = None
        self.paths = job.paths = AncestralPaths(size) if job.keeper else None
        self.outputs = np.empty((sweep.recorder.row.size, population.padded))
        rows = self.outputs.ctypes.data + np.arange(len(self.outputs)) * self.outputs.strides[0]
        population.addresses[sweep.first_output :] = rows
        self._pieces = [each.bind(job.source, population.addresses) for each in sweep.routines]

    def advance(self) -> Iterator[float | None]:
        weighed = False
        for passed, stop in enumerate(self.sweep.stops[:-1], 1):
            if weighed and self.sweep.draws[stop.piece]:
                weighed = False
                self.count_hits()
                yield BARRIER
            self.run_to(stop)
            weighed |= self.sweep.weighs[stop.piece]
            if self.weights.top == -INF:
                return
            yield passed / len(self.sweep.stops)
        self.count_hits()

    def count_hits(self) -> None:
        if self.sweep.counts_hits:
            self.weights.hits = self.population[HITS][: self.population.size].astype(np.int64)

    def run_to(self, stop: Stop) -> None:
        population, run = self.population, self._pieces[stop.piece]
        # Going back in time, each generation's lineage is one step from the last one found.
        population.update(sorted({*chain(*stop.reads), JOINT, HITS}, reverse=True))
        population.add(chain(*stop.writes))
        if self.log_weights[self.survivor] == -INF:
            self.survivor = int(self.log_weights.argmax())
        slices = self.job.pacers[stop.piece].slices(population.padded)
        tops = [run(stop.place, start, end) for start, end in slices]
        self.weights.top = max(tops)
        if any(map(isnan, tops)):
            faulty = ~(self.log_weights < INF)
            self.explain(stop, int(faulty.argmax()))
            self.log_weights[faulty] = -INF
            self.weights.top = self.log_weights.max()
        if self.weights.top == -INF:
            self.died_at = self.explain(stop, self.survivor)
        if self.paths and self.sweep.draws[stop.piece]:
            for entry in chain(*stop.writes):
                if (place := self.sweep.kept_at.get(entry)) is not None:
                    self.paths.add(place, population[entry])
        population.drop(entry for entry in stop.drops if entry > HITS)

    def explain(self, stop: Stop, particle: int) -> Site | None:
        sweep, piece = self.sweep, self.sweep.pieces[stop.piece]
        contents = sweep.entries.contents(self.population.particle(particle))
        passes = np.unravel_index(stop.place, [axis.size for axis in piece.axes])
        places = dict(zip(piece.axes, map(int, passes), strict=True))
        return explain(piece.factors, assignment(contents, places))

    def select(self, ancestors: Indices) -> None:
        self.population.resample(rows := np.asarray(ancestors))
        self.population.renew(WEIGHT)
        if self.paths:
            self.paths.descend(rows[: self.population.size])

    def failure(self) -> Site | None:
        return self.died_at

    def root_ancestors(self) -> Ints:
        return self.population.root_ancestors()

    def results(self) -> Draws:
        draws, self.job.paths = self.job.weighted(*self.columns()), None
        return draws

    def columns(self) -> tuple[Floats, Floats, Floats, Floats, Ints]:
        """Each particle's row of outputs, log weight, log joint density, point masses and place."""
        self.run_to(self.sweep.stops[-1])
        population, size = self.population, self.population.size
        hits = population[HITS] if self.sweep.counts_hits else np.zeros(size)
        logs, joints = self.log_weights[:size], population[JOINT][:size]
        return self.outputs.T[:size], logs, joints, hits[:size], np.arange(size)


class GraphImportance(GraphSampler[SegmentCode]):
    """Runs are made in batches of a fixed size, and handed out as they are asked for."""

    compiler = SegmentCode
    paths: AncestralPaths | None = None
    """The choices of the latest run."""

    def __init__(self, graph: Graph, source: Source) -> None:
        super().__init__(graph, source)
        self.pacers = [Pacer(BLOCK) for _ in self.compiled.pieces]
        rows = self.compiled.most_rows + graph.keeps * self.width // 2
        self.batch = max(min(BATCH_NUMBERS // rows, LARGEST_BATCH), BLOCK)
        self.waiting: tuple[Any, ...] = ()

    def weighted(
        self, rows: Floats, logs: Floats, joints: Floats, hits: Floats, places: Ints
    ) -> Draws:
        """The draws of those runs that count."""
        attempts, kept = len(rows), logs > -INF
        most = int(hits.max(initial=0, where=kept))
        if most:
            kept &= hits == most
        if not kept.all():
            rows, logs, joints, places = rows[kept], logs[kept], joints[kept], places[kept]
        draws = self.compiled.recorder.draws(rows)
        draws.log_weights, draws.attempts, draws.hits = logs, attempts, most
        if len(rows):
            best = int(joints.argmax())
            draws.best = weight(most, float(joints[best])), draws.values[best]
        if len(rows) and self.keeper and self.paths and not self.paths.lost:
            draws.kept = self.keeper.select(len(rows), self.width, logs, most)
            choices = np.zeros((self.width, len(draws.kept.rows)))
            for place, values in self.paths.columns(places[draws.kept.rows]):
                choices[place] = values
            draws.kept.choices = choices.T
        return draws

    def advance(self, count: int, thin: int = 1) -> Draws:
        batches = []
        while count > 0:
            if not self.waiting:
                particles = GraphParticles(self, self.batch)
                deque(particles.advance(), 0)
                if particles.weights.top == -INF:
                    self.search.failed(particles.failure(), self.batch)
                    batches.append(Draws([], attempts=self.batch))
                    continue
                self.search.found, self.waiting = True, particles.columns()
            alive = np.flatnonzero(self.waiting[1] > -INF)
            taken = alive[count - 1] + 1 if len(alive) >= count else len(self.waiting[1])
            batches.append(self.weighted(*(each[:taken] for each in self.waiting)))
            count -= min(count, len(alive))
            left = taken < len(self.waiting[1])
            self.waiting = tuple(each[taken:] for each in self.waiting) if left else ()
        return concatenate(batches)


class GraphSMC(GraphImportance, SweepSampler):
    """With one particle there is nothing to resample, and it is importance sampling."""

    def __init__(
        self, graph: Graph, source: Source, *, number_of_particles: int = 1, threshold: float = 0.5
    ) -> None:
        super().__init__(graph, source)
        self.configure(number_of_particles, threshold, self.source.uniform)

    def sample(self, control: Control) -> Steps:
        return (Sampler if self.size == 1 else SweepSampler).sample(self, control)

    @classmethod
    def default_jobs(cls, draws: int, options: Mapping[str, Any]) -> int:
        lone = options.get("number_of_particles") == 1
        return 1 if lone else super().default_jobs(draws, options)

    def new_particles(self) -> Particles:
        return GraphParticles(self, self.size)
