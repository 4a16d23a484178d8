"""Linear algebra in nodes. Small matrices are written out, and large ones are loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from ...stdlib.distributions.domains import TOLERANCE
from ...stdlib.errors import Position
from .evaluation import values_of
from .nodes import (
    FALSE,
    TRUE,
    Axis,
    Data,
    Node,
    Recurrence,
    all_of,
    apply,
    constant,
    index,
    read,
    select,
)
from .rewrite import NodeArray, pick, total
from .statements import Covariance, Plate

WRITTEN_OUT = 8
"""The side of the largest matrix whose entries are each a node of their own."""

Rows = list[list[Node]]


def array_of(shape: Sequence[int], element: Callable[..., Node]) -> NodeArray:
    """The array that a function of the indices gives."""
    axes = tuple(map(Axis, shape))
    return NodeArray(element(*map(index, axes)), axes)


def elementwise(function: Callable[..., Node], *arrays: NodeArray | None) -> NodeArray | None:
    """A function of the elements of arrays, which may lack leading dimensions. It gives None if
    their shapes do not fit."""
    given = [each for each in arrays if each]
    shape = max((each.shape for each in given), key=len, default=())
    if len(given) < len(arrays) or any(
        each.shape != shape[len(shape) - len(each.axes) :] for each in given
    ):
        return None
    return array_of(
        shape, lambda *at: function(*(each.at(*at[len(at) - len(each.axes) :]) for each in given))
    )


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


def gauss_jordan(rows: Rows) -> tuple[Rows, Node]:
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


def factorise(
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


def short_sum(size: int, term: Callable[[Node], Node], longest: int = WRITTEN_OUT) -> Node:
    """A sum that is written out if it has few terms."""
    if size > longest:
        return summed(size, term)
    return reduce(Node.__add__, (term(constant(place)) for place in range(size)))


def is_symmetric(array: NodeArray) -> Node:
    def mirrored(row: Node, column: Node) -> Node:
        one, other = array.at(row, column), array.at(column, row)
        if one is other:
            return TRUE
        return apply("abs", one - other) <= TOLERANCE * (1.0 + apply("abs", other))

    size = array.shape[0]
    return every(size, lambda row: every(size, lambda column: mirrored(row, column)))
