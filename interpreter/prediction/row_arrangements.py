"""The arguments of a prediction, set beside those that were fitted.

Nothing in a query says which of its data are rows. `arrangements` gives each way to read them, the
likeliest first, and the caller takes the first under which the fitted rows score as they did.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product, zip_longest
from struct import pack, unpack
from typing import NamedTuple

from ...stdlib.values import NUMBER_TYPES, Map, Value, equal, realize, vector_of
from ..posterior.sampled_parts import has_end

_QUIET_NAN = 0x7FF8 << 48

Sizes = frozenset[tuple[int, int]]
"""The lengths of the sequences that hold rows, each as it was fitted and as it is now."""


class RowInterpretation(NamedTuple):
    """One way to read new arguments."""

    stands_in: bool
    """Whether a gap starts as a fitted number, for a prior that is scaled to the data."""
    keeps_nil: bool
    """Whether a column that had nil may have more, which are then not gaps."""
    sizes: Sizes
    inner: bool
    """Whether a square table is a list of columns."""
    counts: bool
    """Whether a whole number that equals the number of rows is that number."""


class RowArrangement:
    """New arguments `alone`, and the `joint` arguments that have the fitted rows before the new.

    `control` is `joint` with all that is not rows as it was fitted. If the new rows begin with the
    fitted ones, it `extends` them, and they are not repeated.

    A value that is left out is a gap: a NaN of its own, which a distribution refuses and an
    `observe` can be seen to receive. `gaps` has the fitted values of its column, by its `id`.
    """

    def __init__(self, old: Value, new: Value, reading: RowInterpretation) -> None:
        self.stands_in, self.keeps_nil, self.sizes, self.inner, self.counts = reading
        self.gaps: dict[int, tuple[float, Sequence[Value]]] = {}
        self._columns: dict[tuple[int, Value], tuple[Sequence[Value], list[Value]]] = {}
        self._nans: dict[int, tuple[Sequence[Value], bool]] = {}
        self.changes_rest = False
        """Whether anything but rows has changed."""
        self.extends = True
        self.alone, self.joint, self.control = self._arguments(old, new)
        if not self.extends:
            self.gaps.clear()
            self.alone, self.joint, self.control = self._arguments(old, new)

    def _arguments(self, old: Value, new: Value) -> tuple[Value, ...]:
        return self._items(old, new) if has_end(old) and has_end(new) else self._merge(old, new)

    def _items(self, old: Value, new: Value) -> tuple[Value, ...]:
        merged = [self._merge(*pair) for pair in zip_longest(realize(old), realize(new))]
        return tuple(vector_of(each[at] for each in merged) for at in range(3))

    def _merge(self, old: Value, new: Value) -> tuple[Value, ...]:
        """One part of the arguments: alone, joint and as the control."""
        size = len(realize(old)) if has_end(old) else old if type(old) is int else None
        lengths = sorted(now for then, now in self.sizes if then == size)
        if self.counts and type(old) is int and lengths and (new is None or new in lengths):
            new = lengths[-1] if new is None else new
            return new, *[new if self.extends else old + new] * 2
        if new is None and lengths and has_end(old):
            return self._rows(realize(old), [None] * lengths[-1])
        if isinstance(old, Map) and isinstance(new, Map):
            parts = [old] * 3
            for key in dict.fromkeys(key for each in (old, new) for key, _ in each.items()):
                merged = self._merge(old.lookup(key), new.lookup(key))
                parts = [part.assoc(key, each) for part, each in zip(parts, merged, strict=True)]
            return tuple(parts)
        if has_end(old) and has_end(new):
            before, after = realize(old), realize(new)
            square = self.inner and len(before) == len(after) > 0 and has_end(before[0])
            if len(after) in lengths and not square:
                return self._rows(before, after)
            if len(before) == len(after) and not equal(old, new):
                return self._items(old, new)
        if new is None or equal(old, new):
            return old, old, old
        self.changes_rest = True
        return new, new, old

    def _rows(self, old: Sequence[Value], new: Sequence[Value]) -> tuple[Value, ...]:
        self.extends &= len(new) >= len(old) and all(map(_is_same_row, old, new))
        if self.extends:
            return (vector_of(self._with_gaps(row, old) for row in (*old, *new[len(old) :])),) * 3
        added = [self._with_gaps(row, old) for row in new]
        return vector_of(added), *[vector_of((*old, *added))] * 2

    def _with_gaps(self, item: Value, column: Sequence[Value]) -> Value:
        """An item with a gap for whatever it lacks that the fitted items of its column have."""
        example = next((each for each in column if each is not None), None)
        if _is_nan(item) and not self._had_nan(column):  # An array can hold no nil.
            item = None
        if isinstance(example, Map) and (item is None or isinstance(item, Map)):
            given, item = item or Map({}), example if item is None else item
            for key, _ in example.items():
                item = item.assoc(
                    key, self._with_gaps(given.lookup(key), self._inside(column, key))
                )
            return item
        if has_end(example) and (item is None or has_end(item)):
            cells, width = [] if item is None else [*realize(item)], 0
            if item is None or (len(cells) + 1 == len(realize(example)) and _is_regular(column)):
                width = len(realize(example))
            if width or any(each is None or _is_nan(each) or has_end(each) for each in cells):
                cells += [None] * (width - len(cells))
                inside = (self._inside(column, at) for at in range(len(cells)))
                return vector_of(map(self._with_gaps, cells, inside))
        if item is not None or (self.keeps_nil and any(each is None for each in column)):
            return item
        gap: float = unpack("d", pack("Q", _QUIET_NAN + len(self.gaps) + 1))[0]
        if self.stands_in and type(example) in NUMBER_TYPES:
            gap = float(example or 0) + 0.0  # The sum is a new object, with its own `id`.
        self.gaps[id(gap)] = gap, column
        return gap

    def _had_nan(self, column: Sequence[Value]) -> bool:
        if id(column) not in self._nans:
            self._nans[id(column)] = column, any(map(_is_nan, column))
        return self._nans[id(column)][1]

    def _inside(self, column: Sequence[Value], key: Value) -> list[Value]:
        if (id(column), key) not in self._columns:
            cells = [each.lookup(key) for each in column if isinstance(each, Map)]
            cells += (row[key] for row in map(realize, filter(has_end, column)) if key < len(row))
            self._columns[id(column), key] = column, cells
        return self._columns[id(column), key][1]


def _is_nan(item: Value) -> bool:
    return type(item) is float and item != item


def arrangements(old: Value, new: Value) -> Iterator[RowArrangement]:
    changes = set[tuple[int, int, bool]]()
    listed = has_end(old) and has_end(new)
    for pair in zip(realize(old), realize(new), strict=False) if listed else [(old, new)]:
        changes.update(_changes(*pair))
    sure = frozenset((then, now) for then, now, plain in changes if plain)
    others = [frozenset([each[:2]]) for each in sorted(changes, reverse=True)[:4]]
    candidates = [*dict.fromkeys(filter(None, [sure, *others]))] or [sure]
    no_yes = False, True
    for reading in product(no_yes, no_yes, candidates, no_yes, (True, False)):
        yield RowArrangement(old, new, RowInterpretation(*reading))


def origin_of(value: Value) -> object:
    """A key that identifies a datum. Each gap has its own NaN, whose bits survive arithmetic."""
    return pack("d", abs(value)) if type(value) is float and value != value else id(value)


def _changes(old: Value, new: Value) -> Iterator[tuple[int, int, bool]]:
    """Each sequence that may hold new rows: its two lengths, and whether it plainly does."""
    if isinstance(old, Map) and isinstance(new, Map):
        for key, item in old.items():
            yield from _changes(item, new.lookup(key))
    elif has_end(old) and has_end(new):
        before, after = realize(old), realize(new)
        plain = len(before) != len(after) or any(each is None for each in after)
        if plain or not equal(old, new):
            yield len(before), len(after), plain
        if len(before) == len(after):
            for pair in zip(before, after, strict=True):
                yield from _changes(*pair)


def _is_same_row(old: Value, new: Value) -> bool:
    """Whether a new row is a fitted one, but for what it leaves out."""
    if isinstance(old, Map) and isinstance(new, Map):
        return all(_is_same_row(old.lookup(key), item) for key, item in new.items())
    if has_end(old) and has_end(new):
        before, after = realize(old), realize(new)
        return len(before) == len(after) and all(map(_is_same_row, before, after))
    return new is None or equal(old, new)


def _is_regular(column: Sequence[Value]) -> bool:
    return len({len(realize(each)) for each in column[:100] if has_end(each)}) == 1
