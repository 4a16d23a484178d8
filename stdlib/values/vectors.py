"""Persistent vectors.

A vector made in one go is a flat tuple. One that is then changed keeps all but its last few items
in a tree of tuples, 32 wide, and a change copies one path (Bagwell, "Ideal Hash Trees", 2001).
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from ..errors import LambethError
from .atoms import Value
from .equality import Sequential
from .printing import brief

BITS = 5
WIDTH = 1 << BITS
MASK = WIDTH - 1

Items = tuple[Value, ...]
Tree = tuple[int, int, Items]
"""The number of items (whole leaves only), the bits that the root's level shifts by, the root."""


class Vector(Sequential):
    """`tail` holds the last items, or all of them when `tree` is None. It is empty only in []."""

    __slots__ = ("_changeable", "meta", "tail", "tree")
    opener, closer = "[", "]"
    _changeable: Vector
    meta: Value

    def __init__(self, tail: Items = (), tree: Tree | None = None) -> None:
        self.tail = tail
        self.tree = tree

    def __len__(self) -> int:
        return len(self.tail) if self.tree is None else self.tree[0] + len(self.tail)

    def __iter__(self) -> Iterator[Value]:
        if self.tree is None:
            return iter(self.tail)
        items: Iterable[Value] = self.tree[2]
        for _ in range(self.tree[1] // BITS):
            items = chain.from_iterable(items)
        return chain(items, self.tail)

    def __getitem__(self, index: int) -> Value:
        """The item at an index that is not negative."""
        if self.tree is None:
            return self.tail[index]
        size = self.tree[0]
        return self.tail[index - size] if index >= size else _leaf(self.tree, index)[index & MASK]

    def __call__(self, index: Value) -> Value:
        if type(index) is not int or not 0 <= index < len(self):
            raise index_error(index, len(self))
        return self[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return Vector, (self.items(),)

    def items(self) -> Items:
        return self.tail if self.tree is None else tuple(self)

    def lookup(self, index: Value, default: Value = None) -> Value:
        return self[index] if type(index) is int and 0 <= index < len(self) else default

    def conj(self, item: Value) -> Vector:
        tail = self.tail
        if len(tail) < WIDTH:
            return Vector(tail + (item,), self.tree)  # noqa: RUF005 (unpacking is slower)
        if len(tail) > WIDTH:
            return self._split().conj(item)
        return Vector((item,), _with_leaf(self.tree, tail))

    def assoc(self, index: Value, item: Value) -> Vector:
        if type(index) is not int or not 0 <= index <= len(self):
            raise index_error(index, len(self))
        if index == len(self):
            return self.conj(item)
        if len(self.tail) > WIDTH:
            return self._split().assoc(index, item)
        if self.tree is None:
            return Vector(_replaced(self.tail, 0, index, item))
        size, shift, root = self.tree
        if index >= size:
            return Vector(_replaced(self.tail, 0, index, item), self.tree)
        return Vector(self.tail, (size, shift, _replaced(root, shift, index, item)))

    def pop(self) -> Vector:
        if not self.tail:
            raise LambethError("cannot pop an empty vector")
        if len(self.tail) > WIDTH:
            return self._split().pop()
        if len(self.tail) > 1 or self.tree is None:
            return Vector(self.tail[:-1], self.tree)
        size, shift, root = self.tree
        rest = (size - WIDTH, shift, _without_leaf(root, shift)) if size > WIDTH else None
        return Vector(_leaf(self.tree, size - 1), rest)

    def _split(self) -> Vector:
        """This long flat vector as a tree. It is kept, since many runs may change the same one."""
        if not hasattr(self, "_changeable"):
            size = (len(self.tail) - 1) & ~MASK
            tree = None
            for start in range(0, size, WIDTH):
                tree = _with_leaf(tree, self.tail[start : start + WIDTH])
            self._changeable = Vector(self.tail[size:], tree)
        return self._changeable


def vector_of(items: Iterable[Value]) -> Vector:
    return Vector(tuple(items))


def index_error(index: Value, size: int) -> LambethError:
    if type(index) is not int:
        return LambethError(f"an index must be an integer, not {brief(index)}")
    return LambethError(f"index {index} is out of range for {size} items")


def _leaf(tree: Tree, index: int) -> Items:
    _, shift, node = tree
    while shift:
        node = node[(index >> shift) & MASK]
        shift -= BITS
    return node


def _replaced(node: Items, shift: int, index: int, item: Value) -> Items:
    slot = (index >> shift) & MASK
    copy = list(node)
    copy[slot] = _replaced(node[slot], shift - BITS, index, item) if shift else item
    return tuple(copy)


def _with_leaf(tree: Tree | None, leaf: Items) -> Tree:
    size, shift, root = tree or (0, BITS, ())
    if size == WIDTH << shift:
        shift, root = shift + BITS, (root,)
    return size + WIDTH, shift, _extended(root, shift, size, leaf)


def _extended(node: Items, shift: int, index: int, leaf: Items) -> Items:
    if shift == BITS:
        return (*node, leaf)
    slot = (index >> shift) & MASK
    last = node[slot] if slot < len(node) else ()
    return (*node[:slot], _extended(last, shift - BITS, index, leaf))


def _without_leaf(node: Items, shift: int) -> Items:
    last = _without_leaf(node[-1], shift - BITS) if shift > BITS else ()
    return (*node[:-1], last) if last else node[:-1]
