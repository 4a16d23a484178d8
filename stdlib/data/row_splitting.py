"""Splitting a delimited file into the cells of its columns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from ..errors import Document, LambethError, Position, warn
from .cell_types import is_number
from .dialect_detection import REMARK, Dialect, head_of
from .quote_masking import BLOCK, NEWLINE, has_stray_quote, mask_quotes, unify_line_ends, unmask

_LINE = re.compile("(?m)^.*")


class Sheet:
    """A file's headings, and for each column one text with a line break before every cell."""

    def __init__(self, document: Document, dialect: Dialect) -> None:
        text = document.text
        # Where lines end in a bare newline, a carriage return in quotes is part of its cell.
        if "\r" in text[: text.find("\n") + 1 or None]:
            text = unify_line_ends(text)
        self.document = Document(document.name, text)
        if dialect.skip:
            text = "\n" * min(dialect.skip, len(text)) + _after_lines(text, dialect.skip)
        if dialect.footer:
            text = "".join(text.rstrip().rsplit("\n", dialect.footer)[: -dialect.footer])
        head = head_of(self.document, text, dialect)
        first = head.first_row()
        self.separator, self._dialect = head.separator, dialect
        self.has_row_names = head.has_row_names(first)
        self._has_header = dialect.header is not False
        names = [head.text_of(cell) if self._has_header else "" for cell in head.rows[first]]
        self.names = [""] * self.has_row_names + names
        self._text = mask_quotes(text, self.separator)
        self._top = sum(len(line) + 1 for line in head.lines[:first])
        self._start = self._top + (len(head.lines[first]) + 1) * self._has_header
        self._mark = "#" if dialect.comment is None else dialect.comment
        self._comments_are_known = any(line.startswith("#") for line in head.lines[:first]) or any(
            is_number(row[0]) for row in head.rows[first + 1 : first + 3]
        )
        self._check_quotes(head.rows[first], self._top)
        width = len(self.names)
        blocks = [["\n".join(cells[at::width]) for at in range(width)] for cells in self._blocks()]
        self.columns = [
            unmask("\n".join(["", *(block[at] for block in blocks)]), self.separator)
            for at in range(width)
        ]

    def position(self, row: int) -> Position:
        """Where a row of data starts. The header is row -1."""
        if row < 0:
            return self._position_at(self._top)
        rows = (offset for offset, cells in self._rows(self._start, len(self._text)) if cells)
        return self._position_at(next(islice(rows, row, None)))

    def error(self, message: str, row: int) -> LambethError:
        return LambethError(message, self.position(row))

    def warn(self, message: str, row: int) -> None:
        warn(f"{self.position(row)}: {message}")

    def _position_at(self, offset: int) -> Position:
        breaks = self._text.count("\n", 0, offset) + self._text.count(NEWLINE, 0, offset)
        return Position(self.document, breaks + 1, 1)

    def _blocks(self) -> Iterator[list[str]]:
        """The cells row after row, some at a time."""
        text, start = self._text, self._start
        last_row, gap = -1, len(text)
        while start < len(text):
            end = text.find("\n", start + BLOCK)
            end = end if end >= 0 else len(text) - text.endswith("\n")
            if cells := self._split(text[start:end]):
                last_row = start
            else:
                for offset, row in self._rows(start, end):
                    cells += row
                    if row:
                        last_row = offset
                    elif last_row >= 0:
                        gap = min(gap, offset)
            if cells:
                yield cells
            start = end + 1
        if gap < last_row:
            message = "this empty row is left out; write NA in it if its values are missing"
            warn(f"{self._position_at(gap)}: {message}")

    def _split(self, text: str) -> list[str]:
        """The cells of some lines, or none unless every line is plainly a row."""
        width, separator, mark = len(self.names), self.separator, self._mark
        if '"' in text or (mark and mark in text and f"\n{mark}" in f"\n{text}"):
            return []
        cells = text.replace("\n", f"{separator}\n{separator}").split(separator)
        ends = ["\n"] * text.count("\n")
        if len(cells) + 1 != (len(ends) + 1) * (width + 1) or cells[width :: width + 1] != ends:
            return []
        del cells[width :: width + 1]
        return cells if all(map(str.strip, cells[::width])) else []

    def _rows(self, start: int, end: int) -> Iterator[tuple[int, list[str]]]:
        """Each row with its offset. An empty row, which may be a row of gaps, has no cells."""
        for match in _LINE.finditer(self._text, start, end):
            line, offset = match[0], match.start()
            row = line.split(self.separator)
            if not "".join(row).strip():
                if len(row) >= len(self.names):
                    yield offset, []
            elif not (self._mark and line.startswith(self._mark) and self._is_comment(row, offset)):
                if '"' in line:
                    self._check_quotes(row, offset)
                yield offset, row if len(row) == len(self.names) else self._fit(row, offset)

    def _is_comment(self, row: list[str], offset: int) -> bool:
        """Whether a line that starts with the mark is a comment, and not a row like `#12,3`."""
        if self._dialect.comment:
            return True
        if not REMARK.match(self._text, offset) and self._text[offset + 1 : offset + 2] != "\n":
            return len(row) == 1 < len(self.names)
        if len(row) != len(self.names) or self._comments_are_known or self.separator == " ":
            return True
        raise LambethError(
            'this line may be a comment or a row; give read-table :comment "#", or :comment false',
            self._position_at(offset),
        )

    def _check_quotes(self, row: list[str], offset: int) -> None:
        if has_stray_quote(row):
            cause = "a quote in this row is not closed, or is not doubled inside its cell"
            if any('\\"' in cell for cell in row):
                cause += '; in R, save it with qmethod = "double"'
            raise LambethError(cause, self._position_at(offset))

    def _fit(self, row: list[str], offset: int) -> list[str]:
        """A row at the header's width. Only cells that are empty, or have no name, may differ."""
        width = len(self.names)
        too_short = len(row) < width and (not self._has_header or any(self.names[len(row) :]))
        if too_short or unmask("".join(row[width:]), self.separator).strip():
            advice = f"quote a cell that holds {self.separator!r}, or :skip lines above the header"
            if too_short:
                advice = "fill it, or give read-table :footer if it is a note under the table"
            raise LambethError(
                f"the table has {width} column{'s' * (width != 1)}, "
                f"but this row has {len(row)}; {advice}",
                self._position_at(offset),
            )
        return row[:width] + [""] * (width - len(row))


def _after_lines(text: str, count: int) -> str:
    return "".join(text.split("\n", count)[count:])
