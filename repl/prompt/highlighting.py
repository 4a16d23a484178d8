"""Colours for the text being edited, and for the bracket that matches the one at the cursor."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter

from prompt_toolkit.application import get_app
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples, split_lines
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.styles import Style

from ...interpreter.builtins.evaluator import Evaluator
from ...stdlib.values import Char, Keyword, Symbol
from .form_spans import Span, outline

# The terminal's own palette, so that it suits light and dark themes alike.
STYLE = Style.from_dict(
    {
        "prompt": "ansigreen bold",
        "continuation": "ansibrightblack",
        "comment": "ansibrightblack italic",
        "string": "ansiyellow",
        "constant": "ansicyan",
        "keyword": "ansimagenta",
        "macro": "ansigreen bold",
        "random": "ansimagenta bold",
        "builtin": "ansiblue",
        "fault": "ansired bold underline",
        "matching": "bold reverse",
        "signature": "bold",
        "bottom-toolbar": "noreverse",
        "summary": "ansibrightblack",
    }
)
_RANDOM = ("sample", "observe", "factor", "condition")


class Highlighter(Lexer):
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator

    def invalidation_hash(self) -> int | None:
        return _cursor()

    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        styles = [""] * len(document.text)
        for start, end, style in self._styled_ranges(outline(document.text), _cursor()):
            styles[start:end] = [f"class:{style}"] * (end - start)
        runs = groupby(zip(styles, document.text, strict=True), itemgetter(0))
        lines = list(
            split_lines([(style, "".join(map(itemgetter(1), run))) for style, run in runs])
        )
        return lambda number: lines[number] if number < len(lines) else []

    def _styled_ranges(self, parent: Span, cursor: int | None) -> Iterator[tuple[int, int, str]]:
        for span in parent.children:
            if span.is_comment:
                yield span.start, span.end, "comment"
            elif span.opener or span.children:
                inside = span.start + len(span.opener)
                matched = span.opener and not span.open and cursor in (inside - 1, span.end)
                if span.faulty or matched:
                    style = "fault" if span.faulty else "matching"
                    yield span.start, inside, style
                    yield span.end - 1, span.end, style
                yield from self._styled_ranges(span, cursor)
            elif style := self._style_of(span):
                yield span.start, span.end, style

    def _style_of(self, span: Span) -> str:
        if span.faulty:
            return "fault"
        if span.is_string or type(span.value) is Char:
            return "string"
        if type(span.value) is not Symbol:
            return "keyword" if type(span.value) is Keyword else "constant"
        var = self.evaluator.namespace.resolve(span.text)
        if var and var.macro:
            return "random" if var.name in _RANDOM else "macro"
        return "builtin" if var and var.builtin else ""


def _cursor() -> int | None:
    """The cursor's offset, or None once the input is accepted, so that no bracket stays marked."""
    app = get_app()
    return None if app.is_done else app.current_buffer.cursor_position
