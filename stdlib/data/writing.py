"""Values as CSV cells and as text that is safe to show."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable
from typing import IO

from ..values import Keyword, Ratio, Value, show

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_SIGNED_NUMBER = re.compile(r"[+-][0-9.]+([eE][+-]?[0-9]+)?")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def name_of(value: Value) -> str:
    """A value as a label: a string as it is, and a keyword without its colon."""
    return value.text if type(value) is Keyword else show(value, readably=False)


def plain_text(value: Value) -> str:
    """A label on one line, with control characters spelled out so that no terminal obeys them."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], name_of(value))


def csv_cell(value: Value) -> str:
    """A cell's text. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    if value is None:
        return ""
    if isinstance(value, float | Ratio):
        return repr(float(value))
    if type(value) is int:
        return str(value)
    text = name_of(value)
    is_formula = text.lstrip(" ").startswith(FORMULA_STARTS) and not _SIGNED_NUMBER.fullmatch(text)
    return "'" + text if is_formula else text


def write_csv(
    file: IO[str],
    rows: Iterable[Iterable[Value]],
    *,
    separator: str = ",",
    quote: str = '"',
    newline: str = "\n",
) -> None:
    """Write rows of values, the header among them, to an open file."""
    # The csv module quotes only the line breaks that are in its own terminator.
    writer = csv.writer(_Lines(file, newline), delimiter=separator, quotechar=quote)
    writer.writerows(map(csv_cell, row) for row in rows)


class _Lines:
    """Passes rows on with another line ending."""

    def __init__(self, file: IO[str], newline: str) -> None:
        self.file = file
        self.newline = newline

    def write(self, row: str) -> None:
        self.file.write(row.removesuffix("\r\n") + self.newline)
