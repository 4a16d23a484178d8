"""Arranging terms as loops that vectorise well, both forwards and in reverse."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from math import prod

import numpy as np

from ...graph.derivatives import is_variable
from ...graph.evaluation import LARGEST_TABLE, in_order, tabulator, values_of
from ...graph.nodes import (
    Apply,
    Axis,
    Constant,
    Data,
    Node,
    Read,
    Store,
    Sum,
    index,
    operands_of,
    read,
)
from ...graph.operations import ARITHMETIC
from ...graph.rewrite import (
    NodeArray,
    Rewrite,
    random_nodes,
    replacement,
    rewriter,
    stores_read,
    substitution,
    walk,
    with_operands,
)
from ...llvm.graph_expressions import UNROLLED
from ...llvm.loop_ir import (
    Buffer,
    LoopStep,
    Step,
    When,
    Write,
    flattened,
    nested,
    rewritten_steps,
    roots,
    written,
)
from .log_joint import JointTerm

SMALLEST_GROUP = 12
"""Rows are sorted into groups that have at least so many on average."""


def live_steps(steps: Sequence[Step], nodes: Iterable[Node]) -> list[Step]:
    """Only the steps on which some nodes depend."""
    live = set(stores_read(nodes))
    while True:
        kept = _writing(steps, live)
        if live.issuperset(found := stores_read(roots(kept))):
            return kept
        live.update(found)


def dependent_steps(steps: Sequence[Step], stores: set[Store]) -> list[Step]:
    """Only the steps that are worked out from some stores, and write others."""
    writes = [step for step in flattened(steps) if not isinstance(step, LoopStep | When)]
    reads = [(step.store, set(stores_read(roots([step])))) for step in writes]
    stale = set(stores)
    while more := {store for store, sources in reads if sources & stale} - stale:
        stale |= more
    return _writing(steps, stale - stores)


def _writing(steps: Sequence[Step], stores: set[Store]) -> list[Step]:
    kept: list[Step] = []
    for step in steps:
        if not isinstance(step, LoopStep | When):
            kept += [step] if step.store in stores else []
        elif body := _writing(step.body, stores):
            kept.append(replace(step, body=body))
    return kept


def fuse_loops(
    definitions: Sequence[Step], totals: dict[Buffer, list[JointTerm]]
) -> tuple[list[Step], list[Step]]:
    """Steps that define stores, and steps that then add terms to their totals."""
    tune, tabulate = rewriter(_tuned), tabulator()

    def prepared(node: Node) -> Node:
        return tabulate(tune(node))

    hoister = _Hoister()
    additions: list[Step] = []
    nodes = [term.node for terms in totals.values() for term in terms]
    for step in rewritten_steps(live_steps(definitions, nodes), prepared):
        hoister.define(step)
    for total, terms in totals.items():
        alike: dict[tuple[Axis, ...], list[Node]] = {}
        for term in terms:
            alike.setdefault(term.axes, []).append(term.node)
        for axes, parts in alike.items():
            additions += hoister.added(total, axes, prepared(_balanced(parts)))
    return hoister.steps, additions


def _balanced(parts: list[Node]) -> Node:
    half = len(parts) // 2
    return _balanced(parts[:half]) + _balanced(parts[half:]) if half else parts[0]


def _tuned(node: Node) -> Node:
    """Write out a short sum that is inside a loop, and take division out of loops."""
    if type(node) is Sum and node.axes and node.axis.size <= UNROLLED:
        term, count = node.operands
        inner = walk([term], lambda each: node.axis in each.axes)
        if type(count) is Constant and not any(type(each) is Sum for each in inner):
            return _balanced([substitution({node.axis: at})(term) for at in range(count.value)])
    if (sides := operands_of("div", node)) and not node.fixed:
        top, bottom = sides
        if bottom.fixed or bottom.axes < node.axes:
            return top * (1.0 / bottom)
    return node


class _Hoister:
    """Stores what varies with fewer axes than its user does. It is then worked out once, and its
    slope is added up before being passed on."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._within: dict[Axis, Axis] = {}
        """The group of each axis of sorted rows."""
        self._stored = cache(self._store)

    def define(self, step: Step) -> None:
        self.steps += rewritten_steps([step], self._hoisting(written([step])))

    def added(self, total: Buffer, axes: tuple[Axis, ...], node: Node) -> Sequence[Step]:
        hoist = self._hoisting(set())
        if len(axes) != 1 or (key := _grouping(node, axes[0])) is None:
            return nested(axes, [Write(total, (), hoist(node), add=True)])
        labels = values_of(NodeArray(key, axes))
        groups, rows = Axis(int(labels.max()) + 1), Axis(len(labels))
        order = read(Data(np.argsort(labels, kind="stable")), index(rows))
        node = substitution({axes[0]: order})(replacement({key: index(groups)})(node))
        self._within[rows] = groups
        ends = Data(np.append(0, np.bincount(labels).cumsum()))
        inner = LoopStep(
            rows,
            [Write(total, (), hoist(tabulator()(node)), add=True)],
            start=read(ends, index(groups)),
            stop=read(ends, index(groups) + 1),
            typical=rows.size / groups.size,
        )
        return [LoopStep(groups, [inner])]

    def _span(self, node: Node) -> frozenset[Axis]:
        axes = node.axes | {node.axis} if type(node) is Sum else node.axes
        return axes.union(self._within[axis] for axis in axes if axis in self._within)

    def _hoisting(self, changing: set[Store]) -> Rewrite:
        unsettled: set[Node] = set()

        def movable(node: Node, user: Node) -> bool:
            if type(node) is Read or not is_variable(node) or node in unsettled:
                return False
            fits = prod(axis.size for axis in node.axes) <= LARGEST_TABLE
            if not fits or not node.axes.isdisjoint(self._within):
                return False
            in_scan = not unsettled.isdisjoint(user.operands) and type(user) is not Sum
            return node.axes < self._span(user) or (in_scan and _is_costly(node))

        def rule(node: Node) -> Node:
            parts = [self._stored(each) if movable(each, node) else each for each in node.operands]
            node = with_operands(node, parts)
            if changing:
                # A sum that is rebuilt has a new term, whose parts were not seen.
                inner = stores_read([node]) if type(node) in (Read, Sum) else []
                if not (changing.isdisjoint(inner) and unsettled.isdisjoint(node.operands)):
                    unsettled.add(node)
            return node

        return rewriter(rule, lambda node: not node.fixed)

    def _store(self, node: Node) -> Node:
        axes = in_order(node.axes)
        cell, places = Buffer(float, tuple(axis.size for axis in axes)), tuple(map(index, axes))
        self.steps += nested(axes, [Write(cell, places, node)])
        return read(cell, *places)


def _is_costly(node: Node) -> bool:
    """Whether it is worth working out in vectors, ahead of the scan that uses it."""
    parts = random_nodes([node])
    return any(type(each) is Apply and each.op not in ARITHMETIC for each in parts)


def _grouping(node: Node, axis: Axis) -> Node | None:
    """The column of data by which most parameters are gathered, if sorting by it is worthwhile."""
    reads = [each for each in random_nodes([node]) if type(each) is Read]
    places = Counter(at for each in reads for at in each.operands if axis in at.axes)
    if not all(type(at) is Read and at.fixed for at in places):
        return None
    for at, _ in places.most_common():
        if at.axes == {axis} and at.low >= 0 and (at.high + 1) * SMALLEST_GROUP <= axis.size:
            return at
    return None
