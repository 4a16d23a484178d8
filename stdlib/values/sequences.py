"""Lists and lazy sequences, and the two ways to walk any collection: `seq` and `iterate`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice, tee
from typing import Any

import numpy as np

from ..errors import LambethError, Position
from .equality import Sequential, ordered_items
from .maps import Table
from .memoized_iterators import memoize_iterator
from .printing import Collection, brief
from .scalars import MISSING, Char, Value
from .vectors import Items, Vector

SEQUENCE_LIMIT = 5_000_000
"""Where a lazy sequence has to be read whole, one longer than this is taken to be endless."""


_KEPT_SLICES = 1 << 16
_FEW = 64
_new = object.__new__
_character = cache(Char)


class Seq(Sequential):
    __slots__ = ("meta",)
    meta: Value

    def cell(self) -> Cell | None:
        """The first cell, or None when the sequence is empty."""
        raise NotImplementedError

    def conj(self, item: Value) -> Seq:
        return Cons(item, self)

    def __reduce__(self) -> tuple[Any, ...]:
        return sequence_of, (realize(self),)


class Empty(Seq):
    __slots__ = ()

    def cell(self) -> None:
        return None

    def conj(self, item: Value) -> List:
        return List(item, self)

    def __len__(self) -> int:
        return 0

    def __iter__(self) -> Iterator[Value]:
        return iter(())


EMPTY = Empty()


class Cell(Seq):
    """A sequence with a first item. `more` is its rest, or None until `rest` has worked it out."""

    __slots__ = ("first", "more")
    first: Value
    more: Seq | None

    def cell(self) -> Cell:
        return self

    def rest(self) -> Seq:
        return self.more  # type: ignore[return-value]


class Cons(Cell):
    __slots__ = ()

    def __init__(self, first: Value, more: Seq) -> None:
        self.first = first
        self.more = more

    def __iter__(self) -> Iterator[Value]:
        return _walk(self)


class List(Cons):
    """A counted list. One that the reader made knows its position."""

    __slots__ = ("position", "size")

    def __init__(self, first: Value, more: List | Empty) -> None:
        self.first = first
        self.more = more
        self.size: int = more.size + 1 if isinstance(more, List) else 1
        self.position: Position | None = None

    def conj(self, item: Value) -> List:
        return List(item, self)

    def __len__(self) -> int:
        return self.size

    def __reduce__(self) -> tuple[Any, ...]:
        return list_of, (tuple(self), self.position)


class Unrolled:
    """Indexing for items that can only be walked. Any index but 0 reads them all."""

    __slots__ = ("_items", "size", "walk")

    def __init__(self, size: int, walk: Callable[[], Iterator[Value]]) -> None:
        self.size = size
        self.walk = walk
        self._items: Items = ()

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Value]:
        return iter(self._items) if self._items else self.walk()

    def __getitem__(self, index: int) -> Value:
        if index and not self._items:
            self._items = tuple(self.walk())
        return self._items[index] if self._items else next(self.walk())


class Slice(Cell):
    """The items of a tuple, range or the like from `index` on."""

    __slots__ = ("index", "items")

    def __init__(self, items: Sequence[Value] | Vector | Unrolled, index: int = 0) -> None:
        self.first = items[index]
        self.more = None
        self.items = items
        self.index = index

    def rest(self) -> Seq:
        if self.more is not None:
            return self.more
        items, index, size = self.items, self.index + 1, len(self.items)
        if index == size:
            self.more = EMPTY
            return EMPTY
        more = _new(Slice)  # Quicker than calling the class.
        more.first, more.more, more.items, more.index = items[index], None, items, index
        # Runs walk the same data again and again, but a long chain is not worth its memory.
        if size <= _KEPT_SLICES:
            self.more = more
        return more

    def __len__(self) -> int:
        return len(self.items) - self.index

    def __iter__(self) -> Iterator[Value]:
        items: Any = iter(self.items)
        if self.index:
            if type(self.items) is not tuple and type(self.items) is not range:
                return map(self.items.__getitem__, range(self.index, len(self.items)))
            items.__setstate__(self.index)  # As unpickling does: it skips without reading.
        return items  # type: ignore[no-any-return]


class Lazy(Seq):
    """`lazy-seq`: the sequence that a function gives when it is first needed."""

    __slots__ = ("source", "thunk")

    def __init__(self, thunk: Callable[[], Value]) -> None:
        self.thunk: Callable[[], Value] | None = thunk
        self.source: Value = None

    def force(self) -> Seq:
        inner: Value = self
        while type(inner) is Lazy:
            if inner.thunk is not None:
                inner.source = inner.thunk()
                inner.thunk = None
            inner = inner.source
        self.source = forced = as_seq(inner)
        return forced

    def cell(self) -> Cell | None:
        return self.force().cell()

    def __iter__(self) -> Iterator[Value]:
        return _walk(self)


class Stream(Seq):
    """The items of an iterator, each computed once and freed when no sequence can reach it.

    Unless it is `shared` it is walked only once, as the compiler has seen, and so keeps nothing.
    """

    __slots__ = ("_cell", "_items", "shared")

    def __init__(self, items: Iterator[Value]) -> None:
        self._items: Any = items
        self._cell: Value = MISSING
        self.shared = True

    def cell(self) -> Cell | None:
        if self._cell is MISSING:
            items = iter(self)
            first = next(items, MISSING)
            self._cell = None if first is MISSING else Cons(first, Stream(items))
        return self._cell  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[Value]:
        if not self.shared:
            return self._items  # type: ignore[no-any-return]
        if type(self._items) is not _TEE:
            self._items = memoize_iterator(self._items)
        return self._items.__copy__()  # type: ignore[no-any-return]


class Joined(Seq):
    """`concat` of two sequences. However deeply joins nest, walking them takes no stack."""

    __slots__ = ("left", "right")

    def __init__(self, left: Seq, right: Seq) -> None:
        self.left = left
        self.right = right

    def cell(self) -> Cell | None:
        while True:
            left = self.left.force() if type(self.left) is Lazy else self.left
            if type(left) is Joined:
                self.left, self.right = left.left, _join(left.right, self.right)
            elif (cell := left.cell()) is not None:
                return (
                    cell
                    if self.right is EMPTY
                    else Cons(cell.first, _join(cell.rest(), self.right))
                )
            elif self.right is EMPTY:
                return None
            else:
                self.left, self.right = self.right, EMPTY

    def __iter__(self) -> Iterator[Value]:
        return _walk(self)


def _join(left: Seq, right: Seq) -> Seq:
    return left if right is EMPTY else right if left is EMPTY else Joined(left, right)


def lazily(items: Iterable[Value]) -> Stream:
    """A lazy sequence of an iterator's items."""
    return Stream(iter(items))


_TEE: Any = type(tee((), 1)[0])


def _walk(sequence: Value) -> Iterator[Value]:
    later: list[Seq] = []
    while True:
        if isinstance(sequence, Cons):
            yield sequence.first
            sequence = sequence.more
        elif type(sequence) is Lazy:
            sequence = sequence.force()
        elif type(sequence) is Joined:
            later.append(sequence.right)
            sequence = sequence.left
        else:
            sequence = iter(sequence)
            yield from sequence
            if not later:
                return
            sequence = later.pop()


def sequence_of(items: Sequence[Value]) -> Seq:
    """The sequence of a tuple or range, without a copy."""
    return Slice(items) if items else EMPTY


def list_of(items: Iterable[Value], position: Position | None = None) -> List | Empty:
    result: List | Empty = EMPTY
    for item in reversed(tuple(items)):
        result = List(item, result)
    if isinstance(result, List):
        result.position = position
    return result


def iterate(collection: Value) -> Iterator[Value]:
    """A Python iterator over anything that a program can walk. It does not hold on to the head."""
    if type(collection) is Vector and collection.tree is None:
        return iter(collection.tail)
    if type(collection) is Slice and not collection.index:
        return iter(collection.items)
    if isinstance(collection, Collection):
        return collection.__iter__()  # Quicker than through `iter`.
    if collection is None:
        return iter(())
    if isinstance(collection, str):
        return map(_character, collection)
    if isinstance(collection, np.ndarray):
        return ordered_items(collection)
    raise LambethError(f"{brief(collection)} is not a collection")


def seq(collection: Value) -> Cell | None:
    """The first cell of anything that a program can walk, or None when it is empty."""
    if isinstance(collection, Seq):
        return collection.cell()
    if type(collection) is Vector:
        if collection.tree is not None:
            return Slice(collection)
        return Slice(collection.tail) if collection.tail else None
    fixed = isinstance(collection, (Table, str))  # An array may change.
    return unrolled(len(collection) if fixed else 0, partial(iterate, collection))


def unrolled(size: int, walk: Callable[[], Iterator[Value]]) -> Slice | None:
    """The first cell of what a function walks. A loop may ask for a large table's at each pass."""
    items = Unrolled(size, walk) if size > _FEW else tuple(walk())
    return Slice(items) if items else None


def as_seq(collection: Value) -> Seq:
    """A collection as a sequence, with nothing lazy forced."""
    if isinstance(collection, Seq):
        return collection
    cell = seq(collection)
    return EMPTY if cell is None else cell


_LAZY = frozenset({Stream, Lazy, Cons, Joined})


def is_lazy(collection: Value) -> bool:
    """Whether a collection's length is unknown until it has been walked."""
    return type(collection) in _LAZY


def is_range(collection: Value) -> bool:
    """Whether a collection is a range of integers, which may be far too long to walk."""
    return isinstance(collection, Slice) and isinstance(collection.items, range)


def realize(collection: Value) -> Items:
    """All the items of a collection. An endless one is an error."""
    if type(collection) is Vector:
        return collection.tail if collection.tree is None else tuple(collection)
    if type(collection) is Slice and type(collection.items) is tuple:
        return collection.items[collection.index :]
    if type(collection) not in _LAZY:
        return tuple(iterate(collection))
    items = tuple(islice(collection, SEQUENCE_LIMIT + 1))
    if len(items) > SEQUENCE_LIMIT:
        raise endless_error()
    return items


def at_most(items: Iterator[Value], limit: int = SEQUENCE_LIMIT) -> Iterator[Value]:
    """The same items, but one beyond a limit is an error."""

    def refuse(_: Value) -> None:
        raise endless_error(limit)

    return chain(islice(items, limit), map(refuse, items))


def endless_error(limit: int = SEQUENCE_LIMIT) -> LambethError:
    return LambethError(
        f"this needs all of a sequence, which had not ended after {limit:,} items; "
        "give it a length, as in (repeatedly 10 f) or (map f (take 10 xs))"
    )


class Reduced:
    """`(reduced x)`: ends a reduction early."""

    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.value = value

    def __repr__(self) -> str:
        return f"#<reduced {brief(self.value)}>"
