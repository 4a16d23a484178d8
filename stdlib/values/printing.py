"""Values as text, as Clojure prints them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import islice
from types import FunctionType

import numpy as np

from .interfaces import ValuePrinter
from .scalars import Char, Value

_ESCAPES = str.maketrans(
    {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r", "\b": "\\b", "\f": "\\f"}
)


class Collection:
    """What all collections share: they iterate, and print between brackets."""

    __slots__ = ()
    opener, separator, closer = "(", " ", ")"

    def __iter__(self) -> Iterator[Value]:
        raise NotImplementedError

    def shown_items(self, show_one: Callable[[Value], str]) -> Iterator[str]:
        return map(show_one, self)

    def __repr__(self) -> str:
        return show(self, limit=100)


def show_float(number: float) -> str:
    """Java's notation: plain from 0.001 up to ten million, and `1.0E7` beyond."""
    if not math.isfinite(number):
        return "##NaN" if math.isnan(number) else "##Inf" if number > 0 else "##-Inf"
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    shortest = repr(abs(number))
    # Java gives the nearest two digits where one would do, as in 4.9E-324.
    exact = Decimal(f"{abs(number):.1e}" if shortest[1] == "e" else shortest)
    digits = "".join(map(str, exact.as_tuple().digits)).rstrip("0")
    return f"{'-' if number < 0 else ''}{digits[0]}.{digits[1:] or 0}E{exact.adjusted()}"


def show(value: Value, *, readably: bool = True, limit: int | None = None) -> str:
    """The printed form. Strings are quoted when `readably`; collections stop at `limit` items."""
    if value is None:
        return "nil"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return show_float(float(value))
    if type(value) is int:
        return str(value if value.bit_length() < 2000 else Decimal(value))  # `str` has a limit.
    if isinstance(value, str):
        return f'"{value.translate(_ESCAPES)}"' if readably else value
    if isinstance(value, Char) and not readably:
        return value.text
    if isinstance(kind := getattr(value, "kind", None), ValuePrinter) and (
        own := kind.print_value(value)
    ):
        return own
    if isinstance(value, Collection | np.ndarray):
        return _show_collection(value, readably, limit)
    if isinstance(value, FunctionType):
        return f"#<fn {value.__qualname__.rpartition('<locals>.')[2].rstrip('#')}>"
    if isinstance(value, re.Pattern):
        return f'#"{value.pattern}"'
    return f"#<error {value}>" if isinstance(value, Exception) else repr(value)


def _show_collection(value: Collection | np.ndarray, readably: bool, limit: int | None) -> str:
    def show_one(item: Value) -> str:
        return show(item, readably=readably, limit=limit)

    if isinstance(value, Collection):
        opener, separator, closer = value.opener, value.separator, value.closer
        items = value.shown_items(show_one)
    else:
        opener, separator, closer = "[", " ", "]"
        items = map(show_one, value.tolist() if value.ndim == 1 else value)
    shown = list(islice(items, limit))
    if limit is not None and next(items, None) is not None:
        shown.append("...")
    return opener + separator.join(shown) + closer


def brief(value: Value) -> str:
    """A value as an error message quotes it."""
    text = show(value, limit=8)
    return text if len(text) <= 80 else text[:77] + "..."
