"""Files that are not text: workbooks and Parquet through pandas, and NumPy's arrays."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np

from ..errors import Document, LambethError
from ..values import ColumnMap, Keyword, TextMap, Value, vector_of
from .delimited_tables import column_name
from .files import FileName, read_bytes
from .writing import quote


@contextmanager
def _reporting_errors(path: FileName, kind: str, engine: str) -> Iterator[None]:
    try:
        yield
    except LambethError:
        raise
    except ImportError:
        needs = f"reading it needs pandas and {engine}: pip install pandas {engine}"
        raise LambethError(f"{path} is {kind}, and {needs}") from None
    except MemoryError:
        raise LambethError(f"{path} is {kind} that does not fit in memory") from None
    except Exception as error:
        raise LambethError(f"cannot read {path} as {kind}: {error}") from None


def read_workbook(path: FileName, sheet: str | None) -> Document:
    """One sheet of an Excel workbook as CSV, to be read by the same rules."""
    with _reporting_errors(path, "an Excel workbook", "openpyxl"):
        sheets = importlib.import_module("pandas").read_excel(
            read_bytes(path), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    chosen = [name for name in sheets if name == sheet or (not sheet and len(sheets[name]))]
    if not (sheet or chosen):
        raise LambethError(f"{path} is empty")
    if len(chosen) != 1:
        names = ", ".join(map(quote, sheets))
        raise LambethError(f"give read-table :sheet, with one of the sheets of {path}: {names}")
    rows = sheets[chosen[0]].to_numpy().tolist()
    if any("" in row for row in rows):
        with _reporting_errors(path, "an Excel workbook", "openpyxl"):
            cells = importlib.import_module("openpyxl").load_workbook(read_bytes(path))[chosen[0]]
        _check_formulas(path, cells, rows)
        _fill_merged_cells(cells, rows)
    return Document(str(path), "".join(",".join(map(_csv_cell, row)) + "\n" for row in rows))


def _check_formulas(path: FileName, sheet: Any, rows: list[list[Any]]) -> None:
    """Refuse a sheet that a program has saved without working out its formulas."""
    cells = sheet.iter_rows(max_row=len(rows), max_col=len(rows[0]))
    formulas = [cell for row in cells for cell in row if cell.data_type == "f"]
    if formulas and all(rows[cell.row - 1][cell.column - 1] == "" for cell in formulas):
        raise LambethError(
            f"the formula in cell {formulas[0].coordinate} of {path} has no saved value; "
            "open the file in a spreadsheet and save it"
        )


def _fill_merged_cells(sheet: Any, rows: list[list[Any]]) -> None:
    """Give the value of a cell that spans several rows to each of them."""
    for span in sheet.merged_cells.ranges:
        spanned, column = rows[span.min_row - 1 : span.max_row], span.min_col - 1
        for row in spanned[1:]:
            if any(cell != "" for cell in row) and column < len(row):
                row[column] = spanned[0][column]


def _csv_cell(cell: Any) -> str:
    if isinstance(cell, str):
        return quote(cell) if cell else ""
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()
    return quote(cell.isoformat() if isinstance(cell, date | time) else str(cell))


def read_parquet(path: FileName) -> ColumnMap:
    """A Parquet file's columns, with the types that it gives them. Dates are ISO text."""
    with _reporting_errors(path, "a Parquet file", "pyarrow"):
        pandas = importlib.import_module("pandas")
        frame = pandas.read_parquet(read_bytes(path), engine="pyarrow", dtype_backend="pyarrow")
        only_counts = frame.index.names == [None] and frame.index.dtype.kind == "i"
        frame = frame.reset_index(drop=only_counts)
        columns = [each.to_numpy(object, na_value=None).tolist() for _, each in frame.items()]
    table: dict[Value, Value] = {}
    for index, (heading, column) in enumerate(zip(frame.columns, columns, strict=True)):
        key = Keyword(column_name(str(heading), index))
        if key in table:
            raise LambethError(f"two columns of {path} are named {key.text!r}; rename one")
        table[key] = _value_of(column)
    return ColumnMap(table)


def _value_of(cell: Any) -> Value:
    if isinstance(cell, float | Decimal):
        return float(cell) if cell == cell else None
    if cell is None or isinstance(cell, int | str):
        return cell
    if isinstance(cell, np.ndarray | np.generic):
        return _value_of(cell.tolist())
    if isinstance(cell, list | tuple):
        return vector_of(map(_value_of, cell))
    if isinstance(cell, dict):
        return TextMap({str(key): _value_of(item) for key, item in cell.items()})
    return cell.isoformat() if hasattr(cell, "isoformat") else cell


def read_array(path: FileName) -> Value:
    """The numbers in a .npy file, as a matrix that cannot be changed. Nothing is unpickled."""
    with _reporting_errors(path, "a NumPy array", "numpy"):
        array = np.lib.format.read_array(read_bytes(path), allow_pickle=False)
    if array.dtype.kind not in "biuf":
        raise LambethError(f"{path} holds {array.dtype}, not plain numbers; save it as CSV")
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    array.flags.writeable = False
    return array if array.ndim else array.item()
