"""Recurrences that are products, or the complements of products as a noisy-or is."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from .nodes import (
    Apply,
    Axis,
    Node,
    Read,
    Recurrence,
    apply,
    constant,
    index,
    operands_of,
    read,
    select,
)
from .rewrite import random_nodes, substitution

_LONGEST_REREAD = 128
"""A product that is read at every pass is worked out anew for each, so it must be short."""
_DEEPEST_STEP = 60
_ZERO, _ONE = constant(0.0), constant(1.0)


class RunningProduct(NamedTuple):
    """`start` times `factor` at the first so many `passes` of `axis`, or else 1 less that."""

    start: Node
    factor: Node
    axis: Axis
    passes: Node
    is_complement: bool

    @property
    def is_steady(self) -> bool:
        return self.axis not in self.factor.axes


class _NotAffine(Exception):
    pass


def running_product(node: Node) -> RunningProduct | None:
    """The product that an entry of a recurrence holds, if its step only multiplies."""
    if type(node) is not Read or type(state := node.store) is not Recurrence:
        return None
    if not hasattr(state, "step"):  # Its loop is still being staged.
        return None
    *outer, last = node.operands
    carrying: set[Node] = set()
    for each in random_nodes([state.step]):
        if (type(each) is Read and each.store is state) or not carrying.isdisjoint(each.operands):
            carrying.add(each)
    *around, now = state.places
    before, is_first = read(state, *around, now - 1), now.equals(0)
    starts = [
        arms[1]
        for each in carrying
        if (arms := operands_of("select", each))[::2] == (is_first, before)
    ]
    arms = operands_of("select", state.step)
    if len(carrying) > _DEEPEST_STEP or len(starts) > 1:
        return None
    if starts and state.axes[-1] not in starts[0].axes:
        start, earlier, step = starts[0], select(is_first, starts[0], before), state.step
    elif arms and arms[0] is is_first and arms[1] not in carrying:  # The first item is the start.
        start, earlier, step = None, before, arms[2]
    else:
        return None
    axis = Axis(state.axes[-1].size)
    place = substitution(dict(zip(state.axes, (*outer, index(axis)), strict=True)))
    for is_complement in (False, True):
        try:
            factor = _factor(step, earlier, carrying, is_complement)
        except _NotAffine:
            continue
        first = arms[1] if start is None else start
        first = _complement(first) if is_complement else first
        if start is None:
            first, factor = _ONE, select(is_first, first, factor)
        product = RunningProduct(place(first), place(factor), axis, last + 1, is_complement)
        is_reread = any(each.size >= axis.size for each in last.axes)
        if product.is_steady or axis.size <= _LONGEST_REREAD or not is_reread:
            return product
    return None


def _factor(step: Node, earlier: Node, carrying: set[Node], is_complement: bool) -> Node:
    """What a step multiplies the earlier state by, or else its complement."""

    @cache
    def given(node: Node, state: Node) -> Node:
        if node is earlier or node not in carrying:
            return state if node is earlier else node
        if type(node) is not Apply:
            raise _NotAffine
        is_random = [each in carrying for each in node.operands]
        is_affine = {
            "mul": not all(is_random),
            "div": not is_random[-1],
            "select": not is_random[0],
        }.get(node.op, node.op in ("add", "sub", "neg"))
        if not is_affine:
            raise _NotAffine
        return _folded(node.op, *(given(each, state) for each in node.operands))

    fixed, other = (_ONE, _ZERO) if is_complement else (_ZERO, _ONE)
    if given(step, fixed) is not fixed:
        raise _NotAffine
    return _complement(given(step, other)) if is_complement else given(step, other)


def _complement(node: Node) -> Node:
    if arms := operands_of("select", node):
        return select(arms[0], *map(_complement, arms[1:]))
    return _folded("sub", _ONE, node)


def _folded(op: str, *operands: Node) -> Node:
    """An operation, simplified by the laws of real numbers, which those of floats do not allow."""
    left, right = operands[0], operands[-1]
    if (op == "mul" and _ZERO in operands) or (op == "div" and left is _ZERO):
        return _ZERO
    if (op, right) in (("add", _ZERO), ("sub", _ZERO), ("mul", _ONE)):
        return left
    if (op, left) in (("add", _ZERO), ("mul", _ONE)):
        return right
    if op == "sub" and right in (terms := operands_of("add", left)):
        return terms[terms[0] is right]
    if op == "sub" and (parts := operands_of("sub", right)) and parts[0] is left:
        return parts[1]
    for one, other in ((left, right), (right, left)) if op == "add" else ():
        if (parts := operands_of("sub", one)) and parts[1] is other:
            return parts[0]
    return apply(op, *operands)
