"""What jobs share whose draws come a whole sweep of particles at a time."""

from __future__ import annotations

import time
from collections.abc import Generator, Mapping
from dataclasses import replace
from math import log
from typing import Any

import numpy as np

from ....stdlib.random import Source
from ...posterior.draws import Draws
from ..core.sampler import BATCHES, Sampler
from ..core.weights import log_total, normalised, systematic

Stages = Generator[float, None, Draws]
"""Yields the share of a sweep that is done, now and then, and returns its draws."""

HURRIED_SECONDS = 0.5


class Sweeping(Sampler):
    """A long sweep can be left and taken up again, so it shows progress and can be stopped."""

    size: int
    leveller: Source | None = None
    """If set, the draws of a sweep all weigh the same, as readers of Anglican's streams assume."""
    spent = 0.0
    """The seconds that the sweep in progress has been prepared for."""
    _stages: Stages | None = None
    _ready: Draws | None = None

    @classmethod
    def default_count(cls, draws: int, options: Mapping[str, Any]) -> int:
        """Sweeps of a given size are independent, so islands may share them out."""
        sweeps = -(-draws // options.get("number_of_particles", draws))
        return max(count for count in range(1, BATCHES + 1) if sweeps % count == 0 or sweeps > 999)

    def stages(self) -> Stages:
        raise NotImplementedError

    def prepare(self, seconds: float) -> bool:
        if self._ready is None:
            began, self._stages = time.monotonic(), self._stages or self.stages()
            try:
                while time.monotonic() < began + seconds:
                    self.underway = self.size * next(self._stages)
            except StopIteration as end:
                self._ready, self._stages = end.value, None
            finally:
                self.spent += time.monotonic() - began
        return self._ready is not None

    def sweep(self) -> Draws:
        stages, ready = self._stages, self._ready
        self._stages, self._ready, self.underway, self.spent = None, None, 0.0, 0.0
        draws = completed(stages or self.stages()) if ready is None else ready
        return levelled(draws, self.leveller)

    def interim(self) -> Draws:
        """A sweep of as many particles as can be run in a moment."""
        if self._ready is not None or not self.underway:
            return self._ready or Draws([])
        self.size = max(min(int(self.underway * HURRIED_SECONDS / self.spent), self.size), 2)
        return completed(self.stages())


def levelled(draws: Draws, source: Source | None) -> Draws:
    """As many draws of the same total weight, all equal, in a random order, given a source."""
    logs, size = draws.log_weights, len(draws)
    if source is None or logs is None or size < 2 or (logs == logs[0]).all():
        return draws
    chosen = systematic(normalised(logs), size, source.uniform())
    rows = source.generator.permutation(chosen).tolist()
    return replace(
        draws,
        values=[*map(list(draws.values).__getitem__, rows)],
        predicts=draws.predicts and [*map(list(draws.predicts).__getitem__, rows)],
        log_weights=np.full(size, log_total(logs) - log(size)),
    )


def completed(stages: Stages) -> Draws:
    try:
        while True:
            next(stages)
    except StopIteration as end:
        draws: Draws = end.value
        return draws
