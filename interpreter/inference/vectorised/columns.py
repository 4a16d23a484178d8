"""Lanes, and the values that differ between them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....stdlib.values import Keyword, Value
from ..tabling.value_keys import ValueKeys

Rows = NDArray[np.intp]
_SELF_KEYED = ({int}, {bool}, {str}, {Keyword})
_FEW = 64


class RunLanes:
    """Some runs, each of which continues the run at its `index` in the parent."""

    def __init__(
        self, parent: RunLanes | None, index: Rows, logs: NDArray[np.float64], gathered: Value
    ) -> None:
        self.parent, self.index, self.size = parent, index, len(index)
        self.logs = logs
        """The log joint probability of each run so far."""
        self.slack: Any = None if parent is None or parent.slack is None else parent.slack[index]
        """Once runs are pooled, how far the likeliest in each lane lies below the lane's log."""
        self.gathered = gathered
        """The pair of what the runs have yielded and what they have predicted."""
        self._rows: dict[RunLanes | None, Rows] = {parent: index}

    def rows_in(self, ancestor: RunLanes) -> Rows:
        """The run in some earlier lanes that each of these continues."""
        if ancestor is self:
            return np.arange(self.size)
        if ancestor not in self._rows:
            rows, at = self.index, self.parent
            while at and ancestor not in at._rows:
                rows, at = at.index[rows], at.parent
            assert at
            self._rows[ancestor] = at._rows[ancestor][rows]
        return self._rows[ancestor]


class Column:
    """For each lane, the code of one of some `values`. Floats are held in an array."""

    __slots__ = ("codes", "lanes", "values")

    def __init__(self, lanes: RunLanes, codes: Rows, values: Any) -> None:
        self.lanes, self.codes, self.values = lanes, codes, values

    def codes_in(self, lanes: RunLanes) -> Rows:
        return self.codes if lanes is self.lanes else self.codes[lanes.rows_in(self.lanes)]

    def decoded(self, codes: Rows) -> list[Value]:
        if type(self.values) is np.ndarray:
            return self.values[codes].tolist()  # type: ignore[no-any-return]
        return [*map(self.values.__getitem__, codes.tolist())]


class Composite(NamedTuple):
    """A collection or a function that is not yet made, since its parts may be columns. The `maker`
    is a Python function of the parts, or the tree of a function that captures them."""

    maker: Any
    parts: tuple[Value, ...]


def leaves_of(value: Value) -> Iterator[Value]:
    if type(value) is Composite:
        for part in value.parts:
            yield from leaves_of(part)
    else:
        yield value


def map_leaves(change: Callable[[Value], Value], value: Value) -> Value:
    if type(value) is Composite:
        return Composite(value.maker, tuple(map_leaves(change, part) for part in value.parts))
    return change(value)


def moved(value: Value, source: RunLanes, rows: Rows, target: RunLanes) -> Value:
    """A value in some lanes that stand for some rows of others."""

    def move(leaf: Value) -> Value:
        if type(leaf) is not Column:
            return leaf
        return Column(target, leaf.codes_in(source)[rows], leaf.values)

    return map_leaves(move, value)


def encode(lanes: RunLanes, codes: Rows, values: list[Value], keys: ValueKeys) -> Value:
    """A column in which equal values share a code, or the one value that all lanes have."""
    if len(values) == 1:
        return values[0]
    kinds = set(map(type, values))
    if kinds == {float}:
        return Column(lanes, codes, np.array(values))
    own = values if kinds in _SELF_KEYED else [*map(keys.of, values)]
    distinct = dict(zip(own, values, strict=True))
    if len(distinct) == 1:
        return values[0]
    if len(distinct) < len(values):
        places = dict(zip(distinct, range(len(distinct)), strict=True))
        codes = np.array([*map(places.__getitem__, own)])[codes]
    return Column(lanes, codes, [*distinct.values()])


def renumber(codes: Rows, count: int) -> tuple[Rows, Rows]:
    """For each different code a place that has it, and for each place its code's rank. All codes
    are below `count`."""
    if count > 8 * len(codes) + 1000:
        return np.unique(codes, return_index=True, return_inverse=True)[1:]
    places = np.full(count, -1)
    places[codes] = np.arange(len(codes))
    is_used = places >= 0
    return places[is_used], (np.cumsum(is_used) - 1)[codes]


def distinct_rows(lanes: RunLanes, columns: Sequence[Column]) -> tuple[Rows, Rows]:
    """One lane for each different row of some columns, and the number of each lane's row."""
    joint, count = np.zeros(lanes.size, np.intp), 1
    for column in columns:
        codes, size = column.codes_in(lanes), len(column.values)
        if size > _FEW and type(column.values) is np.ndarray:
            floats, ranks = np.unique(column.values.view(np.int64), return_inverse=True)
            codes, size = ranks[codes], len(floats)
        if count * size > 1 << 60:
            rows, joint = renumber(joint, count)
            count = len(rows)
        joint, count = joint * size + codes if count > 1 else codes, count * size
    return renumber(joint, count)


def concatenated(
    lanes: RunLanes, parts: Sequence[tuple[RunLanes, Value]], keys: ValueKeys
) -> Value:
    """The value in lanes that were joined from some others, given its value in each of those."""
    first = parts[0][1]
    if all(type(each) is Column and each.values is first.values for _, each in parts):
        shared = [each.codes_in(own) for own, each in parts]
        return Column(lanes, np.concatenate(shared), first.values)
    codes: list[Rows] = []
    values: list[Value] = []
    for own, each in parts:
        if type(each) is Column:
            rows, ranks = renumber(held := each.codes_in(own), len(each.values))
            codes.append(ranks + len(values))
            values += each.decoded(held[rows])
        else:
            codes.append(np.full(own.size, len(values)))
            values.append(each)
    return encode(lanes, np.concatenate(codes), values, keys)


def log_totals(groups: Rows, logs: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """The log of the total weight in each of some groups."""
    tops = np.full(count, -np.inf)
    np.maximum.at(tops, groups, logs)
    with np.errstate(divide="ignore"):
        tops += np.log(np.bincount(groups, np.exp(logs - tops[groups]), count))
    return tops
