"""Persistent maps and sets, which iterate in the order of insertion.

Each is a stack of dicts that are never changed. A change copies only the top one, which is small.
A full top merges into the layers below, whose sizes grow geometrically, as in a log-structured
merge tree: a change costs O(log n) on average, and all the copying is done by dict itself.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from difflib import get_close_matches
from itertools import chain, islice
from operator import itemgetter
from typing import Any, Self

import numpy as np

from ..errors import LambethError
from .equality import Sequential, equal, hash_of, ordered_items
from .interfaces import StrictLookup
from .printing import Collection, brief
from .scalars import MISSING, NO_DEFAULT, Keyword, Value
from .vectors import Vector, vector_of

TOP_SIZE = 32
GROWTH = 4
_new = object.__new__
_NO_KEYS: frozenset[Hashable] = frozenset()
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
    """A persistent dict. It takes over the dict that it is given.

    `gone` are keys of the layers below that this one has removed, though `top` may have them anew.
    """

    __slots__ = ("_front", "_merged", "below", "gone", "size", "top")
    _front: tuple[tuple[Hashable, ...], int]
    _merged: Table

    def __init__(self, top: dict[Any, Value]) -> None:
        self.top = top
        self.below: Table | None = None
        self.gone = _NO_KEYS
        self.size = len(top)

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
                return layer.top[key]
            if layer.gone and key in layer.gone:
                break
            layer = layer.below
        return default

    def put(self, key: Hashable, value: Value) -> Self:
        if self.below is None and self.size < TOP_SIZE:
            new = _new(type(self))  # Calling the class, and so `__init__`, takes twice as long.
            new.top = top = self.top.copy()
            top[key] = value
            new.below, new.gone, new.size = None, _NO_KEYS, len(top)
            return new
        new = self._with_room()
        new.size += self.find(key) is MISSING
        new.top[key] = value
        return new

    def remove(self, key: Hashable) -> Self:
        if self.find(key) is MISSING:
            return self
        new = self._with_room() if self.size > TOP_SIZE else type(self)(self.flat().copy())
        new.top.pop(key, None)
        new.size -= 1
        if new.below is not None:
            new.gone |= {key}
        return new

    def flat(self) -> dict[Any, Value]:
        """All entries in one dict, which the caller must not change."""
        return self.top if self.below is None else _overlay(self.below.flat(), self)

    def entries(self) -> Iterable[tuple[Hashable, Value]]:
        """The keys with their values, of which the first few come without reading all the rest."""
        return self.top.items() if self.below is None else chain.from_iterable(self._stretches())

    def _stretches(self) -> Iterator[Iterable[tuple[Hashable, Value]]]:
        (keys, start), given = self._first_kept(), 0
        for index in range(start, min(len(keys), start + 1 + self.size // 64)):
            if not self._has_removed(key := keys[index]):
                yield ((key, self.find(key)),)
                given += 1
        yield islice(self.flat().items(), given, None)

    def _first_kept(self) -> tuple[tuple[Hashable, ...], int]:
        """The lowest layer's keys, and the place of the first that has never been removed."""
        if not hasattr(self, "_front"):
            keys, index = (tuple(self.top), 0) if self.below is None else self.below._first_kept()
            while index < len(keys) and self._has_removed(keys[index]):
                index += 1
            self._front = keys, index
        return self._front

    def _has_removed(self, key: Hashable) -> bool:
        return self.below is not None and (key in self.gone or self.below._has_removed(key))

    def _with_room(self) -> Self:
        """An equal table whose top is small, and is its own."""
        new = _new(type(self))
        new.size = self.size
        if len(self.top) + len(self.gone) < TOP_SIZE:
            new.top, new.below, new.gone = self.top.copy(), self.below, self.gone
            return new
        # The merge is kept, since many runs may change the same table.
        if not hasattr(self, "_merged"):
            merged = Table(self.top)
            merged.below, merged.gone = self.below, self.gone
            while (below := merged.below) is not None and _bulk(below) <= GROWTH * _bulk(merged):
                merged.top, merged.below = _overlay(below.top, merged), below.below
                merged.gone = _NO_KEYS if below.below is None else below.gone | merged.gone
            self._merged = merged
        new.top, new.below, new.gone = {}, self._merged, _NO_KEYS
        return new


def _bulk(layer: Table) -> int:
    return len(layer.top) + len(layer.gone)


def _overlay(entries: dict[Any, Value], layer: Table) -> dict[Any, Value]:
    entries = entries.copy()
    for key in layer.gone:
        entries.pop(key, None)
    entries.update(layer.top)
    return entries


class Map(Table, Collection):
    """Iterating gives [key value] vectors, as in Clojure; `items` gives Python pairs."""

    __slots__ = ("meta",)
    opener, separator, closer = "{", ", ", "}"
    meta: Value

    def lookup(self, key: Value, default: Value = None) -> Value:
        return self.find(as_key(key) if type(key) in DISGUISED_TYPES else key, default)

    __call__ = lookup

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
        if (
            self.below is None
            and 0 < len(self.top) <= TOP_SIZE
            and tuple not in map(type, self.top)
        ):
            return iter(self.top.items())
        return (
            entry if type(entry[0]) is not tuple else (from_key(entry[0]), entry[1])
            for entry in self.entries()
        )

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


class ColumnMap(Map, StrictLookup):
    """A table, or one of its rows. To ask it for a column that it lacks is an error.

    Only a call is so strict: `lookup` gives its default, as for any map.
    """

    __slots__ = ()
    complaint = "the table has no column"

    def __call__(self, key: Value, default: Value = NO_DEFAULT) -> Value:
        if (value := self.lookup(key, default)) is NO_DEFAULT:
            raise self.missing_column(key)
        return value

    def as_strict(self, part: Map) -> ColumnMap:
        """Some of its entries, in a map that refuses a missing key as it does."""
        return ColumnMap(part.flat())

    def column_names(self) -> Iterable[Value]:
        return (name for name, _ in self.items())

    def missing_column(self, key: Value) -> LambethError:
        names = {brief(name).strip(':"').lower(): brief(name) for name in self.column_names()}
        nearest = get_close_matches(brief(key).strip(':"').lower(), names, n=1)
        listed = " ".join(islice(names.values(), 20)) + " ..." * (len(names) > 20)
        hint = f"did you mean {names[nearest[0]]}?" if nearest else f"it has {listed or 'none'}"
        return LambethError(f"{self.complaint} {brief(key)}; {hint}")


class TextColumnMap(ColumnMap, TextMap):
    """A table or a row whose columns are named by strings, as a DataFrame's are."""

    __slots__ = ()


class Set(Table, Collection):
    """A table from each member's key to the member."""

    __slots__ = ("meta",)
    opener, closer = "#{", "}"
    meta: Value

    def lookup(self, member: Value, default: Value = None) -> Value:
        return self.find(as_key(member) if type(member) in DISGUISED_TYPES else member, default)

    __call__ = lookup

    def conj(self, member: Value) -> Set:
        key = as_key(member) if type(member) in DISGUISED_TYPES else member
        return self.put(key, member) if self.find(key) is MISSING else self

    def disj(self, member: Value) -> Set:
        return self.remove(as_key(member))

    def __iter__(self) -> Iterator[Value]:
        return map(itemgetter(1), self.entries())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Set) and self.flat().keys() == other.flat().keys()

    def __hash__(self) -> int:
        return hash(frozenset(self.flat()))


def map_of(pairs: Iterable[tuple[Value, Value]]) -> Map:
    return Map({as_key(k) if type(k) in DISGUISED_TYPES else k: value for k, value in pairs})


def keyword_map(**entries: Value) -> Map:
    """A map with keyword keys, in which `log_weight=0` becomes `:log-weight 0`."""
    return Map({Keyword(name.replace("_", "-")): value for name, value in entries.items()})


def set_of(members: Iterable[Value]) -> Set:
    return Set({as_key(each) if type(each) in DISGUISED_TYPES else each: each for each in members})
