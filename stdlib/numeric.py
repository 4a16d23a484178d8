"""Real functions that answer as IEEE arithmetic does, with an infinity or NaN and never an error.

The numeric subset of Python is arithmetic, comparisons, assignments, `if`, and calls of operations
and of other functions in the subset. The same source runs under CPython and becomes graph nodes and
machine code. In a derivative, `y` is the result and `dy` is its adjoint.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from .registry import Library, operation

define = Library("anglican.runtime")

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
_FEW_FOR_SCIPY = 40_000


def _special(name: str, scalar: Callable[[float], float], numbers: Any) -> Any:
    """A function of `scipy.special`, whose import is worth its cost only for many numbers."""
    if np.size(numbers) > _FEW_FOR_SCIPY:
        return getattr(import_module("scipy.special"), name)(numbers)
    bits = np.asarray(numbers, np.float64).view(np.int64)  # These tell -0.0 from 0.0.
    distinct, places = np.unique(bits, return_inverse=True)
    results = np.array([*map(scalar, distinct.view(np.float64).tolist())], float)
    return results[places].reshape(np.shape(numbers))


def _unless_vertical(rise: float, run: float) -> float:
    """Where a function is vertical, its operand is either constant or there only by chance."""
    return rise / run if run > 0.0 else 0.0


@define("log", real=True)
@operation(np.log, libm="log", derivative=lambda dy, y, x: dy / x, overflows=True)
def log(x: float) -> float:
    """The natural logarithm: -Inf at 0 and NaN below."""
    return math.log(x) if x > 0.0 else -INF if x == 0.0 else NAN


@define("log1p", real=True)
@operation(np.log1p, libm="log1p", derivative=lambda dy, y, x: dy / (x + 1.0), overflows=True)
def log1p(x: float) -> float:
    """log (1 + x), precise for small x."""
    return math.log1p(x) if x > -1.0 else -INF if x == -1.0 else NAN


@operation(np.log10, libm="log10", derivative=lambda dy, y, x: dy / (x * log(10)), overflows=True)
def log10(x: float) -> float:
    """The log to base 10."""
    return math.log10(x) if x > 0.0 else -INF if x == 0.0 else NAN


@define("exp", real=True)
@operation(np.exp, libm="exp", derivative=lambda dy, y, x: dy * y, overflows=True, saturates=(0,))
def exp(x: float) -> float:
    """e to the power x."""
    return INF if x > 709.782712893384 else math.exp(x)


@define("expm1", real=True)
@operation(
    np.expm1,
    libm="expm1",
    derivative=lambda dy, y, x: dy * (y + 1.0),
    overflows=True,
    saturates=(0,),
)
def expm1(x: float) -> float:
    """exp x - 1, precise for small x."""
    return INF if x > 709.782712893384 else math.expm1(x)


@define("sqrt", real=True)
@operation(np.sqrt, libm="sqrt", derivative=lambda dy, y, x: _unless_vertical(dy * 0.5, y))
def sqrt(x: float) -> float:
    """The square root: NaN below 0."""
    return math.sqrt(x) if x >= 0.0 else NAN


cbrt = operation(
    np.cbrt, libm="cbrt", derivative=lambda dy, y, x: _unless_vertical(dy, 3.0 * y * y)
)(math.cbrt)


@define("floor", real=True)
@operation(np.floor, libm="floor", jumps=True)
def floor(x: float) -> float:
    """The greatest whole float that is at most x."""
    return x // 1.0 if -INF < x < INF else x


@operation(lambda x: np.floor(x) + (x - np.floor(x) >= 0.5), jumps=True)
def round_half_up(x: float) -> float:
    below = floor(x)
    return below + 1.0 if x - below >= 0.5 else below


def _sin_adjoint(dy: float, y: float, x: float) -> float:
    return dy * cos(x)


@define("sin", real=True)
@operation(np.sin, libm="sin", derivative=_sin_adjoint)
def sin(x: float) -> float:
    """The sine of an angle in radians."""
    return math.sin(x) if -INF < x < INF else NAN


@define("cos", real=True)
@operation(np.cos, libm="cos", derivative=lambda dy, y, x: -dy * sin(x))
def cos(x: float) -> float:
    """The cosine of an angle in radians."""
    return math.cos(x) if -INF < x < INF else NAN


@define("tan", real=True)
@operation(np.tan, libm="tan", derivative=lambda dy, y, x: dy * (y * y + 1.0))
def tan(x: float) -> float:
    """The tangent of an angle in radians."""
    return math.tan(x) if -INF < x < INF else NAN


def _asin_adjoint(dy: float, y: float, x: float) -> float:
    return _unless_vertical(dy, sqrt((1.0 - x) * (1.0 + x)))


@define("asin", real=True)
@operation(np.arcsin, libm="asin", derivative=_asin_adjoint)
def asin(x: float) -> float:
    """The angle whose sine is x."""
    return math.asin(x) if -1.0 <= x <= 1.0 else NAN


@define("acos", real=True)
@operation(np.arccos, libm="acos", derivative=lambda dy, y, x: _asin_adjoint(-dy, y, x))
def acos(x: float) -> float:
    """The angle whose cosine is x."""
    return math.acos(x) if -1.0 <= x <= 1.0 else NAN


@define("atan", real=True)
@operation(np.arctan, libm="atan", derivative=lambda dy, y, x: dy / (x * x + 1.0), saturates=(0,))
def atan(x: float) -> float:
    """The angle whose tangent is x."""
    return math.atan(x)


def _atan2_adjoints(dy: float, angle: float, y: float, x: float) -> tuple[float, float]:
    radius = hypot(x, y)
    turn = _unless_vertical(dy, radius)
    return turn * _unless_vertical(x, radius), -turn * _unless_vertical(y, radius)


atan2 = operation(np.arctan2, libm="atan2", derivative=_atan2_adjoints)(math.atan2)
"""It is taken to be continuous, so give it a first operand that is not negative."""


def _sinh_adjoint(dy: float, y: float, x: float) -> float:
    return dy * cosh(x)


@define("sinh", real=True)
@operation(np.sinh, libm="sinh", derivative=_sinh_adjoint, overflows=True)
def sinh(x: float) -> float:
    """The hyperbolic sine."""
    return math.sinh(x) if abs(x) <= _LARGEST_HYPERBOLIC else x * INF


@define("cosh", real=True)
@operation(np.cosh, libm="cosh", derivative=lambda dy, y, x: dy * sinh(x), overflows=True)
def cosh(x: float) -> float:
    """The hyperbolic cosine."""
    return math.cosh(x) if abs(x) <= _LARGEST_HYPERBOLIC else abs(x) * INF


@define("tanh", real=True)
@operation(np.tanh, libm="tanh", derivative=lambda dy, y, x: dy * (1.0 - y * y), saturates=(0,))
def tanh(x: float) -> float:
    """The hyperbolic tangent."""
    return math.tanh(x)


def _erf_adjoint(dy: float, y: float, x: float) -> float:
    return dy * (2.0 / sqrt(PI) * exp(-(x * x)))


@define("erf", real=True)
@operation(partial(_special, "erf", math.erf), libm="erf", derivative=_erf_adjoint, saturates=(0,))
def erf(x: float) -> float:
    """The error function."""
    return math.erf(x)


erfc = operation(
    partial(_special, "erfc", math.erfc),
    libm="erfc",
    derivative=lambda dy, y, x: _erf_adjoint(-dy, y, x),
    saturates=(0,),
)(math.erfc)


def _hypot_adjoints(dy: float, length: float, x: float, y: float) -> tuple[float, float]:
    return _unless_vertical(dy * x, length), _unless_vertical(dy * y, length)


@operation(np.hypot, libm="hypot", derivative=_hypot_adjoints)
def hypot(x: float, y: float) -> float:
    """The distance of (x, y) from the origin."""
    return math.hypot(x, y)


def _copysign_adjoints(dy: float, signed: float, x: float, y: float) -> tuple[float, float]:
    return dy if signed == x else -dy, 0.0


@operation(np.copysign, libm="copysign", derivative=_copysign_adjoints, jumps=True)
def copysign(x: float, y: float) -> float:
    """The size of x with the sign of y."""
    return math.copysign(x, y)


def _power_of_arrays(base: Any, exponent: Any) -> Any:
    result = np.float_power(base, exponent)  # `power` takes a square root, which differs at -Inf.
    finite = np.isfinite(exponent)
    return result if finite.all() else np.where(finite | (result != 1.0), result, np.nan)


def _power_adjoints(dy: float, y: float, base: float, exponent: float) -> tuple[float, float]:
    flat = exponent == 0.0 or (base == 0.0 and exponent < 1.0)
    along_base = 0.0 if flat else exponent * power(base, exponent - 1.0)
    return dy * along_base, dy * (0.0 if base == 0.0 or abs(base) == INF else y * log(base))


@define("pow", real=True)
@operation(_power_of_arrays, derivative=_power_adjoints, overflows=True, saturates=(0,))
def power(x: float, y: float) -> float:
    """x to the power y, as a float."""
    try:
        result = math.pow(x, y)
    except OverflowError:
        result = INF
    except ValueError:
        result = INF if x == 0 else NAN
    else:
        # As in Java, 1 to an infinite or NaN power is NaN.
        return result if result != 1.0 or -INF < y < INF else NAN
    return math.copysign(result, x) if float(y) % 2 == 1 else result


def _lgamma_of_arrays(xs: Any) -> Any:
    return np.where(xs < 0, NAN, _special("gammaln", lgamma, xs))


def _two_reciprocals(x: float) -> float:
    return (2.0 * x + 1.0) / (x * (x + 1.0))


def _lgamma_adjoint(dy: float, y: float, x: float) -> float:
    """Digamma, by Stirling's series at x + 8 and the recurrence down to x."""
    steps = _two_reciprocals(x) + _two_reciprocals(x + 2.0)
    steps = steps + _two_reciprocals(x + 4.0) + _two_reciprocals(x + 6.0)
    inverse = 1.0 / (x + 8.0)
    square = inverse * inverse
    series = ((-691 / 32760 * square + 1 / 132) * square - 1 / 240) * square
    series = (((series + 1 / 252) * square - 1 / 120) * square + 1 / 12) * square
    return dy * (log(x + 8.0) - 0.5 * inverse - series - steps)


@define("log-gamma-fn", real=True)
@operation(_lgamma_of_arrays, derivative=_lgamma_adjoint, overflows=True)
def lgamma(x: float) -> float:
    """The log of the gamma function, of a positive number."""
    return math.lgamma(x) if 0 < x < 1e305 else INF if x >= 0 else NAN
