"""Approximate Bayesian computation by SMC (Del Moral, Doucet and Jasra, 2012).

A simulator has no likelihood, so a run counts when its distance from the data is within a
tolerance. Each round lowers the tolerance to what a share of the population meets, and moves the
survivors as tempered SMC does. It stops at the tolerance asked for, when the budget cannot pay for
another round, or when moves are so rarely accepted that another would only leave copies.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ....stdlib.core.collections import get
from ....stdlib.errors import LambethError, Unsupported
from ....stdlib.keyword_options import real
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import NUMBER_TYPES, Keyword, Value, brief
from ....stdlib.weights import Logs
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws
from ...posterior.findings import Doubt
from ..core.sampler import Control, Steps
from .differential_evolution import Particle, TemperedTarget
from .simulator_moves import first_round
from .tempered_smc import FEW_ACCEPTED, TemperedSMC, TemperingStatistics

LEAST_ROUNDS = 10
DEFAULT_ROUNDS = 20


@dataclass(frozen=True)
class Distance:
    """The user's function of a result, or the key of a result that holds its distance."""

    given: Value

    def __call__(self, result: Value) -> float:
        if callable(self.given) and type(self.given) is not Keyword:
            distance = self.given(result)
        elif (distance := get(result, self.given)) is None:
            raise Unsupported(
                f"abc needs a distance from the data: return a map that has {self.given}, or give "
                "a function of the result as :distance. For a query that observes, use tempered-smc"
            )
        if type(distance) not in NUMBER_TYPES or not distance >= 0:
            raise LambethError(f"a distance is a number of at least 0, not {brief(distance)}")
        return float(distance)


class ABC(TemperedSMC):
    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        distance: Value = "distance",
        budget: int | None = None,
        tolerance: float = 0.0,
        number_of_particles: int = 1000,
        number_of_moves: int | None = None,
        threshold: float = 0.5,
    ) -> None:
        """`budget` is the most runs of the simulator. The particles are at most a tenth of it."""
        rounds = DEFAULT_ROUNDS * number_of_particles
        self.budget = rounds if budget is None else int(real(budget, "budget", LEAST_ROUNDS))
        super().__init__(
            model,
            source,
            number_of_particles=min(number_of_particles, self.budget // LEAST_ROUNDS),
            number_of_moves=number_of_moves,
            threshold=threshold,
        )
        self.wanted = real(tolerance, "tolerance", 0)
        self.reached = INF
        given = Keyword(distance) if type(distance) is str else distance
        self.round = self.prior = first_round(model, Distance(given))

    @staticmethod
    def merit(particle: Particle) -> Any:
        return -particle.distance

    def gather(self) -> None:
        super().gather()
        self.reached = self.round.target.tolerance
        if not self.population and self.calls + 2 * self.size > self.budget:
            raise LambethError(f"no run had any weight within the budget of {self.budget:,}")

    def arrived(self) -> bool:
        return self.rounds > 0 and (
            self.reached <= self.wanted
            or self.calls + self.size > self.budget
            or self.move_rate < 2.5 * FEW_ACCEPTED
            or min(particle.distance for particle in self.population) >= self.reached
        )

    def may_settle(self) -> bool:
        return super().may_settle() and self.calls + self.size <= self.budget

    def sample(self, control: Control) -> Steps:
        return self.anneal(control)  # A second population would go over the budget.

    def rise(self) -> tuple[TemperedTarget, Logs]:
        distances = np.array([particle.distance for particle in self.population])
        logs = self.likelihoods()[1]
        able = np.sort(distances[logs > -INF])
        tolerance = able[int(self.threshold * (len(able) - 1))]
        if tolerance >= self.reached and able[0] < self.reached:
            tolerance = able[able < self.reached][-1]  # Whole-number distances tie.
        target = TemperedTarget(1, max(float(tolerance), self.wanted))
        if self.rounds:
            logs[logs > -INF] = 0.0  # Any observes have been weighed already.
        return target, np.where(distances <= target.tolerance, logs, -INF)

    def current(self) -> Draws:
        draws = super().current()
        draws.attempts, draws.log_weights = 0, None
        return draws

    def stage(self) -> str:
        return f"the tolerance was still {self.reached:.3g}"

    def statistics(self) -> TemperingStatistics:
        return ABCStatistics(**vars(super().statistics()), reached=self.reached, wanted=self.wanted)


@dataclass(frozen=True)
class ABCStatistics(TemperingStatistics):
    reached: float
    wanted: float

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        super().report(parts, answer)
        answer.statistics["tolerance"] = reached = max(part.reached for part in parts)
        if reached > parts[0].wanted > 0:
            answer.doubt(
                Doubt.NOT_CONVERGED,
                f"The tolerance fell only to {reached:.3g}, not {parts[0].wanted:.3g}. Raise the "
                "budget, or measure the distance between fewer summaries.",
            )
