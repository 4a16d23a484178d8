"""A covariance matrix with its Cholesky factor, whether it is known, small or large."""

from __future__ import annotations

import numpy as np

from .evaluation import values_of
from .linear_algebra import WRITTEN_OUT, Rows, cholesky, known_array, matrix, rows_of, solve
from .matrix_loops import MatrixLoops
from .nodes import Node, constant
from .rewrite import NodeArray
from .statements import Covariance


def factorise(array: NodeArray, loops: MatrixLoops) -> Covariance:
    """A matrix with its factors. Those of a large one are worked out by some new `loops`."""
    size = array.shape[0]
    if array.element.fixed and array.element.axes <= set(array.axes):
        try:
            factor = np.linalg.cholesky(values_of(array))
            inverse = np.tril(np.linalg.inv(factor))
        except np.linalg.LinAlgError:
            factor = inverse = np.full((size, size), np.nan)
        return Covariance(array, known_array(factor), known_array(inverse))
    if size > WRITTEN_OUT:
        found = loops.cholesky(array)
        return Covariance(array, found, loops.lower_inverse(found))
    lower = cholesky(rows_of(array))
    columns = [
        solve([row[start:] for row in lower[start:]], _unit(size - start)) for start in range(size)
    ]
    rows = [[columns[at][row - at] for at in range(row + 1)] for row in range(size)]
    return Covariance(array, _square(lower), _square(rows))


def _square(lower: Rows) -> NodeArray:
    return matrix([row + [constant(0.0)] * (len(lower) - len(row)) for row in lower])


def _unit(size: int) -> list[Node]:
    return [constant(float(place == 0)) for place in range(size)]
