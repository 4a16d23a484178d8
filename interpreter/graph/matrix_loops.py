"""Linear algebra on large matrices, as recurrences that fill them entry by entry.

The loops say what each operation means, so any engine can run it. A `MatrixResult` also names its
operation, so that machine code can leave the work to LAPACK.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...stdlib.errors import Position
from .linear_algebra import array_of, summed
from .nodes import Axis, Node, Read, Recurrence, apply, index, read, select
from .rewrite import NodeArray
from .statements import Plate

Entry = Callable[..., Node]
"""Gives an entry from its indices."""


class MatrixResult(Recurrence):
    """The result of an `operation` on some stored matrices, in each pass of `depth` plates."""

    operation: str
    operands: tuple[Recurrence, ...]
    depth: int


def store_of(array: NodeArray) -> Recurrence:
    """Where an array that `MatrixLoops` made is kept."""
    assert type(array.element) is Read and isinstance(array.element.store, Recurrence)
    return array.element.store


class MatrixLoops:
    """Gathers the `loops` to run, inside some plates, before its results are read."""

    def __init__(self, plates: tuple[Axis, ...], position: Position) -> None:
        self.plates, self.position = plates, position
        self.loops: list[Plate] = []

    def _entries(self, store: Recurrence) -> Entry:
        return lambda *at: read(store, *map(index, self.plates), *at)

    def _loop(self, store: Recurrence) -> Plate:
        return Plate(self.position, store.axes[-1], (), (store,), sequential=True)

    def filled(
        self, shape: Sequence[int], step: Entry, operation: str = "", *operands: NodeArray
    ) -> NodeArray:
        """An array whose `step` takes a reader of the earlier entries, and then the indices."""
        axes = tuple(map(Axis, shape))
        store = (MatrixResult if operation else Recurrence)(float, (*self.plates, *axes))
        if isinstance(store, MatrixResult):
            store.operation, store.depth = operation, len(self.plates)
            store.operands = tuple(map(store_of, operands))
        store.step = step(self._entries(store), *map(index, axes))
        loop = self._loop(store)
        for axis in reversed(axes[:-1]):
            loop = Plate(self.position, axis, (loop,), sequential=True)
        self.loops.append(loop)
        return array_of(shape, self._entries(store))

    def stored(self, array: NodeArray) -> NodeArray:
        return self.filled(array.shape, lambda _, *at: array.at(*at))

    def greatest(self, vector: NodeArray) -> Node:
        def step(own: Entry, k: Node) -> Node:
            return select(k.equals(0), vector.at(k), apply("max", own(k - 1), vector.at(k)))

        return self.filled(vector.shape, step).at(vector.shape[0] - 1)

    def cholesky(self, array: NodeArray) -> NodeArray:
        """The lower factor. It has NaN or 0 on its diagonal if there is none."""
        given, size = self.stored(array), array.shape[0]

        def step(own: Entry, row: Node, column: Node) -> Node:
            count = select(column > row, 0, column)
            rest = given.at(row, column) - summed(
                size, lambda k: own(row, k) * own(column, k), count
            )
            below = select(column < row, rest / own(column, column), apply("sqrt", rest))
            return select(column > row, 0.0, below)

        return self.filled(array.shape, step, "cholesky", given)

    def lower_inverse(self, lower: NodeArray) -> NodeArray:
        """The inverse of a factor that `cholesky` gave."""
        size = lower.shape[0]

        def step(own: Entry, row: Node, column: Node) -> Node:
            count = apply("max", row - column, 0)
            known = summed(
                size, lambda k: lower.at(row, column + k) * own(column + k, column), count
            )
            entry = select(column < row, -known, 1.0) / lower.at(row, row)
            return select(column > row, 0.0, entry)

        return self.filled(lower.shape, step, "lower-inverse", lower)

    def gram(self, array: NodeArray) -> NodeArray:
        """A square matrix times its transpose."""
        given, size = self.stored(array), array.shape[0]

        def step(_: Entry, row: Node, column: Node) -> Node:
            return summed(size, lambda k: given.at(row, k) * given.at(column, k))

        return self.filled(array.shape, step, "gram", given)

    def inverse(self, array: NodeArray) -> tuple[NodeArray, Node]:
        """The inverse, which is not finite if there is none, and the determinant."""
        given, size = self.stored(array), array.shape[0]
        upper, swaps = self._eliminated(given)

        def solved(own: Entry, done: Node, column: Node) -> Node:
            row = size - 1 - done
            known = summed(size, lambda k: upper(row, size - 1 - k) * own(k, column), done)
            return (upper(row, size + column) - known) / upper(row, row)

        def multiplied(own: Entry, k: Node) -> Node:
            sign = select(apply("mod", swaps(k), 2).equals(0), 1.0, -1.0)
            return select(k.equals(0), 1.0, own(k - 1)) * sign * upper(k, k)

        backwards, products = self.filled(array.shape, solved), self.filled([size], multiplied)
        inverse = self.filled(
            array.shape, lambda _, i, j: backwards.at(size - 1 - i, j), "inverse", given
        )
        last = self.filled([1], lambda *_: products.at(size - 1), "determinant", given)
        return inverse, last.at(0)

    def _eliminated(self, given: NodeArray) -> tuple[Entry, Entry]:
        """Crout's elimination, with partial pivoting, of a matrix with the identity beside it.

        It gives the triangular rows, and for each how many unused rows its pivot passed over.
        """
        size = given.shape[0]
        steps = Axis(size)
        kinds = (float, size), (bool, size), (int, size), (float, size), (float, 2 * size)
        stores = [Recurrence(kind, (*self.plates, steps, Axis(count))) for kind, count in kinds]
        stores[2].low, stores[2].high = 0, size - 1
        column, unused, best, share, upper = map(self._entries, stores)
        k = index(steps)
        pivot = best(k, size - 1)

        def remainder(i: Node, j: Node) -> Node:
            entry = select(j < size, given.at(i, j), select(j.equals(size + i), 1.0, 0.0))
            return entry - summed(size, lambda m: share(m, i) * upper(m, j), k)

        def best_so_far(i: Node) -> Node:
            other = best(k, i - 1)
            larger = apply("abs", column(k, i)) > apply("abs", column(k, other))
            return select(i.equals(0) | ~unused(k, other) | (unused(k, i) & larger), i, other)

        def share_of(i: Node) -> Node:
            needed = unused(k, i) & ~column(k, pivot).equals(0.0)
            return select(needed, column(k, i) / column(k, pivot), 0.0)

        rules: list[Entry] = [
            lambda i: remainder(i, k),
            lambda i: k.equals(0) | (unused(k - 1, i) & ~best(k - 1, size - 1).equals(i)),
            best_so_far,
            share_of,
            lambda j: remainder(pivot, j),
        ]
        for store, rule in zip(stores, rules, strict=True):
            store.step = rule(index(store.axes[-1]))
        self.loops.append(Plate(self.position, steps, (*map(self._loop, stores),), sequential=True))
        return upper, lambda at: summed(
            size, lambda i: apply("int", unused(at, i)), best(at, size - 1)
        )
