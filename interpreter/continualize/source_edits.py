"""Where each form of a document begins and ends, and changes to its text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ...stdlib.errors import Document, LambethError, Position
from ...stdlib.values import MISSING, Symbol, Value, split_name
from ..expander.namespaces import Namespace
from ..syntax.reader import Reader

_QUOTED = 60


class Edit(NamedTuple):
    """New text for a range. It adds no line, so a form keeps its line number."""

    document: Document
    start: int
    end: int
    text: str


@dataclass(eq=False)
class FormSpan:
    """A form as it was written, from `start` up to `end`, and the forms directly inside it."""

    form: Value
    position: Position
    start: int
    end: int
    parts: list[FormSpan]

    @property
    def head(self) -> str:
        """The unqualified name that a list begins with, if any."""
        is_list = self.position.document.text.startswith(("(", "#("), self.start)
        first = self.parts[0].form if is_list and self.parts else None
        return split_name(first.text)[1] if type(first) is Symbol else ""

    def walk(self) -> Iterator[FormSpan]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def holds(self, position: Position) -> bool:
        return any(each.position == position for each in self.walk())

    def replaced(self, text: str) -> Edit:
        return Edit(self.position.document, self.start, self.end, text)

    def before(self, text: str) -> Edit:
        return Edit(self.position.document, self.start, self.start, text)

    def after(self, text: str) -> Edit:
        return Edit(self.position.document, self.end, self.end, text)

    def text(self, edits: Iterable[Edit] = ()) -> str:
        """Its text, with those of some edits that fall inside it."""
        document, done = self.position.document, self.start
        pieces: list[str] = []
        own = (each for each in edits if each.document is document)
        for edit in sorted(own, key=lambda edit: (edit.start, edit.end)):
            if self.start < edit.start < self.end:
                pieces += document.text[done : edit.start], edit.text
                done = edit.end
        return "".join((*pieces, document.text[done : self.end]))

    def quoted(self, edits: Iterable[Edit] = ()) -> str:
        """Its text on one short line, for a comment."""
        line = " ".join(self.text(edits).split())
        return line if len(line) <= _QUOTED else f"{line[: _QUOTED - 4]} ..."

    def comments(self) -> str:
        """The lines of comment directly above it."""
        lines = self.position.document.text[: self.start].split("\n")[:-1]
        above = ""
        while lines and lines[-1].lstrip().startswith(";"):
            above = f"{lines.pop().strip()}\n{above}"
        return above


class _SpanReader(Reader):
    def __init__(self, document: Document, namespace: Namespace) -> None:
        def qualify(alias: str | None) -> str:
            return ((alias and namespace.qualified(alias)) or namespace).name

        super().__init__(document, qualify)
        self.line_starts = [0, *(each.end() for each in re.finditer("\r\n?|\n", document.text))]
        self.spans: list[FormSpan] = []

    def offset(self, line: int, column: int) -> int:
        return self.line_starts[line - 1] + column - 1

    def read_from(self, key: str) -> Value:
        position, outer, self.spans = self.start, self.spans, []
        form = super().read_from(key)
        if form is not MISSING:
            start, end = self.offset(*position[1:]), self.offset(*self.pos) + 1
            outer.append(FormSpan(form, position, start, end, self.spans))
        self.spans = outer
        return form


def spans_of(document: Document, namespace: Namespace) -> list[FormSpan]:
    """A document's top-level forms, counting those in a form that only groups them."""
    return _spans(document, namespace, len(document.text))


@lru_cache(maxsize=64)
def _spans(document: Document, namespace: Namespace, length: int) -> list[FormSpan]:
    """Piped input is one document that grows, and may end in the middle of a form."""

    def ungrouped(span: FormSpan) -> list[FormSpan]:
        if span.head not in ("do", "with-primitive-procedures"):
            return [span]
        return [each for part in span.parts for each in ungrouped(part)]

    reader = _SpanReader(document, namespace)
    tops = reader.spans
    with suppress(LambethError):
        list(reader.forms(0, length))
    return [each for span in tops for each in ungrouped(span)]
