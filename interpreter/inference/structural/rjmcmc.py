"""`rjmcmc`: a chain whose step is one sweep of the moves that were derived from the program."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws, concatenate
from ...posterior.kept_choices import Kept
from ...runtime.pauses import RESULT, Mode, Pause
from ...syntax.core_tree import Site
from ..core.initial_search import SEARCH_RUNS
from ..core.initial_values import by_name
from ..core.sampler import Control, MoveCounts, Statistics
from ..mcmc.mh_outer_loop import MHSampler
from ..tempering.ladder import LEAST_POWER, new_ladder, tuned_powers
from ..traces.initial_runs import initial_choices
from ..traces.runner import Runner
from .chain import FOLLOW, REFRESH, SEEK, Held
from .chain_arrays import HostedChain
from .derivation import SCANS_A_STEP, Derivation
from .dirichlet_atoms import SeatedAtoms
from .outline import Structure, outline_of
from .sweeps import store_replica
from .trace_chain import TraceChain

ANNEALED_SHARE = 0.6
"""The share of the burn-in over which the likelihood's power rises to 1."""
TUNING_SHARES = (0.1, 0.25, 0.5)
"""The shares of the burn-in after which a ladder is tuned."""
_BATCH = 1 << 14
_SEEKING_RUNS = 200


@dataclass(frozen=True)
class SweepCounts(MoveCounts):
    runs: float
    structures: tuple[str, ...]

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        found = dict.fromkeys(name for part in parts for name in part.structures)
        answer.statistics["structures"] = ", ".join(found) or "none"


class RJMCMC(Runner, MHSampler):
    """With more than one temperature, each chain is the top of a ladder of at most so many."""

    records = False
    usual_runs = 50
    shortest_burn: ClassVar[int] = 100
    longest_burn = 500
    most_seeking_runs = SEARCH_RUNS

    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        initial: Value = None,
        number_of_temperatures: int = 1,
    ) -> None:
        super().__init__(model, source, Mode.SAMPLES)
        self.initial, self.outline = by_name(initial), outline_of(model)
        self.chain = self.new_chain(number_of_temperatures)
        powers = np.geomspace(1, 0.01, max(number_of_temperatures - 1, 1))[::-1]
        self.ladder = new_ladder(np.array([LEAST_POWER, *powers][-number_of_temperatures:]))
        self.tunings: list[int] = []
        """The numbers of sweeps after which the ladder is yet to be tuned."""
        self.structures: set[Structure] = set()

    @classmethod
    def default_burn(cls, draws: int) -> int:
        return min(max(draws // 5, cls.shortest_burn), cls.longest_burn)

    def new_chain(self, replicas: int) -> HostedChain:
        start = SeatedAtoms(self.start, self.outline.atoms) if self.outline.atoms else self.start
        return TraceChain(start, self.run, self.outline.numbers, replicas)

    def held_values(self, values: Iterable[Value]) -> list[Held]:
        return [*values]

    def failed_site(self, end: Held) -> Site:
        return end[RESULT]  # type: ignore[no-any-return]

    def read_draws(self, outcomes: Any) -> Draws:
        return self.draws(outcomes)

    def read_histories(self, values: Any, stops: Any) -> list[Any]:
        return [values[start:stop] for start, stop in zip((0, *stops), stops, strict=False)]

    def read_end(self, end: Held) -> Pause:
        return end  # type: ignore[no-any-return]

    def follow(self, values: Sequence[Value]) -> bool:
        """Take the run that has these choices, and say whether it has any weight."""
        chain, chain.needed_room = self.chain, len(values) + 3
        chain.grow_arrays()
        chain.wanted[: len(values)] = self.held_values(values)
        return chain.perform(FOLLOW, len(values))

    def _find_run(self) -> None:
        chain = self.chain
        if self.initial:
            values = initial_choices(self, self.initial)
            if atoms := self.outline.atoms:
                seating = SeatedAtoms(self.model.starter(Mode.SAMPLES), atoms)
                values = [*seating.seated(self.run, values)]
            if self.follow(values) and (not chain.has_collapsed or chain.perform(REFRESH)):
                return
        self.search.most_runs = self.most_seeking_runs
        while not chain.perform(SEEK, _SEEKING_RUNS):
            site = self.failed_site(chain.failure) if chain.failure else None
            self.search.failed(site, _SEEKING_RUNS)

    def begin(self) -> None:
        chain = self.chain
        with np.errstate(all="ignore"):
            self.structures = Derivation(chain, self.outline, self.follow).structures
        self._find_run()
        for replica in range(chain.replicas):
            store_replica(chain, replica)
        chain.rung, chain.best = -1, -INF

    def warm_up(self, control: Control) -> Iterator[float]:
        if self.chain.replicas:
            self.tunings = sorted({int(share * control.burn) for share in TUNING_SHARES} - {0})
        elif not self.initial:
            self.chain.annealing = int(ANNEALED_SHARE * control.burn)
        yield from super().warm_up(control)

    def burn(self, steps: int) -> int:
        steps = super().burn(min(steps, self.tunings[0] - self.steps) if self.tunings else steps)
        if self.tunings and self.tunings[0] == self.steps:
            del self.tunings[0]
            order = self.ladder.replicas.tolist()
            order = [each for each in range(self.chain.replicas) if each not in order] + order
            self.ladder = new_ladder(tuned_powers(self.ladder, len(order))[-len(order) :])
            self.ladder.replicas[:] = order[-len(self.ladder.powers) :]
            self.ladder = self.ladder._replace(headings=np.zeros(len(order), np.int64))
        return steps

    def count_choices(self) -> int:
        return self.chain.count

    def count_moves(self) -> int:
        return self.chain.moves

    def take_steps(self, count: int, thin: int, kept: Kept | None) -> Draws:
        chain, batches, histories = self.chain, [], []
        rows = kept.rows if kept else np.zeros(0, np.int64)
        chain.is_adapting, chain.thin = (
            self.adapting,
            thin * (SCANS_A_STEP if chain.replicas else 1),
        )
        for first in range(0, count, _BATCH):
            size = min(_BATCH, count - first)
            marks = rows[rows.searchsorted(first) : rows.searchsorted(first + size)] - first
            chain.fill("marks", [*marks.tolist(), -1])
            for name, length in ("outcomes", size), ("log_joints", size), ("stops", len(marks)):
                chain.allocate(name, length)
            chain.draw_count = chain.marked = chain.written = chain.taken = 0
            chain.take_sweeps(self.ladder)
            batches.append(self.read_draws(chain.outcomes))
            batches[-1].extras["lp"] = np.asarray(chain.log_joints)
            histories += self.read_histories(chain.histories[: chain.written], chain.stops)
        draws = concatenate(batches)
        if kept:
            kept.choices = kept.with_histories(histories).choices
        draws.best = chain.best, self.result(self.read_end(chain.best_ends[0]))
        return draws

    def count_work(self) -> float:
        """The work so far, in the events of a plain run. The kernels add about a half."""
        return 1.5 * self.chain.total_work

    def statistics(self) -> Statistics:
        runs = self.count_work() / (self.outline.choices + self.outline.observes)
        structures = tuple(sorted(map(str, self.structures)))
        return SweepCounts(self.steps, self.count_moves(), runs, structures)

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Any]) -> float:
        steps = sum(part.steps for part in statistics)
        return float(sum(part.runs for part in statistics) / max(steps, 1))
