"""Bayesian ascent Monte Carlo (Tolpin and Wood, 2015), for the likeliest run.

Each choice is a bandit, whose arms are the values that it has had. An arm's reward is the log
density of the rest of the run. A candidate draws a mean reward from its belief about each arm, and
about one never tried, and takes the greatest: the untried arm is a draw from the prior. There is
no schedule to tune. A bandit forgets its worst arms, so that a candidate's cost stays flat.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import sqrt
from typing import Any

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import MISSING, Value, Vector, equal, is_lazy, truthy, vector_of
from ....stdlib.weights import parts
from ...compiler.query_compiler import Model
from ...runtime.pauses import ADDRESS, DISTRIBUTION, LOG_WEIGHT, Pause
from ..traces.trace_snapshots import FrozenTrace, generate
from .map_search import PATIENCE, ModeSearch

MOST_ARMS = 8
MOST_BANDITS = 10_000
LOSS = 20.0
"""What a point mass adds to a reward, and what a weight of zero takes from the worst one seen."""


@dataclass(slots=True)
class Arm:
    value: Value
    pulls: int = 0
    mean: float = 0.0


class Bandit:
    __slots__ = ("arms", "pulls", "variance", "worst")

    def __init__(self) -> None:
        self.arms: list[Arm] = []
        self.pulls = 0
        self.variance = 1.0
        """Of a reward around its arm's mean."""
        self.worst = 0.0

    def choose(self, distribution: Any, source: Source) -> Arm | None:
        """A known arm, or None for a new one."""
        normal, spread = source.normal, sqrt(self.variance)
        chosen, best, leader = None, -INF, -INF
        for arm in self.arms:
            mean = arm.mean + float(distribution.score(arm.value))
            if (drawn := mean + spread * normal() / sqrt(arm.pulls)) > best:
                chosen, best, leader = arm, drawn, mean
        # As in the paper, an untried arm is believed to be about as good as the leading one.
        untried = chosen is None or leader + spread * (normal() - 0.5) > best
        return None if untried else chosen

    def arm_of(self, value: Value, discrete: bool) -> Arm:
        if discrete and not is_lazy(value):
            for arm in self.arms:
                if arm.value is value or equal(arm.value, value):
                    return arm
        if len(self.arms) == MOST_ARMS:
            self.arms.remove(min(self.arms, key=lambda arm: arm.mean))
        self.arms.append(arm := Arm(value))
        return arm

    def reward(self, arm: Arm, reward: float) -> None:
        if reward == -INF:
            reward = self.worst - LOSS
        elif reward < self.worst:
            self.worst = reward
        arm.pulls += 1
        error = reward - arm.mean
        arm.mean += error / min(arm.pulls, 10)
        if arm.pulls > 1:
            self.pulls += 1
            self.variance += (error * error + 1e-12 - self.variance) / min(self.pulls + 1, 100)


class BAMC(ModeSearch):
    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        predict_trace: bool = False,
        predict_candidates: bool = False,
        predict_bandits: bool = False,
        number_of_samples: int | None = None,
        patience: int = PATIENCE,
    ) -> None:
        super().__init__(
            model, source, predict_trace, predict_candidates, number_of_samples, patience
        )
        self.predict_bandits = truthy(predict_bandits)
        self.bandits: dict[Any, Bandit] = {}

    def candidate(self) -> FrozenTrace:
        occurrences: dict[Any, int] = {}
        pulled: list[tuple[Bandit, Arm | None] | None] = []

        def choose(pause: Pause) -> Value:
            address, distribution = pause[ADDRESS], pause[DISTRIBUTION]
            if distribution.family is None:
                pulled.append(None)
                return MISSING
            occurrences[address] = occurrence = occurrences.get(address, -1) + 1
            if (
                bandit := self.bandits.get(key := (address, occurrence, distribution.family))
            ) is None:
                bandit = self.bandits[key] = Bandit()
            pulled.append((bandit, arm := bandit.choose(distribution, self.source)))
            return MISSING if arm is None else arm.value

        state = generate(self, self.start(self.run), choose)
        rest = state.end[LOG_WEIGHT]
        for (pause, value, score), pull in reversed([*zip(state.choices, pulled, strict=False)]):
            if pull:
                bandit, arm = pull
                hits, log = (0, rest) if type(rest) is float else parts(rest)
                arm = arm or bandit.arm_of(value, pause[DISTRIBUTION].discrete)
                bandit.reward(arm, log + LOSS * hits)
            rest += score + pause[LOG_WEIGHT]
        if len(self.bandits) > MOST_BANDITS + 10 * len(pulled):
            # Some addresses never recur, such as those under a `mem` of a real number.
            self.bandits = {key: each for key, each in self.bandits.items() if each.pulls}
        return state

    def notes(self, state: FrozenTrace) -> dict[str, Value]:
        notes = super().notes(state)
        if self.predict_bandits:
            notes["bandits"] = vector_of(
                Vector((address, occurrence, len(bandit.arms)))
                for (address, occurrence, _), bandit in self.bandits.items()
            )
        return notes
