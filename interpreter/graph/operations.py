"""The arithmetic and logic that a node can apply, beside the real functions of `stdlib.numeric`.

Operands are all of one kind, except the first of `select` and `pick`. Integers have 64 bits.

    add sub mul neg abs min max   int or float; min and max give NaN if either operand is NaN
    div                           float, as in IEEE arithmetic
    floordiv mod                  int, rounding down as Python does; 0 when the divisor is 0
    lt le eq                      int or float to bool (eq takes bools too); false for NaN
    seam                          as lt, between formulas that agree where it changes; when its
                                  first operand is `numeric.LARGE`, it seldom holds
    and or not                    bool
    select(test, then, otherwise) the arm that is not taken may be NaN and must not leak
    pick(index, *options)         the index is clamped to the options
    float                         from int or bool
    int                           from bool, or from float towards zero if it fits; NaN gives 0
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ...stdlib import maths  # noqa: F401 (importing it defines the real operations)
from ...stdlib.numeric import INF
from ...stdlib.registry import OPERATIONS, Operation

Bounds = tuple[float, float]


def _define(name: str, scalar: Any, array: Any = None, real: bool = False, **facts: Any) -> None:
    OPERATIONS[name] = Operation(name, scalar, array or scalar, real=real, **facts)


def _product_bounds(a: Any, b: Any) -> Bounds:
    ends = [x and y and x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    return min(ends), max(ends)


def _quotient_bounds(a: Any, b: Any) -> Bounds:
    if a.low >= 0 and b.low > 0:
        return 0, a.high // b.low if a.high < INF else INF
    return min(a.low, -a.high), max(-a.low, a.high)


def _option_bounds(chooser: Any, *options: Any) -> Bounds:
    return min(each.low for each in options), max(each.high for each in options)


def _divide(a: float, b: float) -> float:
    if b:
        return a / b
    with np.errstate(all="ignore"):
        return float(np.divide(a, b))


def _pick(index: Any, *options: Any) -> Any:
    index, *spread = np.broadcast_arrays(np.clip(index, 0, len(options) - 1), *options)
    return np.take_along_axis(np.stack(spread), index[np.newaxis], 0)[0]


# fmt: off
_define("add", operator.add, derivative=lambda dy, y, a, b: (dy, dy),
        bounds=lambda a, b: (a.low + b.low, a.high + b.high))
_define("sub", operator.sub, derivative=lambda dy, y, a, b: (dy, -dy),
        bounds=lambda a, b: (a.low - b.high, a.high - b.low))
_define("mul", operator.mul, derivative=lambda dy, y, a, b: (dy * b, dy * a),
        bounds=_product_bounds)
_define("div", _divide, np.divide, derivative=lambda dy, y, a, b: (dy / b, -(dy / b * y)),
        real=True, overflows=True, saturates=(1,))
_define("neg", operator.neg, derivative=lambda dy, y, a: -dy, bounds=lambda a: (-a.high, -a.low))
_define("abs", abs, derivative=lambda dy, y, a: -dy if a < 0.0 else dy,
        bounds=lambda a: (max(0, a.low, -a.high), max(-a.low, a.high)))
_define("min", lambda a, b: a if a < b or a != a else b,
        lambda a, b: np.where((a < b) | (a != a), a, b),
        bounds=lambda a, b: (min(a.low, b.low), min(a.high, b.high)))
_define("max", lambda a, b: a if a > b or a != a else b,
        lambda a, b: np.where((a > b) | (a != a), a, b),
        bounds=lambda a, b: (max(a.low, b.low), max(a.high, b.high)))
_define("floordiv", lambda a, b: a // b if b else 0, np.floor_divide, bounds=_quotient_bounds)
_define("mod", lambda a, b: a % b if b else 0, np.mod,
        bounds=lambda a, b: (min(0, b.low + 1), max(0, b.high - 1)))
_define("lt", operator.lt, kind=bool, jumps=True)
_define("le", operator.le, kind=bool, jumps=True)
_define("eq", operator.eq, kind=bool)
_define("seam", operator.lt, kind=bool, real=True)
_define("and", operator.and_)
_define("or", operator.or_)
_define("not", operator.not_, np.logical_not)
_define("select", lambda test, a, b: a if test else b, np.where, bounds=_option_bounds)
_define("pick", lambda index, *options: options[min(max(index, 0), len(options) - 1)], _pick,
        bounds=_option_bounds)
_define("float", float, lambda a: np.asarray(a, np.float64), kind=float)
_define("int", lambda a: int(a) if abs(a) < 2**63 else 0,
        lambda a: np.where(a == a, a, 0).astype(np.int64),
        kind=int, bounds=lambda a: (0, 1) if a.kind is bool else (-INF, INF))
# fmt: on

ARITHMETIC = frozenset(name for name, each in OPERATIONS.items() if not each.real) | {"div", "seam"}
"""The operations defined here, each of which takes about one instruction."""
