"""`parallel-tempering` on a graph."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF, NAN
from ....stdlib.random import Source
from ....stdlib.values import Value
from ....stdlib.weights import weight
from ...graph.statements import Choice, Graph
from ...llvm import Floats
from ...posterior.draws import Draws
from ...posterior.kept_choices import Kept
from ..compiled_graph.rescoring import LIKELIHOOD, PRIOR
from ..mcmc.gibbs import Gibbs, has_full_dimension
from ..mcmc.graph_mh_steps import ADAPTING, BEST, BEST_HITS, POSSIBLE_FAULT
from . import graph_scans
from .graph_scans import ARRAY, REAL, WHOLE, JointMoves, Rungs
from .joint_move_code import NO_ENTRIES, POWER, REDRAWING, SIGNATURES, TemperingCode
from .long_range_proposals import VISITS, landmark_table
from .parallel_tempering import ParallelTempering
from .scan_costs import leaps_on_graph, runs_on_graph

MOST_GUIDED = 12


class GraphTempering(ParallelTempering, Gibbs):
    compiler = TemperingCode
    compiled: TemperingCode
    rungs: Rungs

    def __init__(
        self,
        graph: Graph,
        source: Source,
        *,
        number_of_temperatures: int = 40,
        initial: Value = None,
    ) -> None:
        """`number_of_temperatures` is the most that it may choose."""
        super().__init__(graph, source, initial=initial)
        self.limit_rungs(number_of_temperatures)
        code, sites, state = self.compiled, self.compiled.sites, self.chain.state
        count, first = len(sites.owners) - 1, code.base - self.width
        self.choices = slice(first, code.base)
        state[code.base + POWER] = 1
        state[code.base + SIGNATURES + 2 * count :][:count] = NAN
        kinds = np.array([*map(_kind_of, code.choices)], np.int64)
        owners = sites.owners[:-1]
        scalars = np.flatnonzero(kinds[owners] == REAL)
        by_entries = np.argsort(np.diff(sites.firsts)[owners[scalars]], kind="stable")
        guided = scalars[by_entries[:MOST_GUIDED]]
        tables = np.full(count, len(guided))
        tables[guided] = np.arange(len(guided))
        site_at = np.repeat(np.arange(count), sites.widths[owners])
        free = [each.kind is float and has_full_dimension(each) for each in code.choices]
        reals = np.flatnonzero(np.array(free, bool)[owners[site_at]])
        trial, leaps = state.copy(), leaps_on_graph(graph)
        self.moves = JointMoves(
            code.regenerate, code.base, first, leaps, kinds, guided, tables, reals + first,
            site_at[reals], trial, trial.view(np.int64), self.chain.words,
        )  # fmt: skip

    def initial_starts(self) -> list[Any]:
        if not self.initial:
            return []
        self.begin_at_initial()
        return [self.chain.state[self.choices].copy()]

    def draw_from_prior(self) -> tuple[float, Any]:
        state = self.chain.state.copy()
        self.compiled.by_name["draw"](self.source, state, len(self.compiled.choices), 0)
        if abs(self._score(state)) < INF:
            return float(state[LIKELIHOOD]), state
        # Explaining is slow, so in a long search only some impossible runs are.
        failures = self.search.failures
        if state[PRIOR] + state[LIKELIHOOD] != -INF or not failures & (failures - 1):
            self.failure = self.compiled.explain(state)
        return -INF, self.failure

    def replay(self, choices: Floats) -> tuple[float, Any]:
        if len(choices) < self.width:
            raise LambethError("the chain's state does not fit this query; has it been redefined?")
        state = self.chain.state.copy()
        state[self.choices] = choices[: self.width]
        return (float(state[LIKELIHOOD]) if abs(self._score(state)) < INF else -INF), state

    def _score(self, state: Floats) -> float:
        code = self.compiled
        state[code.base + REDRAWING] = NO_ENTRIES
        code.regenerate(self.source, state)
        code.by_name["score"](self.source, state, len(code.choices), 0)
        return float(state[PRIOR] + state[LIKELIHOOD])

    def place(self, runs: Sequence[Floats]) -> None:
        states, sites = np.array(runs), len(self.chain.sizes)
        visits = np.tile(
            states[np.arange(VISITS) % len(runs)][:, self.moves.reals].ravel(), len(runs)
        )
        self._use(states, np.ones((len(runs), sites)), visits.reshape(len(runs), -1))

    def rearrange(self, rungs: Sequence[int]) -> None:
        count, old = len(self.ladder.powers), self.rungs
        states, sizes, visits = (
            each.reshape(count, -1) for each in (old.states, old.sizes, old.visits)
        )
        self._use(states[self.ladder.replicas[rungs]], sizes[rungs], visits[rungs])

    def _use(self, states: Floats, sizes: Floats, visits: Floats) -> None:
        moves, owners, data = self.moves, self.compiled.sites.owners, self.compiled.data
        visited = visits.reshape(len(states), VISITS, len(moves.reals))
        tables = [
            landmark_table(
                data,
                (self.lows[owners[site]], self.highs[owners[site]]),
                visited[:, :, moves.real_sites.searchsorted(site)],
            )
            for site in moves.guided
        ]
        tables.append(landmark_table(data, (), np.zeros((len(states), 0))))
        parts = states, sizes, np.zeros_like(sizes), visits, np.hstack(tables)
        self.rungs = Rungs(*(each.ravel() for each in parts))

    def take_steps(self, count: int, thin: int, kept: Kept | None) -> Draws:
        chain, recorder = self.chain, self.compiled.recorder
        rows = np.empty((count, 1 + self.width + recorder.row.size))
        chain.counts[ADAPTING], taken = self.adapting, 0
        while taken < count * thin:
            taken = graph_scans.compiled_scans(
                self.source, self.model(), self.moves, chain, self.rungs, self.ladder,
                self.round_length, self.watching, self.is_strict, taken, count * thin, thin,
                rows.reshape(-1), rows.shape[1],
            )  # fmt: skip
            if chain.counts[POSSIBLE_FAULT] == graph_scans.IN_PRIOR:
                self.examine_prior(partial(self.compiled.explain, chain.spare))
            elif chain.counts[POSSIBLE_FAULT]:
                self._examine_spare()
        draws = recorder.draws(rows[:, 1 + self.width :].copy())
        draws.extras["lp"] = rows[:, 0].copy()
        if kept:
            kept.choices = rows[kept.rows, 1 : 1 + self.width]
        best = weight(int(chain.numbers[BEST_HITS]), float(chain.numbers[BEST]))
        draws.best = best, recorder.draws(chain.best[np.newaxis]).values[0]
        return draws

    def _examine_spare(self) -> None:
        state, faulty, reals = self.chain.state, self.chain.spare, self.moves.reals

        def log_ratio_at(share: float) -> float:
            between = faulty.copy()
            between[reals] = state[reals] + share * (faulty[reals] - state[reals])
            if not (joint := self._score(between)) < INF:
                self.compiled.explain(between)
                return -INF
            return float(joint - state[PRIOR] - state[LIKELIHOOD])

        self.examine(log_ratio_at)

    def top_choices(self) -> Floats:
        return self.chain.state[np.newaxis, self.choices].copy()

    def runs_per_rung(self) -> float:
        return runs_on_graph(self.graph, self.compiled.blanket_runs)


def _kind_of(choice: Choice) -> int:
    return ARRAY if choice.event else REAL if choice.kind is float else WHOLE
