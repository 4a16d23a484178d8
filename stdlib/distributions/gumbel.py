"""The Gumbel distribution."""

from __future__ import annotations

from numpy import euler_gamma

from ..numeric import INF, PI, exp, log
from ..random import Source
from .base import Scalar
from .tails import hazard_log_tails


class Gumbel(Scalar):
    """The Gumbel distribution of a maximum, by its mode and scale."""

    __slots__ = ()
    name = "gumbel"
    links = ("real", "positive")
    requires = "a finite location and a positive scale"

    @staticmethod
    def valid(loc: float, scale: float) -> bool:
        return -INF < loc < INF and 0.0 < scale < INF

    @staticmethod
    def density(x: float, loc: float, scale: float) -> float:
        z = (x - loc) / scale
        return -INF if z == -INF else -z - exp(-z) - log(scale)

    @staticmethod
    def draw(source: Source, loc: float, scale: float) -> float:
        return loc - scale * log(-log(source.uniform()))

    def log_tails(self, x: float) -> tuple[float, float]:
        loc, scale = self.parameters
        return hazard_log_tails((loc - x) / scale)[::-1]

    def moments(self) -> tuple[float, float]:
        loc, scale = self.parameters
        return loc + euler_gamma * scale, PI * PI / 6.0 * scale * scale
