"""Comparing numbers that stand for whole cells.

A comparison of midpoints is wrong for part of every cell that its boundary crosses, which is an
error of the order of the cells' width. Here such a cell is split in proportion by a coin, along the
choice in which the difference changes fastest. That leaves an error of the order of the width
squared. Comparisons of the same choices share one place in the cell, so they never disagree.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from math import inf

import numpy as np

from ...graph.derivatives import operand_adjoints
from ...graph.evaluation import computer
from ...graph.nodes import NEVER, Apply, Constant, Node, apply, constant, operands_of, select
from ...graph.rewrite import random_nodes, rewriter, walk, with_operands
from ..exact.counting_problem import Problem, add_coin
from .fixed_point import rounded, stays_on_grid
from .grids import Grid

Changes = dict[frozenset[Node], Node]
"""How much a number changes across the cell of each choice that it follows."""
Expansion = Callable[[Node], tuple[Node, Node] | None]
"""Gives another difference of the same sign, and its width, if it can."""

_KINKS = ("abs", "min", "max")
_MOST_TRACKED = 4
_NOUGHT = constant(0.0)


class BoundaryCorrection:
    """`rewrite` makes the `tests` in a node respect cells, and rounds the totals to which `fresh`
    terms are added. Both add coins to the problem."""

    def __init__(
        self,
        grids: Mapping[Node, Grid],
        bits: int,
        problem: Problem,
        tests: set[Node],
        fresh: Mapping[Node, int],
    ) -> None:
        self.grids = {choice: grid for choice, grid in grids.items() if grid.is_continuous}
        self.bits = bits
        self.problem = problem
        self.tests = tests
        self.fresh = fresh
        self.expand: Expansion = lambda difference: None
        self.split: set[Node] = set()
        """The choices whose cells some coin splits."""
        self._changes: dict[Node, Changes] = {}
        self._places: dict[frozenset[Node], tuple[Node, Node]] = {}
        self._compared: dict[Node, Node] = {}
        self._rewritten: dict[Node, Node] = {}
        self._smooth = rewriter(self._without_kink, lambda node: node.kind is float)

    def rewrite(self, root: Node) -> Node:
        done = self._rewritten
        for node in walk([root], lambda node: not node.fixed and node not in done):
            if inner := operands_of("round_half_up", node):
                done[node] = self._whole("floor", done[inner[0]] + 0.5)
                continue
            operands = [done.get(each, each) for each in node.operands]
            if (place := self.fresh.get(node)) is not None:
                operands[1 - place] = self._beside(operands[1 - place], operands[place])
            if node in self.tests and any(map(self.changes, operands)):
                assert type(node) is Apply
                done[node] = self._test(node.op, *operands)
            else:
                done[node] = with_operands(node, operands)
        return done.get(root, root)

    def _beside(self, total: Node, term: Node) -> Node:
        group, width = self.group(total), self.width(term)
        if len(group) < 2 or type(width) is not Constant or not 0 < abs(width.value) < inf:
            return total
        if stays_on_grid(self.changes(total).values(), step := abs(width.value)):
            return total
        moved = rounded(self.problem, total, step)
        self.split |= group
        self._changes[moved] = {group: constant(step)}
        return moved

    def _test(self, op: str, *operands: Node) -> Node:
        if op in _KINKS:
            return apply(op, *operands)
        if op in ("floor", "int"):
            return self._whole(op, *operands)
        left, right = map(self._smooth, operands)
        if op == "eq":
            return left.equals(right) & self.width(left - right).equals(0.0)
        return self._negative(left - right) if op == "lt" else ~self._negative(right - left)

    def _whole(self, op: str, number: Node) -> Node:
        if not self.changes(number):
            return apply(op, number)
        nearest = apply("floor", number + 0.5)
        below = self._negative(self._smooth(number) - nearest)
        down = select(below, nearest - 1.0, nearest)
        if op == "floor":
            return down
        return apply("int", select(down < 0.0, down + 1.0, down))

    def _without_kink(self, node: Node) -> Node:
        """A kink may lie inside a cell too, as that of `abs` does in a narrow interval."""
        if type(node) is not Apply or node.op not in _KINKS:
            return node
        left, right = node.operands[0], node.operands[-1]
        if not self.changes(node):
            return node
        if node.op == "abs":
            return select(self._negative(left), -left, left)
        less = self._negative(left - right)
        return select(less, left, right) if node.op == "min" else select(less, right, left)

    def _negative(self, difference: Node) -> Node:
        if difference not in self._compared:
            self._compared[difference] = self._coin_if_needed(difference)
        return self._compared[difference]

    def _coin_if_needed(self, difference: Node) -> Node:
        group = self.group(difference)
        if not group:
            return difference < 0.0
        expanded = self.expand(difference)
        if expanded is None and self._only_on_edges(difference, group):
            return difference < 0.0
        difference, width = expanded or (difference, self.width(difference))
        self.split |= group
        # A place runs from 0 to 1 across the cell, and earlier coins have put it between two ends.
        low, high = self._places.get(group, (_NOUGHT, constant(1.0)))
        usable = (apply("abs", width) > 0.0) & (apply("abs", width) < inf)
        crossing = apply("min", apply("max", 0.5 - difference / width, low), high)
        crossing = select(usable & difference.equals(difference), crossing, high)
        before = add_coin(
            self.problem, (crossing - low) / (high - low), (high - crossing) / (high - low)
        )
        self._places[group] = select(before, low, crossing), select(before, crossing, high)
        return select(usable, before.equals(width > 0.0), difference < 0.0)

    def _only_on_edges(self, difference: Node, group: frozenset[Node]) -> bool:
        """Whether a gap depends on one choice alone, and changes sign inside none of its cells."""
        if len(group) > 1:
            return False
        (choice,) = group
        nodes = random_nodes([difference])
        if any(not node.operands and node is not choice for node in nodes):
            return False
        grid = self.grids[choice]
        edges, middles = (
            np.sign(computer({}, {}, {choice: values})(difference))
            for values in (grid.edges(self.bits), grid.values(self.bits))
        )
        crossed = (edges[:-1] * middles < 0) | (edges[1:] * middles < 0) | (middles == 0)
        return not crossed.any()

    def are_cut(self) -> bool:
        """Whether a boundary or a kink, in what has been rewritten, may lie inside a cell."""
        return bool(self.split) or any(map(self._has_kink, self._rewritten.items()))

    def _has_kink(self, pair: tuple[Node, Node]) -> bool:
        original, node = pair
        if type(node) is not Apply or node.op not in (*_KINKS, "lt", "le"):
            return False
        side = node.operands[0] if node.op == "abs" else node.operands[0] - node.operands[1]
        group = self.group(side)
        # A density's own test of a curve in several choices joins two forms of a smooth function.
        if len(group) > 1 and original not in self.tests and type(self.width(side)) is not Constant:
            return False
        return bool(group) and not self._only_on_edges(side, group)

    def group(self, number: Node) -> frozenset[Node]:
        """The continuous choices that a node depends on."""
        return frozenset[Node]().union(*self.changes(number))

    def width(self, number: Node) -> Node:
        """A node's largest change across the cell of one choice, with the sign."""
        return _largest(self.changes(number))

    def changes(self, root: Node) -> Changes:
        done = self._changes
        for node in walk([root], lambda n: n.kind is float and not n.fixed and n not in done):
            found = self._changes_of(node)
            if len(found) > _MOST_TRACKED:
                found = {frozenset[Node]().union(*found): _largest(found)}
            done[node] = found
        return done.get(root, {})

    def _changes_of(self, node: Node) -> Changes:
        if node in self.grids:
            return {frozenset([node]): self.grids[node].width(node, self.bits)}
        if type(node) is not Apply or node.op in ("floor", "float"):
            return {}
        inner = [self._changes.get(each, {}) for each in node.operands]
        found = {}
        for key in {key: None for each in inner for key in each}:
            shares = [each.get(key, _NOUGHT) for each in inner]
            if node.op in ("select", "pick"):
                found[key] = apply(node.op, node.operands[0], *shares[1:])
            elif node.op in ("min", "max"):
                found[key] = select(node.equals(node.operands[0]), *shares)
            else:
                terms = (
                    operand_adjoints(node, share)[at]
                    for at, share in enumerate(shares)
                    if key in inner[at]
                )
                found[key] = reduce(Node.__add__, terms)
        return found


def _largest(changes: Changes) -> Node:
    ordered = sorted(changes, key=lambda key: min(choice.serial for choice in key))
    largest: Node = _NOUGHT
    for change in map(changes.__getitem__, ordered):
        larger = apply("abs", change) > apply("abs", largest)
        largest = change if largest is _NOUGHT else select(larger, change, largest)
    return largest


def tests_among(written: Iterable[Node], densities: Iterable[Node]) -> set[Node]:
    """The tests and kinks that a program has, and the tests by which its densities drop to zero."""
    tests = set(random_nodes(written))
    for node in random_nodes(densities):
        if NEVER in operands_of("select", node):
            edges = walk(node.operands[:1], lambda each: each.kind is bool)
            tests.update(each for each in edges if not operands_of("eq", each))
    return {
        node
        for node in tests
        if type(node) is Apply
        and node.op in ("lt", "le", "eq", "floor", "int", *_KINKS)
        and not any(type(each) is Constant and abs(each.value) == inf for each in node.operands)
    }
