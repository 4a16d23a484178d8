"""Faults, and where in a program they happened."""

from __future__ import annotations

import difflib
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple


class Document:
    """A text that was read. Positions share it, so an error can quote the line as it was then."""

    def __init__(self, name: str, text: str, *, library: bool = False) -> None:
        self.name = name
        self.text = text
        self.library = library


class Position(NamedTuple):
    """A place in a document. Lines and columns count from 1."""

    document: Document
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.document.name}:{self.line}:{self.column}"

    @property
    def source_line(self) -> str:
        lines = self.document.text.split("\n")
        return lines[self.line - 1].rstrip() if self.line <= len(lines) else ""


class Caller(NamedTuple):
    """One entry of the language's call stack."""

    function: str
    position: Position


class LambethError(Exception):
    """A fault in a program or its data.

    A primitive raises it with a message alone; the interpreter adds the position and the stack.
    """

    partial: Any = None
    """If the fault stopped a sampler, the `Posterior` of its draws so far."""
    unconfirmed = False
    """Whether a graph found it. A graph works out lazy items that a run may never read."""

    def __init__(self, message: str, position: Position | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.position = position
        self.stack: list[Caller] = []

    @property
    def file(self) -> str | None:
        return self.position.document.name if self.position else None

    @property
    def line(self) -> int | None:
        return self.position.line if self.position else None

    @property
    def column(self) -> int | None:
        return self.position.column if self.position else None

    def __str__(self) -> str:
        return f"{self.position}: {self.message}" if self.position else self.message


class Unsupported(LambethError):
    """An algorithm or engine cannot run this query. The message names one that can."""

    obstacle: str | None = None
    """What is in the way, without the advice, if that is known apart from the message."""


class Overflow(LambethError):
    """A parameter or a weight is infinite."""


class BlowUp(LambethError):
    """A differential equation has no solution to be found. A run that meets one has no weight."""


class Degenerate(LambethError):
    """A parameter is 0.0 or NaN, or a weight is NaN. The cause may be an overflow or a mistake."""


class ArityError(LambethError):
    """A function was given the wrong number of arguments."""


class OutOfRange(LambethError):
    """An index lies outside its collection."""


class Incomplete(LambethError):
    """The text ended inside a form, so more input could still mend it."""


class LambethWarning(UserWarning):
    """Something that ran, but probably not as its author meant."""


def arity_error(name: str, given: int, accepted: str) -> LambethError:
    noun = "argument" if accepted in ("1", "at least 1") else "arguments"
    return ArityError(f"{name} takes {accepted} {noun}, but was given {given}")


def warn(message: str) -> None:
    warnings.warn(message, LambethWarning, stacklevel=2)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: its nearest known one, if any is near."""
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""
