"""A population's choices in arrays, by generation. Those of extinct lineages are pruned."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

_UNPRUNED = 1 << 21
_MOST_NUMBERS = 1 << 26


@dataclass
class _Generation:
    parents: NDArray[np.intp]
    """For each of its particles, the place of its parent in the generation before."""
    choices: list[tuple[int, NDArray[Any]]] = field(default_factory=list)
    """Each choice's label, and its value for each particle."""


class AncestralPaths:
    """Resampling leaves few distinct ancestors, so what is held grows only slowly with the length
    of the program (Jacob, Murray and Rubenthaler, 2015). Past a limit, all is `lost`."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.generations = [_Generation(np.arange(size))]
        self.held, self.room = 0, _UNPRUNED
        self.lost = False

    def add(self, label: int, values: NDArray[Any]) -> None:
        if not self.lost:
            self.generations[-1].choices.append((label, values[: self.size].copy()))
            self.held += self.size
            if self.held > _MOST_NUMBERS:
                self.lost, self.generations = True, []

    def descend(self, parents: NDArray[np.intp]) -> None:
        """Begin a generation. Pruning merges only equal `parents` that are neighbours."""
        if self.lost:
            return
        self.generations.append(_Generation(parents))
        self.held += self.size
        if self.held > self.room:
            self._prune()

    def _prune(self) -> None:
        self.held, later = 0, self.generations[-1]
        for generation in self.generations[-2::-1]:
            first = np.append(True, later.parents[1:] != later.parents[:-1])
            living = later.parents[first]
            if len(living) < len(generation.parents):
                later.parents = first.cumsum() - 1
                generation.parents = generation.parents[living]
                generation.choices = [(at, values[living]) for at, values in generation.choices]
            self.held += len(living) * (1 + len(generation.choices))
            later = generation
        self.room = min(2 * self.held + _UNPRUNED, (self.held + _MOST_NUMBERS) // 2)

    def columns(self, particles: NDArray[np.intp]) -> Iterator[tuple[int, NDArray[Any]]]:
        """Each choice's label and its values for some present particles, latest first."""
        for generation in reversed(self.generations):
            for label, values in reversed(generation.choices):
                yield label, values.take(particles)
            particles = generation.parents.take(particles)
