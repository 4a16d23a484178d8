"""A posterior's draws as a table in text: a row for each draw, and a column for each part."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from ..stdlib.data import atomic_write, write_csv
from ..stdlib.data.writing import name_of
from ..stdlib.values import Collection, Ratio, Value, show
from .value_text import full_text

if TYPE_CHECKING:
    from ..interpreter.posterior.posterior import Posterior

TABLES = ("csv", "tsv", "jsonl")
_BATCH = 4096


def format_of(path: Path, format: str) -> str:
    """The name's ending decides the kind of file, and else `format` does."""
    suffix = path.suffix.lower().removeprefix(".")
    return suffix if suffix in (*TABLES, "npz") else format


def save_draws(posterior: Posterior, path: Path, format: str) -> None:
    if (format := format_of(path, format)) in TABLES:
        with atomic_write(path) as file:
            write_draws(posterior, file, format)
    else:
        posterior.save(path)


def write_draws(posterior: Posterior, file: IO[str], format: str) -> None:
    columns = posterior.columns()
    lengths = [len(chain) for chain in posterior.answer.chains]
    if len(lengths) > 1:
        columns.setdefault("chain", np.repeat(range(len(lengths)), lengths))
    write_columns(columns, file, format)


def write_columns(
    columns: dict[str, Value], file: IO[str], format: str, *, header: bool = True
) -> None:
    if format == "jsonl":
        keys = (json.dumps(name).replace("%", "%%") for name in columns)
        line = "{" + ", ".join(f"{key}: %s" for key in keys) + "}\n"
        texts = (
            _numerals(each) if _is_plain(each) else map(json.dumps, map(_datum, _cells(each)))
            for each in columns.values()
        )
        _write_lines(file, line, texts)
        return
    separator = "\t" if format == "tsv" else ","
    write_csv(file, [columns] * header, separator=separator)
    if all(map(_is_plain, columns.values())):
        line = separator.join(["%s"] * len(columns)) + "\n"
        _write_lines(file, line, map(_numerals, columns.values()))
    else:
        write_csv(file, zip(*map(_cells, columns.values()), strict=True), separator=separator)


def _write_lines(file: IO[str], line: str, columns: Iterable[Iterable[str]]) -> None:
    lines = map(line.__mod__, zip(*columns, strict=True))
    while text := "".join(islice(lines, _BATCH)):
        file.write(text)


def _is_plain(column: Value) -> bool:
    """Whether it holds only finite numbers or booleans, which CSV and JSON spell alike."""
    is_array = isinstance(column, np.ndarray) and column.dtype.kind in "biuf"
    return is_array and bool(np.isfinite(column).all())


def _numerals(column: Value) -> Iterable[str]:
    return map(("false", "true").__getitem__ if column.dtype == bool else repr, column.tolist())


def _cells(column: Value) -> Iterable[Value]:
    cells = column.tolist() if isinstance(column, np.ndarray) else column
    return (full_text(each) if isinstance(each, Collection) else each for each in cells)


def _datum(value: Value) -> Value:
    """What JSON has no notation for is given as text."""
    if isinstance(value, float | Ratio):
        return float(value) if math.isfinite(value) else show(value)
    return value if value is None or isinstance(value, int) else name_of(value)
