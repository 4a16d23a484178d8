"""MH moves for a population, as pieces of work that any process can do.

A particle here is plain data, its choices by key, so that it can travel; a move runs the program
again from the start, and may change many choices at once. As in a chain, a choice keeps its value
when its address and family match. Randomness outside the trace is drawn afresh by each move, and a
particle keeps the weight it got, so a noisy simulator is right too (Andrieu and Roberts, 2009).

Steps are multiples of the difference between two members of the population (ter Braak and Vrugt,
2008), and so have its scale, its correlations and the distances between its modes. A simulator's
noise moves with such a step, or alone, as `noise_guide.py` says.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import copysign, exp, log, sqrt
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.distributions.base import SCALARS
from ....stdlib.noise.streams import NOISE
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value, Vector
from ....stdlib.weights import resample_list
from ...compiler.query_compiler import Model
from ...runtime.error_positions import locate
from ...runtime.pauses import HISTORY, OBSERVED, RESULT, Mode, Pause, dead, site_of
from ...syntax.core_tree import Site
from ..mcmc.noise_moves import nudged
from ..traces.runner import Runner
from ..traces.trace_snapshots import observed_weight
from .kept_draws import KeptDraws
from .noise_guide import MOST_RESIDUALS, NoiseGuide, Simulation, residual_of

_FEATURES = 8
_MOST_HELD = 0.3
NUMBERS, DRAWS, PRODUCTS = range(3)
"""What stays of a simulator when a choice steps: its noise, its drawn values, or the products
of that choice and its normal noise."""
_TINY = 1e-300
"""Below it, a float may stand for all the mass beyond the floats."""

Key = tuple[Any, int, Any]
"""A choice's address, occurrence and family."""
Point = dict[Key, Any]
"""The values of a run that can take steps: numbers, and arrays for vectors of floats."""


class Particle(NamedTuple):
    choices: dict[Key, tuple[Value, Any]]
    """Each choice's value and log density."""
    likelihood: Any
    distance: float
    end: Pause
    simulation: Simulation | None = None

    def point(self) -> Point:
        point: Point = {}
        for key, (value, _) in self.choices.items():
            if type(value) is float or (key[2] in SCALARS and key[2].kind is int):
                point[key] = value
            elif type(value) is Vector and value and all(type(each) is float for each in value):
                point[key] = np.array(list(value))
        return point

    def features(self) -> list[float]:
        """Its fit and its first few choices, as numbers by which to judge mixing."""
        values = [value for value, _ in islice(self.choices.values(), _FEATURES)]
        numbers = [float(each) if type(each) in (float, int, bool) else 0.0 for each in values]
        if self.simulation:
            residuals = self.simulation.residuals
            spaced = residuals[:: len(residuals) // _FEATURES + 1].clip(-1e8, 1e8)
            numbers = [*numbers, *np.nan_to_num(spaced).tolist()][:_FEATURES]
        return [float(self.likelihood), *numbers, *[0.0] * (_FEATURES - len(numbers))]


class TemperedTarget(NamedTuple):
    """The prior, times a power of the likelihood, within a tolerance of the data."""

    power: float
    tolerance: float = INF

    def weigh(self, particle: Particle) -> Any:
        """Point masses count in full at any power."""
        if particle.distance > self.tolerance:
            return -INF
        return particle.likelihood + (self.power - 1) * float(particle.likelihood)


class Move(NamedTuple):
    width: float
    """How many neighbouring choices it changes."""
    scale: float
    """Its step, as a multiple of a difference in the population. Zero draws from the prior."""
    blend: float = 0
    """The size of its step in a simulator's noise. With no width, zero changes a few draws."""
    guided: bool = False
    """Whether that step is about the `NoiseGuide`'s normal. With a width and no scale, the real
    choices take such a step too."""
    carries: int = NUMBERS


MOVES = (
    *(Move(width, 0) for width in (1, 2, INF)),
    *(Move(width, scale) for width in (1, 2, INF) for scale in (1, 0.3, 0.06, 0.01)),
)
NOISY_MOVES = (
    *(Move(width, 0) for width in (1, INF)),
    *(Move(width, scale) for width in (1, INF) for scale in (1, 0.3, 0.04)),
    *(Move(width, scale, carries=DRAWS) for width in (1, INF) for scale in (1, 0.2)),
    Move(1, 1, carries=PRODUCTS),
    *(Move(INF, scale, blend) for scale, blend in ((1, 1), (0.3, 1), (0.3, 0.3), (0.1, 0.1))),
    *(Move(INF, scale, blend, True) for scale, blend in ((1, 1), (1, 0.6), (0.5, 0.25))),
    *(Move(INF, size, size, True) for size in (0.1, 0.02)),
    *(Move(INF, 0, blend, True) for blend in (1, 0.9, 0.5, 0.2)),
    *(Move(0, 0, blend, True) for blend in (1, 0.5, 0.2, 0.05)),
    Move(0, 0, 0),
)


def shares_of(moves: Sequence[Move], gains: Any) -> tuple[float, ...]:
    """How often to make each move, given its mean gain. Where other choices move freely with the
    noise held, only a change of noise can show that they should range further."""
    shares = gains / gains.sum()
    is_held = np.array([move.width > 0 and not move.blend for move in moves])
    if not is_held.all() and (held := shares[is_held].sum()) > _MOST_HELD:
        shares *= np.where(is_held, _MOST_HELD / held, (1 - _MOST_HELD) / (1 - held))
    return tuple((0.85 * shares + 0.15 / len(moves)).tolist())


class Piece(NamedTuple):
    """So many runs: a chain's steps from `start`, or without one, draws from the prior."""

    seed: np.random.SeedSequence
    length: int
    start: Particle | None = None


@dataclass
class Outcome:
    tries: list[int]
    gains: list[float]
    particles: list[Particle] = field(default_factory=list)
    calls: int = 0
    """The runs that got past their choices."""
    accepted: int = 0
    failure: Site | None = None


@dataclass(frozen=True)
class Round:
    """What the pieces of a round share. Calling it does one, and depends on nothing else."""

    model: Model
    distance: Callable[[Value], float] | None
    target: TemperedTarget = TemperedTarget(0)  # noqa: RUF009
    guides: tuple[Point, ...] = ()
    spreads: dict[Key, float] = field(default_factory=dict)
    shares: tuple[float, ...] = ()
    """How often each move is made. At first they are all alike."""
    scales: frozenset[Key] = frozenset()
    """The positive numbers that span orders of magnitude, which also step by ratios."""
    noise: NoiseGuide = NoiseGuide()  # noqa: RUF009

    @property
    def moves(self) -> tuple[Move, ...]:
        return NOISY_MOVES if self.model.has_noise else MOVES

    def __call__(self, piece: Piece) -> Outcome:
        explorer = DEChain(self, Source(piece.seed))
        with explorer.running():
            if piece.start is None:
                drawn = (explorer.rerun({})[0] for _ in range(piece.length))
                explorer.outcome.particles += filter(None, drawn)
            else:
                explorer.walk(piece.start, piece.length)
        return explorer.outcome


class DEChain(Runner):
    records = False

    def __init__(self, round: Round, source: Source) -> None:
        super().__init__(round.model, source, Mode.BOTH if round.model.has_noise else Mode.SAMPLES)
        self.run.forks = False
        self.round = round
        self.outcome = Outcome([0] * len(round.moves), [0.0] * len(round.moves))
        self.keys: dict[Key, Key] = {}

    def rerun(self, kept: dict[Key, tuple[Value, Any]]) -> tuple[Particle | None, Any]:
        """A run that takes the values given, unless it has no weight, and the change in their log
        densities from those given."""
        run, occurrences, choices = self.run, {}, {}  # type: ignore[var-annotated]
        pause = self.start(run)
        likelihood, log_prior, change, history = pause[3], 0.0, 0.0, []
        residuals: list[float] | None = [] if self.model.has_noise else None
        while pause[0]:
            if residuals is not None and site_of(pause).kind != "sample":
                pause, score = self.observe(pause, residuals)
                likelihood += score + pause[3]
                continue
            address, distribution = pause[1], pause[2]
            occurrences[address] = occurrence = occurrences.get(address, -1) + 1
            old = kept.get(key := (address, occurrence, family := distribution.family))
            value = old[0] if old else distribution.sample(self.source)
            if not (score := distribution.score(value)) > -INF:
                return None, -INF
            if old:
                change += score - old[1]
            if family is not None:
                choices[self.keys.setdefault(key, key)] = value, score
            log_prior += score
            history.append(value)
            pause = pause[0](run, pause, value)
            likelihood += pause[3]
        self.outcome.calls += 1
        if likelihood == -INF:
            self.outcome.failure = pause[RESULT]
            return None, -INF
        distance = self.round.distance(self.result(pause)) if self.round.distance else 0.0
        end = *pause[:HISTORY], history, log_prior + likelihood
        if residuals is None:
            return Particle(choices, likelihood, distance, end), change
        layouts = {key: x.used for key, (x, _) in choices.items() if key[2] is NOISE.family}
        simulation = Simulation(layouts, np.array(residuals))
        return Particle(choices, likelihood, distance, end, simulation), change

    def observe(self, pause: Pause, residuals: list[float]) -> tuple[Pause, Any]:
        """The next pause after an observe or factor, and its score. Its residual is noted."""
        try:
            score = observed_weight(pause)
        except Exception as error:
            raise locate(error, site_of(pause).position) from error
        if not -INF < score < INF:
            return dead(site_of(pause), score), 0.0
        if pause[2] is not None and len(residuals) < MOST_RESIDUALS:
            residuals.append(residual_of(pause[2], pause[OBSERVED]))
        return pause[0](self.run, pause, None), score

    def walk(self, particle: Particle, steps: int) -> None:
        outcome, target, moves = self.outcome, self.round.target, self.round.moves
        shares = self.round.shares or (1.0,) * len(moves)
        for _ in range(steps):
            move = moves[kind := resample_list(shares, 1, self.source.uniform())[0]]
            is_plain = move.width and not move.blend
            propose = self.step if move.scale else self.redraw if is_plain else self.move_noise
            new, log_ratio = propose(particle, move)
            outcome.tries[kind] += 1
            if new:
                gain = target.weigh(new) - target.weigh(particle)
                if log_ratio + gain > log(self.source.uniform()):
                    outcome.accepted += 1
                    outcome.gains[kind] += self.worth(move, particle, new)
                    particle = new
            outcome.particles.append(particle)

    def worth(self, move: Move, old: Particle, new: Particle) -> float:
        """How much an accepted move did: by how well the run fits, and a little by its size."""
        target = self.round.target
        fit = target.power * abs(float(new.likelihood) - float(old.likelihood))
        if 0 < target.tolerance < INF:
            fit += abs(new.distance - old.distance) / target.tolerance
        size = min(move.scale or 1, 1) * min(move.width, len(new.choices)) / (len(new.choices) or 1)
        if new.simulation:  # Its squared jump, of which the noise is the lesser part.
            jump = (
                2 * move.blend**2 * (move.width > 0) if move.blend and not move.scale else size**2
            )
            return (0.5 + min(fit, 1)) * (jump + move.blend**2 / 2 + 0.01 + 0.04 * (not move.width))
        return (min(fit, 1) + 0.2) * sqrt(size) + 0.2 * min(fit, 1)

    def redraw(self, old: Particle, move: Move) -> tuple[Particle | None, Any]:
        if move.width == INF or not old.choices:
            new, _ = self.rerun({})
            # A run with no choices can only be left, and so only be reached, by this move.
            return (new, 0.0) if move.width == INF or not (new and new.choices) else (None, 0.0)
        keys = list(old.choices)
        first = self.source.below(len(keys))
        block = keys[first : first + int(move.width)]
        kept = old.choices.copy()
        for key in block:
            del kept[key]
        new, change = self.rerun(kept)
        if new is None or block[0] not in new.choices:
            return None, -INF
        # The way back must redraw the same block.
        after = list(new.choices)
        first = after.index(block[0])
        if after[first : first + int(move.width)] != block:
            return None, -INF
        return new, change + log(len(keys) / len(after))

    def step(self, old: Particle, move: Move) -> tuple[Particle | None, Any]:
        """The step is drawn without looking at the particle, so its reverse is as likely."""
        source, guides = self.source, self.round.guides
        pair = source.below(len(guides)), source.below(len(guides))
        one, other = guides[min(pair)], guides[max(pair)]
        keys = [key for key in one if key in other]
        if move.width < len(keys):
            first = source.below(len(keys))
            keys = keys[first : first + int(move.width)]
        kept, factor = old.choices.copy(), move.scale * source.normal()
        if not (present := [key for key in keys if key in kept]):
            return None, -INF
        if move.scale == 1 and source.uniform() < 0.3:
            factor = copysign(1, factor)  # From one mode to the same place in another.
        scales, log_jacobian = self.round.scales, 0.0
        by_ratios = bool(scales) and source.uniform() < 0.7
        for key in present:
            value, score = kept[key]
            if by_ratios and key in scales:
                step = factor * (log(one[key]) - log(other[key])) + move.scale * source.normal()
                if abs(step) > 700 or min(value, value * exp(step)) < _TINY:
                    return None, -INF
                kept[key], log_jacobian = (value * exp(step), score), log_jacobian + step
                continue
            step = factor * (one[key] - other[key])
            if type(step) is np.ndarray:
                kept[key] = Vector(tuple((step + list(value)).tolist())), score
                continue
            step += 0.2 * move.scale * self.round.spreads[key] * source.normal()
            if type(value) is int:
                step = round(step) or (1 if source.uniform() < 0.5 else -1)
            kept[key] = value + step, score
        new, change = self.rerun_with_noise(old, kept, move)
        if new is None or present != [key for key in keys if key in new.choices]:
            return None, -INF
        return new, change + log_jacobian

    def move_noise(self, old: Particle, move: Move) -> tuple[Particle | None, Any]:
        kept, layouts = old.choices.copy(), self.round.noise.layouts
        if move.width and (reals := self.round.noise.reals):
            if not all(map(kept.__contains__, reals)):
                return None, -INF
            log_ratio = self.round.noise.move_reals(kept, move.blend, self.source)
            new, change = self.rerun_blended(old, kept, move)
            is_reversible = new and all(map(new.choices.__contains__, reals))
            return new if is_reversible else None, change + log_ratio
        if move.blend:
            return self.rerun_blended(old, kept, move)
        if not layouts or (key := [*layouts][self.source.below(len(layouts))]) not in kept:
            return None, -INF
        kept[key] = nudged(kept[key][0], layouts[key], self.source), 0.0
        return self.rerun(kept)

    def rerun_with_noise(
        self, old: Particle, kept: dict[Key, tuple[Value, Any]], move: Move
    ) -> tuple[Particle | None, Any]:
        """Run with some choices stepped, and with what the move does to the noise."""
        if move.blend:
            return self.rerun_blended(old, kept, move)
        if move.carries == PRODUCTS:
            log_ratio = self.round.noise.rescale(old.choices, kept)
            new, change = self.rerun(kept) if log_ratio > -INF else (None, 0.0)
            return new if new and new.choices.keys() == kept.keys() else None, change + log_ratio
        if move.carries == NUMBERS:
            return self.rerun(kept)
        draws = {key: KeptDraws(x) for key, (x, _) in kept.items() if key[2] is NOISE.family}
        again, _ = self.rerun(old.choices | {key: (x.recording, 0.0) for key, x in draws.items()})
        if not again or again.likelihood != old.likelihood:  # It has other randomness.
            return None, -INF
        new, change = self.rerun(kept | {key: (x.keeping, 0.0) for key, x in draws.items()})
        return new, change + sum(each.finish() for each in draws.values())

    def rerun_blended(
        self, old: Particle, kept: dict[Key, tuple[Value, Any]], move: Move
    ) -> tuple[Particle | None, Any]:
        guide = self.round.noise
        log_ratio = guide.move(old.choices, kept, move.blend, self.source, move.guided)
        new, change = self.rerun(kept)
        if new is None or (move.guided and guide.covers(old.choices) != guide.covers(new.choices)):
            return None, -INF
        return new, change + log_ratio
