"""The classes of values, by the names that Clojure gives them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..distributions import Distribution
from ..errors import LambethError
from ..random_processes import Process
from ..registry import Library
from ..values import (
    EMPTY,
    Char,
    Cons,
    Keyword,
    List,
    Map,
    Ratio,
    Seq,
    Set,
    Symbol,
    Value,
    Vector,
    brief,
)
from ..values.interfaces import ValuePrinter
from .exceptions import PARENTS, lineage
from .output import StringStream

define = Library("clojure.core")
OBJECT = "java.lang.Object"


@dataclass(frozen=True, repr=False)
class Class(ValuePrinter):
    """A class is its name. One that a program defined also has fields and methods."""

    name: str
    fields: tuple[Keyword, ...] = field(default=(), compare=False)
    is_record: bool = field(default=False, compare=False)
    methods: dict[str, Callable[..., Value]] = field(default_factory=dict, compare=False)
    """Those that the library itself calls, such as `toString` and `sample*`."""

    def print_value(self, value: Value) -> str | None:
        """What its `print-method` writes for one of its values, if it has one."""
        if (method := self.methods.get("print-method")) is None:
            return None
        method(value, writer := StringStream())
        return writer.getvalue()

    def __repr__(self) -> str:
        return self.name


def _names(text: str) -> tuple[str, ...]:
    """Class names. `*Name` is short for `clojure.lang.Name`, and `Name` for `java.lang.Name`."""
    spelled = (each.replace("*", "clojure.lang.") for each in text.split())
    return (*(each if "." in each else f"java.lang.{each}" for each in spelled), OBJECT)


_COLLECTION = "*IPersistentCollection *Seqable Iterable"
_ORDERED = f"*Sequential java.util.List java.util.Collection {_COLLECTION}"
_MAP = f"*IPersistentMap *Associative java.util.Map {_COLLECTION}"
_RECORD = _names(f"*IRecord {_MAP}")
_FUNCTION = _names("*AFunction *Fn *IFn")
_LINEAGES: dict[type, tuple[str, ...]] = {
    bool: _names("Boolean"),
    int: _names("Long Integer *BigInt java.math.BigInteger Number"),
    float: _names("Double Float Number"),
    Ratio: _names("*Ratio Number"),
    str: _names("String CharSequence"),
    Char: _names("Character"),
    Keyword: _names("*Keyword *Named *IFn"),
    Symbol: _names("*Symbol *Named"),
    Vector: _names(
        f"*PersistentVector *APersistentVector *IPersistentVector *Associative *IFn {_ORDERED}"
    ),
    List: _names(f"*PersistentList *IPersistentList *ISeq {_ORDERED}"),
    type(EMPTY): _names(f"*PersistentList$EmptyList *IPersistentList *ISeq {_ORDERED}"),
    Cons: _names(f"*Cons *ISeq {_ORDERED}"),
    Seq: _names(f"*LazySeq *ISeq {_ORDERED}"),
    Map: _names(f"*PersistentArrayMap *PersistentHashMap *APersistentMap *IFn {_MAP}"),
    Set: _names(f"*PersistentHashSet *IPersistentSet *IFn java.util.Set {_COLLECTION}"),
    np.ndarray: _names("clojure.core.matrix.Matrix *Sequential"),
    re.Pattern: _names("java.util.regex.Pattern"),
    Class: _names("Class"),
}

KNOWN = {
    name.rpartition(".")[2]: Class(name)
    for names in (
        *_LINEAGES.values(),
        _RECORD,
        _FUNCTION,
        PARENTS,
        _names("*Atom *Ref java.io.File"),
    )
    for name in names
}
"""The built-in classes, by their short names."""


def lineage_of(value: Value) -> tuple[str, ...]:
    """The names of a value's class and of all that it extends, nearest first."""
    if known := _LINEAGES.get(type(value)):
        return known
    if value is None:
        return ("nil",)
    if type(kind := getattr(value, "kind", None)) is Class:
        return kind.name, *(_RECORD if kind.is_record else (OBJECT,))
    if isinstance(value, Exception):
        return tuple(lineage(value))
    if known := next(filter(None, map(_LINEAGES.get, type(value).__mro__)), None):
        return known
    if name := getattr(value, "class_name", None):
        return name, OBJECT
    if isinstance(value, Process | Distribution):
        noun = "process" if isinstance(value, Process) else "distribution"
        return f"{value.namespace}.{value.name}-{noun}", OBJECT
    return _FUNCTION if callable(value) else (type(value).__name__, OBJECT)


def superclasses(kind: Class) -> set[str]:
    names = {OBJECT}
    for each in (*_LINEAGES.values(), _FUNCTION):
        names.update(each[each.index(kind.name) :] if kind.name in each[:1] else ())
    name = kind.name
    while name in PARENTS:
        names.add(name := PARENTS[name])
    return names | set(_RECORD if kind.is_record else ())


def as_class(value: Value) -> Class:
    if type(value) is not Class:
        raise LambethError(f"{brief(value)} is not a class")
    return value


@define("class")
def class_of(x: Value) -> Class | None:
    """A value's class, by the name that Clojure would give it."""
    if type(kind := getattr(x, "kind", None)) is Class:
        return kind
    return None if x is None else Class(lineage_of(x)[0])


@define("type")
def type_of(x: Value) -> Value:
    """The `:type` in a value's metadata, or else its class."""
    return Keyword("type")(getattr(x, "meta", None)) or class_of(x)


@define("instance?")
def is_instance(kind: Value, x: Value) -> bool:
    """Whether a value's class is, or extends, a class."""
    return as_class(kind).name in lineage_of(x)


@define("class?")
def is_class(x: Value) -> bool:
    """Whether it is a class."""
    return type(x) is Class
