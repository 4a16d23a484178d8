"""Seeded randomness."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from itertools import chain
from math import floor
from typing import Any
from weakref import WeakSet

import numpy as np

_FIRST_BLOCK = 32
_LARGEST_BLOCK = 4096


class Source:
    """A stream of draws that one seed fixes. It pickles, and goes on where it was.

    One that was given no seed takes a new one in a forked process.

    `uniform()` lies strictly between 0 and 1, and `normal()` is standard. Both read blocks that
    NumPy fills, which is several times faster than asking it for one number.
    """

    uniform: Callable[[], float]
    normal: Callable[[], float]
    uniforms: Iterator[float]
    normals: Iterator[float]

    def __init__(self, seed: int | np.random.SeedSequence | None = None) -> None:
        self._start(seed)
        if seed is None:
            _UNSEEDED.add(self)

    def _start(self, seed: int | np.random.SeedSequence | None) -> None:
        self.seed = (
            seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
        )
        self.generator = np.random.default_rng(self.seed)
        self._open({name: ([], _FIRST_BLOCK) for name in ("uniform", "normal")})

    def spawn(self) -> Source:
        """An independent source. The nth one spawned is the same whatever has been drawn."""
        return Source(self.seed.spawn(1)[0])

    def below(self, count: int) -> int:
        """An integer from 0 up to, and not including, `count`."""
        if count < 1 << 32:
            return floor(self.uniform() * count)
        return int.from_bytes(self.generator.bytes(count.bit_length() // 8 + 9)) % count

    def note_foreign(self, name: str) -> None:
        """A Python function that may have randomness of its own is about to be called."""

    def _open(self, unread: dict[str, tuple[list[float], int]]) -> None:
        self._blocks = {name: (iter(draws), size) for name, (draws, size) in unread.items()}
        self.uniforms = chain.from_iterable(self._blocks_of("uniform"))
        self.normals = chain.from_iterable(self._blocks_of("normal"))
        self.uniform, self.normal = partial(next, self.uniforms), partial(next, self.normals)

    def _blocks_of(self, name: str) -> Iterator[Iterator[float]]:
        return _refill(self._blocks, name, self.generator)

    def __getstate__(self) -> tuple[Any, ...]:
        unread = {name: (list(copy(block)), size) for name, (block, size) in self._blocks.items()}
        return self.seed, self.generator, unread

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.seed, self.generator, unread = state
        self._open(unread)


_UNSEEDED: WeakSet[Source] = WeakSet()


def _reseed_after_fork() -> None:
    for source in [*_UNSEEDED]:
        source._start(None)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reseed_after_fork)


def _refill(
    blocks: dict[str, tuple[Iterator[float], int]], name: str, generator: np.random.Generator
) -> Iterator[Iterator[float]]:
    while True:
        block, size = blocks[name]
        yield block
        if name == "normal":
            draws = generator.standard_normal(size)
        else:
            draws = np.maximum(generator.random(size), 2.0**-54)
        blocks[name] = iter(draws.tolist()), min(2 * size, _LARGEST_BLOCK)
