"""Importance sampling from the prior (likelihood weighting), and rejection sampling.

A run draws its own choices, and its weight is the product of what it observes. The mean weight is
an unbiased estimate of the evidence. Both suit evidence that the prior already makes likely.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import log

from ....stdlib.errors import Unsupported
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.weights import LogWeight, Weights
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...runtime.pauses import LOG_WEIGHT, RESULT, Mode, Pause
from ..core.sampler import Statistics
from ..traces.runner import TraceSampler

_UNPAUSED = 0.3
"""The work of a run that never pauses, over that of one that does."""


class Importance(TraceSampler):
    independent = True

    def __init__(self, model: Model, source: Source) -> None:
        super().__init__(model, source, Mode.NEVER)

    def weigh(self, log_weight: LogWeight) -> LogWeight:
        return log_weight

    def advance(self, count: int, thin: int = 1) -> Draws:
        failures = self.search.failures
        ends, weights = zip(*[self.next_run() for _ in range(count)], strict=True)
        return self.weighted(ends, Weights.of(weights), count + self.search.failures - failures)

    def next_run(self) -> tuple[Pause, LogWeight]:
        """One draw with its log weight, for a stream that is too short to pay for a batch."""
        while not (weight := self.weigh((end := self.start(self.run))[LOG_WEIGHT])) > -INF:
            self.search.failed(end[RESULT] if end[LOG_WEIGHT] == -INF else None)
        self.search.found = True
        return end, weight

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Statistics]) -> float:
        attempts = sum(chain.attempts for chain in chains) / max(sum(map(len, chains)), 1)
        return _UNPAUSED * attempts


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
