"""The language's names for data files: lambeth.data, clojure.data.csv and clojure.data.json."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable
from typing import TypeVar

from ..errors import Document, LambethError, Position
from ..keyword_options import read_options, whole
from ..registry import Effect, Library
from ..run_state import RUN
from ..values import (
    Char,
    ColumnMap,
    Keyword,
    Map,
    TextColumnMap,
    TextMap,
    Value,
    Vector,
    brief,
    iterate,
    map_of,
    realize,
    sequence_of,
    truthy,
    vector_of,
)
from . import reading, writing
from .cell_types import unescape
from .file_records import with_checked_keys
from .files import LARGEST_FILE, path_of, read_bytes, read_text, suffix_of, write_text
from .json_text import json_text, parse_json
from .writing import name_of

Parsed = TypeVar("Parsed")

data = Library("lambeth.data", cheap=False)
data_csv = Library("clojure.data.csv", cheap=False)
data_json = Library("clojure.data.json", cheap=False)


@data("read-data", effect=Effect.EFFECTFUL)
def read_data(path: Value) -> Value:
    """The contents of a table, or of a JSON, JSON Lines or .npy file, as `--data` reads it."""
    return _parsed(reading.read_data, path)


@data("read-table", "read-csv", "read-tsv", effect=Effect.EFFECTFUL)
def read_table(path: Value, *options: Value) -> Map:
    """A text, .xlsx or Parquet table as a map from keywords to columns. Gaps are nil.

    Options, for what the file leaves in doubt: `:separator`, `:decimal`, `:header`, `:skip`,
    `:footer`, `:subtotals`, `:comment`, `:missing`, `:text` and `:sheet`.
    """
    given = read_options(options, _TABLE_OPTIONS)
    chosen = {name: _TABLE_OPTIONS[name](given, name) for name in given}
    return _parsed(reading.read_table, path, **chosen)


def _parsed(read: Callable[..., Parsed], path: Value, **options: Value) -> Parsed:
    """A file's value. The runs of a query parse it again only if its bytes have changed."""
    if not ((run := RUN.get(None)) and run.inferring):
        return read(path, **options)
    key, contents = (read, path_of(path), repr(options)), read_bytes(path).getvalue()
    if run.cache.get(key, [None])[0] != contents:
        run.cache[key] = contents, read(path, **options)
    return run.cache[key][1]  # type: ignore[no-any-return]


def _decimal_mark(given: dict[str, Value], option: str) -> str | None:
    if (mark := _character(given, option)) not in (None, ".", ","):
        raise LambethError(f':decimal must be "." or ",", not {brief(mark)}')
    return mark


def _separator(given: dict[str, Value], option: str) -> str | None:
    if (separator := _character(given, option)) and separator in '"\r\n\0':
        raise LambethError(f"{brief(separator)} cannot separate columns")
    return separator


def _names(given: dict[str, Value], option: str) -> list[str]:
    value = given[option]
    return [
        *map(name_of, [value] if isinstance(value, str | Keyword | int | float) else realize(value))
    ]


def _line_count(given: dict[str, Value], option: str) -> int:
    return whole(given[option], f":{option}", 0, LARGEST_FILE)


def _comment_mark(given: dict[str, Value], option: str) -> str:
    if given[option] is True:
        return "#"
    return name_of(given[option]) if truthy(given[option]) else ""


@data("read-json", effect=Effect.EFFECTFUL)
def read_json(path: Value) -> Value:
    """The value in a JSON file. An object's entries are found by string or by keyword."""
    return with_checked_keys(parse_json(read_text(path)))


@data("table-rows")
def table_rows(table: Value) -> Vector:
    """A map of columns as a vector of maps, one for each row."""
    if not isinstance(table, Map):
        raise LambethError(f"expected a map of columns, not {brief(table)}")
    keys, kind = table.flat(), _column_map_for([table])
    _, rows = header_and_rows(table)
    return vector_of(kind(dict(zip(keys, row, strict=True))) for row in rows)


@data("table-columns")
def table_columns(rows: Value) -> Map:
    """A sequence of maps as a map of columns, with nil where a row lacks a key."""
    rows = realize(rows)
    for row in rows:
        if not isinstance(row, Map):
            raise LambethError(f"a row must be a map, not {brief(row)}")
    keys = map_of(entry for row in rows for entry in row.items())
    columns = map_of((key, vector_of(row.lookup(key) for row in rows)) for key, _ in keys.items())
    return _column_map_for(rows)(columns.flat())


def _column_map_for(maps: Iterable[Map]) -> type[ColumnMap]:
    kinds = set(map(type, maps))
    return TextColumnMap if kinds and all(issubclass(k, TextMap) for k in kinds) else ColumnMap


def header_and_columns(table: Value) -> tuple[list[Value], list[tuple[Value, ...]]]:
    """The keys and the columns of a map of columns, or of a sequence of maps."""
    columns = table if isinstance(table, Map) else table_columns(table)
    keys = [key for key, _ in columns.items()]
    cells = [realize(column) for _, column in columns.items()]
    for key, column in zip(keys, cells, strict=True):
        if len(column) != len(cells[0]):
            raise LambethError(
                f"column {brief(key)} has {len(column)} cells, "
                f"but {brief(keys[0])} has {len(cells[0])}"
            )
    return keys, cells


def header_and_rows(table: Value) -> tuple[list[Value], Iterable[tuple[Value, ...]]]:
    """The keys and the rows of a map of columns, or of a sequence of maps."""
    keys, columns = header_and_columns(table)
    return keys, zip(*columns, strict=True)


@data("write-table", effect=Effect.EFFECTFUL)
def write_table(path: Value, table: Value) -> None:
    """Save a map of columns, or a sequence of maps, as CSV (or as TSV, if the name ends so)."""
    if (suffix := suffix_of(path)) in reading.OTHER_FORMATS:
        raise LambethError(f"write-table writes CSV or TSV, so the name cannot end in {suffix}")
    separator = "\t" if suffix == ".tsv" else ","
    write_text(path, writing.table_text(*header_and_columns(table), separator))


@data("write-json", effect=Effect.EFFECTFUL)
def write_json(path: Value, value: Value) -> None:
    """Save a value as JSON."""
    write_text(path, json_text(value) + "\n")


@data_csv("read-csv", effect=Effect.EFFECTFUL)
def read_csv(source: Value, *options: Value) -> Value:
    """The rows of a string or a reader, as vectors of strings. Options: `:separator`, `:quote`."""
    given = read_options(options, ("separator", "quote"))
    document = _document(source)
    reader = csv.reader(
        io.StringIO(document.text, newline=""),
        delimiter=_character(given, "separator") or ",",
        quotechar=_character(given, "quote") or '"',
        strict=True,
    )
    try:
        return sequence_of(tuple(vector_of(map(unescape, row or [""])) for row in reader))
    except csv.Error as error:
        position = Position(document, reader.line_num, 1)
        raise LambethError(f"this is not CSV: {error}", position) from None


@data_csv("write-csv", effect=Effect.EFFECTFUL)
def write_csv(writer: Value, rows: Value, *options: Value) -> None:
    """Write rows to a writer. Options: `:separator`, `:quote`, `:newline` (`:lf` or `:cr+lf`)."""
    given = read_options(options, ("separator", "quote", "newline"))
    writing.write_csv(
        _writer(writer),
        map(realize, iterate(rows)),
        separator=_character(given, "separator") or ",",
        quote=_character(given, "quote") or '"',
        newline="\r\n" if given.get("newline") is Keyword("cr+lf") else "\n",
    )


@data_json("read-str", "read", effect=Effect.EFFECTFUL)
def read_str(source: Value, *options: Value) -> Value:
    """The value in a string or a reader of JSON.

    `:key-fn` changes each key. `:value-fn` takes a key and its value and gives a new value, or
    itself to leave the entry out.
    """
    given = read_options(options, ("key_fn", "value_fn"))
    return parse_json(_document(source), _revision(given, reading=True))


@data_json("write-str")
def write_str(value: Value, *options: Value) -> str:
    """A value as JSON text. Options: `:key-fn` and `:value-fn` as in `read-str`, `:indent true`."""
    given = read_options(options, ("key_fn", "value_fn", "indent"))
    indent = 2 if truthy(given.get("indent")) else None
    return json_text(value, _revision(given, reading=False), indent)


@data_json("write", effect=Effect.EFFECTFUL)
def write(value: Value, writer: Value, *options: Value) -> None:
    """Write a value to a writer as JSON, with the options of `write-str`."""
    _writer(writer).write(write_str(value, *options))


def _revision(given: dict[str, Value], *, reading: bool) -> Callable[[Map], Map] | None:
    key_fn, value_fn = given.get("key_fn"), given.get("value_fn")
    if key_fn is None and value_fn is None:
        return None

    def revise(entries: Map) -> Map:
        revised = []
        for key, value in entries.items():
            new_key = key if key_fn is None else key_fn(key)
            if value_fn is not None:
                value = value_fn(new_key if reading else key, value)
            if value_fn is None or value is not value_fn:
                revised.append((new_key, value))
        return map_of(revised)

    return revise


def _character(given: dict[str, Value], option: str) -> str | None:
    value = given.get(option)
    if value is None:
        return None
    if not isinstance(value, str | Char) or len(name_of(value)) != 1:
        raise LambethError(f":{option} must be one character, not {brief(value)}")
    return name_of(value)


_TABLE_OPTIONS: dict[str, Callable[[dict[str, Value], str], Value]] = {
    "separator": _separator,
    "decimal": _decimal_mark,
    "header": lambda given, name: truthy(given[name]),
    "skip": _line_count,
    "footer": _line_count,
    "subtotals": lambda given, name: truthy(given[name]),
    "comment": _comment_mark,
    "missing": _names,
    "text": _names,
    "sheet": lambda given, name: name_of(given[name]),
}


def _document(source: Value) -> Document:
    if not isinstance(source, str) and not hasattr(source, "read"):
        raise LambethError(f"expected a string or a reader, not {brief(source)}")
    text = source if isinstance(source, str) else source.read()
    return Document(str(getattr(source, "name", "<string>")), text.removeprefix("\ufeff"))


def _writer(writer: Value) -> Value:
    if not hasattr(writer, "write"):
        raise LambethError(f"expected a writer, not {brief(writer)}")
    return writer
