"""The value of `(rng)` as a choice: for each method of a generator, endless standard normals.

Its law is the same whatever the simulator does with it. So a change to a parameter or to an earlier
draw moves the later draws smoothly, and a move need know nothing of the simulator.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..distributions.base import Distribution
from ..random import Source
from ..values import Value

Floats = NDArray[np.float64]
Layout = Mapping[str, int]
"""So many numbers from the start of each of some streams, which are named for their methods."""

MOST_DRAWS = 2000
"""A generator records so many draws. The call that would pass that, and all later ones, follow
from the seed alone."""
NO_NUMBERS: Floats = np.zeros(0)


class RecordedCall(NamedTuple):
    method: str
    first: int
    """With the method, the address of its first draw."""
    parameters: list[Any]
    value: Any


class Noise:
    """The streams begin with `heads`, and `seed` gives the rest. Their numbers never change."""

    __slots__ = ("has_forked", "heads", "seed", "used", "watch")

    def __init__(self, seed: int, heads: dict[str, Floats], has_forked: bool = False) -> None:
        self.seed, self.heads = seed, heads
        self.has_forked = has_forked
        """Whether a particle has gone on with other noise, so that this does not replay it."""
        self.used: Layout = {}
        """What the latest run read. It may tune a move, which must not otherwise depend on it."""
        self.watch: Callable[[RecordedCall], Any] | None = None
        """It sees each call of a recorded method, and gives what that call returns."""

    def stream(self, name: str, count: int) -> Floats:
        """At least so many numbers from the start of a stream."""
        head = self.heads.get(name, NO_NUMBERS)
        if len(head) >= count:
            return head
        numbers = np.random.Generator(seeded_bits(self.seed, name)).standard_normal(count)
        numbers[: len(head)] = head
        return numbers

    def head(self, layout: Layout) -> Floats:
        """The numbers that a layout names, as a new vector."""
        parts = [self.stream(name, count)[:count] for name, count in layout.items()]
        return np.concatenate(parts or [NO_NUMBERS])

    def with_head(self, layout: Layout, numbers: Floats) -> Noise:
        """Noise whose `head` is these numbers, and which is otherwise the same."""
        heads, start = self.heads.copy(), 0
        for name, count in layout.items():
            rest = heads.get(name, NO_NUMBERS)[count:]
            heads[name] = np.concatenate((numbers[start : start + count], rest))
            start += count
        return Noise(self.seed, heads)

    def __repr__(self) -> str:
        return f"#<noise {self.seed}>"


class NoiseLaw(Distribution):
    """The prior of noise. Densities are relative to that prior, so each is 1."""

    name = "noise"
    parameters = ()

    def sample(self, source: Source) -> Noise:
        return Noise(int(source.uniform() * 2**53), {})

    def log_density(self, value: Value) -> float:
        return 0.0 if type(value) is Noise else -np.inf

    def __reduce__(self) -> str:
        return "NOISE"

    def __repr__(self) -> str:
        return "(rng)"


NOISE = NoiseLaw()


def seeded_bits(seed: int, stream: str = "") -> np.random.PCG64:
    return np.random.PCG64(_HashedSeed(f"{seed} {stream}".encode()))  # type: ignore[arg-type]


class _HashedSeed(np.random.bit_generator.ISpawnableSeedSequence):
    """A seed sequence that starts a generator several times sooner than NumPy's does."""

    def __init__(self, key: bytes) -> None:
        self.key, self.entropy, self.n_children_spawned = key, int.from_bytes(key), 0

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        if n_words > 8:
            return np.random.SeedSequence(self.entropy).generate_state(n_words, dtype)
        return np.frombuffer(blake2b(self.key).digest(), dtype, n_words)

    def spawn(self, n_children: int) -> list[Any]:
        parent = np.random.SeedSequence(self.entropy, n_children_spawned=self.n_children_spawned)
        self.n_children_spawned += n_children
        return parent.spawn(n_children)
