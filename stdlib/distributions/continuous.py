"""Families of real numbers."""

from __future__ import annotations

from ..numeric import INF, LOG_SQRT_2PI, SQRT_2, erfc, log
from ..random import Source
from .base import Scalar


class Normal(Scalar):
    """The normal distribution, by its mean and standard deviation."""

    __slots__ = ()
    name = "normal"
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

    def cdf(self, value: float) -> float:
        mean, sd = self.parameters
        return erfc((mean - value) / (sd * SQRT_2)) / 2

    def moments(self) -> tuple[float, float]:
        mean, sd = self.parameters
        return mean, sd * sd
