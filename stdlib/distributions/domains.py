"""The supports of vector and matrix families, each with its bijector."""

from __future__ import annotations

import math
from operator import mul

from ..numeric import INF, LOG_2, exp, floor, log, sqrt
from .array_operations import Arrays, Term

TOLERANCE = 1e-6
"""How far from 1 a simplex's sum, or a correlation matrix's diagonal, may be."""


class Domain:
    """All real vectors. Each subclass is a smaller support.

    A family's `density` takes, and its `draw` gives, a point: the vector itself, or for a matrix
    its Cholesky factor.
    """

    rank = 1
    discrete = False

    def point(self, xp: Arrays, value: Term) -> tuple[Term, Term]:
        """Whether a value is in the support, and if so its point."""
        return True, value

    def value(self, xp: Arrays, point: Term) -> Term:
        return point

    def free_size(self, size: int) -> int:
        """How many unconstrained numbers stand for one value."""
        return size

    def constrain(self, xp: Arrays, size: int, free: Term) -> tuple[Term, Term]:
        """The point for a vector of unconstrained numbers, and the log Jacobian of its value."""
        return free, 0.0


class Counts(Domain):
    """Vectors of whole numbers from 0."""

    discrete = True

    def point(self, xp: Arrays, value: Term) -> tuple[Term, Term]:
        return xp.all(xp.map(is_count, value)), value


def is_count(x: float) -> bool:
    return 0.0 <= x < INF and floor(x) == x


class Simplex(Domain):
    """Vectors of numbers from 0 that add up to 1."""

    def point(self, xp: Arrays, value: Term) -> tuple[Term, Term]:
        return xp.all(value >= 0.0) & (abs(xp.sum(value) - 1.0) <= TOLERANCE), value

    def free_size(self, size: int) -> int:
        return size - 1

    def constrain(self, xp: Arrays, size: int, free: Term) -> tuple[Term, Term]:
        """The softmax of the free numbers, reflected into the plane where they add up to 0."""
        if size == 1:
            return xp.append(free, 1.0), 0.0
        total, root = xp.sum(free), math.sqrt(size)
        logits = xp.append(free - total / (size - root), total / root)
        scale = xp.call(log, xp.sum(xp.map(exp, logits)))
        return xp.map(exp, logits - scale), math.log(root) - size * scale


class PositiveDefinite(Domain):
    """Symmetric, positive definite matrices."""

    rank = 2

    def point(self, xp: Arrays, value: Term) -> tuple[Term, Term]:
        return xp.cholesky(value)

    def value(self, xp: Arrays, point: Term) -> Term:
        return xp.gram(point)

    def free_size(self, size: int) -> int:
        return math.comb(size + 1, 2)

    def constrain(self, xp: Arrays, size: int, free: Term) -> tuple[Term, Term]:
        """Each row of the Cholesky factor is a positive scale times free numbers that end in 1."""
        numbers = (free[at] for at in range(self.free_size(size)))
        rows, log_jacobian = [], size * LOG_2
        for row in range(size):
            log_scale = next(numbers)
            scale = xp.call(exp, log_scale)
            rows.append([*(scale * next(numbers) for _ in range(row)), scale])
            log_jacobian += (size + 1.0) * log_scale
        return xp.triangle(rows), log_jacobian


class CorrelationMatrices(Domain):
    """Positive definite matrices with 1 on the diagonal."""

    rank = 2

    def point(self, xp: Arrays, value: Term) -> tuple[Term, Term]:
        inside, lower = xp.cholesky(value)
        return inside & xp.all(abs(value.diagonal() - 1.0) <= TOLERANCE), lower

    def value(self, xp: Arrays, point: Term) -> Term:
        return xp.gram(point, unit_diagonal=True)

    def free_size(self, size: int) -> int:
        return math.comb(size, 2)

    def constrain(self, xp: Arrays, size: int, free: Term) -> tuple[Term, Term]:
        """Each row of the Cholesky factor is a unit vector. Taking sinh first keeps tails light."""
        numbers = (free[at] for at in range(self.free_size(size)))
        rows, log_jacobian = [], 0.0
        for row in range(size):
            grown = [xp.call(exp, next(numbers)) for _ in range(row)]
            direction, length = unit_vector(xp, [*(0.5 * (x - 1.0 / x) for x in grown), 1.0])
            rows.append(direction)
            coshes = (xp.call(log, 0.5 * (x + 1.0 / x)) for x in grown)
            log_jacobian += sum(coshes, -(size + 1.0) * xp.call(log, length))
        return xp.triangle(rows), log_jacobian


def unit_vector(xp: Arrays, numbers: list[Term]) -> tuple[list[Term], Term]:
    """Some numbers divided by their Euclidean length, and that length."""
    length = xp.call(sqrt, sum(map(mul, numbers, numbers)))
    return [each / length for each in numbers], length
