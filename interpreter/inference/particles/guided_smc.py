"""SMC whose static parameters are drawn from a guide, which small pilot sweeps have fitted.

Under a wide prior few particles begin with parameters that the data allow, and all the rest are
wasted. The pilots are independent of the sweeps that count, so the evidence stays unbiased.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.weights import Logs, Weights, effective_size
from ...compiler.guided_parameters import Guide, count_parameters, guided_model
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...runtime.clock import now
from ...runtime.pauses import Mode
from ..core.particles import BARRIER, Sweep
from ..core.sampler import Control
from ..traces.runner import Runner
from .smc import SMC
from .sweep_sampler import FEW, SweepSampler

_PILOT_SIZE, _SMALLEST_PILOT, _MOST_PILOTS = 2000, 200, 4
_FEWEST, _ENOUGH = 2.5, 25
"""The effective numbers of distinct parameters that make any guide, and a good one."""
_WIDENING = 1.4


class GuidedSweep(Sweep):
    """A sweep that holds back its first weights, and applies a share of them at each barrier.

    They are the ratios of prior to guide. Applied at once, they would undo the guide at the first
    resampling. Applied at the end, they would find a population narrower than the posterior.
    """

    expected = passed = 0
    """The barriers of a pilot, and those of this one so far."""
    held: Logs | None = None
    """The first log weight of each first particle."""
    applied = 1.0
    """The share of it that the weights include."""

    def advance(self) -> Iterator[float | None]:
        for progress in self.particles.advance():
            if progress is BARRIER:
                if self.held is None:
                    logs = self.particles.weights.as_arrays().logs
                    self.held = np.where(np.isfinite(logs), logs, 0.0)
                self._apply(min(self.passed / (self.expected or INF), 1.0))
                self.passed += 1
            yield progress
        self._apply(1.0)

    def _apply(self, share: float) -> None:
        if self.held is not None and share != self.applied:
            held = self.held.take(np.asarray(self.particles.root_ancestors()))
            self.particles.weights.as_arrays().logs += (share - self.applied) * held
            self.applied = share


class GuidedSweeps(Runner, SweepSampler):
    pilot_barriers = 0

    def new_sweep(self) -> Sweep:
        return (
            self._guided_sweep() if self.pilot_barriers and self.size > FEW else super().new_sweep()
        )

    def _guided_sweep(self) -> GuidedSweep:
        sweep = GuidedSweep(self.new_particles(), self.uniform, self.search, self.threshold)
        sweep.expected = self.pilot_barriers
        return sweep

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
                stages = self.stages(sweep := self._guided_sweep())
                try:
                    while True:
                        yield 0.0 * next(stages)
                except StopIteration as end:
                    count, fitted = fit_guides(end.value)
                guides = fitted or guides
                self.pilot_barriers = max(self.pilot_barriers, sweep.passed)
                if count >= _ENOUGH or now() > control.hurry_at:
                    break
                self.size = self.size if fitted else min(2 * self.size, size)
        finally:
            self.model, self.sweep = guided_model(model, guides, is_pilot=False), None
            self.compile(Mode.WEIGHTS)
            self.configure(size, self.threshold, self.uniform)

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Any]) -> float:
        """Pausing, copying and collecting a particle cost about half what running it does."""
        return 1.5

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
