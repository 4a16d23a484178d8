"""Moves of one choice, and joint moves of several continuous choices within one structure."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Set
from itertools import compress
from math import exp, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....stdlib.distributions.array_family import ArrayFamily
from ....stdlib.matrix.arrays import floats, frozen
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import Value, Vector
from ...runtime.pauses import ADDRESS, DISTRIBUTION
from ..mcmc.step_sizes import adapted_step_size, whole_step
from ..mcmc.trace_mh import RMH
from .chain import Chain, Entry, Execution, form_of, with_value

Position = list[float]

WALK_SHARE = 0.75
JOINT_ACCEPTANCE = 0.3
_LONGEST_LOG_STEP = 30.0


def can_walk(entry: Entry) -> bool:
    distribution = entry[0][DISTRIBUTION]
    if isinstance(distribution, ArrayFamily):
        return distribution.proper and not distribution.discrete
    return RMH.can_step(distribution, entry[1], entry[2])


def is_positive(entry: Entry) -> bool:
    """Whether a choice is continuous and may be any positive number, so that its log can walk."""
    return type(entry[1]) is float and entry[0][DISTRIBUTION].bounds() == (0, INF)


class StepSizes:
    """Random-walk steps, with a size for each key."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.sizes: dict[Any, tuple[float, int]] = {}

    def propose(self, key: Any, entry: Entry) -> tuple[Value, float]:
        """A value near an entry's, and the log Jacobian of the step."""
        normal, value = self.source.normal, entry[1]
        # The choices that share a key differ in scale, so steps do too.
        step = self.sizes.get(key, (1.0, 0))[0] * exp(0.5 * normal()) * normal()
        if type(value) is int:
            return value + whole_step(step), 0.0
        if type(value) is not float:
            # The gap between two draws is symmetric, and keeps a sum of 1 or a symmetric matrix.
            one, other = (entry[0][DISTRIBUTION].sample(self.source) for _ in range(2))
            moved = floats(value) + step * (floats(one) - floats(other))
            return Vector(tuple(moved.tolist())) if moved.ndim == 1 else frozen(moved), 0.0
        if is_positive(entry):
            step = max(min(step, _LONGEST_LOG_STEP), -_LONGEST_LOG_STEP)
            return value * exp(step), step
        return value + step, 0.0

    def adapt(self, key: Any, moved: bool) -> None:
        size, tries = self.sizes.get(key, (1.0, 0))
        self.sizes[key] = adapted_step_size(size, moved, tries), tries + 1


class SingleSite:
    """Redraws or steps one choice, picked uniformly from those whose forms are not `left` alone."""

    def __init__(self, chain: Chain, left: Set[Any] = frozenset()) -> None:
        self.chain, self.left = chain, left
        self.steps = StepSizes(chain.source)

    def places(self, execution: Execution) -> Sequence[int]:
        if not self.left:
            return range(len(execution.choices))
        choices = enumerate(execution.choices)
        return [at for at, choice in choices if form_of(choice[0]) not in self.left]

    def __call__(self) -> bool:
        chain, source = self.chain, self.chain.source
        if not (places := self.places(chain.current)):
            return False
        index = places[source.below(len(places))]
        pause, old, *_ = entry = chain.current.choices[index]
        distribution, form, jacobian = pause[DISTRIBUTION], form_of(pause), 0.0
        free = pause[ADDRESS] not in chain.collapsed
        edited: Entry | None = None
        if walks := free and can_walk(entry) and source.uniform() < WALK_SHARE:
            value, jacobian = self.steps.propose(form, entry)
            edited = with_value(entry, value)
        elif distribution.discrete and distribution.family is not None:
            if (value := distribution.sample(source)) is old:
                return False
            edited = pause, value, distribution.score(value), 0.0
        queues = chain.current.queues(index)
        queues[pause[ADDRESS]][0] = edited
        moved = False
        if proposed := chain.replay(index, queues):
            selection = log(len(places) / len(self.places(proposed)))
            moved = chain.consider(proposed, jacobian + selection)
        if walks and chain.adapting:
            self.steps.adapt(form, moved)
        return moved


class JointWalk:
    """Steps a block of floats together, with a shape learnt by robust adaptive Metropolis (Vihola,
    2012). `blocks` gives the indexes of each block in a run, from its addresses alone."""

    def __init__(
        self, chain: Chain, blocks: Callable[[Execution], list[list[int]]], example: list[Entry]
    ) -> None:
        self.chain, self.blocks = chain, blocks
        self.families = [entry[0][DISTRIBUTION].family for entry in example]
        self.logged = [*map(is_positive, example)]
        self.shape = 0.3 * np.eye(len(example))
        self.tries = 0
        self._marginals: dict[tuple[int, ...], tuple[Any, Any, float]] = {}

    def marginal_shape(self, axes: tuple[int, ...]) -> tuple[Any, Any, float]:
        """A square root of a step's covariance on some axes, its inverse and log volume."""
        if axes not in self._marginals:
            rows = self.shape[[*axes]]
            factor = np.linalg.qr(rows.T).R.T
            inverse, log_volume = np.linalg.inv(factor), float(np.linalg.slogdet(factor)[1])
            self._marginals[axes] = factor.tolist(), inverse.tolist(), log_volume
        return self._marginals[axes]

    def position(self, block: Sequence[Entry]) -> Position | None:
        """A block's values on the scale on which they walk, if it is like the example."""
        if len(block) != len(self.logged):
            return None
        position = []
        for (pause, value, _, _), family, logged in zip(
            block, self.families, self.logged, strict=True
        ):
            if type(value) is not float or pause[2].family != family or (logged and value <= 0):
                return None
            position.append(log(value) if logged else value)
        return position

    def values(self, position: Position) -> list[float]:
        pairs = zip(position, self.logged, strict=True)
        return [exp(min(x, 700.0)) if logged else x for x, logged in pairs]

    def log_jacobian(self, position: Position) -> float:
        return sum(compress(position, self.logged))

    def noise(self) -> NDArray[np.float64]:
        return np.array([self.chain.source.normal() for _ in self.logged])

    def __call__(self) -> bool:
        chain, current = self.chain, self.chain.current
        if not (blocks := self.blocks(current)):
            return False
        block = blocks[chain.source.below(len(blocks))]
        if (position := self.position([current.choices[at] for at in block])) is None:
            return False
        step = self.shape @ (noise := self.noise())
        proposed = replay_with(chain, block, self.values((step + position).tolist()))
        moved = chain.consider(proposed, self.log_jacobian(step.tolist()))
        if chain.adapting:
            self._adapt(noise, moved)
        return moved

    def _adapt(self, noise: NDArray[np.float64], moved: bool) -> None:
        self.tries += 1
        self._marginals.clear()
        rate = min(1.0, 2 * len(noise) * self.tries ** (-2 / 3))
        stretch = (1 + rate * (moved - JOINT_ACCEPTANCE)) ** 0.5 - 1
        self.shape += stretch / (noise @ noise) * np.outer(self.shape @ noise, noise)


def replay_with(chain: Chain, places: Sequence[int], values: Sequence[Value]) -> Execution | None:
    """The present run with other values at some indexes, or None if its structure changes."""
    current, edited, first = chain.current, chain.current.choices.copy(), min(places)
    for at, value in zip(places, values, strict=True):
        edited[at] = with_value(edited[at], value)
    proposed = chain.replay(first, current._replace(choices=edited).queues(first))
    same = proposed and not proposed.drawn and _addresses(proposed) == _addresses(current)
    return proposed if same else None


def _addresses(execution: Execution) -> list[Any]:
    return [choice[0][1] for choice in execution.choices]
