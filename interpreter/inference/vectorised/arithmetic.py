"""Arithmetic and comparisons on whole columns, where NumPy gives just what the language does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....stdlib.registry import NAMESPACES
from ....stdlib.values import Value
from .columns import Column, RunLanes, distinct_rows

_CORE = NAMESPACES["clojure.core"]
_SUMS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_TESTS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_TESTS |= {"=": np.equal, "==": np.equal, "not=": np.not_equal}
_UFUNCS: dict[int, Any] = {id(_CORE[name].value): each for name, each in (_SUMS | _TESTS).items()}
_LARGEST = 2**31
"""No product of two smaller integers overflows."""
_TRUTHS = [False, True]


def on_columns(lanes: RunLanes, function: Value, arguments: Sequence[Value]) -> Column | None:
    """The value of a call, or None if it must be made for each different row."""
    if len(arguments) != 2 or not (ufunc := _UFUNCS.get(id(function))):
        return None
    left, right = (_numbers_of(each, lanes) for each in arguments)
    if left is None or right is None:
        return None
    kinds = left.dtype.kind + right.dtype.kind
    if ufunc is np.divide and kinds == "ii":  # The quotient is a ratio.
        return None
    if ufunc in (np.equal, np.not_equal) and kinds[0] != kinds[1]:
        return None
    try:
        with np.errstate(all="raise", under="ignore"):
            result = ufunc(left, right)
    except FloatingPointError:
        return None
    if result.dtype == bool:
        return Column(lanes, result.astype(np.intp), _TRUTHS)
    if result.dtype == float:
        return Column(lanes, np.arange(lanes.size), result)
    low, high = int(result.min()), int(result.max())
    rows, codes = distinct_rows(lanes, [Column(lanes, result - low, range(low, high + 1))])
    return Column(lanes, codes, result[rows].tolist())


def _numbers_of(value: Value, lanes: RunLanes) -> Any:
    """An array of the lanes' numbers, if all are floats or all are small integers."""
    values = value.values if type(value) is Column else [value]
    if type(values) is list:
        kinds = set(map(type, values))
        if kinds != {float} and not (kinds == {int} and max(map(abs, values)) < _LARGEST):
            return None
        values = np.array(values)
    if type(values) is not np.ndarray:
        return None
    return values[value.codes_in(lanes)] if type(value) is Column else values[0]
