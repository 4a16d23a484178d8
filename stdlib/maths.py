"""The real functions of anglican.runtime that are built from the operations of `numeric`."""

from __future__ import annotations

import math

from . import numeric
from .distributions.base import define, special
from .distributions.sampling import logistic
from .errors import LambethError
from .log_sum_exp import log_sum_exp as log_sum_exp
from .numeric import INF
from .values import Value, brief

define.constant("PI", math.pi, "The ratio of a circle's circumference to its diameter.")


@define("abs", inline=True)
def absolute(x: Value) -> Value:
    """The size of a number."""
    return abs(x)


@define("ceil", real=True)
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


@define("rint", real=True)
def rint(x: Value) -> float:
    """The nearest whole float. Halves round to the even one."""
    below = numeric.floor(x)
    excess = x - below
    if excess > 0.5 or (excess == 0.5 and numeric.floor(0.5 * below) != 0.5 * below):
        return -numeric.floor(-x)
    return below


@define("signum", real=True)
def signum(x: Value) -> float:
    """-1.0, 0.0 or 1.0, as x is negative, zero or positive."""
    return 1.0 if x > 0 else -1.0 if x < 0 else x * 1.0


@define("cbrt", real=True)
def cbrt(x: Value) -> float:
    """The cube root."""
    root = numeric.cbrt(x)
    if root == 0.0 or abs(root) == INF:
        return root
    # The C library misses some exact cubes, which one step of Newton's method finds.
    return root + (x / (root * root) - root) / 3.0  # type: ignore[no-any-return]


@define("digamma")
def digamma(x: Value) -> float:
    """The derivative of log-gamma-fn."""
    return float(special().digamma(float(x)))


@define("logit", real=True)
def logit(x: Value) -> float:
    """The log odds of a probability."""
    return numeric.log(x) - numeric.log1p(-x)


@define("inv-logit", real=True)
def inv_logit(x: Value) -> float:
    """The probability that has log odds x."""
    return logistic(x)


@define("finite?", real=True)
def is_finite(x: Value) -> bool:
    """Whether a number is neither infinite nor NaN."""
    return -INF < x < INF  # type: ignore[no-any-return]


@define("log-mv-gamma-fn")
def log_mv_gamma_fn(p: int, a: float) -> float:
    """The log of the multivariate gamma function of dimension p, at a."""
    return 0.25 * p * (p - 1) * numeric.LOG_PI + sum(numeric.lgamma(a - 0.5 * k) for k in range(p))
