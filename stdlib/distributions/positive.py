"""Families of positive real numbers."""

from __future__ import annotations

from math import atan2

from ..numeric import (
    INF,
    LARGE,
    LOG_2,
    LOG_PI,
    LOG_SQRT_2PI,
    PI,
    SQRT_2,
    erf,
    exp,
    expm1,
    lgamma,
    log,
    log1p,
    sqrt,
)
from ..random import Source
from .base import Conjugacy, Scalar
from .log_densities import gamma_density, poisson_density
from .sampling import (
    HUGE,
    draw_cauchy,
    draw_gamma,
    draw_log_gamma,
    refuse_improper,
    representable,
)
from .tails import gamma_log_tails, log_complement, normal_log_tails


class _Positive:
    __slots__ = ()

    def bounds(self) -> tuple[float, float]:
        return 0.0, INF


class Exponential(_Positive, Scalar):
    """The exponential distribution, by its rate."""

    __slots__ = ()
    name = "exponential"
    is_conjugate_prior = True
    conjugacies = (
        Conjugacy(0, "gamma", lambda _, rate: (0, -rate)),
        Conjugacy(1, "gamma", lambda x, _: (1, -x)),
    )
    requires = "a positive rate"

    @staticmethod
    def valid(rate: float) -> bool:
        return 0.0 < rate < INF

    @staticmethod
    def density(x: float, rate: float) -> float:
        return -INF if x < 0 else log(rate) - rate * x

    @staticmethod
    def draw(source: Source, rate: float) -> float:
        return -log(source.uniform()) / rate

    def log_tails(self, x: float) -> tuple[float, float]:
        (rate,) = self.parameters
        return log_complement(-rate * x), -rate * x

    def moments(self) -> tuple[float, float]:
        (rate,) = self.parameters
        return 1.0 / rate, 1.0 / rate / rate


class Gamma(_Positive, Scalar):
    """The gamma distribution, by its shape and rate."""

    __slots__ = ()
    name = "gamma"
    is_conjugate_prior = True
    conjugacies = (
        Conjugacy(0, "gamma", lambda _, shape, rate: (shape - 1, -rate)),
        Conjugacy(2, "gamma", lambda x, shape, _: (shape, -x)),
    )
    links = ("positive", "positive")
    requires = "a positive shape and rate"

    @staticmethod
    def valid(shape: float, rate: float) -> bool:
        return 0.0 < shape < INF and 0.0 < rate < INF

    @staticmethod
    def density(x: float, shape: float, rate: float) -> float:
        return gamma_density(x, shape, rate)

    @staticmethod
    def draw(source: Source, shape: float, rate: float) -> float:
        return draw_gamma(source, shape, rate)

    def log_tails(self, x: float) -> tuple[float, float]:
        shape, rate = map(float, self.parameters)
        return gamma_log_tails(shape, rate * x)

    def moments(self) -> tuple[float, float]:
        shape, rate = self.parameters
        return shape / rate, shape / rate / rate


class ChiSquared(_Positive, Scalar):
    """The chi-squared distribution with nu degrees of freedom."""

    __slots__ = ()
    name = "chi-squared"
    conjugacies = (Conjugacy(0, "gamma", lambda _, nu: (nu / 2 - 1, -0.5)),)
    requires = "a positive nu"

    @staticmethod
    def valid(nu: float) -> bool:
        return 0.0 < nu < INF

    @staticmethod
    def density(x: float, nu: float) -> float:
        return gamma_density(x, 0.5 * nu, 0.5)

    @staticmethod
    def draw(source: Source, nu: float) -> float:
        return draw_gamma(source, 0.5 * nu, 0.5)

    def log_tails(self, x: float) -> tuple[float, float]:
        (nu,) = self.parameters
        return gamma_log_tails(0.5 * nu, 0.5 * x)

    def moments(self) -> tuple[float, float]:
        (nu,) = self.parameters
        return nu, 2.0 * nu


class InverseGamma(_Positive, Scalar):
    """The distribution of 1/x, where x is gamma with this shape and with scale as its rate."""

    __slots__ = ()
    name = "inverse-gamma"
    links = ("positive", "positive")
    requires = "a positive shape and scale"

    @staticmethod
    def valid(shape: float, scale: float) -> bool:
        return 0.0 < shape < INF and 0.0 < scale < INF

    @staticmethod
    def density(x: float, shape: float, scale: float) -> float:
        # The largest float stands for every draw above it, and carries that mass.
        if x <= 0:
            return -INF
        if shape > LARGE:
            return poisson_density(shape, scale / x) + log(shape) - log(x)
        return (
            shape * log(scale)
            - lgamma(shape)
            - (shape + 1.0) * log(x)
            - scale / x
            - (log(shape) if x == HUGE else 0.0)
        )

    @staticmethod
    def draw(source: Source, shape: float, scale: float) -> float:
        return representable(exp(log(scale) - draw_log_gamma(source, shape)))

    def log_tails(self, x: float) -> tuple[float, float]:
        shape, scale = map(float, self.parameters)
        return gamma_log_tails(shape, scale / x)[::-1]

    def moments(self) -> tuple[float, float]:
        shape, scale = self.parameters
        mean = scale / (shape - 1.0) if shape > 1 else INF
        return mean, mean * mean / (shape - 2.0) if shape > 2 else INF


class LogNormal(_Positive, Scalar):
    """The distribution of exp x, where x is normal with mean mu and standard deviation sigma."""

    __slots__ = ()
    name = "log-normal"
    location, spread = "mu", "sigma"
    links = ("real", "positive")
    requires = "a finite mu and a positive sigma"

    @staticmethod
    def valid(mu: float, sigma: float) -> bool:
        return -INF < mu < INF and 0.0 < sigma < INF

    @staticmethod
    def density(x: float, mu: float, sigma: float) -> float:
        log_x = log(x)
        z = (log_x - mu) / sigma
        if x <= 0:
            return -INF
        return -0.5 * z * z - log_x - (log(sigma) + LOG_SQRT_2PI)

    @staticmethod
    def draw(source: Source, mu: float, sigma: float) -> float:
        return representable(exp(mu + sigma * source.normal()))

    def log_tails(self, x: float) -> tuple[float, float]:
        mu, sigma = self.parameters
        return normal_log_tails((log(x) - mu) / sigma)

    def moments(self) -> tuple[float, float]:
        mu, sigma = self.parameters
        mean = exp(mu + 0.5 * sigma * sigma)
        return mean, mean * mean * expm1(sigma * sigma)


class HalfNormal(_Positive, Scalar):
    """The distribution of the size of a normal draw with mean 0."""

    __slots__ = ()
    name = "half-normal"
    spread = "sd"
    links = ("positive",)
    requires = "a positive sd"

    @staticmethod
    def valid(sd: float) -> bool:
        return 0.0 < sd < INF

    @staticmethod
    def density(x: float, sd: float) -> float:
        z = x / sd
        if x < 0:
            return -INF
        return -0.5 * z * z - (log(sd) + (LOG_SQRT_2PI - LOG_2))

    @staticmethod
    def draw(source: Source, sd: float) -> float:
        return sd * abs(source.normal())

    def log_tails(self, x: float) -> tuple[float, float]:
        (sd,) = self.parameters
        lower = erf(x / (sd * SQRT_2))
        if lower < 0.5:
            return log(lower), log1p(-lower)
        _, half = normal_log_tails(x / sd)
        return log1p(-2.0 * exp(half)), LOG_2 + half

    def moments(self) -> tuple[float, float]:
        (sd,) = self.parameters
        return sd * sqrt(2.0 / PI), sd * sd * (1.0 - 2.0 / PI)


class HalfCauchy(_Positive, Scalar):
    """The distribution of the size of a Cauchy draw with location 0."""

    __slots__ = ()
    name = "half-cauchy"
    spread = "scale"
    links = ("positive",)
    requires = "a positive scale"

    @staticmethod
    def valid(scale: float) -> bool:
        return 0.0 < scale < INF

    @staticmethod
    def density(x: float, scale: float) -> float:
        z = x / scale
        if x < 0:
            return -INF
        return -log1p(z * z) - (log(scale) + (LOG_PI - LOG_2))

    @staticmethod
    def draw(source: Source, scale: float) -> float:
        return scale * abs(draw_cauchy(source))

    def tails(self, x: float) -> tuple[float, float]:
        (scale,) = self.parameters
        return atan2(x, scale) * 2.0 / PI, atan2(scale, x) * 2.0 / PI

    def moments(self) -> tuple[float, float]:
        return INF, INF


class HalfFlat(_Positive, Scalar):
    """The improper prior with density 1 on the positive reals. It cannot be sampled."""

    __slots__ = ()
    name = "half-flat"
    proper = False
    requires = "no parameters"

    @staticmethod
    def valid() -> bool:
        return True

    @staticmethod
    def density(x: float) -> float:
        return -INF if x < 0 or x == INF else 0.0

    @staticmethod
    def draw(source: Source) -> float:
        return refuse_improper()
