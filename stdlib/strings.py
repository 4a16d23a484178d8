"""clojure.string. Its `replace` and `escape`, which may take functions, are in the language."""

from __future__ import annotations

import re

from .core.conversions import integer, text
from .core.text import as_pattern, as_text, groups
from .errors import LambethError
from .registry import Library
from .values import MISSING, Char, Seq, Value, Vector, realize, sequence_of, vector_of

define = Library("clojure.string")


def _sought(part: Value) -> str:
    return part.text if type(part) is Char else text(part)


@define("join")
def join(separator: Value, collection: Value = MISSING) -> str:
    """`(join separator? xs)` is the items' text, with a separator between each two."""
    if collection is MISSING:
        separator, collection = "", separator
    return as_text(separator).join(map(as_text, realize(collection)))


@define("split")
def split(string: Value, pattern: Value, limit: Value = 0) -> Vector:
    """The parts between a pattern's matches: at most `limit`, or all but empty ones at the end."""
    parts: list[str] = []
    start = 0
    for match in as_pattern(pattern).finditer(text(string)):
        if len(parts) == integer(limit) - 1:
            break
        if match.end():
            parts.append(string[start : match.start()])
            start = match.end()
    parts.append(string[start:])
    while limit == 0 and start and parts and not parts[-1]:
        parts.pop()
    return vector_of(parts)


@define("split-lines")
def split_lines(string: Value) -> Vector:
    """The lines of a string."""
    return split(string, r"\r?\n")


@define("blank?")
def is_blank(string: Value) -> bool:
    """Whether it is nil, empty or only white space."""
    return string is None or not text(string).strip()


@define("upper-case")
def upper_case(string: Value) -> str:
    """A string in capitals."""
    return as_text(string).upper()


@define("lower-case")
def lower_case(string: Value) -> str:
    """A string in small letters."""
    return as_text(string).lower()


@define("capitalize")
def capitalize(string: Value) -> str:
    """A string with its first letter a capital and the others small."""
    return as_text(string).capitalize()


@define("trim")
def trim(string: Value) -> str:
    """A string without white space at either end."""
    return text(string).strip()


@define("triml")
def trim_left(string: Value) -> str:
    """A string without white space at its start."""
    return text(string).lstrip()


@define("trimr")
def trim_right(string: Value) -> str:
    """A string without white space at its end."""
    return text(string).rstrip()


@define("trim-newline")
def trim_newline(string: Value) -> str:
    """A string without line breaks at its end."""
    return text(string).rstrip("\r\n")


@define("reverse")
def reverse(string: Value) -> str:
    """A string from its last character to its first."""
    return text(string)[::-1]


@define("includes?")
def includes(string: Value, part: Value) -> bool:
    """Whether a string has another inside it."""
    return text(part) in text(string)


@define("starts-with?")
def starts_with(string: Value, part: Value) -> bool:
    """Whether a string begins with another."""
    return text(string).startswith(text(part))


@define("ends-with?")
def ends_with(string: Value, part: Value) -> bool:
    """Whether a string ends with another."""
    return text(string).endswith(text(part))


@define("index-of")
def index_of(string: Value, part: Value, start: Value = 0) -> int | None:
    """Where a string or a character first appears, from `start` on, or nil."""
    index = text(string).find(_sought(part), max(0, integer(start)))
    return None if index < 0 else index


@define("last-index-of")
def last_index_of(string: Value, part: Value, start: Value = MISSING) -> int | None:
    """Where a string or a character last appears, at or before `start`, or nil."""
    end = None if start is MISSING else max(0, integer(start) + len(_sought(part)))
    index = text(string).rfind(_sought(part), 0, end)
    return None if index < 0 else index


@define("re-quote-replacement")
def quote_replacement(replacement: Value) -> str:
    """A replacement in which `$` and `\\` stand for themselves."""
    return re.sub(r"[\\$]", r"\\\g<0>", text(replacement))


@define("%replace")
def replace(string: Value, sought: Value, replacement: Value, count: int = 0) -> str:
    """Replace `count` matches, or all if that is 0."""
    if not isinstance(sought, re.Pattern):
        return text(string).replace(_sought(sought), _sought(replacement), count or -1)

    def fill_replacement(match: re.Match[str]) -> str:
        def part(reference: re.Match[str]) -> str:
            escaped, number, name = reference.groups()
            try:
                return escaped or match[int(number) if number else name] or ""
            except IndexError:
                raise LambethError(f"the pattern has no group {reference[0]}") from None

        return re.sub(r"(?s)\\(.)|\$(\d)|\$\{(\w+)\}", part, text(replacement))

    return sought.sub(fill_replacement, text(string), count)


@define("%pieces")
def pieces(string: Value, pattern: Value, count: int) -> Seq:
    """Pairs of some text and the match that follows it, which is nil at the end."""
    found, start = [], 0
    for match in as_pattern(pattern).finditer(text(string)):
        found.append(Vector((string[start : match.start()], groups(match))))
        start = match.end()
        if len(found) == count:
            break
    return sequence_of((*found, Vector((string[start:], None))))
