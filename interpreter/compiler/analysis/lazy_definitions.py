"""Lazy sequences that definitions hold, and that are known to be harmless data.

Nothing can be told of a lazy sequence by looking at it, but much by the code that made it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from weakref import WeakKeyDictionary, WeakValueDictionary

from ....stdlib.values import Collection, Value, is_lazy
from ...syntax.core_tree import Expression
from ...syntax.vars import Var

_MOST_PARTS = 20_000


@dataclass
class _Origin:
    code: Expression
    sequences: list[Value]
    """They are kept alive, so that their ids are not used again."""


_OF_VAR: WeakKeyDictionary[Var, _Origin] = WeakKeyDictionary()
_BY_ID: WeakValueDictionary[int, _Origin] = WeakValueDictionary()


def lazy_parts(value: Value) -> Iterator[Value]:
    """The outermost lazy sequences among the first parts of some data. None is worked out."""
    pending, room = [value], _MOST_PARTS
    while pending:
        if is_lazy(part := pending.pop()):
            yield part
        elif isinstance(part, Collection) and room:
            items = [*islice(part, room)]
            pending += items
            room -= len(items)


def keep_origin(var: Var, code: Expression, sequences: list[Value]) -> None:
    """Record, until a definition changes, the code that made its harmless sequences."""
    _OF_VAR.pop(var, None)
    if sequences:
        _OF_VAR[var] = origin = _Origin(code, sequences)
        for each in sequences:
            _BY_ID.setdefault(id(each), origin)


def origin_of(sequence: Value) -> Expression | None:
    origin = _BY_ID.get(id(sequence))
    return origin.code if origin else None
