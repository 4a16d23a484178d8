"""Families on the whole real line, and on an interval."""

from __future__ import annotations

from math import atan2

from ..numeric import (
    INF,
    LARGE,
    LOG_2,
    LOG_PI,
    LOG_SQRT_2PI,
    NAN,
    PI,
    SQRT_2,
    TINY,
    erfc,
    exp,
    lgamma,
    log,
    log1p,
    sqrt,
)
from ..random import Source
from .base import Conjugacy, Scalar
from .log_densities import large_beta_density, student_density
from .sampling import (
    ALMOST_ONE,
    draw_beta,
    draw_cauchy,
    draw_student,
    refuse_improper,
    times_log,
    times_log_complement,
)
from .tails import beta_log_tails, normal_log_tails, student_log_tails


class Normal(Scalar):
    """The normal distribution, by its mean and standard deviation."""

    __slots__ = ()
    name = "normal"
    location, spread = "mean", "sd"
    is_conjugate_prior = True
    conjugacies = (Conjugacy(2, "gamma", lambda x, mean, _: (0.5, -0.5 * (x - mean) ** 2), -0.5),)
    links = ("real", "positive")
    requires = "a finite mean and a positive sd"

    @staticmethod
    def valid(mean: float, sd: float) -> bool:
        return -INF < mean < INF and 0.0 < sd < INF

    @staticmethod
    def density(x: float, mean: float, sd: float) -> float:
        z = (x - mean) / sd
        return -0.5 * z * z - (log(sd) + LOG_SQRT_2PI)

    @staticmethod
    def draw(source: Source, mean: float, sd: float) -> float:
        return mean + sd * source.normal()

    def tails(self, x: float) -> tuple[float, float]:
        mean, sd = self.parameters
        return normal_tails((x - mean) / sd)

    def moments(self) -> tuple[float, float]:
        mean, sd = self.parameters
        return mean, sd * sd

    def log_tails(self, x: float) -> tuple[float, float]:
        mean, sd = self.parameters
        return normal_log_tails((x - mean) / sd)


class Laplace(Scalar):
    """The Laplace (double exponential) distribution."""

    __slots__ = ()
    name = "laplace"
    location, spread = "loc", "scale"
    links = ("real", "positive")
    requires = "a finite location and a positive scale"

    @staticmethod
    def valid(loc: float, scale: float) -> bool:
        return -INF < loc < INF and 0.0 < scale < INF

    @staticmethod
    def density(x: float, loc: float, scale: float) -> float:
        return -abs(x - loc) / scale - log(2.0 * scale)

    @staticmethod
    def draw(source: Source, loc: float, scale: float) -> float:
        u = source.uniform()
        return loc + scale * (log(2.0 * u) if u < 0.5 else -log(2.0 - 2.0 * u))

    def log_tails(self, x: float) -> tuple[float, float]:
        loc, scale = self.parameters
        far = (x - loc if x < loc else loc - x) / scale - LOG_2
        return (far, log1p(-exp(far))) if x < loc else (log1p(-exp(far)), far)

    def moments(self) -> tuple[float, float]:
        loc, scale = self.parameters
        return loc, 2.0 * scale * scale


class Cauchy(Scalar):
    """The Cauchy distribution."""

    __slots__ = ()
    name = "cauchy"
    location, spread = "loc", "scale"
    links = ("real", "positive")
    requires = "a finite location and a positive scale"

    @staticmethod
    def valid(loc: float, scale: float) -> bool:
        return -INF < loc < INF and 0.0 < scale < INF

    @staticmethod
    def density(x: float, loc: float, scale: float) -> float:
        z = (x - loc) / scale
        return -log1p(z * z) - (log(scale) + LOG_PI)

    @staticmethod
    def draw(source: Source, loc: float, scale: float) -> float:
        return loc + scale * draw_cauchy(source)

    def tails(self, x: float) -> tuple[float, float]:
        loc, scale = self.parameters
        return atan2(scale, loc - x) / PI, atan2(scale, x - loc) / PI

    def moments(self) -> tuple[float, float]:
        return NAN, NAN


class StudentT(Scalar):
    """Student's t distribution with nu degrees of freedom."""

    __slots__ = ()
    name = "student-t"
    requires = "a positive nu"

    @staticmethod
    def valid(nu: float) -> bool:
        return 0.0 < nu < INF

    @staticmethod
    def density(x: float, nu: float) -> float:
        return student_density(x, nu)

    @staticmethod
    def draw(source: Source, nu: float) -> float:
        return draw_student(source, nu)

    def log_tails(self, x: float) -> tuple[float, float]:
        (nu,) = map(float, self.parameters)
        return student_log_tails(x, nu)

    def moments(self) -> tuple[float, float]:
        (nu,) = self.parameters
        return StudentTLocScale(nu, 0.0, 1.0).moments()


class StudentTLocScale(Scalar):
    """Student's t distribution, shifted by loc and stretched by scale."""

    __slots__ = ()
    name = "student-t-loc-scale"
    location, spread = "loc", "scale"
    links = ("fixed", "real", "positive")
    requires = "a positive nu, a finite location and a positive scale"

    @staticmethod
    def valid(nu: float, loc: float, scale: float) -> bool:
        return 0.0 < nu < INF and -INF < loc < INF and 0.0 < scale < INF

    @staticmethod
    def density(x: float, nu: float, loc: float, scale: float) -> float:
        return student_density((x - loc) / scale, nu) - log(scale)

    @staticmethod
    def draw(source: Source, nu: float, loc: float, scale: float) -> float:
        return loc + scale * draw_student(source, nu)

    def log_tails(self, x: float) -> tuple[float, float]:
        nu, loc, scale = self.parameters
        return student_log_tails((x - loc) / scale, nu)

    def moments(self) -> tuple[float, float]:
        nu, loc, scale = self.parameters
        if nu <= 1:
            return NAN, NAN
        return loc, scale * scale * nu / (nu - 2.0) if nu > 2 else INF


class Flat(Scalar):
    """The improper prior with density 1 on the reals. It cannot be sampled."""

    __slots__ = ()
    name = "flat"
    proper = False
    requires = "no parameters"

    @staticmethod
    def valid() -> bool:
        return True

    @staticmethod
    def density(x: float) -> float:
        return -INF if abs(x) == INF else 0.0

    @staticmethod
    def draw(source: Source) -> float:
        return refuse_improper()


class UniformContinuous(Scalar):
    """The uniform distribution on the reals from min to max."""

    __slots__ = ()
    name = "uniform-continuous"
    fields = ("min", "max")
    requires = "finite bounds with min below max"

    @staticmethod
    def valid(low: float, high: float) -> bool:
        return -INF < low < high < INF

    @staticmethod
    def density(x: float, low: float, high: float) -> float:
        return -INF if x < low or x > high else 0.0 - log(high - low)

    @staticmethod
    def draw(source: Source, low: float, high: float) -> float:
        x = low + (high - low) * source.uniform()
        return x if x < high else 1.0 * high

    def tails(self, x: float) -> tuple[float, float]:
        low, high = self.parameters
        return (x - low) / (high - low), (high - x) / (high - low)

    def bounds(self) -> tuple[float, float]:
        low, high = self.parameters
        return low, high

    def moments(self) -> tuple[float, float]:
        low, high = self.parameters
        return (low + high) / 2.0, (high - low) * (high - low) / 12.0


class Triangular(Scalar):
    """The distribution whose density rises from low to a peak at mode, and falls to high."""

    __slots__ = ()
    name = "triangular"
    requires = "finite low <= mode <= high, with low below high"

    @staticmethod
    def valid(low: float, mode: float, high: float) -> bool:
        return -INF < low <= mode <= high < INF and low < high

    @staticmethod
    def density(x: float, low: float, mode: float, high: float) -> float:
        peak = LOG_2 - log(high - low)
        if x < low or x > high:
            return -INF
        if x < mode:
            return peak + log(x - low) - log(mode - low)
        if x > mode:
            return peak + log(high - x) - log(high - mode)
        return peak

    @staticmethod
    def draw(source: Source, low: float, mode: float, high: float) -> float:
        width = high - low
        u = source.uniform()
        if u * width < mode - low:
            return low + sqrt(u * width * (mode - low))
        return high - sqrt((1.0 - u) * width * (high - mode))

    def tails(self, x: float) -> tuple[float, float]:
        low, mode, high = self.parameters
        width, rise, fall = high - low, mode - low, high - mode
        if x <= mode:
            below = (x - low) / width * (x - low) / rise
            return below, (fall + (mode - x) * (1.0 + (x - low) / rise)) / width
        above = (high - x) / width * (high - x) / fall
        return (rise + (x - mode) * (1.0 + (high - x) / fall)) / width, above

    def bounds(self) -> tuple[float, float]:
        low, _, high = self.parameters
        return low, high

    def moments(self) -> tuple[float, float]:
        low, mode, high = self.parameters
        rise, fall = mode - low, high - mode
        return (low + mode + high) / 3.0, (rise * rise + rise * fall + fall * fall) / 18.0


class Beta(Scalar):
    """The beta distribution on the reals from 0 to 1."""

    __slots__ = ()
    name = "beta"
    is_conjugate_prior = True
    conjugacies = (Conjugacy(0, "beta", lambda _, a, b: (a - 1, b - 1)),)
    links = ("positive", "positive")
    requires = "a positive alpha and beta"

    @staticmethod
    def valid(alpha: float, beta: float) -> bool:
        return 0.0 < alpha < INF and 0.0 < beta < INF

    @staticmethod
    def density(x: float, alpha: float, beta: float) -> float:
        # The floats nearest to 0 and 1 stand for every draw beyond them, and carry that mass.
        edge = log(alpha) if x == TINY else log(beta) if x == ALMOST_ONE else 0.0
        if x < 0 or x > 1:
            return -INF
        if alpha + beta > LARGE:
            return large_beta_density(x, alpha, beta) - edge
        return (
            times_log(alpha - 1.0, x)
            + times_log_complement(beta - 1.0, x)
            + (lgamma(alpha + beta) - lgamma(alpha) - lgamma(beta))
            - edge
        )

    @staticmethod
    def draw(source: Source, alpha: float, beta: float) -> float:
        x = draw_beta(source, alpha, beta)
        return TINY if x < TINY else ALMOST_ONE if x > ALMOST_ONE else x

    def log_tails(self, x: float) -> tuple[float, float]:
        alpha, beta = map(float, self.parameters)
        return beta_log_tails(alpha, beta, x, 1.0 - x)

    def bounds(self) -> tuple[float, float]:
        return 0.0, 1.0

    def moments(self) -> tuple[float, float]:
        alpha, beta = self.parameters
        total = float(alpha + beta)
        return alpha / total, alpha / total * beta / total / (total + 1.0)


def normal_tails(z: float) -> tuple[float, float]:
    return 0.5 * erfc(-z / SQRT_2), 0.5 * erfc(z / SQRT_2)
