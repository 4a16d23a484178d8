"""Finding totals and subtotals by their arithmetic, whatever language their labels are in."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from math import gcd, prod
from typing import Any

import numpy as np

from ..values import Value, Vector

MOST_COLUMNS, MOST_ROWS, MOST_GROUPS = 50, 20_000, 3
"""How far into a table subtotals are looked for. The first groups are enough to tell."""
_TOTAL_COINCIDENCE, _BARE_COINCIDENCE, _SUBTOTAL_COINCIDENCE = 0.03, 2e-3, 2e-4
"""A row is a sum if data would match it less often than this, by an estimate that errs high."""
_TOTAL_WORD = re.compile(
    r"tota+l|\bsum(m?[ae])?\b|summe|somm[ae]|ergebnis|gesamt|razem|celkem|toplam|yhteensä|összesen"
    r"|\b(over)?all\b|итог|всего|σύνολο|[合小总總][計计]|[합소총]계",
    re.IGNORECASE,
)


class SumRows:
    def __init__(self, columns: Sequence[Vector]) -> None:
        self.size = len(columns[0]) if columns else 0
        self.labels: list[Vector] = []
        self.numbers: list[Vector] = []
        for column in columns[:MOST_COLUMNS]:
            kind = next((type(cell) for cell in column if cell is not None), None)
            if kind is str:
                self.labels.append(column)
            elif kind in (int, float):
                self.numbers.append(column)

    def is_total(self, row: int, *, is_named: bool) -> bool:
        """Whether a row near the foot is the sum of all those above, to the digits that it has."""
        chances = []
        for values in self._whole_arrays:
            unit = last_digit(cell := float(values[row]))
            if cell and abs(values[:row].sum() - cell) <= 0.51 * unit:
                if is_named:
                    return True
                # In a series that doubles, every row is the sum of those above.
                doubles = {row - 1, row - 2} <= {*_sums_from(values, 0)}
                if not doubles and np.count_nonzero(values[:row]) > 1:
                    chances.append(self._chance(values, 0, row, unit))
        filled = sum(column[row] is not None for column in self.numbers)
        if not chances:
            return False
        if row == self.size - 1 and any([*each].count(each[row]) == 1 for each in self.labels):
            return min(chances) * filled < _TOTAL_COINCIDENCE * (1 if row > 2 else 0.1)
        is_unlikely = prod(chances) * (self.size - row) ** 2 < _BARE_COINCIDENCE
        return row > 3 and len(chances) == filled and is_unlikely

    def first_subtotal(self) -> int | None:
        """The first of some rows that each sum the group above, with more data below."""
        for values in self._arrays(MOST_ROWS) if self.labels else ():
            for start in (0, 2):  # The first group may be one row and its copy.
                for end in _sums_from(values, start)[:MOST_GROUPS]:
                    chance = self._chance(values, start, end)
                    later = self._chance_of_more(values, end + 1, MOST_GROUPS - 1)
                    is_plain = later < 1 or self._label_chance(start, end) < 1
                    is_unlikely = chance * later < _SUBTOTAL_COINCIDENCE
                    if is_plain and is_unlikely and self._has_data_below(end):
                        return end
        return None

    def _has_data_below(self, row: int) -> bool:
        """Otherwise the row starts a footer, which may hold several statistics."""
        below = range(row + 1, min(row + 13, self.size))
        return len(below) > 1 and (
            len(below) == 12
            or any(
                column[each] is not None and column[each] == column[each + 1]
                for column in self.labels
                for each in below[:-1]
            )
            or any(_sums_from(values, row + 1) for values in self._whole_arrays)
        )

    @cached_property
    def _whole_arrays(self) -> list[Any]:
        return [*self._arrays(self.size)]

    def _arrays(self, rows: int) -> Iterator[Any]:
        for column in self.numbers:
            values = as_floats([*column][:rows])
            yield np.where(abs(values) < 1e100, values, 0.0)

    def _chance_of_more(self, values: Any, start: int, groups: int) -> float:
        ends = _sums_from(values, start)[:MOST_GROUPS] if groups else []
        return min(
            (
                self._chance(values, start, end) * self._chance_of_more(values, end + 1, groups - 1)
                for end in ends
            ),
            default=1.0,
        )

    def _chance(self, values: Any, start: int, end: int, rounding: float = 0) -> float:
        """Roughly how often a datum would be the sum of some rows, and be labelled as it is."""
        terms = values[start:end][values[start:end] != 0]
        unit = gcd(*(int(Decimal(f"{each:.12g}").scaleb(12)) for each in terms[:100])) / 1e12
        chance = max(unit, rounding) / float(abs(terms).mean())
        if terms.min() > 0 or terms.max() < 0:
            chance *= 0.5 ** min(len(terms), 50)  # This is exact for exponential data.
        return min(chance, 1.0) * self._label_chance(start, end)

    def _label_chance(self, start: int, end: int) -> float:
        chance = 1.0
        for column in self.labels:
            label, group = column[end], {column[row] for row in range(start, end)}
            if label in group:
                continue
            names = group - {None}
            if label is None:
                chance = min(chance, 0.05)
            elif _TOTAL_WORD.search(label) or (
                len(names) == 1 and f" {min(names)} " in f" {label} "
            ):
                return 1e-4
        return chance


def as_floats(cells: list[Value]) -> Any:
    """A column of numbers, with NaN for each gap. It is all gaps if a float cannot hold one."""
    try:
        return np.array(cells, float)
    except OverflowError:
        return np.full(len(cells), np.nan)


def last_digit(cell: float) -> float:
    """The place value of the last digit that a number is written with."""
    digits = min(int(Decimal(repr(cell)).normalize().as_tuple().exponent), 0)
    return max(10.0**digits, 1e-12 * abs(cell))


def _sums_from(values: Any, start: int) -> list[int]:
    """The rows that equal the sum of two or more numbers, from `start` to the row above."""
    rest = values[start:]
    before, terms = np.cumsum(rest) - rest, np.cumsum(rest != 0)
    is_sum = (abs(before - rest) <= 1e-11 * abs(rest)) & (rest != 0) & (terms > 2)
    return [start + int(row) for row in is_sum.nonzero()[0]]
