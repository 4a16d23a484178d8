"""Linear algebra in nodes. Small matrices are written out, and `matrix_loops` has large ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from ...stdlib.distributions.domains import TOLERANCE
from .nodes import (
    FALSE,
    TRUE,
    Axis,
    Data,
    Node,
    all_of,
    apply,
    constant,
    index,
    read,
    select,
)
from .rewrite import NodeArray, pick, total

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


def every(size: int, test: Callable[[Node], Node]) -> Node:
    if size <= WRITTEN_OUT:
        return all_of(test(constant(place)) for place in range(size))
    return summed(size, lambda place: apply("int", ~test(place))).equals(0)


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
