"""Putting off the faults of a lazy sequence until its items are used.

Staging makes every item at once, so a check that it met there would fail for an item that the
program never reads. Instead the check is tied to the value that it protects, by a mark on that
value's nodes. At the end it is made again before each statement that uses a marked node, under the
condition for that use, and the marks are taken off.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ...stdlib.values import Value
from ..graph.evaluation import in_order
from ..graph.nodes import (
    FALSE,
    TRUE,
    Apply,
    Axis,
    Constant,
    Node,
    Read,
    Store,
    Sum,
    all_of,
    index,
    read,
)
from ..graph.result_layout import ResultLayout
from ..graph.rewrite import conjuncts, rewriter, stores_read, substitution, walk
from ..graph.statements import (
    Check,
    Graph,
    Plate,
    Statement,
    nodes_in,
    rewrite_in_place,
    stores_made,
)
from ..graph.symbolic_values import mapped


class _Mark(Store):
    """A read of a mark stands for its first operand. The second says if the check fails, and the
    rest are what the error shows."""

    shape = ()

    def __init__(self, check: Check, node: Node) -> None:
        self.check, self.kind, self.low, self.high = check, node.kind, node.low, node.high


def attach_checks(value: Value, checks: Sequence[Statement]) -> Value | None:
    """A value marked with checks, or None if it has no nodes or a statement is no check."""
    tied = []

    def mark(node: Node) -> Node:
        for check in reversed(checks) if type(node) is not Constant else ():
            assert isinstance(check, Check)
            tied.append(node := read(_Mark(check, node), node, check.fails, *check.shown))
        return node

    if checks and all(isinstance(each, Check) for each in checks):
        value = mapped(value, mark)
    return value if tied else None


def _is_marked(node: Node) -> bool:
    return type(node) is Read and type(node.store) is _Mark


def insert_deferred_checks(graph: Graph) -> Graph:
    outputs = [each.element for each in ResultLayout((graph.result, graph.predicts)).outputs]
    uses = _Uses()
    body = (*uses.block(graph.body, ()), *uses.checks(TRUE, outputs, ()))
    unmark = rewriter(
        lambda node: node.operands[0] if _is_marked(node) else node, lambda node: not node.fixed
    )
    rewrite_in_place(body, unmark)
    result, predicts = mapped((graph.result, graph.predicts), unmark)
    return replace(graph, body=body, result=result, predicts=predicts)


class _Uses:
    def __init__(self) -> None:
        self.suspect: dict[Node, bool] = {}
        """Whether each node that has been seen has a mark below it."""
        self.made: set[tuple[Node, tuple[Axis, ...]]] = set()

    def block(self, body: Iterable[Statement], axes: tuple[Axis, ...]) -> Iterator[Statement]:
        for each in body:
            if isinstance(each, Plate):
                yield from self.plate(each, (*axes, each.axis))
                continue
            needed = [each.holds] if isinstance(each, Check) else nodes_in(each)
            yield from self.checks(TRUE, [each.guard], axes)
            yield from self.checks(each.guard, needed, axes)
            yield each

    def plate(self, plate: Plate, axes: tuple[Axis, ...]) -> Iterator[Statement]:
        """A new check that is the same in every pass, as of a total's terms, goes before it."""
        steps = [state.step for state in plate.recurrences]
        old, own, inside = set(plate.body), set(stores_made([plate])), []
        for each in *self.block(plate.body, axes), *self.checks(TRUE, steps, axes):
            nodes = nodes_in(each)
            varies = any(plate.axis in node.axes for node in nodes)
            if each in old or varies or not own.isdisjoint(stores_read(nodes)):
                inside.append(each)
            else:
                yield each
        plate.body = tuple(inside)
        yield plate

    def checks(self, guard: Node, roots: list[Node], axes: tuple[Axis, ...]) -> Iterator[Statement]:
        for node, used in reversed([*self.marks(guard, roots)]):
            assert type(node) is Read and type(node.store) is _Mark
            _, fails, *shown = node.operands
            if (key := (used & fails, axes)) in self.made or key[0] is FALSE:
                continue
            self.made.add(key)
            # The counters of sums and vectors become plates.
            free = in_order(frozenset().union(*(n.axes for n in (used, fails, *shown))) - {*axes})
            fresh = {axis: Axis(axis.size) for axis in free}
            check = replace(node.store.check, guard=used, holds=~fails, shown=tuple(shown))
            rewrite_in_place([check], substitution({old: index(new) for old, new in fresh.items()}))
            statement: Statement = check
            for axis in reversed(fresh.values()):
                statement = Plate(check.position, axis, (statement,))
            yield statement

    def marks(self, guard: Node, roots: list[Node]) -> Iterator[tuple[Node, Node]]:
        """The marked nodes below some roots, users first, each with the condition for its use."""
        suspect = self.suspect
        for node in walk(roots, lambda node: not node.fixed and node not in suspect):
            suspect[node] = _is_marked(node) or any(map(suspect.get, node.operands))
        used = dict.fromkeys(roots, guard)
        for node in reversed(walk(roots, suspect.get)):
            if node not in used:
                continue
            if _is_marked(node):
                yield node, used[node]
            for operand, condition in _needs(node, used[node]):
                used[operand] = used.get(operand, FALSE) | condition


def _needs(node: Node, used: Node) -> list[tuple[Node, Node]]:
    """A node's operands, each with the condition under which it matters."""
    first, *others = node.operands
    if type(node) is Sum:
        # Only the part of the condition that varies as the sum does, or it would multiply the work.
        outer = all_of(each for each in conjuncts(used) if each.axes <= node.axes)
        return [(first, outer & (index(node.axis) < others[0])), (others[0], used)]
    tests: list[Node]
    match node.op if type(node) is Apply else None:
        case "select":
            tests = [first, ~first]
        case "and" | "or" as op:
            tests = [first if op == "and" else ~first]
        case "pick":
            tests = [first.equals(at) for at in range(len(others))]
        case _:
            tests = [TRUE] * (1 if _is_marked(node) else len(others))
    return [
        (first, used),
        *((each, used & test) for each, test in zip(others, tests, strict=False)),
    ]
