"""The particle cascade (Paige, Wood, Doucet and Teh, 2014).

No particle waits for the others. At each observe it compares its weight with the mean of those
that came before it, and by that ratio dies, goes on or splits. More particles can be launched at
any time, and the total weight over the number launched estimates the evidence without bias.

Particles are launched in waves and take turns in random order, on one thread, so a seed fixes the
draws. Each wave has its own means, or one lucky wave would doom most of those after it. A particle
that has no room to split keeps its children's weight, and splits when there is room.
"""

from __future__ import annotations

from copy import copy
from math import ceil, exp, log
from typing import Any

import numpy as np

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import truthy
from ....stdlib.weights import LogWeight, Weights, effective_size
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...runtime.pauses import LOG_WEIGHT, RESULT, Mode, Pause
from ..core.effective_ancestors import Ancestry
from ..core.sampler import Statistics
from ..traces.algorithm_predicts import add_predicts
from ..traces.runner import TraceSampler
from .sweep_sampler import SweepStatistics

Particle = tuple[Pause, Any, int]
"""A paused run, its log weight before this pause, and the first particle from which it descends."""


class PCascade(TraceSampler):
    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        number_of_threads: int = 16,
        number_of_particles: int | None = None,
        predict_cascade: bool = False,
    ) -> None:
        """`number_of_threads` is the most particles alive at once, and at least two waves."""
        super().__init__(model, source, Mode.WEIGHTS)
        self.size = number_of_particles or ceil(number_of_threads / 2)
        self.room = max(number_of_threads, 2 * self.size)
        self.predict_cascade = truthy(predict_cascade)
        self.launched = 0
        self.ancestry = Ancestry()

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        return {"number_of_particles": min(draws, 1000)}

    def advance(self, count: int, thin: int = 1) -> Draws:
        ends: list[Pause] = []
        log_weights: list[LogWeight] = []
        before = self.launched
        while len(ends) < count:
            if finished := self.wave():
                chosen, log_weight = self.equally_weighted(finished)
                ends += chosen
                log_weights += [log_weight] * len(chosen)
        draws = self.weighted(ends, Weights.of(log_weights), self.launched - before)
        if self.predict_cascade:
            add_predicts(draws, particles_launched=self.launched)
        return draws

    def wave(self) -> list[Particle]:
        waiting = [(self.start(self.run), 0.0, root) for root in range(self.size)]
        finished: list[Particle] = []
        self.launched += self.size
        while waiting:
            arrivals = []
            for particle in waiting:
                if particle[0][0]:
                    arrivals.append(particle)
                elif particle[0][LOG_WEIGHT] == -INF:
                    self.search.failed(particle[0][RESULT])
                else:
                    self.search.found = True
                    finished.append((particle[0], particle[1] + particle[0][3], particle[2]))
            self.source.generator.shuffle(arrivals)
            waiting = self.children(arrivals)
        return finished

    def equally_weighted(self, finished: list[Particle]) -> tuple[list[Pause], LogWeight]:
        """A wave's runs at their mean weight. They differ mostly by their luck in arriving."""
        ends, log_weights, roots = zip(*finished, strict=True)
        weights = Weights.of(log_weights)
        count, mean = effective_size(np.bincount(roots, weights.shares())), weights.log_mean()
        self.ancestry.note_ancestors(count, mean + log(len(ends)))
        return [ends[index] for index in weights.draw(len(ends), self.source.uniform())], mean

    def children(self, arrivals: list[Particle]) -> list[Particle]:
        """What the particles that reach one observe, in this order, have become by the next."""
        run, uniform = self.run, self.source.uniform
        children: list[Particle] = []
        spare, short = self.room - len(arrivals), len(arrivals) < self.size
        total, heaviest = 0.0, -INF  # The total is in units of the heaviest weight.
        for arrived, (pause, log_weight, root) in enumerate(arrivals, 1):
            log_weight += pause[3]
            if (excess := float(log_weight) - heaviest) > 0:
                total, heaviest, excess = total * exp(-excess), float(log_weight), 0.0
            total += (share := exp(excess))
            ratio = share * arrived / total
            if ratio >= 1:
                # Rounding towards the size of a wave keeps the population steady.
                count = min(int(ratio) + short, spare + 1)
                spare -= count - 1
                log_weight -= log(count)
                for _ in range(count):
                    children.append((pause[0](run, pause, None), log_weight, root))
            elif uniform() < ratio:
                children.append((pause[0](run, pause, None), log_weight - log(ratio), root))
            else:
                spare += 1
        return children

    def statistics(self) -> Statistics:
        return SweepStatistics(copy(self.ancestry))
