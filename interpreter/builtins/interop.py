"""Clojure's syntax for Java: `(.method x)`, `(Class. x)`, `new`, `.` and `import`."""

from __future__ import annotations

from ...stdlib.core.classes import Class
from ...stdlib.core.protocols import field
from ...stdlib.errors import LambethError
from ...stdlib.registry import Effect, Library
from ...stdlib.values import Keyword, Seq, Sequential, Symbol, Value, brief, realize
from ..expander.absent import is_class_name, not_java
from ..expander.catalogue import JAVA
from ..expander.expander import Expander, form
from .evaluator import current_evaluator
from .loading import symbol_text

define = Library("clojure.core", cheap=False)


def _built_in(expander: Expander, name: str) -> Symbol | None:
    return Symbol(full) if expander.namespace.resolve(full := f"{JAVA}/{name}") else None


@define("%dotted", macro=True)
def dotted(expander: Expander, *arguments: Value) -> Value:
    """Stands for every name that starts or ends with a dot."""
    name = expander.form.cell().first.text
    if name.endswith("."):
        return new(expander, Symbol(name[:-1]), *arguments)
    if not arguments:
        raise expander.fault(f"({name}) needs a value to work on")
    if name.startswith(".-"):
        return form("%field", *arguments, Keyword(name[2:]))
    if method := _built_in(expander, name):
        return form(method, *arguments)
    own = expander.namespace.resolve(name[1:])
    if own and own.meta and own.meta.lookup(Keyword("protocol")):
        return form(Symbol(own.qualified), *arguments)
    return form("%member", name, *arguments)


@define("%member")
def member(name: str, target: Value, *arguments: Value) -> Value:
    kind = getattr(target, "kind", None)
    if arguments or type(kind) is not Class or Keyword(name[1:]) not in kind.fields:
        raise LambethError(not_java(f"({name} {brief(target)}{' ...' * bool(arguments)})"))
    return field(target, Keyword(name[1:]))


@define("new", macro=True)
def new(expander: Expander, kind: Value, *arguments: Value) -> Value:
    """`(new Class argument ...)`, or `(Class. argument ...)`, makes a record or an exception."""
    name = symbol_text(kind)
    if (var := expander.namespace.resolve(name)) and not var.builtin:
        return form("%new", kind, *arguments)
    if constructor := _built_in(expander, f"{name.rpartition('.')[2]}."):
        return form(constructor, *arguments)
    raise expander.fault(not_java(f"({name}.{' ...' * bool(arguments)})"))


@define(".", macro=True)
def dot(expander: Expander, target: Value, member: Value, *arguments: Value) -> Value:
    """`(. x method argument ...)` is `(.method x argument ...)`, or for a class, `Class/method`."""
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
