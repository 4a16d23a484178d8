"""Linear algebra in nodes. Small matrices are written out, and large ones are loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ...stdlib.errors import Position
from .evaluation import values_of
from .nodes import FALSE, Axis, Data, Node, Recurrence, all_of, apply, constant, index, read, select
from .rewrite import NodeArray, pick, total
from .statements import Covariance, Plate

WRITTEN_OUT = 8
"""The side of the largest matrix whose entries are each a node of their own."""

Rows = list[list[Node]]


def array_of(shape: Sequence[int], element: Callable[..., Node]) -> NodeArray:
    """The array that a function of the indices gives."""
    axes = tuple(map(Axis, shape))
    return NodeArray(element(*map(index, axes)), axes)


def known_array(numbers: np.ndarray) -> NodeArray:
    data = Data(numbers)
    return array_of(numbers.shape, lambda *places: read(data, *places))


def matrix(rows: Rows) -> NodeArray:
    width, entries = len(rows[0]), [entry for row in rows for entry in row]
    return array_of((len(rows), width), lambda row, column: pick(row * width + column, entries))


def rows_of(array: NodeArray) -> Rows:
    height, width = array.shape
    return [[array.at(row, column) for column in range(width)] for row in range(height)]


def summed(size: int, term: Callable[[Node], Node], count: Node | None = None) -> Node:
    axis = Axis(size)
    return total(axis, term(index(axis)), count)


def dot(left: Sequence[Node], right: Sequence[Node]) -> Node:
    """As far as the shorter one goes."""
    return sum((a * b for a, b in zip(left, right, strict=False)), constant(0.0))


def gram(rows: Rows, diagonal: Node | None = None) -> NodeArray:
    """A matrix times its transpose, whose diagonal may be known to be constant."""

    def entry(row: int, column: int) -> Node:
        if row == column and diagonal is not None:
            return diagonal
        return dot(rows[min(row, column)], rows[max(row, column)])

    places = range(len(rows))
    return matrix([[entry(row, column) for column in places] for row in places])


def cholesky(rows: Rows) -> Rows:
    """The lower factor, whose row i has i + 1 entries. It has NaN or 0 on its diagonal if the
    matrix is not positive definite."""
    lower: Rows = []
    for row in rows:
        made: list[Node] = []
        for entry, earlier in zip(row, lower, strict=False):
            made.append((entry - dot(made, earlier)) / earlier[-1])
        lower.append([*made, apply("sqrt", row[len(made)] - dot(made, made))])
    return lower


def solve(lower: Rows, right: Sequence[Node]) -> list[Node]:
    """Forward substitution."""
    solution: list[Node] = []
    for row, entry in zip(lower, right, strict=True):
        solution.append((entry - dot(row, solution)) / row[len(solution)])
    return solution


def eliminated(rows: Rows) -> tuple[Rows, Node]:
    """Gauss-Jordan elimination with partial pivoting, on a square matrix with further columns.

    It gives what those columns become, and the determinant, which is 0 if a pivot is.
    """
    determinant: Node = constant(1.0)
    singular: Node = FALSE
    for at in range(len(rows)):
        for below in range(at + 1, len(rows)):
            pairs = [*zip(rows[at], rows[below], strict=True)]
            swap = apply("abs", rows[below][0]) > apply("abs", rows[at][0])
            rows[at] = [select(swap, other, one) for one, other in pairs]
            rows[below] = [select(swap, one, other) for one, other in pairs]
            determinant = select(swap, -determinant, determinant)
        pivot, *rest = rows[at]
        determinant, singular = determinant * pivot, singular | pivot.equals(0.0)
        scaled = [each / pivot for each in rest]
        rows = [[x - row[0] * y for x, y in zip(row[1:], scaled, strict=True)] for row in rows]
        rows[at] = scaled
    return rows, select(singular, 0.0, determinant)


def _square(lower: Rows) -> NodeArray:
    return matrix([row + [constant(0.0)] * (len(lower) - len(row)) for row in lower])


def every(size: int, test: Callable[[Node], Node]) -> Node:
    if size <= WRITTEN_OUT:
        return all_of(test(constant(place)) for place in range(size))
    return summed(size, lambda place: apply("int", ~test(place))).equals(0)


def factorised(
    array: NodeArray, plates: tuple[Axis, ...], position: Position
) -> tuple[Covariance, list[Plate]]:
    """A matrix with its factors, and the loops to run first, inside `plates`, to work those out."""
    size = array.shape[0]
    if array.element.fixed and array.element.axes <= set(array.axes):
        try:
            factor = np.linalg.cholesky(values_of(array))
            inverse = np.tril(np.linalg.inv(factor))
        except np.linalg.LinAlgError:
            factor = inverse = np.full((size, size), np.nan)
        return Covariance(array, known_array(factor), known_array(inverse)), []
    if size <= WRITTEN_OUT:
        lower = cholesky(rows_of(array))
        columns = [
            solve([row[start:] for row in lower[start:]], _unit(size - start))
            for start in range(size)
        ]
        rows = [[columns[at][row - at] for at in range(row + 1)] for row in range(size)]
        return Covariance(array, _square(lower), _square(rows)), []
    outer = [index(axis) for axis in plates]
    loops: list[Plate] = []

    def filled(step: Callable[[Callable[[Node, Node], Node], Node, Node], Node]) -> NodeArray:
        rows, columns = Axis(size), Axis(size)
        store = Recurrence(float, (*plates, rows, columns))

        def entry(row: Node, column: Node) -> Node:
            return read(store, *outer, row, column)

        store.step = step(entry, index(rows), index(columns))
        inner = Plate(position, columns, (), (store,), sequential=True)
        loops.append(Plate(position, rows, (inner,), sequential=True))
        return array_of((size, size), entry)

    def factor_step(own: Callable[[Node, Node], Node], row: Node, column: Node) -> Node:
        count = select(column > row, 0, column)
        rest = array.at(row, column) - summed(size, lambda k: own(row, k) * own(column, k), count)
        below = select(column < row, rest / own(column, column), apply("sqrt", rest))
        return select(column > row, 0.0, below)

    found = filled(factor_step)

    # The inverse is kept transposed, so that each sum runs along rows.
    def inverse_step(own: Callable[[Node, Node], Node], row: Node, column: Node) -> Node:
        count = apply("max", column - row, 0)
        known = summed(size, lambda k: found.at(column, row + k) * own(row, row + k), count)
        entry = select(column > row, -known, 1.0) / found.at(column, column)
        return select(column < row, 0.0, entry)

    inverse_rows = filled(inverse_step)
    return Covariance(array, found, inverse_rows.transposed()), loops


def _unit(size: int) -> list[Node]:
    return [constant(float(place == 0)) for place in range(size)]


def lower_times(lower: NodeArray, entry: Callable[[Node], Node], row: Node) -> Node:
    """One entry of a lower triangular matrix times a vector."""
    return summed(lower.shape[0], lambda k: lower.at(row, k) * entry(k), row + 1)


def added(size: int, term: Callable[[Node], Node]) -> Node:
    """A sum over the rows of a matrix, which is written out if the matrix is."""
    if size <= WRITTEN_OUT:
        return sum((term(constant(place)) for place in range(size)), constant(0.0))
    return summed(size, term)


def log_diagonal(lower: NodeArray) -> Node:
    """The log determinant of a triangular matrix."""
    return added(lower.shape[0], lambda place: apply("log", lower.at(place, place)))
