"""Particle marginal Metropolis-Hastings (Andrieu, Doucet and Holenstein, 2010).

The chain moves a query's static parameters. To it, the rest of the query is one weight: a particle
filter's estimate of the evidence given those parameters. Since that is unbiased, the chain is
right for any number of particles.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import log, sqrt
from statistics import variance
from typing import Any

import numpy as np

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.run_state import Run
from ....stdlib.values import Value
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...runtime.pauses import (
    DISTRIBUTION,
    LOG_JOINT,
    LOG_WEIGHT,
    Mode,
    Pause,
    dead,
    site_of,
)
from ..core.initial_search import InitialSearch
from ..core.particles import Sweep
from ..core.sampler import MoveCounts, Statistics
from ..mcmc.trace_mh import RMH
from ..traces.addressed_traces import AddressedTrace, log_ratio, run_with
from ..traces.populations import TraceParticles
from ..traces.runner import Runner
from ..traces.trace_snapshots import FrozenTrace, generate
from .particle_mcmc import ParticleChain

_FIRST_SIZE, _LARGEST_SIZE = 32, 4096
_VARIANCE = 1.5
"""That of the log evidence at which a chain is about the most efficient (Doucet et al., 2015)."""
_TUNINGS = (40, 120)
"""The steps of burn-in after which the number of particles is chosen."""
_STARTS, _TRIES = 30, 5
_JOINT_SHARE = 0.8


class ForkedParticles(TraceParticles):
    """Runs that share their parameters. `fork` makes one, and `first` has been made."""

    most_tries = _TRIES

    def __init__(self, runner: Runner, size: int, first: Pause, fork: Callable[[], Pause]) -> None:
        super().__init__(runner, size)
        self.made, self.fork = [first], fork

    def started(self, count: int) -> list[Pause]:
        made, self.made = self.made, []
        return made + [self.fork() for _ in range(count - len(made))]


class ParameterChain(RMH):
    """A chain on a program that pauses at its parameters, and ends with a filter's evidence."""

    def __init__(self, outer: Runner, size: int, initial: Value) -> None:
        super().__init__(outer.model, outer.source, initial=initial)
        self.run, self.size = outer.run, size
        self.is_repeatable = False
        self.trace = type(self.trace)(self)
        self.start = lambda run: self._cut(partial(outer.start, run))
        self._resumer = cache(self._new_resumer)
        self._filters = InitialSearch()
        self._filters.found = True  # A filter that dies is only a rejected proposal.
        self.history: list[dict[Value, float]] = []
        self.keys: list[Value] = []
        """The addresses of the real parameters that move together."""
        self.factor = np.zeros((0, 0))

    def _new_resumer(self, resume: Any) -> Any:
        def resumer(run: Run, cut: Pause, value: Value) -> Pause:
            return self._cut(partial(resume, run, cut[-1], value))

        resumer.site = resume.site  # type: ignore[attr-defined]
        return resumer

    def _cut(self, go_on: Callable[[], Pause]) -> Pause:
        pause = go_on()
        if pause[0] and site_of(pause).kind == "sample":
            return self._resumer(pause[0]), *pause[1:LOG_WEIGHT], 0.0, pause
        particles = ForkedParticles(self, self.size, pause, go_on)
        if not (sweep := Sweep(particles, self.source.uniform, self._filters)).complete():
            return dead(particles.failure(), -INF)  # type: ignore[arg-type]
        (end,) = particles.drawn_ends(1)
        return *end[:LOG_WEIGHT], sweep.log_evidence, *end[LOG_WEIGHT + 1 :]

    def begin(self) -> None:
        """Start from the likeliest of some draws, whose spread gives the first steps their size."""
        super().begin()
        runs = [FrozenTrace.of(self.trace)]
        runs += (generate(self, self.start(self.run)) for _ in range(_STARTS))
        if not self.initial:
            max(runs, key=lambda run: run.end[LOG_WEIGHT]).restore(self.trace)
        self.fit_steps([*map(_reals, map(AddressedTrace.of, runs))], 0.3)

    def fit_steps(self, points: Sequence[dict[Value, float]], scale: float) -> None:
        keys = [key for key in points[0] if all(key in point for point in points)]
        rows = np.array([[point[key] for key in keys] for point in points])
        if keys and len(np.unique(rows, axis=0)) > 2 * len(keys) + 2:
            covariance = np.atleast_2d(np.cov(rows.T))
            if np.isfinite(covariance).all() and covariance.diagonal().all():
                covariance += 0.02 * np.diag(covariance.diagonal())
                self.keys, self.factor = keys, scale * np.linalg.cholesky(covariance)

    def step(self) -> bool:
        is_joint = self.keys and self.source.uniform() < _JOINT_SHARE
        return self._step_jointly() if is_joint else super().step()

    def _step_jointly(self) -> bool:
        old = AddressedTrace.of(FrozenTrace.of(self.trace))
        if not (reals := _reals(old)).keys() >= {*self.keys}:
            return False
        # A range of sizes lets the chain move even if the fitted one is far too large.
        size = 1.0 if self.source.uniform() < 0.7 else 10 ** (0.5 - 2 * self.source.uniform())
        steps = (size * self.factor @ [self.source.normal() for _ in self.keys]).tolist()
        moved = {key: reals[key] + step for key, step in zip(self.keys, steps, strict=True)}
        new = run_with(self, moved, old)
        if not (new.is_possible and _reals(new).keys() >= moved.keys()):
            return False
        if accepted := bool(log_ratio(old, new) > log(self.source.uniform())):
            new.frozen.restore(self.trace)
        return accepted

    def adapt(self) -> None:
        """Fit the joint step to the later half of the burn-in (Haario et al., 2001)."""
        self.history.append(_reals(AddressedTrace.of(FrozenTrace.of(self.trace))))
        if (count := len(self.history)) % max(25, 1 << count.bit_length() >> 3) == 0:
            self.fit_steps(self.history[count // 2 :], 2.38 / sqrt(len(self.keys) or 1))

    def tune_size(self) -> None:
        """Choose the number of particles by the noise of the evidence at the present parameters."""
        values = AddressedTrace.of(FrozenTrace.of(self.trace)).values
        while True:
            runs = [run_with(self, values) for _ in range(12)]
            logs = [float(run.frozen.log_joint) for run in runs if run.is_possible]
            noise = variance(logs) if len(logs) == len(runs) else INF
            if noise < 2 * _VARIANCE or self.size == _LARGEST_SIZE:
                break
            self.size = min(2 * self.size, _LARGEST_SIZE)
        if possible := [run for run in runs if run.is_possible]:
            possible[0].frozen.restore(self.trace)
        least = max(self.size // 4, 2) if noise else 1
        self.size = int(min(max(self.size * noise / _VARIANCE, least), _LARGEST_SIZE))


def _reals(trace: AddressedTrace) -> dict[Value, float]:
    return {
        key: value
        for key, (pause, value, _) in trace.choices.items()
        if type(value) is float and not pause[DISTRIBUTION].discrete
    }


class PMMH(ParticleChain):
    """If `number_of_particles` is not given, burn-in chooses the filter's size."""

    def __init__(
        self,
        model: Model,
        source: Source,
        *,
        number_of_particles: int | None = None,
        initial: Value = None,
    ) -> None:
        super().__init__(model, source, Mode.PARAMETERS)
        self.chain = ParameterChain(self, number_of_particles or _FIRST_SIZE, initial)
        self.tunes = number_of_particles is None

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        return {}

    @classmethod
    def default_burn(cls, draws: int) -> int:
        return min(max(draws // 5, 200), cls.longest_burn)

    def burn(self, steps: int) -> int:
        self.chain.adapting = True
        self.advance(steps)
        self.chain.adapting = False
        return steps

    def step(self) -> list[Pause]:
        chain = self.chain
        if not self.search.found:
            chain.begin()
            self.search.found = True
        chain.moves += chain.step()
        chain.steps += 1
        if chain.adapting:
            chain.adapt()
            if self.tunes and chain.steps in _TUNINGS:
                chain.tune_size()
        end, log_prior = chain.trace.end, sum(score for _, _, score in chain.trace.choices)
        return [(*end[:LOG_JOINT], end[LOG_JOINT] + log_prior)]

    def statistics(self) -> Statistics:
        return MoveCounts(self.chain.steps, self.chain.moves)

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Any]) -> float:
        return self.chain.size
