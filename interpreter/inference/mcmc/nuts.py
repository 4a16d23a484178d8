"""Hamiltonian Monte Carlo with the No-U-Turn rule, and a warm-up that tunes it.

Discrete choices that are not summed out take Gibbs steps between trajectories. Where the density
may jump, so do a few random-walk steps.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from math import exp, inf
from operator import attrgetter
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from ....stdlib.errors import LambethError
from ....stdlib.random import Source
from ....stdlib.values import Keyword, Symbol, Value, brief
from ...graph.statements import Graph
from ...llvm import Floats
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws
from ...posterior.findings import Doubt, Finding
from ...runtime.clock import now
from ..compiled_graph.sampler import GraphChain
from ..core.initial_values import initial_arrays
from ..core.sampler import Control, Snapshot, Statistics
from ..gradient.non_centring import AdaptiveDensity
from ..gradient.simd_vectors import padded
from . import nuts_trajectories as kernel
from .mass_matrix import DRAWS_A_DIMENSION, KINDS, Metric, fitted, one_blas_thread, windows
from .nuts_trajectories import STATISTICS, NUTSState

SHORTEST_WARM_UP = 100
LOW_ENERGY_MIXING = 0.3
_DEEPEST = 30
_ENERGY_TOLERANCE = 3.0
"""Far more than a step changes the energy of a normal posterior."""
_RUNS_A_GRADIENT = 2
_WALKS_A_JUMP, _MOST_WALKS = 4, 256
_EARLY_DEPTHS = (2, 4, 6)
"""For the first windows, since a long trajectory from a bad start gains speed and overshoots."""
_FEWEST_HURRIED, _LAST_WINDOW = 25, 15
_MEAN_MISFIT, _WORST_MISFIT = 0.15, 1.0
_WINDOW_NUMBERS = 2_000_000
_PILOTS, _PILOT_STEPS = 8, windows(SHORTEST_WARM_UP)[2]
_NEGLIGIBLE = 10.0
"""A difference in log mass that is beyond doubt, once the number of dimensions is added."""
_CALM_FITS: WeakKeyDictionary[Graph, float] = WeakKeyDictionary()
"""For a graph that many data sets share, how many have shown one mode, or -inf after any other."""
_FEWEST_CALM, _BRIEF_WINDOWS, _BRIEF_DEPTHS = 5, [20, 70], (3, 6)
_BRIEF_BATCH = 1024
"""Shared graphs are small, so a call need not begin with a single step."""
_BRIEF_METRICS: WeakKeyDictionary[Graph, Metric] = WeakKeyDictionary()
_BEST_PILOTS: WeakKeyDictionary[Graph, tuple[float, Metric, Floats, Floats]] = WeakKeyDictionary()


class NUTS(GraphChain[AdaptiveDensity]):
    chain: NUTSState
    has_time_for_pilots, may_adapt_length = True, False
    compiler = AdaptiveDensity

    def __init__(
        self,
        graph: Graph,
        source: Source,
        *,
        target_accept: float = 0.8,
        max_depth: int = 10,
        metric: Value = "auto",
        initial: Value = None,
    ) -> None:
        super().__init__(graph, source)
        self.kind = metric.text if isinstance(metric, Keyword | Symbol) else str(metric)
        if self.kind not in KINDS:
            raise LambethError(f"the metric is auto, diagonal or dense, not {brief(metric)}")
        if not 0 < target_accept < 1:
            raise LambethError(f"target_accept must lie between 0 and 1, not {target_accept}")
        if max_depth not in range(1, _DEEPEST + 1):
            raise LambethError(f"max_depth must be a whole number from 1 to {_DEEPEST}")
        target = self.compiled
        calm_fits = _CALM_FITS.get(graph.template, 0) if graph.template else 0
        self.is_brief = graph.allows_brief_warm_up and calm_fits >= _FEWEST_CALM
        """Whether it has a short warm-up with no pilots, as one of many like fits."""
        self.max_depth, self.jumps = int(max_depth), bool(target.joint.jumps.statements)
        size, width, empty = target.size, padded(target.size), np.zeros(0)
        self.walks = min(
            _WALKS_A_JUMP * target.joint.jumps.count, max(size, _WALKS_A_JUMP), _MOST_WALKS
        )
        self.chain = NUTSState(
            size=size,
            max_depth=self._depth_in(0),
            numbers=np.zeros(kernel.NUMBERS),
            point=np.zeros(2 * width),
            scales=np.zeros(width),
            directions=empty,
            stretches=empty,
            position=np.zeros(width),
            gradient=np.zeros(width),
            ends=np.zeros(8 * width),
            stack=np.zeros(3 * (self.max_depth + 1) * width),
            memory=target.memory(),
        )
        self.chain.numbers[[kernel.STEP, kernel.TARGET]] = 1.0, target_accept
        given = initial_arrays(graph, initial)
        start = target.start(self.source, self.chain.memory, needs_slope=False, initial=given)
        self._use(Metric.diagonal(np.ones(size)), start)
        self.warmed, self.window = 0, np.zeros((0, 2 * width + len(target.watched)))
        self.warm_up_steps = self.default_burn(0)
        self.window_ends = windows(self.warm_up_steps)
        self.log_mass = -inf
        """About how much of the posterior lies where the chain was in its last window."""
        self.follows_pilots = not given and not self.jumps and target.is_small and not self.is_brief

    @classmethod
    def default_burn(cls, draws: int) -> int:
        return min(max(3 * draws // 10, 300), 1000)

    def running(self) -> AbstractContextManager[object]:
        return one_blas_thread() if self.compiled.calls_lapack else nullcontext()

    def warm_up(self, control: Control) -> Iterator[float]:
        """It cannot run untuned, so it makes up for too short a burn-in before its first draw."""
        if self.is_brief:
            self.warm_up_steps, self.window_ends = SHORTEST_WARM_UP, _BRIEF_WINDOWS
            control.pacer.size = max(control.pacer.size, _BRIEF_BATCH)
            self._warm_up_briefly()
        elif not self.warmed:
            self.warm_up_steps = max(control.burn or self.warm_up_steps, SHORTEST_WARM_UP)
            self.window_ends = windows(self.warm_up_steps)
            self.may_adapt_length = control.may_change_burn and not (
                self.jumps or self.compiled.is_small
            )
        while self.warmed < self.warm_up_steps:
            began = now()
            with control.pacer.timed(self.warm_up_steps - self.warmed) as count:
                self._tune(count)
            pilot_seconds = (now() - began) / count * _PILOTS * _PILOT_STEPS
            self.has_time_for_pilots = now() + pilot_seconds < control.hurry_at
            if _FEWEST_HURRIED <= self.warmed < self.window_ends[-1] and now() > control.hurry_at:
                self._hurry()
            yield self.warmed

    def _warm_up_briefly(self) -> None:
        """The first chain of a fit finds the metric. The others use it from their own starts."""
        if (metric := _BRIEF_METRICS.get(self.graph)) is None:
            self._tune(self.warm_up_steps)
            if not len(self.compiled.watched):  # Else each chain has coordinates of its own.
                _BRIEF_METRICS[self.graph] = self.metric
            return
        self._use(metric, self.place)
        self.retarget(self.graph, _BRIEF_WINDOWS[-1])
        self.chain = self.chain._replace(max_depth=self.max_depth)
        self.warmed = self.warm_up_steps

    def _hurry(self) -> None:
        """End the warm-up with one short window, and then tune the step size."""
        done = [end for end in self.window_ends if end <= self.warmed]
        last = max(self.warmed + 1, done[-1] + _LAST_WINDOW)
        if last < self.window_ends[-1]:
            self.window_ends, self.warm_up_steps = [*done, last], last + _LAST_WINDOW
        self.may_adapt_length = False

    def _tune(self, steps: int) -> None:
        while steps and self.warmed < self.warm_up_steps:
            ends = self.window_ends
            end = next((end for end in ends if end > self.warmed), self.warm_up_steps)
            width = self.window.shape[1]
            room = max(_WINDOW_NUMBERS // width, 20)
            count = min(steps, end - self.warmed, room)
            rows = self._run(count, 1, width, tuning=True)
            self.window = np.concatenate([self.window, rows[:, len(STATISTICS) :]])[-room:]
            steps, self.warmed = steps - count, self.warmed + count
            if self.warmed in ends and self._has_settled():
                self.window_ends = ends[: ends.index(self.warmed)]
                self.warm_up_steps = min(self.warmed + _LAST_WINDOW, self.warm_up_steps)
            elif self.warmed in ends:
                seen = len(self.window)
                self._refit(ends.index(self.warmed))
                if self.warmed == ends[-1]:
                    self._lengthen(seen)
                if self.warmed == _PILOT_STEPS and self.follows_pilots and self.has_time_for_pilots:
                    self._follow_pilots()
            elif self.warmed == self.warm_up_steps:
                self.chain.numbers[kernel.STEP] = exp(self.chain.numbers[kernel.LOG_AVERAGE])
                self.window = self.window[:0].copy()

    def _lengthen(self, seen: int) -> None:
        """Add a window if most directions are stretched, and too few draws fitted them."""
        size, needed = self.chain.size, (DRAWS_A_DIMENSION + 1) * self.chain.size
        if (
            self.may_adapt_length
            and self.kind == "auto"
            and seen < needed
            and 2 * len(self.metric.stretches) > size
        ):
            self.window_ends = [*self.window_ends, self.warmed + needed]
            self.warm_up_steps, self.may_adapt_length = self.warm_up_steps + needed, False

    def _has_settled(self) -> bool:
        """Whether the metric has made a window of later draws look like a standard normal's."""
        if not self.may_adapt_length or self.warmed <= _PILOT_STEPS:
            return False
        misfits = self.metric.misfits(*self._seen()[:2])
        return bool(misfits.mean() < _MEAN_MISFIT and misfits.max() < _WORST_MISFIT)

    def _seen(self) -> tuple[Floats, Floats, Floats]:
        """The window's positions, their gradients, and what is watched."""
        size, width, rows = self.chain.size, len(self.chain.position), self.window
        return rows[:, :size], rows[:, width : width + size], rows[:, 2 * width :]

    def _follow_pilots(self) -> None:
        """Leave a mode that holds next to none of the mass of one that a short chain has found.

        Between modes of like mass the chains stay apart, so that R-hat shows them.
        """
        if self.graph not in _BEST_PILOTS:
            pilots = [NUTS(self.graph, Source(seed)) for seed in range(_PILOTS)]
            for pilot in pilots:
                pilot.follows_pilots = False
                pilot._tune(_PILOT_STEPS)
            best = max(pilots, key=attrgetter("log_mass"))
            _BEST_PILOTS[self.graph] = best.log_mass, best.metric, best.place, best.chain.memory
            if template := self.graph.template:
                gap = best.log_mass - min(each.log_mass for each in pilots)
                is_calm = gap < _NEGLIGIBLE + self.chain.size
                _CALM_FITS[template] = _CALM_FITS.get(template, 0) + (1 if is_calm else -inf)
        log_mass, metric, place, memory = _BEST_PILOTS[self.graph]
        if log_mass > self.log_mass + _NEGLIGIBLE + self.chain.size:
            self.chain.memory[:] = memory
            self._use(Metric.diagonal(metric.scales) if self.kind == "diagonal" else metric, place)

    def retarget(self, graph: Graph, steps: int) -> None:
        """Go on under other data for the same template, and tune the step size to those."""
        self.graph, self.chain.numbers[kernel.TUNED] = graph, 0
        self._run(steps, 1, self.window.shape[1], tuning=True)
        self.chain.numbers[kernel.STEP] = exp(self.chain.numbers[kernel.LOG_AVERAGE])

    def _depth_in(self, window: int) -> int:
        depths = _BRIEF_DEPTHS if self.is_brief else _EARLY_DEPTHS
        return min([self.max_depth, *depths[window : window + 1]])

    def snapshot(self) -> Snapshot | None:
        return super().snapshot() if self.warmed >= self.warm_up_steps else None

    def restore(self, state: Snapshot) -> bool:
        same_model = np.shape(state.get("position", ())) == self.chain.position.shape
        if same_model and np.shape(state.get("memory", ())) != self.chain.memory.shape:
            return False  # Another version compiled it, and its free numbers mean something else.
        rank = min(len(state["stretches"]), self.chain.size)
        directions = np.zeros(rank * len(self.chain.scales))
        self.chain = self.chain._replace(
            directions=directions, stretches=np.zeros(rank), max_depth=self.max_depth
        )
        self.warmed = self.warm_up_steps
        super().restore(state)
        self.chain.numbers[kernel.RANK] = rank
        return True

    def _refit(self, window: int) -> None:
        size, (draws, gradients, watched) = self.chain.size, self._seen()
        if watched.size:
            draws, gradients = self.compiled.restandardise(draws, watched, self.chain.memory)
        # Gradients miss the shape that jumps give. But they are needed while a chain is finding its
        # way, since draws that hardly move would shrink the scales until it could not move at all.
        late = window >= len(self.window_ends) - 2
        guides = None if self.jumps and late else gradients
        kind = "diagonal" if self.is_brief and not window and self.kind == "auto" else self.kind
        with one_blas_thread():
            self._use(fitted(draws, guides, kind, self.metric), draws[-1])
        density = self.compiled.density(self.place, np.zeros(size), self.chain.memory)
        self.log_mass = density + self.metric.log_volume if density > -inf else -inf
        self.window = self.window[:0]
        self.chain = self.chain._replace(max_depth=self._depth_in(window + 1))
        if self.jumps:
            # No step is so small that crossing a jump keeps the energy.
            self.chain.numbers[kernel.LEAST_STEP] = 0.1 * size**-0.25

    def _use(self, metric: Metric, position: Floats) -> None:
        chain, size, self.metric, self.place = self.chain, self.chain.size, metric, position.copy()
        directions = np.zeros((len(metric.stretches), len(chain.scales)))
        directions[:, :size] = metric.directions
        chain.scales[:size], chain.point[:size] = metric.scales, metric.whitened(position)
        chain.numbers[[kernel.RANK, kernel.TUNED]] = len(directions), 0
        self.chain = chain._replace(directions=directions.ravel(), stretches=metric.stretches)

    def _run(self, count: int, thin: int, width: int, *, tuning: bool) -> Floats:
        target, rows = self.compiled, np.zeros((count, len(STATISTICS) + width))
        # Warm-up must see the errors of whole steps, and no piece is small enough for a jump.
        tolerance = inf if tuning or self.jumps else _ENERGY_TOLERANCE
        routines = target.density, target.record, target.sweep
        spare = np.zeros(3 * len(self.chain.position))
        model = kernel.NUTSRoutines(*routines, self.walks, target.watched, tolerance, spare)
        kernel.run(self.chain, model, self.source, count, thin, tuning, rows.reshape(-1))
        return rows

    def advance(self, count: int, thin: int = 1) -> Draws:
        target = self.compiled
        rows = self._run(count, thin, 2 + target.recorder.row.size, tuning=False)
        draws = target.draws(rows[:, 0], rows[:, len(STATISTICS) :], self.keeper)
        for place, (name, kind) in enumerate(STATISTICS.items()):
            draws.extras.setdefault(name, rows[:, place].astype(kind))
        return draws

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Statistics]) -> float:
        steps = sum(int(chain.extras["n_steps"].sum()) for chain in chains if chain)
        runs = _RUNS_A_GRADIENT * self.compiled.runs_per_density
        return runs * steps / max(sum(map(len, chains)), 1)

    def statistics(self) -> Statistics:
        step, target = self.chain.numbers[[kernel.STEP, kernel.TARGET]].tolist()
        return NUTSStatistics(step, target, self.max_depth)


@dataclass(frozen=True)
class NUTSStatistics(Statistics):
    step_size: float
    target_accept: float
    max_depth: int

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        extras = {
            name: np.concatenate([chain.extras[name] for chain in answer.chains])
            for name in STATISTICS
        }
        energies = [chain.extras["energy"] for chain in answer.chains if len(chain) >= 50]
        energies = [each for each in energies if each.var() > 0]
        answer.statistics |= {
            "divergences": int(extras["diverging"].sum()),
            "mean_tree_depth": float(extras["tree_depth"].mean()),
            "at_max_depth": int((extras["tree_depth"] >= parts[0].max_depth).sum()),
            "acceptance": float(extras["acceptance_rate"].mean()),
            "step_size": [part.step_size for part in parts],
            "e_bfmi": [float(np.mean(np.diff(each) ** 2) / each.var()) for each in energies],
        }
        answer.findings += parts[0]._advice(answer, len(extras["energy"]))

    def _advice(self, answer: Answer, draws: int) -> Iterator[Finding]:
        statistics = answer.statistics
        if count := statistics["divergences"]:
            higher = 1 - (1 - self.target_accept) / 4
            most = count > draws / 2
            share = "most" if most else "part"
            yield Finding(
                Doubt.MOST_DIVERGED if most else Doubt.SOME_DIVERGED,
                f"{count:,} of {draws:,} trajectories diverged, so {share} of the posterior may be "
                f"missed: raise target_accept to {higher:.3g}, and see that no parameter can "
                "become invalid",
            )
        if statistics["at_max_depth"] > draws / 20:
            yield Finding(
                Doubt.MAX_DEPTH,
                f"{statistics['at_max_depth']:,} of {draws:,} trajectories were cut off at depth "
                f"{self.max_depth}: raise max_depth, or give priors to what the data leave free",
            )
        if (worst := min(statistics["e_bfmi"], default=1)) < LOW_ENERGY_MIXING:
            yield Finding(
                Doubt.LOW_BFMI,
                f"the energy mixes slowly (E-BFMI is {worst:.2f}), so the tails may be missed: "
                "use priors with lighter tails",
            )
