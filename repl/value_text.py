"""Values as text that ends, even where a sequence does not."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, islice

import numpy as np

from ..stdlib.values import Collection, Keyword, Map, Value, Vector, is_lazy, show
from ..stdlib.values.printing import show_float

PRINT_LENGTH = 100
LAZY_ITEMS = 10_000


def full_text(value: Value) -> str:
    """A value on one line, in full but for lazy sequences, which share an allowance of items."""
    return _text_within(count(), value)


def _text_within(spent: Iterator[int], value: Value) -> str:
    if type(value) is float:
        return show_float(value)
    if not isinstance(value, Collection):
        return repr(value) if type(value) is Keyword else show(value)
    if not is_lazy(value):
        return _bracket(value, value.shown_items(partial(_text_within, spent)))
    shown: list[str] = []
    for item in value:
        if next(spent) >= LAZY_ITEMS:
            return _bracket(value, [*shown, "..."])
        shown.append(_text_within(spent, item))
    return _bracket(value, shown)


def _bracket(value: Collection, items: Iterable[str]) -> str:
    return value.opener + value.separator.join(items) + value.closer


def wrapped_text(value: Value, width: int) -> str:
    """A value with the first items of each collection, on lines that fit a width."""
    flat = show(value, limit=PRINT_LENGTH)
    if len(flat) <= width or width < 20 or not isinstance(value, Collection | np.ndarray):
        return flat
    kind = value if isinstance(value, Collection) else Vector
    room, is_map = width - len(kind.opener) - len(kind.closer), isinstance(value, Map)
    items = list(islice(value, PRINT_LENGTH + 1))
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    parts = [(_entry if is_map else wrapped_text)(item, room) for item in items]
    parts[PRINT_LENGTH:] = ["..."] * (len(parts) > PRINT_LENGTH)
    nested = any(isinstance(item, Collection | np.ndarray) for item in items)
    lines = ("," * is_map + "\n").join(parts) if nested else _fill_lines(parts, room)
    return kind.opener + _indent(lines, len(kind.opener)) + kind.closer


def _entry(entry: Value, width: int) -> str:
    key, value = entry
    label = show(key, limit=PRINT_LENGTH) + " "
    return label + _indent(wrapped_text(value, width - len(label)), len(label))


def _fill_lines(words: list[str], width: int) -> str:
    lines = words[:1]
    for word in words[1:]:
        if len(lines[-1]) + len(word) < width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return "\n".join(lines)


def _indent(text: str, columns: int) -> str:
    return text.replace("\n", "\n" + " " * columns)
