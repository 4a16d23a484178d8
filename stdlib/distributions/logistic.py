"""The logistic distribution."""

from __future__ import annotations

from ..numeric import INF, PI, log, log1p
from ..random import Source
from .base import Scalar
from .sampling import softplus


class Logistic(Scalar):
    """The logistic distribution, whose cdf is `inv-logit` of (x - loc) / scale."""

    __slots__ = ()
    name = "logistic"
    location, spread = "loc", "scale"
    links = ("real", "positive")
    requires = "a finite location and a positive scale"

    @staticmethod
    def valid(loc: float, scale: float) -> bool:
        return -INF < loc < INF and 0.0 < scale < INF

    @staticmethod
    def density(x: float, loc: float, scale: float) -> float:
        distance = abs(x - loc) / scale
        return -distance - 2.0 * softplus(-distance) - log(scale)

    @staticmethod
    def draw(source: Source, loc: float, scale: float) -> float:
        u = source.uniform()
        return loc + scale * (log(u) - log1p(-u))

    def log_tails(self, x: float) -> tuple[float, float]:
        loc, scale = self.parameters
        return -softplus((loc - x) / scale), -softplus((x - loc) / scale)

    def moments(self) -> tuple[float, float]:
        loc, scale = self.parameters
        return loc, PI * PI / 3.0 * scale * scale
