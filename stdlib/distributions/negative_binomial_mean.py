"""The negative binomial distribution by its mean, as regression uses it."""

from __future__ import annotations

from ..numeric import INF, LARGE, lgamma, log1p
from ..random import Source
from .base import Scalar
from .log_densities import split_density
from .sampling import draw_gamma, draw_poisson, times_log, whole
from .tails import beta_log_tails


class NegativeBinomialMean(Scalar):
    """Counts with this mean, and the variance mean + mean² / shape."""

    __slots__ = ()
    name = "negative-binomial-mean"
    gives = "only whole numbers from 0"
    links = ("positive", "positive")
    kind = int
    requires = "a finite mean of at least 0 and a positive shape"

    @staticmethod
    def valid(mean: float, shape: float) -> bool:
        return 0.0 <= mean < INF and 0.0 < shape < INF

    @staticmethod
    def density(x: float, mean: float, shape: float) -> float:
        share = mean / (mean + shape)
        if not whole(x) or x < 0:
            return -INF
        if shape > LARGE or x > LARGE:
            return split_density(shape, x, shape / (mean + shape), share) - log1p(x / shape)
        return (
            (lgamma(x + shape) - lgamma(shape) - lgamma(x + 1.0))
            - shape * log1p(mean / shape)
            + times_log(x, share)
        )

    @staticmethod
    def draw(source: Source, mean: float, shape: float) -> int:
        return draw_poisson(source, mean * draw_gamma(source, shape, shape))

    def bounds(self) -> tuple[float, float]:
        mean, _ = self.parameters
        return 0, INF if mean > 0 else 0

    def log_tails(self, x: float) -> tuple[float, float]:
        mean, shape = map(float, self.parameters)
        return beta_log_tails(shape, x + 1, shape / (mean + shape), mean / (mean + shape))

    def moments(self) -> tuple[float, float]:
        mean, shape = self.parameters
        return mean, mean + mean * mean / shape

    def likeliest(self) -> int:
        mean, shape = self.parameters
        return max(int(mean * (shape - 1) / shape), 0)
