"""What the compiler puts in the place of a probability that may round to 0 or 1.

One float of log odds holds both a probability and its complement, however small either is.
"""

from __future__ import annotations

from ..numeric import INF, LOG_2, exp, log
from ..random import Source
from .base import Scalar, define
from .integers import Bernoulli, BernoulliLogit, Binomial, Flip, Geometric, NegativeBinomial
from .sampling import draw_binomial, draw_gamma, draw_poisson, logistic, softplus, whole
from .tails import beta_log_tails, log_complement, normal_log_tails

EDGE = 1e-6
"""A float that is further than this from 0 and 1 gives its complement to ten digits."""
_MODERATE_ODDS, _FLOAT_ODDS = 14.0, 700.0
"""Up to these log odds a float holds both probabilities well, and the smaller."""

_binomial_density, _negative_binomial_density = Binomial.density, NegativeBinomial.density


@define("%moderate?", inline=True)
def is_moderate(p: float) -> bool:
    return EDGE < p < 1.0 - EDGE


@define("%between?", inline=True)
def is_between(low: float, x: float, high: float) -> bool:
    return low < x < high


@define("%equal-floats?", inline=True)
def are_equal(x: float, y: float) -> bool:
    return x == y


@define("%log-odds", inline=True)
def log_odds(p: float) -> float:
    return INF if p == 1 else log(p / (1.0 - p))


@define("%log-complement", inline=True)
def log_failure(log_p: float) -> float:
    return log_complement(log_p)


@define("%log-logistic", inline=True)
def log_logistic(logit: float) -> float:
    return -softplus(-logit)


@define("%log-normal-cdf")
def log_normal_cdf(z: float) -> float:
    lower, _ = normal_log_tails(z)
    return lower


def _log_against_even(successes: float, failures: float, logit: float) -> float:
    """The log of how much likelier some trials are at these odds than at even ones."""
    won = 0.0 if successes == 0 else successes * (LOG_2 - softplus(-logit))
    return won + (0.0 if failures == 0 else failures * (LOG_2 - softplus(logit)))


class FlipLogit(Scalar):
    """`flip` by its log odds."""

    __slots__ = ()
    name = "%flip-logit"
    kind = bool
    finite = True
    requires = BernoulliLogit.requires
    valid = staticmethod(BernoulliLogit.valid)
    log_tails, bounds = BernoulliLogit.log_tails, BernoulliLogit.bounds

    @staticmethod
    def density(x: bool, logit: float) -> float:
        if x is True:
            return -softplus(-logit)
        if x is False:
            return -softplus(logit)
        return -INF

    @staticmethod
    def draw(source: Source, logit: float) -> bool:
        return source.uniform() < logistic(logit)


class BinomialLogit(Scalar):
    """The number of successes in n trials, each with the given log odds."""

    __slots__ = ()
    name = "binomial-logit"
    gives = Binomial.gives
    links = ("fixed", "logit")
    kind = int
    finite = True
    requires = "a whole n of at least 0 and log odds that are a number"

    @staticmethod
    def valid(n: float, logit: float) -> bool:
        return whole(n) and n >= 0 and -INF <= logit <= INF

    @staticmethod
    def density(x: float, n: float, logit: float) -> float:
        if not whole(x) or x < 0 or x > n:
            return -INF
        if abs(logit) < _FLOAT_ODDS:
            return _binomial_density(n - x if logit > 0 else x, n, logistic(-abs(logit)))
        return _binomial_density(x, n, 0.5) + _log_against_even(x, n - x, logit)

    @staticmethod
    def draw(source: Source, n: float, logit: float) -> int:
        return draw_binomial(source, n, logistic(logit))

    def log_tails(self, x: float) -> tuple[float, float]:
        n, logit = map(float, self.parameters)
        if abs(logit) < _FLOAT_ODDS:
            return beta_log_tails(n - x, x + 1, logistic(-logit), logistic(logit))
        # The mass nearest to the mode is all of its tail.
        far = BinomialLogit.density(x if logit > 0 else x + 1.0, n, logit)
        return (far, log_complement(far)) if logit > 0 else (log_complement(far), far)

    def bounds(self) -> tuple[float, float]:
        n, _ = self.parameters
        return 0, int(n)

    def moments(self) -> tuple[float, float]:
        n, logit = self.parameters
        return n * logistic(logit), n * logistic(logit) * logistic(-logit)


class NegativeBinomialLogit(Scalar):
    """`negative-binomial` by its log odds."""

    __slots__ = ()
    name = "%negative-binomial-logit"
    kind = int
    requires = "a positive n and a probability above 0"

    @staticmethod
    def valid(n: float, logit: float) -> bool:
        return 0.0 < n < INF and -INF < logit <= INF

    @staticmethod
    def density(x: float, n: float, logit: float) -> float:
        if not whole(x) or x < 0:
            return -INF
        if abs(logit) < _MODERATE_ODDS:
            return _negative_binomial_density(x, n, logistic(logit))
        return _negative_binomial_density(x, n, 0.5) + _log_against_even(n, x, logit)

    @staticmethod
    def draw(source: Source, n: float, logit: float) -> int:
        return draw_poisson(source, draw_gamma(source, n, 1.0) * exp(-logit))


class WeighingFlip(Scalar):
    """A flip that is observed to be true, by the log of a weight that may exceed 1."""

    __slots__ = ()
    name = "%flip-log"
    kind = bool
    finite = True
    requires = "a weight of at least 0"

    @staticmethod
    def valid(log_weight: float) -> bool:
        return -INF <= log_weight <= INF

    @staticmethod
    def density(x: bool, log_weight: float) -> float:
        if x is True:
            return log_weight
        if x is False:
            return log_complement(log_weight) if log_weight < 0 else -INF
        return -INF

    @staticmethod
    def draw(source: Source, log_weight: float) -> bool:
        return source.uniform() < exp(log_weight)

    def bounds(self) -> tuple[float, float]:
        (log_weight,) = self.parameters
        return int(log_weight >= 0), int(log_weight > -INF)


BY_ODDS: dict[object, type[Scalar]] = {
    Flip: FlipLogit,
    Bernoulli: BernoulliLogit,
    Binomial: BinomialLogit,
    Geometric: NegativeBinomialLogit,
    NegativeBinomial: NegativeBinomialLogit,
}
"""For each family whose last parameter is a probability, the one that takes log odds."""
