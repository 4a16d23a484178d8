"""SMC whose static parameters are drawn from a guide, which small pilot sweeps have fitted.

Under a wide prior few particles begin with parameters that the data allow, and all the rest are
wasted. The pilots are independent of the sweeps that count, so the evidence stays unbiased.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
_FEWEST, _SEVERAL, _ENOUGH = 2.5, 6, 25
"""The effective numbers of distinct parameters that make a guide, a spread, and a good guide."""
_WIDENING = 1.8
_FARTHEST, _RIDGE, _NEWTON_STEPS = 1.0, 0.05, 3
"""A twist sees parameters to so many of the guide's sds, lest it starve a tail. The ridge bounds
it if few are left."""


class GuidedSweep(Sweep):
    """A sweep that holds back its first weights, and applies a share of them at each barrier.

    They are the ratios of prior to guide. Applied at once, they would undo the guide at the first
    resampling. Applied at the end, they would find a population narrower than the posterior.

    A part of the data may favour other parameters than the whole does. So before each resampling
    the weights are twisted, to keep the mean of the parameters at the guide's. The twists are
    undone at the end.
    """

    expected = passed = 0
    """The barriers of a pilot, and those of this one so far."""
    held: Logs | None = None
    """The first log weight of each first particle."""
    applied = 1.0
    """The share of it that the weights include."""
    points: Logs | None = None
    """The parameters of each first particle."""
    offsets: Logs | None = None
    """How far those are from the guide's means, in its sds."""
    spread: Logs | None = None
    """Their sds when the particles last had several ancestors."""

    def __init__(self, sampler: GuidedSweeps) -> None:
        particles = sampler.new_particles()
        super().__init__(particles, sampler.uniform, sampler.search, sampler.threshold)
        self.expected, self.guides, self.noted = (
            sampler.pilot_barriers,
            sampler.guides,
            sampler.noted,
        )
        self.noted.clear()
        self.twist = np.zeros(len(self.guides))
        """The slope of the log weights' twist in each parameter."""

    def advance(self) -> Iterator[float | None]:
        for progress in self.particles.advance():
            if progress is BARRIER:
                if self.held is None:
                    logs = self.particles.weights.as_arrays().logs
                    self.held = np.where(np.isfinite(logs), logs, 0.0)
                    self._read_parameters(np.isfinite(logs))
                self._apply(min(self.passed / (self.expected or INF), 1.0))
                self.passed += 1
            yield progress
        self._apply(1.0)
        if self.offsets is not None:
            undone = (self.offsets @ self.twist).take(np.asarray(self.particles.root_ancestors()))
            self.particles.weights.as_arrays().logs -= undone
        self.points = self.offsets = None

    def _read_parameters(self, alive: NDArray[np.bool_]) -> None:
        if len(self.noted) == np.count_nonzero(alive):
            self.points = np.zeros((len(alive), len(self.guides)))
            self.points[alive] = np.nan_to_num(np.array(self.noted, float))
            if any(self.guides):
                means, sds = np.array([each or (0.0, INF) for each in self.guides]).T
                self.offsets = ((self.points - means) / sds).clip(-_FARTHEST, _FARTHEST)

    def resample(self) -> None:
        weights, roots = self.particles.weights, np.asarray(self.particles.root_ancestors())
        if self.points is not None:
            shares = np.bincount(roots, weights.as_arrays().shares(), len(self.points))
            if effective_size(shares) >= _SEVERAL:
                self.spread = _moments(self.points, shares)[1]
        if self.offsets is not None:
            offsets = self.offsets.take(roots, axis=0)
            twist = centring_twist(offsets, weights.as_arrays().resampling_logs())
            weights.as_arrays().logs += offsets @ twist
            self.twist += twist
            if not weights.is_degenerate(self.particles.threshold):
                return
        super().resample()

    def _apply(self, share: float) -> None:
        if self.held is not None and share != self.applied:
            held = self.held.take(np.asarray(self.particles.root_ancestors()))
            self.particles.weights.as_arrays().logs += (share - self.applied) * held
            self.applied = share


def centring_twist(points: Logs, logs: Logs) -> Logs:
    """The slopes to add to some log weights, so that the mean of their points is about zero."""
    twist, ridge = np.zeros(points.shape[1]), _RIDGE * np.eye(points.shape[1])
    for _ in range(_NEWTON_STEPS):
        shares = Weights(logs + points @ twist).shares()
        mean = shares @ points
        spread = (points.T * shares) @ points - np.outer(mean, mean)
        step = np.linalg.solve(spread + ridge, mean + ridge @ twist)
        twist -= step / max(float(np.linalg.norm(step)), 1.0)
    return twist


class GuidedSweeps(Runner, SweepSampler):
    pilot_barriers = 0
    guides: Sequence[Guide] = ()
    noted: list[tuple[float, ...]]
    """The parameters of the first particles of the sweep in progress."""

    def new_sweep(self) -> Sweep:
        return GuidedSweep(self) if self.guides and self.size > FEW else super().new_sweep()

    def warm_up(self, control: Control) -> Iterator[float]:
        model, size = self.model, self.size
        if not count_parameters(model) or size < _SMALLEST_PILOT:
            return
        self.guides, self.noted = [None] * count_parameters(model), []
        self.size, pilots = min(size, _PILOT_SIZE), list[Draws]()
        try:
            for _ in range(_MOST_PILOTS):
                self.model = guided_model(model, self.guides, self.noted, is_pilot=True)
                self.compile(Mode.WEIGHTS)
                stages = self.stages(sweep := GuidedSweep(self))
                try:
                    while True:
                        yield 0.0 * next(stages)
                except StopIteration as end:
                    pilots.append(end.value)
                # The first drew from the prior, and may have ended far off.
                count, fitted = fit_guides(pilots[1:] or pilots, sweep.spread)
                self.guides = fitted or self.guides
                self.pilot_barriers = max(self.pilot_barriers, sweep.passed)
                if count >= _ENOUGH or now() > control.hurry_at:
                    break
                self.size = self.size if fitted else min(2 * self.size, size)
        finally:
            self.model = guided_model(model, self.guides, self.noted, is_pilot=False)
            self.sweep = None
            self.compile(Mode.WEIGHTS)
            self.configure(size, self.threshold, self.uniform)

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Any]) -> float:
        """Pausing, copying and collecting a particle cost about half what running it does."""
        return 1.5

    def interim(self, control: Control) -> Draws:
        """A pilot's draws are of the parameters, so they cannot stand in for an answer."""
        return super().interim(control) if self.began else Draws([])


def fit_guides(pilots: Sequence[Draws], spread: Logs | None) -> tuple[float, list[Guide]]:
    """The effective number of distinct parameters in some pilots, and guides if any can be had.

    Each pilot counts for its own effective number. If they are too few, the `spread` is the sd.
    """
    found = [_distinct(each) for each in pilots if len(each)]
    if not found:
        return 0.0, []
    shares = np.concatenate([each * effective_size(each) for _, each in found])
    means, sds = _moments(np.concatenate([points for points, _ in found]), shares / shares.sum())
    if (count := effective_size(shares)) >= _FEWEST:
        sds *= _WIDENING + 4 / count
    elif spread is None:
        return count, []
    else:
        sds = _WIDENING * spread
    pairs = zip(means.tolist(), sds.tolist(), strict=True)
    return count, [(mean, sd) if 0 < sd < np.inf else None for mean, sd in pairs]


def _distinct(pilot: Draws) -> tuple[Logs, NDArray[Any]]:
    """A pilot's distinct parameters, and their shares of its weight."""
    assert pilot.log_weights is not None
    points, rows = np.unique([[*each] for each in pilot.values], axis=0, return_inverse=True)
    return points, np.bincount(rows.ravel(), Weights(pilot.log_weights).shares())


def _moments(points: Logs, shares: NDArray[Any]) -> tuple[Logs, Logs]:
    means = shares @ points
    return means, np.sqrt(shares @ (points - means) ** 2)


class GuidedSMC(GuidedSweeps, SMC):
    def __init__(
        self, model: Model, source: Source, *, number_of_particles: int = 1, threshold: float = 0.5
    ) -> None:
        SMC.__init__(
            self, model, source, number_of_particles=number_of_particles, threshold=threshold
        )
