"""The Weibull distribution."""

from __future__ import annotations

from ..numeric import INF, TINY, exp, expm1, lgamma, log
from ..random import Source
from .base import Scalar
from .sampling import representable, times_log
from .tails import hazard_log_tails


class Weibull(Scalar):
    """The Weibull distribution, by its shape and scale."""

    __slots__ = ()
    name = "weibull"
    requires = "a positive shape and scale"

    @staticmethod
    def valid(shape: float, scale: float) -> bool:
        return 0.0 < shape < INF and 0.0 < scale < INF

    @staticmethod
    def density(x: float, shape: float, scale: float) -> float:
        log_hazard = shape * (log(x) - log(scale))
        if x < 0 or x == INF:
            return -INF
        if x == 0:
            return times_log(shape - 1.0, x) - log(scale)
        # The least float stands for every draw below it, and carries that mass.
        return (0.0 if x == TINY else log(shape)) - log(x) + log_hazard - exp(log_hazard)

    @staticmethod
    def draw(source: Source, shape: float, scale: float) -> float:
        return representable(scale * exp(log(-log(source.uniform())) / shape))

    def bounds(self) -> tuple[float, float]:
        return 0.0, INF

    def log_tails(self, x: float) -> tuple[float, float]:
        shape, scale = self.parameters
        return hazard_log_tails(shape * (log(x) - log(scale)))

    def moments(self) -> tuple[float, float]:
        shape, scale = self.parameters
        first, second = lgamma(1.0 + 1.0 / shape), lgamma(1.0 + 2.0 / shape)
        mean = scale * exp(first)
        return mean, mean * mean * expm1(second - 2.0 * first)
