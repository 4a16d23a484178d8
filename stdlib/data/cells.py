"""What a column's cells mean. A column is all numbers, all booleans or all text, nils apart."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..values import Value
from .writing import FORMULA_STARTS

MISSING_CELLS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
_BOOLEANS = {
    spell(str(truth)): truth for truth in (True, False) for spell in (str, str.lower, str.upper)
}
_SPACERS = " '’\u00a0\u202f"
_PLAIN_CHARACTERS = dict.fromkeys(map(ord, "0123456789+-.eE\n"))
_LEADING_ZERO = re.compile(r"\n0[0-9]")
_ESCAPED_FORMULAS = tuple("'" + start for start in FORMULA_STARTS)


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{group}{_SPACERS}][0-9]{{3}})+"
    digits = rf"(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return re.compile(rf"[-+−]?(?:(?:{digits})(?:e[-+−]?[0-9]+)?|inf|infinity)", re.I | re.A)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("−", "-", "," + _SPACERS),
    ",": str.maketrans("−,", "-.", "." + _SPACERS),
}


def is_number(cell: str, marks: str = ".,") -> bool:
    """Whether a cell is a number under one of some decimal marks."""
    return any(_NUMBER[mark].fullmatch(cell) for mark in marks)


class Column:
    """The cells of a column, and the numbers that they are under either decimal mark."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.cells = list(map(str.strip, cells))
        self.present = self.cells
        if not MISSING_CELLS.isdisjoint(self.cells):
            self.present = [cell for cell in self.cells if cell not in MISSING_CELLS]
        self._joined = "\n" + "\n".join(self.present)
        self.is_code = _LEADING_ZERO.search(self._joined) is not None
        """Whether a cell starts as 007 does, which no number would."""
        self.has_marks = "." in self._joined or "," in self._joined

    def numbers(self, mark: str) -> list[Value] | None:
        """The cells that are present as numbers, if they all are."""
        if self.is_code:
            return None
        cells, text = self.present, self._joined
        if cells and not is_number(cells[0], mark):
            return None
        if mark == "," and "." not in text:
            text = text.replace(",", ".")
            is_plain = not text.translate(_PLAIN_CHARACTERS)
        else:
            is_plain = mark == "." and not text.translate(_PLAIN_CHARACTERS)
        # On plain characters Python's own parsers are check enough, and far quicker.
        if not is_plain:
            if not all(map(_NUMBER[mark].fullmatch, cells)):
                return None
            text = self._joined.translate(_TO_PLAIN[mark])
        if text is not self._joined:
            cells = text[1:].split("\n") if cells else []
        if len(cells) != len(self.present):
            return None
        try:
            return list(map(float if any(sign in text for sign in ".eEnN") else int, cells))
        except ValueError:
            return None

    def booleans(self) -> list[Value] | None:
        if all(map(_BOOLEANS.__contains__, self.present)):
            return [_BOOLEANS[cell] for cell in self.present]
        return None

    def texts(self) -> list[Value]:
        if "\n'" not in self._joined:
            return self.present
        return [cell[1:] if cell.startswith(_ESCAPED_FORMULAS) else cell for cell in self.present]

    def with_gaps(self, values: list[Value]) -> tuple[Value, ...]:
        """The values of the cells that are present, with nil for each of the rest."""
        if self.present is self.cells:
            return tuple(values)
        following = iter(values).__next__
        return tuple([None if cell in MISSING_CELLS else following() for cell in self.cells])
