"""Values as CSV cells and as text that is safe to show."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from typing import IO

from ..errors import LambethError
from ..values import Keyword, Ratio, Value, brief, show
from .cell_types import has_codes, is_date, is_escaped, is_formula, is_mistakable, is_number

_PLAIN = (int, float, Ratio, type(None))
_SIGNED_NUMBER = re.compile(r"[+-][0-9.]+([eE][+-]?[0-9]+)?")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def name_of(value: Value) -> str:
    """A value as a label: a string as it is, and a keyword without its colon."""
    if type(value) is str:
        return value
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
    would_run = is_formula(text) and not _SIGNED_NUMBER.fullmatch(text)
    return "'" + text if would_run or is_escaped(text) else text


def quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def table_text(header: Sequence[Value], columns: Iterable[Sequence[Value]], separator: str) -> str:
    """A table as delimited text that reads back as it is."""
    # Spaces in a table of one column might be taken for its separators.
    special = re.compile('[,;|\t"\r\n' + " " * (len(header) == 1) + r"]|^[\s#\ufeff]|\s\Z|^sep=")
    names = [_table_cell(name_of(key), special, among_codes=False) for key in header]
    names = ["'" + name if is_date(name) else name for name in names]  # Or they look like data.
    rows = map(separator.join, zip(*(_table_cells(each, special) for each in columns), strict=True))
    # A row of bare separators would be left out as blank.
    blank, gaps = separator * (len(header) - 1), separator.join(['""'] * len(header))
    lines = [separator.join(names), *(gaps if row == blank else row for row in rows)]
    return "\n".join(lines) + "\n"


def _table_cells(column: Sequence[Value], special: re.Pattern[str]) -> Iterable[str]:
    if not any(map(_is_text, column)):
        return map(csv_cell, column)
    texts = {name_of(cell) for cell in column if _is_text(cell)}
    among_codes = has_codes("".join("\n" + text[:2] for text in texts))
    cells = {text: _table_cell(text, special, among_codes=among_codes) for text in texts}
    return (cells[name_of(cell)] if _is_text(cell) else csv_cell(cell) for cell in column)


def _is_text(cell: Value) -> bool:
    return not isinstance(cell, _PLAIN)


def _table_cell(text: str, special: re.Pattern[str], *, among_codes: bool) -> str:
    """Text, with an apostrophe if it would be read as anything else. Digits beside 007 are not."""
    if "\0" in text:
        raise LambethError(f"a table cannot hold the NUL character in {brief(text)}")
    is_safe = among_codes and is_number(text.strip()) and not is_formula(text)
    if is_escaped(text) or (is_mistakable(text) and not is_safe):
        text = "'" + text
    return quote(text) if special.search(text) else text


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
