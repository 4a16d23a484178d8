"""Clojure's syntax for objects, which reaches records, Python's objects and a corner of Java."""

from __future__ import annotations

from io import IOBase
from typing import Any

from ... import stdlib
from ...stdlib.core.classes import Class
from ...stdlib.core.protocols import field
from ...stdlib.distributions.base import ParameterValue
from ...stdlib.errors import LambethError, suggestion
from ...stdlib.python_objects import is_own
from ...stdlib.registry import Effect, Library
from ...stdlib.values import (
    Keyword,
    Seq,
    Sequential,
    Symbol,
    Value,
    Vector,
    brief,
    realize,
    split_name,
)
from ..expander.builtin_names import JAVA
from ..expander.expander import Expander, form, gensym
from ..expander.unsupported_names import is_class_name, not_java
from ..runtime.python_values import Foreign, adopted, from_python, to_python
from .evaluator import current_evaluator
from .require_and_load import symbol_text
from .require_python import python_name

define = Library("clojure.core", cheap=False)


def _java_member(expander: Expander, name: str) -> Symbol | None:
    return Symbol(full) if expander.namespace.resolve(full := f"{JAVA}/{name}") else None


@define("%dotted", macro=True)
def expand_dotted_name(expander: Expander, *arguments: Value) -> Value:
    """Stands for every name that starts or ends with a dot."""
    name = split_name(expander.form.cell().first.text)[1]
    if name.endswith("."):
        return new(expander, Symbol(name[:-1]), *arguments)
    if not arguments:
        raise expander.fault(f"({name}) needs a value to work on")
    if name.startswith(".-"):
        return form("%attribute", name, *arguments)
    own = expander.namespace.resolve(name[1:])
    if own and own.meta and own.meta.lookup(Keyword("protocol")):
        return form(Symbol(own.qualified), *arguments)
    java = _java_member(expander, name)
    if java is None:
        return form("%call-member", name, *arguments)
    if not name.islower():
        return form(java, *arguments)
    # A name such as `get` or `size` may be Python's as well.
    target, rest = gensym("target"), arguments[1:]
    ways = form("%call-member", name, target, *rest), form(java, target, *rest)
    return form("let", Vector((target, arguments[0])), form("if", form("%python?", target), *ways))


@define("%python?")
def is_pythons(x: Value) -> bool:
    if x is None or isinstance(x, int | float | str | Exception | IOBase):
        return False
    return isinstance(x, Foreign) or not type(x).__module__.startswith(stdlib.__name__)


def _is_field(name: str, target: Value) -> bool:
    if isinstance(target, ParameterValue):
        return name.lstrip(".-") in target.fields
    kind = getattr(target, "kind", None)
    return type(kind) is Class and Keyword(name.lstrip(".-")) in kind.fields


def _member(name: str, target: Value) -> Any:
    if not is_pythons(target):
        raise LambethError(not_java(f"({name} {brief(target)})"))
    owner, spelled = to_python(target), python_name(name.lstrip(".-"))
    try:
        return getattr(owner, spelled)
    except AttributeError:
        hint = suggestion(spelled, dir(owner))
        raise LambethError(f"this {type(owner).__name__} has no {spelled}{hint}") from None


@define("%attribute", effect=Effect.EFFECTFUL)
def attribute(name: str, target: Value) -> Value:
    """A record's field, or a Python object's attribute."""
    if _is_field(name, target):
        key = Keyword(name.lstrip(".-"))
        return target.lookup(key) if isinstance(target, ParameterValue) else field(target, key)
    return _part(_member(name, target), target)


def _part(member: Any, owner: Value) -> Value:
    """An attribute as a value, which belongs to the run if its owner does."""
    value = from_python(member)
    return adopted(value, []) if is_own(to_python(owner)) else value


@define("%call-member", effect=Effect.RANDOM)
def call_member(name: str, target: Value, *arguments: Value) -> Value:
    """Calls a Python object's method. As in Clojure, what is not a method is simply read."""
    if _is_field(name, target) and not arguments:
        return attribute(name, target)
    member = _member(name, target)
    if callable(member) or arguments:
        method = Foreign(member, name[1:])
        method.is_method = True
        return method(*arguments)
    return _part(member, target)


@define("new", macro=True)
def new(expander: Expander, kind: Value, *arguments: Value) -> Value:
    """`(new Class argument ...)`, or `(Class. argument ...)`, makes a record or an exception."""
    name = symbol_text(kind)
    if (var := expander.namespace.resolve(name)) and not var.builtin:
        return form("%new", kind, *arguments)
    if constructor := _java_member(expander, f"{name.rpartition('.')[2]}."):
        return form(constructor, *arguments)
    raise expander.fault(not_java(f"({name}.{' ...' * bool(arguments)})"))


@define(".", macro=True)
def dot(expander: Expander, target: Value, member: Value, *arguments: Value) -> Value:
    """`(. x method argument ...)` calls a method, as `(.method x argument ...)` does, and
    `(. x -name)` or `(.-name x)` reads a field. For a Java class, it is `Class/method`."""
    name, *given = (realize(member) or (None,)) if isinstance(member, Seq) else (member, *arguments)
    if type(target) is Symbol and is_class_name(target.text) and target.text not in expander.locals:
        static = Symbol(f"{target.text}/{symbol_text(name)}")
        if expander.namespace.qualified(target.text):
            return form(static, *given) if callable(expander.var(static).value) else static
    return form(Symbol(f".{symbol_text(name)}"), target, *given)


@define("..", macro=True)
def dots(_: Expander, target: Value, *members: Value) -> Value:
    """`(.. x a (b y))` is `(. (. x a) b y)`."""
    for each in members:
        target = form(".", target, each)
    return target


@define("import", macro=True)
def import_(_: Expander, *specs: Value) -> Value:
    """`(import (package Class ...) ...)` names other namespaces' records. Java's classes need no
    import, and one that we lack is an error only where it is used."""
    names = []
    for spec in specs:
        parts = realize(spec) if isinstance(spec, Sequential) else ()
        if parts[:1] == (Symbol("quote"),):
            parts = realize(spec) if isinstance(spec := parts[1], Sequential) else ()
        names += [f"{parts[0]}.{each}" for each in parts[1:]] if parts else [symbol_text(spec)]
    return form("%import", *names)


@define("%import", effect=Effect.EFFECTFUL)
def import_classes(*names: str) -> None:
    namespace = current_evaluator().namespace
    for name in names:
        if var := namespace.resolve(name):
            namespace.referred[var.name] = var
