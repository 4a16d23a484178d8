"""The live values of many particles, resampled lazily.

Resampling copies nothing at first. It ends a generation, and notes who descends from whom. A row
is gathered only when it is next read, so a path that is kept for the result is traced back once.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ...llvm import Floats, Ints, jit
from .smc_segment_code import BLOCK


class Generation:
    """`ancestors` gives, for each particle of a `later` generation, its ancestor in this one."""

    __slots__ = ("ancestors", "earlier", "later", "rows")
    ancestors: Ints

    def __init__(self) -> None:
        self.rows = 0
        self.later: Generation | None = None
        self.earlier: set[Generation] = set()

    def skip(self) -> None:
        """Point past the next generation."""
        skipped = self.later
        assert skipped and skipped.later
        self.ancestors = self.ancestors.take(skipped.ancestors, mode="clip")
        skipped.earlier.remove(self)
        self.later = skipped.later
        self.later.earlier.add(self)

    def lineage(self) -> Ints:
        """Each present particle's ancestor in this generation."""
        path = [self]
        while (later := path[-1].later) and later.later:
            path.append(later)
        for generation in reversed(path[:-1]):
            generation.skip()
        return self.ancestors

    def release(self) -> None:
        """One of its rows is gone. With the last, the generation goes too."""
        self.rows -= 1
        if self.rows == 0 and self.later:
            for generation in [*self.earlier]:
                generation.skip()
            self.later.earlier.remove(self)


class ParticleStore:
    """`addresses` has one for each entry. An entry that is not live points at another's row."""

    def __init__(self, size: int, entries: int) -> None:
        self.size = size
        self.padded = -(-size // BLOCK) * BLOCK
        self.rows: dict[int, tuple[Floats, int, Generation]] = {}
        self._free: list[tuple[Floats, int]] = []
        self.present = self.roots = Generation()
        self.roots.rows += 1
        self._blank, address = self._fresh()
        self.addresses = np.full(entries, address)

    def _fresh(self) -> tuple[Floats, int]:
        if self._free:
            return self._free.pop()
        row = np.zeros(self.padded)
        return row, row.ctypes.data

    def _place(self, entry: int, row: Floats, address: int) -> None:
        self.rows[entry] = row, address, self.present
        self.addresses[entry] = address
        self.present.rows += 1

    def add(self, entries: Iterable[int]) -> None:
        for entry in entries:
            self._place(entry, *self._fresh())

    def drop(self, entries: Iterable[int]) -> None:
        for entry in entries:
            row, address, generation = self.rows.pop(entry)
            self._free.append((row, address))
            generation.release()

    def update(self, entries: Iterable[int]) -> None:
        """Bring some rows into the present generation. An entry may not be live yet."""
        for entry in entries:
            if (found := self.rows.get(entry)) and found[2] is not self.present:
                row, address = self._fresh()
                found[0].take(found[2].lineage(), out=row, mode="clip")
                self.drop([entry])
                self._place(entry, row, address)

    def renew(self, entry: int) -> None:
        """Say that a row has been filled in for the present generation."""
        row, address, generation = self.rows[entry]
        self._place(entry, row, address)
        generation.release()

    def __getitem__(self, entry: int) -> Floats:
        self.update([entry])
        return self.rows[entry][0]

    def particle(self, place: int) -> Floats:
        """One particle's numbers, of those rows that are up to date."""
        numbers = np.zeros(len(self.addresses))
        for entry, (row, _, _) in self.rows.items():
            numbers[entry] = row[place]
        return numbers

    def resample(self, ancestors: Ints) -> None:
        """Begin a generation, given a padded row of ancestors."""
        past, self.present = self.present, Generation()
        past.ancestors, past.later = ancestors, self.present
        self.present.earlier.add(past)

    def root_ancestors(self) -> Ints:
        """The first particle from which each descends."""
        if self.roots is self.present:
            return np.arange(self.size)
        return self.roots.lineage()[: self.size]


def systematic_ancestors(shares: Floats, size: int, total: float, offset: float) -> Ints:
    """Systematic resampling without a search, from a padded row of shares to one of ancestors."""
    ancestors = np.zeros(len(shares) + 1, np.int64)
    _systematic(shares[:size], ancestors, size / total, offset)
    return ancestors[:-1]


@jit
def _systematic(shares: Floats, ancestors: Ints, scale: float, offset: float) -> None:
    """Each particle marks the first of its points, and a later mark overwrites that of a particle
    which has none."""
    size, unused = len(shares), len(ancestors) - 1
    total = 0.0
    for particle in range(size):
        first = int(total * scale + offset)
        ancestors[first if (first < size) & (shares[particle] > 0) else unused] = particle
        total += shares[particle]
    latest = 0
    for point in range(size):
        latest = max(latest, ancestors[point])
        ancestors[point] = latest
