"""Reverse-mode derivatives of nodes, from the `derivative` of each `Operation`.

The arm of a `select` that is not taken may be NaN, and so may its derivative. So an `Adjoint`
carries the condition under which it counts, and is made zero only after the last multiplication.
Likewise nothing passes through an operation that is flat at an infinite operand, as `exp` is at
the log of 0. Otherwise a finite value could have a derivative of 0 times infinity.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from ...stdlib.registry import OPERATIONS
from .from_python import translate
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
    real,
    select,
)
from .rewrite import walk


class Adjoint(NamedTuple):
    """A derivative that is `value` where `live` holds, and zero elsewhere."""

    value: Node
    live: Node = TRUE

    @property
    def masked(self) -> Node:
        return select(self.live, self.value, 0.0)


def is_variable(node: Node) -> bool:
    """Whether a node can have a derivative."""
    return node.kind is float and not node.fixed


class Overflows:
    """Which nodes may be infinite while the choices have ordinary values."""

    def __init__(self) -> None:
        self.stores: set[Store] = set()
        """The stores, other than data, that may hold an infinity."""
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
        if type(node) is Apply and OPERATIONS[node.op].overflows and not _is_scale(node):
            return True
        return any(self._known[each] for each in node.operands)


def _is_scale(node: Apply) -> bool:
    """Whether a node is `exp` of an unconstrained parameter, or is a division by such a node."""
    last = node.operands[-1]
    if node.op == "div":
        (last,) = operands_of("exp", last) or (node,)
    return node.op in ("div", "exp") and type(last) is Read and not last.fixed


def backpropagate(
    seeds: Iterable[tuple[Node, Adjoint]], overflows: Overflows
) -> Iterator[tuple[Node, Adjoint]]:
    """The vector-Jacobian product: from adjoints of nodes to those of the reads and sums below."""
    adjoints: dict[Node, list[Adjoint]] = {}
    for node, adjoint in seeds:
        adjoints.setdefault(node, []).append(adjoint)
    for node in _users_first(adjoints):
        if node not in adjoints:
            continue
        adjoint = _sum_adjoints(adjoints.pop(node))
        if type(node) is not Apply:
            yield node, adjoint
            continue
        for place, share in enumerate(_shares(node, adjoint)):
            if share is not None:
                operand, live = node.operands[place], share.live
                if place in OPERATIONS[node.op].saturates and operand in overflows:
                    live &= apply("abs", operand) < math.inf
                adjoints.setdefault(operand, []).append(Adjoint(share.value, live))


def _users_first(roots: Iterable[Node]) -> list[Node]:
    """A reverse topological order that rests on structure alone, so every process rounds alike."""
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


def _sum_adjoints(adjoints: list[Adjoint]) -> Adjoint:
    sums: dict[Node, Node] = {}
    for value, live in adjoints:
        sums[live] = sums[live] + value if live in sums else value
    if len(sums) == 1:
        return Adjoint(*sums.values(), *sums)
    parts = (select(live, value, 0.0) for live, value in sums.items())
    return Adjoint(reduce(Node.__add__, parts), any_of(sums))


def _shares(node: Apply, adjoint: Adjoint) -> list[Adjoint | None]:
    def where(test: Node) -> Adjoint:
        return Adjoint(adjoint.value, adjoint.live & test)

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
    shares = operand_adjoints(node, adjoint.value)
    return [None if share is real(0) else Adjoint(share, adjoint.live) for share in shares]


def operand_adjoints(node: Apply, adjoint: Node) -> tuple[Node, ...]:
    """The adjoint of each operand, given the result's. A step function has none."""
    operation = OPERATIONS[node.op]
    if operation.adjoints:
        return tuple(operation.adjoints(adjoint, node))
    if operation.loops and not operation.derivative:
        return tuple(
            constant(0.0) if at in operation.steady else adjoint * _central_difference(node, at)
            for at in range(len(node.operands))
        )
    derivative = operation.derivative
    shares = translate(derivative, adjoint, node, *node.operands) if derivative else ()
    return shares if isinstance(shares, tuple) else (shares,)


def _central_difference(node: Apply, place: int) -> Node:
    """The slope along one operand, to about nine digits if its size is its scale."""
    before, x, after = node.operands[:place], node.operands[place], node.operands[place + 1 :]
    low, high = x * (1.0 - 1e-5), x * (1.0 + 1e-5)
    rise = apply(node.op, *before, high, *after) - apply(node.op, *before, low, *after)
    return select(low.equals(high), 0.0, rise / (high - low))
