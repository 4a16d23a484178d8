"""The Pareto distribution."""

from __future__ import annotations

from ..numeric import INF, exp, log, log1p
from ..random import Source
from .base import Scalar
from .sampling import HUGE, representable
from .tails import log_complement


def _log_ratio(x: float, least: float) -> float:
    return log1p((x - least) / least) if x < 2.0 * least else log(x) - log(least)


class Pareto(Scalar):
    """The Pareto distribution, by its least value and the power at which its tail falls."""

    __slots__ = ()
    name = "pareto"
    fields = ("min", "shape")
    links = ("fixed", "positive")
    requires = "a positive least value and shape"

    @staticmethod
    def valid(least: float, shape: float) -> bool:
        return 0.0 < least < INF and 0.0 < shape < INF

    @staticmethod
    def density(x: float, least: float, shape: float) -> float:
        if x < least:
            return -INF
        # The largest float stands for every draw above it, and carries that mass.
        return (0.0 if x == HUGE else log(shape)) - log(x) - shape * _log_ratio(x, least)

    @staticmethod
    def draw(source: Source, least: float, shape: float) -> float:
        return representable(least * exp(-log(source.uniform()) / shape))

    def bounds(self) -> tuple[float, float]:
        least, _ = self.parameters
        return least, INF

    def log_tails(self, x: float) -> tuple[float, float]:
        least, shape = self.parameters
        upper = -shape * _log_ratio(x, least)
        return log_complement(upper), upper

    def moments(self) -> tuple[float, float]:
        least, shape = self.parameters
        mean = shape * least / (shape - 1.0) if shape > 1 else INF
        return mean, mean * mean / (shape * (shape - 2.0)) if shape > 2 else INF
