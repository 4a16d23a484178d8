"""Persistent maps and sets, which iterate in the order of insertion.

Each is a stack of dicts that are never changed. A change copies only the top one, which is small.
A full top merges into the layers below, whose sizes grow geometrically, as in a log-structured
merge tree: a change costs O(log n) on average, and all the copying is done by dict itself.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Self

import numpy as np

from ..errors import LambethError
from .atoms import MISSING, Keyword, Marker, Value
from .equality import Sequential, equal, hash_of, ordered_items
from .printing import Collection, brief
from .vectors import Vector, vector_of

TOP_SIZE = 32
GROWTH = 4
_new = object.__new__
_DELETED = Marker("deleted")
DISGUISED_TYPES = frozenset({float, bool, np.ndarray})
"""The types that `as_key` changes."""


def as_key(value: Value) -> Any:
    """The dict key for a value. Python would merge true, 1 and 1.0, and cannot hash an array."""
    kind = type(value)
    if kind not in DISGUISED_TYPES:
        return value
    return nested_vectors(value) if kind is np.ndarray else (kind, value)


def from_key(key: Hashable) -> Value:
    return key[1] if type(key) is tuple else key


def nested_vectors(array: np.ndarray) -> Vector:
    return vector_of(ordered_items(array) if array.ndim == 1 else map(nested_vectors, array))


class Table:
    """A persistent dict. It takes over the dict that it is given."""

    __slots__ = ("_merged", "below", "size", "top")
    _merged: Table

    def __init__(self, top: dict[Any, Value], below: Table | None = None, size: int = 0) -> None:
        self.top = top
        self.below = below
        self.size = len(top) if below is None else size

    def __len__(self) -> int:
        return self.size

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.flat(),)

    def find(self, key: Hashable, default: Value = MISSING) -> Value:
        if self.below is None:
            return self.top.get(key, default)
        layer: Table | None = self
        while layer is not None:
            if key in layer.top:
                return default if (value := layer.top[key]) is _DELETED else value
            layer = layer.below
        return default

    def put(self, key: Hashable, value: Value) -> Self:
        if len(self.top) >= TOP_SIZE:
            return self._stacked(key, value, self.size + (self.find(key) is MISSING))
        new = _new(type(self))  # Calling the class, and so `__init__`, takes twice as long.
        new.top = top = self.top.copy()
        top[key] = value
        new.below = below = self.below
        new.size = len(top) if below is None else self.size + (self.find(key) is MISSING)
        return new

    def remove(self, key: Hashable) -> Self:
        if self.find(key) is MISSING:
            return self
        if self.size > TOP_SIZE:
            return self._stacked(key, _DELETED, self.size - 1)
        top = self.flat().copy()
        del top[key]
        return type(self)(top)

    def flat(self) -> dict[Any, Value]:
        """All entries in one dict, which the caller must not change."""
        return self.top if self.below is None else _live(self.below.flat() | self.top)

    def _stacked(self, key: Hashable, value: Value, size: int) -> Self:
        if len(self.top) < TOP_SIZE:
            return type(self)({**self.top, key: value}, self.below, size)
        # The merge is kept, since many runs may change the same table.
        if not hasattr(self, "_merged"):
            top, below = self.top, self.below
            while below is not None and len(below.top) <= GROWTH * len(top):
                top, below = below.top | top, below.below
            finished = below is None and self.below is not None
            self._merged = Table(_live(top) if finished else top, below, self.size)
        return type(self)({key: value}, self._merged, size)


def _live(entries: dict[Any, Value]) -> dict[Any, Value]:
    return {key: value for key, value in entries.items() if value is not _DELETED}


class Map(Table, Collection):
    """Iterating gives [key value] vectors, as in Clojure; `items` gives Python pairs."""

    __slots__ = ("meta",)
    opener, separator, closer = "{", ", ", "}"
    meta: Value

    def lookup(self, key: Value, default: Value = None) -> Value:
        return self.find(as_key(key) if type(key) in DISGUISED_TYPES else key, default)

    def __call__(self, key: Value, default: Value = None) -> Value:
        return self.lookup(key, default)

    def assoc(self, key: Value, value: Value) -> Map:
        return self.put(as_key(key) if type(key) in DISGUISED_TYPES else key, value)

    def dissoc(self, key: Value) -> Map:
        return self.remove(as_key(key))

    def conj(self, entry: Value) -> Map:
        if isinstance(entry, Sequential) and len(pair := tuple(entry)) == 2:
            return self.assoc(*pair)
        if entry is not None and not isinstance(entry, Map):
            raise LambethError(f"a map takes a [key value] pair or a map, not {brief(entry)}")
        result = self
        for key, value in entry.items() if entry else ():
            result = result.assoc(key, value)
        return result

    def items(self) -> Iterator[tuple[Value, Value]]:
        entries = self.flat()
        return zip(map(from_key, entries), entries.values(), strict=True)

    def __iter__(self) -> Iterator[Vector]:
        return map(Vector, self.items())

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Map)
            and self.size == other.size
            and all(equal(value, other.lookup(key, MISSING)) for key, value in self.items())
        )

    def __hash__(self) -> int:
        return hash(frozenset((key, hash_of(value)) for key, value in self.items()))

    def shown_items(self, show_one: Callable[[Value], str]) -> Iterator[str]:
        return (f"{show_one(key)} {show_one(value)}" for key, value in self.items())


class TextMap(Map):
    """A map from Python or JSON. Its keys are strings, and a keyword finds the same entry."""

    __slots__ = ()

    def find(self, key: Hashable, default: Value = MISSING) -> Value:
        return super().find(_as_text(key), default)

    def put(self, key: Hashable, value: Value) -> Self:
        return super().put(_as_text(key), value)

    def remove(self, key: Hashable) -> Self:
        return super().remove(_as_text(key))


def _as_text(key: Hashable) -> Hashable:
    return key.text if type(key) is Keyword else key


class Set(Table, Collection):
    """A table from each member's key to the member."""

    __slots__ = ("meta",)
    opener, closer = "#{", "}"
    meta: Value

    def lookup(self, member: Value, default: Value = None) -> Value:
        return self.find(as_key(member) if type(member) in DISGUISED_TYPES else member, default)

    def __call__(self, member: Value, default: Value = None) -> Value:
        return self.lookup(member, default)

    def conj(self, member: Value) -> Set:
        key = as_key(member) if type(member) in DISGUISED_TYPES else member
        return self if self.below is None and key in self.top else self.put(key, member)

    def disj(self, member: Value) -> Set:
        return self.remove(as_key(member))

    def __iter__(self) -> Iterator[Value]:
        return iter(self.flat().values())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Set) and self.flat().keys() == other.flat().keys()

    def __hash__(self) -> int:
        return hash(frozenset(self.flat()))


def map_of(pairs: Iterable[tuple[Value, Value]]) -> Map:
    return Map({as_key(key): value for key, value in pairs})


def keyword_map(**entries: Value) -> Map:
    """A map with keyword keys, in which `log_weight=0` becomes `:log-weight 0`."""
    return Map({Keyword(name.replace("_", "-")): value for name, value in entries.items()})


def set_of(members: Iterable[Value]) -> Set:
    return Set({as_key(member): member for member in members})
