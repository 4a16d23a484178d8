"""Sorted maps and sets.

The entries lie in order in short tuples, the chunks. A change copies one chunk and the tuple of
chunks, which Python does faster than it could rebalance a tree.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator
from functools import reduce
from itertools import chain
from operator import itemgetter
from typing import Any, Self

from ..errors import LambethError
from ..registry import Library
from ..values import MISSING, Map, Seq, Set, Table, Value, Vector, as_key, brief, from_key, lazily
from .collections import conj, key_value_pairs
from .ordering import comparator_key, compare, order_key

define = Library("clojure.core")

CHUNK = 512
Entry = tuple[Any, Hashable, Value]
"""What the key sorts by, the key, the value."""


class Sorted(Table):
    def __init__(
        self, comparator: Value, chunks: tuple[tuple[Entry, ...], ...] = (), size: int = 0
    ):
        super().__init__({})
        self.comparator, self.chunks, self.size = comparator, chunks, size
        self.rank = order_key if comparator is compare else comparator_key(comparator)

    def _locate(self, key: Hashable) -> tuple[Any, int, int, bool]:
        """A key's rank, its chunk, its place there, and whether it is there already."""
        rank = self.rank(from_key(key))
        if not self.chunks:
            return rank, 0, 0, False
        try:
            number = bisect_left(self.chunks, rank, hi=len(self.chunks) - 1, key=_last_rank)
            index = bisect_left(chunk := self.chunks[number], rank, key=itemgetter(0))
            return rank, number, index, index < len(chunk) and not rank < chunk[index][0]
        except TypeError:
            raise LambethError(
                f"cannot compare {brief(from_key(key))} with the keys here"
            ) from None

    def _with_chunk(self, number: int, chunk: tuple[Entry, ...], size: int) -> Self:
        halves = (chunk[: CHUNK // 2], chunk[CHUNK // 2 :]) if len(chunk) > CHUNK else (chunk,)
        chunks = self.chunks[:number] + (halves if chunk else ()) + self.chunks[number + 1 :]
        return type(self)(self.comparator, chunks, size)

    def find(self, key: Hashable, default: Value = MISSING) -> Value:
        _, number, index, present = self._locate(key)
        return self.chunks[number][index][2] if present else default

    def put(self, key: Hashable, value: Value) -> Self:
        rank, number, index, present = self._locate(key)
        chunk = list(self.chunks[number] if self.chunks else ())
        chunk[index : index + present] = [(rank, chunk[index][1] if present else key, value)]
        return self._with_chunk(number, tuple(chunk), self.size + (not present))

    def remove(self, key: Hashable) -> Self:
        _, number, index, present = self._locate(key)
        if not present:
            return self
        chunk = self.chunks[number]
        return self._with_chunk(number, chunk[:index] + chunk[index + 1 :], self.size - 1)

    def flat(self) -> dict[Any, Value]:
        return dict(self.entries())

    def entries(self) -> Iterable[tuple[Hashable, Value]]:
        return map(itemgetter(1, 2), chain.from_iterable(self.chunks))

    def walk(self, start: Value = MISSING, *, forward: bool) -> Iterator[Value]:
        """The items in either direction, from the first that does not lie before a key."""
        chunks = self.chunks
        if start is not MISSING and chunks:
            _, number, index, present = self._locate(as_key(start))
            if forward:
                chunks = (chunks[number][index:], *chunks[number + 1 :])
            else:
                chunks = (*chunks[:number], chunks[number][: index + present])
        entries = chain.from_iterable(chunks if forward else map(reversed, reversed(chunks)))
        if isinstance(self, Set):
            return map(itemgetter(2), entries)
        return (Vector((from_key(key), value)) for _, key, value in entries)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild_sorted, (type(self), self.comparator, self.flat())


def _last_rank(chunk: tuple[Entry, ...]) -> Any:
    return chunk[-1][0]


def _rebuild_sorted(kind: type[Sorted], comparator: Value, entries: dict[Any, Value]) -> Sorted:
    return reduce(lambda table, entry: table.put(*entry), entries.items(), kind(comparator))


class SortedMap(Sorted, Map):
    pass


class SortedSet(Sorted, Set):
    pass


@define("sorted-map-by", calls=(0,))
def sorted_map_by(comparator: Value, *items: Value) -> Value:
    """A map of alternating keys and values, which keeps its keys in a comparator's order."""
    return conj(SortedMap(comparator), *map(Vector, key_value_pairs(items)))


@define("sorted-map")
def sorted_map(*items: Value) -> Value:
    """A map of alternating keys and values, which keeps its keys in order."""
    return sorted_map_by(compare, *items)


@define("sorted-set-by", calls=(0,))
def sorted_set_by(comparator: Value, *members: Value) -> Value:
    """A set that keeps its members in a comparator's order."""
    return conj(SortedSet(comparator), *members)


@define("sorted-set")
def sorted_set(*members: Value) -> Value:
    """A set that keeps its members in order."""
    return sorted_set_by(compare, *members)


@define("sorted?")
def is_sorted(x: Value) -> bool:
    """Whether it is a sorted map or a sorted set."""
    return isinstance(x, Sorted)


@define("%sorted-from")
def sorted_from(collection: Value, forward: bool, key: Value) -> Seq:
    if not isinstance(collection, Sorted):
        raise LambethError(f"{brief(collection)} is not a sorted map or set")
    return lazily(collection.walk(key, forward=forward))


@define("%compare-entry")
def compare_entry(collection: Value, entry: Value, key: Value) -> int:
    left, right = map(collection.rank, (entry[0] if isinstance(collection, Map) else entry, key))
    return int(right < left) - int(left < right)
