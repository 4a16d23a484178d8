"""Families of real vectors and matrices."""

from __future__ import annotations

import math
from functools import cached_property
from operator import mul
from typing import ClassVar

from ..errors import LambethError
from ..numeric import INF, LARGE, LOG_PI, LOG_SQRT_2PI, TINY, log, log1p, sqrt
from ..values import Value, brief, vector_of
from .array_family import (
    COVARIANCE,
    POSITIVE,
    POSITIVES,
    REALS,
    SIZE,
    ArrayFamily,
    Constraint,
    shaped,
)
from .array_operations import NUMPY, Arrays, Term
from .base import define
from .continuous import Normal
from .domains import TOLERANCE, CorrelationMatrices, PositiveDefinite, Simplex, unit_vector
from .log_densities import gamma_density, log_gamma_ratio
from .positive import Gamma
from .sampling import floored_precision


class Dirichlet(ArrayFamily):
    """Vectors of positive numbers that sum to 1, by a concentration for each."""

    name = "dirichlet"
    constraints: ClassVar = {"alpha": POSITIVES}
    domain = Simplex()
    requires = "a sequence of positive numbers"

    @staticmethod
    def valid(xp: Arrays, alpha: Term) -> Term:
        return xp.sum(alpha) < 1e300

    @staticmethod
    def density(xp: Arrays, size: int, x: Term, alpha: Term) -> Term:
        """The density of independent gammas, given that they add up to 1."""
        total = xp.sum(alpha)
        given = xp.call(gamma_density, 1.0, total, total)
        return xp.sum(xp.map(gamma_density, x, alpha, total)) - given

    @staticmethod
    def draw(xp: Arrays, size: int, alpha: Term) -> Term:
        return xp.gamma_shares(alpha)

    @cached_property
    def textbook_terms(self) -> tuple[float, list[float]] | None:
        """The log of the normalising constant and the power of each share, unless they are huge."""
        if (total := sum(alpha := self.arguments[0].tolist())) > LARGE:
            return None
        return math.lgamma(total) - sum(map(math.lgamma, alpha)), [shape - 1 for shape in alpha]

    def log_density(self, value: Value) -> float:
        """Away from the extremes the textbook's formula is precise, and several times quicker."""
        xs, terms = shaped(self, value, (self.size,)).tolist(), self.textbook_terms
        if terms and min(xs) > TINY and abs(sum(xs) - 1) <= TOLERANCE:
            return terms[0] + float(sum(map(mul, terms[1], map(math.log, xs))))
        vanishes = any(x == 0 and shape > 1 for x, shape in zip(xs, self.arguments[0], strict=True))
        return -INF if vanishes else super().log_density(value)


class MultivariateNormal(ArrayFamily):
    """The multivariate normal distribution, by its mean vector and covariance matrix."""

    name = "mvn"
    constraints: ClassVar = {"mean": REALS, "cov": COVARIANCE}
    requires = "a mean of finite numbers, one for each row of its matrix"

    @staticmethod
    def density(xp: Arrays, size: int, x: Term, mean: Term, cov: Term) -> Term:
        distance = xp.squared_norm(xp.whiten(cov, x - mean))
        return -0.5 * distance - (xp.log_root(cov) + size * LOG_SQRT_2PI)

    @staticmethod
    def draw(xp: Arrays, size: int, mean: Term, cov: Term) -> Term:
        return mean + xp.colour(cov, xp.normals(size))


class MultivariateT(ArrayFamily):
    """The multivariate t distribution, by its degrees of freedom, centre and scale matrix."""

    name = "multivariate-t"
    constraints: ClassVar = {"nu": POSITIVE._replace(fixed=True), "mu": REALS, "sigma": COVARIANCE}
    requires = "a positive nu, and a mean of finite numbers, one for each row of its matrix"

    @staticmethod
    def density(xp: Arrays, size: int, x: Term, nu: Term, mu: Term, sigma: Term) -> Term:
        distance = xp.squared_norm(xp.whiten(sigma, x - mu))
        return xp.call(_standard_t_density, distance, nu, float(size)) - xp.log_root(sigma)

    @staticmethod
    def draw(xp: Arrays, size: int, nu: Term, mu: Term, sigma: Term) -> Term:
        precision = xp.call(floored_precision, xp.draw(Gamma, 0.5 * nu, 0.5 * nu))
        return mu + xp.colour(sigma, xp.normals(size) / xp.call(sqrt, precision))


def _standard_t_density(squared_distance: float, nu: float, size: float) -> float:
    constant = log_gamma_ratio(0.5 * nu, 0.5 * size) - 0.5 * size * (log(nu) + LOG_PI)
    return constant - 0.5 * (nu + size) * log1p(squared_distance / nu)


class Wishart(ArrayFamily):
    """Positive definite matrices, by degrees of freedom n and scale matrix V. The mean is nV."""

    name = "wishart"
    constraints: ClassVar = {"n": Constraint(0, lambda size: size - 1.0), "scale": COVARIANCE}
    fields = ("n", "V")
    domain = PositiveDefinite()
    requires = "more degrees of freedom than its matrix has rows less 1"

    @staticmethod
    def density(xp: Arrays, size: int, lower: Term, n: Term, scale: Term) -> Term:
        """The density of Bartlett's factor, with its Jacobian."""
        total = -(size + 1.0) * xp.log_root(scale)
        for at, (*below, root) in enumerate(xp.rows(xp.whiten(scale, lower))):
            total += xp.call(gamma_density, root * root, 0.5 * (n - at), 0.5)
            total -= (size - at - 1.0) * xp.call(log, root)
            total -= 0.5 * sum(z * z for z in below) + at * LOG_SQRT_2PI
        return total

    @staticmethod
    def draw(xp: Arrays, size: int, n: Term, scale: Term) -> Term:
        return xp.colour(scale, xp.triangle(_bartlett_rows(xp, size, n)))


def _bartlett_rows(xp: Arrays, size: int, n: Term, first: int = 0) -> list[list[Term]]:
    """The Cholesky factor of a Wishart draw whose scale matrix is the identity, from a row on."""
    return [
        [xp.draw(Normal, 0.0, 1.0) for _ in range(at)]
        + [xp.call(_bartlett_root, xp.draw(Gamma, 0.5 * (n - at), 0.5))]
        for at in range(first, size)
    ]


def _bartlett_root(chi_square: float) -> float:
    """Below this floor the whole matrix would be singular once it is rounded."""
    return sqrt(chi_square if chi_square > 1e-8 else 1e-8)


class Correlation(ArrayFamily):
    """n by n correlation matrices, with density proportional to det^(eta - 1).

    From Lewandowski, Kurowicka and Joe, "Generating Random Correlation Matrices", 2009.
    """

    name = "lkj"
    constraints: ClassVar = {"n": SIZE, "eta": POSITIVE}
    domain = CorrelationMatrices()
    requires = "a whole n of at least 1 and a positive eta"

    @staticmethod
    def density(xp: Arrays, size: int, lower: Term, n: int, eta: Term) -> Term:
        total = 2.0 * (eta - 1.0) * sum([xp.call(log, row[-1]) for row in xp.rows(lower)])
        for k in range(1, size):
            ratio = xp.call(log_gamma_ratio, eta + 0.5 * (size - 1.0 - k), 0.5 * k)
            total += ratio - 0.5 * k * LOG_PI
        return total

    @staticmethod
    def draw(xp: Arrays, size: int, n: int, eta: Term) -> Term:
        """The correlations of a Wishart matrix with 2 eta + size - 1 degrees of freedom."""
        rows = _bartlett_rows(xp, size, 2.0 * eta + (size - 1.0), first=1)
        return xp.triangle([[1.0], *(unit_vector(xp, row)[0] for row in rows)])


@define("transform-sample")
def transform_sample(dist: Value, standard: Value) -> Value:
    """The draw of an mvn that some standard normal draws give, or of a wishart that a Bartlett
    factor gives."""
    if not isinstance(dist, MultivariateNormal | Wishart):
        raise LambethError(f"transform-sample needs an mvn or a wishart, not {brief(dist)}")
    first, covariance = dist.arguments
    point = NUMPY.colour(covariance, shaped(dist, standard, (dist.size,) * dist.domain.rank))
    return NUMPY.gram(point) if isinstance(dist, Wishart) else vector_of((first + point).tolist())
