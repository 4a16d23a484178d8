"""Log densities that several families share, in the subset that `Scalar` describes.

Past a `LARGE` shape or count, the terms of the usual formulas cancel and leave only rounding. There
each is written by Poisson masses around their peaks (Loader, "Fast and Accurate Computation of
Binomial Probabilities", 2000).
"""

from __future__ import annotations

from ..numeric import INF, LARGE, LOG_SQRT_2PI, PI, TINY, lgamma, log, log1p


def poisson_density(k: float, rate: float) -> float:
    """The log mass at k, which need not be whole."""
    if k > LARGE:
        return _poisson_peak(k) - _deviance(k, rate)
    return (0.0 if k == 0 else k * log(rate)) - rate - lgamma(k + 1.0)


def _poisson_peak(k: float) -> float:
    """The log mass at a large k when the rate is k too, by Stirling's series."""
    return -0.5 * log(k) - LOG_SQRT_2PI - 1.0 / 12.0 / k


def _deviance(k: float, rate: float) -> float:
    """How far the log mass at k is below that peak."""
    excess = (rate - k) / k
    if excess < -0.5:
        return rate - k - k * (log(rate) - log(k))
    return k * (excess - log1p(excess)) if rate < INF else INF


def split_density(k: float, m: float, p: float, q: float) -> float:
    """The log mass of k successes and m failures, of probabilities p and q."""
    n = k + m
    return poisson_density(k, n * p) + poisson_density(m, n * q) - poisson_density(n, n)


def gamma_density(x: float, shape: float, rate: float) -> float:
    """At TINY, which stands for every draw below it, this is their mass divided by TINY."""
    if x < 0 or x == INF:
        return -INF
    if shape > LARGE:
        return poisson_density(shape, rate * x) + log(shape) - log(x) if x > 0 else -INF
    return (
        (0.0 if shape == 1 and x == 0 else (shape - 1.0) * log(x))
        - rate * x
        + (shape * log(rate) - lgamma(shape))
        - (log(shape) if x == TINY else 0.0)
    )


def log_beta_power(a: float, b: float, x: float, y: float) -> float:
    """The log of x^a y^b / B(a, b), where y is 1 - x."""
    return split_density(a, b, x, y) + log(a) + log(b) - log(a + b)


def large_beta_density(x: float, a: float, b: float) -> float:
    if x == 0:
        return log(b) if a == 1 else (1.0 - a) * INF
    if x == 1:
        return log(a) if b == 1 else (1.0 - b) * INF
    return log_beta_power(a, b, x, 1.0 - x) - log(x) - log1p(-x)


def log_gamma_ratio(a: float, step: float) -> float:
    """The log of gamma(a + step) / gamma(a)."""
    if a > LARGE:
        rest = (1.0 / (a + step) - 1.0 / a) / 12.0
        return (a - 0.5) * log1p(step / a) - step + step * log(a + step) + rest
    return lgamma(a + step) - lgamma(a)


def student_density(z: float, nu: float) -> float:
    constant = (
        -LOG_SQRT_2PI - 0.25 / nu
        if nu > LARGE
        else lgamma(0.5 * nu + 0.5) - lgamma(0.5 * nu) - 0.5 * log(PI * nu)
    )
    return constant - (0.5 * nu + 0.5) * log1p(z * z / nu)
