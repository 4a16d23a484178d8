"""JSON, to and from the language's values."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import Document, LambethError, Position
from ..values import (
    Char,
    Collection,
    Keyword,
    Map,
    Ratio,
    Symbol,
    TextMap,
    Value,
    Vector,
    brief,
    realize,
)
from .writing import name_of

Entries = list[tuple[str, Value]]
_CONSTANTS = {"NaN": None, "Infinity": np.inf, "-Infinity": -np.inf}


def _vectors(value: Any) -> Value:
    if type(value) is not list:
        return value
    return Vector(tuple(map(_vectors, value) if list in map(type, value) else value))


def _text_map(entries: Entries) -> Map:
    table = dict(entries)
    if len(table) < len(entries):
        [(key, _)] = Counter(key for key, _ in entries).most_common(1)
        raise LambethError(f"an object has the key {brief(key)} twice")
    if list in map(type, table.values()):
        table = {key: _vectors(value) for key, value in entries}
    return TextMap(table)


def _decoder(revise: Callable[[Map], Map] | None = None) -> json.JSONDecoder:
    hook = _text_map if revise is None else lambda entries: revise(_text_map(entries))
    return json.JSONDecoder(object_pairs_hook=hook, parse_constant=_CONSTANTS.__getitem__)


def _decode(decoder: json.JSONDecoder, text: str, document: Document, line: int) -> Value:
    """The value of some text that starts at a line of a document."""
    try:
        return _vectors(decoder.decode(text))
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        before, rest = text[: error.pos].rstrip(), text[error.pos :]
        if rest.startswith(("#", "//", "/*")):
            cause = "it cannot have comments"
        elif before.endswith(",") and rest.startswith(("]", "}")):
            cause = "it cannot have a comma after the last item"
        position = Position(document, line + error.lineno - 1, error.colno)
        raise LambethError(f"this is not JSON: {cause[0].lower()}{cause[1:]}", position) from None
    except ValueError:  # Python's limit on digits.
        raise LambethError(f"{document.name} has a number that is too long to read") from None
    except RecursionError:
        raise LambethError(f"{document.name} is nested too deeply to read") from None


def _check_not_empty(document: Document) -> None:
    if not document.text or document.text.isspace():
        raise LambethError(f"{document.name} is empty")


def parse_json(document: Document, revise: Callable[[Map], Map] | None = None) -> Value:
    """Arrays are vectors, NaN is nil, and objects are text maps unless `revise` changes them."""
    _check_not_empty(document)
    return _decode(_decoder(revise), document.text, document, 1)


def parse_json_lines(document: Document) -> Vector:
    _check_not_empty(document)
    decoder = _decoder()
    lines = enumerate(document.text.split("\n"), 1)
    return Vector(tuple(_decode(decoder, text, document, n) for n, text in lines if text.strip()))


def json_text(
    value: Value, revise: Callable[[Map], Map] | None = None, indent: int | None = None
) -> str:
    """A value as JSON. `revise` changes each map first."""

    def plain(value: Value) -> Any:
        if isinstance(value, Map):
            value = revise(value) if revise else value
            entries = {name_of(key): item for key, item in value.items()}
            if len(entries) < len(value):
                raise LambethError(f"two keys of {brief(value)} are the same in JSON")
            return entries
        if isinstance(value, Collection | np.ndarray):
            return realize(value)
        if isinstance(value, Keyword | Symbol | Char):
            return value.text
        if isinstance(value, Ratio):
            return float(value)
        raise LambethError(f"JSON cannot hold {brief(value)}")

    separators = (",", ": " if indent else ":")
    try:
        return json.dumps(
            value, default=plain, allow_nan=False, indent=indent, separators=separators
        )
    except ValueError:
        raise LambethError("JSON cannot hold an infinity or NaN") from None
