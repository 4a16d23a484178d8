"""Clojure's queue, which `conj` adds to at the back and `pop` takes from at the front."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from ..registry import Library
from ..values import EMPTY, Seq, Sequential, Value, Vector, as_seq
from .collections import rest


class Queue(Sequential):
    """`front` is empty only when `back` is too."""

    __slots__ = ("back", "front", "size")
    class_name = "clojure.lang.PersistentQueue"
    opener, closer = "#<queue ", ">"

    def __init__(self, front: Seq, back: Vector, size: int) -> None:
        self.front, self.back = (front, back) if front.cell() else (as_seq(back), Vector())
        self.size = size

    def __iter__(self) -> Iterator[Value]:
        return chain(self.front, self.back)

    def __len__(self) -> int:
        return self.size

    def conj(self, item: Value) -> Queue:
        return Queue(self.front, self.back.conj(item), self.size + 1)

    def popped(self) -> Queue:
        return Queue(rest(self.front), self.back, max(self.size - 1, 0))

    def emptied(self) -> Queue:
        return _NOBODY


_NOBODY = Queue(EMPTY, Vector(), 0)
Library("PersistentQueue").constant("EMPTY", _NOBODY, "The empty queue, for conj, peek and pop.")
