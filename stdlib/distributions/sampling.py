"""What the scalar families share. All of it keeps to the subset that `Scalar` describes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import Unsupported
from ..numeric import INF, PI, TINY, exp, floor, log, log1p, sqrt, tan
from ..random import Source
from ..registry import operation
from .log_densities import poisson_density, split_density

HUGE = 1.7976931348623157e308
"""The largest float."""
ALMOST_ONE = 1.0 - 2.0**-53


def whole(x: float) -> bool:
    """Whether x is an integer, as 2 and 2.0 are and true is not."""
    return x is not True and x is not False and -INF < x < INF and floor(x) == x


def times_log(factor: float, x: float) -> float:
    """factor * log x, where 0 * log 0 is 0."""
    return 0.0 if factor == 0 and x == 0 else factor * log(x)


def times_log_complement(factor: float, x: float) -> float:
    """factor * log (1 - x), where 0 * log 0 is 0."""
    return 0.0 if factor == 0 and x == 1 else factor * log1p(-x)


def softplus(x: float) -> float:
    """log (1 + exp x)."""
    return (x if x > 0 else 0.0) + log1p(exp(-x if x > 0 else x))


def _logistic_of_arrays(x: Any) -> Any:
    small = np.exp(-abs(x))
    return np.where(x > 0, 1.0 - small / (1.0 + small), small / (1.0 + small))


def _logistic_adjoint(dy: float, y: float, x: float) -> float:
    """dy y (1 - y), without the cancellation where y is nearly 1."""
    small = exp(-x if x > 0 else x)
    return dy * (small / (1.0 + small)) / (1.0 + small)


@operation(_logistic_of_arrays, derivative=_logistic_adjoint, saturates=(0,))
def logistic(x: float) -> float:
    small = exp(-x if x > 0 else x)
    return 1.0 - small / (1.0 + small) if x > 0 else small / (1.0 + small)


def representable(x: float) -> float:
    """A positive draw that underflowed or overflowed, as the nearest positive finite float."""
    return TINY if x < TINY else HUGE if x > HUGE else x


def refuse_improper() -> float:
    """The one exception to the subset: a translator must look at `proper` first."""
    raise Unsupported("an improper prior cannot be sampled; give a proper one, or use :nuts")


def draw_cauchy(source: Source) -> float:
    return tan(PI * (source.uniform() - 0.5))


def draw_large_gamma(source: Source, shape: float) -> float:
    """For a shape of at least 1 (Marsaglia and Tsang, "A Simple Method for Gamma Variables")."""
    centre = shape - 1.0 / 3.0
    spread = 1.0 / sqrt(9.0 * centre)
    while True:
        z = source.normal()
        root = 1.0 + spread * z
        if root > 0.0:
            cube = root * root * root
            square = z * z
            u = source.uniform()
            if u < 1.0 - 0.0331 * square * square:
                return centre * cube
            if log(u) < 0.5 * square + centre * (1.0 - cube + log(cube)):
                return centre * cube


def draw_log_gamma(source: Source, shape: float) -> float:
    """The log of a gamma draw of rate 1, which a tiny shape does not make underflow."""
    if shape >= 1.0:
        return log(draw_large_gamma(source, shape))
    return log(draw_large_gamma(source, shape + 1.0)) + log(source.uniform()) / shape


def draw_gamma(source: Source, shape: float, rate: float) -> float:
    if shape >= 1.0:
        return representable(draw_large_gamma(source, shape) / rate)
    return representable(exp(draw_log_gamma(source, shape) - log(rate)))


def draw_beta(source: Source, alpha: float, beta: float) -> float:
    """The first one's share of two gamma draws. It may be exactly 0 or 1."""
    odds = draw_log_gamma(source, alpha) - draw_log_gamma(source, beta)
    if odds != odds:  # The shapes are so small that both logs have overflowed.
        return 1.0 if source.uniform() < alpha / (alpha + beta) else 0.0
    return logistic(odds)


def floored_precision(precision: float) -> float:
    """Below this floor the square of a t draw, which its density needs, would overflow."""
    return precision if precision > 1e-290 else 1e-290


def draw_student(source: Source, nu: float) -> float:
    return source.normal() / sqrt(floored_precision(draw_gamma(source, 0.5 * nu, 0.5 * nu)))


def draw_poisson(source: Source, rate: float) -> int:
    """By inversion, or for a large rate by Hörmann's transformed rejection (PTRS, 1993)."""
    if rate < 10.0:
        mass = exp(-rate)
        left = source.uniform() - mass
        k = 0.0
        while left > 0.0 and mass > 0.0:
            k = k + 1.0
            mass = mass * rate / k
            left = left - mass
        return int(k)
    b = 0.931 + 2.53 * sqrt(rate)
    a = 0.02483 * b - 0.059
    while True:
        u = source.uniform() - 0.5
        v = source.uniform()
        margin = 0.5 - abs(u)
        k = floor((2.0 * a / margin + b) * u + rate + 0.43)
        if margin >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2.0):
            return int(k)
        hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)
        if k >= 0.0 and log(v * hat) <= poisson_density(k, rate):
            return int(k)


def draw_rare_binomial(source: Source, n: float, p: float) -> int:
    """For p up to 1/2: by inversion, or by Hörmann's transformed rejection (BTRS, 1993)."""
    odds = p / (1.0 - p)
    if n * p < 10.0:
        mass = exp(n * log1p(-p))
        left = source.uniform() - mass
        k = 0.0
        while left > 0.0 and mass > 0.0 and k < n:
            k = k + 1.0
            mass = mass * odds * (n - k + 1.0) / k
            left = left - mass
        return int(k)
    sd = sqrt(n * p * (1.0 - p))
    b = 1.15 + 2.53 * sd
    a = 0.0248 * b + 0.01 * p - 0.0873
    mode = floor((n + 1.0) * p)
    while True:
        u = source.uniform() - 0.5
        v = source.uniform()
        margin = 0.5 - abs(u)
        k = floor((2.0 * a / margin + b) * u + n * p + 0.5)
        if 0.0 <= k <= n:
            if margin >= 0.07 and v <= 0.92 - 4.2 / b:
                return int(k)
            hat = (2.83 + 5.1 / b) * sd / (a / (margin * margin) + b)
            peak = split_density(mode, n - mode, p, 1.0 - p)
            if log(v * hat) <= split_density(k, n - k, p, 1.0 - p) - peak:
                return int(k)


def draw_binomial(source: Source, n: float, p: float) -> int:
    if p > 0.5:
        return int(n) - draw_rare_binomial(source, n, 1.0 - p)
    return draw_rare_binomial(source, n, p)
