"""Top-level definitions."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

from ...stdlib.core.dynamic_bindings import bound_value
from ...stdlib.errors import LambethError, Position
from ...stdlib.values import MISSING, Keyword, Map, Symbol, Value, keyword_map, map_of
from ...stdlib.values.interfaces import ComputesMetadata

Cached = TypeVar("Cached", bound=Callable[..., Any])
_CODE_CACHES: list[Any] = []


def code_cache(function: Cached) -> Cached:
    """Cache work on code until a definition changes, since old code holds on to old data."""
    _CODE_CACHES.append(cached := lru_cache(maxsize=1024)(function))
    return cast(Cached, cached)


class Var(ComputesMetadata):
    """A name in a namespace. Reading `value` before it is set raises AttributeError."""

    __slots__ = (
        "__weakref__",
        "builtin",
        "doc",
        "drawn",
        "is_simulated_from",
        "macro",
        "meta",
        "name",
        "namespace",
        "position",
        "value",
    )
    value: Value

    redefinitions: ClassVar[int] = 0
    """Goes up whenever code compiled against the current definitions may have gone stale."""

    def __init__(self, namespace: str, name: str, *, builtin: bool = False) -> None:
        self.namespace = namespace
        self.name = name
        self.builtin = builtin
        self.macro = False
        self.drawn = frozenset[Var]()
        """The definitions whose top-level draws went into the value, this one included."""
        self.is_simulated_from = False
        """Whether a later definition drew values that depend on this one, as on a covariate."""
        self.doc = ""
        self.meta: Value = None
        self.position: Position | None = None

    @property
    def bound(self) -> bool:
        return hasattr(self, "value")

    @property
    def dynamic(self) -> bool:
        return type(self) is DynamicVar

    @dynamic.setter
    def dynamic(self, dynamic: bool) -> None:
        # Compiled code reads `value`, which stays a plain slot in all other definitions.
        self.__class__ = DynamicVar if dynamic else Var

    @property
    def private(self) -> bool:
        return bool(Keyword("private")(self.meta))

    @property
    def qualified(self) -> str:
        return f"{self.namespace}/{self.name}"

    def metadata(self) -> Map:
        names = keyword_map(name=Symbol(self.name), ns=Symbol(self.namespace))
        extras = keyword_map(doc=self.doc, macro=self.macro)
        return names.conj(map_of(each for each in extras.items() if each[1])).conj(self.meta)

    def bind(self, value: Value) -> Var:
        if self.builtin and self.bound:
            raise LambethError(f"{self.name} is built in; define your own with def")
        self.value, self.drawn, self.is_simulated_from = value, frozenset(), False
        if not self.builtin:
            Var.redefinitions += 1
            for cache in _CODE_CACHES:
                cache.cache_clear()
        return self

    def __call__(self, *arguments: Value) -> Value:
        return self.value(*arguments)

    def __repr__(self) -> str:
        return f"#'{self.qualified}"


class Computed(NamedTuple):
    """The value of a built-in dynamic definition that is worked out at each use."""

    compute: Callable[[], Value]


_ROOT = vars(Var)["value"]


class DynamicVar(Var):
    """A definition to which `binding` can give another value."""

    __slots__ = ()

    @property
    def value(self) -> Value:
        if (value := bound_value(self.qualified)) is MISSING:
            value = _ROOT.__get__(self)
        return value.compute() if type(value) is Computed else value

    @value.setter
    def value(self, value: Value) -> None:
        _ROOT.__set__(self, value)
