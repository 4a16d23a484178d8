"""The values of nodes, by NumPy."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import prod
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stdlib.registry import on_arrays
from .nodes import (
    Apply,
    Axis,
    Constant,
    Data,
    Index,
    Input,
    Node,
    Read,
    Store,
    Sum,
    constant,
    index,
    read,
)
from .rewrite import NodeArray, Rewrite, rewriter, walk

Contents = Mapping[Store, NDArray[Any]]
"""The entries of choices and recurrences, each in an array of its store's shape."""

LARGEST_TABLE = 20_000_000


def computer(
    places: Mapping[Axis, Any], contents: Contents, known: Mapping[Node, Any] | None = None
) -> Callable[[Node], Any]:
    """A function from nodes to their values, which remembers them.

    `places` gives each counter an int or an array of ints, and arrays broadcast. `known` gives
    some nodes outside any sum their values outright.
    """
    done: dict[Node, Any] = dict(known or {})

    def value_of(node: Node) -> Any:
        if type(node) is Apply:
            return on_arrays(node.op, *(done[each] for each in node.operands))
        if type(node) is Constant:
            return np.array(node.value)[()]
        if type(node) is Index:
            return np.asarray(places[node.axis])
        if type(node) is Read:
            store = node.store
            pairs = zip(node.operands, store.shape, strict=True)
            where = tuple(np.minimum(np.maximum(done[at], 0), size - 1) for at, size in pairs)
            return (store.array if isinstance(store, Data | Input) else contents[store])[where]
        assert type(node) is Sum
        term, count = node.operands
        depth = max((np.ndim(places[axis]) for axis in node.axes), default=0)
        counter = np.arange(node.axis.size).reshape(-1, *[1] * depth)
        terms = computer({**places, node.axis: counter}, contents)(term)
        return np.where(counter < done[count], terms, 0).sum(axis=0)

    def compute(root: Node) -> Any:
        # A sum works out its own term, with one more counter.
        if root in done:
            return done[root]
        nodes = walk([root], lambda node: node not in done)
        with np.errstate(all="ignore"):
            for node in nodes:
                if node.axes <= places.keys():
                    done[node] = value_of(node)
        return done[root]

    return compute


def grid(axes: Sequence[Axis]) -> dict[Axis, NDArray[Any]]:
    """Places that run through every combination of some counters, one dimension each."""
    return dict(zip(axes, np.indices([axis.size for axis in axes], sparse=True), strict=True))


def values_of(array: NodeArray, contents: Contents | None = None) -> NDArray[Any]:
    """All the elements of an array that varies with no other axes. Do not write to them."""
    return np.broadcast_to(computer(grid(array.axes), contents or {})(array.element), array.shape)


def in_order(axes: frozenset[Axis]) -> tuple[Axis, ...]:
    return tuple(sorted(axes, key=attrgetter("serial")))


def tabulated(node: Node) -> Node:
    """A fixed node as a constant, or as one read of data at its counters."""
    axes = in_order(node.axes)
    plain = type(node) is Read and all(type(each) in (Index, Constant) for each in node.operands)
    if plain or type(node) in (Index, Constant) or prod(axis.size for axis in axes) > LARGEST_TABLE:
        return node
    table = values_of(NodeArray(node, axes))
    if (table == table.flat[0]).all():
        return constant(table.flat[0].item())
    return read(Data(table), *map(index, axes))


def leading_run(test: Node, axis: Axis) -> tuple[Node, bool] | None:
    """For how many of a counter's first values a fixed test holds, and whether it holds for no
    others. None if the test is random, or its table too large."""
    outer = in_order(test.axes - {axis})
    if not test.fixed or prod(each.size for each in (*outer, axis)) > LARGEST_TABLE:
        return None
    table = values_of(NodeArray(test, (*outer, axis)))
    counts = np.where(table.all(-1), axis.size, table.argmin(-1))
    return read(Data(counts), *map(index, outer)), bool(counts.sum() == table.sum())


def tabulator() -> Rewrite:
    """A rewrite that does beforehand all the work that depends on no choice.

    That includes a function of an entry of a table, as in `log(weights[state])`. It leaves
    counters alone, since `i - 1` and `i == 0` say more than their tables would.
    """

    def rule(node: Node) -> Node:
        if node.fixed:
            worth_it = node.kind is float or any(type(each) is Read for each in node.operands)
            return tabulated(node) if worth_it else node
        if type(node) is Sum:
            return _row_total(node)
        return _of_entries(node) if type(node) is Apply and node.kind is float else node

    return rewriter(rule)


def _table(node: Node) -> NDArray[Any] | None:
    return node.store.array if type(node) is Read and isinstance(node.store, Data) else None


def _row_total(node: Sum) -> Node:
    """The sum of a random row of a table."""
    term, count = node.operands
    table, places = _table(term), term.operands
    if table is None or type(count) is not Constant or table.shape[-1] != count.value:
        return node
    if places[-1] is not index(node.axis) or any(node.axis in each.axes for each in places[:-1]):
        return node
    return read(Data(table.sum(axis=-1)), *places[:-1])


def _of_entries(node: Apply) -> Node:
    """An operation on constants and on entries of tables, all at the same random place."""
    reads = [each for each in node.operands if type(each) is not Constant]
    tables = {each: table for each in reads if (table := _table(each)) is not None}
    places = {(each.operands, table.shape) for each, table in tables.items()}
    if len(places) != 1 or not tables.keys() >= set(reads):
        return node
    operands = (
        np.array(each.value) if type(each) is Constant else tables[each] for each in node.operands
    )
    with np.errstate(all="ignore"):
        return read(Data(on_arrays(node.op, *operands)), *reads[0].operands)
