"""A delimited file as a map from keywords to columns."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from ..errors import Document, LambethError, suggestion
from ..values import ColumnMap, Keyword, Value, Vector
from .cell_types import MISSING_CELLS, CellColumn, is_number, unescape
from .dialect_detection import Dialect
from .row_splitting import Sheet
from .subtotals import SumRows
from .summary_rows import first_summary_row

_MARKS = ".,"
_DRESSED_NUMBER = re.compile(r"[-+(]?[$€£¥]? ?[-+]?[0-9][0-9., ]*\s?[%$€£¥)]?")
_KEYWORD_PART = re.compile(r"""[^\s()\[\]{}";@^`~\\,\x00-\x1f\x7f]+""")
_SAMPLE_CELLS = 1000


def parse_table(
    document: Document,
    *,
    decimal: str | None = None,
    text: Collection[str] = (),
    missing: Collection[str] | None = None,
    subtotals: bool = False,
    **dialect: Any,
) -> ColumnMap:
    """The columns of a file. Those named in `text` are not read as numbers or booleans."""
    sheet = Sheet(document, Dialect(**dialect))
    columns = _named_columns(sheet, MISSING_CELLS if missing is None else missing)
    text = [column_name(name, 0) for name in text]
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
        if ways and len(ways) == 1:
            [values] = ways.values()
        elif ways:
            values = ways[min(marks) if len(marks) == 1 else _customary_mark(sheet, column)]
        elif ways is not None and (booleans := column.booleans()):
            values = booleans
        else:
            if ways is not None:
                _check_for_numbers(sheet, name, column)
            if missing is None:
                column = _with_codes_kept(sheet, name, column)
            values = column.texts()
        table[Keyword(name)] = Vector(column.with_gaps(values))
    if dialect.get("header") is None:
        _check_header(sheet, columns)
    if not subtotals and dialect.get("footer") != 0:
        _check_for_subtotals(sheet, [*table.values()])
    if dialect.get("footer") is None:
        _check_for_summaries(sheet, [*table.values()])
    return ColumnMap(table)


def column_name(heading: str, index: int) -> str:
    """A heading as the text of a keyword that can be typed: `Height (cm)` gives Height-cm."""
    return "-".join(_KEYWORD_PART.findall(heading)).lstrip(":") or f"column-{index + 1}"


def _named_columns(sheet: Sheet, missing: Collection[str]) -> dict[str, CellColumn]:
    columns = {}
    for index, heading in enumerate(sheet.names):
        column = CellColumn(sheet.columns[index], missing)
        name = column_name(unescape(heading), index)
        if name in columns:
            raise sheet.error(f"two columns are named {name!r}; rename one", -1)
        only_counts = index == 0 and sheet.has_row_names and _counts_rows(column.cells)
        if (heading or column.text.strip()) and not only_counts:
            columns[name] = column
    return columns


def _counts_rows(cells: list[str]) -> bool:
    return cells == [*map(str, range(1, len(cells) + 1))]


def _readings(column: CellColumn, decimal: str | None) -> dict[str, list[Value]]:
    """A column's numbers under each decimal mark that fits it, or under "" if it needs none."""
    ways = {}
    for mark in (decimal or _MARKS) if column.has_marks else ".":
        if (numbers := column.numbers(mark)) is not None:
            ways[mark if column.has_marks else ""] = numbers
    return ways


def _customary_mark(sheet: Sheet, column: CellColumn) -> str:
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


def _check_for_numbers(sheet: Sheet, name: str, column: CellColumn) -> None:
    """Warn of a column of text that seems to be meant as numbers."""
    sample = column.present[:_SAMPLE_CELLS]
    numeric = sum(is_number(cell) or bool(_DRESSED_NUMBER.fullmatch(cell)) for cell in sample)
    if not column.is_code and 2 * numeric >= len(sample):
        mark = max(_MARKS, key=lambda mark: sum(is_number(cell, mark) for cell in sample))
        odd = next((cell for cell in column.present if not is_number(cell, mark)), sample[0])
        row = column.cells.index(odd)
        sheet.warn(
            f"{odd[:40]!r} is not a number, so all of column {name!r} is text; "
            + "delete the row if it is a second header or gives units, " * (row == 0)
            + "correct the cell, or give read-table :missing if it marks a gap",
            row,
        )


def _with_codes_kept(sheet: Sheet, name: str, column: CellColumn) -> CellColumn:
    """Warn of NA among capitals, and keep it as text among two-letter codes, as Namibia's is."""
    if "\nNA" not in column.text or "NA" not in column.cells:
        return column
    others = set(column.present)
    if not others or not all(len(cell) > 1 and cell.isupper() for cell in others):
        return column
    is_code = all(len(cell) == 2 and cell.isalpha() for cell in others)
    sheet.warn(
        f"NA is read as {'text' if is_code else 'nil'} in column {name!r}; give read-table "
        ':missing ["NA"] if it marks a gap, or :missing [] if it is a code',
        column.cells.index("NA"),
    )
    return CellColumn(column.written, MISSING_CELLS - {"NA"}) if is_code else column


def _check_header(sheet: Sheet, columns: dict[str, CellColumn]) -> None:
    """Warn if the header looks like data: it has a fraction, or its names recur as cells."""
    doubts = [name for name in sheet.names if is_number(name) and set(name) & set(_MARKS)]
    pairs = zip(sheet.names, sheet.columns, strict=True)
    if columns and all(
        name and name[0] in text and f"\n{name}\n" in f"{text}\n" for name, text in pairs
    ):
        doubts += sheet.names
    if doubts:
        message = f"{doubts[0]} is read as a column's name; if it is data, give :header false"
        sheet.warn(message, -1)


def _check_for_subtotals(sheet: Sheet, columns: list[Vector]) -> None:
    if (row := SumRows(columns).first_subtotal()) is not None:
        raise sheet.error(
            "this row is a subtotal of the rows above it; delete the subtotals, or give read-table "
            ":subtotals true to read them as rows",
            row,
        )


def _check_for_summaries(sheet: Sheet, columns: list[Vector]) -> None:
    if found := first_summary_row(columns):
        count = len(columns[0]) - found.row
        which = "it" if count == 1 else f"the last {count} rows"
        advice = f"give read-table :footer {count} to leave {which} out, or :footer 0 to keep all"
        row = f"the row {found.label!r}" if found.label else "this row"
        if found.claim:
            raise sheet.error(f"{row} {found.claim} the others; {advice}", found.row)
        sheet.warn(f"{row} is read as data; {advice}", found.row)
