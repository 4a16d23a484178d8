"""Walking nodes, and making new ones from old."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from threading import local
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .nodes import (
    Apply,
    Axis,
    Constant,
    Data,
    Index,
    Node,
    Operand,
    Read,
    Store,
    Sum,
    apply,
    as_node,
    constant,
    index,
    operands_of,
    read,
    real,
    select,
    shared,
)

SHORT_SUM = 4
"""A sum of so few terms is written out."""


def walk(roots: Iterable[Node], enter: Callable[[Node], object] | None = None) -> list[Node]:
    """The nodes at and below some roots, once each, operands first.

    It skips any node that `enter` refuses, and does not follow a read into its store.
    """
    seen: set[Node] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node not in seen and (enter is None or enter(node)):
            seen.add(node)
            pending += node.operands
    return sorted(seen, key=attrgetter("serial"))


def dependents(roots: Iterable[Node], sources: Iterable[Node]) -> set[Node]:
    """Some sources, and the nodes at and below some roots that are computed from any of them."""
    found = set(sources)
    for node in walk(roots):
        if not found.isdisjoint(node.operands):
            found.add(node)
    return found


def random_nodes(roots: Iterable[Node]) -> list[Node]:
    """Those at and below some roots that depend on more than the data."""
    return walk(roots, lambda node: not node.fixed)


def random_reads(roots: Iterable[Node]) -> list[Read]:
    reads = (node for node in random_nodes(roots) if type(node) is Read)
    return [node for node in reads if not isinstance(node.store, Data)]


def stores_read(roots: Iterable[Node]) -> list[Store]:
    """The choices and recurrences that some nodes read directly."""
    return [*dict.fromkeys(node.store for node in random_reads(roots))]


def conjuncts(test: Node) -> list[Node]:
    """Tests that all hold exactly when this one does."""
    found, pending = [], [test]
    while pending:
        node = pending.pop()
        parts = operands_of("and", node) or [~each for each in operands_of("or", ~node)]
        pending += reversed(parts)
        found += [] if parts else [node]
    return found


def alternatives(test: Node) -> list[Node]:
    """Tests of which any one makes this one true."""
    return [~each for each in conjuncts(~test)]


def shifted_counter(place: Node) -> tuple[Axis | None, int]:
    """An index such as `i - 1` as its axis and its shift. Any other has no axis."""
    counter, shift = operands_of("add", place) or (place, constant(0))
    if type(counter) is Index and type(shift) is Constant:
        return counter.axis, shift.value
    return None, 0


def affine_terms(node: Node) -> list[tuple[Node, Node]]:
    """An operation as a sum of its operands, each with a fixed factor, if it is one."""
    if type(node) is not Apply:
        return []
    first, last, one = node.operands[0], node.operands[-1], constant(1.0)
    match node.op:
        case "add" | "sub":
            return [(first, one), (last, one if node.op == "add" else -one)]
        case "neg":
            return [(first, -one)]
        case "mul" if first.fixed or last.fixed:
            return [(last, first)] if first.fixed else [(first, last)]
        case "div" if last.fixed:
            return [(first, one / last)]
    return []


def with_operands(node: Node, operands: Sequence[Node]) -> Node:
    if tuple(operands) == node.operands:
        return node
    if type(node) is Read:
        return read(node.store, *operands)
    if type(node) is Sum:
        return total(node.axis, *operands)
    assert type(node) is Apply
    return pick(operands[0], operands[1:]) if node.op == "pick" else apply(node.op, *operands)


Rewrite = Callable[[Node], Node]


class _RewriteCount(local):
    nodes = 0


REWRITTEN = _RewriteCount()
"""How many nodes this thread has rebuilt, by which staging keeps its budget."""


def rewriter(
    rule: Rewrite,
    enter: Callable[[Node], object] | None = None,
    replaced: Mapping[Node, Node] | None = None,
) -> Rewrite:
    """A function that rebuilds a node from the bottom up, passing each part through `rule`.

    A part may simplify to one that the rule has made, which the rule then sees again. The
    function remembers its work, so use one for all the nodes of a graph.
    """
    done = dict(replaced or {})

    def wanted(node: Node) -> object:
        return node not in done and (enter is None or enter(node))

    def rewrite(root: Node) -> Node:
        nodes = walk([root], wanted)
        REWRITTEN.nodes += len(nodes)
        for node in nodes:
            done[node] = rule(with_operands(node, [done.get(each, each) for each in node.operands]))
        return done.get(root, root)

    return rewrite


def replacement(replaced: Mapping[Node, Node]) -> Rewrite:
    """A function that puts other nodes in the place of some."""
    oldest = min((node.serial for node in replaced), default=0)
    return rewriter(lambda node: node, lambda node: node.serial > oldest, replaced)


def substitution(places: Mapping[Axis, Operand]) -> Rewrite:
    """A function that puts other ints in the place of some counters, all at once."""
    given = {index(axis): as_node(place) for axis, place in places.items()}
    return rewriter(lambda node: node, lambda node: not node.axes.isdisjoint(places), given)


def counters(axes: Sequence[Axis], flat: Node) -> dict[Axis, Node]:
    """The counters of nested plates, from the number of a pass through them all."""
    places = {}
    for axis in reversed(axes[1:]):
        places[axis], flat = apply("mod", flat, axis.size), apply("floordiv", flat, axis.size)
    return places | dict.fromkeys(axes[:1], flat)


def total(axis: Axis, term: Node, count: Node | None = None) -> Node:
    """The sum of a term over an axis, or over its first `count` values."""
    count = constant(axis.size) if count is None else count
    if type(count) is Constant and count.value <= SHORT_SUM:
        terms = (substitution({axis: place})(term) for place in range(count.value))
        return sum(terms, constant(term.kind(0)))
    own = Axis(count.value if type(count) is Constant else axis.size)
    return shared((axis, term, count), Sum, own, substitution({axis: index(own)})(term), count)


def least(left: Node, right: Node) -> Node:
    """The lesser of two ints."""
    if left is right or left.high <= right.low:
        return left
    return right if right.high <= left.low else apply("min", left, right)


def not_negative(node: Node) -> Node:
    return node if node.low >= 0 else apply("max", node, 0)


def pick(place: Node, options: Sequence[Node]) -> Node:
    """The option at an int, which is clamped.

    What the options share stays outside: a pick of `a + b[0]`, `a + b[1]` is `a + b[place]`.
    """
    return _picked(place, tuple(options), {}, 0)


_DEEPEST_PICK = 40


def _picked(
    place: Node, options: tuple[Node, ...], done: dict[tuple[Node, ...], Node], depth: int
) -> Node:
    if options in done:
        return done[options]
    first = options[0]
    if type(place) is Constant:
        return options[min(max(place.value, 0), len(options) - 1)]
    if len(set(options)) == 1:
        return first
    if (test := operands_of("int", place)) and test[0].kind is bool:
        return select(test[0], options[1], first)
    known = [each.value for each in options if type(each) is Constant]
    if len(known) == len(options):
        result = looked_up(place, np.array(known))
    elif depth < _DEEPEST_PICK and _alike(options):
        columns = zip(*(each.operands for each in options), strict=True)
        result = with_operands(first, [_picked(place, each, done, depth + 1) for each in columns])
    else:
        result = apply("pick", place, *options)
    done[options] = result
    return result


def looked_up(place: Node, table: NDArray[Any]) -> Node:
    """The entry of a table at an int, which is clamped."""
    if (table == table[0]).all():
        return constant(table.item(0))
    if (test := operands_of("int", place)) and test[0].kind is bool:
        return select(test[0], table.item(1), table.item(0))
    if place.low >= 0 and place.high < len(table):
        if table.dtype.kind == "i" and (np.diff(table) == 1).all():
            return place + int(table[0])
        if table.dtype.kind == "b" and table.sum() == 1:
            return place.equals(int(table.argmax()))
        if table.dtype.kind == "b" and table.sum() == len(table) - 1:
            return ~place.equals(int(table.argmin()))
    return read(Data(table), place)


def _alike(options: tuple[Node, ...]) -> bool:
    """Whether they read one store, or apply one operation and so many that it is worth sharing."""
    first = options[0]
    if type(first) is Read:
        return all(type(each) is Read and each.store is first.store for each in options)
    if type(first) is not Apply or first.op == "pick" or len(options) <= SHORT_SUM:
        return False
    kinds = [each.kind for each in first.operands]
    return all([part.kind for part in operands_of(first.op, each)] == kinds for each in options)


@dataclass(frozen=True)
class NodeArray:
    """A vector or a matrix: the values that `element` takes as its own `axes` run.

    With no axes it is a scalar. The element may also vary with the plates around it.
    """

    element: Node
    axes: tuple[Axis, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    def at(self, *places: Operand) -> Node:
        return substitution(dict(zip(self.axes, places, strict=True)))(self.element)

    def items(self) -> list[Node]:
        """Every element, row by row."""
        return [self.at(*place) for place in np.ndindex(self.shape)]

    def as_floats(self) -> NodeArray:
        return NodeArray(real(self.element), self.axes)

    def transposed(self) -> NodeArray:
        return NodeArray(self.element, self.axes[::-1])

    def total(self) -> Node:
        result = self.element
        for axis in reversed(self.axes):
            result = total(axis, result)
        return result


def vector(items: Sequence[Node]) -> NodeArray:
    axis = Axis(len(items))
    return NodeArray(pick(index(axis), items), (axis,))
