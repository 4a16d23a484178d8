"""The records of a JSON or EDN file, in which a key that none of them has is an error."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import chain, islice
from typing import Any, Self

from ..values import ColumnMap, Keyword, Map, TextColumnMap, TextMap, Value, Vector
from ..values.scalars import NO_DEFAULT


class FileRecord(ColumnMap):
    """A map for which a key gives nil if it is `known`, as one that another record has.

    One that is not a row may be a dictionary, so only a keyword is checked there.
    """

    __slots__ = ("is_row", "known")
    complaint = "the data have no key"

    def __init__(
        self, top: dict[Any, Value], known: Map | None = None, is_row: bool = True
    ) -> None:
        super().__init__(top)
        self.known, self.is_row = known or Map({}), is_row

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.flat(), self.known, self.is_row)

    def __call__(self, key: Value, default: Value = NO_DEFAULT) -> Value:
        if (value := self.lookup(key, default)) is not NO_DEFAULT:
            return value
        if (self.is_row or type(key) is Keyword) and not self.known.lookup(key):
            raise self.missing_column(key)
        return None

    def as_strict(self, part: Map) -> ColumnMap:
        return FileRecord(part.flat(), self.known, self.is_row)

    def column_names(self) -> Iterable[Value]:
        return (name for name, _ in chain(self.known.items(), self.items()))

    def put(self, key: Hashable, value: Value) -> Self:
        return self._carried_to(super().put(key, value))

    def remove(self, key: Hashable) -> Self:
        return self._carried_to(super().remove(key))

    def _carried_to(self, changed: Self) -> Self:
        changed.known, changed.is_row = self.known, self.is_row
        return changed


class TextFileRecord(FileRecord, TextMap):
    """A record whose keys are strings."""

    __slots__ = ()


_NESTED = frozenset({Map, TextMap, Vector})
_DEEPEST = 20


def with_checked_keys(value: Value) -> Value:
    """A file's value, in which the maps at one path share their keys."""
    return _checked([value], False, _DEEPEST)[0]


def _checked(values: list[Value], are_items: bool, depth: int) -> list[Value]:
    """All the values at one path, which `are_items` if they are in vectors."""
    if not depth or _NESTED.isdisjoint(map(type, values)):
        return values
    inner = [*chain.from_iterable(each for each in values if type(each) is Vector)]
    items = _checked(inner, True, depth - 1)
    columns = defaultdict(list)
    for each in values:
        if type(each) in (Map, TextMap):
            for key, cell in each.flat().items():
                columns[key].append(cell)
    cells = {key: iter(_checked(column, False, depth - 1)) for key, column in columns.items()}
    is_text = TextMap in map(type, values)
    known, rest = (TextMap if is_text else Map)(dict.fromkeys(columns, True)), iter(items)

    def rebuilt(value: Value) -> Value:
        if type(value) is Vector and items is not inner:
            return Vector(tuple(islice(rest, len(value))))
        if type(value) not in (Map, TextMap):
            return value
        entries = {key: next(cells[key]) for key in value.flat()}
        if are_items and len(entries) == len(known):
            return (TextColumnMap if is_text else ColumnMap)(entries)
        # In EDN a keyword may be a datum, so a map that is not a row is left as a dictionary.
        if not (are_items or is_text):
            return Map(entries)
        return (TextFileRecord if is_text else FileRecord)(entries, known, are_items)

    return [*map(rebuilt, values)]
