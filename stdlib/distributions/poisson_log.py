"""The Poisson distribution by the log of its mean."""

from __future__ import annotations

from ..numeric import INF, LARGE, exp, lgamma
from ..random import Source
from .base import Scalar
from .log_densities import poisson_density
from .sampling import draw_poisson, whole
from .tails import gamma_log_tails, log_complement

_NEGLIGIBLE = -40.0
"""At a lower log mean, each mass is all of the tail that it starts."""


def _log_mass(k: float, log_mean: float) -> float:
    if k > LARGE and log_mean > 0.0:
        return poisson_density(k, exp(log_mean))
    return (0.0 if k == 0 else k * log_mean) - exp(log_mean) - lgamma(k + 1.0)


class PoissonLog(Scalar):
    """The Poisson distribution, by the log of its mean."""

    __slots__ = ()
    name = "poisson-log"
    gives = "only whole numbers from 0"
    links = ("real",)
    kind = int
    fields = ("log-mean",)
    requires = "a log mean below infinity"

    @staticmethod
    def valid(log_mean: float) -> bool:
        return -INF <= log_mean < INF

    @staticmethod
    def density(x: float, log_mean: float) -> float:
        if not whole(x) or x < 0:
            return -INF
        return _log_mass(x, log_mean)

    @staticmethod
    def draw(source: Source, log_mean: float) -> int:
        return draw_poisson(source, exp(log_mean if log_mean < 700.0 else 700.0))

    def bounds(self) -> tuple[float, float]:
        return 0, INF

    def log_tails(self, x: float) -> tuple[float, float]:
        (log_mean,) = map(float, self.parameters)
        if log_mean < _NEGLIGIBLE:
            upper = _log_mass(x + 1.0, log_mean)
            return log_complement(upper), upper
        return gamma_log_tails(x + 1, exp(log_mean))[::-1]

    def moments(self) -> tuple[float, float]:
        mean = exp(self.parameters[0])
        return mean, mean

    def likeliest(self) -> int:
        return int(exp(self.parameters[0]))
