"""MH moves for a population, as pieces of work that any process can do.

A particle here is plain data, its choices by key, so that it can travel; a move runs the program
again from the start, and may change many choices at once. As in a chain, a choice keeps its value
when its address and family match. Randomness outside the trace is drawn afresh by each move, and a
particle keeps the weight it got, so a noisy simulator is right too (Andrieu and Roberts, 2009).

Steps are multiples of the difference between two members of the population (ter Braak and Vrugt,
2008), and so have its scale, its correlations and the distances between its modes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from math import copysign, exp, log, sqrt
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ....stdlib.distributions.base import SCALARS
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value, Vector
from ....stdlib.weights import resample_list
from ...compiler.query_compiler import Model
from ...runtime.pauses import HISTORY, RESULT, Mode, Pause
from ...syntax.core_tree import Site
from ..traces.runner import Runner

_FEATURES = 8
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
    simulation: Any = None
    """Its `Simulation`, if it has a simulator's noise."""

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


Proposed = tuple[Particle | None, Any]
"""A new run, unless it has no weight, and its log ratio but for the likelihood."""


class TemperedTarget(NamedTuple):
    """The prior, times a power of the likelihood, within a tolerance of the data."""

    power: float
    tolerance: float = INF

    def weigh(self, particle: Particle) -> Any:
        """Point masses count in full at any power."""
        if particle.distance > self.tolerance:
            return -INF
        return particle.likelihood + (self.power - 1) * float(particle.likelihood)


@dataclass(frozen=True)
class Move:
    width: float
    """How many neighbouring choices it changes."""
    scale: float
    """Its step, as a multiple of a difference in the population. Zero draws from the prior."""


MOVES = (
    *(Move(width, 0) for width in (1, 2, INF)),
    *(Move(width, scale) for width in (1, 2, INF) for scale in (1, 0.3, 0.06, 0.01)),
)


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

    moves: ClassVar[Sequence[Move]] = MOVES
    model: Model
    distance: Callable[[Value], float] | None
    target: TemperedTarget = TemperedTarget(0)  # noqa: RUF009
    guides: tuple[Point, ...] = ()
    spreads: dict[Key, float] = field(default_factory=dict)
    shares: tuple[float, ...] = ()
    """How often each move is made. At first they are all alike."""
    scales: frozenset[Key] = frozenset()
    """The positive numbers that span orders of magnitude, which also step by ratios."""

    def new_chain(self, source: Source) -> DEChain:
        return DEChain(self, source)

    def fitted_to(self, population: Sequence[Particle]) -> Round:
        """The round with whatever else its moves learn from a population."""
        return self

    def with_shares(self, gains: Any) -> Round:
        """The round in which each move is made about as often as its mean gain deserves."""
        return replace(
            self, shares=tuple((0.85 * gains / gains.sum() + 0.15 / len(gains)).tolist())
        )

    def __call__(self, piece: Piece) -> Outcome:
        explorer = self.new_chain(Source(piece.seed))
        with explorer.running():
            if piece.start is None:
                drawn = (explorer.rerun({})[0] for _ in range(piece.length))
                explorer.outcome.particles += filter(None, drawn)
            else:
                explorer.walk(piece.start, piece.length)
        return explorer.outcome


class DEChain(Runner):
    records = False
    mode = Mode.SAMPLES

    def __init__(self, round: Round, source: Source) -> None:
        super().__init__(round.model, source, self.mode)
        self.round = round
        self.outcome = Outcome([0] * len(round.moves), [0.0] * len(round.moves))
        self.keys: dict[Key, Key] = {}

    def rerun(self, kept: dict[Key, tuple[Value, Any]]) -> Proposed:
        """A run that takes the values given, unless it has no weight, and the change in their log
        densities from those given."""
        run, occurrences, choices = self.run, {}, {}  # type: ignore[var-annotated]
        pause = self.start(run)
        likelihood, log_prior, change, history = pause[3], 0.0, 0.0, []
        while pause[0]:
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
        return Particle(choices, likelihood, distance, end), change

    def walk(self, particle: Particle, steps: int) -> None:
        outcome, target, moves = self.outcome, self.round.target, self.round.moves
        shares = self.round.shares or (1.0,) * len(moves)
        for _ in range(steps):
            move = moves[kind := resample_list(shares, 1, self.source.uniform())[0]]
            new, log_ratio = self.propose(particle, move)
            outcome.tries[kind] += 1
            if new:
                gain = target.weigh(new) - target.weigh(particle)
                if log_ratio + gain > log(self.source.uniform()):
                    outcome.accepted += 1
                    outcome.gains[kind] += self.worth(move, particle, new)
                    particle = new
            outcome.particles.append(particle)

    def propose(self, old: Particle, move: Move) -> Proposed:
        return (self.step if move.scale else self.redraw)(old, move)

    def change_of_fit(self, old: Particle, new: Particle) -> float:
        target = self.round.target
        fit = target.power * abs(float(new.likelihood) - float(old.likelihood))
        if 0 < target.tolerance < INF:
            fit += abs(new.distance - old.distance) / target.tolerance
        return min(fit, 1)

    def worth(self, move: Move, old: Particle, new: Particle) -> float:
        """How much an accepted move did: by how well the run fits, and a little by its size."""
        fit = self.change_of_fit(old, new)
        size = min(move.scale or 1, 1) * min(move.width, len(new.choices)) / (len(new.choices) or 1)
        return (fit + 0.2) * sqrt(size) + 0.2 * fit

    def redraw(self, old: Particle, move: Move) -> Proposed:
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

    def step(self, old: Particle, move: Move) -> Proposed:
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
        new, change = self.rerun_stepped(old, kept, move)
        if new is None or present != [key for key in keys if key in new.choices]:
            return None, -INF
        return new, change + log_jacobian

    def rerun_stepped(
        self, old: Particle, kept: dict[Key, tuple[Value, Any]], move: Move
    ) -> Proposed:
        return self.rerun(kept)
