"""Protocols, and the values that `defrecord`, `deftype` and `reify` make."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..errors import LambethError
from ..registry import Effect, Library
from ..values import Keyword, Map, Value, brief, realize, split_name
from ..values.interfaces import HasText
from .classes import Class, as_class, lineage_of

define = Library("clojure.core", cheap=False)


class Protocol:
    """`value` maps each class's name to the map of its methods, where the compiler can see them."""

    def __init__(self, name: str, methods: Value) -> None:
        self.name = name
        self.methods = tuple(map(str, realize(methods)))
        self.value = Map({})

    def __repr__(self) -> str:
        return f"#<protocol {self.name}>"


define("%protocol", effect=Effect.EFFECTFUL)(Protocol)


@dataclass(frozen=True, repr=False)
class BuiltinProtocol:
    """A protocol whose methods the library itself calls, on values of a class of its own."""

    name: str
    methods: tuple[str, ...]
    implemented_by: type
    made_as: type

    def __repr__(self) -> str:
        return f"#<protocol {self.name}>"


def as_protocol(value: Value) -> Protocol:
    if type(value) is not Protocol:
        raise LambethError(f"{brief(value)} is not a protocol")
    return value


def _methods_for(protocol: Protocol, target: Value) -> Map | None:
    reified = getattr(target, "reified", None)
    if reified is not None and (own := reified.lookup(protocol.name)) is not None:
        return own  # type: ignore[no-any-return]
    for name in lineage_of(target):
        if (methods := protocol.value.find(name, None)) is not None:
            return methods  # type: ignore[no-any-return]
    return None


@define("%method")
def method(protocol: Protocol, name: Keyword, target: Value) -> Callable[..., Value]:
    if (function := name(_methods_for(protocol, target))) is None:
        raise LambethError(
            f"{lineage_of(target)[0]} has no method {name.text} of the protocol "
            f"{split_name(protocol.name)[1]}"
        )
    return function  # type: ignore[no-any-return]


@define("satisfies?")
def satisfies(protocol: Value, x: Value) -> bool:
    """Whether a value implements a protocol."""
    if type(protocol) is BuiltinProtocol:
        return isinstance(x, protocol.implemented_by)
    return _methods_for(as_protocol(protocol), x) is not None


@define("extends?")
def extends(protocol: Value, kind: Value) -> bool:
    """Whether a protocol has been extended to a class."""
    name = "nil" if kind is None else as_class(kind).name
    return as_protocol(protocol).value.lookup(name) is not None


class Instance(HasText):
    """What `deftype` and `reify` make. `value` is the map of its fields."""

    meta: Value = None

    def __init__(self, kind: Class, fields: Map) -> None:
        self.kind = kind
        self.value = fields

    def as_text(self) -> Value:
        return self.kind.methods.get("toString", repr)(self)

    def __repr__(self) -> str:
        return f"#<{self.kind.name}>"


@define("%field")
def field(target: Value, name: Keyword) -> Value:
    if type(kind := getattr(target, "kind", None)) is not Class or name not in kind.fields:
        raise LambethError(f"{brief(target)} has no field {name.text}")
    return name(target.value if type(target) is Instance else target)
