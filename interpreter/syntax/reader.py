"""Clojure's syntax, read into values that know their positions."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import TYPE_CHECKING, Any

from hy.reader.hy_reader import HyReader

from ...stdlib.errors import Document, Incomplete, LambethError, Position
from ...stdlib.values import (
    MISSING,
    Char,
    Keyword,
    Map,
    Symbol,
    Value,
    Vector,
    list_of,
    map_of,
    ratio,
    set_of,
    split_name,
    vector_of,
)
from ...stdlib.values.regex import compile_pattern
from ...stdlib.values.scalars import CHARACTER_NAMES

if TYPE_CHECKING:  # Hy supplies it inside the class body.

    def reader_for(key: str) -> Callable[[Callable[..., Value]], Callable[..., Value]]: ...


NESTING_LIMIT = 400
LONGEST_NUMBER = 4300
"""As many digits as Python reads."""

_INTEGER = re.compile(r"([-+]?)(?:0[xX]([\da-fA-F]+)|0([0-7]+)|(\d\d?)[rR](\w+)|(0|[1-9]\d*))N?")
_FLOAT = re.compile(r"[-+]?(?=\d+[.eEM]|\.\d)(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?M?")
_RATIO = re.compile(r"([-+]?\d+)/(\d*[1-9]\d*)")
_NUMBER_START = re.compile(r"[-+]?\.?\d")
_LITERALS = {"nil": None, "true": True, "false": False}
_SYMBOLIC = {"Inf": math.inf, "-Inf": -math.inf, "NaN": math.nan}
_ESCAPES = dict(zip('tnrbf"\\', '\t\n\r\b\f"\\', strict=True))
_WRAPPERS = {"'": "quote", "`": "syntax-quote", "@": "clojure.core/deref"}
_DELIMITERS = frozenset('()[]{}";@^`~\\,')
_serials = count()


class Reader(HyReader):  # type: ignore[misc]
    """Hy's character stream and dispatch table, with Clojure's syntax in place of Hy's.

    `qualify` turns the alias in `::alias/name`, or None for `::name`, into a namespace's name.
    """

    def __init__(
        self, document: Document, qualify: Callable[[str | None], str] = lambda _: "user"
    ) -> None:
        super().__init__()
        self.document = document
        self.qualify = qualify
        self.start = Position(document, 1, 1)
        """Where the form now being read begins."""
        self.lines_before = 0
        self.stream: io.StringIO | None = None
        """The text being read, if all of it is at hand."""
        self.openers: list[tuple[str, Position]] = []
        self.prefixes = 0
        self.parameters: dict[int, Symbol] | None = None

    def forms(self, start: int = 0, end: int | None = None) -> Iterator[tuple[Value, Position]]:
        """Each top-level form with its position, read only when asked for."""
        self.lines_before = self.document.text.count("\n", 0, start)
        self.stream = io.StringIO(self.document.text[start:end], newline=None)
        yield from self.parse(self.stream, self.document.name)

    def parse_forms_until(self, closer: str) -> Iterator[tuple[Value, Position]]:
        while (key := self.next_key()) != closer:
            start = self.start
            if (form := self.read_from(key)) is not MISSING:
                yield form, start

    def parse_one_form(self) -> Value:
        """The form after a prefix, such as a quote."""
        start = self.start
        self.check_depth()
        self.prefixes += 1
        try:
            while (key := self.next_key()) and key not in ")]}":
                if (form := self.read_from(key)) is not MISSING:
                    return form
        finally:
            self.prefixes -= 1
        raise (LambethError if key else Incomplete)("a form must follow this", start)

    def next_key(self) -> str:
        while (key := self.getc()).isspace() or key == ",":
            pass
        line, column = self.pos
        self.start = Position(self.document, line + self.lines_before, column)
        return str(key)

    def read_from(self, key: str) -> Value:
        """The form that begins with a character, or MISSING for a comment."""
        if not key:
            opener, position = self.openers[-1]
            raise Incomplete(f"this {opener} is never closed", position)
        handler = self.reader_table.get(key)
        return handler(self, key) if handler else self.read_default(key)

    def fault(self, message: str) -> LambethError:
        return LambethError(message, self.start)

    def check_depth(self) -> None:
        if len(self.openers) + self.prefixes == NESTING_LIMIT:
            raise self.fault(f"forms nest more than {NESTING_LIMIT} deep")

    def token(self, text: str = "") -> str:
        while (key := self.peekc()) and key not in _DELIMITERS and not key.isspace():
            text += self.getc()
        return text

    def read_default(self, key: str) -> Value:
        text = self.token(key)
        if _NUMBER_START.match(text):
            return self.number(text)
        if self.parameters is not None and re.fullmatch(r"%([1-9]\d?|&)?", text):
            index = 0 if text == "%&" else int(text[1:] or 1)
            return self.parameters.setdefault(index, _parameter())
        return _LITERALS[text] if text in _LITERALS else Symbol(text, self.start)

    def number(self, text: str) -> Value:
        if len(text) > LONGEST_NUMBER:
            raise self.fault(f"a number may be written with {LONGEST_NUMBER:,} characters")
        try:
            if match := _INTEGER.fullmatch(text):
                sign, hexadecimal, octal, radix, digits, decimal = match.groups()
                base = 16 if hexadecimal else 8 if octal else int(radix or 10)
                return int(sign + (hexadecimal or octal or digits or decimal), base)
            if match := _RATIO.fullmatch(text):
                return ratio(int(match[1]), int(match[2]))
            if _FLOAT.fullmatch(text):
                return float(text.removesuffix("M"))
        except ValueError:
            pass
        raise self.fault(f"{text[:40]} is not a number")

    def items(self, opener: str) -> list[Value]:
        self.check_depth()
        start = self.start
        self.openers.append((opener, start))
        items = [form for form, _ in self.parse_forms_until(")]}"["([{".index(opener[-1])])]
        self.openers.pop()
        self.start = start
        return items

    @reader_for("(")
    def read_list(self, key: str) -> Value:
        return list_of(self.items(key), self.start)

    @reader_for("[")
    def read_vector(self, key: str) -> Value:
        return vector_of(self.items(key))

    @reader_for("{")
    def read_map(self, key: str) -> Value:
        items = self.items(key)
        if len(items) % 2:
            raise self.fault("a map needs a value for each key")
        return self.distinct(map_of(zip(items[::2], items[1::2], strict=True)), len(items) // 2)

    def distinct(self, collection: Any, written: int) -> Value:
        if len(collection) < written:
            raise self.fault("this literal has the same key twice")
        return collection

    @reader_for(")")
    @reader_for("]")
    @reader_for("}")
    def read_closer(self, key: str) -> Value:
        if not self.openers:
            raise self.fault(f"this {key} closes nothing")
        opener, position = self.openers[-1]
        where = f"line {self.start.line}, column {self.start.column}"
        raise LambethError(f"this {opener} is closed by {key} at {where}", position)

    @reader_for(";")
    def read_comment(self, _: str) -> Value:
        while self.getc() not in ("\n", ""):
            self.skip_line()
        return MISSING

    def skip_line(self) -> None:
        """A worksheet's saved plots are megabytes of comment. Hy still counts the line's end."""
        if self.stream and self.stream.readline().endswith("\n"):
            self.stream.seek(self.stream.tell() - 1)

    @reader_for(":")
    def read_keyword(self, _: str) -> Value:
        text = self.token()
        if not text.lstrip(":"):
            raise self.fault("a keyword needs a name")
        if text.startswith(":"):
            alias, name = split_name(text[1:])
            text = f"{self.qualify(alias)}/{name}"
        return Keyword(text)

    def string_text(self) -> str:
        """The text up to the closing quote, with its escapes as written."""
        text = []
        while (key := self.getc()) != '"':
            if not key:
                raise Incomplete("this string is never closed", self.start)
            text.append(key + self.getc() if key == "\\" else key)
        return "".join(text)

    @reader_for('"')
    def read_string(self, _: str) -> Value:
        def unescape(match: re.Match[str]) -> str:
            if match[3] is None:
                return chr(int(match[1], 16) if match[1] else int(match[2], 8))
            if match[3] not in _ESCAPES:
                raise self.fault(f"{match[0]} is not an escape; a backslash is written \\\\")
            return _ESCAPES[match[3]]

        return re.sub(r"(?s)\\(?:u([\da-fA-F]{4})|([0-7]{1,3})|(.))", unescape, self.string_text())

    @reader_for("\\")
    def read_character(self, _: str) -> Value:
        text = self.token(self.getc())
        if match := re.fullmatch(r"u([\da-fA-F]{4})|o([0-7]{1,3})", text):
            text = chr(int(match[1], 16) if match[1] else int(match[2], 8))
        if len(text) != 1 and text not in CHARACTER_NAMES:
            raise self.fault(f"\\{text} is not a character")
        return Char(CHARACTER_NAMES.get(text, text))

    def wrap_next(self, name: str) -> Value:
        start = self.start
        return list_of((Symbol(name, start), self.parse_one_form()), start)

    @reader_for("'")
    @reader_for("`")
    @reader_for("@")
    def read_prefixed(self, key: str) -> Value:
        return self.wrap_next(_WRAPPERS[key])

    @reader_for("~")
    def read_unquote(self, _: str) -> Value:
        splicing = self.peek_and_getc("@")
        return self.wrap_next("clojure.core/unquote" + ("-splicing" if splicing else ""))

    @reader_for("^")
    def read_metadata(self, _: str) -> Value:
        meta, form = self.parse_one_form(), self.parse_one_form()
        if not isinstance(meta, Map):
            meta = map_of([(meta, True) if type(meta) is Keyword else (Keyword("tag"), meta)])
        if isinstance(form, Symbol | Vector | Map):
            earlier = getattr(form, "meta", None)
            form.meta = earlier.conj(meta) if earlier else meta
        return form

    @reader_for("#")
    def read_dispatch(self, _: str) -> Value:
        match key := self.getc():
            case "{":
                items = self.items("#{")
                return self.distinct(set_of(items), len(items))
            case "(":
                return self.function()
            case '"':
                return self.pattern()
            case "'":
                return self.wrap_next("var")
            case "^":
                return self.read_metadata(key)
            case "_":
                self.parse_one_form()
                return MISSING
            case "!":
                return self.read_comment(key)
            case "?":
                return self.conditional()
            case "#" if (name := self.token()) in _SYMBOLIC:
                return _SYMBOLIC[name]
        raise self.fault(f"#{self.token(key)} is not syntax that can be read")

    def function(self) -> Value:
        if self.parameters is not None:
            raise self.fault("#( ) cannot nest; write the inner one with fn")
        used: dict[int, Symbol] = {}
        self.parameters = used
        body = list_of(self.items("#("), self.start)
        self.parameters = None
        names = [used.get(index) or _parameter() for index in range(1, max(used, default=0) + 1)]
        if 0 in used:
            names += Symbol("&"), used[0]
        return list_of((Symbol("fn*"), vector_of(names), body), self.start)

    def pattern(self) -> Value:
        try:
            return compile_pattern(self.string_text())
        except LambethError as error:
            raise (error if error.position else self.fault(error.message)) from None

    def conditional(self) -> Value:
        if self.getc() != "(":
            raise self.fault("#? takes a list of features and forms")
        items = self.items("#?(")
        features = map(Keyword, ("lambeth", "clj", "default"))
        choices = map_of(zip(items[::2], items[1::2], strict=False))
        return next((choices.find(f) for f in features if choices.find(f) is not MISSING), MISSING)


def _parameter() -> Symbol:
    return Symbol(f"p__{next(_serials)}#")


def read_all(text: str, name: str = "<string>") -> list[Value]:
    return [form for form, _ in Reader(Document(name, text)).forms()]
