"""Annealed importance sampling (Neal, 2001).

Each draw starts from the prior and follows a chain of its own, one MH step at each of a rising
series of powers of the likelihood. Its weight gathers the likelihood to each rise in the power,
taken before the step. The mean weight is an unbiased estimate of the evidence.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ....stdlib.keyword_options import real
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.weights import LogWeight, Weights, parts, weight
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...runtime.pauses import RESULT, Pause
from ..mcmc.trace_mh import LMH
from ..traces.trace_snapshots import FrozenTrace, generate


class AIS(LMH):
    markov = False
    independent = True

    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        number_of_steps: int = 1,
        start_exponent: float = 0.0,
        end_exponent: float = 1.0,
    ) -> None:
        super().__init__(model, source)
        first, last = (
            real(start_exponent, "start_exponent", 0),
            real(end_exponent, "end_exponent", 0),
        )
        self.powers: list[float] = np.linspace(first, last, number_of_steps + 1)[1:].tolist()

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        return {"number_of_steps": 20}

    def anneal(self) -> LogWeight:
        trace, log_weight, reached = self.trace, 0.0, 0.0
        hits, likelihood = parts(trace.log_weight)
        for power in self.powers:
            log_weight += (power - reached) * likelihood
            trace.temperature = reached = power
            counted = hits
            # Point masses are weighed at the end, so the last step must not lose any.
            if not (hits and power == self.powers[-1]) and self.step():
                hits, likelihood = parts(trace.log_weight)
                self.moves += 1
        self.steps += len(self.powers)
        return weight(counted, log_weight)

    def advance(self, count: int, thin: int = 1) -> Draws:
        ends: list[Pause] = []
        log_weights, runs = [], 0
        while len(ends) < count:
            state = generate(self, self.start(self.run))
            runs += 1
            if state.log_joint == -INF:
                self.search.failed(state.end[RESULT])
                continue
            self.search.found = True
            state.restore(self.trace)
            log_weights.append(self.anneal())
            ends.append(FrozenTrace.of(self.trace).finished)
        return self.weighted(ends, Weights.of(log_weights), runs)
