"""Parting a log weight into a test for being impossible and a finite rest."""

from __future__ import annotations

from typing import NamedTuple

from .nodes import FALSE, NEVER, TRUE, Apply, Constant, Node, constant, select
from .rewrite import pick


class LogWeightParts(NamedTuple):
    """The weight is zero where `impossible` holds. Elsewhere its log is `finite`."""

    impossible: Node
    finite: Node
    faulty: Node = FALSE
    """Where -inf is multiplied by a number that is not positive."""


def split_impossible(node: Node, known: dict[Node, LogWeightParts]) -> LogWeightParts:
    """No slope then passes through an infinity, as in `alpha * log(0)`, where it would be NaN."""
    if node not in known:
        known[node] = _split(node, known)
    return known[node]


def _split(node: Node, known: dict[Node, LogWeightParts]) -> LogWeightParts:
    if node is NEVER:
        return LogWeightParts(TRUE, constant(0.0))
    whole = LogWeightParts(FALSE, node)
    if node.fixed and type(node) is not Constant:
        return LogWeightParts(never := node.equals(NEVER), select(never, 0.0, node))
    if type(node) is not Apply:
        return whole
    first, *others = node.operands
    if node.op in ("select", "pick"):
        arms = [split_impossible(each, known) for each in others]
        if all(each.impossible is FALSE for each in arms):
            return whole
        if node.op == "select":
            return LogWeightParts(*(select(first, *pair) for pair in zip(*arms, strict=True)))
        return LogWeightParts(*(pick(first, column) for column in zip(*arms, strict=True)))
    if node.op not in ("add", "sub", "mul", "div"):
        return whole
    left, right = split_impossible(first, known), split_impossible(others[0], known)
    if node.op == "add" and (never := left.impossible | right.impossible) is not FALSE:
        return LogWeightParts(never, left.finite + right.finite, left.faulty | right.faulty)
    other = others[0]
    if node.op == "mul" and (left.impossible is FALSE or (first.fixed and not other.fixed)):
        left, other = (right, first) if right.impossible is not FALSE else (left, other)
    if left.impossible is FALSE or node.op == "add":
        return whole
    if node.op == "sub":
        return left._replace(finite=left.finite - other)
    finite = left.finite * other if node.op == "mul" else left.finite / other
    return LogWeightParts(left.impossible, finite, left.faulty | (left.impossible & ~(other > 0.0)))
