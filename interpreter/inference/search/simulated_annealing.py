"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983), for the likeliest run.

A candidate changes one choice, and is accepted by the change in log joint density over a falling
temperature. Numbers also take steps of every size, which finds a continuous mode to many digits.
Once it is cold and has stopped climbing, the search is heated again, to leave a local mode.
"""

from __future__ import annotations

from math import log

from ....stdlib.errors import LambethError
from ....stdlib.keyword_options import real
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Keyword, Value, brief
from ...compiler.query_compiler import Model
from ...runtime.pauses import DISTRIBUTION
from ..mcmc.step_sizes import whole_step
from ..mcmc.trace_mh import RMH
from ..traces.trace import RESTART, Trace
from ..traces.trace_snapshots import FrozenTrace, generate
from .map_search import PATIENCE, ModeSearch

COLD = 0.01
STALL = 100
"""Candidates for each choice that may fail to climb before a cold search is heated."""


class SimAn(ModeSearch):
    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        cooling_rate: float = 0.99,
        cooling_schedule: Value = "exponential",
        predict_trace: bool = False,
        predict_candidates: bool = False,
        number_of_samples: int | None = None,
        patience: int = PATIENCE,
    ) -> None:
        super().__init__(
            model, source, predict_trace, predict_candidates, number_of_samples, patience
        )
        self.rate = real(cooling_rate, "cooling_rate", 1e-3, 1)
        self.schedule = (
            cooling_schedule.text if type(cooling_schedule) is Keyword else cooling_schedule
        )
        if self.schedule not in ("exponential", "lundy-mees"):
            given = brief(cooling_schedule)
            raise LambethError(f"the cooling schedule is :exponential or :lundy-mees, not {given}")
        self.trace = Trace(self)
        self.state = self.best
        self.temperature = 1.0
        self.stalled = 0

    def candidate(self) -> FrozenTrace:
        if not self.search.found:
            self.state = generate(self, self.start(self.run))
            self.state.restore(self.trace)
            return self.state
        self.cool()
        if self.perturb():
            self.trace.accept()
            gain = self.trace.log_joint - self.state.log_joint
            if gain > self.temperature * log(self.source.uniform()):
                self.state = FrozenTrace.of(self.trace)
                self.stalled = 0 if gain > 1e-6 and self.temperature < COLD else self.stalled
                return self.state
            self.state.restore(self.trace)
        return self.state._replace()

    def cool(self) -> None:
        if self.schedule == "exponential":
            self.temperature *= self.rate
        else:
            self.temperature /= 1 + (1 - self.rate) * self.temperature
        self.stalled += self.temperature < COLD
        if self.stalled > STALL * (len(self.state.choices) + 1):
            self.temperature, self.stalled = 100 ** self.source.uniform(), 0

    def perturb(self) -> bool:
        """Update the trace, and return whether that gave another run with any weight."""
        source, trace = self.source, self.trace
        index = source.below(len(trace.choices) + 1) - 1
        if index == RESTART:
            return trace.update(RESTART) is not None
        pause, old, score = trace.choices[index]
        value = pause[DISTRIBUTION].sample(source)
        if RMH.can_step(pause[DISTRIBUTION], old, score) and source.uniform() < 0.8:
            # A draw from the prior gives the scale, and any smaller one is as likely as another.
            step = abs(value - old) * source.normal() * 1e-4 ** source.uniform()
            value = old + (whole_step(step) if type(old) is int else step)
        score = pause[DISTRIBUTION].score(value)
        return value is not old and score > -INF and trace.update(index, value, score) is not None
