"""Sequential Monte Carlo and importance sampling on a graph.

The algorithm is that of `trace.smc`. Python takes the whole population from one stop to the next,
and machine code does the work for each particle.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from copy import copy
from itertools import chain
from math import isnan, log
from typing import Any

import numpy as np

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.weights import weight
from ...graph.statements import Graph
from ...llvm import Floats, Ints
from ...posterior.convergence import untied_pareto_k
from ...posterior.draws import Draws, concatenate
from ...syntax.core_tree import Site
from ..compiled_graph.ancestral_paths import Paths
from ..compiled_graph.faults import explain
from ..compiled_graph.population import ParticleStore
from ..compiled_graph.sampler import GraphSampler
from ..compiled_graph.segment_code import BLOCK, HITS, JOINT, WEIGHT, SegmentCode
from ..compiled_graph.segments import Stop
from ..core.ancestry import Ancestry
from ..core.pacing import Pacer
from ..core.sampler import Control, Sampler, Statistics, Steps
from ..core.weights import effective_size, log_total, normalised, priorities
from .sweeping import Stages, SweepSampler, SweepStatistics

LARGEST_BATCH = 8192
BATCH_NUMBERS = 1 << 22
_UNEVEN = 0.25
"""Weights whose effective share is greater than this are not worth a look at their tail."""


class _Run:
    """One sweep of a population through the program."""

    def __init__(self, job: Particles, size: int) -> None:
        self.job = job
        self.sweep = sweep = job.compiled
        self.population = population = ParticleStore(size, sweep.entries.size)
        population.add(range(HITS + sweep.counts_hits))
        self.log_weights = population[WEIGHT]
        self.log_weights[size:] = -INF
        self.top = 0.0
        self.pareto_k = -INF
        self.weighed = False
        self.shares, self.sums = np.empty(population.padded), np.empty(2)
        self.survivor = 0
        """A particle that was alive at the last stop, whose fate says where they all died."""
        self.failure: Site | None = None
        self.paths = job.paths = Paths(size, job.width) if job.keeper else None
        self.outputs = np.empty((sweep.recorder.row.size, population.padded))
        rows = self.outputs.ctypes.data + np.arange(len(self.outputs)) * self.outputs.strides[0]
        population.addresses[sweep.first_output :] = rows
        self._pieces = [each.bind(job.source, population.addresses) for each in sweep.routines]
        self._share = sweep.shares.bind(self.log_weights, self.shares, self.sums)

    def finish(self, threshold: float) -> bool:
        """Run up to the result, and say whether any particle is alive."""
        deque(self.stops(threshold), 0)
        return bool(self.top > -INF)

    def stops(self, threshold: float) -> Iterator[float]:
        """Yields the share of the stops that it has passed."""
        for passed, stop in enumerate(self.sweep.stops[:-1], 1):
            if threshold and self.weighed and self.sweep.draws[stop.piece]:
                self.resample(threshold)
            self.advance(stop)
            self.weighed |= self.sweep.weighs[stop.piece]
            if self.top == -INF:
                return
            yield passed / len(self.sweep.stops)

    def advance(self, stop: Stop) -> None:
        population, run = self.population, self._pieces[stop.piece]
        # Going back in time, each generation's lineage is one step from the last one found.
        population.update(sorted({*chain(*stop.reads), JOINT, HITS}, reverse=True))
        population.add(chain(*stop.writes))
        if self.log_weights[self.survivor] == -INF:
            self.survivor = int(self.log_weights.argmax())
        slices = self.job.pacers[stop.piece].slices(population.padded)
        tops = [run(stop.place, start, end) for start, end in slices]
        self.top = max(tops)
        if any(map(isnan, tops)):
            faulty = ~(self.log_weights < INF)
            self.explain(stop, int(faulty.argmax()))
            self.log_weights[faulty] = -INF
            self.top = self.log_weights.max()
        if self.top == -INF:
            self.failure = self.explain(stop, self.survivor)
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
        return explain(piece.body, sweep.terms, contents, places)

    def resample(self, threshold: float) -> None:
        population, log_weights, top = self.population, self.log_weights, self.top
        self.weighed, size = False, population.size
        if self.sweep.counts_hits:
            logs = priorities(log_weights, population[HITS].astype(np.int64))
            self.sweep.shares(logs, self.shares, self.sums, top := logs.max())
        else:
            self._share(top)
        total, squares = self.sums.tolist()
        if not total * total < threshold * size * squares:
            return
        if total * total < _UNEVEN * size * squares:
            self.pareto_k = max(self.pareto_k, untied_pareto_k(log_weights[:size]) or -INF)
        chosen = population.resample(self.shares, total, self.job.source.uniform())[:size]
        if self.paths:
            self.paths.descend(chosen)
        excess = log_weights[chosen] - logs[chosen] if self.sweep.counts_hits else 0.0
        log_weights[:size] = excess + (top + log(total / size))
        population.renew(WEIGHT)

    def results(self) -> tuple[Floats, Floats, Floats, Floats, Ints]:
        """Each particle's row of outputs, log weight, log joint density, point masses and place."""
        self.advance(self.sweep.stops[-1])
        population, size = self.population, self.population.size
        hits = population[HITS] if self.sweep.counts_hits else np.zeros(size)
        logs, joints = self.log_weights[:size], population[JOINT][:size]
        return self.outputs.T[:size], logs, joints, hits[:size], np.arange(size)


class Particles(GraphSampler[SegmentCode]):
    compiler = SegmentCode
    paths: Paths | None = None
    """The choices of the latest run."""

    def __init__(self, graph: Graph, source: Source) -> None:
        super().__init__(graph, source)
        self.pacers = [Pacer(BLOCK) for _ in self.compiled.pieces]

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
            draws.kept.choices = self.paths.rows(places[draws.kept.rows])
        return draws


class GraphImportance(Particles):
    """Runs are made in batches of a fixed size, and handed out as they are asked for."""

    def __init__(self, graph: Graph, source: Source) -> None:
        super().__init__(graph, source)
        rows = self.compiled.most_rows + graph.keeps * self.width // 2
        self.batch = max(min(BATCH_NUMBERS // rows, LARGEST_BATCH), BLOCK)
        self.waiting: tuple[Any, ...] = ()

    def advance(self, count: int, thin: int = 1) -> Draws:
        batches = []
        while count > 0:
            if not self.waiting:
                run = _Run(self, self.batch)
                if not run.finish(0.0):
                    self.search.failed(run.failure, self.batch)
                    batches.append(Draws([], attempts=self.batch))
                    continue
                self.search.found, self.waiting = True, run.results()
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
        self.size = number_of_particles
        self.threshold = threshold
        self.shapes: list[float] = []
        self.ancestry = Ancestry()

    def sample(self, control: Control) -> Steps:
        return (Sampler if self.size == 1 else SweepSampler).sample(self, control)

    @classmethod
    def default_jobs(cls, draws: int, options: Mapping[str, Any]) -> int:
        lone = options.get("number_of_particles") == 1
        return 1 if lone else super().default_jobs(draws, options)

    def stages(self) -> Stages:
        run = _Run(self, self.size)
        yield from run.stops(self.threshold)
        if run.top == -INF:
            self.search.failed(run.failure, self.size)
            return Draws([], attempts=self.size)
        if run.log_weights[: self.size].min() == -INF:
            run.resample(INF)
        self.search.found = True
        self.shapes = [*self.shapes[-20:], run.pareto_k]
        rows, logs, joints, hits, places = run.results()
        shares = np.bincount(run.population.ancestry(), normalised(logs))
        count = effective_size(np.asarray(shares, float))
        self.ancestry.note_ancestors(count, weight(int(hits.max()), log_total(logs)))
        draws, self.paths = self.weighted(rows, logs, joints, hits, places), None
        return draws

    def statistics(self) -> Statistics:
        return SweepStatistics(copy(self.ancestry), self.shapes)
