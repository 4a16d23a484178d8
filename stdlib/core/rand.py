"""Randomness outside the trace, drawn from the run's seeded generator."""

from __future__ import annotations

from ..errors import LambethError
from ..random import Source
from ..registry import Effect, Library
from ..run_state import current_run
from ..values import Marker, Value, Vector, realize, vector_of
from .collections import nth
from .conversions import integer

define = Library("clojure.core")


@define("rand", effect=Effect.RANDOM)
def rand(limit: Value = 1) -> float:
    """A float between 0 and `limit`, or 1. Inference does not see it as a choice."""
    return current_run().random.uniform() * limit  # type: ignore[no-any-return]


@define("rand-int", effect=Effect.RANDOM)
def rand_int(limit: Value) -> int:
    """An integer from 0 up to, and not including, `limit`."""
    exact = type(limit) is int and limit > 0
    return current_run().random.below(limit) if exact else int(rand(limit))


@define("rand-nth", effect=Effect.RANDOM)
def rand_nth(collection: Value) -> Value:
    """One item, each as likely as any other."""
    items = collection if type(collection) is Vector else Vector(realize(collection))
    if not items and collection is not None:
        raise LambethError("rand-nth needs at least one item")
    return nth(items, rand_int(len(items)), None)


@define("shuffle", effect=Effect.RANDOM)
def shuffle(collection: Value) -> Vector:
    """A vector of the items in a random order."""
    items, uniform = realize(collection), current_run().random.uniform
    return vector_of(sorted(items, key=lambda _: uniform()))


RNG = Marker("RNG")
Library("anglican.runtime").constant("RNG", RNG, "Stands for the generator: `(.setSeed RNG 1)`.")


def set_seed(generator: Value, seed: Value) -> None:
    """Starts the draws of `RNG` afresh from a seed, outside any query."""
    if generator is not RNG or current_run().inferring:
        raise LambethError("a seed is set by (.setSeed RNG n), outside any query")
    current_run().random = Source(integer(seed) % (1 << 64))
