"""A posterior's draws as a table in text: a row for each draw, and a column for each part."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from ..stdlib.data import atomic_write, write_csv
from ..stdlib.data.writing import name_of
from ..stdlib.values import Collection, Ratio, Value, show
from .printing import whole

if TYPE_CHECKING:
    from ..interpreter.report.posterior import Posterior

TABLES = ("csv", "tsv", "jsonl")


def save_draws(posterior: Posterior, path: Path, format: str) -> None:
    """The name's ending decides the kind of file, and else `format` does."""
    suffix = path.suffix.lower().removeprefix(".")
    format = suffix if suffix in (*TABLES, "npz") else format
    if format in TABLES:
        with atomic_write(path) as file:
            write_draws(posterior, file, format)
    else:
        posterior.save(path)


def write_draws(posterior: Posterior, file: IO[str], format: str) -> None:
    columns = posterior.columns()
    lengths = [len(chain) for chain in posterior.answer.chains]
    if len(lengths) > 1:
        columns.setdefault("chain", np.repeat(range(len(lengths)), lengths))
    rows = zip(*map(_cells, columns.values()), strict=True)
    if format == "jsonl":
        for row in rows:
            file.write(json.dumps(dict(zip(columns, map(_datum, row), strict=True))) + "\n")
    else:
        for part in ([columns], rows):
            write_csv(file, part, separator="\t" if format == "tsv" else ",")


def _cells(column: Value) -> list[Value]:
    if isinstance(column, np.ndarray):
        return list(column.tolist())
    return [whole(each) if isinstance(each, Collection) else each for each in column]


def _datum(value: Value) -> Value:
    """What JSON has no notation for is given as text."""
    if isinstance(value, float | Ratio):
        return float(value) if math.isfinite(value) else show(value)
    return value if value is None or isinstance(value, int) else name_of(value)
