"""The logs of the two tails of a distribution, lower and upper, each precise however small."""

from __future__ import annotations

from collections.abc import Callable

from ..numeric import INF, LOG_2, LOG_SQRT_2PI, SQRT_2, erfc, exp, expm1, log, log1p, sqrt
from .base import logs_of_tails, special
from .log_densities import log_beta_power, poisson_density

Tails = tuple[float, float]
_REMOTE = 1e-100
"""A smaller tail is found by a continued fraction, which is quick there and cannot underflow."""
_MOST_TERMS = 1000


def log_complement(log_p: float) -> float:
    """The log of 1 - p, from the log of p."""
    return log(-expm1(log_p)) if log_p > -LOG_2 else log1p(-exp(log_p))


def normal_log_tails(z: float) -> Tails:
    size = -z if z < 0 else z
    far = 0.5 * erfc(size / SQRT_2)
    log_far = _remote_normal_tail(size) if size > 30.0 else log(far)
    return (log_far, log1p(-far)) if z < 0 else (log1p(-far), log_far)


def _remote_normal_tail(z: float) -> float:
    """By the asymptotic series, since erfc underflows."""
    w = 1.0 / z / z
    series = log1p(w * (w * (3.0 + w * (w * (105.0 - 945.0 * w) - 15.0)) - 1.0))
    return series - 0.5 * z * z - log(z) - LOG_SQRT_2PI


def _continued_fraction(first: float, term: Callable[[int], tuple[float, float]]) -> float:
    """The value of first + a1 / (b1 + a2 / (b2 + ...)), by Lentz's method."""
    value, above, below = first, first, 0.0
    for m in range(1, _MOST_TERMS):
        a, b = term(m)
        above, below = b + a / above, 1.0 / (b + a * below)
        value *= above * below
        if abs(above * below - 1.0) < 1e-15:
            break
    return value


def _lower_fraction(a: float, x: float, y: float, bx: float) -> float:
    """What divides the beta power to give the lower tail (DiDonato and Morris, 1992).

    It takes b times x, so that an x of 0 gives the limit as b grows, which is the gamma's.
    """
    gap = a * y - bx + 1.0

    def term(m: int) -> tuple[float, float]:
        width = a + (2 * m - 1)
        share = m * (bx - m * x) / width
        return (
            (a + (m - 1)) / width * ((a + (m - 1)) * x + bx) * share,
            m + share + (a + m) / (width + 2.0) * (gap + m * (1.0 + y)),
        )

    return _continued_fraction(a / (a + 1.0) * gap, term)


def gamma_log_tails(a: float, x: float) -> Tails:
    """The tails at x of the gamma distribution of shape a and rate 1."""
    if x in (0.0, INF):
        return (0.0, -INF) if x else (-INF, 0.0)
    lower, upper = float(special().gammainc(a, x)), float(special().gammaincc(a, x))
    # SciPy cuts its series short below the mode of a large shape.
    if lower < _REMOTE or (a > 1e4 and x < a - 4.0 * sqrt(a)):
        far = poisson_density(a, x) + log(a) - log(_lower_fraction(a, 0.0, 1.0, x))
        return far, log_complement(far)
    if upper < _REMOTE and x > a + 1.0:
        fraction = _continued_fraction(x - a + 1.0, lambda m: (m * (a - m), x - a + (2 * m + 1)))
        far = poisson_density(a, x) + log(a) - log(fraction)
        return log_complement(far), far
    return logs_of_tails(lower, upper)


def beta_log_tails(a: float, b: float, x: float, y: float) -> Tails:
    """The tails at x of a beta distribution. y is 1 - x, which the caller may know better."""
    if x > y:
        return beta_log_tails(b, a, y, x)[::-1]
    lower, upper = float(special().betainc(a, b, x)), float(special().betaincc(a, b, x))
    if lower < _REMOTE and 0.0 < b * x < a * y:
        far = log_beta_power(a, b, x, y) - log(_lower_fraction(a, x, y, b * x))
        return far, log_complement(far)
    if upper < _REMOTE and b * x > a * y:
        far = log_beta_power(a, b, x, y) - log(_lower_fraction(b, y, x, a * y))
        return log_complement(far), far
    return logs_of_tails(lower, upper)


def student_log_tails(z: float, nu: float) -> Tails:
    ratio = z / nu * z
    if ratio > 1e300:
        # Only the leading power is left, and its base would underflow.
        a = 0.5 * nu
        both = a * (log(nu) - 2.0 * log(abs(z))) - log(a) - float(special().betaln(a, 0.5))
    else:
        both = beta_log_tails(0.5 * nu, 0.5, 1.0 / (1.0 + ratio), ratio / (1.0 + ratio))[0]
    far = both - LOG_2
    return (far, log_complement(far)) if z < 0 else (log_complement(far), far)
