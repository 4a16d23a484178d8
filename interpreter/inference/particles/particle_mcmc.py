"""What the particle MCMC algorithms share (Andrieu, Doucet and Holenstein, 2010)."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....stdlib.weights import Weights
from ...posterior.draws import Draws
from ...runtime.pauses import Pause
from ..traces.runner import TraceSampler


class ParticleChain(TraceSampler):
    """A Markov chain whose step is a sweep, and gives a draw for each particle."""

    markov = True

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        return {"number_of_particles": min(max(draws // 25, 2), 100)}

    @classmethod
    def default_burn(cls, draws: int) -> int:
        return min(draws // 5 + 1, cls.longest_burn)

    def step(self) -> list[Pause]:
        """The finished runs that the chain's next state gives, or none if it has no state yet."""
        raise NotImplementedError

    def advance(self, count: int, thin: int = 1) -> Draws:
        ends: list[Pause] = []
        while len(ends) < count:
            ends += [self.step() for _ in range(thin)][-1]
        draws = self.weighted(ends, Weights(np.zeros(len(ends))), 0)
        draws.log_weights = None
        return draws
