"""What a column's cells mean. A column is all numbers, all booleans or all text, nils apart."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import chain, islice

from ..values import Value
from .writing import FORMULA_STARTS

MISSING_CELLS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
_BOOLEANS = {
    spell(str(truth)): truth for truth in (True, False) for spell in (str, str.lower, str.upper)
}
_SPACERS = " '’\u00a0\u202f"
_PLAIN_CHARACTERS = dict.fromkeys(map(ord, "0123456789+-eE\n"))
_GAP = re.compile(f"\n(?:{'|'.join(sorted(MISSING_CELLS))})(?![^\n])")
_SOME_CELLS = re.compile(r"(?s).{1,65536}[^\n]*")
_CELL = re.compile("\n(.*)")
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


def _has_spaces(text: str) -> bool:
    return not text.isascii() or any(space in text for space in " \t\r\v\f\x1c\x1d\x1e\x1f")


def joined(cells: list[str]) -> str:
    """Cells, trimmed, each after a line break. A break within one becomes a carriage return."""
    text = "\n".join(["", *cells])
    if text.count("\n") > len(cells):
        return "\n".join(["", *(cell.strip().replace("\n", "\r") for cell in cells)])
    return "\n".join(["", *map(str.strip, cells)]) if _has_spaces(text) else text


def _cells(text: str) -> list[str]:
    cells = text.split("\n")
    del cells[0]
    return [cell.replace("\r", "\n") for cell in cells] if "\r" in text else cells


class Column:
    """The cells of a column, and the numbers that they are under either decimal mark.

    They are kept `joined`, since a pass over one text is far quicker than one over a million.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._stretches = _GAP.split(text)
        self._present = "".join(self._stretches)
        self.is_code = _LEADING_ZERO.search(self._present) is not None
        """Whether a cell starts as 007 does, which no number would."""
        self.has_marks = "." in self._present or "," in self._present

    @cached_property
    def cells(self) -> list[str]:
        return _cells(self.text)

    @cached_property
    def present(self) -> list[str]:
        return _cells(self._present)

    def numbers(self, mark: str) -> list[Value] | None:
        """The cells that are present as numbers, if they all are."""
        text, first = self._present, _CELL.match(self._present)
        if self.is_code or (first and not is_number(first[1], mark)):
            return None
        # On plain characters Python's own parsers are check enough, and far quicker.
        if not text.translate(_PLAIN_CHARACTERS | {ord(mark): None}):
            text = text.replace(mark, ".")
        elif all(map(_NUMBER[mark].fullmatch, self.present)):
            text = text.translate(_TO_PLAIN[mark])
        else:
            return None
        try:
            cells = chain.from_iterable(_cells(some[0]) for some in _SOME_CELLS.finditer(text))
            return list(map(float if any(sign in text for sign in ".eEnN") else int, cells))
        except ValueError:
            return None

    def booleans(self) -> list[Value] | None:
        if all(map(_BOOLEANS.__contains__, self.present)):
            return [_BOOLEANS[cell] for cell in self.present]
        return None

    def texts(self) -> list[Value]:
        if "\n'" not in self._present:
            return self.present
        return [cell[1:] if cell.startswith(_ESCAPED_FORMULAS) else cell for cell in self.present]

    def with_gaps(self, values: list[Value]) -> tuple[Value, ...]:
        """The values of the cells that are present, with nil for each of the rest."""
        if len(self._stretches) == 1:
            return tuple(values)
        following, filled = iter(values), list[Value]()
        for stretch in self._stretches:
            filled += islice(following, stretch.count("\n"))
            filled.append(None)
        return tuple(filled[:-1])
