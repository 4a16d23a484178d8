"""The particle cascade (Paige, Wood, Doucet and Teh, 2014).

No particle waits for the others. At each observe it compares its weight with the mean of those
that came before it, and by that ratio dies, goes on or splits. More particles can be launched at
any time, and the total weight over the number launched estimates the evidence without bias.

Particles are launched in waves and take turns in random order, on one thread, so a seed fixes the
draws. One that has no room to split keeps its children's weight, and splits when there is room.
"""

from __future__ import annotations

from dataclasses import dataclass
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


@dataclass(slots=True)
class Barrier:
    """What has reached one observe so far."""

    arrivals: int = 0
    children: int = 0
    total: float = 0.0
    """The arrivals' weight, in units of the heaviest."""
    heaviest: float = -INF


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
        self.barriers: list[Barrier] = []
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
        waiting, depth = [(self.start(self.run), 0.0) for _ in range(self.size)], 0
        self.launched += self.size
        while waiting:
            if depth == len(self.barriers):
                self.barriers.append(Barrier())
            self.source.generator.shuffle(waiting)
            arrivals = []
            for particle, log_weight in waiting:
                if particle[LOG_WEIGHT] == -INF:
                    self.search.failed(particle[RESULT])
                elif particle[0]:
                    arrivals.append((particle, log_weight + particle[LOG_WEIGHT]))
                else:
                    self.search.found = True
                    ends.append(particle)
                    log_weights.append(log_weight)
            waiting = self.children(arrivals, self.barriers[depth])
            depth += 1

    def children(
        self, arrivals: list[tuple[Pause, Any]], barrier: Barrier
    ) -> list[tuple[Pause, Any]]:
        run, uniform = self.run, self.source.uniform
        children: list[tuple[Pause, Any]] = []
        spare = self.room - len(arrivals)
        for particle, log_weight in arrivals:
            if (excess := float(log_weight) - barrier.heaviest) > 0:
                barrier.total *= exp(-excess)
                barrier.heaviest, excess = float(log_weight), 0.0
            barrier.total += (share := exp(excess))
            barrier.arrivals += 1
            ratio = share * barrier.arrivals / barrier.total
            if ratio <= 1:
                if uniform() >= ratio:
                    spare += 1
                    continue
                count, log_weight = 1, log_weight - log(ratio)
            else:
                # Rounding towards one child for each arrival keeps the population steady.
                count = int(ratio) if barrier.children >= barrier.arrivals else ceil(ratio)
                count = min(count, spare + 1)
                spare -= count - 1
                log_weight -= log(count)
            barrier.children += count
            for _ in range(count):
                children.append((particle[0](run, particle, None), log_weight))
        return children
