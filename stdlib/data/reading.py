"""Choosing a reader by a file's name."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..errors import LambethError
from ..values import ColumnMap, Value
from .file_records import with_checked_keys
from .files import FileName, read_text, suffix_of

_UNREAD = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "a spreadsheet's own file; save it as CSV UTF-8"),
    **dict.fromkeys((".zip", ".bz2", ".xz", ".zst", ".7z", ".tar"), "an archive; unpack it first"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".npy"), "not a table; read it with read-data"),
    ".npz": "an archive of NumPy's arrays; save each one as .npy",
    ".edn": "EDN; read it with read-edn",
}
_WORKBOOKS = (".xlsx", ".xlsm")
_PARQUET = (".parquet", ".pq")
OTHER_FORMATS = frozenset({*_UNREAD, *_WORKBOOKS, *_PARQUET})
"""The endings of files that are not delimited text."""


def read_data(path: FileName) -> Value:
    """The value in a JSON file, the values in a JSON Lines file, an array, or else a table."""
    from .json_text import parse_json, parse_json_lines

    suffix = suffix_of(path)
    if suffix == ".json":
        return with_checked_keys(parse_json(read_text(path)))
    if suffix in (".jsonl", ".ndjson"):
        return with_checked_keys(parse_json_lines(read_text(path)))
    if suffix == ".npy":
        from .binary_formats import read_array

        return read_array(path)
    return read_table(path)


def read_table(path: FileName, **options: Any) -> ColumnMap:
    """The columns of a text file, a workbook or a Parquet file."""
    from .binary_formats import read_parquet, read_workbook
    from .delimited_tables import parse_table

    suffix = suffix_of(path)
    if suffix in _UNREAD:
        raise LambethError(f"{path} is {_UNREAD[suffix]}")
    if suffix in _PARQUET:
        _refuse(options, options, path)
        return read_parquet(path)
    if suffix in _WORKBOOKS:
        _refuse(options, ["separator"], path)
        return parse_table(
            read_workbook(path, options.pop("sheet", None)), separator=",", **options
        )
    _refuse(options, ["sheet"], path)
    return parse_table(read_text(path, newline=""), **options)


def _refuse(options: Collection[str], unfit: Collection[str], path: FileName) -> None:
    for name in unfit:
        if name in options:
            raise LambethError(f":{name} means nothing for a file such as {path}")
