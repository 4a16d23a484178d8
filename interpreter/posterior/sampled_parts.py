"""The parts of a result, as weighted draws show them. Each is taken apart only when asked for."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain, islice, zip_longest
from math import inf
from typing import Any

import numpy as np

from ...stdlib.core.collections import get, nth
from ...stdlib.distributions import Distribution
from ...stdlib.distributions.categorical import Categorical
from ...stdlib.errors import LambethError
from ...stdlib.mem_and_store import Remembering
from ...stdlib.values import (
    MISSING,
    NUMBER_TYPES,
    Char,
    Keyword,
    Map,
    Marker,
    Sequential,
    Set,
    Symbol,
    Value,
    Vector,
    as_key,
    from_key,
    is_lazy,
    iterate,
    realize,
)
from ...stdlib.weights import inner
from ..runtime.functions import node_of, source_of
from .draws import Columns, Draws, Path
from .result_parts import COUNT, Array, Part

LONGEST = 100_000
"""A lazy sequence with more items than this is taken to be endless, and has no parts."""
_ATOMS = frozenset({*NUMBER_TYPES, bool, str, Keyword, Symbol, Char, Set, type(None)})
_ORDERED = (Sequential, np.ndarray)


class SampledPart(Part):
    """A part known by draws. `column` has its value in each draw of `rows`, or in all if None."""

    def __init__(
        self,
        path: Path,
        column: Sequence[Value] | Array,
        weights: Array,
        rows: Array | None = None,
        share: float = 1.0,
    ) -> None:
        self.path = path
        self.column = column
        self.weights = weights
        self.rows = rows
        self.share = share

    @cached_property
    def array(self) -> Array | None:
        """The column as one array, if it is made of numbers or booleans in a regular shape."""
        if isinstance(self.column, Columns):
            return self.column.leaves[()] if () in self.column.leaves else stack_numbers(self.items)
        return self.column if isinstance(self.column, np.ndarray) else stack_numbers(self.column)

    @cached_property
    def items(self) -> Sequence[Value]:
        if isinstance(self.column, np.ndarray):
            return self.column.tolist() if self.column.ndim == 1 else list(self.column)
        return self.column if isinstance(self.column, list) else list(self.column)

    @cached_property
    def numeric(self) -> bool:
        return not self._has_columns and self.array is not None

    @property
    def numbers(self) -> Array:
        assert self.array is not None
        return self.array

    @property
    def loses_digits(self) -> bool:
        """Whether `numbers` has rounded whole numbers that are too large for 64 bits."""
        first = self.column[0]
        while has_end(first) and not isinstance(first, np.ndarray):
            first = realize(first)[0]
        return type(first) is int and len(self.kinds) == 1 and self.numbers.dtype.kind == "f"

    @property
    def _has_columns(self) -> bool:
        return isinstance(self.column, Columns) and any(self.column.leaves)

    @property
    def needs_building(self) -> bool:
        """Whether some of the part is in no array, so that each draw must be built to see it."""
        if not isinstance(self.column, Columns) or () in self.column.leaves:
            return False
        return not self.column.leaves or any(each.needs_building for each in self.children.values())

    @cached_property
    def kinds(self) -> set[type]:
        uniform = isinstance(self.column, Columns) and self.column.leaves
        return {type(self.column[0])} if uniform else set(map(type, self.items))

    @cached_property
    def children(self) -> Mapping[Value, SampledPart]:
        columns: Mapping[Value, Any] = {}
        if isinstance(self.column, Columns) and self._has_columns:
            columns = split_columns(self.column)
        elif self.array is not None:
            columns = dict(enumerate(self.array.swapaxes(0, 1))) if self.array.ndim > 1 else {}
        elif all(issubclass(kind, Map) for kind in self.kinds):
            columns = _split_maps(self.items)
        elif self._sequences is not None:
            columns = dict(enumerate(zip_longest(*self._sequences, fillvalue=MISSING)))
        elif callable(self.items[0]):
            columns = _split_functions(self.items)
        return {key: self._part(key, column) for key, column in columns.items()}

    @cached_property
    def _sequences(self) -> list[tuple[Value, ...]] | None:
        return _realize_rows(self.items, self.kinds)

    def _part(self, key: Value, column: Any) -> SampledPart:
        path = (*self.path, key)
        if isinstance(column, np.ndarray | Columns) or Marker not in set(map(type, column)):
            return SampledPart(path, column, self.weights, self.rows, self.share)
        kept = np.flatnonzero([each is not MISSING for each in column])
        weights = np.maximum(self.weights[kept], np.finfo(float).tiny)
        rows = kept if self.rows is None else self.rows[kept]
        present = [each for each in column if each is not MISSING]
        return SampledPart(path, present, weights / weights.sum(), rows, self.share * weights.sum())

    def blocks(self, depth: int = 12) -> Iterator[SampledPart]:
        """The parts that `leaves` gives, except that an array of numbers stays whole."""
        if self.numeric or not depth:
            yield self
        elif not self._has_columns and self._sequences and len(set(map(len, self._sequences))) > 1:
            yield self._part(COUNT, np.array([*map(len, self._sequences)]))
            yield self
        elif self.children:
            for child in self.children.values():
                yield from child.blocks(depth - 1)
        else:
            yield self

    def leaves(self) -> Iterator[SampledPart]:
        for block in self.blocks():
            if block.numeric and block.numbers.ndim > 1:
                for child in block.children.values():
                    yield from child.leaves()
            else:
                yield block

    def mean(self) -> Any:
        # Measured from one draw, a constant comes out exact.
        origin = np.nan_to_num(self.numbers[0].astype(float), posinf=0, neginf=0)
        return origin + self._average(self.numbers - origin)

    def sd(self) -> Any:
        with np.errstate(invalid="ignore", over="ignore"):
            return np.sqrt(self._average((self.numbers - self.mean()) ** 2))

    def _average(self, numbers: Array) -> Any:
        if numbers.ndim == 1:
            return np.float64(inner(self.weights, numbers))
        return np.tensordot(self.weights, numbers, 1)

    def quantile(self, levels: Array) -> Array:
        weights = None if self.weights.min() == self.weights.max() else self.weights
        numbers = self.numbers.astype(float, copy=False)
        return np.asarray(np.quantile(numbers, levels, 0, method="inverted_cdf", weights=weights))

    def masses(self, edges: Array) -> Array:
        numbers = self.numbers.astype(float, copy=False)
        return np.histogram(numbers, len(edges) - 1, (edges[0], edges[-1]), weights=self.weights)[0]

    @cached_property
    def codes(self) -> tuple[list[Value], Array] | None:
        """The different values, and each draw's place among them. None for functions and such."""
        if self.numeric and self.numbers.ndim == 1:
            values, places = np.unique(self.numbers, return_inverse=True)
            exact = isinstance(self.column, np.ndarray | Columns) or len(self.kinds) == 1
            if exact and values.dtype.kind in "bi":
                return values.tolist(), places
        if not all(map(is_data, self.items[:: len(self.items) // 50 + 1])):
            return None
        seen: dict[Any, int] = {}
        places = np.array([seen.setdefault(as_key(each), len(seen)) for each in self.items])
        return [*map(from_key, seen)], places

    def table(self) -> list[tuple[Value, float]] | None:
        if self.codes is None:
            return None
        values, places = self.codes
        totals = np.bincount(places, self.weights)
        order = np.argsort(-totals, kind="stable")
        return list(zip(map(values.__getitem__, order), totals[order].tolist(), strict=True))

    def distribution(self) -> Distribution:
        if (table := self.table()) is None:
            raise LambethError(f"{self.name} is not data; sample the whole posterior instead")
        return Categorical(Vector(tuple(map(Vector, table))))


def roots_of(draws: Draws, weights: Array) -> list[SampledPart]:
    """The results, and then any predicts, as a map from each label to its last value."""
    roots = [SampledPart((), draws.values, weights)]
    if draws.predicts is not None:
        roots.append(SampledPart((), _predicts_by_label(draws.predicts), weights))
    return roots if len(roots) == 1 or roots[1].children else roots[:1]


def _predicts_by_label(predicts: Sequence[Value]) -> Sequence[Value]:
    """Each draw's predicts as a map. They stay in arrays if all draws have the same labels."""
    if isinstance(predicts, Columns) and predicts.leaves:
        labels = [as_key(label) for label, _ in predicts[0]]
        if {path[:2] for path in predicts.leaves} == {(at, 1) for at in range(len(labels))}:
            last = {label: at for at, label in enumerate(labels)}
            leaves = {
                (from_key(labels[path[0]]), *path[2:]): array
                for path, array in predicts.leaves.items()
                if last[labels[path[0]]] == path[0]
            }
            return Columns(len(predicts), leaves, lambda row: _by_label(predicts[row]))
    return [*map(_by_label, predicts)]


def _by_label(predicts: Value) -> Map:
    return Map({as_key(label): value for label, value in iterate(predicts)})


def is_data(value: Value) -> bool:
    """Whether a value is finite and compares by its contents."""
    if type(value) in _ATOMS or isinstance(value, np.ndarray):
        return True
    return (
        isinstance(value, Sequential | Map) and not _is_endless(value) and all(map(is_data, value))
    )


def has_end(value: Value) -> bool:
    """Whether a value is a sequence or an array, and not an endless one."""
    return isinstance(value, _ORDERED) and not _is_endless(value)


def _is_endless(value: Value) -> bool:
    return is_lazy(value) and next(islice(value, LONGEST, None), MISSING) is not MISSING


def _realize_rows(items: Sequence[Value], kinds: set[type]) -> list[tuple[Value, ...]] | None:
    if kinds == {Vector}:
        return [*map(Vector.items, items)]
    if not all(issubclass(kind, _ORDERED) for kind in kinds) or any(map(_is_endless, items)):
        return None
    return [*map(realize, items)]


def stack_numbers(items: Sequence[Value], *, alike: bool = False) -> Array | None:
    """Numbers, or nested sequences of them, as one array.

    `alike` refuses a mix of types, which would lose the booleans among a vector's numbers.
    """
    kinds = set(map(type, items))
    if kinds <= {*NUMBER_TYPES, bool}:
        if alike and len(kinds) != 1:
            return None
        kind = next(iter(kinds)) if kinds in ({int}, {bool}) else float
        try:
            return np.fromiter(items, kind, len(items))
        except OverflowError:
            return np.fromiter(map(_nearest_float, items), float, len(items))
    if kinds == {np.ndarray} and len({each.shape for each in items}) == 1:
        return np.array(items) if items[0].dtype.kind in "biuf" and items[0].size else None
    rows = _realize_rows(items, kinds)
    if rows is None or len(set(map(len, rows))) > 1:
        return None
    flat = stack_numbers([*chain.from_iterable(rows)], alike=True)
    return None if flat is None else flat.reshape(len(rows), -1, *flat.shape[1:])


def _nearest_float(number: Value) -> float:
    return float(number) if abs(number) <= sys.float_info.max else inf if number > 0 else -inf


def _split_maps(maps: Sequence[Map]) -> dict[Value, list[Value]]:
    tables = [each.flat() for each in maps]
    keys = dict.fromkeys(chain.from_iterable(tables))
    if len(keys) > 100 + 4 * max(map(len, tables)):
        return {}  # The keys are themselves what is random.
    return {from_key(key): [table.get(key, MISSING) for table in tables] for key in keys}


def _split_functions(functions: Sequence[Value]) -> dict[Value, Sequence[Value]]:
    """The parts of a fitted function are the values that it closes over, where those vary."""
    functions = [each.function if type(each) is Remembering else each for each in functions]
    node = node_of(functions[0])
    closures = [each for each in map(source_of, functions) if each and each.node is node]
    if node is None or len(closures) < len(functions):
        return {}
    columns = zip(
        node.captures, zip(*(each.captured for each in closures), strict=True), strict=True
    )
    return {Symbol(local.name): column for local, column in columns if len({*map(id, column)}) > 1}


def split_columns(whole: Columns) -> dict[Value, Columns]:
    build = cache(whole.build)
    first = build(0)
    keys = (
        [key for key, _ in first.items()] if isinstance(first, Map) else range(len(realize(first)))
    )
    pick: Any = get if isinstance(first, Map) else nth
    inner: dict[Value, dict[Path, Array]] = {key: {} for key in keys}
    for path, array in whole.leaves.items():
        inner[path[0]][path[1:]] = array

    def column(key: Value) -> Columns:
        return Columns(len(whole), inner[key], lambda row: pick(build(row), key))

    return {key: column(key) for key in keys}
