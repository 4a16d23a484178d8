"""The particle cascade (Paige, Wood, Doucet and Teh, 2014).

No particle waits for the others. At each observe it compares its weight with the mean of those
that came before it, and by that ratio dies, goes on or splits. More particles can be launched at
any time, and the total weight over the number launched estimates the evidence without bias.

Particles are launched in waves and take turns in random order, on one thread, so a seed fixes the
draws. Each wave has its own means, or one lucky wave would doom most of those after it. A particle
that has no room to split keeps its children's weight, and splits when there is room.
"""

from __future__ import annotations

from math import ceil, exp, log
from typing import Any

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import truthy
from ...compiler.programs import Model
from ...results.draws import Draws
from ...runtime.pauses import LOG_WEIGHT, RESULT, Mode, Pause
from .base import TraceJob
from .notes import add_predicts


class PCascade(TraceJob):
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

    @classmethod
    def suggested(cls, draws: int) -> dict[str, Any]:
        return {"number_of_particles": min(draws, 1000)}

    def advance(self, count: int, thin: int = 1) -> Draws:
        ends: list[Pause] = []
        log_weights: list[Any] = []
        before = self.launched
        with self.running():
            while len(ends) < count:
                self.wave(ends, log_weights)
            draws = self.weighted(ends, log_weights, self.launched - before)
        if self.predict_cascade:
            add_predicts(draws, particles_launched=self.launched)
        return draws

    def wave(self, ends: list[Pause], log_weights: list[Any]) -> None:
        waiting = [(self.start(self.run), 0.0) for _ in range(self.size)]
        self.launched += self.size
        while waiting:
            arrivals: list[tuple[Pause, Any]] = []
            for particle, log_weight in waiting:
                if particle[0]:
                    arrivals.append((particle, log_weight + particle[3]))
                elif particle[LOG_WEIGHT] == -INF:
                    self.search.failed(particle[RESULT])
                else:
                    self.search.found = True
                    ends.append(particle)
                    log_weights.append(log_weight)
            self.source.generator.shuffle(arrivals)
            waiting = self.children(arrivals)

    def children(self, arrivals: list[tuple[Pause, Any]]) -> list[tuple[Pause, Any]]:
        """What the particles that reach one observe, in this order, have become by the next."""
        run, uniform = self.run, self.source.uniform
        children: list[tuple[Pause, Any]] = []
        spare, short = self.room - len(arrivals), len(arrivals) < self.size
        total, heaviest = 0.0, -INF  # The total is in units of the heaviest weight.
        for arrived, (particle, log_weight) in enumerate(arrivals, 1):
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
                    children.append((particle[0](run, particle, None), log_weight))
            elif uniform() < ratio:
                children.append((particle[0](run, particle, None), log_weight - log(ratio)))
            else:
                spare += 1
        return children
