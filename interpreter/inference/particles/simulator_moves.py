"""The moves of a population whose runs choose a simulator's noise.

No one kind suits every simulator, so there are many, and each round makes most of those that went
furthest in the last.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import dist, log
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
from ..mcmc.noise_moves import TRADES, Edit, edited, nudged, traded
from ..traces.trace_snapshots import observed_weight
from .differential_evolution import DEChain, Move, Particle, Proposed, Round
from .kept_draws import KeptDraws
from .noise_guide import (
    MOST_RESIDUALS,
    Choices,
    NoiseGuide,
    Simulation,
    fit_guide,
    growth_of_one,
    residual_of,
)

_MOST_HELD = 0.3
_LENGTH_SPREAD = 0.1
"""A change by this share in the number of draws counts as a whole step."""


@dataclass(frozen=True)
class NoisyMove(Move):
    blend: float = 0
    """The size of its step in all the noise. With no width, zero changes a few draws."""
    guided: bool = False
    """Whether that step is about the `NoiseGuide`'s normal. With a width and no scale, the real
    choices take such a step too."""
    holds: Literal["noise", "draws", "products"] = "noise"
    """What stays when a choice steps alone. The products are of that choice and normal noise."""
    odds: float = 0
    """The odds of each uniform draw grow as this power of the choice that steps. That keeps the
    outcome of a test such as `random() < rate / (rate + others)`."""
    edit: Edit | None = None
    """What it does to a few neighbouring draws, if that is all that it changes."""
    span: float = 1
    """How many draws it edits or, below 1, what share of them."""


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
    *(NoisyMove(1, 0.6, holds="draws", odds=odds) for odds in (1, 1.4, -1)),
    NoisyMove(0, 0, 0),
    *(NoisyMove(0, 0, edit="redraw", span=span) for span in (1, 0.03, 0.1)),
    *(NoisyMove(0, 0, edit="blend", span=span) for span in (1, 0.1)),
    *(NoisyMove(0, 0, edit="reverse", span=span) for span in (2, 0.1)),
    *(NoisyMove(0, 0, edit="insert", span=span) for span in (1, 2, 4)),
    *(NoisyMove(0, 0, edit=edit, span=span) for edit in TRADES for span in (1, 0.1)),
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
        gains = gains**2  # There are many moves, and the poor ones would add up.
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
        """The squared jump in the choices, the residuals and the number of draws, and a little
        for the noise itself."""
        start, end = old.point(), new.point()
        jumps = [
            min(abs(end[key] - start[key]) / sd, 2) ** 2
            for key, sd in self.round.spreads.items()
            if sd and type(start.get(key)) is type(end.get(key)) in (float, int)
        ]
        before, after = old.simulation.residuals, new.simulation.residuals
        if len(before) == len(after) and before.any():
            distance = dist(before.tolist(), after.tolist())
            fit = min(2, self.round.target.power * distance * distance / len(after))
        else:
            fit = self.change_of_fit(old, new)
        counts = old.simulation.draws, new.simulation.draws
        growth = min(abs(counts[1] - counts[0]) / (_LENGTH_SPREAD * max(*counts, 1)), 1)
        is_redrawn = move.width and not (move.scale or move.blend)
        unseen = 0.005 + growth**2 + 0.1 * (is_redrawn + move.blend**2)
        # A trade shows in neither, but it changes what the draws say of the parameters.
        unseen += (0.15 if move.span == 1 else 0.4) * (move.edit in TRADES)
        return float(sum(jumps) / (len(jumps) or 1) + fit + unseen)

    def propose(self, old: Particle, move: Any) -> Proposed:
        if move.edit:
            return self.edit(old, move.edit, move.span)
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

    def edit(self, old: Particle, edit: Edit, span: float) -> Proposed:
        """Edit one stream, or all, at a place among the draws that this run has read."""
        source, layouts = self.source, self.guide.layouts
        streams = [(key, name) for key, layout in layouts.items() for name in layout]
        if not streams:
            return None, -INF
        key, name = streams[source.below(len(streams))]
        layout = layouts[key] if source.uniform() < 0.5 else {name: layouts[key][name]}
        if edit in TRADES:
            if not (others := [each for each in layouts[key] if each != name]):
                return None, -INF
            layout = {
                each: layouts[key][each] for each in (name, others[source.below(len(others))])
            }
        width = int(span) or max(round(span * layout[name]), 2)
        # A block may overhang the start, so that the first draws move as often as the others.
        first = 1 - width if edit in ("redraw", "blend", *TRADES) else 0
        if not (count := old.simulation.layouts.get(key, {}).get(name, 0)):
            return None, -INF
        if edit == "insert" and source.uniform() < 0.5:
            edit = "delete"
        at = first + source.below(count - first)
        apply = traded if edit in TRADES else edited
        noise = apply(old.choices[key][0], layout, edit, at, width, source)
        new, change = self.rerun(old.choices | {key: (noise, 0.0)})
        if not new or max(at, 0) >= (read := new.simulation.layouts.get(key, {}).get(name, 0)):
            return None, -INF
        return new, change + log((count - first) / (read - first))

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
        if move.odds:
            growth = growth_of_one(old.choices, kept)
            uniforms = {key: self.guide.layouts.get(key, {}).get("random", 0) for key in draws}
            if not (growth and any(uniforms.values())):
                return None, -INF
            for key, count in uniforms.items():
                draws[key].shift_log_odds(move.odds * log(growth), count)
        again, _ = self.rerun(old.choices | {key: (x.recording, 0.0) for key, x in draws.items()})
        if not again or again.likelihood != old.likelihood:  # It has other randomness.
            return None, -INF
        new, change = self.rerun(kept | {key: (x.keeping, 0.0) for key, x in draws.items()})
        return new, change + sum(each.finish(self.source) for each in draws.values())

    def rerun_blended(self, old: Particle, kept: Choices, move: NoisyMove) -> Proposed:
        guide = self.guide
        log_ratio = guide.move(old.choices, kept, move.blend, self.source, move.guided)
        new, change = self.rerun(kept)
        if new is None or (move.guided and guide.covers(old.choices) != guide.covers(new.choices)):
            return None, -INF
        return new, change + log_ratio
