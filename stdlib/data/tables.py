"""A delimited file as a map from keywords to columns."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection

from ..errors import Document, LambethError, LambethWarning, suggestion
from ..values import ColumnMap, Keyword, Map, Value, Vector
from .cells import Column, is_number
from .layout import Sheet

_MARKS = ".,"
_DRESSED_NUMBER = re.compile(r"[-+(]?[$€£¥]? ?[-+]?[0-9][0-9., ]*\s?[%$€£¥)]?")
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)
_SAMPLE_CELLS = 1000


def parse_table(
    document: Document,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool = True,
    text: Collection[str] = (),
) -> Map:
    """The columns of a file. Those named in `text` are not read as numbers or booleans."""
    sheet = Sheet(document, separator, header=header)
    columns = _named_columns(sheet)
    for name in text:
        if name not in columns:
            raise LambethError(f"{document.name} has no column {name}{suggestion(name, columns)}")
    readings = {
        name: _readings(column, decimal) for name, column in columns.items() if name not in text
    }
    # Columns that can be read only one way tell how to read the others.
    marks = {mark for ways in readings.values() if len(ways) == 1 for mark in ways} - {""}
    table = {}
    for name, column in columns.items():
        ways = readings.get(name)
        if ways is None:
            values = column.texts()
        elif len(ways) == 1:
            [values] = ways.values()
        elif ways:
            values = ways[min(marks) if len(marks) == 1 else _customary_mark(sheet, column)]
        else:
            values = column.booleans() or _as_text(sheet, name, column)
        table[Keyword(name)] = Vector(column.with_gaps(values))
    _check_header(sheet)
    _check_for_totals(sheet)
    return ColumnMap(table)


def _named_columns(sheet: Sheet) -> dict[str, Column]:
    columns = {}
    for index, heading in enumerate(sheet.names):
        column = Column(sheet.columns[index])
        name = heading.replace(" ", "-") or f"column-{index + 1}"
        if name in columns:
            raise sheet.error(f"two columns are named {name!r}; rename one", -1)
        if heading or column.text.strip():
            columns[name] = column
    return columns


def _readings(column: Column, decimal: str | None) -> dict[str, list[Value]]:
    """A column's numbers under each decimal mark that fits it, or under "" if it needs none."""
    ways = {}
    for mark in (decimal or _MARKS) if column.has_marks else ".":
        if (numbers := column.numbers(mark)) is not None:
            ways[mark if column.has_marks else ""] = numbers
    return ways


def _customary_mark(sheet: Sheet, column: Column) -> str:
    """The decimal mark in cells such as 1.234 and 1,234, if the separator leaves no doubt."""
    usual = "," if sheet.separator == ";" else "."
    other = _MARKS.replace(usual, "")
    for row, cell in enumerate(column.cells):
        if other in cell:
            raise sheet.error(
                f"{cell} may have a decimal mark or a thousands separator; "
                'give read-table :decimal "." or :decimal ",", or save it with a fourth decimal '
                "or no separator",
                row,
            )
    return usual


def _as_text(sheet: Sheet, name: str, column: Column) -> list[Value]:
    """A column of text, with a warning if it seems to be meant as numbers."""
    sample = column.present[:_SAMPLE_CELLS]
    numeric = sum(is_number(cell) or bool(_DRESSED_NUMBER.fullmatch(cell)) for cell in sample)
    if not column.is_code and 2 * numeric >= len(sample):
        mark = max(_MARKS, key=lambda mark: sum(is_number(cell, mark) for cell in sample))
        odd = next((cell for cell in column.present if not is_number(cell, mark)), sample[0])
        _warn(
            sheet,
            f"{odd[:40]!r} is not a number, so all of column {name!r} is text; "
            "correct the cell, or leave it empty if it is missing",
            column.cells.index(odd),
        )
    return column.texts()


def _check_header(sheet: Sheet) -> None:
    """Years make good names, but a fraction suggests that the first row is data."""
    fractions = [name for name in sheet.names if is_number(name) and set(name) & set(_MARKS)]
    if fractions:
        message = f"{fractions[0]} is read as a column's name; if it is data, give :header false"
        _warn(sheet, message, -1)


def _check_for_totals(sheet: Sheet) -> None:
    for text in sheet.columns:
        cell = text[text.rfind("\n") + 1 :]
        if _TOTAL.fullmatch(cell) and f"\n{cell}\n" not in text:
            message = f"the row {cell!r} is read as data; delete it if it sums the others"
            _warn(sheet, message, text.count("\n") - 1)


def _warn(sheet: Sheet, message: str, row: int) -> None:
    warnings.warn(f"{sheet.position(row)}: {message}", LambethWarning, stacklevel=3)
