"""The log of a sum of exponentials, without overflow."""

from __future__ import annotations

from functools import reduce

import numpy as np

from .numeric import INF, define, exp, log1p
from .registry import operation


def _adjoints(dy: float, total: float, x: float, y: float) -> tuple[float, float]:
    """Each term's share of the sum, from the exponential that the sum itself uses."""
    ratio = exp(0.0 if x == y else -abs(x - y))
    larger = dy / (1.0 + ratio)
    return (larger, larger * ratio) if x > y else (larger * ratio, larger)


@operation(np.logaddexp, derivative=_adjoints, saturates=(0, 1))
def logaddexp(x: float, y: float) -> float:
    """log (exp x + exp y). Equal infinities have no difference, so a tie is treated apart."""
    return (x if x > y else y) + log1p(exp(0.0 if x == y else -abs(x - y)))


@define("log-sum-exp", real=True, inline={2: logaddexp}, associative=True)
def log_sum_exp(*xs: float) -> float:
    """log (exp x + exp y + ...) of any number of values, without overflow."""
    return reduce(logaddexp, xs) * 1.0 if xs else -INF
