"""What compiled loops call."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...stdlib.values import Seq, Slice, Value, Vector, is_lazy, iterate, realize, sequence_of
from ...stdlib.values.sequences import at_most, endless_error

EAGER_LIMIT = 1_000_000
"""The most items that an eager loop in a query takes from sources of unknown length."""
_WORTH_COPYING = 256


class Unread:
    """Stands for the length of sources that are read only as far as `index < length` asks."""

    def __init__(self, sources: tuple[Value, ...]) -> None:
        self.rows = zip(*map(iterate, sources), strict=False)
        self.columns: list[list[Value]] = [[] for _ in sources]
        self.limit = EAGER_LIMIT if all(map(is_lazy, sources)) else None

    def __gt__(self, index: int) -> bool:
        if index < len(self.columns[0]):
            return True
        if index == self.limit:
            raise endless_error(EAGER_LIMIT)
        row = next(self.rows, None)
        for column, item in zip(self.columns, row or (), strict=False):
            column.append(item)
        return row is not None


def lockstep(*sources: Value) -> tuple[Any, ...]:
    """The length of the shortest source, and each as something to index.

    A paused loop may be resumed many times, so it holds an index rather than an iterator.
    """
    columns = []
    for source in sources:
        if type(source) is Slice and source.index == 0:
            columns.append(source.items)
        elif type(source) is Vector:
            columns.append(source.tail if source.tree is None else source)
        elif is_lazy(source) or (type(source) is Slice and len(source) > _WORTH_COPYING):
            unread = Unread(sources)
            return unread, *unread.columns
        else:
            columns.append(realize(source))
    return min(map(len, columns)), *columns


def held_items(source: Value) -> Any:
    """The items of a flat vector or a whole slice, which a loop can walk with no call, or None."""
    if type(source) is Vector and source.tree is None:
        return source.tail
    return source.items if type(source) is Slice and source.index == 0 else None


def bounded(*sources: Value) -> Iterator[Any]:
    """The items, or rows of items, for a loop that may not run for ever."""
    items = iterate(sources[0]) if len(sources) == 1 else zip(*map(iterate, sources), strict=False)
    return (
        at_most(items, EAGER_LIMIT) if is_lazy(sources[0]) and all(map(is_lazy, sources)) else items
    )


def at_once(items: Iterator[Value]) -> Seq:
    return sequence_of(tuple(at_most(items, EAGER_LIMIT)))


def unlink(pairs: Any) -> Seq:
    """The sequence of items that were gathered, last first, as (item, earlier) pairs."""
    items = []
    while pairs is not None:
        item, pairs = pairs
        items.append(item)
    items.reverse()
    return sequence_of(tuple(items))
