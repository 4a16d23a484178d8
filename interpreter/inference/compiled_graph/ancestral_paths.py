"""The choices that a population has made, of which only the ancestors' are held for long."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...llvm import Floats, Ints

_UNPRUNED = 1 << 21
_MOST_NUMBERS = 1 << 26


@dataclass
class _Generation:
    parents: Ints
    """For each of its particles, the place of its parent in the generation before."""
    choices: list[tuple[int, Floats]] = field(default_factory=list)
    """Each choice's place in a kept row, and its value for each particle."""


class AncestralPaths:
    """Resampling leaves few distinct ancestors, so what is held grows only slowly with the length
    of the program (Jacob, Murray and Rubenthaler, 2015). Where it does not, they are `lost`."""

    def __init__(self, size: int, width: int) -> None:
        self.size, self.width = size, width
        self.generations = [_Generation(np.arange(size))]
        self.held, self.room = 0, _UNPRUNED
        self.lost = False

    def add(self, place: int, values: Floats) -> None:
        if not self.lost:
            self.generations[-1].choices.append((place, values[: self.size].copy()))
            self.held += self.size
            if self.held > _MOST_NUMBERS:
                self.lost, self.generations = True, []

    def descend(self, parents: Ints) -> None:
        """Begin a generation, whose `parents` are in rising order."""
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

    def rows(self, particles: Ints) -> Floats:
        """All the choices of some present particles."""
        found = np.zeros((self.width, len(particles)))
        for generation in reversed(self.generations):
            for place, values in generation.choices:
                values.take(particles, out=found[place], mode="clip")
            particles = generation.parents[particles]
        return found.T
