"""The moves of a population whose runs choose a simulator's noise.

No one kind suits every simulator, so there are many, and each round makes most of those that went
furthest in the last.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, ClassVar, Literal

import numpy as np

from ....stdlib.noise.streams import NOISE
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.run_state import Run
from ....stdlib.values import Value
from ...compiler.query_compiler import Model
from ...runtime.error_positions import locate
from ...runtime.pauses import (
    DISTRIBUTION,
    LOG_JOINT,
    LOG_WEIGHT,
    OBSERVED,
    RESUME,
    Mode,
    Pause,
    dead,
    site_of,
)
from ..mcmc.noise_moves import nudged
from ..traces.trace_snapshots import observed_weight
from .differential_evolution import DEChain, Move, Particle, Proposed, Round
from .kept_draws import KeptDraws
from .noise_guide import MOST_RESIDUALS, Choices, NoiseGuide, Simulation, fit_guide, residual_of

_MOST_HELD = 0.3


@dataclass(frozen=True)
class NoisyMove(Move):
    blend: float = 0
    """The size of its step in all the noise. With no width, zero changes a few draws."""
    guided: bool = False
    """Whether that step is about the `NoiseGuide`'s normal. With a width and no scale, the real
    choices take such a step too."""
    holds: Literal["noise", "draws", "products"] = "noise"
    """What stays when a choice steps alone. The products are of that choice and normal noise."""


NOISY_MOVES = (
    *(NoisyMove(width, 0) for width in (1, INF)),
    *(NoisyMove(width, scale) for width in (1, INF) for scale in (1, 0.3, 0.04)),
    *(NoisyMove(width, scale, holds="draws") for width in (1, INF) for scale in (1, 0.2)),
    NoisyMove(1, 1, holds="products"),
    *(NoisyMove(INF, scale, blend) for scale, blend in ((1, 1), (0.3, 1), (0.3, 0.3), (0.1, 0.1))),
    *(NoisyMove(INF, scale, blend, True) for scale, blend in ((1, 1), (1, 0.6), (0.5, 0.25))),
    *(NoisyMove(INF, size, size, True) for size in (0.1, 0.02)),
    *(NoisyMove(INF, 0, blend, True) for blend in (1, 0.9, 0.5, 0.2)),
    *(NoisyMove(0, 0, blend, True) for blend in (1, 0.5, 0.2, 0.05)),
    NoisyMove(0, 0, 0),
)


def first_round(model: Model, distance: Callable[[Value], float] | None) -> Round:
    return (SimulatorRound if model.has_noise else Round)(model, distance)


@dataclass(frozen=True)
class SimulatorRound(Round):
    moves: ClassVar[Sequence[NoisyMove]] = NOISY_MOVES
    noise: NoiseGuide = NoiseGuide()  # noqa: RUF009

    def new_chain(self, source: Source) -> DEChain:
        return SimulatorChain(self, source)

    def fitted_to(self, population: Sequence[Particle]) -> Round:
        # A chain's repeats are told by value, since a worker sends back copies.
        repeats = groupby(population, lambda each: (each.end[LOG_JOINT], each.distance))
        runs = [(each.choices, each.simulation) for _, (each, *_) in repeats]
        return replace(self, noise=fit_guide(runs, self.target.power))

    def with_shares(self, gains: Any) -> Round:
        """Where other choices move freely with the noise held, only a change of noise can show
        that they should range further. So such moves have a limited share."""
        is_held = np.array([move.width > 0 and not move.blend for move in self.moves])
        limit = _MOST_HELD / (1 - _MOST_HELD) * gains[~is_held].sum() / gains[is_held].sum()
        return super().with_shares(np.where(is_held, min(limit, 1) * gains, gains))


class SimulatorChain(DEChain):
    """Its runs pause at observations too, so that it can note their residuals."""

    mode = Mode.BOTH

    def __init__(self, round: SimulatorRound, source: Source) -> None:
        super().__init__(round, source)
        self.run.forks, self.guide, start = False, round.noise, self.start
        self.start = lambda run: self.next_choice(run, start(run))
        self.residuals: list[float] = []

    def next_choice(self, run: Run, pause: Pause) -> Pause:
        """Go on to a choice or the end, which is given as it would be in mode SAMPLES."""
        weight: Any = 0.0
        while pause[RESUME] and (site := site_of(pause)).kind != "sample":
            try:
                score = observed_weight(pause)
            except Exception as error:
                raise locate(error, site.position) from error
            if not -INF < score < INF:
                return dead(site, score)
            if pause[DISTRIBUTION] is not None and len(self.residuals) < MOST_RESIDUALS:
                self.residuals.append(residual_of(pause[DISTRIBUTION], pause[OBSERVED]))
            weight, pause = weight + score, pause[RESUME](run, pause, None)
        if pause[RESUME]:
            return self.resume, *pause[1:LOG_WEIGHT], weight, pause
        return *pause[:LOG_WEIGHT], weight + pause[LOG_WEIGHT], *pause[LOG_WEIGHT + 1 :]

    def resume(self, run: Run, pause: Pause, value: Value) -> Pause:
        return self.next_choice(run, pause[-1][RESUME](run, pause[-1], value))

    def rerun(self, kept: Choices) -> Proposed:
        self.residuals = []
        new, change = super().rerun(kept)
        if new is None:
            return None, -INF
        layouts = {key: x.used for key, (x, _) in new.choices.items() if key[2] is NOISE.family}
        return new._replace(simulation=Simulation(layouts, np.array(self.residuals))), change

    def worth(self, move: Any, old: Particle, new: Particle) -> float:
        """About the move's squared jump, of which the noise is the lesser part."""
        share = min(move.width, len(new.choices)) / (len(new.choices) or 1)
        jump = (share * (move.scale or (1.4 * move.blend) or 1)) ** 2 + move.blend**2 / 2
        return float(
            (0.5 + self.change_of_fit(old, new))
            * (jump + (0.01 if share else 0.05 if move.blend else 0.2))
        )

    def propose(self, old: Particle, move: Any) -> Proposed:
        if move.scale or (move.width and not move.blend):
            return super().propose(old, move)
        kept, layouts, reals = old.choices.copy(), self.guide.layouts, self.guide.reals
        if move.width and reals:
            if not all(map(kept.__contains__, reals)):
                return None, -INF
            log_ratio = self.guide.move_reals(kept, move.blend, self.source)
            new, change = self.rerun_blended(old, kept, move)
            is_reversible = new and all(map(new.choices.__contains__, reals))
            return new if is_reversible else None, change + log_ratio
        if move.blend:
            return self.rerun_blended(old, kept, move)
        if not layouts or (key := [*layouts][self.source.below(len(layouts))]) not in kept:
            return None, -INF
        kept[key] = nudged(kept[key][0], layouts[key], self.source), 0.0
        return self.rerun(kept)

    def rerun_stepped(self, old: Particle, kept: Choices, move: Any) -> Proposed:
        if move.blend:
            return self.rerun_blended(old, kept, move)
        if move.holds == "noise":
            return self.rerun(kept)
        if move.holds == "products":
            log_ratio = self.guide.rescale(old.choices, kept)
            new, change = self.rerun(kept) if log_ratio > -INF else (None, 0.0)
            return new if new and new.choices.keys() == kept.keys() else None, change + log_ratio
        draws = {key: KeptDraws(x) for key, (x, _) in kept.items() if key[2] is NOISE.family}
        again, _ = self.rerun(old.choices | {key: (x.recording, 0.0) for key, x in draws.items()})
        if not again or again.likelihood != old.likelihood:  # It has other randomness.
            return None, -INF
        new, change = self.rerun(kept | {key: (x.keeping, 0.0) for key, x in draws.items()})
        return new, change + sum(each.finish() for each in draws.values())

    def rerun_blended(self, old: Particle, kept: Choices, move: NoisyMove) -> Proposed:
        guide = self.guide
        log_ratio = guide.move(old.choices, kept, move.blend, self.source, move.guided)
        new, change = self.rerun(kept)
        if new is None or (move.guided and guide.covers(old.choices) != guide.covers(new.choices)):
            return None, -INF
        return new, change + log_ratio
