"""Randomness outside the trace, drawn from the run's seeded generator."""

from __future__ import annotations

from ..context import current_run
from ..errors import LambethError
from ..registry import Effect, Library
from ..values import Value, Vector, realize, vector_of
from .collections import nth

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
