"""Java's regular expressions, on Python's."""

from __future__ import annotations

import re

from ..errors import LambethError

_CLASSES = {
    "Alpha": "a-zA-Z",
    "Alnum": "a-zA-Z0-9",
    "Blank": r" \t",
    "Digit": "0-9",
    "Lower": "a-z",
    "Punct": r"!-/:-@\[-`{-~",
    "Space": r"\s",
    "Upper": "A-Z",
    "XDigit": "0-9a-fA-F",
}
_ESCAPES = {
    r"\z": r"\Z",
    r"\Z": r"(?=\n?\Z)",
    r"\R": r"(?:\r\n|[\n\r])",
    r"\p{L}": r"(?u:[^\W\d_])",
}
_PART = re.compile(r"(?s)\\Q(.*?)(?:\\E|$)|\\([pP])\{(\w+)\}|\\k<(\w+)>|\\.|\(\?<(?=\w)|[][]")


def compile_pattern(source: str) -> re.Pattern[str]:
    within_class = False

    def translate_part(part: re.Match[str]) -> str:
        nonlocal within_class
        quoted, sign, name, group = part.groups()
        if part[0] in "[]":
            within_class = part[0] == "["
        if quoted is not None:
            return re.escape(quoted)
        if name in _CLASSES and within_class and sign == "p":
            return _CLASSES[name]
        if within_class:
            return part[0]
        if name in _CLASSES:
            return f"[{'^' * (sign == 'P')}{_CLASSES[name]}]"
        if group:
            return f"(?P={group})"
        return "(?P<" if part[0] == "(?<" else _ESCAPES.get(part[0], part[0])

    try:
        return re.compile(_PART.sub(translate_part, source), 0 if "(?u)" in source else re.ASCII)
    except re.error as error:
        raise LambethError(f"this is not a regular expression: {error}") from None
