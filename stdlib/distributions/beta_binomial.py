"""The beta-binomial distribution."""

from __future__ import annotations

from ..numeric import INF, LARGE, lgamma, log
from ..random import Source
from ..registry import operation
from .base import Scalar
from .log_densities import log_beta_power, split_density
from .sampling import draw_beta, draw_binomial, whole
from .tails import from_lesser_tail


def _log_mass(k: float, m: float, alpha: float, beta: float) -> float:
    """Of k successes and m failures."""
    total = k + m + alpha + beta
    if total > LARGE:
        return _by_bayes_rule(k, m, alpha, beta, (alpha + k) / total, (beta + m) / total)
    return (
        (lgamma(k + m + 1.0) - lgamma(k + 1.0) - lgamma(m + 1.0))
        + (lgamma(alpha + k) + lgamma(beta + m) - lgamma(total))
        + (lgamma(alpha + beta) - lgamma(alpha) - lgamma(beta))
    )


def _by_bayes_rule(k: float, m: float, alpha: float, beta: float, p: float, q: float) -> float:
    """The likelihood times the prior over the posterior, at a probability where nothing cancels."""
    prior = log_beta_power(alpha, beta, p, q)
    return split_density(k, m, p, q) + prior - log_beta_power(alpha + k, beta + m, p, q)


@operation(loops=True, steady=(0, 1))
def log_masses_below(k: float, m: float, alpha: float, beta: float) -> float:
    """The log probability of at most k successes, over that of k successes and m failures."""
    total, term, scale = 1.0, 1.0, 0.0
    while 0.0 < k < 2.0**53 and m >= 0.0:
        term *= k / (m + 1.0) * (beta + m) / (alpha + (k - 1.0))
        total, k, m = total + term, k - 1.0, m + 1.0
        if total > 1e100:
            total, term, scale = 1.0, term / total, scale + log(total)
    return scale + log(total)


class BetaBinomial(Scalar):
    """The number of successes in n trials, whose one probability is drawn from a beta."""

    __slots__ = ()
    name = "beta-binomial"
    gives = "only whole numbers from 0"
    links = ("fixed", "positive", "positive")
    kind = int
    finite = True
    requires = "a whole n of at least 0, and a positive alpha and beta"

    @staticmethod
    def valid(n: float, alpha: float, beta: float) -> bool:
        return whole(n) and n >= 0 and 0.0 < alpha < INF and 0.0 < beta < INF

    @staticmethod
    def density(x: float, n: float, alpha: float, beta: float) -> float:
        if not whole(x) or x < 0 or x > n:
            return -INF
        return _log_mass(x, n - x, alpha, beta)

    @staticmethod
    def draw(source: Source, n: float, alpha: float, beta: float) -> int:
        p = draw_beta(source, alpha, beta)
        return draw_binomial(source, n, p)

    def bounds(self) -> tuple[float, float]:
        n, _, _ = self.parameters
        return 0, int(n)

    def log_tails(self, x: float) -> tuple[float, float]:
        n, alpha, beta = map(float, self.parameters)
        lower = _log_mass(x, n - x, alpha, beta) + log_masses_below(x, n - x, alpha, beta)
        k, m = n - x - 1.0, x + 1.0
        upper = _log_mass(k, m, beta, alpha) + log_masses_below(k, m, beta, alpha)
        return from_lesser_tail(lower, upper)

    def moments(self) -> tuple[float, float]:
        n, alpha, beta = map(float, self.parameters)
        total = alpha + beta
        mean = n * alpha / total
        return mean, mean * beta / total * (total + n) / (total + 1.0)
