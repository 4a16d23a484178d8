"""The part of parallel tempering that is the same on both engines."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ....stdlib.errors import Degenerate, LambethError, Overflow
from ....stdlib.numeric import INF
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws
from ...posterior.findings import Doubt, overflow_finding
from ..core.initial_search import ever_overflows
from ..core.sampler import Control, Snapshot, Statistics
from ..mcmc.mh_outer_loop import MHSampler
from .ladder import (
    POSSIBLE_DRAWS,
    PRIOR_DRAWS,
    ROUND_TRIPS,
    Ladder,
    first_powers,
    log_evidence,
    new_ladder,
    tuned_powers,
)

FIRST_ROUND = 8
PILOT_DRAWS = 24
MOST_FAULTS = 200
"""If so many runs of the prior have a fault before one is possible, the first fault is raised."""
FAULTS_EXAMINED = 8
FAR_BELOW = -12.0
"""A log density so far below the chain's own is outside the posterior's mass."""
FEWEST_ROUND_TRIPS = 8
ROUGH_EVIDENCE = 0.5


class ParallelTempering(MHSampler):
    """A step is a scan: moves on every rung, then swaps. A back end holds the runs."""

    ladder: Ladder
    most_rungs: int
    starts: Sequence[Any] = ()
    """The choices of some runs to start from, in place of the prior's."""
    overflow: str | None = None
    """The message of an overflow that borders on the posterior."""
    examined = examined_in_prior = 0
    round_length = 0
    """The scans in the round of tuning that is under way."""
    hides_faults = False
    longest_burn = 4096

    def initial_starts(self) -> list[Any]:
        """The choices of a run that has the values of the option `initial`, if it is given."""
        raise NotImplementedError

    def draw_from_prior(self) -> tuple[float, Any]:
        """A run with its log likelihood. An impossible run gives -inf and the guilty site."""
        raise NotImplementedError

    def replay(self, choices: Any) -> tuple[float, Any]:
        """The same, for the run that has these choices."""
        raise NotImplementedError

    def place(self, runs: Sequence[Any]) -> None:
        """Put a run on each rung of a new ladder."""
        raise NotImplementedError

    def rearrange(self, rungs: Sequence[int]) -> None:
        """Give each rung of the next ladder the run and tuning of a rung of the present one, and
        make landmarks of the values that were visited."""
        raise NotImplementedError

    def top_choices(self) -> Any:
        """The choices of the run on the top rung, as `restore` takes a list of them."""
        raise NotImplementedError

    def limit_rungs(self, most: int) -> None:
        if most < 2:
            raise LambethError("parallel tempering needs at least 2 temperatures")
        self.most_rungs = most

    @classmethod
    def default_burn(cls, draws: int) -> int:
        return min(max(draws // 2, 128), cls.longest_burn)

    def begin(self) -> None:
        given = [
            run
            for run in map(self.replay, [*self.starts] or self.initial_starts())
            if run[0] > -INF
        ]
        self.search.found = bool(given)
        drawn = sorted(self._pilot_runs(), key=lambda run: run[0])
        best = max(likelihood for likelihood, _ in given + drawn)
        spread = best - drawn[len(drawn) // 2][0] if drawn else 1e3
        self.ladder = new_ladder(first_powers(spread, self.most_rungs))
        runs = given or drawn
        places = np.linspace(0, len(runs) - 1, len(self.ladder.powers)).round().astype(int)
        self.place([runs[at][1] for at in places])

    def _pilot_runs(self) -> Iterator[tuple[float, Any]]:
        tries, faults = 0, []
        while tries < PILOT_DRAWS or not self.search.found:
            tries += 1
            try:
                likelihood, run = self.draw_from_prior()
            except LambethError as fault:
                faults.append(fault)
                if not (self.starts or self.is_overflow(fault)):
                    raise
                if len(faults) >= MOST_FAULTS:
                    raise faults[0] from None
                continue
            if likelihood > -INF:
                self.search.found = True
                yield likelihood, run
            else:
                self.search.failed(run)

    def warm_up(self, control: Control) -> Iterator[float]:
        """Tune the ladder and the landmarks after each of some rounds that double in length."""
        halvings = range((control.burn // FIRST_ROUND).bit_length() or 1)
        burned = 0
        for end in sorted(control.burn >> each for each in halvings if control.burn):
            self.round_length = end - burned
            while burned < end:
                with control.pacer.timed(end - burned) as count:
                    burned += self.burn(count)
                yield burned
            powers = tuned_powers(self.ladder, self.most_rungs)
            gaps = np.abs(np.log(powers)[:, None] - np.log(self.ladder.powers))
            self.rearrange(gaps.argmin(1).tolist())
            self.ladder = new_ladder(powers)
            control.pacer.size = max(control.pacer.size // 2, 1)

    def examine_prior(self, run: Callable[[], object]) -> None:
        """Make again a run of the prior that may have a fault. An overflow only has no weight."""
        self.examined_in_prior += 1
        try:
            run()
        except LambethError as fault:
            if not self.is_overflow(fault):
                raise

    def is_overflow(self, fault: LambethError) -> bool:
        return isinstance(fault, Overflow) or (isinstance(fault, Degenerate) and self._overflows)

    @cached_property
    def _overflows(self) -> bool:
        return ever_overflows(self.draw_from_prior)

    def examine(self, log_ratio_at: Callable[[float], float]) -> None:
        """Report a fault that a short step on the top rung has met, if the density stays high right
        up to it. `log_ratio_at` gives the change in the log density at a share of that step."""
        self.examined += 1
        low, high, share, fault = 0.0, 1.0, 1.0, None
        for _ in range(30):
            try:
                if log_ratio_at(share) < FAR_BELOW or not fault:
                    return
                low = share
            except LambethError as nearer:
                high, fault = share, nearer
            share = (low + high) / 2
        if isinstance(fault, Overflow):
            self.overflow = str(fault)
        elif fault and not self.starts:
            raise fault

    @property
    def is_strict(self) -> bool:
        """Whether faults in runs of the prior are to be raised. An algorithm that gave the starts
        has had its own chance to raise them."""
        return not self.starts and self.examined_in_prior < PILOT_DRAWS

    @property
    def watching(self) -> bool:
        """Whether faults on the top rung are still to be examined."""
        return not self.adapting and self.examined < FAULTS_EXAMINED and not self.overflow

    def count_moves(self) -> int:
        return 0

    def snapshot(self) -> Snapshot | None:
        return {"starts": self.top_choices()} if self.search.found else None

    def restore(self, state: Snapshot) -> bool:
        """Start from some runs. The ladder is then tuned afresh."""
        self.starts = [*state["starts"]]
        return False

    def statistics(self) -> Statistics:
        if not hasattr(self, "ladder"):
            return LadderStatistics(self.most_rungs, 0, None, None)
        ladder = self.ladder
        # Under hard constraints the bottom rung may seldom get a new run to send up.
        trips = int(min(ladder.counts[[ROUND_TRIPS, POSSIBLE_DRAWS]]))
        drawn, possible = ladder.counts[[PRIOR_DRAWS, POSSIBLE_DRAWS]].clip(1).tolist()
        variance = 1 / possible - 1 / drawn
        return LadderStatistics(
            len(ladder.powers), trips, log_evidence(ladder), self.overflow, variance
        )

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Any]) -> float:
        return float(np.mean([each.rungs + 2 for each in statistics])) * self.runs_per_rung()

    def runs_per_rung(self) -> float:
        """The work of one rung's moves in a scan, in whole runs."""
        raise NotImplementedError


@dataclass(frozen=True)
class LadderStatistics(Statistics):
    rungs: int
    round_trips: int
    log_evidence: float | None
    overflow: str | None
    counting_variance: float = 0.0
    """That of the log of the share of the prior's runs that were possible."""

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        trips = sum(part.round_trips for part in parts)
        answer.statistics["temperatures"] = [part.rungs for part in parts]
        answer.statistics["round_trips"] = trips
        logs = [part.log_evidence for part in parts if part.log_evidence is not None]
        if len(logs) == len(parts) and np.std(logs) < ROUGH_EVIDENCE:
            answer.log_evidence = float(np.mean(logs))
            if len(logs) > 1:
                # A few ladders may agree by chance, but the error of counting is known.
                counting = np.mean([part.counting_variance for part in parts]) / len(logs)
                variance = max(np.var(logs) / (len(logs) - 1), counting)
                answer.statistics["log_evidence_error"] = float(np.sqrt(variance))
        if overflow := next((part.overflow for part in parts if part.overflow), None):
            answer.findings.append(overflow_finding(overflow))
        if trips < FEWEST_ROUND_TRIPS:
            answer.log_evidence = None
            answer.doubt(
                Doubt.LOW_ESS,
                f"{'Too few runs' if trips else 'No run'} climbed from the prior to the posterior, "
                "so separate modes may have the wrong weights. Try more samples, or a higher "
                "number-of-temperatures.",
            )
