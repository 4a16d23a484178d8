"""Finding rows at the foot of a table that are statistics of the rows above, and not data."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import isfinite, prod
from typing import Any, NamedTuple

import numpy as np

from ..values import Value, Vector
from .subtotals import SumRows, as_floats, last_digit

MOST_ROWS = 12
_COINCIDENCE = 2e-4
"""A row with no telling label is a summary if data would match so closely less often than this."""
_STATISTICS: dict[str, Callable[[Any], Any]] = {
    "means?|averages?|avg": np.mean,
    "medians?": np.median,
    "sd|std|st(d|andard)?dev(iation)?s?|stabw|standardabweichung|[ée]carttype"
    "|desv(iación|iopadrão)?(est(ándar)?|típica)?|devst|标准差|標準偏差": lambda x: (
        x.std(),
        x.std(ddof=1),
    ),
    "var(iance)?": lambda x: (x.var(), x.var(ddof=1)),
    "sem?|st(d|andard)?err(or)?": lambda x: x.std(ddof=1) / len(x) ** 0.5,
    "mittel(wert)?|durchschnitt|moyenne|m[eé]dia|promedio|gemiddelde|medel(värde)?|gennemsnit"
    "|średnia|průměr|среднее|平均值?|평균": np.mean,
    "n|count|anzahl": len,
    "min(imum)?": np.min,
    "max(imum)?": np.max,
}
_SUM = "totals?|sums?"
"""`SumRows` knows a total."""
_MEAN, _MEDIAN, _SD, *_ = _STATISTICS
_TELLING = (_SUM, _MEAN, _MEDIAN)
"""The other labels may be data, as SD is a state and Max a name."""


class SummaryRow(NamedTuple):
    row: int
    label: str
    claim: str | None
    """How it follows from the rows above, or None if only its label says that it does."""


def first_summary_row(columns: Sequence[Vector]) -> SummaryRow | None:
    size = len(columns[0]) if columns else 0

    @cache
    def numbers(column: int) -> Any:
        return as_floats([*columns[column]])

    def compared(row: int, statistic: str) -> Iterator[float | None]:
        for column, cells in enumerate(columns):
            if type(cells[row]) is float or (type(cells[row]) is int and abs(cells[row]) < 1e18):
                yield _coincidence(cells[row], numbers(column)[:row], statistic)

    def matches(row: int, statistic: str) -> float | None:
        """The chance that all a row's numbers would equal a statistic, if they do."""
        chances = []
        for chance in compared(row, statistic):
            if chance is None:
                return None
            chances.append(chance)
        return prod(chances) if chances else None

    rows = range(max(size - MOST_ROWS, 1), size)
    labels = {row: _label(columns, row) for row in rows}
    suspect, sums = None, SumRows(columns)
    for row, (label, named) in labels.items():
        if named in _TELLING:
            found = named != _SUM and any(chance is not None for chance in compared(row, named))
            suspect = suspect or SummaryRow(row, label, None)
        elif named:
            at_foot = all(labels[below][1] for below in range(row, size))
            found = at_foot and matches(row, named) is not None
        else:
            unlikely = (
                each
                for each in (_MEAN, _SD)
                if row > 3 and (matches(row, each) or 1) * (size - row) ** 2 < _COINCIDENCE
            )
            found = any(unlikely)
        if found or sums.is_total(row, is_named=named == _SUM):
            claim = "is a statistic of" if found else "sums"
            return (
                SummaryRow(suspect.row, suspect.label, claim)
                if suspect
                else SummaryRow(row, label, claim)
            )
    return suspect


def _label(columns: Sequence[Vector], row: int) -> tuple[str, str]:
    """A row's text, and the statistic that it names if no other row has that text."""
    texts = [column for column in columns if type(column[row]) is str]
    for column in texts:
        word = re.sub(r" \(.*\)|^\s*(grand|overall)|[\W_]", "", column[row].lower())
        for statistic in (_SUM, *_STATISTICS):
            if re.fullmatch(statistic, word) and [*column].count(column[row]) == 1:
                return column[row], statistic
    return texts[0][row] if texts else "", ""


def _coincidence(cell: Value, above: Any, statistic: str) -> float | None:
    """Roughly how often a datum would equal a statistic to the cell's digits, if the cell does."""
    above = above[np.isfinite(above)]
    if not (isfinite(cell) and len(above) > (statistic not in _TELLING)):
        return None
    unit = last_digit(cell)
    with np.errstate(all="ignore"):
        if not np.any(abs(np.array(_STATISTICS[statistic](above)) - cell) <= 0.51 * unit):
            return None
        spread = float(above.std())
    if not spread > 0 or abs(cell) < 10 * unit:
        return 1.0
    return min(unit / min(spread, abs(cell)), 1.0)
