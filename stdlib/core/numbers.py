"""Arithmetic and comparison.

Python would add or compare two strings, so `+x` is written wherever that could happen: it raises
an error for anything but a number, and the compiler drops it where it knows that it has one.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from itertools import pairwise, starmap

import numpy as np

from ..registry import Library
from ..values import NUMBER_TYPES, Number, Value, equal, ratio
from .conversions import rem

define = Library("clojure.core")
_ABSENT = object()


def _add(a: Number, b: Number) -> Value:
    return a + +b


@define("+", "+'", inline={2: _add}, associative=True)
def add(a: Value = 0, b: Value = _ABSENT, *more: Value) -> Number:
    """The sum of any number of numbers."""
    if b is _ABSENT:
        return +a  # type: ignore[no-any-return]
    return reduce(_add, more, a + +b) if more else a + +b  # type: ignore[no-any-return]


def _negate(a: Number) -> Value:
    return -a


def _subtract(a: Number, b: Number) -> Value:
    return a - b


@define("-", "-'", inline={1: _negate, 2: _subtract}, associative=True)
def subtract(a: Value, *more: Value) -> Number:
    """The first number less the others, or the negative of a single one."""
    return reduce(operator.sub, more, a) if more else -a  # type: ignore[no-any-return]


def _multiply(a: Number, b: Number) -> Value:
    return +a * +b


@define("*", "*'", inline={2: _multiply}, associative=True)
def multiply(a: Value = 1, b: Value = 1, *more: Value) -> Number:
    """The product of any number of numbers."""
    return reduce(_multiply, more, +a * +b) if more else +a * +b  # type: ignore[no-any-return]


def _divide(a: Value, b: Value) -> Value:
    return a / b if (type(a) is float or type(b) is float) and b != 0 else _divide_with_care(a, b)


def _divide_with_care(a: Value, b: Value) -> Value:
    if isinstance(a, int) and isinstance(b, int):
        return ratio(a, b)
    if (type(a) is float or type(b) is float) and b == 0:
        return math.nan if +a == 0 else math.copysign(1, b) * a * math.inf
    return a / b


@define("/", inline={2: _divide}, associative=True)
def divide(a: Value, *more: Value) -> Number:
    """The first number over the others, or one over a single one. Integers give a ratio."""
    return reduce(_divide, more, a) if more else _divide(1, a)  # type: ignore[no-any-return]


@define("inc", "inc'", "unchecked-inc", inline=True)
def inc(x: int | float) -> Number:
    """One more than a number."""
    return x + 1


@define("dec", "dec'", "unchecked-dec", inline=True)
def dec(x: int | float) -> Number:
    """One less than a number."""
    return x - 1


def _modulus(a: Value, b: Value) -> Value:
    return a % b if type(a) is int and type(b) is int else mod(a, b)


@define("mod", inline={2: _modulus})
def mod(a: Value, b: Value) -> Number:
    """The remainder of a division rounded down, which has the divisor's sign."""
    if type(a) is not float and type(b) is not float:
        return +a % b  # type: ignore[no-any-return]
    rest = rem(a, b)
    return rest if rest == 0 or (a > 0) == (b > 0) else rest + b


def _larger(a: Number, b: Number) -> Value:
    return a if a > +b or a != a else b


def _smaller(a: Number, b: Number) -> Value:
    return a if a < +b or a != a else b


@define("max", inline={2: _larger}, associative=True)
def maximum(x: Number, *more: Number) -> Number:
    """The greatest of some numbers."""
    return reduce(_larger, more, x)


@define("min", inline={2: _smaller}, associative=True)
def minimum(x: Number, *more: Number) -> Number:
    """The least of some numbers."""
    return reduce(_smaller, more, x)


def _less(a: Number, b: Number) -> bool:
    return a < +b


def _at_most(a: Number, b: Number) -> bool:
    return a <= +b


def _greater(a: Number, b: Number) -> bool:
    return a > +b


def _at_least(a: Number, b: Number) -> bool:
    return a >= +b


def _same_number(a: Number, b: Number) -> bool:
    return +a == +b


def _same(a: object, b: object) -> bool:
    return a == b if type(a) is type(b) and type(b) is not np.ndarray else equal(a, b)


def _comparison(name: str, holds: Callable[..., bool], doc: str) -> None:
    def compare(x: Value, *more: Value) -> bool:
        return holds(x, more[0]) if len(more) == 1 else all(starmap(holds, pairwise((x, *more))))

    compare.__doc__ = doc
    define(name, inline={2: holds})(compare)


_comparison("<", _less, "Whether the numbers increase.")
_comparison("<=", _at_most, "Whether the numbers never decrease.")
_comparison(">", _greater, "Whether the numbers decrease.")
_comparison(">=", _at_least, "Whether the numbers never increase.")
_comparison("==", _same_number, "Whether the numbers are equal, whatever their types.")
_comparison("=", _same, "Whether the values are equal. 1 is not 1.0; a list may equal a vector.")


def _different(a: object, b: object) -> bool:
    return a != b if type(a) is type(b) and type(b) is not np.ndarray else not equal(a, b)


@define("not=", inline={2: _different})
def not_equal(x: Value, *more: Value) -> bool:
    """Whether the values are not all equal."""
    for other in more:  # noqa: SIM110 (a generator would take three times as long)
        if not equal(x, other):
            return True
    return False


@define("not", inline=True)
def negation(x: Value) -> bool:
    """True for nil and false, else false."""
    return x is None or x is False


@define("nil?", inline=True)
def is_nil(x: Value) -> bool:
    """Whether it is nil."""
    return x is None


@define("number?", inline=True)
def is_number(x: Value) -> bool:
    """Whether it is an integer, a ratio or a float."""
    return type(x) in NUMBER_TYPES


@define("zero?", inline=True)
def is_zero(x: Number) -> bool:
    """Whether a number is zero."""
    return +x == 0


@define("pos?", inline=True)
def is_positive(x: Number) -> bool:
    """Whether a number is above zero."""
    return x > 0


@define("neg?", inline=True)
def is_negative(x: Number) -> bool:
    """Whether a number is below zero."""
    return x < 0
