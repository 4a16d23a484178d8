"""The operations that a node can apply. None of them ever fails.

Operands are all of one kind, except the first of `select` and `pick`. Integers have 64 bits.

    add sub mul neg abs min max   int or float; min and max give NaN if either operand is NaN
    div power hypot               float, as in `stdlib.numeric`
    floordiv mod                  int, rounding down as Python does; 0 when the divisor is 0
    lt le eq                      int or float to bool (eq takes bools too); false for NaN
    seam                          as lt, between formulas that agree where it changes; when its
                                  first operand is `numeric.LARGE`, it seldom holds
    and or not                    bool
    select(test, then, otherwise) the arm that is not taken may be NaN and must not leak
    pick(index, *options)         the index is clamped to the options
    float                         from int or bool
    int                           from bool, or from float towards zero if it fits; NaN gives 0
    FUNCTIONS                     float to float, as in `stdlib.numeric`
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from ...stdlib import numeric
from ...stdlib.distributions.base import special
from ...stdlib.numeric import INF

FUNCTIONS = (
    "exp", "expm1", "log", "log1p", "log10", "sqrt", "cbrt", "floor",
    "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "erf", "erfc", "lgamma",
)  # fmt: skip

RESULT_KINDS: dict[str, type] = {
    "lt": bool, "le": bool, "eq": bool, "seam": bool, "float": float, "int": int,
}  # fmt: skip
"""Any other operation gives the kind of its last operand."""


def _divide(left: float, right: float) -> float:
    if right:
        return left / right
    with np.errstate(all="ignore"):
        return float(np.divide(left, right))


ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": abs,
    "min": lambda left, right: left if left < right or left != left else right,
    "max": lambda left, right: left if left > right or left != left else right,
    "div": _divide,
    "power": numeric.power,
    "hypot": numeric.hypot,
    "floordiv": lambda left, right: left // right if right else 0,
    "mod": lambda left, right: left % right if right else 0,
    "lt": operator.lt,
    "seam": operator.lt,
    "le": operator.le,
    "eq": operator.eq,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
    "select": lambda test, then, otherwise: then if test else otherwise,
    "pick": lambda index, *options: options[min(max(index, 0), len(options) - 1)],
    "float": float,
    "int": lambda number: int(number) if abs(number) < 2**63 else 0,
    **{name: getattr(numeric, name) for name in FUNCTIONS},
}


def _pick(index: Any, *options: Any) -> Any:
    index, *spread = np.broadcast_arrays(np.clip(index, 0, len(options) - 1), *options)
    return np.take_along_axis(np.stack(spread), index[np.newaxis], 0)[0]


def _power(base: Any, exponent: Any) -> Any:
    result = np.float_power(base, exponent)  # `power` takes a square root, which differs at -Inf.
    finite = np.isfinite(exponent)
    return result if finite.all() else np.where(finite | (result != 1.0), result, np.nan)


_MANY = 40_000


def _each(name: str) -> Callable[..., Any]:
    """For what NumPy lacks: importing SciPy is worth its cost only for many numbers."""
    vectorized = np.vectorize(ON_NUMBERS[name], otypes=[float])

    def on_array(numbers: Any) -> Any:
        if np.size(numbers) > _MANY and name != "lgamma":
            return getattr(special(), name)(numbers)
        if np.size(numbers) > _MANY and np.min(numbers) > 0:
            return special().gammaln(numbers)
        bits = np.asarray(numbers, np.float64).view(np.int64)  # These tell -0.0 from 0.0.
        distinct, places = np.unique(bits, return_inverse=True)
        return vectorized(distinct.view(np.float64))[places].reshape(np.shape(numbers))

    return on_array


ON_ARRAYS: dict[str, Callable[..., Any]] = {
    **ON_NUMBERS,
    "min": lambda left, right: np.where((left < right) | (left != left), left, right),
    "max": lambda left, right: np.where((left > right) | (left != left), left, right),
    "div": np.divide,
    "power": _power,
    "hypot": np.hypot,
    "floordiv": np.floor_divide,
    "mod": np.mod,
    "not": np.logical_not,
    "select": np.where,
    "pick": _pick,
    "float": lambda numbers: np.asarray(numbers, np.float64),
    "int": lambda numbers: np.where(numbers == numbers, numbers, 0).astype(np.int64),
    **{name: getattr(np, name, None) or _each(name) for name in FUNCTIONS},
}


class Bounded(Protocol):
    kind: type
    low: float
    high: float


def bounds_of(op: str, operands: Sequence[Bounded]) -> tuple[float, float]:
    """The least and greatest values of an operation that gives an int."""
    left, right = operands[0], operands[-1]
    match op:
        case "add":
            return left.low + right.low, left.high + right.high
        case "sub":
            return left.low - right.high, left.high - right.low
        case "mul":
            ends = [
                a and b and a * b for a in (left.low, left.high) for b in (right.low, right.high)
            ]
            return min(ends), max(ends)
        case "neg":
            return -left.high, -left.low
        case "abs":
            return max(0, left.low, -left.high), max(-left.low, left.high)
        case "min":
            return min(left.low, right.low), min(left.high, right.high)
        case "max":
            return max(left.low, right.low), max(left.high, right.high)
        case "floordiv" if left.low >= 0 and right.low > 0:
            return 0, left.high // right.low if left.high < INF else INF
        case "floordiv":
            return min(left.low, -left.high), max(-left.low, left.high)
        case "mod":
            return min(0, right.low + 1), max(0, right.high - 1)
        case "select" | "pick":
            return min(each.low for each in operands[1:]), max(each.high for each in operands[1:])
        case "int" if left.kind is bool:
            return 0, 1
    return -INF, INF
