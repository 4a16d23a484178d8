"""Keys that are equal only for values that no program can tell apart."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import islice

from ....stdlib.distributions.base import ParameterValue
from ....stdlib.errors import LambethError
from ....stdlib.values import (
    Char,
    Keyword,
    Map,
    Ratio,
    Reduced,
    Seq,
    Set,
    Slice,
    Symbol,
    Table,
    Value,
    Vector,
)
from ...runtime.functions import source_of
from .result_slots import Slot

LONGEST = 500
"""A longer sequence may be endless, so it is known by its identity."""
_OWN_KEYS = frozenset({int, str, Keyword, Symbol, Char, Ratio, Slot, type(None)})


class ValueKeys:
    """Hash-conses values. Unlike `=`, it tells a list from a vector, and compares closures."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Value, Hashable]] = {}
        self._tokens: dict[Hashable, object] = {}

    def of(self, value: Value) -> Hashable:
        kind: Value = type(value)
        if kind in _OWN_KEYS:
            return value  # type: ignore[no-any-return]
        if kind is bool or kind is float:
            return kind, value or str(value)  # Zero has a sign.
        if known := self._known.get(id(value)):
            return known[1]
        contents = self._contents(value)
        if contents is None:
            token = object()
        else:
            if meta := getattr(value, "meta", None):
                contents = contents, self.of(meta)
            token = self._tokens.setdefault(contents, object())
        self._known[id(value)] = value, token  # The value is kept, so its id is not used again.
        return token

    def hides_formulas(self, values: Sequence[Value]) -> bool:
        """Whether some collections or functions hold unknown values, so that none may be run."""
        return False

    def _contents(self, value: Value) -> Hashable:
        kind: Value = type(value)
        key_of = self.of
        if kind is Vector or isinstance(value, tuple):
            return kind, *map(key_of, value)
        if kind is Map or kind is Set:
            return kind, *[(key, key_of(item)) for key, item in value.entries()]
        if kind is Table:
            return kind, frozenset((key, key_of(item)) for key, item in value.entries())
        if kind is Slice and len(value) > LONGEST:
            return kind, key_of(value.items), value.index
        if isinstance(value, Seq):
            # A fault in a lazy item is the program's only if it reads that item.
            with suppress(LambethError, ArithmeticError, LookupError, TypeError, ValueError):
                items = tuple(islice(value, LONGEST + 1))
                if _OWN_KEYS.issuperset(map(type, items)) and len(items) <= LONGEST:
                    return kind, *items
                return (kind, *map(key_of, items)) if len(items) <= LONGEST else None
        elif kind is Reduced:
            return kind, key_of(value.value)
        elif closure := source_of(value):
            return closure.node, *map(key_of, closure.captured)
        elif isinstance(value, ParameterValue) and kind.__eq__ is ParameterValue.__eq__:
            return kind, value.name, *map(key_of, value.parameters)
        return None
