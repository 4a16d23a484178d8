"""A query's argument as inputs, so that one graph and its machine code serve many data sets."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...stdlib.values import Keyword, Map, Value, Vector
from ..graph.nodes import Data, Input, Node, read
from ..graph.symbolic_values import Assemble, Form, column, map_shape, parts_of, unknown
from .branch_merging import EXACT

Build = Callable[[Iterator[Input], tuple[Node, ...]], Value]
"""Makes a symbolic value from the next inputs, at some places in the rows around it."""
_NAMES = (Keyword, str, type(None))
_FEW = 12


class Unsuited(Exception):
    """The argument holds something other than finite numbers and names in regular arrangements."""


class ArgumentLayout(NamedTuple):
    """Arguments with equal shapes differ only in the numbers in their arrays."""

    shape: Hashable
    arrays: list[NDArray[Any]]
    build: Build

    def symbolic(self) -> tuple[Value, list[Input]]:
        inputs = [*map(Input, self.arrays)]
        return self.build(iter(inputs), ()), inputs


def layout_of(argument: Vector, captured: tuple[Value, ...], *, integers: bool) -> ArgumentLayout:
    """The layout of the tuple of a query's argument and captured values.

    Without `integers`, whole numbers and booleans are part of the shape.
    """
    parts = [_record([argument], (), integers)]
    return _joined(tuple, parts + [_layout([each], (), integers) for each in captured], tuple)


def _layout(items: list[Value], rows: tuple[int, ...], integers: bool) -> ArgumentLayout:
    """The layout of one value, or of the like values that fill some rows."""
    first, kinds = items[0], set(map(type, items))
    if len(kinds) > 1:
        raise Unsuited
    if type(first) is np.ndarray:
        if len({each.shape for each in items}) > 1:
            raise Unsuited
        return _numbers(np.array(items).reshape(rows + first.shape), len(rows), integers, "array")
    if type(first) in (float, int, bool):
        return _numbers(np.array(items).reshape(rows), len(rows), integers, "vector")
    if type(first) in _NAMES and len(set(items)) == 1:
        return ArgumentLayout(first, [], lambda inputs, places: first)
    if isinstance(first, Map) and len(set(map(map_shape, items))) == 1:
        return _record(items, rows, integers)
    if type(first) is not Vector or len(set(map(len, items))) > 1:
        raise Unsuited
    try:
        if not first:
            raise Unsuited
        inner = _layout([part for each in items for part in each], (*rows, len(first)), integers)
    except Unsuited:
        if len(first) > _FEW:
            raise
        return _record(items, rows, integers)

    def build(inputs: Iterator[Input], places: tuple[Node, ...]) -> Value:
        return column(len(first), lambda at: inner.build(inputs, (*places, at)), "vector")

    return ArgumentLayout((len(first), inner.shape), inner.arrays, build)


def _record(items: list[Value], rows: tuple[int, ...], integers: bool) -> ArgumentLayout:
    """Maps or short vectors, whose parts each have a layout of their own."""
    taken = [each for each in map(parts_of, items) if each]
    fields = zip(*(parts for parts, _ in taken), strict=True)
    parts, assemble = [_layout([*each], rows, integers) for each in fields], taken[0][1]
    names = map_shape(items[0]) if isinstance(items[0], Map) else Vector
    return _joined(names, parts, assemble)


def _joined(names: Hashable, parts: list[ArgumentLayout], assemble: Assemble) -> ArgumentLayout:
    return ArgumentLayout(
        (names, *(each.shape for each in parts)),
        [array for each in parts for array in each.arrays],
        lambda inputs, places: assemble([each.build(inputs, places) for each in parts]),
    )


def _numbers(array: NDArray[Any], depth: int, integers: bool, form: Form) -> ArgumentLayout:
    kind = array.dtype.kind
    if kind not in "fib" or not array.size:
        raise Unsuited
    if kind != "b" and not abs(array).max() < (np.inf if kind == "f" else EXACT):
        raise Unsuited
    is_input = integers or kind == "f"
    known = None if is_input else Data(array)

    def build(inputs: Iterator[Input], places: tuple[Node, ...]) -> Value:
        store = known or next(inputs)

        def entry(at: tuple[Node, ...]) -> Value:
            if len(at) == array.ndim:
                return unknown(read(store, *at))
            return column(array.shape[len(at)], lambda place: entry((*at, place)), form)

        return entry(places)

    shape = kind, array.shape, depth, form, None if is_input else array.tobytes()
    return ArgumentLayout(shape, [array] * is_input, build)
