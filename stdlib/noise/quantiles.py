"""The methods of NumPy's generator as rising functions of a standard normal.

Each function takes either Python's numbers or arrays of one shape.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from operator import pos
from typing import Any, NamedTuple

import numpy as np

from ..distributions.base import special
from ..numeric import INF

_BELOW_ONE = 1 - 2.0**-53
_LARGEST_COUNT, _LARGEST_MEAN = 1e9, 1e6
"""Of a binomial and a Poisson. Beyond these, SciPy's cdfs lose digits in the tails."""
_LARGEST_RANGE = 2**24
"""A whole number from a wider range is likely to be a seed, for which there is no small change."""
_SMALL_MEAN = 12


class GeneratorMethod(NamedTuple):
    bind: Callable[..., tuple[Any, ...]]
    """Takes NumPy's arguments, and gives the size and then the parameters."""
    valid: Callable[..., Any]
    """Other parameters are left to NumPy, which draws or raises its own error."""
    quantile: Callable[..., Any]
    scipy: Callable[..., tuple[Any, ...]]
    """The name and the arguments of the same distribution in `scipy.stats`."""
    kind: type = float


def _uniform(z: Any) -> Any:
    if type(z) is float:
        return 0.5 * math.erfc(-0.7071067811865476 * z) if z < 8.0 else _BELOW_ONE
    return np.minimum(special().ndtr(z), _BELOW_ONE)


def _exponential(z: Any) -> Any:
    if type(z) is float:
        return -math.log(_uniform(-z)) if z > 0.0 else -math.log1p(-_uniform(z))
    return -special().log_ndtr(-z)


def _gamma(z: Any, shape: Any) -> Any:
    return special().gammaincinv(shape, _uniform(z))


def _count(z: Any, mean: Any, sd: Any, lean: Any, most: Any, cdf: Callable[[Any], Any]) -> Any:
    """The least count whose cdf reaches that of z, searched for from Cornish and Fisher's guess.
    `lean` is the skewness times the sd."""
    guess = mean + sd * z + lean * (z * z - 1) / 6 + 0.5
    # The later terms of that series are well within this margin, so the cdf is seldom needed.
    if type(z) is float and sd > 3 and (0.5 - abs(guess % 1 - 0.5)) * sd > 0.2 + 0.2 * abs(z) ** 3:
        return int(guess)
    u = _uniform(z)
    if type(z) is float:
        k = int(min(max(guess, 0), most))
        while k > 0 and cdf(k - 1) >= u:
            k -= 1
        while k < most and cdf(k) < u:
            k += 1
        return k
    k = np.clip(guess, 0, most).astype(np.int64)
    while (is_high := (k > 0) & (cdf(np.maximum(k - 1, 0)) >= u)).any():
        k = k - is_high
    while (is_low := (k < most) & (cdf(k) < u)).any():
        k = k + is_low
    return k


def _poisson(z: Any, mean: Any) -> Any:
    if type(z) is float and mean < _SMALL_MEAN and z < 5.0:
        k, mass, left = 0, math.exp(-mean), _uniform(z)
        while (left := left - mass) > 0.0:
            k += 1
            mass *= mean / k
        return k
    return _count(z, mean, mean**0.5, 1, INF, lambda k: special().pdtr(k, mean))


def _binomial(z: Any, n: Any, p: Any) -> Any:
    if type(z) is float and n * p < _SMALL_MEAN and p < 0.9 and z < 5.0:
        k, mass, left, odds = 0, math.exp(n * math.log1p(-p)), _uniform(z), p / (1 - p)
        while (left := left - mass) > 0.0 and k < n:
            mass *= odds * (n - k) / (k + 1)
            k += 1
        return k
    sd, above = (n * p * (1 - p)) ** 0.5, special().betainc
    return _count(z, n * p, sd, 1 - 2 * p, n, lambda k: 1 - above(k + 1.0, n - k + 0.0, p))


def _geometric(z: Any, p: Any) -> Any:
    return np.floor(_exponential(z) / -np.log1p(-p)) + 1


def _bind_integers(
    low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: bool = False
) -> tuple[Any, ...]:
    if dtype is not np.int64:
        raise TypeError
    low, high = (0, low) if high is None else (low, high)
    return size, low, np.add(high, 1, dtype=float) if endpoint else high


def _is_range(low: Any, high: Any) -> Any:
    is_small = (abs(low) < 2**50) & (high <= low + float(_LARGEST_RANGE))
    return is_small & (low < high) & (low % 1 == 0) & (high % 1 == 0)


def _positive(one: Any, other: Any = 1) -> Any:
    return (one > 0) & (one < INF) & (other > 0) & (other < INF)


def _standard(quantile: Callable[[Any], Any], name: str) -> GeneratorMethod:
    return GeneratorMethod(lambda size=None: (size,), lambda: True, quantile, lambda: (name,))


def _located(quantile: Callable[[Any], Any], name: str) -> GeneratorMethod:
    return GeneratorMethod(
        lambda loc=0.0, scale=1.0, size=None: (size, loc, scale),
        lambda loc, scale: scale >= 0,
        lambda z, loc, scale: loc + scale * quantile(z),
        lambda loc, scale: (name, loc, scale),
    )


def _scaled(quantile: Callable[[Any], Any], name: str) -> GeneratorMethod:
    return GeneratorMethod(
        lambda scale=1.0, size=None: (size, scale),
        lambda scale: scale >= 0,
        lambda z, scale: scale * quantile(z),
        lambda scale: (name, 0, scale),
    )


def _shaped(bind: Callable[..., Any], quantile: Callable[..., Any], name: str) -> GeneratorMethod:
    return GeneratorMethod(bind, _positive, quantile, lambda *shapes: (name, *shapes))


# fmt: off
METHODS = {
    "random": _standard(_uniform, "uniform"),
    "standard_normal": _standard(pos, "norm"),
    "standard_exponential": _standard(_exponential, "expon"),
    "standard_cauchy": _standard(lambda z: np.tan(np.pi * (_uniform(z) - 0.5)), "cauchy"),
    "normal": _located(pos, "norm"),
    "laplace": _located(lambda z: np.copysign(_exponential(abs(z)) - math.log(2), z), "laplace"),
    "logistic": _located(lambda z: _exponential(z) - _exponential(-z), "logistic"),
    "gumbel": _located(lambda z: -np.log(_exponential(-z)), "gumbel_r"),
    "exponential": _scaled(_exponential, "expon"),
    "rayleigh": _scaled(lambda z: (2 * _exponential(z)) ** 0.5, "rayleigh"),
    "standard_gamma": _shaped(lambda shape, size=None: (size, shape), _gamma, "gamma"),
    "chisquare": _shaped(lambda df, size=None: (size, df),
                         lambda z, df: 2 * _gamma(z, df / 2), "chi2"),
    "standard_t": _shaped(lambda df, size=None: (size, df),
                          lambda z, df: special().stdtrit(df, _uniform(z)), "t"),
    "weibull": _shaped(lambda a, size=None: (size, a),
                       lambda z, a: np.power(_exponential(z), 1 / a), "weibull_min"),
    "pareto": _shaped(lambda a, size=None: (size, a),
                      lambda z, a: np.expm1(_exponential(z) / a), "lomax"),
    "beta": _shaped(lambda a, b, size=None: (size, a, b),
                    lambda z, a, b: special().betaincinv(a, b, _uniform(z)), "beta"),
    "gamma": GeneratorMethod(
        lambda shape, scale=1.0, size=None: (size, shape, scale), _positive,
        lambda z, shape, scale: scale * _gamma(z, shape),
        lambda shape, scale: ("gamma", shape, 0, scale)),
    "uniform": GeneratorMethod(
        lambda low=0.0, high=1.0, size=None: (size, low, high),
        lambda low, high: (low <= high) & (high < low + 1e300),
        lambda z, low, high: low + (high - 1.0 * low) * _uniform(z),
        lambda low, high: ("uniform", low, high - low)),
    "lognormal": GeneratorMethod(
        lambda mean=0.0, sigma=1.0, size=None: (size, mean, sigma),
        lambda mean, sigma: (sigma >= 0) & (mean + 10.0 * sigma < 700),
        lambda z, mean, sigma: np.exp(mean + sigma * z),
        lambda mean, sigma: ("lognorm", sigma, 0, np.exp(mean))),
    "poisson": GeneratorMethod(
        lambda lam=1.0, size=None: (size, lam),
        lambda lam: (lam >= 0) & (lam < _LARGEST_MEAN), _poisson,
        lambda lam: ("poisson", lam), int),
    "binomial": GeneratorMethod(
        lambda n, p, size=None: (size, n, p),
        lambda n, p: (n >= 0) & (n < _LARGEST_COUNT) & (n % 1 == 0)
        & (p >= 0) & (p <= 1), _binomial, lambda n, p: ("binom", n, p), int),
    "geometric": GeneratorMethod(
        lambda p, size=None: (size, p), lambda p: (p > 1e-12) & (p < 1),
        _geometric, lambda p: ("geom", p), int),
    "integers": GeneratorMethod(
        _bind_integers, _is_range,
        lambda z, low, high: low + (high - 1.0 * low) * _uniform(z) // 1,
        lambda low, high: ("randint", low, high), np.int64),
}
# fmt: on
