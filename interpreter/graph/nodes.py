"""Scalar expressions: the five kinds of node, and the functions that build them.

Nodes are hash-consed, so `is` compares them and they serve as dict keys. Build them with the
functions and operators here, which fold constants and convert ints to floats where they meet.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from typing import Any, TypeVar
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from ...stdlib.numeric import INF
from ...stdlib.registry import OPERATIONS

_serials = count()


class Axis:
    """A counter from 0 to `size` - 1: the passes of a plate, the terms of a sum, or the places in
    a vector. `size` is at least 1."""

    __slots__ = ("serial", "size")

    def __init__(self, size: int) -> None:
        self.size = size
        self.serial = next(_serials)

    def __repr__(self) -> str:
        return f"i{self.serial}"


class Store:
    """An array that nodes read: `Data`, a `Recurrence` or a `Choice`.

    `low` and `high` bound its entries when they are ints.
    """

    kind: type
    shape: tuple[int, ...]
    name: str | None = None
    low: float = -INF
    high: float = INF

    @property
    def count(self) -> float:
        """How many values an entry may have."""
        return 2 if self.kind is bool else self.high - self.low + 1


class Data(Store):
    """Known numbers, as a C-ordered array of float64, int64 or bool."""

    def __init__(self, array: NDArray[Any], name: str | None = None) -> None:
        self.kind = {"f": float, "b": bool}.get(array.dtype.kind, int)
        self.array = np.asarray(array, dtype=self.kind, order="C")
        self.shape = array.shape
        self.name = name
        if self.kind is int:
            self.low, self.high = int(array.min()), int(array.max())


class Input(Store):
    """Finite numbers that may differ from one use of a graph to the next, so none is `fixed`.

    Machine code reads `array` where it lies, and `Graph.load_inputs` fills it.
    """

    def __init__(self, array: NDArray[Any]) -> None:
        self.kind = {"f": float, "b": bool}.get(array.dtype.kind, int)
        self.array = np.array(array, dtype=self.kind, order="C")
        self.shape = array.shape
        if self.kind is int:
            self.low, self.high = -(2**53), 2**53


class Recurrence(Store):
    """The state of a scan: one entry for each pass of its plate, and of the plates around that.

    The entry is `step`, which may read earlier entries of this and the plate's other recurrences.
    The start is part of the step, as in `select(i == 0, start, state[i - 1]) * x[i]`.
    An entry that is not worked out yet may be read and ignored, so ints start within the bounds.
    """

    step: Node

    def __init__(self, kind: type, axes: tuple[Axis, ...], name: str | None = None) -> None:
        self.kind = kind
        self.axes = axes
        self.shape = tuple(axis.size for axis in axes)
        self.name = name

    @property
    def places(self) -> tuple[Node, ...]:
        """The indices of the entry that belongs to the pass in hand."""
        return tuple(map(index, self.axes))


class Node:
    """A float, int or bool: that is its `kind`.

    `axes` are the counters that it varies with, and `fixed` says that it reads only `Data`. An
    int lies between `low` and `high`. A node's `serial` is greater than those of its `operands`.
    """

    __slots__ = ("__weakref__", "axes", "fixed", "high", "kind", "low", "operands", "serial")

    def __init__(self, kind: type, operands: tuple[Node, ...] = ()) -> None:
        self.kind = kind
        self.operands = operands
        self.serial = next(_serials)
        self.low: float = -INF
        self.high: float = INF
        axes, fixed = _NO_AXES, True
        for operand in operands:
            if operand.axes:
                axes = axes | operand.axes if axes else operand.axes
            fixed = fixed and operand.fixed
        self.axes: frozenset[Axis] = axes
        self.fixed: bool = fixed

    def __bool__(self) -> bool:
        raise TypeError("a node has no truth value yet; compare it with TRUE or FALSE")

    def __add__(self, other: Operand) -> Node:
        return apply("add", self, other)

    def __radd__(self, other: Operand) -> Node:
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> Node:
        return apply("sub", self, other)

    def __rsub__(self, other: Operand) -> Node:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Node:
        return apply("mul", self, other)

    def __rmul__(self, other: Operand) -> Node:
        return apply("mul", other, self)

    def __truediv__(self, other: Operand) -> Node:
        return apply("div", self, other)

    def __rtruediv__(self, other: Operand) -> Node:
        return apply("div", other, self)

    def __neg__(self) -> Node:
        return apply("neg", self)

    def __lt__(self, other: Operand) -> Node:
        return apply("lt", self, other)

    def __le__(self, other: Operand) -> Node:
        return apply("le", self, other)

    def __gt__(self, other: Operand) -> Node:
        return apply("lt", other, self)

    def __ge__(self, other: Operand) -> Node:
        return apply("le", other, self)

    def __and__(self, other: Operand) -> Node:
        return apply("and", self, other)

    def __or__(self, other: Operand) -> Node:
        return apply("or", self, other)

    def __invert__(self) -> Node:
        return apply("not", self)

    def equals(self, other: Operand) -> Node:
        return apply("eq", self, other)


Operand = Node | float
_NO_AXES = frozenset[Axis]()


class Constant(Node):
    __slots__ = ("value",)

    def __init__(self, value: float) -> None:
        super().__init__(type(value))
        self.value: Any = value
        if self.kind is int:
            self.low = self.high = value

    def __repr__(self) -> str:
        return repr(self.value)


class Index(Node):
    """The value of a counter."""

    __slots__ = ("axis",)

    def __init__(self, axis: Axis) -> None:
        super().__init__(int)
        self.axis = axis
        self.axes = frozenset({axis})
        self.low, self.high = 0, axis.size - 1

    def __repr__(self) -> str:
        return repr(self.axis)


class Read(Node):
    """An entry of a store. The operands are its indices, and each is clamped to its dimension.

    An index is out of range only where the value goes unused: in an arm that is not taken, under
    a false guard, or after a failed check.
    """

    __slots__ = ("store",)

    def __init__(self, store: Store, indices: tuple[Node, ...]) -> None:
        super().__init__(store.kind, indices)
        self.store = store
        self.fixed = self.fixed and isinstance(store, Data)
        self.low, self.high = store.low, store.high

    def __repr__(self) -> str:
        return f"{self.store.name or type(self.store).__name__}{list(self.operands) or ''}"


class Apply(Node):
    """An `Operation`, named by `op`, on some operands."""

    __slots__ = ("op",)

    def __init__(self, op: str, operands: tuple[Node, ...]) -> None:
        operation = OPERATIONS[op]
        super().__init__(operation.kind or operands[-1].kind, operands)
        self.op = op
        if self.kind is int and operation.bounds:
            self.low, self.high = operation.bounds(*operands)

    def __repr__(self) -> str:
        shown = (f"{each.op}(...)" if type(each) is Apply else repr(each) for each in self.operands)
        return f"{self.op}({', '.join(shown)})"


class Sum(Node):
    """The operands are a term and a count: it adds the term over the first so many values of
    `axis`, which is its own. The count is usually the axis's size. `rewrite.total` builds one."""

    __slots__ = ("axis",)

    def __init__(self, axis: Axis, term: Node, count: Node) -> None:
        super().__init__(term.kind, (term, count))
        self.axis = axis
        self.axes -= {axis}
        if self.kind is int:
            self.low, self.high = min(0, term.low * axis.size), max(0, term.high * axis.size)

    def __repr__(self) -> str:
        return f"sum({self.axis}, {self.operands[0]})"


_interned: dict[tuple[Any, ...], ref[Any]] = {}
"""The live nodes by key. A `WeakValueDictionary` would take several times as long."""
NodeType = TypeVar("NodeType", bound=Node)


def shared(key: tuple[Any, ...], node_type: type[NodeType], *parts: Any) -> NodeType:
    """The one node with this key."""
    found = _interned.get(key)
    node: NodeType | None = found() if found else None
    if node is None:
        node = node_type(*parts)
        _interned[key] = ref(node, partial(_forget, key))
    return node


def _forget(key: tuple[Any, ...], dead: ref[Any], made: dict[Any, ref[Any]] = _interned) -> None:
    if made.get(key) is dead:
        del made[key]


def constant(value: float) -> Constant:
    """A Python float, int or bool as a node."""
    # 0.0 equals -0.0, and NaN does not equal itself.
    return shared((type(value), value if value and value == value else str(value)), Constant, value)


TRUE, FALSE, ZERO, ONE = constant(True), constant(False), constant(0), constant(1)
NEVER = constant(-INF)
"""The log of no weight."""


def as_node(operand: Operand) -> Node:
    return operand if isinstance(operand, Node) else constant(operand)


def index(axis: Axis) -> Node:
    return shared((axis,), Index, axis)


def read(store: Store, *indices: Operand) -> Node:
    places = tuple(map(as_node, indices))
    known = [place.value for place in places if type(place) is Constant]
    if isinstance(store, Data) and len(known) == len(places):
        pairs = zip(known, store.shape, strict=True)
        return constant(store.array.item(*(min(max(at, 0), size - 1) for at, size in pairs)))
    return shared((store, places), Read, store, places)


def real(operand: Operand) -> Node:
    """As a float."""
    node = as_node(operand)
    return node if node.kind is float else apply("float", node)


def select(test: Node, then: Operand, otherwise: Operand) -> Node:
    return apply("select", test, then, otherwise)


def all_of(tests: Iterable[Node]) -> Node:
    result: Node = TRUE
    for test in tests:
        result &= test
    return result


def any_of(tests: Iterable[Node]) -> Node:
    result: Node = FALSE
    for test in tests:
        result |= test
    return result


_FLOATS = {float}


SIMPLIFIERS: dict[str, Callable[..., Node | None]] = {}
"""From an operation and its operands to a simpler node, if there is one. See `simplification`."""


def apply(op: str, *arguments: Operand) -> Node:
    if (found := _interned.get((op, arguments))) and (node := found()) is not None:
        return node  # type: ignore[no-any-return]
    first = op in ("select", "pick")
    operands: list[Node] = []
    kinds = set()
    for each in arguments:
        operand = each if isinstance(each, Node) else constant(each)
        if operands or not first:
            kinds.add(operand.kind)
        operands.append(operand)
    if kinds != _FLOATS and (OPERATIONS[op].real or float in kinds):
        operands[first:] = map(real, operands[first:])
    elif len(kinds) > 1:
        operands[first:] = (apply("int", each) for each in operands[first:])
    if type(operands[0]) is type(operands[-1]) is Constant:
        known = [each.value for each in operands if type(each) is Constant]
        if len(known) == len(operands):
            return constant(OPERATIONS[op].scalar(*known))
    if op in SIMPLIFIERS and (simpler := SIMPLIFIERS[op](op, *operands)) is not None:
        return simpler
    parts = tuple(operands)
    return shared((op, parts), Apply, op, parts)


def operands_of(op: str, node: Node) -> tuple[Node, ...]:
    """The node's operands if it applies this operation, and otherwise none."""
    return node.operands if type(node) is Apply and node.op == op else ()
