"""Distributions of real vectors and matrices. Vectors are drawn as vectors of the language."""

from __future__ import annotations

import math
from operator import mul

import numpy as np

from ..errors import LambethError
from ..matrix.arrays import Array, WrongShape, floats, frozen
from ..matrix.linear import cholesky_factor
from ..numeric import INF, LARGE, LOG_PI, LOG_SQRT_2PI, TINY, lgamma, log, log1p
from ..random import Source
from ..values import NUMBER_TYPES, Value, Vector, brief
from .base import Distribution, ParameterValue, define, scipy_module
from .continuous import Beta
from .log_densities import gamma_density, lkj_column, log_gamma_ratio, wishart_pivot
from .sampling import draw_gamma, draw_log_gamma, draw_precision

TOLERANCE = 1e-6
"""How far from 1 a simplex's sum, or a correlation matrix's diagonal, may be."""
_MANY = 16
"""From this many numbers on, NumPy draws them faster than a loop does."""
_REMEMBERED = 1 << 21
"""About how many numbers' worth of memory the remembered factors may take."""
_FACTORS: dict[int, tuple[Value, Array, float]] = {}


def whiten(factor: Array, values: Array) -> Array:
    """The x for which factor @ x is the values, where the factor is lower triangular."""
    solution: Array = scipy_module("linalg.lapack").dtrtrs(factor.T, values, lower=0, trans=1)[0]
    return solution


def log_root(factor: Array) -> float:
    """Half the log determinant of the matrix that has this Cholesky factor."""
    return sum(map(math.log, factor.diagonal().tolist()))


def factor_of(owner: ParameterValue, matrix: Value) -> tuple[Array, float]:
    """The Cholesky factor of a parameter and its `log_root`.

    The latest are remembered, since a model often uses one covariance for many observations, and
    each of a population's particles may have several of its own.
    """
    known = _FACTORS.get(id(matrix))
    if known is None:
        try:
            factor = cholesky_factor(floats(matrix))
        except WrongShape:
            factor = None
        if factor is None or not factor.size:
            raise owner.refusal("a symmetric, positive definite matrix")
        known = matrix, factor, log_root(factor)
        if len(_FACTORS) >= max(_REMEMBERED // max(factor.size, 256), 8):
            _FACTORS.clear()
        if not (isinstance(matrix, np.ndarray) and matrix.flags.writeable):
            _FACTORS[id(matrix)] = known
    return known[1:]


def shaped(owner: ParameterValue, value: Value, shape: tuple[int, ...]) -> Array:
    """A value that has to be an array of one shape. A column serves as a vector."""
    array = floats(value)
    if array.shape == shape:
        return array
    if array.shape == (*shape, 1):
        return array.reshape(shape)
    raise WrongShape(f"{owner.name} needs the shape {brief(Vector(shape))}, not {brief(value)}")


def centre_of(owner: ParameterValue, mean: Value, size: int) -> Array:
    try:
        centre = shaped(owner, mean, (size,))
        if all(map(math.isfinite, centre.tolist())):
            return centre
    except WrongShape:
        pass
    raise owner.refusal(f"a mean of {size} finite numbers, one for each row of its matrix")


def exceeds(value: Value, least: float) -> bool:
    return type(value) in NUMBER_TYPES and bool(least < value < INF)


def log_multivariate_gamma(size: int, a: float) -> float:
    return 0.25 * size * (size - 1) * LOG_PI + sum(lgamma(a - 0.5 * at) for at in range(size))


def _normals(source: Source, size: int) -> Array:
    if size >= _MANY:
        return source.generator.standard_normal(size)
    return np.array([source.normal() for _ in range(size)])


class Sized(Distribution):
    """A distribution whose family is its class and its size."""

    __slots__ = ("size",)
    size: int

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.family = property(lambda self: (cls, self.size))


@define("dirichlet")
class Dirichlet(Sized):
    """Vectors of positive numbers that sum to 1, by a concentration for each."""

    __slots__ = ("alpha", "constant")
    name = "dirichlet"
    fields = ("alpha",)

    def __init__(self, alpha: Value) -> None:
        self.parameters = (alpha,)
        try:
            self.alpha: list[float] = floats(alpha).tolist()
            valid = min(self.alpha) > 0 and sum(self.alpha) < 1e300
        except (WrongShape, TypeError, ValueError):
            valid = False
        if not valid:
            raise self.refusal("a sequence of positive numbers")
        self.size = len(self.alpha)
        self.constant = math.lgamma(sum(self.alpha)) - sum(map(math.lgamma, self.alpha))

    def sample(self, source: Source) -> Vector:
        if self.size < _MANY:
            logs = [draw_log_gamma(source, shape) for shape in self.alpha]
        else:
            shapes, generator = np.array(self.alpha), source.generator
            larger = np.log(generator.standard_gamma(shapes + 1))
            logs = (larger - generator.standard_exponential(self.size) / shapes).tolist()
        top = max(logs)
        shares = [math.exp(each - top) for each in logs]
        total = sum(shares)
        return Vector(tuple([share / total or TINY for share in shares]))

    def log_density(self, value: Value) -> float:
        xs = shaped(self, value, (self.size,)).tolist()
        least = min(xs)
        if least < 0 or abs(sum(xs) - 1) > TOLERANCE:
            return -INF
        total = sum(self.alpha)
        if least > TINY and total <= LARGE:
            powers = [shape - 1 for shape in self.alpha]
            return self.constant + float(sum(map(mul, powers, map(math.log, xs))))
        # It is the density of independent gammas, given that they add up to 1.
        terms = [gamma_density(x, shape, total) for x, shape in zip(xs, self.alpha, strict=True)]
        given = gamma_density(1.0, total, total)
        return -INF if -INF in terms else sum(terms) - given


class Elliptical(Sized):
    """A distribution around a centre, stretched by the factor of a matrix."""

    __slots__ = ("centre", "factor", "log_root")

    def place(self, centre: Value, matrix: Value) -> None:
        self.factor, self.log_root = factor_of(self, matrix)
        self.size = len(self.factor)
        self.centre = centre_of(self, centre, self.size)

    def stretched(self, standard: Array) -> Vector:
        return Vector(tuple((self.centre + self.factor.dot(standard)).tolist()))

    def squared_distance(self, value: Value) -> float:
        point = shaped(self, value, (self.size,))
        distance = math.hypot(*whiten(self.factor, point - self.centre).tolist())
        return distance * distance


@define("mvn")
class MultivariateNormal(Elliptical):
    """The multivariate normal distribution, by its mean vector and covariance matrix."""

    __slots__ = ()
    name = "mvn"
    fields = ("mean", "cov")

    def __init__(self, mean: Value, cov: Value) -> None:
        self.parameters = (mean, cov)
        self.place(mean, cov)

    def sample(self, source: Source) -> Vector:
        return self.stretched(_normals(source, self.size))

    def log_density(self, value: Value) -> float:
        return -0.5 * self.squared_distance(value) - self.log_root - self.size * LOG_SQRT_2PI

    def transform(self, standard: Value) -> Vector:
        return self.stretched(shaped(self, standard, (self.size,)))


@define("multivariate-t")
class MultivariateT(Elliptical):
    """The multivariate t distribution, by its degrees of freedom, centre and scale matrix."""

    __slots__ = ()
    name = "multivariate-t"
    fields = ("nu", "mu", "sigma")

    def __init__(self, nu: Value, mu: Value, sigma: Value) -> None:
        self.parameters = (nu, mu, sigma)
        if not exceeds(nu, 0):
            raise self.refusal("a positive nu")
        self.place(mu, sigma)

    def sample(self, source: Source) -> Vector:
        precision = draw_precision(source, self.parameters[0])
        return self.stretched(_normals(source, self.size) / math.sqrt(precision))

    def log_density(self, value: Value) -> float:
        nu = float(self.parameters[0])
        power = 0.5 * (nu + self.size)
        constant = log_gamma_ratio(0.5 * nu, 0.5 * self.size)
        constant -= 0.5 * self.size * (log(nu) + LOG_PI)
        return constant - self.log_root - power * log1p(self.squared_distance(value) / nu)


def _gram(factor: Array) -> Array:
    """factor @ factor.T, nudged if rounding has left it short of positive definite."""
    product: Array = factor @ factor.T
    nudge = 1e-15
    while cholesky_factor(product) is None and nudge < 1e-9:
        np.fill_diagonal(product, product.diagonal() * (1 + nudge))
        nudge *= 10
    return frozen(product)


@define("wishart")
class Wishart(Sized):
    """Positive definite matrices, by degrees of freedom n and scale matrix V. The mean is nV."""

    __slots__ = ("factor", "log_root")
    name = "wishart"
    fields = ("n", "V")

    def __init__(self, n: Value, scale: Value) -> None:
        self.parameters = (n, scale)
        self.factor, self.log_root = factor_of(self, scale)
        self.size = len(self.factor)
        if not exceeds(n, self.size - 1):
            raise self.refusal(f"more than {self.size - 1} degrees of freedom")

    def sample(self, source: Source) -> Array:
        """By Bartlett's decomposition."""
        size, n = self.size, self.parameters[0]
        standard = np.tril(_normals(source, size * size).reshape(size, size))
        for at in range(size):
            standard[at, at] = math.sqrt(draw_gamma(source, 0.5 * (n - at), 0.5))
        return _gram(self.factor @ standard)

    def log_density(self, value: Value) -> float:
        size, n = self.size, float(self.parameters[0])
        factor = cholesky_factor(shaped(self, value, (size, size)))
        if factor is None:
            return -INF
        standard = whiten(self.factor, factor)
        roots = standard.diagonal().tolist()
        np.fill_diagonal(standard, 0.0)
        below = 0.5 * float(np.square(standard).sum()) + size * (size - 1) / 2 * LOG_SQRT_2PI
        diagonal = sum(wishart_pivot(root, n, at, size) for at, root in enumerate(roots))
        return diagonal - below - (size + 1) * self.log_root

    def transform(self, standard: Value) -> Array:
        return _gram(self.factor @ shaped(self, standard, (self.size, self.size)))


@define("lkj")
class Correlation(Sized):
    """n by n correlation matrices, with density proportional to det^(eta - 1).

    From Lewandowski, Kurowicka and Joe, "Generating Random Correlation Matrices", 2009.
    """

    __slots__ = ()
    name = "lkj"
    fields = ("n", "eta")

    def __init__(self, n: Value, eta: Value) -> None:
        self.parameters = (n, eta)
        if not (exceeds(n, 0) and n % 1 == 0 and exceeds(eta, 0)):
            raise self.refusal("a whole n of at least 1 and a positive eta")
        self.size = int(n)

    def _shape(self, column: int) -> float:
        """The partial correlations of a column are beta on (-1, 1), with this shape twice."""
        return float(self.parameters[1] + 0.5 * (self.size - 2 - column))

    def sample(self, source: Source) -> Array:
        factor = np.zeros((self.size, self.size))
        for row in range(self.size):
            left = 1.0
            for column in range(row):
                share = Beta.draw(source, self._shape(column), self._shape(column))
                factor[row, column] = (2 * share - 1) * math.sqrt(left)
                left *= 4 * share * (1 - share)
            factor[row, row] = math.sqrt(left)
        matrix = factor @ factor.T
        np.fill_diagonal(matrix, 1.0)
        while cholesky_factor(matrix) is None:
            matrix *= 1 - 1e-14
            np.fill_diagonal(matrix, 1.0)
        return frozen(matrix)

    def log_density(self, value: Value) -> float:
        matrix = shaped(self, value, (self.size, self.size))
        factor = cholesky_factor(matrix)
        if factor is None or abs(matrix.diagonal() - 1).max() > TOLERANCE:
            return -INF
        total = 2 * (float(self.parameters[1]) - 1) * log_root(factor)
        for k in range(1, self.size):
            total -= lkj_column(float(self.parameters[1]), k, self.size)
        return total


@define("transform-sample")
def transform_sample(dist: Value, standard: Value) -> Value:
    """The draw of an mvn that some standard normal draws give, or of a wishart that a Bartlett
    factor gives."""
    if not isinstance(dist, MultivariateNormal | Wishart):
        raise LambethError(f"transform-sample needs an mvn or a wishart, not {brief(dist)}")
    return dist.transform(standard)
