"""The logs of the two tails of a distribution, lower and upper, each precise however small."""

from __future__ import annotations

from ..numeric import (
    INF,
    LOG_2,
    LOG_PI,
    LOG_SQRT_2PI,
    NAN,
    SQRT_2,
    erfc,
    exp,
    expm1,
    log,
    log1p,
    sqrt,
)
from ..registry import operation, staged_as
from .base import logs_of_tails, special
from .log_densities import log_beta_power, log_gamma_ratio, poisson_density, student_density

Tails = tuple[float, float]
_REMOTE = 1e-100
"""A smaller tail is found by a continued fraction, which is quick there and cannot underflow."""
_MOST_TERMS = 1_000_000


def log_complement(log_p: float) -> float:
    """The log of 1 - p, from the log of p."""
    return log(-expm1(log_p)) if log_p > -LOG_2 else log1p(-exp(log_p))


def from_lesser_tail(lower: float, upper: float) -> Tails:
    """The logs of two tails, both taken from the smaller."""
    return (lower, log_complement(lower)) if lower < upper else (log_complement(upper), upper)


def hazard_log_tails(log_hazard: float) -> Tails:
    """The tails at a point, from the log of the cumulative hazard there."""
    # Where the cumulative hazard would underflow, the cdf equals it.
    lower = log_hazard if log_hazard < -40.0 else log_complement(-exp(log_hazard))
    return lower, -exp(log_hazard)


def log_normal_tail(z: float) -> float:
    """The log probability that a standard normal draw exceeds z."""
    far = 0.5 * erfc((-z if z < 0 else z) / SQRT_2)
    if z > 30.0:
        return _remote_normal_tail(z)
    return log1p(-far) if z < 0 else log(far)


def normal_log_tails(z: float) -> Tails:
    return log_normal_tail(-z), log_normal_tail(z)


def _remote_normal_tail(z: float) -> float:
    """By the asymptotic series, since erfc underflows."""
    w = 1.0 / z / z
    series = log1p(w * (w * (3.0 + w * (w * (105.0 - 945.0 * w) - 15.0)) - 1.0))
    return series - 0.5 * z * z - log(z) - LOG_SQRT_2PI


def _lower_fraction(a: float, x: float, y: float, bx: float) -> float:
    """What divides the beta power to give the lower tail (DiDonato and Morris, 1992).

    It takes b times x, so that an x of 0 gives the limit as b grows, which is the gamma's.
    """
    gap = a * y - bx + 1.0
    value = a / (a + 1.0) * gap
    above, below = value, 0.0
    for m in range(1, _MOST_TERMS):
        width = a + (2 * m - 1)
        share = m * (bx - m * x) / width
        top = (a + (m - 1)) / width * ((a + (m - 1)) * x + bx) * share
        bottom = m + share + (a + m) / (width + 2.0) * (gap + m * (1.0 + y))
        above, below = _lentz_step(top, bottom, above, below)
        value *= above * below
        if not abs(above * below - 1.0) > 1e-15:
            break
    return value


def _upper_fraction(a: float, x: float) -> float:
    """What divides the gamma power to give the upper tail."""
    value = x - a + 1.0
    above, below = value, 0.0
    for m in range(1, _MOST_TERMS):
        above, below = _lentz_step(m * (a - m), x - a + (2 * m + 1), above, below)
        value *= above * below
        if not abs(above * below - 1.0) > 1e-15:
            break
    return value


def _lentz_step(top: float, bottom: float, above: float, below: float) -> tuple[float, float]:
    """The next ratios of a continued fraction's numerators and denominators."""
    return bottom + top / (above or 1e-300), 1.0 / ((bottom + top * below) or 1e-300)


def _nudged(shape: float) -> tuple[float, float]:
    """Shapes on each side, for a central difference. A tail changes over about the shape's root."""
    step = 1e-4 * shape / sqrt(1.0 + shape)
    return shape - step, shape + step


def _gamma_fraction_adjoints(
    dy: float, y: float, a: float, x: float, side: float
) -> tuple[float, float, float]:
    less, more = _nudged(a)
    along_a = (log_gamma_fraction(more, x, side) - log_gamma_fraction(less, x, side)) / (
        more - less
    )
    return dy * along_a, dy * (a - x + side * exp(y)) / x, 0.0


@operation(loops=True, derivative=_gamma_fraction_adjoints)
def log_gamma_fraction(a: float, x: float, side: float) -> float:
    """The log of x^a exp(-x) / gamma(a) over the upper tail if `side` is 1, or else the lower."""
    if not (a > 0.0 and 0.0 < x < INF):
        return NAN
    return log(_upper_fraction(a, x) if side > 0.0 else _lower_fraction(a, 0.0, 1.0, x))


def _far_gamma_tails(a: float, x: float, upper: bool) -> Tails:
    far = poisson_density(a, x) + log(a) - log_gamma_fraction(a, x, 1.0 if upper else -1.0)
    return (log_complement(far), far) if upper else (far, log_complement(far))


def _gamma_tails_by_fraction(a: float, x: float) -> Tails:
    if x == 0.0 or x == INF:
        return (0.0, -INF) if x > 0.0 else (-INF, 0.0)
    return _far_gamma_tails(a, x, x > a + 0.5)


@staged_as(_gamma_tails_by_fraction)
def gamma_log_tails(a: float, x: float) -> Tails:
    """The tails at x of the gamma distribution of shape a and rate 1."""
    lower, upper = float(special().gammainc(a, x)), float(special().gammaincc(a, x))
    # SciPy cuts its series short below the mode of a large shape.
    if lower < _REMOTE or (upper < _REMOTE and x > a + 1.0) or (a > 1e4 and x < a - 4.0 * sqrt(a)):
        return _gamma_tails_by_fraction(a, x)
    return logs_of_tails(lower, upper)


def _beta_fraction_adjoints(
    dy: float, result: float, a: float, b: float, x: float, y: float
) -> tuple[float, float, float, float]:
    """Since x and y add up to 1, the slope goes to the smaller, which is the more precise."""
    less, more = _nudged(a)
    along_a = (log_beta_fraction(more, b, x, y) - log_beta_fraction(less, b, x, y)) / (more - less)
    less, more = _nudged(b)
    along_b = (log_beta_fraction(a, more, x, y) - log_beta_fraction(a, less, x, y)) / (more - less)
    along_x = dy * (a * y - b * x - exp(result)) / (x * y)
    return dy * along_a, dy * along_b, along_x if x < y else 0.0, 0.0 if x < y else -along_x


@operation(loops=True, derivative=_beta_fraction_adjoints)
def log_beta_fraction(a: float, b: float, x: float, y: float) -> float:
    """The log of x^a y^b / B(a, b) over the lower tail."""
    if not (a > 0.0 and b > 0.0 and x > 0.0 and y > 0.0):
        return NAN
    return log(_lower_fraction(a, x, y, b * x))


def _beta_tails_by_fraction(a: float, b: float, x: float, y: float) -> Tails:
    if x == 0.0 or y == 0.0:
        return (0.0, -INF) if x > 0.0 else (-INF, 0.0)
    upper = (b + 0.5) * x > (a + 0.5) * y
    near, other, share, rest = (b, a, y, x) if upper else (a, b, x, y)
    far = log_beta_power(a, b, x, y) - log_beta_fraction(near, other, share, rest)
    return (log_complement(far), far) if upper else (far, log_complement(far))


@staged_as(_beta_tails_by_fraction)
def beta_log_tails(a: float, b: float, x: float, y: float) -> Tails:
    """The tails at x of a beta distribution. y is 1 - x, which the caller may know better."""
    if x > y:
        return beta_log_tails(b, a, y, x)[::-1]
    lower, upper = float(special().betainc(a, b, x)), float(special().betaincc(a, b, x))
    if (lower < _REMOTE and 0.0 < b * x < a * y) or (upper < _REMOTE and b * x > a * y):
        return _beta_tails_by_fraction(a, b, x, y)
    return logs_of_tails(lower, upper)


def student_log_tails(z: float, nu: float) -> Tails:
    ratio, a = z / nu * z, 0.5 * nu
    if ratio > 1e300:
        # Only the leading power is left, and its base would underflow.
        both = a * (log(nu) - 2.0 * log(abs(z))) - log(a) + log_gamma_ratio(a, 0.5) - 0.5 * LOG_PI
    elif ratio < 1e-300:
        # The square hides the slope at the centre.
        both = log1p(-2.0 * (-z if z < 0 else z) * exp(student_density(0.0, nu)))
    else:
        both = beta_log_tails(a, 0.5, 1.0 / (1.0 + ratio), ratio / (1.0 + ratio))[0]
    far = both - LOG_2
    return (far, log_complement(far)) if z < 0 else (log_complement(far), far)
