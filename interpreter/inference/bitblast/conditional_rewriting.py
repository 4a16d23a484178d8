"""Rewriting a choice among many random values so that only one of them is needed at a time."""

from __future__ import annotations

from ...graph.nodes import TRUE, Node, Sum, operands_of, select
from ...graph.rewrite import Rewrite, walk, with_operands
from ...graph.unroll import without_sums

_MOST_AT_ONCE = 4


def select_chainer() -> Rewrite:
    """A rewrite that writes sums out, and turns a long `pick`, or the nest of selects that a loop
    of random length leaves, into a chain that takes in each option as it is made."""
    unsummed = without_sums()
    done: dict[Node, Node] = {}

    def rewrite(root: Node) -> Node:
        if not root.operands:
            return root
        nodes = walk([root], lambda node: not node.fixed and node not in done)
        if any(type(node) is Sum for node in nodes):
            return rewrite(unsummed(root))
        nested = set(map(_nested, nodes))
        for node in nodes:
            cases = [] if node in nested else _cases(node)
            if not cases:
                done[node] = with_operands(node, [done.get(each, each) for each in node.operands])
                continue
            reached: Node = TRUE
            result = done.get(cases[0][1], cases[0][1])
            for test, value in cases[1:]:
                reached &= rewrite(test)
                result = select(reached, done.get(value, value), result)
            done[node] = result
        return done.get(root, root)

    return rewrite


def _nested(node: Node) -> Node | None:
    """The arm of a select in which a later test is made, if only one has one."""
    if not operands_of("select", node):
        return None
    test, *arms = node.operands
    later = [
        arm
        for arm in arms
        if (inner := operands_of("select", arm)) and inner[0].serial > test.serial
    ]
    return later[0] if len(later) == 1 else None


def _cases(node: Node) -> list[tuple[Node, Node]]:
    """Tests and values. The node is the last value whose test holds, with all those before it."""
    if parts := operands_of("pick", node):
        many = node.kind is bool or sum(not each.fixed for each in parts) > _MOST_AT_ONCE
        return [(parts[0] >= at, option) for at, option in enumerate(parts[1:])] if many else []
    cases: list[tuple[Node, Node]] = []
    onwards: Node = TRUE
    while (inner := _nested(node)) is not None:
        test, then, otherwise = node.operands
        cases.append((onwards, otherwise if inner is then else then))
        onwards, node = test if inner is then else ~test, inner
    return [*cases, (onwards, node)] if len(cases) > 1 else []
