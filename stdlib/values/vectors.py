"""Persistent vectors.

A vector made in one go is a flat tuple. One that is then changed keeps all but its last few items
in a tree of tuples, 32 wide, and a change copies one path (Bagwell, "Ideal Hash Trees", 2001).
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from ..errors import LambethError, OutOfRange
from .equality import Sequential, equal, hash_of
from .printing import brief
from .scalars import Value

BITS = 5
WIDTH = 1 << BITS
MASK = WIDTH - 1

Items = tuple[Value, ...]
Tree = tuple[int, int, Items, int]
"""The number of items (whole leaves only), the bits that the root's level shifts by, the root, and
how many of the first items, always fewer than all, `subvec` has cut off."""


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
        return len(self.tail) if self.tree is None else self.tree[0] - self.tree[3] + len(self.tail)

    def __iter__(self) -> Iterator[Value]:
        if self.tree is None:
            return iter(self.tail)
        if self.tree[3]:
            return map(self.__getitem__, range(len(self)))
        items: Iterable[Value] = self.tree[2]
        for _ in range(self.tree[1] // BITS):
            items = chain.from_iterable(items)
        return chain(items, self.tail)

    def __getitem__(self, index: int) -> Value:
        """The item at an index that is not negative."""
        if self.tree is None:
            return self.tail[index]
        size, index = self.tree[0], index + self.tree[3]
        return self.tail[index - size] if index >= size else _leaf(self.tree, index)[index & MASK]

    def __call__(self, index: Value) -> Value:
        if self.tree is None and type(index) is int and 0 <= index < len(self.tail):
            return self.tail[index]
        if type(index) is not int or not 0 <= index < len(self):
            raise index_error(index, len(self))
        return self[index]

    def __eq__(self, other: object) -> bool:
        if type(other) is not Vector or self.tree or other.tree or self is other:
            return super().__eq__(other)
        if len(self.tail) == len(other.tail) == 2:  # Pairs of integers are common keys.
            (a, b), (c, d) = self.tail, other.tail
            if type(a) is type(b) is type(c) is type(d) is int:
                return a == c and b == d
        return len(self.tail) == len(other.tail) and all(map(equal, self.tail, other.tail))

    def __hash__(self) -> int:
        try:
            return hash(self.tail if self.tree is None else tuple(self))
        except TypeError:  # It holds an array.
            return hash_of(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Vector, (self.items(),)

    def items(self) -> Items:
        return self.tail if self.tree is None else tuple(self)

    def lookup(self, index: Value, default: Value = None) -> Value:
        if type(index) is not int or index < 0:
            return default
        if self.tree is None:
            return self.tail[index] if index < len(self.tail) else default
        return self[index] if index < len(self) else default

    def conj(self, item: Value) -> Vector:
        tail = self.tail
        if len(tail) < WIDTH:
            return Vector(tail + (item,), self.tree)  # noqa: RUF005 (unpacking is slower)
        if len(tail) > WIDTH:
            return self._split().conj(item)
        return Vector((item,), _with_leaf(self.tree, tail))

    def assoc(self, index: Value, item: Value) -> Vector:
        if self.tree is None and type(index) is int and 0 <= index < len(self.tail) <= WIDTH:
            items = [*self.tail]
            items[index] = item
            return Vector(tuple(items))
        if type(index) is not int or not 0 <= index <= len(self):
            raise index_error(index, len(self))
        if index == len(self):
            return self.conj(item)
        if self.tree is None:
            return self._split().assoc(index, item)
        size, shift, root, cut = self.tree
        index += cut
        if index >= size:
            return Vector(_replace_item(self.tail, 0, index, item), self.tree)
        return Vector(self.tail, (size, shift, _replace_item(root, shift, index, item), cut))

    def pop(self) -> Vector:
        if 1 < len(self.tail) <= WIDTH:
            return Vector(self.tail[:-1], self.tree)
        if not self.tail:
            raise LambethError("cannot pop an empty vector")
        return self._split().pop() if len(self.tail) > WIDTH else self.part(0, len(self) - 1)

    def part(self, start: int, end: int) -> Vector:
        """The items from `start` up to `end`. A long part shares this vector's tree."""
        if self.tree is None:
            short = end - start <= WIDTH * WIDTH
            return Vector(self.tail[start:end]) if short else self._split().part(start, end)
        if end - start <= WIDTH:
            return vector_of(map(self.__getitem__, range(start, end)))
        size, shift, root, cut = self.tree
        kept = (cut + end - 1) & ~MASK
        tail = self.tail if kept == size else _leaf(self.tree, kept)
        tree = kept, shift, _up_to(root, shift, kept - 1), cut + start
        return Vector(tail[: cut + end - kept], tree)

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
    return OutOfRange(f"index {index} is out of range for {size} items")


def _leaf(tree: Tree, index: int) -> Items:
    _, shift, node, _ = tree
    while shift:
        node = node[(index >> shift) & MASK]
        shift -= BITS
    return node


def _replace_item(node: Items, shift: int, index: int, item: Value) -> Items:
    slot = (index >> shift) & MASK
    copy = list(node)
    copy[slot] = _replace_item(node[slot], shift - BITS, index, item) if shift else item
    return tuple(copy)


def _with_leaf(tree: Tree | None, leaf: Items) -> Tree:
    size, shift, root, cut = tree or (0, BITS, (), 0)
    if size == WIDTH << shift:
        shift, root = shift + BITS, (root,)
    return size + WIDTH, shift, _append_leaf(root, shift, size, leaf), cut


def _append_leaf(node: Items, shift: int, index: int, leaf: Items) -> Items:
    if shift == BITS:
        return (*node, leaf)
    slot = (index >> shift) & MASK
    last = node[slot] if slot < len(node) else ()
    return (*node[:slot], _append_leaf(last, shift - BITS, index, leaf))


def _up_to(node: Items, shift: int, index: int) -> Items:
    """A node without the leaves after the one that holds an index."""
    slot = (index >> shift) & MASK
    return (*node[:slot], _up_to(node[slot], shift - BITS, index)) if shift else node
