"""Sweeping until the beliefs stop moving, with damping, acceleration and restarts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from ....stdlib.numeric import INF
from ...runtime.clock import now
from .beliefs import BeliefStore, JointGaussian
from .exponential_families import Floats
from .factor_construction import MessageFactor

_LEAST_STEP = 0.05
_ROUGH = 0.02
_HISTORY = 10


class Settings(NamedTuple):
    algorithm: str
    max_sweeps: int
    tolerance: float
    restarts: int
    max_joint: int
    deadline: float

    @property
    def seconds_left(self) -> float:
        return self.deadline - now()


class Messages(Protocol):
    """All that a sweep changes, as one vector."""

    def state(self) -> Floats: ...

    def restore(self, state: Floats) -> bool:
        """False if the beliefs would not be proper."""


class Method(Protocol):
    """What EP and VMP each give the schedule."""

    pools: list[BeliefStore]
    mixtures: list[MessageFactor]
    """The factors in which a gate picks among continuous variables."""
    messages: Messages | None
    """If it is safe to jump ahead. Near a mixture's symmetric saddle it is not."""
    doubts: list[str]

    def start(self) -> None: ...

    def assign(self, mixture: MessageFactor, weights: Floats) -> Floats:
        """Update what a mixture's gates pick, as if its cells had these weights and no others.
        Gives the log weight that each cell then has."""

    def sweep(self, step: float) -> bool:
        """Move every message by a share of the way to its new value. False if some could not."""

    def log_evidence(self) -> float: ...

    def joint(self) -> JointGaussian | None:
        """The Gaussian that all the factors' approximations make together, if beliefs ignore it."""


@dataclass
class MessageRun:
    sweeps: int
    change: float
    """How far the last sweep would have moved some belief, in its own standard deviations."""
    log_evidence: float
    """NaN if the beliefs are too far from settled to give one."""

    @property
    def merit(self) -> tuple[bool, float]:
        settled = isfinite(self.log_evidence)
        return settled, round(self.log_evidence, 6) if settled else -self.change


def solve(method: Method, generator: Generator, settings: Settings) -> MessageRun:
    """Leave the method at the best of its fixed points. A mixture may have several."""
    restarts = settings.restarts if method.mixtures else 0
    seeds = [None, *generator.integers(2**63, size=restarts).tolist()]
    runs: list[MessageRun] = []
    longest = 0.0
    for seed in seeds:
        # There must be time for this run, and then for the best one again.
        if runs and (settings.seconds_left < 2 * longest):
            break
        began = now()
        runs.append(_run(method, seed, settings))
        longest = max(longest, now() - began)
    # Among equals the last is preferred, which needs no running again.
    best = max(reversed(range(len(runs))), key=lambda at: runs[at].merit)
    run = runs[-1] if best == len(runs) - 1 else _run(method, seeds[best], settings)
    if len(runs) < len(seeds):
        method.doubts.append(f"There was time for only {len(runs) - 1} restarts.")
    return run


def _run(method: Method, seed: int | None, settings: Settings) -> MessageRun:
    method.start()
    if seed is not None:
        for mixture in method.mixtures:
            _break_symmetry(method, mixture, np.random.default_rng(seed))
    step, change, last, history = 1.0, INF, None, _Anderson()
    sweeps = calm = 0
    tolerance = settings.tolerance
    while sweeps < settings.max_sweeps and calm < 2 and (sweeps < 2 or settings.seconds_left > 0):
        before = [pool.belief for pool in method.pools]
        whole = method.sweep(step) and not any(pool.improper for pool in method.pools)
        moves = [
            pool.family.change(old, pool.belief).ravel()
            for pool, old in zip(method.pools, before, strict=True)
        ]
        move = np.concatenate([np.zeros(1), *moves]) / step
        change, sweeps = float(abs(move).max()) if whole else INF, sweeps + 1
        calm = calm + 1 if change < tolerance else 0
        if method.messages and sweeps > 4 and tolerance <= change < 2:
            if history.jump(method.messages, move):
                last = None
                continue
        else:
            history = _Anderson()
        # Beliefs that swing back as far as they came need shorter steps.
        if last is not None and (
            not whole or (move @ last < 0 and move @ move > 0.5 * last @ last)
        ):
            step, history = max(0.6 * step, _LEAST_STEP), _Anderson()
        elif step < 1 and not history.states:
            step = min(1.0, 1.05 * step)
        last = move
    evidence = method.log_evidence()
    return MessageRun(sweeps, change, evidence if change < max(tolerance, _ROUGH) else np.nan)


def _break_symmetry(method: Method, mixture: MessageFactor, generator: Generator) -> None:
    """Give each part one row, preferring rows that the parts so far explain badly, as k-means++."""
    count = mixture.table.shape[-1]
    weights, chances = np.zeros((mixture.table.size // count, count)), np.ones(count)
    order = generator.permutation(len(weights))[:64]
    for done, part in enumerate(order, 1):
        weights[part, generator.choice(count, p=chances / chances.sum())] = 1
        fits = method.assign(mixture, weights).reshape(weights.shape)[order[:done]].max(0)
        chances = np.nan_to_num(fits.max() - fits, posinf=0) ** 2 + 1e-12


class _Anderson:
    """Anderson's acceleration: jump to the mix of recent states whose moves best cancel.

    Without it, a shift of all the skills together takes thousands of sweeps to die away.
    """

    def __init__(self) -> None:
        self.states: list[Floats] = []
        self.moves: list[Floats] = []

    def jump(self, messages: Messages, move: Floats) -> bool:
        if self.moves and move @ move > 4 * min(each @ each for each in self.moves):
            self.states, self.moves = [], []
        self.states, self.moves = (
            [*self.states[-_HISTORY:], messages.state()],
            [*self.moves[-_HISTORY:], move],
        )
        if len(self.states) < 3:
            return False
        gaps = np.array(self.moves[:-1]) - move
        shares = np.linalg.lstsq(gaps @ gaps.T, -gaps @ move, rcond=1e-12)[0]
        if messages.restore(_mixed([*shares, 1 - shares.sum()], self.states)):
            return True
        messages.restore(self.states[-1])
        self.states, self.moves = [], []
        return False


def _mixed(shares: Sequence[float], states: Sequence[Floats]) -> Floats:
    return sum(share * state for share, state in zip(shares, states, strict=True))
