"""Where each form of some unfinished text lies, as the language's own reader sees it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from ...interpreter.syntax.reader import Reader
from ...stdlib.errors import Document, Incomplete, LambethError
from ...stdlib.values import MISSING, Value

_OPENER = re.compile(r"(#\??)?[(\[{]")


@dataclass
class Span:
    """A form or a comment. The root is the whole text."""

    source: str = field(repr=False)
    start: int
    end: int = 0
    value: Value = MISSING
    open: bool = False
    faulty: bool = False
    children: list[Span] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    @property
    def opener(self) -> str:
        """The bracket, with any `#` before it, if this is a collection."""
        match = _OPENER.match(self.source, self.start, self.end)
        return match[0] if match else ""

    @property
    def is_string(self) -> bool:
        return self.source.startswith(('"', '#"'), self.start)

    @property
    def is_comment(self) -> bool:
        return self.source.startswith((";", "#_", "#!"), self.start)

    @property
    def items(self) -> list[Span]:
        return [child for child in self.children if not child.is_comment]

    @property
    def head(self) -> str:
        """The text of what a list calls."""
        return self.items[0].text if self.opener.endswith("(") and self.items else ""

    def walk(self) -> Iterator[Span]:
        """The spans within it, each before its own."""
        for child in self.children:
            yield child
            yield from child.walk()

    def unclosed(self) -> list[Span]:
        """The collections, and any string, that the text ends inside, outermost first."""
        last = self.children[-1] if self.children else None
        if last is None or not last.open:
            return []
        return [last] * bool(last.opener or last.is_string) + last.unclosed()


class _Outliner(Reader):
    """Notes each form that it reads, and goes on past any fault but the end of the text."""

    def __init__(self, root: Span) -> None:
        super().__init__(Document("<input>", root.source))
        self.offset = 0
        self.within = [root]

    def getc(self) -> str:
        character: str = super().getc()
        self.offset += len(character)
        return character

    def skip_line(self) -> None:
        """Every character counts towards the offset."""

    def read_from(self, key: str) -> Value:
        if not key:
            return super().read_from(key)
        span = Span(self.document.text, self.offset - 1)
        self.within[-1].children.append(span)
        self.within.append(span)
        try:
            span.value = super().read_from(key)
        except Incomplete:
            span.open = True
            raise
        except LambethError:
            span.value, span.faulty = self.start, True
        finally:
            span.end = self.offset
            self.within.pop()
        return span.value


@lru_cache(maxsize=4)
def outline(text: str) -> Span:
    root = Span(text, 0, len(text))
    with suppress(Incomplete):
        list(_Outliner(root).forms())
    return root


def is_incomplete(text: str) -> bool:
    """Whether more input must follow, and could make the text readable."""
    spans = list(outline(text).walk())
    return any(span.open for span in spans) and not any(span.faulty for span in spans)
