"""Families of booleans and of integers."""

from __future__ import annotations

from ..numeric import (
    INF,
    LARGE,
    floor,
    lgamma,
    log,
    log1p,
)
from ..random import Source
from .base import Conjugacy, Scalar
from .log_densities import poisson_density, split_density
from .sampling import (
    draw_binomial,
    draw_gamma,
    draw_poisson,
    logistic,
    softplus,
    times_log,
    times_log_complement,
    whole,
)
from .tails import beta_log_tails, gamma_log_tails, log_complement


class _Coin:
    """What flip and bernoulli share."""

    __slots__ = ()
    parameters: tuple[float, ...]
    finite = True
    requires = "a probability from 0 to 1"

    @staticmethod
    def valid(p: float) -> bool:
        return 0.0 <= p <= 1.0

    def tails(self, x: float) -> tuple[float, float]:
        (p,) = self.parameters
        return 1.0 - p, p

    def bounds(self) -> tuple[float, float]:
        (p,) = self.parameters
        return int(p == 1), int(p > 0)

    def moments(self) -> tuple[float, float]:
        (p,) = self.parameters
        return p, p * (1.0 - p)


class Flip(_Coin, Scalar):
    """True with probability p, and otherwise false."""

    __slots__ = ()
    name = "flip"
    gives = "only true and false; for 1 and 0, use bernoulli"
    conjugacies = (Conjugacy(1, "beta", lambda x, _: (x, 1 - x)),)
    links = ("chance",)
    kind = bool

    @staticmethod
    def density(x: bool, p: float) -> float:
        if x is True:
            return log(p)
        if x is False:
            return log1p(-p)
        return -INF

    @staticmethod
    def draw(source: Source, p: float) -> bool:
        return source.uniform() < p


class Bernoulli(_Coin, Scalar):
    """1 with probability p, and otherwise 0. Both are true as tests: for a test, use `flip`."""

    __slots__ = ()
    name = "bernoulli"
    gives = "only 1 and 0; for true and false, use flip"
    conjugacies = (Conjugacy(1, "beta", lambda x, _: (x, 1 - x)),)
    links = ("chance",)
    kind = int

    @staticmethod
    def density(x: float, p: float) -> float:
        if x is True or x is False:
            return -INF
        return log(p) if x == 1 else log1p(-p) if x == 0 else -INF

    @staticmethod
    def draw(source: Source, p: float) -> int:
        return 1 if source.uniform() < p else 0


class BernoulliLogit(Scalar):
    """1 with the given log odds, and otherwise 0."""

    __slots__ = ()
    name = "bernoulli-logit"
    gives = Bernoulli.gives
    links = ("logit",)
    kind = int
    finite = True
    requires = "log odds that are a number"

    @staticmethod
    def valid(logit: float) -> bool:
        return -INF <= logit <= INF

    @staticmethod
    def density(x: float, logit: float) -> float:
        if x is True or x is False or (x != 0 and x != 1):
            return -INF
        return -softplus(-logit if x == 1 else logit)

    @staticmethod
    def draw(source: Source, logit: float) -> int:
        return 1 if source.uniform() < logistic(logit) else 0

    def log_tails(self, x: float) -> tuple[float, float]:
        (logit,) = self.parameters
        return -softplus(logit), -softplus(-logit)

    def bounds(self) -> tuple[float, float]:
        (logit,) = self.parameters
        return int(logit == INF), int(logit > -INF)

    def moments(self) -> tuple[float, float]:
        (logit,) = self.parameters
        return logistic(logit), logistic(logit) * logistic(-logit)


class Binomial(Scalar):
    """The number of successes in n trials, each of probability p."""

    __slots__ = ()
    name = "binomial"
    gives = "only whole numbers from 0"
    conjugacies = (Conjugacy(2, "beta", lambda x, n, _: (x, n - x)),)
    links = ("fixed", "chance")
    kind = int
    finite = True
    requires = "a whole n of at least 0 and a probability from 0 to 1"

    @staticmethod
    def valid(n: float, p: float) -> bool:
        return whole(n) and n >= 0 and 0.0 <= p <= 1.0

    @staticmethod
    def density(x: float, n: float, p: float) -> float:
        if not whole(x) or x < 0 or x > n:
            return -INF
        if n > LARGE:
            return split_density(x, n - x, p, 1.0 - p)
        return (
            lgamma(n + 1.0)
            - lgamma(x + 1.0)
            - lgamma(n - x + 1.0)
            + times_log(x, p)
            + times_log_complement(n - x, p)
        )

    @staticmethod
    def draw(source: Source, n: float, p: float) -> int:
        return draw_binomial(source, n, p)

    def log_tails(self, x: float) -> tuple[float, float]:
        n, p = map(float, self.parameters)
        return beta_log_tails(n - x, x + 1, 1.0 - p, p)

    def bounds(self) -> tuple[float, float]:
        n, p = self.parameters
        return int(n) if p == 1 else 0, int(n) if p > 0 else 0

    def moments(self) -> tuple[float, float]:
        n, p = self.parameters
        return n * p, n * p * (1.0 - p)


class Poisson(Scalar):
    """The Poisson distribution, by its mean."""

    __slots__ = ()
    name = "poisson"
    gives = "only whole numbers from 0"
    conjugacies = (Conjugacy(1, "gamma", lambda count, _: (count, -1)),)
    links = ("positive",)
    kind = int
    fields = ("lambda",)
    requires = "a finite mean of at least 0"

    @staticmethod
    def valid(rate: float) -> bool:
        return 0.0 <= rate < INF

    @staticmethod
    def density(x: float, rate: float) -> float:
        if not whole(x) or x < 0:
            return -INF
        return poisson_density(x, rate)

    @staticmethod
    def draw(source: Source, rate: float) -> int:
        return draw_poisson(source, rate)

    def log_tails(self, x: float) -> tuple[float, float]:
        (rate,) = map(float, self.parameters)
        return gamma_log_tails(x + 1, rate)[::-1]

    def bounds(self) -> tuple[float, float]:
        (rate,) = self.parameters
        return 0, INF if rate > 0 else 0

    def moments(self) -> tuple[float, float]:
        (rate,) = self.parameters
        return rate, rate

    def likeliest(self) -> int:
        return int(self.parameters[0])


class Geometric(Scalar):
    """The number of failures before the first success, each trial succeeding with probability p."""

    __slots__ = ()
    name = "geometric"
    gives = "only whole numbers from 0"
    conjugacies = (Conjugacy(1, "beta", lambda failures, _: (1, failures)),)
    links = ("chance",)
    kind = int
    requires = "a probability above 0 and at most 1"

    @staticmethod
    def valid(p: float) -> bool:
        return 0.0 < p <= 1.0

    @staticmethod
    def density(x: float, p: float) -> float:
        if not whole(x) or x < 0:
            return -INF
        return log(p) + times_log_complement(x, p)

    @staticmethod
    def draw(source: Source, p: float) -> int:
        return int(floor(log(source.uniform()) / log1p(-p)))

    def log_tails(self, x: float) -> tuple[float, float]:
        (p,) = self.parameters
        failures = (x + 1) * log1p(-p)
        return log_complement(failures), failures

    def bounds(self) -> tuple[float, float]:
        (p,) = self.parameters
        return 0, INF if p < 1 else 0

    def moments(self) -> tuple[float, float]:
        (p,) = self.parameters
        return (1.0 - p) / p, (1.0 - p) / p / p


class NegativeBinomial(Scalar):
    """The number of failures before the nth success. n need not be whole."""

    __slots__ = ()
    name = "negative-binomial"
    gives = "only whole numbers from 0"
    conjugacies = (Conjugacy(2, "beta", lambda failures, n, _: (n, failures)),)
    links = ("positive", "chance")
    kind = int
    requires = "a positive n and a probability above 0 and at most 1"

    @staticmethod
    def valid(n: float, p: float) -> bool:
        return 0.0 < n < INF and 0.0 < p <= 1.0

    @staticmethod
    def density(x: float, n: float, p: float) -> float:
        if not whole(x) or x < 0:
            return -INF
        if n > LARGE or x > LARGE:
            return split_density(n, x, p, 1.0 - p) - log1p(x / n)
        return lgamma(x + n) - lgamma(n) - lgamma(x + 1.0) + n * log(p) + times_log_complement(x, p)

    @staticmethod
    def draw(source: Source, n: float, p: float) -> int:
        return draw_poisson(source, draw_gamma(source, n, 1.0) * (1.0 - p) / p)

    def log_tails(self, x: float) -> tuple[float, float]:
        n, p = map(float, self.parameters)
        return beta_log_tails(n, x + 1, p, 1.0 - p)

    def bounds(self) -> tuple[float, float]:
        _, p = self.parameters
        return 0, INF if p < 1 else 0

    def moments(self) -> tuple[float, float]:
        n, p = self.parameters
        return n * (1.0 - p) / p, n * (1.0 - p) / p / p

    def likeliest(self) -> int:
        n, p = self.parameters
        return max(int((n - 1) * (1 - p) / p), 0)


class UniformDiscrete(Scalar):
    """The uniform distribution on the integers from min up to, and not including, max."""

    __slots__ = ()
    name = "uniform-discrete"
    gives = "only whole numbers, and never its upper bound"
    kind = int
    finite = True
    fields = ("min", "max")
    requires = "whole bounds with min below max, at most 2^53 apart"

    @staticmethod
    def valid(low: float, high: float) -> bool:
        return whole(low) and whole(high) and 0 < high - low <= 9007199254740992

    @staticmethod
    def density(x: float, low: float, high: float) -> float:
        if not whole(x) or x < low or x >= high:
            return -INF
        return -log(high - low)

    @staticmethod
    def draw(source: Source, low: float, high: float) -> int:
        return int(low) + int(source.uniform() * (high - low))

    def tails(self, x: float) -> tuple[float, float]:
        low, high = self.parameters
        return (x + 1 - low) / (high - low), (high - x - 1) / (high - low)

    def bounds(self) -> tuple[float, float]:
        low, high = self.parameters
        return int(low), int(high) - 1

    def moments(self) -> tuple[float, float]:
        low, high = self.parameters
        return (low + high - 1) / 2, ((high - low) * (high - low) - 1) / 12
