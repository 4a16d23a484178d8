"""Choosing a reader by a file's name."""

from __future__ import annotations

from ..errors import LambethError
from ..values import Value
from .files import FileName, path_of, read_text

_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def read_data(path: FileName) -> Value:
    """The value in a JSON file, the values in a JSON Lines file, or else a table's columns."""
    from .json_text import parse_json, parse_json_lines
    from .tables import parse_table

    suffix = path_of(path).suffix.lower()
    if suffix in _WORKBOOKS:
        raise LambethError(f"{path} is a spreadsheet's own file; save it as CSV UTF-8")
    if suffix == ".edn":
        raise LambethError(f"{path} is EDN; read it with read-edn")
    if suffix == ".json":
        return parse_json(read_text(path))
    if suffix in (".jsonl", ".ndjson"):
        return parse_json_lines(read_text(path))
    return parse_table(read_text(path))
