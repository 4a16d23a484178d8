"""Scalar replacement: a vector's items stand in for the vector.

One that is written out only to be destructured, or to serve as a path, is never made. Any other
that a pattern takes several items from is examined once.
"""

from __future__ import annotations

from itertools import groupby, islice

from ....stdlib.core import associative, collections
from ....stdlib.registry import Library
from ....stdlib.values import Seq, Slice, Value, Vector
from ...syntax import core_tree
from ...syntax.core_tree import Binding, Call, Const, Expression, Local
from .tree_rewriting import calling, mapped, named, primitive_called

define = Library("clojure.core", cheap=False)
_LONGEST = 8


@define("%leading", inline=True)
def leading(items: Value, size: int) -> Value:
    """The first `size` items as something to index, padded with nils if there are too few."""
    if type(items) is Vector and items.tree is None and len(items.tail) >= size:
        return items.tail
    if type(items) is Slice and items.index == 0 and len(items.items) >= size:
        return items.items
    return _padded(items, size)


def _padded(items: Value, size: int) -> list[Value]:
    if isinstance(items, Seq):
        return [*islice(items, size), *[None] * size]
    return [collections.nth(items, index, None) for index in range(size)]


@define("%item", inline=True)
def item_of(items: Value, index: int) -> Value:
    return items[index]


class ScalarReplacement:
    def __init__(self) -> None:
        self.items: dict[Expression, list[Expression]] = {}
        """What the variables that hold such vectors have in them: constants and variables."""

    def __call__(self, node: Expression) -> Expression:
        if isinstance(node, core_tree.Let):
            return self.let(node)
        node = mapped(self, node)
        if not isinstance(node, Call):
            return node
        match primitive_called(node), node.arguments:
            case collections.nth, [vector, Const(index), *default] if vector in self.items:
                known = type(index) is int and 0 <= index < len(self.items[vector])
                if known and [*map(type, default)] in ([], [Const]):
                    return self.items[vector][index]
            case collections.assoc, [_, _, _, _, _, *more] if len(more) in (0, 2, 4):
                steps: list[Binding] = []
                target, *entries = (named(each, steps) for each in node.arguments)
                for key, value in zip(entries[::2], entries[1::2], strict=True):
                    target = calling(collections.assoc, node, target, key, value)
                return core_tree.let(steps, target)
            case (associative.get_in, [_, path]) | (associative.assoc_in, [_, path, _]):
                if path in self.items or _written_items(path):
                    return self.expand_path(node)
        return node

    def let(self, node: core_tree.Let) -> Expression:
        steps: list[Binding] = []
        for local, value in node.bindings:
            value = self(value)
            if local and (items := self.items_of(value, steps)):
                self.items[local] = items
                if isinstance(value, Call):
                    value = calling(collections.vector, value, *items)
            steps.append((local, value))
        steps, body = _examined_once(steps), self(node.body)
        if steps == [*node.bindings] and body is node.body:
            return node
        used, kept = set(body.free), []
        for local, value in reversed(steps):
            if local in used or local not in self.items:
                kept.append((local, value))
                used |= value.free
        return core_tree.let(kept[::-1], body)

    def items_of(self, node: Expression, steps: list[Binding]) -> list[Expression]:
        return self.items.get(node) or [named(item, steps) for item in _written_items(node)]

    def expand_path(self, node: Call) -> Expression:
        """`get-in` or `assoc-in` as a `get` and an `assoc` for each key."""
        steps: list[Binding] = []
        levels = [named(node.arguments[0], steps)]
        path = self.items_of(node.arguments[1], steps)
        given = [named(each, steps) for each in node.arguments[2:]]
        for key in path[:-1]:
            levels.append(named(calling(collections.get, node, levels[-1], key), steps))
        if not given:
            return core_tree.let(steps, calling(collections.get, node, levels[-1], path[-1]))
        value = given[0]
        for level, key in reversed([*zip(levels, path, strict=True)]):
            value = calling(collections.assoc, node, level, key, value)
        return core_tree.let(steps, value)


def _examined_once(steps: list[Binding]) -> list[Binding]:
    result: list[Binding] = []
    for vector, group in groupby(steps, lambda step: _indexed_variable(step[1])):
        run: Value = [*group]
        if (
            vector
            and run[1:]
            and all(nth.arguments[1].value == at for at, (_, nth) in enumerate(run))
        ):
            items = named(calling(leading, run[0][1], vector, Const(len(run))), result)
            run = [(local, calling(item_of, nth, items, nth.arguments[1])) for local, nth in run]
        result += run
    return result


def _indexed_variable(node: Expression) -> Local | None:
    """The variable that a node takes an item from, as a pattern does."""
    match node:
        case Call(
            Const(collections.nth), [Local() as vector, Const(index), Const(None)], spread=False
        ):
            return vector if type(index) is int else None
    return None


def _written_items(node: Expression) -> tuple[Expression, ...]:
    if isinstance(node, Const) and type(node.value) is Vector and len(node.value) <= _LONGEST:
        return tuple(map(Const, node.value))
    is_written = primitive_called(node) is collections.vector
    return node.children()[1:] if is_written and len(node.children()) <= _LONGEST + 1 else ()
