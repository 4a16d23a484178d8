"""The array interface that vector and matrix families are written over, and its NumPy form.

`interpreter.graph.node_arrays` offers the same methods on graph nodes. Besides them, numbers and
vectors have `+ - * /`, comparisons, `&` and `abs`, and vectors have indices and slices. A family
may loop and branch on sizes, but on nothing else: other branches go in a function for `call`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from ..matrix.arrays import Array, frozen
from ..matrix.linear import cholesky_factor
from ..numeric import TINY
from ..random import Source
from .base import Scalar, scipy_module
from .sampling import draw_log_gamma

Term = Any
"""A number, a truth value, a vector or a matrix, in the form that the interface in use gives it."""
_MANY = 16
"""From this many numbers on, NumPy draws them faster than a loop does."""


class Cholesky(NamedTuple):
    """A covariance parameter: its lower triangular factor, and half its log determinant."""

    lower: Array
    log_root: float


def solve_lower(lower: Array, values: Array) -> Array:
    """The x for which lower @ x is the values."""
    solution: Array = scipy_module("linalg.lapack").dtrtrs(lower.T, values, 0, 1)[0]  # Transposed.
    return solution


class Arrays:
    """The operations on NumPy arrays. Those that draw need a `source`."""

    __slots__ = ("source",)
    source: Source

    def call(self, function: Callable[..., Any], *numbers: Term) -> Term:
        """Call a function in the subset that `Scalar` describes."""
        return function(*numbers)

    def map(self, function: Callable[..., Any], *operands: Term) -> Term:
        """As `call`, for each place in some vectors. A number stands for itself in every place."""
        columns = [each.tolist() if type(each) is np.ndarray else repeat(each) for each in operands]
        return np.array([*map(function, *columns)])

    def sum(self, vector: Term) -> Term:
        return sum(vector.tolist())

    def all(self, tests: Term) -> Term:
        return all(tests.tolist())

    def squared_norm(self, vector: Term) -> Term:
        norm = math.hypot(*vector.tolist())
        return norm * norm

    def append(self, vector: Term, number: Term) -> Term:
        return np.append(vector, number)

    def log_root(self, covariance: Term) -> Term:
        """Half the log determinant of a covariance parameter."""
        return covariance.log_root

    def colour(self, covariance: Term, standard: Term) -> Term:
        """A covariance's Cholesky factor times a vector or a triangle."""
        return covariance.lower.dot(standard)

    def whiten(self, covariance: Term, values: Term) -> Term:
        """The inverse of `colour`."""
        return solve_lower(covariance.lower, values)

    def triangle(self, rows: Sequence[Sequence[Term]]) -> Term:
        """The lower triangular matrix whose row i begins with the i + 1 numbers given."""
        return np.array([[*row, *[0.0] * (len(rows) - len(row))] for row in rows])

    def rows(self, triangle: Term) -> list[list[Term]]:
        """The inverse of `triangle`."""
        return [row[: at + 1] for at, row in enumerate(triangle.tolist())]

    def cholesky(self, matrix: Term) -> tuple[Term, Term]:
        """Whether a matrix is symmetric and positive definite, and if so its triangle."""
        lower = cholesky_factor(matrix)
        return lower is not None, lower

    def gram(self, triangle: Term, *, unit_diagonal: bool = False) -> Term:
        """A triangle times its transpose, nudged if rounding leaves that short of definite."""
        product, nudge = triangle @ triangle.T, 1e-15
        diagonal = np.einsum("ii->i", product)  # A view that can be written to.
        diagonal[:] = kept = 1.0 if unit_diagonal else diagonal.copy()
        # No eigenvalue of a correlation matrix is below its determinant over e.
        is_safe = unit_diagonal and math.prod(triangle.diagonal().tolist()) > 1e-4
        while not is_safe and cholesky_factor(product) is None and nudge < 1e-9:
            product *= 1 - nudge
            diagonal[:] = kept
            nudge *= 10
        return frozen(product)

    def draw(self, family: type[Scalar], *parameters: Term) -> Term:
        """A draw from a scalar family, or a vector of draws if any parameter is a vector."""
        if np.ndarray in map(type, parameters):
            return self.map(family.draw, self.source, *parameters)
        return family.draw(self.source, *parameters)

    def normals(self, size: int) -> Term:
        """A vector of standard normal draws."""
        if size >= _MANY:
            return self.source.generator.standard_normal(size)
        return np.fromiter(self.source.normals, float, size)

    def gamma_shares(self, shapes: Term) -> Term:
        """Gamma draws over their sum, worked out in logs since tiny shapes make them underflow."""
        if len(shapes) < _MANY:
            logs = [draw_log_gamma(self.source, shape) for shape in shapes.tolist()]
        else:
            generator = self.source.generator
            larger = np.log(generator.standard_gamma(shapes + 1))
            logs = (larger - generator.standard_exponential(len(shapes)) / shapes).tolist()
        top = max(logs)
        shares = [math.exp(each - top) for each in logs]
        total = sum(shares)
        return np.array([share / total or TINY for share in shares])


NUMPY = Arrays()
