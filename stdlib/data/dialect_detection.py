"""Finding the table in the first lines of a file: its separator, and the row of its header."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePath

from ..errors import Document, LambethError, Position
from .cell_types import BOOLEANS, MISSING_CELLS, is_date, is_number
from .quote_masking import NEWLINE, PADDING, QUOTE, has_stray_quote, mask_quotes, unmask

SEPARATORS = "\t;,|"
"""In order of preference: where both split a file evenly, its commas are decimal marks."""
REMARK = re.compile(r"#(?![^ #])")
"""How a comment starts that is unlike a cell such as #12 or #ff0000."""
_HEAD = re.compile(r"(?:#.*\n|\n)*(?:.*\n?){0,24}(?:.{0,2000}\n){0,176}")
"""Any comments and then 200 lines, or fewer if they are long."""
_YEAR = re.compile(r"1[5-9]\d\d|20\d\d|2100")
_ROWS_COMPARED = 20


@dataclass(frozen=True)
class Dialect:
    """What the options of `read-table` say of a file's layout. None leaves it to the file."""

    separator: str | None = None
    header: bool | None = None
    skip: int | None = None
    footer: int | None = None
    comment: str | None = None
    """What starts a comment, or "" if nothing does."""


class Head:
    """The first lines of a file, as the cells that one separator makes of them."""

    def __init__(self, document: Document, text: str, separator: str, dialect: Dialect) -> None:
        self.document, self.separator, self.dialect = document, separator, dialect
        self.lines = mask_quotes(text, separator).split("\n")
        self.rows = [[cell.strip() for cell in line.split(separator)] for line in self.lines]
        self.filled = [index for index, row in enumerate(self.rows) if any(row)]
        mark = "#" if dialect.comment is None else dialect.comment
        plain = [at for at in self.filled if not (mark and self.lines[at].startswith(mark))]
        self.table = [self.rows[index] for index in plain or self.filled]
        widths = Counter(len(row) for row in self.table if not has_stray_quote(row))
        self.votes, self.width = max(((n, width) for width, n in widths.items()), default=(0, 0))

    def text_of(self, cell: str) -> str:
        text = unmask(cell, self.separator).replace(PADDING, "").replace(NEWLINE, " ")
        return " ".join(text.split())

    def error(self, message: str, index: int) -> LambethError:
        line = 1 + index + sum(each.count(NEWLINE) for each in self.lines[:index])
        return LambethError(message, Position(self.document, line, 1))

    def first_row(self) -> int:
        """The index of the header, or of the first row of data if there is no header."""
        if not self.filled:
            raise LambethError(f"{self.document.name} is empty")
        pairs = pairwise(self.filled)
        first = next((at for at, after in pairs if not self._is_title(at, after)), self.filled[-1])
        if self.dialect.header is False or self.has_row_names(first):
            return first
        has_names = self._holds_names(first)
        if has_names is False and self.dialect.header is None:
            is_under_comment = first and self.lines[first - 1].startswith("#")
            remedy = "delete the # of a header above it" if is_under_comment else "add a header"
            raise self.error(
                f"this line looks like data, where the columns' names should be; {remedy}, "
                "or give read-table :header false, or :header true if these are names",
                first,
            )
        if has_names is None and not self.dialect.separator and self._is_lone_title(first - 1):
            other = "\\t" if self.separator == "," else ","
            raise self.error(
                f"this line may be a title, or the name of one column whose cells hold "
                f'{self.separator!r}; give read-table :skip {first}, or :separator "{other}"',
                first - 1,
            )
        return first

    def has_row_names(self, index: int) -> bool:
        """Whether a row is a header with no cell over the row names, as R writes one."""
        row, below = self.rows[index], self._below(index)
        if len(row) != self.width - 1 or self.dialect.header is False or not below:
            return False
        names = [each[0] for each in below]
        if not all(row) or len(set(names)) < len(names) or not any(each[-1] for each in below):
            return False
        next_has_names = self._holds_names(self.rows.index(below[0], index))
        if next_has_names or (len(row) == 1 and next_has_names is None and len(below) > 1):
            return len(row) == 1 and names[:2] == [f"{QUOTE}{n}{QUOTE}" for n in (1, 2)]
        if all(cell.startswith(QUOTE) for cell in row + names):
            return True
        is_counted = names == [str(n + 1) for n in range(len(names))]
        are_words = self.separator == "\t" and not any(map(is_number, names))
        return len(row) > 1 and self.separator.isspace() and (is_counted or are_words)

    def is_spaced(self, *, named_otherwise: bool) -> bool:
        """Whether spaces separate the columns of a file that has no other separator."""
        if self.width < 2:
            return False
        is_even = 1 < self.votes == len(self.table)
        top = self.rows.index(self.table[0])
        is_quoted = all(cell.startswith(QUOTE) for cell in self.rows[top])
        if is_quoted and (len(self.rows[top]) > 1 or self.has_row_names(top)):
            return True
        header = next(at for at in self.filled if at >= top and len(self.rows[at]) == self.width)
        if len(self.rows[top]) == 1 and not self._holds_names(header):
            return False
        kinds = [{*map(self._kind, row)} for row in self._below(header) or [self.rows[header]]]
        has_numbers = 2 * sum(bool(each & {"number", "year"}) for each in kinds) >= len(kinds)
        if has_numbers and not (named_otherwise and "word" in set().union(*kinds)):
            return True
        if is_even and (has_numbers or not named_otherwise):
            raise self.error(
                "spaces may separate these columns or be part of one; give read-table "
                ':separator " " for several, or :separator "," for one',
                top,
            )
        return False

    def _is_title(self, index: int, following: int) -> bool:
        """Whether a row stands above the table, as a title, a note or a comment does."""
        line, row, mark = self.lines[index], self.rows[index], self.dialect.comment
        if mark and line.startswith(mark):
            return True
        if mark is None and line.startswith("#"):
            return self._is_comment(index, following)
        if self.dialect.skip is not None or self.has_row_names(index):
            return False
        if line.startswith("sep="):
            return True
        set_apart, fits = following > index + 1, len(row) == self.width
        used = self._cells_used(row)
        if fits and (self.dialect.header is False or self._kind(row[0]) not in ("word", None)):
            return False
        is_narrow = used < max(map(self._cells_used, self._below(index)), default=0)
        if is_narrow and (used == 1 or set_apart):
            return True
        are_words = all(self._kind(cell) == "word" for cell in self.rows[following] if cell)
        return (set_apart or not fits) and are_words and bool(self._holds_names(following))

    def _is_comment(self, index: int, following: int) -> bool:
        """Whether a line that starts with # is a comment, and not a header such as `#,name`."""
        row, is_remark = self.rows[index], bool(REMARK.match(self.lines[index]))
        if len(row) != self.width or (self._cells_used(row) == 1 < self.width and row[0] != "#"):
            return True
        if self.dialect.header is False or (is_remark and self.separator == " "):
            return is_remark
        next_has_names = self._holds_names(following)
        if next_has_names or REMARK.match(self.lines[following]):
            return True
        if is_remark and next_has_names is None and not self._holds_names(index):
            raise self.error(
                'this line may be a comment or the header; give read-table :comment "#", '
                "or :comment false",
                index,
            )
        return False

    def _is_lone_title(self, index: int) -> bool:
        is_lone = index in self.filled and len(self.rows[index]) == 1 < self.width
        return is_lone and not self.lines[index].startswith((self.dialect.comment or "#", "sep="))

    def _cells_used(self, row: list[str]) -> int:
        return next((at + 1 for at in range(len(row))[::-1] if row[at].replace(QUOTE, "")), 0)

    def _below(self, index: int) -> list[list[str]]:
        rows = (self.rows[at] for at in self.filled if at > index)
        full = [row for row in rows if len(row) == self.width and not REMARK.match(row[0])]
        return full[:_ROWS_COMPARED]

    def _holds_names(self, index: int) -> bool | None:
        """Whether a row is unlike those under it, as a header is. None if nothing tells."""
        below, likes, years = self._below(index), 0, 0
        for at, cell in enumerate(self.rows[index][: self.width]):
            if (kind := self._kind(cell)) is None:
                continue
            kinds = Counter(filter(None, (self._kind(row[at]) for row in below)))
            if kinds["number"]:
                kinds["number"] += kinds.pop("year", 0)
            usual = max(kinds, key=kinds.__getitem__, default=kind)
            if usual == "word":
                continue
            if (kind, usual) == ("year", "number"):
                years += 1
            elif kind == usual or (kind, usual) == ("number", "year"):
                likes += 1
            else:
                return True
        # One year may well be a measurement, but several over other numbers are names.
        return years > 1 and not likes if likes or years else None

    def _kind(self, cell: str) -> str | None:
        text = self.text_of(cell)
        if text in MISSING_CELLS or not any(map(str.isalnum, text)):
            return None
        if is_number(text):
            return "year" if _YEAR.fullmatch(text) else "number"
        return "date" if is_date(text) else "boolean" if text in BOOLEANS else "word"


def head_of(document: Document, text: str, dialect: Dialect) -> Head:
    """The start of a document's text, under the separator that is given or that splits it best."""
    start = next(_HEAD.finditer(text))[0]
    if dialect.separator:
        return Head(document, start, dialect.separator, dialect)
    heads = {each: Head(document, start, each, dialect) for each in SEPARATORS}
    if several := [head for head in heads.values() if head.width > 1]:
        return max(several, key=lambda head: head.votes)
    suffix = PurePath(document.name.lower().removesuffix(".gz")).suffix
    spaced = Head(document, start, " ", dialect)
    if spaced.is_spaced(named_otherwise=suffix in (".csv", ".tsv")):
        return spaced
    return heads["\t" if suffix == ".tsv" else ","]
