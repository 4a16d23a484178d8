"""`stdlib.numeric` in machine code.

A scalar goes to the C library, as it does under CPython. A vector would go there lane by lane, so
the functions that densities lean on are polynomials, written in line, within a few roundings.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from ...stdlib import numeric
from ...stdlib.numeric import INF, LOG_SQRT_2PI, NAN
from ...stdlib.registry import operation_of
from .registers import Operand, Value

# Adding this to a float rounds it to an integer, which then stands in the sum's low bits.
_ROUNDER = 1.5 * 2**52
_ROUNDER_BITS = 0x4338 << 48
# The first part has so few digits that its product with an exponent is exact.
_LOG_2_HIGH = round(math.log(2) * 2**32) / 2**32
_LOG_2_LOW = -4.2009150726810846e-11
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP_SERIES = [1 / math.factorial(n) for n in range(2, 13)]
_ATANH_SERIES = [2 / n for n in range(3, 21, 2)]
_STIRLING_SERIES = [1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156]


def multiply_add(x: Value, factor: Operand, term: Operand) -> Value:
    return x.code.intrinsic("fmuladd", x, factor, term)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Horner's rule on the even and the odd powers, which halves the chain of dependence."""
    square = x * x
    even, odd = (
        reduce(
            lambda total, term: multiply_add(total, square, term),
            half[-2::-1],
            x.code.constant(half[-1]),
        )
        for half in (coefficients[::2], coefficients[1::2])
    )
    return multiply_add(odd, x, even)


def _by_lane(name: str) -> Callable[..., Value]:
    def apply(*arguments: Value) -> Value:
        code = arguments[0].code
        values = code.alike(*arguments, least=float)
        result = values[0]
        for lane in range(result.width):
            answer = code.external(name, float, 1, *(value.lane(lane) for value in values))
            result = result.with_lane(lane, answer)
        return result

    return apply


def _vectorised(name: str, on_vectors: Callable[[Value], Value]) -> Callable[[Value], Value]:
    on_scalars = _by_lane(name)

    def apply(x: Value) -> Value:
        if x.width == 1:
            return on_scalars(x)
        flags, x.code.flags = x.code.flags, ""  # The roundings below are meant.
        result = on_vectors(x.to(float))
        x.code.flags = flags
        return result

    return apply


def _split_exponential(x: Value) -> tuple[Value, Value]:
    """k and p such that exp x = 2^k (1 + p)."""
    code = x.code
    x = code.select(x > 710.0, 710.0, x)
    x = code.select(x < -746.0, -746.0, x)
    rounded = multiply_add(x, 1 / math.log(2), _ROUNDER)
    twos = rounded - _ROUNDER
    rest = multiply_add(twos, -_LOG_2_LOW, multiply_add(twos, -_LOG_2_HIGH, x))
    return rounded.bits() - _ROUNDER_BITS, multiply_add(
        rest * rest, _polynomial(rest, _EXP_SERIES), rest
    )


def _scale(x: Value, twos: Value) -> Value:
    """x 2^twos, in two steps, so that results may be subnormal or overflow."""
    biased = twos + 2046
    half = biased.shift_in_zeros(1)
    return x * (half << 52).bits() * ((biased - half) << 52).bits()


def _exp(x: Value) -> Value:
    twos, excess = _split_exponential(x)
    return _scale(excess + 1.0, twos)


def _expm1(x: Value) -> Value:
    twos, excess = _split_exponential(x)
    result = x.code.select(twos.equals(0), excess, _scale(excess + 1.0, twos) - 1.0)
    return x.code.intrinsic("copysign", result, x)


def _log(x: Value) -> Value:
    select = x.code.select
    subnormal = x < 2.0**-1022
    bits = select(subnormal, x * 2.0**54, x).bits()
    # x = 2^twos m, with m within a factor of the root of 2 from 1; log m = 2 atanh ratio.
    biased = (bits + ((1023 << 52) - _SQRT_HALF_BITS)).shift_in_zeros(52)
    excess = (bits - ((biased - 1023) << 52)).bits() - 1.0
    twos = (biased + _ROUNDER_BITS).bits() - select(subnormal, _ROUNDER + 1077, _ROUNDER + 1023)
    ratio = excess / (excess + 2.0)
    square = ratio * ratio
    tail = multiply_add(square, _polynomial(square, _ATANH_SERIES), -excess)
    result = multiply_add(twos, math.log(2), multiply_add(ratio, tail, excess))
    return select(x > 0.0, select(x < INF, result, x), select(x.equals(0.0), -INF, NAN))


def _log1p(x: Value) -> Value:
    """For a scalar too this is quicker than the C library's."""
    flags, x.code.flags, x = x.code.flags, "", x.to(float)
    rounded = x + 1.0
    lost = (x - (rounded - 1.0)) / rounded
    result = _vectorised("log", _log)(rounded) + x.code.select(abs(lost) < INF, lost, 0.0)
    x.code.flags = flags
    return x.code.intrinsic("copysign", result, x)


def _tanh(x: Value) -> Value:
    shrunk = _expm1(abs(x) * -2.0)
    return x.code.intrinsic("copysign", shrunk / (shrunk + 2.0), x)


def _lgamma(x: Value) -> Value:
    """Stirling's series, after raising a small argument by eight."""
    select = x.code.select
    small = x < 8.0
    rising = reduce(lambda product, step: product * (x + float(step)), range(1, 8), x)
    large = select(small, x + 8.0, x)
    inverse = 1.0 / large
    series = multiply_add(inverse, _polynomial(inverse * inverse, _STIRLING_SERIES), LOG_SQRT_2PI)
    result = (large - 0.5) * _log(large) - large + series - _log(select(small, rising, 1.0))
    return select(x >= 1e305, INF, select(x.equals(1.0) | x.equals(2.0), 0.0, result))


def lgamma(x: Value) -> Value:
    return x.code.select(x >= 0, _vectorised("lgamma", _lgamma)(x), NAN)


def power(base: Value, exponent: Value) -> Value:
    if exponent.known in (1, 2, 3, 4):
        return reduce(Value.__mul__, [base.to(float)] * int(exponent.known or 0))
    if base.known is not None and exponent.known is not None:
        return base.code.constant(numeric.power(base.known, exponent.known))
    result = _by_lane("pow")(base, exponent)
    return base.code.select(result.differs(1.0) | (abs(exponent) < INF), result, NAN)


def least(first: Value, *others: Value) -> Value:
    return reduce(lambda best, other: first.code.select(other < best, other, best), others, first)


def greatest(first: Value, *others: Value) -> Value:
    return reduce(lambda best, other: first.code.select(other > best, other, best), others, first)


exp = _vectorised("exp", _exp)
log = _vectorised("log", _log)

_INLINE: dict[Any, Callable[..., Value]] = {
    numeric.exp: exp,
    numeric.expm1: _vectorised("expm1", _expm1),
    numeric.log: log,
    numeric.log1p: _log1p,
    numeric.tanh: _vectorised("tanh", _tanh),
    numeric.lgamma: lgamma,
    numeric.power: power,
    numeric.sqrt: lambda x: x.code.intrinsic("sqrt", x),
    numeric.floor: lambda x: x.code.intrinsic("floor", x),
    numeric.copysign: lambda x, y: x.code.intrinsic("copysign", x, y),
    **{getattr(math, name): _by_lane(name) for name in ("asin", "acos", "sinh", "cosh")},
    math.isnan: lambda x: x.differs(x),
    math.isfinite: lambda x: abs(x) < INF,
    abs: Value.__abs__,
    min: least,
    max: greatest,
    float: lambda x: x.to(float),
    int: lambda x: x.to(int),
    bool: lambda x: x.to(bool),
}


def machine_code_of(function: Any) -> Callable[..., Value] | None:
    """What emits a Python function on registers, or None if its source is to be translated."""
    if function in _INLINE:
        return _INLINE[function]
    operation = operation_of(function)
    return _by_lane(operation.libm) if operation and operation.libm else None
