"""Reverse-mode derivatives of nodes, with one rule for each operation.

The arm of a `select` that is not taken may be NaN, and so may its derivative. So a `Slope` carries
the condition under which it counts, and is made zero only after the last multiplication.
Likewise nothing passes through an operation that is flat at an infinite operand, as `exp` is at
the log of 0, and a root has no slope at 0. Otherwise a finite value could have a slope of 0 times
infinity.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from .nodes import (
    TRUE,
    Apply,
    Constant,
    Data,
    Node,
    Read,
    Store,
    any_of,
    apply,
    constant,
    operands_of,
    select,
)
from .rewrite import walk


class Slope(NamedTuple):
    """A derivative that is `value` where `live` holds, and zero elsewhere."""

    value: Node
    live: Node = TRUE

    @property
    def settled(self) -> Node:
        return select(self.live, self.value, 0.0)


def is_variable(node: Node) -> bool:
    """Whether a node can have a derivative."""
    return node.kind is float and not node.fixed


class Overflows:
    """Which nodes may be infinite while the choices have ordinary values."""

    def __init__(self) -> None:
        self.stores: set[Store] = set()
        """Those that may hold an infinity, besides data."""
        self._known: dict[Node, bool] = {}

    def __contains__(self, root: Node) -> bool:
        known = self._known
        for node in walk([root], lambda node: node not in known):
            known[node] = node.kind is float and self._may_overflow(node)
        return known[root]

    def _may_overflow(self, node: Node) -> bool:
        if type(node) is Constant:
            return not math.isfinite(node.value)
        if type(node) is Read:
            if isinstance(node.store, Data):
                return not np.isfinite(node.store.array).all()
            return node.store in self.stores
        if type(node) is Apply and node.op in _UNBOUNDED and not _is_scale(node.operands[-1], node):
            return True
        return any(self._known[each] for each in node.operands)


_UNBOUNDED = frozenset({
    "div", "power", "exp", "expm1", "log", "log1p", "log10", "lgamma", "sinh", "cosh",
})  # fmt: skip
_FLAT_AT_INFINITY = {
    "div": 1, "power": 0, "exp": 0, "expm1": 0, "atan": 0, "tanh": 0, "erf": 0, "erfc": 0,
}  # fmt: skip
"""Operations that may give a finite result for an infinite operand, and that operand's place."""


def _is_scale(last: Node, node: Apply) -> bool:
    """Whether a node is a positive choice, which is `exp` of a free number, or divides by one."""
    if node.op == "div":
        (last,) = operands_of("exp", last) or (node,)
    return node.op in ("div", "exp") and type(last) is Read and not last.fixed


def pulled_back(
    seeds: Iterable[tuple[Node, Slope]], overflows: Overflows
) -> Iterator[tuple[Node, Slope]]:
    """Given a quantity's slopes along some nodes, its slopes along the reads and sums below."""
    slopes: dict[Node, list[Slope]] = {}
    for node, slope in seeds:
        slopes.setdefault(node, []).append(slope)
    for node in _users_first(slopes):
        if node not in slopes:
            continue
        slope = _added(slopes.pop(node))
        if type(node) is not Apply:
            yield node, slope
            continue
        if node.op in _FLAT_AT_INFINITY:
            operand = node.operands[_FLAT_AT_INFINITY[node.op]]
            if operand in overflows:
                slope = Slope(slope.value, slope.live & (apply("abs", operand) < math.inf))
        for operand, share in zip(node.operands, _shares(node, slope), strict=True):
            if share is not None:
                slopes.setdefault(operand, []).append(share)


def _users_first(roots: Iterable[Node]) -> list[Node]:
    """Unlike `walk`'s, this order rests on structure alone, so every process rounds alike."""
    order: list[Node] = []
    seen: set[Node] = set()
    pending = [(root, False) for root in roots]
    while pending:
        node, finished = pending.pop()
        if finished:
            order.append(node)
        elif node not in seen and is_variable(node):
            seen.add(node)
            pending.append((node, True))
            if type(node) is Apply:
                pending += ((operand, False) for operand in node.operands)
    return order[::-1]


def _added(slopes: list[Slope]) -> Slope:
    sums: dict[Node, Node] = {}
    for value, live in slopes:
        sums[live] = sums[live] + value if live in sums else value
    if len(sums) == 1:
        return Slope(*sums.values(), *sums)
    parts = (select(live, value, 0.0) for live, value in sums.items())
    return Slope(reduce(Node.__add__, parts), any_of(sums))


def _shares(node: Apply, slope: Slope) -> list[Slope | None]:
    def where(test: Node) -> Slope:
        return Slope(slope.value, slope.live & test)

    first = node.operands[0]
    match node.op:
        case "select":
            return [None, where(first), where(~first)]
        case "pick":
            last = len(node.operands) - 2
            middle = (first.equals(place) for place in range(1, last))
            return [None, *map(where, [first <= 0, *middle, first >= last])]
        case "min" | "max":
            chosen = node.equals(first)
            return [where(chosen), where(~chosen)]
        case "float" | "floor":
            return [None]
    shares = RULES[node.op](slope.value, node, *node.operands)
    return [Slope(share, slope.live) for share in shares]


def digamma(x: Node) -> Node:
    """Of a positive number: raise it by eight, two steps at a time, and use Stirling's series."""
    pairs = ((2.0 * x + (2 * step + 1.0)) / ((x + step) * (x + step + 1)) for step in (0, 2, 4, 6))
    inverse = 1.0 / (x + 8.0)
    series: Node = constant(0.0)
    for coefficient in (-691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12):
        series = (series + coefficient) * (inverse * inverse)
    return apply("log", x + 8.0) - 0.5 * inverse - series - reduce(Node.__add__, pairs)


def _quotient(slope: Node, result: Node, top: Node, bottom: Node) -> tuple[Node, Node]:
    share = slope / bottom
    return share, -(share * result)


def _power(slope: Node, result: Node, base: Node, exponent: Node) -> tuple[Node, Node]:
    flat = exponent.equals(0.0) | (base.equals(0.0) & (exponent < 1.0))
    along_base = select(flat, 0.0, exponent * apply("power", base, exponent - 1.0))
    return slope * along_base, slope * select(base.equals(0.0), 0.0, result * apply("log", base))


def _unless_steep(rise: Node, run: Node) -> Node:
    """Where a function is vertical, its operand is either constant or there only by chance."""
    return select(run > 0.0, rise / run, 0.0)


def _arcsine(slope: Node, x: Node) -> Node:
    return _unless_steep(slope, apply("sqrt", (1.0 - x) * (1.0 + x)))


def _bell(x: Node) -> Node:
    return 2 / math.sqrt(math.pi) * apply("exp", -(x * x))


RULES: dict[str, Callable[..., tuple[Node, ...]]] = {
    "add": lambda slope, result, left, right: (slope, slope),
    "sub": lambda slope, result, left, right: (slope, -slope),
    "mul": lambda slope, result, left, right: (slope * right, slope * left),
    "div": _quotient,
    "power": _power,
    "neg": lambda slope, result, x: (-slope,),
    "abs": lambda slope, result, x: (select(x < 0.0, -slope, slope),),
    "exp": lambda slope, result, x: (slope * result,),
    "expm1": lambda slope, result, x: (slope * (result + 1.0),),
    "log": lambda slope, result, x: (slope / x,),
    "log1p": lambda slope, result, x: (slope / (x + 1.0),),
    "log10": lambda slope, result, x: (slope / (x * math.log(10)),),
    "cbrt": lambda slope, result, x: (_unless_steep(slope, 3.0 * result * result),),
    "hypot": lambda slope, result, *sides: tuple(_unless_steep(slope * x, result) for x in sides),
    "asin": lambda slope, result, x: (_arcsine(slope, x),),
    "acos": lambda slope, result, x: (_arcsine(-slope, x),),
    "sinh": lambda slope, result, x: (slope * apply("cosh", x),),
    "cosh": lambda slope, result, x: (slope * apply("sinh", x),),
    "sqrt": lambda slope, result, x: (_unless_steep(slope * 0.5, result),),
    "sin": lambda slope, result, x: (slope * apply("cos", x),),
    "cos": lambda slope, result, x: (-slope * apply("sin", x),),
    "tan": lambda slope, result, x: (slope * (result * result + 1.0),),
    "atan": lambda slope, result, x: (slope / (x * x + 1.0),),
    "tanh": lambda slope, result, x: (slope * (1.0 - result * result),),
    "erf": lambda slope, result, x: (slope * _bell(x),),
    "erfc": lambda slope, result, x: (-slope * _bell(x),),
    "lgamma": lambda slope, result, x: (slope * digamma(x),),
}
"""From the slope along an operation's result, the slope along each of its operands."""
