"""What a column's cells mean. A column is all numbers, all booleans or all text, nils apart."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache, cached_property
from itertools import islice

import numpy as np

from ..values import Value
from .quote_masking import NEWLINE, PADDING

MISSING_CELLS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
BOOLEANS = {
    spell(str(truth)): truth for truth in (True, False) for spell in (str, str.lower, str.upper)
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_SPACERS = " '’\u00a0\u202f"
_PLAIN_CHARACTERS = b"0123456789+-eE\n"
_TO_PLAIN = {
    ".": str.maketrans("−", "-", "," + _SPACERS),
    ",": str.maketrans("−,", "-.", "." + _SPACERS),
}


@cache
def _number_pattern(mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{'.,'.replace(mark, '')}{_SPACERS}][0-9]{{3}})+"
    digits = rf"(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return re.compile(rf"[-+−]?(?:(?:{digits})(?:e[-+−]?[0-9]+)?|inf|infinity)", re.I | re.A)


def is_number(cell: str, marks: str = ".,") -> bool:
    """Whether a cell is a number under one of some decimal marks."""
    return any(_number_pattern(mark).fullmatch(cell) for mark in marks)


def is_date(cell: str) -> bool:
    """Whether a cell has the form of a date or a time of day."""
    return bool(re.fullmatch(r"\d+([-/.:])\d+\1\d+([T ].*)?|\d\d?:\d\d|\d{4}-\d\d", cell))


def has_codes(lines: str) -> bool:
    """Whether a line after the first starts as 007 does, which no number would."""
    return re.search(r"\n0[0-9]", lines) is not None


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run some text."""
    return text.lstrip(" ").startswith(_FORMULA_STARTS)


def is_mistakable(text: str) -> bool:
    """Whether some text would be taken for a formula, a number, a boolean or a gap."""
    bare = text.strip()
    return is_formula(text) or bare in MISSING_CELLS or bare in BOOLEANS or is_number(bare)


def is_escaped(cell: str) -> bool:
    """Whether a cell's first apostrophe only marks the rest as text."""
    return cell.startswith("'") and (is_mistakable(rest := cell.lstrip("'")) or is_date(rest))


def unescape(cell: str) -> str:
    return cell[1:] if is_escaped(cell) else cell


def _is_padded(text: str) -> bool:
    """Whether a cell may have white space at an edge."""
    if not text.isascii() or any(space in text for space in "\t\r\v\f\x1c\x1d\x1e\x1f"):
        return True
    return " " in text and ("\n " in text or " \n" in text or text.endswith(" "))


def _cells(text: str) -> list[str]:
    cells = text.split("\n")
    del cells[0]
    return cells


def _parse_numbers(text: str) -> list[Value]:
    """Plain numbers, each after a line break: floats, unless they are all written as integers."""
    are_floats, numbers = any(sign in text for sign in ".eEnN"), []
    for block in re.findall(r"(?s).{1,65536}[^\n]*", text):
        floats = np.loadtxt([block[1:].replace("\n", ",")], delimiter=",", ndmin=1)
        if are_floats:
            numbers += floats.tolist()
        elif np.abs(floats).max() < 2**53:
            numbers += floats.astype(int).tolist()
        else:
            numbers += map(int, _cells(block))
    return numbers


def _may_hold(text: str, mark: str) -> bool:
    optional = ".0" if is_number(mark, ".") else ""
    return all(c in text for c in mark if c not in optional)


def _gap_pattern(mark: str) -> str:
    """A number marks a gap however many zeros end its decimals, as -999 does in -999.00."""
    if not (number := re.fullmatch(r"(-?[0-9]+)(?:\.([0-9]*?)0*)?", mark)):
        return re.escape(mark)
    if number[2]:
        return f"{number[1]}[.,]{number[2]}0*"
    return f"{number[1]}(?:[.]0*|,0|,00)?"  # 999,000 may be thousands.


class CellColumn:
    """The cells of a column, and the numbers that they are under either decimal mark.

    They are kept as one text with a line break before each, since a pass over one text is far
    quicker than one over a million.
    """

    def __init__(self, text: str, missing: Collection[str] = MISSING_CELLS) -> None:
        self.written = text
        text = text.replace(PADDING, "") if "\0" in text else text
        if _is_padded(text):
            text = "\n".join(map(str.strip, text.split("\n")))
        self.text = text
        # A search for each character is far quicker than the pattern.
        marks = sorted(_gap_pattern(m) for m in missing if m and _may_hold(text, m))
        has_gaps = marks or "\n\n" in text or text.endswith("\n")
        gap = f"\n(?:{'|'.join(marks)})?(?![^\n])"
        self._stretches = re.split(gap, text) if has_gaps else [text]
        self._present = "".join(self._stretches)
        self._gap = re.compile("|".join(["", *marks]))
        self.is_code = has_codes(self._present)
        self.has_marks = "." in self._present or "," in self._present

    @cached_property
    def cells(self) -> list[str]:
        return _cells(self.text)

    @cached_property
    def present(self) -> list[str]:
        return _cells(self._present)

    def numbers(self, mark: str) -> list[Value] | None:
        """The cells that are present as numbers, if they all are."""
        text, first = self._present, re.match("\n(.*)", self._present)
        if self.is_code or (first and not is_number(first[1], mark)):
            return None
        # On plain characters NumPy's parser is check enough, and far quicker.
        if not text.encode().translate(None, _PLAIN_CHARACTERS + mark.encode()):
            text = text.replace(mark, ".")
        elif all(map(_number_pattern(mark).fullmatch, self.present)):
            text = text.translate(_TO_PLAIN[mark])
        else:
            return None
        try:
            return _parse_numbers(text)
        except ValueError:
            return None

    def booleans(self) -> list[Value] | None:
        if all(map(BOOLEANS.__contains__, self.present)):
            return [BOOLEANS[cell] for cell in self.present]
        return None

    def texts(self) -> list[Value]:
        """The cells that are present as text, with any padding that was inside their quotes."""
        texts = self.present
        if "\0" in self.written and PADDING in self.written:
            exact = (cell.strip().replace(PADDING, "") for cell in _cells(self.written))
            pairs = zip(exact, self.cells, strict=True)
            texts = [text for text, cell in pairs if not self._gap.fullmatch(cell)]
        if "\0" in self._present:
            texts = [text.replace(NEWLINE, "\n") for text in texts]
        return [*map(unescape, texts)] if "'" in self._present else texts

    def with_gaps(self, values: list[Value]) -> tuple[Value, ...]:
        """The values of the cells that are present, with nil for each of the rest."""
        if len(self._stretches) == 1:
            return tuple(values)
        following, filled = iter(values), list[Value]()
        for stretch in self._stretches:
            filled += islice(following, stretch.count("\n"))
            filled.append(None)
        return tuple(filled[:-1])
