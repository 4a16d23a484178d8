"""Identities of exp and the logistic function, which keep a density exact far into its tails."""

from __future__ import annotations

from functools import cache, reduce

import numpy as np

from ....stdlib.distributions.sampling import ALMOST_ONE, HUGE
from ....stdlib.numeric import INF, TINY
from ...graph.from_python import expansion
from ...graph.log_probabilities import log_logistic
from ...graph.nodes import (
    FALSE,
    TRUE,
    Apply,
    Constant,
    Node,
    as_node,
    constant,
    operands_of,
    select,
)
from ...graph.rewrite import rewriter


def simplified(node: Node) -> Node:
    """A node that is equal on the real line, though not always in floats."""
    if type(node) is not Apply:
        return node
    first, last = node.operands[0], node.operands[-1]
    match node.op:
        case "log" if inner := operands_of("exp", first):
            return inner[0]
        case "log" if odds := operands_of("logistic", first):
            return log_logistic(odds[0], True)
        case "log1p" if (inner := operands_of("neg", first)) and (
            odds := operands_of("logistic", inner[0])
        ):
            return log_logistic(odds[0], False)
        case "lt" | "le" | "eq" if type(first) is Constant and (ends := _open_range(last)):
            return _decide_test(node, first.value <= ends[0], first.value >= ends[1])
        case "lt" | "le" | "eq" if type(last) is Constant and (ends := _open_range(first)):
            return _decide_test(node, ends[1] <= last.value, ends[0] >= last.value)
    return node


def _decide_test(test: Apply, always: bool, never: bool) -> Node:
    if test.op == "eq":
        return FALSE if always or never or not any(map(_is_ordinary, test.operands)) else test
    return TRUE if always else FALSE if never else test


def _is_ordinary(node: Node) -> bool:
    """Whether a node is a constant other than the extreme floats, which stand for all beyond."""
    return type(node) is Constant and node.value not in (TINY, ALMOST_ONE, HUGE)


def _open_range(node: Node) -> tuple[float, float] | None:
    if operands_of("exp", node):
        return 0.0, INF
    return (0.0, 1.0) if operands_of("logistic", node) else None


def fast_softplus(node: Node) -> Node:
    """Rewrite log (1 + exp x), where x cannot be positive, as a polynomial. Logistic likelihoods
    and mixtures spend their time there. Apply it last, as the polynomial's derivative is slow."""
    if type(node) is Apply and node.op == "logaddexp":
        return rewriter(fast_softplus, lambda each: each not in node.operands)(expansion(node))
    inner = operands_of("log1p", node)
    exponent = operands_of("exp", inner[0]) if inner else ()
    if not exponent or not _is_not_positive(exponent[0]):
        return node
    ratio = inner[0] / (inner[0] + 2.0)
    square = ratio * ratio
    even, odd = (
        reduce(lambda total, term: total * (square * square) + term, map(as_node, half[::-1]))
        for half in (_atanh_series()[::2], _atanh_series()[1::2])
    )
    return ratio * (even + odd * square)


@cache
def _atanh_series() -> list[float]:
    """2 atanh(r) / r as a polynomial in r squared, right to rounding for r up to a third."""
    series = np.polynomial.Polynomial([2 / (2 * power + 1) for power in range(20)])
    shorter = series.convert([0, 1 / 9], np.polynomial.Chebyshev).cutdeg(9)
    return [*map(float, shorter.convert(kind=np.polynomial.Polynomial).coef)]


def _is_not_positive(node: Node) -> bool:
    """Whether a node is minus a magnitude, in a form that `softplus` or `logaddexp` writes."""
    if inner := operands_of("neg", node):
        return bool(operands_of("abs", inner[0]))
    if not (arms := operands_of("select", node)):
        return False
    if arms[1] is constant(0.0):
        return _is_not_positive(arms[2])
    return node is select(arms[2] > 0.0, -arms[2], arms[2])
