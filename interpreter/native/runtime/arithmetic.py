"""Arithmetic and comparison. What would not fit 50 bits, or is not a number, goes to Python."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from ....stdlib import maths
from ....stdlib.core import conversions, numbers
from ....stdlib.distributions import logit_families
from ....stdlib.numeric import NAN, floor
from ....stdlib.values import NUMBER_TYPES
from ..linkage import in_python, new_record, rare_routine, routine
from ..primitive_table import Held, NativeForm, add_form, builtin, native
from ..words import (
    DENOMINATOR,
    FALSE,
    LARGEST_INT,
    NUMERATOR,
    OBJECT,
    RATIO,
    TRUE,
    ZERO,
    Word,
    at,
    below,
    box_float,
    choose,
    inline,
    is_float,
    is_int,
    is_number,
    items_of,
    kind_of,
    named,
    to_float,
    unbox_float,
)

_SMALL = 1 << 24
"""Fractions whose parts are smaller can be cross-multiplied and added within a word."""


@rare_routine
def ratio_or_nan(machine: int, x: Word) -> float:
    if kind_of(x) == OBJECT:
        return unbox_float(in_python(machine, _large_number_or_nan, x))
    return at(x)[NUMERATOR] / at(x)[DENOMINATOR] if kind_of(x) == RATIO else NAN


def _large_number_or_nan(x: Any) -> float:
    return float(x) if type(x) in NUMBER_TYPES and 1e-300 < abs(x) < 1e300 else NAN


@rare_routine
def unusual_float(machine: int, x: Word) -> float:
    """The float of a word that fails `is_number`, or a fault."""
    if kind_of(x) == RATIO:
        return ratio_or_nan(machine, x)
    return unbox_float(in_python(machine, "as_float", x))


def _is_fraction(x: Word) -> bool:
    if is_int(x):
        return abs(x - ZERO) < _SMALL
    return kind_of(x) == RATIO and max(abs(at(x)[NUMERATOR]), at(x)[DENOMINATOR]) < _SMALL


def _parts(x: Word) -> tuple[int, int]:
    return (x - ZERO, 1) if is_int(x) else (at(x)[NUMERATOR], at(x)[DENOMINATOR])


def _real(machine: int, x: Word) -> float:
    return to_float(x) if is_number(x) else ratio_or_nan(machine, x)


def _meet_as_floats(a: Word, b: Word) -> bool:
    return (is_float(a) & (is_number(b) | (kind_of(b) == RATIO))) | (
        is_float(b) & (is_number(a) | (kind_of(a) == RATIO))
    )


@routine
def exact_quotient(machine: int, top: int, bottom: int) -> Word:
    divisor, left = abs(bottom), abs(top)
    while left != 0:
        divisor, left = left, divisor % left
    divisor = -divisor if bottom < 0 else divisor
    if divisor == bottom:
        return top // divisor + ZERO
    return new_record(machine, RATIO, 2, top // divisor, bottom // divisor)


def _any_float(operands: Sequence[Held]) -> bool:
    return Held.FLOAT in operands


def _all_numbers(operands: Sequence[Held]) -> bool:
    return all(each in (Held.FLOAT, Held.INT) for each in operands)


def _all_floats(operands: Sequence[Held]) -> bool:
    return all(each is Held.FLOAT for each in operands)


def _on_floats(
    primitive: Any, write: Any, count: int, result: Held, when: Any = _any_float
) -> None:
    form = NativeForm(write, (Held.FLOAT,) * count, result, when, takes_machine=False)
    add_form(primitive, form)


def fold_by(primitive: Any, combine: Callable[[int, Word, Word], Word]) -> None:
    """Give an associative primitive its form for many arguments."""
    function = named(primitive)

    @native(primitive, packed=True)
    @routine
    def fold(machine: int, arguments: Word) -> Word:
        operands = items_of(arguments)
        if len(operands) == 1 and is_number(operands[0]) and keeps_one:
            return operands[0]
        if len(operands) < 2:
            return in_python(machine, "apply", function, arguments)
        total = operands[0]
        for operand in operands[1:]:
            total = combine(machine, total, operand)
        return total

    keeps_one = primitive in (numbers.add, numbers.multiply, numbers.maximum, numbers.minimum)


def _uncommon_cases(primitive: Any, on_floats: Any, on_fractions: Any) -> Any:
    _on_floats(primitive, inline(on_floats), 2, Held.FLOAT)

    @routine
    def mixed(machine: int, a: Word, b: Word) -> Word:
        if is_number(a) & is_number(b) & (is_float(a) | is_float(b)):
            return box_float(on_floats(to_float(a), to_float(b)))
        return exact(machine, a, b)

    @rare_routine
    def exact(machine: int, a: Word, b: Word) -> Word:
        if _meet_as_floats(a, b):
            return box_float(on_floats(_real(machine, a), _real(machine, b)))
        if _is_fraction(a) and _is_fraction(b):
            top, bottom = on_fractions(_parts(a), _parts(b))
            if bottom != 0:
                return exact_quotient(machine, top, bottom)
        return in_python(machine, primitive, a, b)

    return mixed


Binary = Callable[[int, Word, Word], Word]
_mixed_sum: Binary = _uncommon_cases(
    numbers.add, operator.add, inline(lambda a, b: (a[0] * b[1] + b[0] * a[1], a[1] * b[1]))
)
_mixed_difference: Binary = _uncommon_cases(
    numbers.subtract, operator.sub, inline(lambda a, b: (a[0] * b[1] - b[0] * a[1], a[1] * b[1]))
)
_mixed_product: Binary = _uncommon_cases(
    numbers.multiply, operator.mul, inline(lambda a, b: (a[0] * b[0], a[1] * b[1]))
)
_mixed_quotient: Binary = _uncommon_cases(
    numbers.divide, operator.truediv, inline(lambda a, b: (a[0] * b[1], a[1] * b[0]))
)


@native(numbers.add)
def add(machine: int, a: Word, b: Word) -> Word:
    if is_float(a) & is_float(b):
        return box_float(unbox_float(a) + unbox_float(b))
    total = a + b - ZERO
    return total if is_int(a) & is_int(b) & is_int(total) else _mixed_sum(machine, a, b)


@native(numbers.subtract)
def subtract(machine: int, a: Word, b: Word) -> Word:
    if is_float(a) & is_float(b):
        return box_float(unbox_float(a) - unbox_float(b))
    gap = a - b + ZERO
    return gap if is_int(a) & is_int(b) & is_int(gap) else _mixed_difference(machine, a, b)


@native(numbers.multiply)
def multiply(machine: int, a: Word, b: Word) -> Word:
    if is_float(a) & is_float(b):
        return box_float(unbox_float(a) * unbox_float(b))
    if is_int(a) & is_int(b) & (abs(float(a - ZERO) * float(b - ZERO)) < LARGEST_INT):
        return (a - ZERO) * (b - ZERO) + ZERO
    return _mixed_product(machine, a, b)


@native(numbers.divide)
def divide(machine: int, a: Word, b: Word) -> Word:
    if is_float(a) & is_float(b):
        return box_float(unbox_float(a) / unbox_float(b))
    return _mixed_quotient(machine, a, b)


_on_floats(numbers.subtract, inline(operator.neg), 1, Held.FLOAT)
_on_floats(numbers.inc, inline(lambda x: x + 1.0), 1, Held.FLOAT)
_on_floats(numbers.dec, inline(lambda x: x - 1.0), 1, Held.FLOAT)
_on_floats(maths.absolute, abs, 1, Held.FLOAT)
_on_floats(conversions.as_float, float, 1, Held.FLOAT, None)
_on_floats(numbers.is_zero, inline(lambda x: x.equals(0.0)), 1, Held.BOOL, None)
_on_floats(numbers.is_positive, inline(lambda x: x > 0.0), 1, Held.BOOL, None)
_on_floats(numbers.is_negative, inline(lambda x: x < 0.0), 1, Held.BOOL, None)
_on_floats(builtin("NaN?"), inline(lambda x: x.differs(x)), 1, Held.BOOL, None)
for _helper in (
    *(logit_families.is_moderate, logit_families.is_between, logit_families.are_equal),
    *(logit_families.log_odds, logit_families.log_failure, logit_families.log_logistic),
):
    _result = Held(_helper.__annotations__["return"])
    _on_floats(_helper, _helper, _helper.__code__.co_argcount, _result, None)


@native(numbers.subtract)
def negate(machine: int, x: Word) -> Word:
    return box_float(-unbox_float(x)) if is_float(x) else subtract(machine, ZERO, x)


@native(numbers.inc)
def increment(machine: int, x: Word) -> Word:
    return x + 1 if is_int(x) & is_int(x + 1) else _mixed_sum(machine, x, ZERO + 1)


@native(numbers.dec)
def decrement(machine: int, x: Word) -> Word:
    return x - 1 if is_int(x) & is_int(x - 1) else _mixed_difference(machine, x, ZERO + 1)


@native(maths.absolute)
@routine
def absolute(machine: int, x: Word) -> Word:
    if is_float(x):
        return box_float(abs(unbox_float(x)))
    size = abs(x - ZERO) + ZERO
    return size if is_int(x) & is_int(size) else in_python(machine, maths.absolute, x)


def _comparison(name: str, holds: Any) -> Callable[[int, Word, Word], bool]:
    primitive = builtin(name)
    _on_floats(primitive, inline(holds), 2, Held.BOOL, _all_numbers)
    function = named(primitive)

    @rare_routine
    def exact(machine: int, a: Word, b: Word) -> bool:
        if _meet_as_floats(a, b) or (_is_fraction(a) and _is_fraction(b)):
            return bool(holds(_real(machine, a), _real(machine, b)))
        truth = in_python(machine, primitive, a, b)
        if not below(truth - FALSE, 2):
            in_python(machine, "refuse_matrices")
        return truth == TRUE

    # A large integer is compared exactly, so a word of unknown type is not made a float.
    @native(primitive, when=lambda operands: operands[0] is Held.FLOAT)
    def compare_float(machine: int, a: float, b: Word) -> bool:
        return bool(holds(a, to_float(b))) if is_number(b) else exact(machine, box_float(a), b)

    @native(primitive, when=lambda operands: operands[1] is Held.FLOAT)
    def compare_with_float(machine: int, a: Word, b: float) -> bool:
        return bool(holds(to_float(a), b)) if is_number(a) else exact(machine, a, box_float(b))

    @native(primitive)
    def compare(machine: int, a: Word, b: Word) -> bool:
        if is_number(a) & is_number(b):
            return bool(holds(to_float(a), to_float(b)))
        return exact(machine, a, b)

    @native(primitive, packed=True)
    @routine
    def compare_all(machine: int, arguments: Word) -> bool:
        operands = items_of(arguments)
        if len(operands) < 2:
            return in_python(machine, "apply", function, arguments) == TRUE
        for place in range(1, len(operands)):
            if not compare(machine, operands[place - 1], operands[place]):
                return False
        return True

    return compare


less = _comparison("<", operator.lt)
greater = _comparison(">", operator.gt)
_comparison("<=", operator.le)
_comparison(">=", operator.ge)
_comparison("==", lambda a, b: a.equals(b))
for _extreme in (numbers.maximum, numbers.minimum):
    _better = operator.gt if _extreme is numbers.maximum else operator.lt
    _pick = inline(lambda a, b, better=_better: a.code.select(better(a, b) | a.differs(a), a, b))
    _on_floats(_extreme, _pick, 2, Held.FLOAT, _all_floats)


def _is_nan(x: Word) -> bool:
    return is_float(x) & (unbox_float(x) != unbox_float(x))


@native(numbers.maximum)
def maximum(machine: int, a: Word, b: Word) -> Word:
    return int(choose(greater(machine, a, b) | _is_nan(a), a, b))


@native(numbers.minimum)
def minimum(machine: int, a: Word, b: Word) -> Word:
    return int(choose(less(machine, a, b) | _is_nan(a), a, b))


fold_by(numbers.add, add)
fold_by(numbers.subtract, subtract)
fold_by(numbers.multiply, multiply)
fold_by(numbers.divide, divide)
fold_by(numbers.maximum, maximum)
fold_by(numbers.minimum, minimum)


@native(numbers.mod)
@routine
def modulus(machine: int, a: Word, b: Word) -> Word:
    if is_int(a) & is_int(b) & (b != ZERO):
        return (a - ZERO) % (b - ZERO) + ZERO
    if _divide_as_floats(a, b):
        x, y = to_float(a), to_float(b)
        left = x - float(int(x / y)) * y
        return box_float(left if (left == 0.0) | ((x > 0.0) == (y > 0.0)) else left + y)
    return in_python(machine, numbers.mod, a, b)


def _divide_as_floats(a: Word, b: Word) -> bool:
    are_real = is_number(a) & is_number(b) & (is_float(a) | is_float(b))
    return are_real & (abs(to_float(a) / to_float(b)) < LARGEST_INT)


@native(conversions.quot)
@routine
def quotient(machine: int, a: Word, b: Word) -> Word:
    if is_int(a) & is_int(b) & (b > ZERO):
        whole = abs(a - ZERO) // (b - ZERO)
        return ZERO + (whole if a > ZERO else -whole)
    if _divide_as_floats(a, b):
        return box_float(float(int(to_float(a) / to_float(b))))
    return in_python(machine, conversions.quot, a, b)


@native(conversions.rem)
@routine
def remainder(machine: int, a: Word, b: Word) -> Word:
    return subtract(machine, a, multiply(machine, quotient(machine, a, b), b))


@native(conversions.is_even)
def is_even(machine: int, x: Word) -> bool:
    return x & 1 == 0 if is_int(x) else in_python(machine, conversions.is_even, x) == TRUE


@native(conversions.is_odd)
def is_odd(machine: int, x: Word) -> bool:
    return not is_even(machine, x)


@native(conversions.as_integer)
def as_integer(machine: int, x: Word) -> Word:
    return x if is_int(x) else _truncated(machine, x)


@routine
def _truncated(machine: int, x: Word) -> Word:
    if kind_of(x) == RATIO:
        return quotient(machine, at(x)[NUMERATOR] + ZERO, at(x)[DENOMINATOR] + ZERO)
    if is_float(x) & (abs(unbox_float(x)) < LARGEST_INT):
        return int(unbox_float(x)) + ZERO
    return in_python(machine, conversions.as_integer, x)


@native(maths.rounded)
@routine
def rounded(machine: int, x: Word) -> Word:
    if is_number(x) & (abs(to_float(x)) < LARGEST_INT):
        whole = floor(to_float(x))
        return int(whole) + (1 if to_float(x) - whole >= 0.5 else 0) + ZERO
    return in_python(machine, maths.rounded, x)
