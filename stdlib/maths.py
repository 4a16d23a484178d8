"""The real functions of anglican.runtime. As in Java, they give NaN or an infinity at a fault."""

from __future__ import annotations

import math

from . import numeric
from .distributions.base import define, special
from .distributions.multivariate import log_multivariate_gamma
from .distributions.sampling import logistic
from .errors import LambethError
from .numeric import INF
from .values import Value, brief

define.constant("PI", math.pi, "The ratio of a circle's circumference to its diameter.")


@define("abs", inline=True)
def absolute(x: Value) -> Value:
    """The size of a number."""
    return abs(x)


@define("floor", inline=True)
def floor(x: Value) -> float:
    """The greatest whole float that is at most x."""
    return numeric.floor(x)


@define("ceil", inline=True)
def ceil(x: Value) -> float:
    """The least whole float that is at least x."""
    return -numeric.floor(-(x * 1.0))


@define("round")
def rounded(x: Value) -> int:
    """The nearest integer. Halves round up, so (round -2.5) is -2."""
    if not -INF < x < INF:
        raise LambethError(f"{brief(x)} has no nearest integer")
    below: int = math.floor(x)
    return below + 1 if x - below >= 0.5 else below


@define("rint", inline=True)
def rint(x: Value) -> float:
    """The nearest whole float. Halves round to the even one."""
    below = numeric.floor(x)
    excess = x - below
    if excess > 0.5 or (excess == 0.5 and numeric.floor(0.5 * below) != 0.5 * below):
        return -numeric.floor(-x)
    return below


@define("signum", inline=True)
def signum(x: Value) -> float:
    """-1.0, 0.0 or 1.0, as x is negative, zero or positive."""
    return 1.0 if x > 0 else -1.0 if x < 0 else x * 1.0


@define("sin", inline=True)
def sin(x: Value) -> float:
    """The sine of an angle in radians."""
    return numeric.sin(x)


@define("cos", inline=True)
def cos(x: Value) -> float:
    """The cosine of an angle in radians."""
    return numeric.cos(x)


@define("tan", inline=True)
def tan(x: Value) -> float:
    """The tangent of an angle in radians."""
    return numeric.tan(x)


@define("asin", inline=True)
def asin(x: Value) -> float:
    """The angle whose sine is x."""
    return numeric.asin(x)


@define("acos", inline=True)
def acos(x: Value) -> float:
    """The angle whose cosine is x."""
    return numeric.acos(x)


@define("atan", inline=True)
def atan(x: Value) -> float:
    """The angle whose tangent is x."""
    return numeric.atan(x)


@define("sinh", inline=True)
def sinh(x: Value) -> float:
    """The hyperbolic sine."""
    return numeric.sinh(x)


@define("cosh", inline=True)
def cosh(x: Value) -> float:
    """The hyperbolic cosine."""
    return numeric.cosh(x)


@define("tanh", inline=True)
def tanh(x: Value) -> float:
    """The hyperbolic tangent."""
    return numeric.tanh(x)


@define("log", inline=True)
def log(x: Value) -> float:
    """The natural logarithm: -Inf at 0 and NaN below."""
    return numeric.log(x)


@define("log1p", inline=True)
def log1p(x: Value) -> float:
    """log (1 + x), precise for small x."""
    return numeric.log1p(x)


@define("exp", inline=True)
def exp(x: Value) -> float:
    """e to the power x."""
    return numeric.exp(x)


@define("expm1", inline=True)
def expm1(x: Value) -> float:
    """exp x - 1, precise for small x."""
    return numeric.expm1(x)


@define("sqrt", inline=True)
def sqrt(x: Value) -> float:
    """The square root: NaN below 0."""
    return numeric.sqrt(x)


@define("cbrt", inline=True)
def cbrt(x: Value) -> float:
    """The cube root."""
    root = numeric.cbrt(x)
    if root == 0.0 or abs(root) == INF:
        return root
    # The C library misses some exact cubes, which one step of Newton's method finds.
    return root + (x / (root * root) - root) / 3.0  # type: ignore[no-any-return]


@define("erf", inline=True)
def erf(x: Value) -> float:
    """The error function."""
    return numeric.erf(x)


@define("log-gamma-fn", inline=True)
def log_gamma_fn(x: Value) -> float:
    """The log of the gamma function, of a positive number."""
    return numeric.lgamma(x)


@define("digamma")
def digamma(x: Value) -> float:
    """The derivative of log-gamma-fn."""
    return float(special().digamma(float(x)))


@define("logit", inline=True)
def logit(x: Value) -> float:
    """The log odds of a probability."""
    return numeric.log(x) - numeric.log1p(-x)


@define("inv-logit", inline=True)
def inv_logit(x: Value) -> float:
    """The probability that has log odds x."""
    return logistic(x)


@define("pow", inline=True)
def raised(x: Value, y: Value) -> float:
    """x to the power y, as a float."""
    return numeric.power(x, y)


@define("finite?", inline=True)
def is_finite(x: Value) -> bool:
    """Whether a number is neither infinite nor NaN."""
    return -INF < x < INF  # type: ignore[no-any-return]


@define("log-sum-exp", inline=True)
def log_sum_exp(x: Value, y: Value) -> float:
    """log (exp x + exp y), without overflow."""
    top = x if x > y else y
    if x == y:
        return top + numeric.LOG_2  # type: ignore[no-any-return]
    return top + numeric.log1p(numeric.exp(-abs(x - y)))  # type: ignore[no-any-return]


@define("log-mv-gamma-fn")
def log_mv_gamma_fn(p: Value, a: Value) -> float:
    """The log of the multivariate gamma function of dimension p, at a."""
    return log_multivariate_gamma(p, a)
