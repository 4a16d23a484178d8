"""A vector that is written out only to be taken apart, or to serve as a path, is never made."""

from __future__ import annotations

from ...stdlib.core import associative, collections
from ...stdlib.values import Vector
from ..syntax import tree
from ..syntax.tree import Binding, Call, Const, Node
from .rewriting import calling, mapped, named, primitive_called

_LONGEST = 8


class Unpacking:
    def __init__(self) -> None:
        self.items: dict[Node, list[Node]] = {}
        """What the variables that hold such vectors have in them: constants and variables."""

    def __call__(self, node: Node) -> Node:
        if isinstance(node, tree.Let):
            return self.let(node)
        node = mapped(self, node)
        if not isinstance(node, Call):
            return node
        match primitive_called(node), node.arguments:
            case collections.nth, [vector, Const(index), *default] if vector in self.items:
                known = type(index) is int and 0 <= index < len(self.items[vector])
                if known and [*map(type, default)] in ([], [Const]):
                    return self.items[vector][index]
            case (associative.get_in, [_, path]) | (associative.assoc_in, [_, path, _]):
                if path in self.items or _written_items(path):
                    return self.followed(node)
        return node

    def let(self, node: tree.Let) -> Node:
        steps: list[Binding] = []
        for local, value in node.bindings:
            value = self(value)
            if local and (items := self.items_of(value, steps)):
                self.items[local] = items
                if isinstance(value, Call):
                    value = calling(collections.vector, value, *items)
            steps.append((local, value))
        body = self(node.body)
        if steps == [*node.bindings] and body is node.body:
            return node
        used, kept = set(body.free), []
        for local, value in reversed(steps):
            if local in used or local not in self.items:
                kept.append((local, value))
                used |= value.free
        return tree.let(kept[::-1], body)

    def items_of(self, node: Node, steps: list[Binding]) -> list[Node]:
        return self.items.get(node) or [named(item, steps) for item in _written_items(node)]

    def followed(self, node: Call) -> Node:
        """`get-in` or `assoc-in` as a `get` and an `assoc` for each key."""
        steps: list[Binding] = []
        levels = [named(node.arguments[0], steps)]
        path = self.items_of(node.arguments[1], steps)
        given = [named(each, steps) for each in node.arguments[2:]]
        for key in path[:-1]:
            levels.append(named(calling(collections.get, node, levels[-1], key), steps))
        if not given:
            return tree.let(steps, calling(collections.get, node, levels[-1], path[-1]))
        value = given[0]
        for level, key in reversed([*zip(levels, path, strict=True)]):
            value = calling(collections.assoc, node, level, key, value)
        return tree.let(steps, value)


def _written_items(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Const) and type(node.value) is Vector and len(node.value) <= _LONGEST:
        return tuple(map(Const, node.value))
    is_written = primitive_called(node) is collections.vector
    return node.children()[1:] if is_written and len(node.children()) <= _LONGEST + 1 else ()
