"""Maps that carry more than their entries: records, and maps with metadata."""

from __future__ import annotations

from collections.abc import Hashable
from copy import copy
from types import FunctionType
from typing import Any, Self

from ..errors import LambethError
from ..registry import Library, primitive_of
from ..values import Keyword, Lazy, Map, Set, Symbol, Value, Vector, brief, is_lazy, show
from ..values.interfaces import ComputesMetadata, HasText
from .classes import Class

define = Library("clojure.core")


class MapWithMeta(Map):
    """A map that hands its attributes on to the maps that are made from it."""

    def _like_this(self, other: Self) -> Self:
        other.__dict__, other.meta = self.__dict__, getattr(self, "meta", None)
        return other

    def put(self, key: Hashable, value: Value) -> Self:
        return self._like_this(super().put(key, value))

    def remove(self, key: Hashable) -> Self:
        return self._like_this(super().remove(key))

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), (self.__dict__, {"meta": getattr(self, "meta", None)})


class Record(MapWithMeta, HasText):
    kind: Class

    @property
    def opener(self) -> str:  # type: ignore[override]
        return f"#{self.kind.name}{{"

    def dissoc(self, key: Value) -> Map:
        is_field = type(key) is Keyword and key in self.kind.fields
        return Map(self.flat()).dissoc(key) if is_field else super().dissoc(key)

    def as_text(self) -> Value:
        return self.kind.methods.get("toString", show)(self)

    def __eq__(self, other: object) -> bool:
        return type(other) is Record and other.kind == self.kind and super().__eq__(other)

    __hash__ = Map.__hash__


@define("record?")
def is_record(x: Value) -> bool:
    """Whether it was made by a `defrecord`'s constructor."""
    return type(kind := getattr(x, "kind", None)) is Class and kind.is_record


@Library("clojure.core", cheap=False)("meta")
def meta(x: Value) -> Value:
    """A value's metadata, or nil."""
    return x.metadata() if isinstance(x, ComputesMetadata) else getattr(x, "meta", None)


@define("with-meta")
def with_meta(x: Value, metadata: Value) -> Value:
    """An equal value with a map as its metadata. Only maps keep theirs when they are changed."""
    if metadata is not None and not isinstance(metadata, Map):
        raise LambethError(f"metadata is a map, not {brief(metadata)}")
    marked: Value
    if type(x) is Map or type(x) is Set:
        marked = (MapWithMeta if type(x) is Map else Set)(x.top)
        marked.below, marked.gone, marked.size = x.below, x.gone, x.size
    elif type(x) is Vector:
        marked = Vector(x.tail, x.tree)
    elif type(x) is Symbol:
        marked = Symbol(x.text, x.position)
    elif is_lazy(x):
        marked = Lazy(lambda: x)
    elif type(x) is FunctionType and not primitive_of(x):
        marked = FunctionType(x.__code__, x.__globals__, x.__name__, x.__defaults__, x.__closure__)
    elif hasattr(type(x), "meta") and not isinstance(x, ComputesMetadata):
        marked = copy(x)
    else:
        raise LambethError(f"{brief(x)} cannot carry metadata")
    marked.meta = metadata
    return marked
