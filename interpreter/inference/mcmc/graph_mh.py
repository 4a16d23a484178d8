"""The samplers `lmh` and `rmh` on a graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, ClassVar

import numpy as np

from ....stdlib.errors import Unsupported
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value
from ....stdlib.weights import weight
from ...graph.statements import Choice, Graph, ScalarLaw
from ...llvm import Floats
from ...posterior.draws import Draws
from ...posterior.kept_choices import Kept
from ..compiled_graph.rescoring import ACTIVE, LEAST_WINDOW, RescoringCode
from ..compiled_graph.sampler import GraphChain
from ..core.batch_sizing import Pacer
from ..core.initial_search import SEARCH_RUNS
from ..core.initial_values import INITIAL_TRIES, impossible_start, initial_arrays
from ..core.sampler import Snapshot, Statistics
from . import graph_mh_steps
from .graph_mh_steps import (
    ADAPTING,
    BEST,
    BEST_HITS,
    MOVES,
    POSSIBLE_FAULT,
    ROW,
    Keeping,
    MHRoutines,
    MHState,
)
from .mh_outer_loop import MHSampler

BLIND_CHOICES, FEWEST_BLIND_RUNS = 2_000_000, 1000
"""After runs of the prior with so many choices in all, particles look for a first run."""


class GraphLMH(GraphChain[RescoringCode], MHSampler):
    chain: MHState
    longest_burn = 5_000_000
    proposes_from_prior = True
    """So its graph has a proper stand-in for each flat prior."""
    compiler = RescoringCode
    step: ClassVar[Callable[..., None]] = staticmethod(graph_mh_steps.lmh_step)

    def __init__(self, graph: Graph, source: Source, *, initial: Value = None) -> None:
        super().__init__(graph, source)
        self.initial = initial_arrays(graph, initial)
        kernel = self.compiled
        sites, choices = kernel.sites, len(kernel.choices) + 1
        state = kernel.workspace.allocate()
        self.chain = MHState(
            state=state,
            words=state.view(np.int64),
            spare=state.copy(),
            held=np.zeros(sites.widths.max(initial=1), np.int64),
            counts=np.zeros(graph_mh_steps.NEXT + 1, np.int64),
            numbers=np.array([-INF, 0.0, -INF, 0.0, 0.0]),
            best=np.zeros(kernel.recorder.row.size),
            stamps=np.full(2 * choices, -1),
            scores=np.zeros(4 * choices),
            sizes=np.ones(len(sites.owners)),
            tries=np.zeros(len(sites.owners)),
        )
        self.methods = np.zeros(choices, np.int64)
        self.calls = 1
        """How many calls of `step` make one step of the algorithm."""
        self.pacer = Pacer()
        self.dies_before_faults = False

    def model(self) -> MHRoutines:
        kernel = self.compiled
        ordered_density = (
            kernel.ordered_density if self.dies_before_faults else kernel.unknown_density
        )
        return MHRoutines(kernel.routines, kernel.sites, ordered_density, self.methods)

    def count_choices(self) -> int:
        return self.width

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Statistics]) -> float:
        return (2 * sum(self.compiled.blanket_runs) + 3) / len(self.compiled.sites.owners)

    def count_moves(self) -> int:
        return max(int(self.chain.counts[MOVES]) - 1, 0)

    def take_steps(self, count: int, thin: int, kept: Kept | None) -> Draws:
        chain, recorder = self.chain, self.compiled.recorder
        rows = np.empty((count, recorder.row.size))
        chain.counts[ROW], chain.counts[ADAPTING] = 0, self.adapting
        keeping = self.keeping(kept.rows if kept else (), count)
        for start, stop in self.pacer.slices(count * thin * self.calls):
            while start < stop:
                start += self.run(stop - start, thin * self.calls, rows.reshape(-1), keeping)
        draws = recorder.draws(rows)
        draws.extras["lp"] = keeping.joints
        if kept:
            kept.choices = keeping.choices.reshape(len(kept.rows), self.width)
        best = weight(int(chain.numbers[BEST_HITS]), float(chain.numbers[BEST]))
        draws.best = best, recorder.draws(chain.best[np.newaxis]).values[0]
        return draws

    def keeping(self, rows: Any, count: int = 1) -> Keeping:
        """Room for the choices of some rows. In the state, they follow one another."""
        span = np.array([self.compiled.sites.offsets[0] if self.width else 0, self.width])
        marks = np.append(rows, -1).astype(np.int64)
        choices = np.empty(len(rows) * self.width)
        return Keeping(marks, np.zeros(1, np.int64), span, choices, np.empty(count))

    def begin_at_initial(self) -> None:
        kernel, chain, whole = self.compiled, self.chain, len(self.compiled.choices)
        source: Any = self.source
        for _ in range(max(INITIAL_TRIES // len(kernel.sites.owners), 10)):
            kernel.routines.draw(source, chain.state, whole, 0)
            for at in range(whole):
                self.set_or_draw(source, at)
            graph_mh_steps.rescore(source, self.model(), chain)
            if abs(chain.numbers[graph_mh_steps.JOINT]) < INF:
                kernel.routines.count_active(source, chain.state, whole, 0)
                chain.counts[[MOVES, graph_mh_steps.MADE]] = 1, chain.state[ACTIVE]
                return
        raise impossible_start(kernel.explain(chain.state))

    def set_or_draw(self, source: Any, at: int) -> None:
        """Change each entry of a choice, as a move that is always accepted would."""
        kernel, state, model = self.compiled, self.chain.state, self.model()
        routines, sites, choice = kernel.routines, kernel.sites, kernel.choices[at]
        entries = kernel.workspace.view(state, choice).reshape(-1, sites.widths[at])
        given = self.initial[choice].reshape(entries.shape) if choice in self.initial else None
        for entry in range(len(entries)):
            if not graph_mh_steps.is_active(source, model, self.chain, at, entry):
                continue
            state[LEAST_WINDOW] = 0
            if given is None:
                routines.draw(source, state, at, entry)
            else:
                entries[entry] = given[entry]
            if sites.switching[at]:
                routines.draw_newly_active(source, state, at, entry)
                routines.commit(source, state, at, entry)
            elif sites.feeding[at]:
                routines.update_recurrences(source, state, at, entry)

    def begin(self) -> None:
        tries = max(BLIND_CHOICES // max(self.width, 1), FEWEST_BLIND_RUNS)
        if not (self.initial or self.search_prior(min(tries, SEARCH_RUNS // 10))):
            from .surviving_run import find_survivor

            with suppress(Unsupported):
                source = Source(self.source.below(1 << 52))
                self.initial = find_survivor(self.graph, source, copy(self.search))
        if self.initial:
            self.begin_at_initial()
        elif not self.chain.counts[MOVES]:
            self.search_prior(SEARCH_RUNS)

    def search_prior(self, tries: int) -> bool:
        """Say whether one of so many runs of the prior has weight, and start there."""
        for start, stop in Pacer().slices(tries):
            runs = self.run(stop - start, 1, np.empty(0), self.keeping(()))
            while runs < stop - start and not self.chain.counts[MOVES]:
                runs += self.run(stop - start - runs, 1, np.empty(0), self.keeping(()))
            if self.chain.counts[MOVES]:
                return True
            self.search.failed(self.explain_spare(), runs)
        return False

    def run(self, steps: int, thin: int, rows: Floats, keeping: Keeping) -> int:
        chain, model = self.chain, self.model()
        taken = graph_mh_steps.compiled_run(
            self.source, model, chain, self.step, steps, thin, rows, keeping
        )
        if chain.counts[POSSIBLE_FAULT]:
            chain.counts[POSSIBLE_FAULT] = 0
            self.explain_spare()
            self.dies_before_faults = True
        return taken

    def snapshot(self) -> Snapshot | None:
        return super().snapshot() if self.search.found else None

    def restore(self, state: Snapshot) -> bool:
        self.search.found = super().restore(state)
        # Moves are counted afresh, and the scores that are kept are stamped with that count.
        self.chain.counts[[MOVES, ADAPTING]] = 1, 0
        self.chain.stamps[:] = -1
        # Restoring a state parts a view from its memory.
        self.chain = self.chain._replace(words=self.chain.state.view(np.int64))
        return True

    def explain_spare(self) -> Any:
        return self.compiled.explain(self.chain.spare)


class GraphRMH(GraphLMH):
    """With probability `alpha`, a number takes a normal step, whose size starts at `sigma`."""

    step = staticmethod(graph_mh_steps.rmh_step)

    def __init__(
        self,
        graph: Graph,
        source: Source,
        *,
        alpha: float = 0.5,
        sigma: float = 1,
        initial: Value = None,
    ) -> None:
        super().__init__(graph, source, initial=initial)
        self.chain.numbers[graph_mh_steps.ALPHA] = alpha
        self.chain.sizes[:] = sigma
        self.methods[:-1] = [*map(_way_to_step, self.compiled.choices)]


def _way_to_step(choice: Choice) -> int:
    if choice.kind is float and not choice.event:
        return graph_mh_steps.REAL
    return graph_mh_steps.WHOLE if choice.kind is int and isinstance(choice.law, ScalarLaw) else 0
