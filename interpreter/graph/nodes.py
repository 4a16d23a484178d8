"""Scalar expressions: the five kinds of node, and the functions that build them.

Nodes are hash-consed, so `is` compares them and they serve as dict keys. Build them with the
functions and operators here, which fold constants and convert ints to floats where they meet.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from ...stdlib.numeric import INF
from .operations import ON_NUMBERS, RESULT_KINDS, bounds_of

_serials = count()


class Axis:
    """A counter from 0 to `size` - 1: the passes of a plate, the terms of a sum, or the places in
    a vector. `size` is at least 1."""

    __slots__ = ("name", "serial", "size")

    def __init__(self, size: int, name: str = "") -> None:
        self.size = size
        self.name = name
        self.serial = next(_serials)

    def __repr__(self) -> str:
        return f"{self.name or 'i'}{self.serial}"


class Store:
    """An array that nodes read: `Data`, a `Recurrence` or a `Choice`.

    `low` and `high` bound its entries when they are ints.
    """

    kind: type
    shape: tuple[int, ...]
    name: str | None = None
    low: float = -INF
    high: float = INF


class Data(Store):
    """Known numbers, as a C-ordered array of float64, int64 or bool."""

    def __init__(self, array: NDArray[Any], name: str | None = None) -> None:
        self.kind = {"f": float, "b": bool}.get(array.dtype.kind, int)
        self.array = np.asarray(array, dtype=self.kind, order="C")
        self.shape = array.shape
        self.name = name
        if self.kind is int:
            self.low, self.high = int(array.min()), int(array.max())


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
    """An operation that `operations` lists."""

    __slots__ = ("op",)

    def __init__(self, op: str, operands: tuple[Node, ...]) -> None:
        super().__init__(RESULT_KINDS.get(op) or operands[-1].kind, operands)
        self.op = op
        if self.kind is int:
            self.low, self.high = bounds_of(op, operands)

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


_made: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
Made = TypeVar("Made", bound=Node)


def shared(key: tuple[Any, ...], node_type: type[Made], *parts: Any) -> Made:
    """The one node with this key."""
    node: Made | None = _made.get(key)
    if node is None:
        node = _made[key] = node_type(*parts)
    return node


def constant(value: float) -> Constant:
    """A Python float, int or bool as a node."""
    # 0.0 equals -0.0, and NaN does not equal itself.
    return shared((type(value), value if value and value == value else str(value)), Constant, value)


TRUE, FALSE, ZERO, ONE = constant(True), constant(False), constant(0), constant(1)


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


_KEEP_KINDS = frozenset({
    "add", "sub", "mul", "neg", "abs", "min", "max", "floordiv", "mod",
    "lt", "le", "eq", "and", "or", "not", "select", "pick", "float", "int",
})  # fmt: skip
"""The others take only floats."""


def apply(op: str, *arguments: Operand) -> Node:
    operands = [each if isinstance(each, Node) else constant(each) for each in arguments]
    first = op in ("select", "pick")
    kinds = {each.kind for each in operands[first:]}
    if op not in _KEEP_KINDS or (len(kinds) > 1 and float in kinds):
        operands[first:] = map(real, operands[first:])
    elif len(kinds) > 1:
        operands[first:] = (apply("int", each) for each in operands[first:])
    known = [each.value for each in operands if type(each) is Constant]
    if len(known) == len(operands):
        return constant(ON_NUMBERS[op](*known))
    simpler = _simplified(op, operands)
    if simpler is not None:
        return simpler
    parts = tuple(operands)
    return shared((op, parts), Apply, op, parts)


def operands_of(op: str, node: Node) -> tuple[Node, ...]:
    """The node's operands if it applies this operation, and otherwise none."""
    return node.operands if type(node) is Apply and node.op == op else ()


def _is(node: Node, value: float) -> bool:
    return type(node) is Constant and node.value == value


def _simplified(op: str, operands: list[Node]) -> Node | None:
    """Only rules that also hold for infinities and NaN."""
    left, right = operands[0], operands[-1]
    match op:
        case "add" | "sub" if _is(right, 0):
            return left
        case "add" if _is(left, 0):
            return right
        case "add" | "sub" if left.kind is int:
            return _shifted(op, left, right)
        case "mul" | "div" | "power" | "floordiv" if _is(right, 1):
            return left
        case "mul" if _is(left, 1):
            return right
        case "neg" | "not" if inner := operands_of(op, left):
            return inner[0]
        case "float" | "int" if left.kind is RESULT_KINDS[op]:
            return left
        case "float" if (arms := operands_of("select", left)) and type(arms[1]) is Constant:
            return select(arms[0], real(arms[1]), real(arms[2]))
        case "int" if (inner := operands_of("float", left)) and inner[0].kind is int:
            return inner[0]
        case "floor" if operands_of("float", left):
            return left
        case "and" | "or":
            return _logical(TRUE if op == "or" else FALSE, left, right)
        case "lt" | "le" | "eq" if left.kind is not float:
            return _compared(op, left, right)
        case "lt" | "le" | "eq":
            return _compared_as_ints(op, left, right)
        case "select":
            return _selected(*operands)
        case "pick" if type(left) is Constant or len(set(operands[1:])) == 1:
            return operands[1 + int(min(max(left.low, 0), len(operands) - 2))]
    return None


def _shifted(op: str, left: Node, right: Node) -> Node | None:
    """An int plus constants is always written `add(x, constant)`."""
    if type(left) is Constant and op == "add":
        return right + left
    if type(right) is not Constant:
        return None
    if op == "sub":
        return left + constant(-right.value)
    inner = operands_of("add", left)
    return inner[0] + (inner[1] + right) if inner and type(inner[1]) is Constant else None


def _logical(decisive: Node, left: Node, right: Node) -> Node | None:
    for one, other in (left, right), (right, left):
        if one is decisive or other in operands_of("not", one):
            return decisive
        if type(one) is Constant or one is other:
            return other
    return None


def _compared(op: str, left: Node, right: Node) -> Node | None:
    if left is right:
        return constant(op != "lt")
    if left.kind is bool:
        return (left if right is TRUE else ~left) if type(right) is Constant else None
    if left.high < right.low or (op == "le" and left.high <= right.low):
        return constant(op != "eq")
    if left.low > right.high or (op == "lt" and left.low >= right.high):
        return FALSE
    if op == "lt" and type(right) is Constant and left.low == right.value - 1:
        return left.equals(right.value - 1)
    inner = operands_of("int", left)
    if op == "eq" and inner and inner[0].kind is bool and type(right) is Constant:
        return inner[0] if right.value else ~inner[0]
    return None


def _compared_as_ints(op: str, left: Node, right: Node) -> Node | None:
    """Ints that were made floats only to be compared, whose bounds may then settle the test."""
    sides = []
    for side in left, right:
        if (inner := operands_of("float", side)) and inner[0].kind is int:
            sides.append(inner[0])
        elif type(side) is Constant and abs(side.value) == INF:
            sides.append(side)
        elif type(side) is Constant and side.value % 1 == 0 and abs(side.value) <= 2**53:
            sides.append(constant(int(side.value)))
        else:
            return None
    if sides[0].kind is sides[1].kind:
        return apply(op, *sides)
    return constant(
        ON_NUMBERS[op](*(each.value if type(each) is Constant else 0 for each in sides))
    )


def _selected(test: Node, then: Node, otherwise: Node) -> Node | None:
    if test is TRUE or then is otherwise:
        return then
    if test is FALSE:
        return otherwise
    if inner := operands_of("not", test):
        return select(inner[0], otherwise, then)
    if type(then) is Constant and then.kind is bool:
        return test | otherwise if then is TRUE else ~test & otherwise
    if type(otherwise) is Constant and then.kind is bool:
        return ~test | then if otherwise is TRUE else test & then
    if (inner := operands_of("select", then)) and inner[0] is test:
        return select(test, inner[1], otherwise)
    if (inner := operands_of("select", otherwise)) and inner[0] is test:
        return select(test, then, inner[2])
    if test in operands_of("int", then):
        return select(test, ONE, otherwise)
    if test in operands_of("int", otherwise):
        return select(test, then, ZERO)
    return apply("int", test) if then is ONE and otherwise is ZERO else None
