"""Clojure's `=`: true, 1 and 1.0 all differ, and a list equals the vector of its items."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import starmap, zip_longest

import numpy as np

from .printing import Collection
from .scalars import MISSING, Value


def equal(left: Value, right: Value) -> bool:
    kind = type(left)
    if kind is type(right) and kind is not np.ndarray:
        return bool(left == right)
    if isinstance(left, _ORDERED):
        return isinstance(right, _ORDERED) and _same_items(left, right)
    return isinstance(left, Collection) and isinstance(right, Collection) and left == right


def ordered_items(value: Sequential | np.ndarray) -> Iterator[Value]:
    """The items of a sequence or the rows of an array, never as NumPy's own scalars."""
    return iter(value.tolist() if isinstance(value, np.ndarray) and value.ndim == 1 else value)


def _same_items(left: Sequential | np.ndarray, right: Sequential | np.ndarray) -> bool:
    if hasattr(left, "__len__") and hasattr(right, "__len__") and len(left) != len(right):
        return False
    pairs = zip_longest(ordered_items(left), ordered_items(right), fillvalue=MISSING)
    return all(starmap(equal, pairs))


def hash_of(value: Value) -> int:
    """A hash that agrees with `equal`, arrays included."""
    return hash(_hashable(value))


def _hashable(value: Value) -> Value:
    return tuple(map(_hashable, ordered_items(value))) if isinstance(value, _ORDERED) else value


class Sequential(Collection):
    """Lists, lazy sequences and vectors."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Sequential) and _same_items(self, other))

    def __hash__(self) -> int:
        return hash_of(self)


_ORDERED = (Sequential, np.ndarray)
