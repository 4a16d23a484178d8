"""Kinds of number: converting between them, whole division and bits."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from functools import reduce

from ..errors import LambethError
from ..registry import Library
from ..values import NUMBER_TYPES, Char, Number, Ratio, Value, brief, ratio

define = Library("clojure.core")

_DECIMAL = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|NaN|Infinity)", re.ASCII)
_LONG = 1 << 64


@define("num")
def number(x: Value) -> Number:
    """A number as it is. Anything else is an error."""
    if type(x) not in NUMBER_TYPES:
        raise LambethError(f"expected a number, but got {brief(x)}")
    return x  # type: ignore[no-any-return]


def integer(x: Value) -> int:
    if type(x) is not int:
        raise LambethError(f"expected an integer, but got {brief(x)}")
    return x


def text(x: Value) -> str:
    if not isinstance(x, str):
        raise LambethError(f"expected a string, but got {brief(x)}")
    return x


@define("int", "long", "short", "byte", "bigint", "biginteger", "unchecked-int", "unchecked-long")
def as_integer(x: Value) -> int:
    """A number without its fraction, or a character's code. Integers have no limit of size."""
    if type(x) is Char:
        return ord(x.text)
    if type(x) is not bool and number(x) in (math.inf, -math.inf):
        raise LambethError(f"{brief(x)} is not near any integer")
    return int(x) if x == x else 0


@define("double", "float", "bigdec", inline=True)
def as_float(x: Value) -> float:
    """A number as a float, of which there is one kind: 64 bits."""
    return +x * 1.0  # type: ignore[no-any-return]


@define("boolean", inline=True)
def as_boolean(x: Value) -> bool:
    """False for nil and false, else true."""
    return x is not None and x is not False


@define("char")
def as_character(x: Value) -> Char:
    """The character that has a code."""
    if type(x) is not Char and not 0 <= number(x) < 0x110000:
        raise LambethError(f"{brief(x)} is not the code of a character")
    return x if type(x) is Char else Char(chr(int(x)))


def _quotient(a: Value, b: Value) -> Value:
    return a // b if type(a) is int and type(b) is int and a >= 0 and b > 0 else quot(a, b)


@define("quot", inline={2: _quotient})
def quot(a: Value, b: Value) -> Number:
    """The quotient, rounded towards zero."""
    if type(a) is float or type(b) is float:
        if not math.isfinite(times := a / b):
            raise LambethError(f"{brief(a)} over {brief(b)} has no whole quotient")
        return math.modf(times)[1] + 0.0
    return int(-(-a // b) if (+a < 0) != (+b < 0) else a // b)


def _remainder(a: Value, b: Value) -> Value:
    return a % b if type(a) is int and type(b) is int and a >= 0 and b > 0 else rem(a, b)


@define("rem", inline={2: _remainder})
def rem(a: Value, b: Value) -> Number:
    """What `quot` leaves over, which has the sign of the first number."""
    return a - quot(a, b) * b  # type: ignore[no-any-return]


@define("even?", inline=True)
def is_even(x: Value) -> bool:
    """Whether an integer is even."""
    return (x if type(x) is int else integer(x)) % 2 == 0


@define("odd?", inline=True)
def is_odd(x: Value) -> bool:
    """Whether an integer is odd."""
    return (x if type(x) is int else integer(x)) % 2 == 1


@define("numerator")
def numerator(x: Value) -> int:
    """The top of a ratio."""
    return (x if type(x) is Ratio else integer(x)).numerator


@define("denominator")
def denominator(x: Value) -> int:
    """The bottom of a ratio."""
    return (x if type(x) is Ratio else integer(x)).denominator


@define("rationalize")
def rationalize(x: Value) -> Number:
    """The exact ratio that a float's printed digits stand for."""
    return ratio(*Fraction(repr(x)).as_integer_ratio()) if type(x) is float else number(x)


@define("parse-long")
def parse_long(digits: Value) -> Value:
    """The integer that a string spells, or nil."""
    return int(digits) if re.fullmatch(r"[-+]?\d+", text(digits)) else None


@define("parse-double")
def parse_double(digits: Value) -> Value:
    """The float that a string spells, or nil."""
    return float(digits) if _DECIMAL.fullmatch(text(digits).strip()) else None


@define("parse-boolean")
def parse_boolean(word: Value) -> Value:
    """True or false for the string of that word, else nil."""
    return {"true": True, "false": False}.get(text(word))


def _bit_op(name: str, operation: Callable[[int, int], int], doc: str) -> None:
    def combine(x: Value, y: Value, *more: Value) -> int:
        return reduce(operation, map(integer, more), operation(integer(x), integer(y)))

    combine.__doc__ = doc
    define(name)(combine)


def _wrap_to_long(x: int) -> int:
    return (x + _LONG // 2) % _LONG - _LONG // 2


def _define_unchecked(name: str, operation: Callable[[Value, Value], Value]) -> None:
    def combine(x: Value, y: Value) -> Value:
        result = operation(number(x), number(y))
        return _wrap_to_long(result) if type(result) is int else result

    combine.__doc__ = "Arithmetic in which an integer wraps round at 64 bits."
    define(f"unchecked-{name}")(combine)


_define_unchecked("add", operator.add)
_define_unchecked("subtract", operator.sub)
_define_unchecked("multiply", operator.mul)
_bit_op("bit-and", operator.and_, "The bits that are set in all the integers.")
_bit_op("bit-or", operator.or_, "The bits that are set in any of the integers.")
_bit_op("bit-xor", operator.xor, "The bits that are set in an odd number of the integers.")
_bit_op("bit-and-not", lambda x, y: x & ~y, "The bits of the first that are set in no other.")
_bit_op("bit-shift-left", lambda x, n: _wrap_to_long(x << (n & 63)), "x shifted left, in 64 bits.")
_bit_op("bit-shift-right", lambda x, n: x >> (n & 63), "x shifted right, keeping its sign.")
_bit_op(
    "unsigned-bit-shift-right",
    lambda x, n: _wrap_to_long(x % _LONG >> (n & 63)),
    "x shifted right, in 64 bits, with zeros coming in.",
)
_bit_op("bit-set", lambda x, n: x | 1 << (n & 63), "x with bit n set.")
_bit_op("bit-clear", lambda x, n: x & ~(1 << (n & 63)), "x with bit n cleared.")
_bit_op("bit-flip", lambda x, n: x ^ 1 << (n & 63), "x with bit n flipped.")


@define("bit-not")
def bit_not(x: Value) -> int:
    """An integer with every bit flipped."""
    return ~integer(x)


@define("bit-test")
def bit_test(x: Value, n: Value) -> bool:
    """Whether bit n of an integer is set."""
    return bool(integer(x) >> integer(n) & 1)
