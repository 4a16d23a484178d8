"""Syntax-quote: templates for macros."""

from __future__ import annotations

from collections.abc import Iterable

from ...stdlib.core import collections
from ...stdlib.registry import Library
from ...stdlib.values import (
    Cell,
    Map,
    Seq,
    Set,
    Symbol,
    Value,
    Vector,
    iterate,
    list_of,
    split_name,
)
from ..syntax.core_tree import Const, Expression
from .expander import RESERVED, Expander, gensym, special

_UNQUOTE, _SPLICE = Symbol("clojure.core/unquote"), Symbol("clojure.core/unquote-splicing")
_UNQUALIFIED = RESERVED | {"&", "catch", "finally", "try", "throw", "new", "%"}
_MAKERS = {Vector: collections.vector, Map: collections.make_map, Set: collections.make_set}


@Library("clojure.core")("%spliced")
def splice_parts(kind: type, *parts: Value) -> Value:
    items = [item for part in parts for item in iterate(part)]
    return _MAKERS[kind](*items) if kind in _MAKERS else list_of(items)


@special("clojure.core", "syntax-quote")
def syntax_quote(expander: Expander, template: Value) -> Expression:
    """`` `form`` is the form with its names qualified, `~x` and `~@xs` filled in, `x#` fresh."""
    fresh: dict[str, Symbol] = {}

    def build(form: Value) -> Expression:
        if type(form) is Symbol:
            if form.text.endswith("#"):
                return Const(fresh.setdefault(form.text, gensym(f"{form.text[:-1]}__")))
            return Const(Symbol(_qualify_name(expander, form.text), None, form.meta))
        if _is_call(form, _UNQUOTE):
            return expander.expand(form.rest().first)
        if _is_call(form, _SPLICE):
            raise expander.fault("~@ can stand only inside a collection", form)
        if isinstance(form, Map):
            return rebuild(Map, (part for entry in form for part in entry))
        return rebuild(type(form), form) if isinstance(form, Seq | Vector | Set) else Const(form)

    def rebuild(kind: type, forms: Iterable[Value]) -> Expression:
        parts = (
            expander.expand(form.rest().first)
            if _is_call(form, _SPLICE)
            else expander.call(collections.vector, build(form))
            for form in forms
        )
        return expander.call(splice_parts, Const(kind), *parts)

    return build(template)


def _is_call(form: Value, name: Symbol) -> bool:
    return isinstance(form, Cell) and name == form.first


def _qualify_name(expander: Expander, name: str) -> str:
    if name in _UNQUALIFIED or name.startswith(".") or name.endswith("."):
        return name
    if var := expander.namespace.resolve(name):
        return f"{var.namespace}/{var.name}"
    return name if split_name(name)[0] or "." in name else f"{expander.namespace.name}/{name}"
