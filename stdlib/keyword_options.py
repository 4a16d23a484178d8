"""Trailing `:name value` options."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from numbers import Real

from .errors import LambethError, suggestion
from .values import Keyword, Value, brief


def read_options(pairs: Sequence[Value], known: Collection[str]) -> dict[str, Value]:
    """Options by their Python names: `:x-title "t"` gives x_title. One not `known` is an error."""
    options = {}
    for index in range(0, len(pairs), 2):
        key = pairs[index]
        if type(key) is not Keyword:
            raise LambethError(f"expected the keyword of an option, not {brief(key)}")
        name = key.text.replace("-", "_")
        if name not in known:
            spelled = [":" + each.replace("_", "-") for each in known]
            hint = suggestion(repr(key), spelled) or f"; the options are {' '.join(spelled)}"
            raise LambethError(f"unknown option {key}{hint}")
        if index + 1 == len(pairs):
            raise LambethError(f"the option {key} has no value")
        options[name] = pairs[index + 1]
    return options


class KeywordName(str):
    """The Python name of an option that was written as a keyword of the language."""


def spelled_like(given: str, name: str) -> str:
    """An option's name as it is written by the user who wrote another."""
    return name.replace("_", "-") if isinstance(given, KeywordName) else name


def real(value: Value, what: str, low: float = -math.inf, high: float = math.inf) -> float:
    """An argument that must be a finite number from `low` to `high`."""
    is_number = type(value) is float or (type(value) is not bool and isinstance(value, Real))
    if not is_number or not math.isfinite(value):
        raise LambethError(f"{what} must be a finite number, not {brief(value)}")
    if not low <= value <= high:
        bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise LambethError(f"{what} must be {bounds}, not {brief(value)}")
    return float(value)


def positive(value: Value, what: str) -> float:
    if real(value, what) <= 0:
        raise LambethError(f"{what} must be positive, not {brief(value)}")
    return float(value)


def whole(value: Value, what: str, low: int, high: float = math.inf) -> int:
    if real(value, what, low, high) % 1:
        raise LambethError(f"{what} must be a whole number, not {brief(value)}")
    return int(value)
