"""Namespaces and files: `ns`, `require`, `use`, `load-file`, `eval`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ...stdlib.errors import Document, LambethError, Position, suggestion
from ...stdlib.registry import Effect, Library
from ...stdlib.values import Keyword, Seq, Sequential, Symbol, Value, brief, iterate, realize
from ..expander.catalogue import MODULES
from ..expander.expander import Expander, form
from ..expander.namespaces import Namespace
from .evaluator import EVALUATOR

define = Library("clojure.core", cheap=False)
_EVERYTHING = Keyword("all")


@define("ns", macro=True)
def ns(expander: Expander, name: Value, *clauses: Value) -> Value:
    """`(ns name (:require ...) (:use ...))` makes a namespace current, and loads others."""
    steps = [form("in-ns", form("quote", name))]
    for clause in clauses:
        kind, *specs = realize(clause) if isinstance(clause, Seq) and clause.cell() else (None,)
        if kind in (Keyword("require"), Keyword("use")):
            steps.append(form(kind.text, *(form("quote", spec) for spec in specs)))
    return form("do", *steps, None)


@define("in-ns", effect=Effect.EFFECTFUL)
def in_ns(name: Value) -> Namespace:
    """Makes the namespace that a symbol names current, creating it if need be."""
    if type(name) is not Symbol:
        raise LambethError(f"a namespace's name is a symbol, not {brief(name)}")
    evaluator = EVALUATOR.get()
    evaluator.namespace = evaluator.namespaces.create(name.text)
    return evaluator.namespace


@define("require", effect=Effect.EFFECTFUL)
def require(*specs: Value) -> None:
    """Loads namespaces, each given as `'name` or `'[name :as alias :refer [names]]`."""
    for name, options in _specs(specs):
        _refer(_loaded(name), options)


@define("use", effect=Effect.EFFECTFUL)
def use(*specs: Value) -> None:
    """Like `require`, and refers all their names, or `:only` some, or all but `:exclude`."""
    for name, options in _specs(specs):
        _refer(_loaded(name), {"refer": options.get("only", _EVERYTHING), **options})


def _specs(specs: tuple[Value, ...], prefix: str = "") -> Iterator[tuple[str, dict[str, Value]]]:
    for spec in specs:
        name, *rest = (realize(spec) or (None,)) if isinstance(spec, Sequential) else (spec,)
        if type(spec) is Keyword:
            continue
        if type(name) is not Symbol:
            raise LambethError(f"{brief(spec)} does not name a namespace")
        if rest and type(rest[0]) is not Keyword:
            yield from _specs(tuple(rest), f"{prefix}{name.text}.")
        else:
            options = zip(rest[::2], rest[1::2], strict=False)
            yield prefix + name.text, {key.text: value for key, value in options}


def _loaded(name: str) -> Namespace:
    evaluator = EVALUATOR.get()
    if not evaluator.namespaces.find(name):
        relative = Path(*name.replace("-", "_").split(".")).with_suffix(".clj")
        folders = [*reversed(evaluator.folders), Path()]
        paths = (folder / within / relative for folder in folders for within in ("", "src"))
        if path := next(filter(Path.is_file, paths), None):
            load_file(str(path))
    if namespace := evaluator.namespaces.find(name):
        return namespace
    raise LambethError(f"there is no namespace {name}{suggestion(name, MODULES)}")


def _refer(other: Namespace, options: dict[str, Value]) -> None:
    current = EVALUATOR.get().namespace
    if alias := options.get("as"):
        current.aliases[alias.text] = other
    if options.get("refer") is _EVERYTHING:
        current.used.append(
            (other, frozenset(each.text for each in iterate(options.get("exclude"))))
        )
        return
    for symbol in iterate(options.get("refer")):
        var = other.find(symbol.text) or current.resolve(symbol.text)
        if var is None:
            hint = suggestion(symbol.text, other.names())
            raise LambethError(f"{other.name} has no {symbol}{hint}", symbol.position)
        current.referred[symbol.text] = var


@define("load-file", effect=Effect.EFFECTFUL)
def load_file(path: str) -> Value:
    """Evaluates a file's forms, and gives the last one's value. The current namespace is kept."""
    evaluator = EVALUATOR.get()
    namespace = evaluator.namespace
    try:
        return evaluator.load(Path(path))
    finally:
        evaluator.namespace = namespace


@define("eval", effect=Effect.EFFECTFUL | Effect.UNKNOWN)
def evaluate(code: Value) -> Value:
    """The value of a form, in the current namespace."""
    return EVALUATOR.get().evaluate(code, _position(code))


@define("macroexpand-1", effect=Effect.EFFECTFUL)
def macroexpand_once(code: Value) -> Value:
    """What a macro call stands for, or any other form as it is."""
    return Expander(EVALUATOR.get().namespace, _position(code)).expand_once(code)


@define("macroexpand", effect=Effect.EFFECTFUL)
def macroexpand(code: Value) -> Value:
    """A form expanded until it is not a macro call."""
    return Expander(EVALUATOR.get().namespace, _position(code)).expand_fully(code)


def _position(code: Value) -> Position:
    return getattr(code, "position", None) or Position(Document("<eval>", "", library=True), 1, 1)
