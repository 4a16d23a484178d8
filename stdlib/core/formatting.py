"""Java's `String.format`. It rounds a float's printed digits, and rounds halves up."""

from __future__ import annotations

import math
import re
from decimal import ROUND_HALF_UP, Decimal, localcontext
from itertools import count

from ..errors import LambethError
from ..registry import Library
from ..values import NUMBER_TYPES, Value, brief, truthy
from .conversions import as_character, text
from .text import as_text

_SPECIFIER = re.compile(r"%(?:([1-9]\d*)\$)?([-#+ 0,(]*)(\d{1,6})?(?:\.(\d{1,6}))?(.?)")


@Library("clojure.core")("format")
def format_text(template: Value, *arguments: Value) -> str:
    """A template with `%s`, `%d`, `%.3f` and the rest of Java's specifiers filled in."""
    places = count()

    def fill_specifier(specifier: re.Match[str]) -> str:
        place, flags, width, precision, conversion = specifier.groups()
        if conversion in ("%", "n"):
            return "%" if conversion == "%" else "\n"
        if not conversion or conversion not in "sSbBcdoxXeEfgG":
            raise LambethError(f"{specifier[0]} is not a format specifier; a percent sign is %%")
        index = int(place) - 1 if place else next(places)
        if index >= len(arguments):
            raise LambethError(f"there is no argument for {specifier[0]} in {brief(template)}")
        size, digits = int(width or 0), int(precision) if precision else None
        shown = _format_value(arguments[index], conversion.lower(), flags, size, digits)
        shown = shown.upper() if conversion.isupper() else shown
        return shown.ljust(size) if "-" in flags else shown.rjust(size)

    return _SPECIFIER.sub(fill_specifier, text(template))


def _format_value(
    value: Value, conversion: str, flags: str, width: int, precision: int | None
) -> str:
    if conversion == "b":
        return as_text(truthy(value))[:precision]
    if value is None or conversion == "s":
        return ("null" if value is None else as_text(value))[:precision]
    if conversion == "c":
        return as_character(value).text
    whole = conversion in "dox"
    if type(value) not in ({int} if whole else NUMBER_TYPES):
        needed = "an integer" if whole else "a number"
        raise LambethError(f"%{conversion} needs {needed}, not {brief(value)}")
    grouping = "," * ("," in flags)
    if conversion in "ox":
        prefix = ("0" if conversion == "o" else "0x") * ("#" in flags)
        return prefix + format(value % (1 << 64) if value < 0 else value, conversion).rjust(
            (width - len(prefix)) * ("0" in flags), "0"
        )
    if whole:
        digits, negative = format(abs(value), f"{grouping}d"), value < 0
    else:
        value = float(value)
        digits = _decimal(abs(value), conversion, grouping, 6 if precision is None else precision)
        negative = value == value and math.copysign(1, value) < 0
    before, after = ("+" if "+" in flags else " " * (" " in flags)), ""
    if negative:
        before, after = ("(", ")") if "(" in flags else ("-", "")
    if "0" in flags and digits[0].isdigit():
        digits = digits.rjust(width - len(before + after), "0")
    return before + digits + after


def _decimal(size: float, conversion: str, grouping: str, precision: int) -> str:
    if not math.isfinite(size):
        return as_text(size)
    exact = Decimal(repr(size))
    with localcontext(rounding=ROUND_HALF_UP):
        if conversion == "f":
            return format(exact, f"{grouping}.{precision}f")
        places = max(precision - 1, 0) if conversion == "g" else precision
        mantissa, _, power = format(exact, f".{places}e").partition("e")
        exponent = int(power) if size else 0
        if conversion == "g" and -4 <= exponent <= places:
            return format(exact, f"{grouping}.{places - exponent}f")
        return f"{mantissa}e{exponent:+03d}"
