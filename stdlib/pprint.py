"""clojure.pprint."""

from __future__ import annotations

import numpy as np

from .core.dynamic_bindings import bound_value
from .core.output import as_stream, output
from .core.text import as_text, finite
from .registry import Effect, Library
from .values import MISSING, Collection, Map, Value, iterate, realize, show

define = Library("clojure.pprint", cheap=False)
MARGIN = 72
define.constant("*print-right-margin*", MARGIN, "The width that `pprint` keeps within.")


def _lay_out(value: Value, column: int, margin: int, limit: int | None) -> str:
    """A value on one line if it fits there, and otherwise with each item on a line of its own."""
    # No more items than columns can fit, so a long collection is not printed just to measure it.
    flat = show(value, limit=margin if limit is None else limit)
    if column + len(flat) <= margin or not isinstance(value, Collection | np.ndarray):
        return flat
    opener, closer = getattr(value, "opener", "["), getattr(value, "closer", "]")
    column += len(opener)

    def entry(pair: Value) -> str:
        key = _lay_out(pair[0], column, margin, limit)
        beside = f"{key} {show(pair[1], limit=margin if limit is None else limit)}"
        if column + len(beside) < margin:
            return beside
        return f"{key}\n{' ' * column}{_lay_out(pair[1], column, margin, limit)}"

    lines: list[str] = []
    for item in iterate(value):
        if len(lines) == limit:
            lines.append("...")
            break
        lines.append(
            entry(item) if isinstance(value, Map) else _lay_out(item, column, margin, limit)
        )
    return opener + f"{',' * isinstance(value, Map)}\n{' ' * column}".join(lines) + closer


@define("pprint", effect=Effect.EFFECTFUL)
def pprint(value: Value, writer: Value = MISSING) -> None:
    """Prints a value readably, breaking the collections that do not fit on a line."""
    margin = bound_value("clojure.pprint/*print-right-margin*", MARGIN) or MARGIN
    limit = bound_value("clojure.core/*print-length*", None)
    shown = _lay_out(finite(value) if limit is None else value, 0, margin, limit)
    (output() if writer is MISSING else as_stream(writer)).write(shown + "\n")


@define("print-table", effect=Effect.EFFECTFUL)
def print_table(keys: Value, rows: Value = MISSING) -> None:
    """`(print-table keys? rows)` prints maps as the rows of a table."""
    if not (table := realize(keys if rows is MISSING else rows)):
        return
    keys = [key for key, _ in table[0].items()] if rows is MISSING else realize(keys)
    cells = [[*map(as_text, row)] for row in (keys, *(map(row.lookup, keys) for row in table))]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [f"| {' | '.join(map(str.rjust, row, widths))} |" for row in cells]
    lines.insert(1, f"|-{'-+-'.join('-' * width for width in widths)}-|")
    output().write("\n" + "\n".join(lines) + "\n")
