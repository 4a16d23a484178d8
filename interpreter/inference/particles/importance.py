"""Importance sampling from the prior (likelihood weighting), and rejection sampling.

A run draws its own choices, and its weight is the product of what it observes. The mean weight is
an unbiased estimate of the evidence. Both suit evidence that the prior already makes likely.
With a learned `proposal`, a network makes the choices, and the weight corrects for that.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import log
from typing import Any, Self

from ....stdlib.errors import Unsupported
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value
from ....stdlib.weights import LogWeight, Weights
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws
from ...runtime.pauses import LOG_WEIGHT, RESULT, Mode, Pause
from ..core.sampler import Statistics
from ..traces.runner import TraceSampler

_UNPAUSED = 0.3
"""The work of a run that never pauses, over that of one that does."""
_PROPOSED_JOB = 5000
"""A proposal's network is quick only on many runs at once, so a job has about so many."""


def retried_runs(chains: Sequence[Draws]) -> float:
    """The work of a draw, with that of the runs which died before it."""
    return _UNPAUSED * sum(chain.attempts for chain in chains) / max(sum(map(len, chains)), 1)


class ProposalStatistics(Statistics):
    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        answer.statistics["learned_proposal"] = True


class Importance(TraceSampler):
    independent = True

    def __init__(self, model: Model, source: Source, *, proposal: Value = None) -> None:
        super().__init__(model, source, Mode.NEVER if proposal is None else Mode.SAMPLES)
        self.proposed: Iterator[tuple[Pause, LogWeight]] | None = None
        if proposal is not None:
            from ..learned.proposal import apply_proposal
            from ..learned.proposed_particles import proposed_runs

            self.proposed = proposed_runs(self, apply_proposal(proposal, model))

    @classmethod
    def default_jobs(cls, draws: int, options: Mapping[str, Any]) -> int:
        jobs = super().default_jobs(draws, options)
        return min(-(-draws // _PROPOSED_JOB), jobs) if "proposal" in options else jobs

    def weigh(self, log_weight: LogWeight) -> LogWeight:
        return log_weight

    def advance(self, count: int, thin: int = 1) -> Draws:
        failures = self.search.failures
        ends, weights = zip(*[self.next_run() for _ in range(count)], strict=True)
        return self.weighted(ends, Weights.of(weights), count + self.search.failures - failures)

    def next_run(self) -> tuple[Pause, LogWeight]:
        """One draw with its log weight, for a stream that is too short to pay for a batch."""
        for end, weight in self.proposed or ():
            if weight > -INF:
                self.search.found = True
                return end, weight
            self.search.failed(end[RESULT])
        while not (weight := self.weigh((end := self.start(self.run))[LOG_WEIGHT])) > -INF:
            self.search.failed(end[RESULT] if end[LOG_WEIGHT] == -INF else None)
        self.search.found = True
        return end, weight

    def statistics(self) -> Statistics:
        return ProposalStatistics() if self.proposed else Statistics()

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Statistics]) -> float:
        return retried_runs(chains)


class Rejection(Importance):
    """Keeps a run with probability weight / bound, so the draws are exact and independent."""

    def __init__(self, model: Model, source: Source, *, log_bound: float = 0.0) -> None:
        super().__init__(model, source)
        self.log_bound = float(log_bound)

    def weigh(self, log_weight: LogWeight) -> LogWeight:
        if log_weight > self.log_bound:
            raise Unsupported(
                f"rejection needs log weights of at most {self.log_bound:g}, and one was "
                f"{float(log_weight):.3g}; raise :log-bound, or use importance",
                self.model.query.position,
            )
        kept = log_weight - self.log_bound > log(self.source.uniform())
        return self.log_bound if kept else -INF
