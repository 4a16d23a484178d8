"""Clojure's queue, which `conj` adds to at the back and `pop` takes from at the front."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from ..registry import Library
from ..values import EMPTY, Seq, Sequential, Value, Vector, as_seq


class Queue(Sequential):
    """A persistent queue. `front` is empty only when `back` is too."""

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

    def pop(self) -> Queue:
        cell = self.front.cell()
        return Queue(cell.rest(), self.back, self.size - 1) if cell else self


EMPTY_QUEUE = Queue(EMPTY, Vector(), 0)
Library("PersistentQueue").constant(
    "EMPTY", EMPTY_QUEUE, "The empty queue, for conj, peek and pop."
)
