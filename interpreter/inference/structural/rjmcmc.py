"""`rjmcmc`: a chain whose step is one sweep of the kernels that were derived from the program."""

from __future__ import annotations

from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ....stdlib.errors import Overflow
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value
from ....stdlib.weights import effective_size
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws
from ...posterior.kept_choices import Kept
from ...runtime.pauses import LOG_WEIGHT, Mode, Pause
from ..core.initial_values import by_name
from ..core.sampler import MoveCounts, Statistics
from ..mcmc.mh_outer_loop import MHSampler
from ..traces.event_recorder import Tracer
from ..traces.initial_runs import initial_trace
from ..traces.runner import TraceSampler
from ..traces.trace import RESTART
from .chain import Chain, Execution, Schedule, run_sweep
from .derivation import Derivation, Structure, plain_kernels

SHORTEST_BURN = 100
LONG_RUN = 40
MOVE_EVENTS = 20
"""What proposing and judging a move costs, in the choices and observations of a run."""
FITTING_RUNS = 4
"""The prior fits if the runs that are tried are worth so many."""
EXAMPLES, EXAMPLE_TRIES = 8, 200
EXAMPLE_CHOICES = 20_000
"""Once the example runs hold so many choices, two are enough."""


@dataclass(frozen=True)
class SweepCounts(MoveCounts):
    runs: float
    replays: int
    structures: tuple[str, ...]

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        found = dict.fromkeys(name for part in parts for name in part.structures)
        answer.statistics["structures"] = ", ".join(found) or "none"


class RJMCMC(TraceSampler, MHSampler):
    records = False
    longest_burn = 500

    def __init__(self, model: Model, source: Source, *, initial: Value = None) -> None:
        super().__init__(model, source, Mode.SAMPLES)
        self.initial = by_name(initial)
        self.chain = Chain(self.start, self.run)
        self.schedule: Schedule = []
        self.structures: set[Structure] = set()
        self.moves = 0
        self.best: tuple[Any, Pause] = -INF, ()

    @classmethod
    def default_burn(cls, draws: int) -> int:
        return min(max(draws // 5, SHORTEST_BURN), cls.longest_burn)

    def draw_examples(self, tries: int, most: int = EXAMPLES) -> list[Execution]:
        """Some runs of the prior that have weight, from at most so many tries."""
        examples: list[Execution] = []
        for _ in range(tries):
            if example := self.chain.redraw():
                examples.append(example)
            size = sum(len(each.choices) for each in examples)
            if len(examples) >= (2 if size > EXAMPLE_CHOICES else most):
                break
        return examples

    def derive(self, examples: list[Execution]) -> None:
        """Choose the kernels. Experiments tell nothing of a run that has hidden randomness."""
        if not self.is_repeatable:
            self.schedule = plain_kernels(self.chain, examples)
            return
        observing = cache(lambda: self.model.starter(Mode.BOTH))
        with np.errstate(all="ignore"):
            derived = Derivation(self.chain, examples, lambda run: observing()(run))
        self.schedule, self.structures = derived.schedule, derived.structures

    def begin(self) -> None:
        chain = self.chain
        first = None
        if self.initial:
            given = initial_trace(self, self.initial, strict=True)
            choices = [(*choice, choice[0][LOG_WEIGHT]) for choice in given.choices]
            first = Execution(
                choices, given.end, sum((each[3] for each in choices), given.end[LOG_WEIGHT])
            )
        while not (first := first or chain.redraw()):
            self.search.failed(chain.failure)
        self.derive([first, *self.draw_examples(EXAMPLE_TRIES)])
        if chain.collapsed:  # The weights of their proposals are part of the state.
            while not (again := chain.replay(RESTART, first.queues()) or chain.redraw()):
                self.search.failed(chain.failure)
            first = again
        chain.current, chain.work, chain.replays = first, 0.0, 0

    def count_choices(self) -> int:
        return len(self.chain.current.choices)

    def count_moves(self) -> int:
        return self.moves

    def take_steps(self, count: int, thin: int, kept: Kept | None) -> Draws:
        chain, ends, histories, log_joints = self.chain, [], [], np.zeros(count)
        chain.adapting, marked = self.adapting, set(kept.rows.tolist() if kept else ())
        for row in range(count):
            for _ in range(thin):
                self.moves += run_sweep(chain, self.schedule)
                if (log_joint := chain.current.log_joint) > self.best[0] or not self.best[1]:
                    self.best = log_joint, chain.current.end
            ends.append(chain.current.end)
            log_joints[row] = float(log_joint)
            if row in marked:
                histories.append([choice[1] for choice in chain.current.choices])
        draws = self.draws(ends)
        draws.extras["lp"] = log_joints
        if kept:
            kept.choices = kept.with_histories(histories).choices
        draws.best = self.best[0], self.result(self.best[1])
        return draws

    def statistics(self) -> Statistics:
        return SweepCounts(
            self.steps,
            self.moves,
            self.chain.work,
            self.chain.replays,
            tuple(sorted(map(str, self.structures))),
        )

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Any]) -> float:
        steps = sum(part.steps for part in statistics)
        overhead = MOVE_EVENTS / self.events
        runs = sum(part.runs + overhead * part.replays for part in statistics)
        # A chain that is far from the data may grow runs much longer than the prior's.
        growth = max(self.count_choices() / self.events, 1) if self.search.found else 1
        return float(growth * runs / max(steps, 1))

    @cached_property
    def events(self) -> int:
        """About how many choices and observations a run has."""
        tracer, counts = Tracer(self.model, Source(0)), [1]
        for _ in range(3):
            with suppress(Overflow):
                counts.append(len(tracer.trace().events))
        return max(counts)


class Survey(NamedTuple):
    """What `rjmcmc` finds in a query, for `auto` to choose by."""

    structures: Set[Structure] = frozenset()
    prior_fits: bool = False
    """Whether runs of the prior are often good enough for importance sampling."""

    def needs_jumps(self, is_sequence: bool) -> bool:
        """Whether `rjmcmc` is likely to do better than particles. A filter copes with structure
        that comes bit by bit along a sequence, and not with what all the evidence depends on.
        Trees have many modes, which many runs of the prior weigh better than a chain does."""
        wanted = self.structures - {Structure.CONJUGATE, Structure.TREE}
        if is_sequence:
            wanted -= {Structure.COLLECTIONS, Structure.RESTAURANT, Structure.DIRICHLET_PROCESS}
        return bool(wanted) and not self.prior_fits


def survey_query(model: Model, source: Source, runs: int) -> Survey:
    """Look at about so many runs of a query."""
    sampler = RJMCMC(model, source)
    with sampler.running():
        if not (examples := sampler.draw_examples(runs, max(runs // 25, 2))):
            return Survey()
        sampler.derive(examples)
        if not sampler.structures - {Structure.CONJUGATE}:
            return Survey()
        sampler.chain.collapsed = set()
        drawn = (sampler.chain.redraw() for _ in range(runs))
        logs = np.array([float(run.log_weight) for run in drawn if run])
    if sampler.events > LONG_RUN:
        # Against much evidence, the best run is often the empty collection, over and over.
        logs = np.unique(logs)
    fits = len(logs) > 0 and effective_size(np.exp(logs - logs.max())) >= FITTING_RUNS
    return Survey(sampler.structures, fits)
