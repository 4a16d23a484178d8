"""Keeping a running total on a grid, as fixed-point arithmetic does.

A total such as `0.9 * x + noise` takes a new value for every combination of cells that went into
it, so nothing could be forgotten. Before fresh noise is added, it is moved to one of the two
nearest multiples of the noise's cell width, by a coin that keeps its mean.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ...graph.nodes import Apply, Constant, Node, apply, operands_of
from ...graph.rewrite import random_nodes, walk
from ..exact.counting_problem import Problem, add_coin

_FINEST_SHARE = 64


def fresh_terms(written: Iterable[Node]) -> dict[Node, int]:
    """Each sum that adds a multiple of a choice that nothing else uses, and that term's place."""
    nodes = random_nodes(written)
    users = Counter(operand for node in nodes for operand in node.operands)
    private: set[Node] = set()
    found = {}
    for node in nodes:
        random = [each for each in node.operands if not each.fixed]
        scales = type(node) is Apply and node.op in ("mul", "neg") and len(random) == 1
        if users[node] == 1 and (not node.operands or (scales and random[0] in private)):
            private.add(node)
        for place, term in enumerate(operands_of("add", node) or operands_of("sub", node)):
            if term in private and node.kind is float:
                found[node] = place
    return found


def stays_on_grid(changes: Iterable[Node], step: float) -> bool:
    """Whether a number with these changes across cells has few values between two steps."""
    for node in walk(changes, lambda node: node.kind is float):
        if type(node) is Constant:
            if node.value / step * _FINEST_SHARE % 1 or step.as_integer_ratio()[0] > 1 << 20:
                return False
        elif type(node) is not Apply or node.op not in ("select", "pick", "add", "sub", "neg"):
            return False
    return True


def rounded(problem: Problem, number: Node, step: float) -> Node:
    # Where it is no number, the run does not use it, and must keep its weight.
    steps = number / step
    below = apply("floor", steps)
    beyond = apply("select", apply("abs", steps) < 2.0**52, steps - below, 0.0)
    return (below + add_coin(problem, beyond, 1.0 - beyond)) * step
