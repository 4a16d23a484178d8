"""Real functions that answer as IEEE arithmetic does, with an infinity or NaN and never an error.

A scalar density or sampler uses only arithmetic, `if` and these, so that the same source runs
under CPython and becomes graph nodes and machine code.
"""

from __future__ import annotations

import math

INF = math.inf
NAN = math.nan
PI = math.pi
LOG_2 = math.log(2)
LOG_PI = math.log(math.pi)
LOG_SQRT_2PI = math.log(2 * math.pi) / 2
SQRT_2 = math.sqrt(2)
TINY = 5e-324
"""The smallest positive float."""
LARGE = 1e5
"""Past this, a shape or a count needs formulas whose terms do not cancel."""
_LARGEST_HYPERBOLIC = 710.4758600739439

erf = math.erf
erfc = math.erfc
atan = math.atan
tanh = math.tanh
cbrt = math.cbrt


def log(x: float) -> float:
    return math.log(x) if x > 0.0 else -INF if x == 0.0 else NAN


def log1p(x: float) -> float:
    return math.log1p(x) if x > -1.0 else -INF if x == -1.0 else NAN


def log10(x: float) -> float:
    return math.log10(x) if x > 0.0 else -INF if x == 0.0 else NAN


def exp(x: float) -> float:
    return INF if x > 709.782712893384 else math.exp(x)


def expm1(x: float) -> float:
    return INF if x > 709.782712893384 else math.expm1(x)


def sqrt(x: float) -> float:
    return math.sqrt(x) if x >= 0.0 else NAN


def floor(x: float) -> float:
    return x // 1.0 if -INF < x < INF else x


def sin(x: float) -> float:
    return math.sin(x) if -INF < x < INF else NAN


def cos(x: float) -> float:
    return math.cos(x) if -INF < x < INF else NAN


def tan(x: float) -> float:
    return math.tan(x) if -INF < x < INF else NAN


def asin(x: float) -> float:
    return math.asin(x) if -1.0 <= x <= 1.0 else NAN


def acos(x: float) -> float:
    return math.acos(x) if -1.0 <= x <= 1.0 else NAN


def sinh(x: float) -> float:
    return math.sinh(x) if abs(x) <= _LARGEST_HYPERBOLIC else x * INF


def cosh(x: float) -> float:
    return math.cosh(x) if abs(x) <= _LARGEST_HYPERBOLIC else abs(x) * INF


def hypot(x: float, y: float) -> float:
    return math.hypot(x, y)


def power(base: float, exponent: float) -> float:
    """As in Java, 1 to an infinite or NaN power is NaN."""
    try:
        result = math.pow(base, exponent)
    except OverflowError:
        result = INF
    except ValueError:
        result = INF if base == 0 else NAN
    else:
        return result if result != 1.0 or -INF < exponent < INF else NAN
    return math.copysign(result, base) if float(exponent) % 2 == 1 else result


def lgamma(x: float) -> float:
    """The log of the gamma function, of a positive number."""
    return math.lgamma(x) if 0 < x < 1e305 else INF if x >= 0 else NAN
