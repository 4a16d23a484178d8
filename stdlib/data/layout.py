"""Finding the table in a delimited file: its separator, its header and its cells."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from ..errors import Document, LambethError, Position
from .cells import MISSING_CELLS, is_number, joined

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = "\t;,|"
"""In order of preference: where both split a file evenly, its commas are decimal marks."""
_SAMPLE_CHARACTERS = 1 << 18
_BLOCK = 1 << 16
_SAMPLE_ROWS = 200


class Sheet:
    """A file's column names, and each column's cells, `joined`."""

    def __init__(self, document: Document, separator: str | None, *, header: bool) -> None:
        self.document = document
        start = document.text[:_SAMPLE_CHARACTERS]
        self.separator = separator or max(SEPARATORS, key=lambda each: _evenness(start, each))
        sample = _sample(start, self.separator)
        self._titles = _count_titles(sample)
        self._header = header
        first = sample[self._titles] if sample else []
        self.names = [" ".join(cell.split()) if header else "" for cell in first]
        # In a file of one column, a pair of quotes is how an empty cell is written.
        self._quotes_gaps = len(first) == 1 and '\n""\n' in document.text
        width = len(self.names)
        blocks = [[joined(cells[at::width]) for at in range(width)] for cells in self._blocks()]
        self.columns = ["".join(block[at] for block in blocks) for at in range(width)]
        if not first:
            raise LambethError(f"{document.name} is empty")
        if all(map(is_number, filter(None, self.names))) and header:
            raise self.error(
                "this line holds numbers where the columns' names should be; "
                "add a header, or give :header false",
                -1,
            )

    def position(self, row: int) -> Position:
        """Where a row of data starts. The header is row -1."""
        reader = _reader(self.document.text, self.separator)
        wanted, line = row + self._header, 1
        for index, cells in enumerate(reader):
            if index >= self._titles and not self._is_blank(cells):
                if wanted == 0:
                    break
                wanted -= 1
            line = reader.line_num + 1
        return Position(self.document, line, 1)

    def error(self, message: str, row: int) -> LambethError:
        return LambethError(message, self.position(row))

    def _is_blank(self, row: list[str]) -> bool:
        return not "".join(row).strip() and not (row == [""] and self._quotes_gaps)

    def _blocks(self) -> Iterator[list[str]]:
        """The cells row after row, some at a time so that they stay in the processor's cache.

        Plain lines are merely split, which is far quicker. The rest, from the first that is not,
        are left to the csv module.
        """
        text = self.document.text
        start = line = 0
        skipped = self._titles + self._header
        if skipped == 1 and '"' not in text[: (end := text.find("\n") + 1)] and end:
            start, line, skipped = end, 1, 0
        while not skipped and start < len(text):
            end = text.find("\n", start + _BLOCK) + 1 or len(text)
            if (cells := self._split(text[start:end].removesuffix("\n"))) is None:
                break
            yield cells
            start, line = end, line + len(cells) // len(self.names)
        yield from self._parsed(text[start:], skipped, line)

    def _split(self, text: str) -> list[str] | None:
        """The cells of some lines, if none is quoted, blank or ragged."""
        width, separator = len(self.names), self.separator
        cells = text.replace("\n", f"{separator}\n{separator}").split(separator)
        ends = ["\n"] * text.count("\n")
        if len(cells) + 1 != (len(ends) + 1) * (width + 1) or cells[width :: width + 1] != ends:
            return None
        del cells[width :: width + 1]
        is_plain = '"' not in text and separator != " " and all(map(str.strip, cells[::width]))
        return cells if is_plain else None

    def _parsed(self, text: str, skipped: int, lines_before: int) -> Iterator[list[str]]:
        width, cells = len(self.names), []
        reader, line = _reader(text, self.separator), lines_before
        try:
            for _ in islice(reader, skipped):
                line = lines_before + reader.line_num
            for row in reader:
                if len(row) == width > 0 and row[0].strip():
                    cells += row
                elif not self._is_blank(row):
                    cells += self._fitted(row, line + 1)
                line = lines_before + reader.line_num
                if len(cells) > _BLOCK // 8:
                    yield cells
                    cells = []
        except csv.Error as error:
            cause = "a quote in this row is not closed, or is not doubled inside its cell"
            if "limit" in str(error):
                cause += f", or a cell is longer than {csv.field_size_limit():,} characters"
            raise LambethError(cause, Position(self.document, line + 1, 1)) from None
        yield cells

    def _fitted(self, row: list[str], line: int) -> list[str]:
        """A row at the header's width. Only cells that are empty, or have no name, may differ."""
        width = len(self.names)
        too_short = len(row) < width and (not self._header or any(self.names[len(row) :]))
        if too_short or "".join(row[width:]).strip():
            advice = "" if too_short else f"; quote a cell that holds {self.separator!r}"
            raise LambethError(
                f"the table has {width} column{'s' * (width != 1)}, "
                f"but this row has {len(row)}{advice}",
                Position(self.document, line, 1),
            )
        return row[:width] + [""] * (width - len(row))


def _reader(text: str, separator: str) -> Reader:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)


def _sample(text: str, separator: str) -> list[list[str]]:
    """The first rows that can be read, or none if they are all blank."""
    rows = []
    with suppress(csv.Error):
        for row in islice(_reader(text, separator), _SAMPLE_ROWS):
            rows.append([cell.strip() for cell in row])
    return rows if any(map(any, rows)) else []


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells, and that number."""
    widths = Counter(map(len, filter(any, rows)))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _evenness(text: str, separator: str) -> tuple[int, bool]:
    count, width = _usual_width(_sample(text, separator))
    return (count, False) if width > 1 else (0, separator == ",")


def _count_titles(rows: list[list[str]]) -> int:
    """How many rows stand above the header: blanks, titles, notes and comments."""
    _, usual = _usual_width(rows)
    width = max((len(_trimmed(row)) for row in rows if len(row) == usual), default=0)
    filled = [index for index, row in enumerate(rows) if any(row)]
    for index, following in pairwise(filled):
        row = _trimmed(rows[index])
        set_apart = following > index + 1
        if row[0].startswith("sep="):
            is_title = True
        elif len(row) < width:
            is_title = len(row) == 1 or set_apart or row[0].startswith("#")
        else:
            # As wide as the table, so it is the header unless another row of names follows.
            is_title = (set_apart or row[0].startswith("#")) and _is_header(rows, following)
        if not is_title:
            return index
    return filled[0] if filled else 0


def _is_header(rows: list[list[str]], index: int) -> bool:
    """Whether a row is all words, and has numbers under it."""
    row = _trimmed(rows[index])
    is_words = not any(cell in MISSING_CELLS or is_number(cell) for cell in row)
    return is_words and any(is_number(cell) for below in rows[index + 1 :] for cell in below)


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((index + 1 for index, cell in enumerate(row) if cell), default=0)]
