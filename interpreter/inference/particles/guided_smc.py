"""SMC whose static parameters are drawn from a guide, which small pilot sweeps have fitted.

Under a wide prior few particles begin with parameters that the data allow, and all the rest are
wasted. The pilots are independent of the sweeps that count, so the evidence stays unbiased.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ....stdlib.random import Source
from ....stdlib.weights import Weights, effective_size
from ...compiler.guided_parameters import Guide, count_parameters, guided_model
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...runtime.clock import now
from ...runtime.pauses import Mode
from ..core.sampler import Control
from ..traces.runner import Runner
from .smc import SMC
from .sweep_sampler import SweepSampler

_PILOT_SIZE, _SMALLEST_PILOT, _MOST_PILOTS = 2000, 200, 4
_FEWEST, _ENOUGH = 2.5, 25
"""The effective numbers of distinct parameters that make any guide, and a good one."""
_WIDENING = 1.4


class GuidedSweeps(Runner, SweepSampler):
    def warm_up(self, control: Control) -> Iterator[float]:
        model, size = self.model, self.size
        guides: Sequence[Guide] = [None] * count_parameters(model)
        if not guides or size < _SMALLEST_PILOT:
            return
        self.size = min(size, _PILOT_SIZE)
        try:
            for _ in range(_MOST_PILOTS):
                self.model = guided_model(model, guides, is_pilot=True)
                self.compile(Mode.WEIGHTS)
                stages = self.stages()
                try:
                    while True:
                        yield 0.0 * next(stages)
                except StopIteration as end:
                    count, fitted = fit_guides(end.value)
                guides = fitted or guides
                if count >= _ENOUGH or now() > control.hurry_at:
                    break
                self.size = self.size if fitted else min(2 * self.size, size)
        finally:
            self.model, self.sweep = guided_model(model, guides, is_pilot=False), None
            self.compile(Mode.WEIGHTS)
            self.configure(size, self.threshold, self.uniform)

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Any]) -> float:
        """Pausing, copying and collecting a particle cost about twice what running it does."""
        return 3.0

    def interim(self, control: Control) -> Draws:
        """A pilot's draws are of the parameters, so they cannot stand in for an answer."""
        return super().interim(control) if self.began else Draws([])


def fit_guides(pilot: Draws) -> tuple[float, list[Guide]]:
    """A pilot's effective number of distinct parameters, and guides if it has enough for any."""
    if not len(pilot) or pilot.log_weights is None:
        return 0.0, []
    points, rows = np.unique([[*each] for each in pilot.values], axis=0, return_inverse=True)
    shares = np.bincount(rows.ravel(), Weights(pilot.log_weights).shares())
    if (count := effective_size(shares)) < _FEWEST:
        return count, []
    means = shares @ points
    sds = np.sqrt(shares @ (points - means) ** 2) * (_WIDENING + 4 / count)
    pairs = zip(means.tolist(), sds.tolist(), strict=True)
    return count, [(mean, sd) if 0 < sd < np.inf else None for mean, sd in pairs]


class GuidedSMC(GuidedSweeps, SMC):
    def __init__(
        self, model: Model, source: Source, *, number_of_particles: int = 1, threshold: float = 0.5
    ) -> None:
        SMC.__init__(
            self, model, source, number_of_particles=number_of_particles, threshold=threshold
        )
