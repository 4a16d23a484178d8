"""Definitions and namespaces as values."""

from __future__ import annotations

from ...stdlib.core import dynamic_bindings
from ...stdlib.core.collections import key_value_pairs
from ...stdlib.core.state import STATEFUL, Place
from ...stdlib.errors import LambethError
from ...stdlib.registry import Effect, Library
from ...stdlib.run_state import current_run
from ...stdlib.values import MISSING, Map, Seq, Symbol, Value, Vector, brief, sequence_of, vector_of
from ..expander.namespaces import Namespace
from ..syntax.vars import Computed, Var
from .evaluator import EVALUATOR, current_evaluator
from .require_and_load import require, symbol_text, the_ns

define = Library("clojure.core", cheap=False)


def _current_namespace() -> Namespace | None:
    return evaluator.namespace if (evaluator := EVALUATOR.get(None)) else None


def _current_file() -> str | None:
    evaluator = EVALUATOR.get(None)
    return str(evaluator.files[-1]) if evaluator and evaluator.files else None


define.constant("*file*", Computed(_current_file), "The name of the file being loaded, or nil.")
define.constant("*ns*", Computed(_current_namespace), "The current namespace.")
define.constant("*command-line-args*", None, "The words after the program's name, or nil.")
for _name in ("*warn-on-reflection*", "*unchecked-math*"):
    define.constant(_name, False, "A setting of Clojure's compiler. It changes nothing here.")


def _var(value: Value) -> Var:
    if not isinstance(value, Var):
        raise LambethError(f"{brief(value)} is not a definition, as #'name would be")
    return value


def _dynamic_name(var: Var) -> str:
    if not var.dynamic:
        raise LambethError(
            f"{var.name} is not dynamic; define it with (def ^:dynamic {var.name} ...)"
        )
    return var.qualified


@define("%bind", effect=Effect.MEMORY)
def bind(*items: Value) -> Value:
    outer = dynamic_bindings.innermost()
    dynamic_bindings.establish(
        outer | {_dynamic_name(var): value for var, value in key_value_pairs(items)}
    )
    return Map(outer)


@define("%unbind", effect=Effect.MEMORY)
def unbind(outer: Map) -> None:
    dynamic_bindings.establish(outer.top)


@define("%rebind", effect=STATEFUL)
def rebind(var: Var, value: Value) -> Value:
    if _dynamic_name(var) in dynamic_bindings.innermost() or current_run().inferring:
        bind(var, value)
    elif var.builtin:
        dynamic_bindings.set_in_run(var.qualified, value)
    else:
        var.bind(value)
    return value


@define("%redefine", effect=Effect.EFFECTFUL)
def redefine(*items: Value) -> Vector:
    if current_run().inferring:
        raise LambethError("a query cannot change a definition; use binding, or an atom")
    old = vector_of(part for var, _ in key_value_pairs(items) for part in (var, _var(var).value))
    for var, _ in key_value_pairs(items):
        if var.builtin:
            raise LambethError(f"{var.name} is built in; define your own with def")
    for var, value in key_value_pairs(items):
        var.bind(value)
    return old


@define("reset-meta!", effect=Effect.EFFECTFUL)
def reset_meta(place: Value, metadata: Value) -> Value:
    """Gives a definition or an atom new metadata, and returns that."""
    if not isinstance(place, Place) and _var(place).builtin:
        raise LambethError(f"{place.name} is built in; define your own with def")
    place.meta = metadata
    return metadata


@define("var?")
def is_var(x: Value) -> bool:
    """Whether it is a definition, as `#'name` gives."""
    return isinstance(x, Var)


@define("bound?", effect=Effect.EFFECTFUL)
def are_bound(*definitions: Value) -> bool:
    """Whether all the definitions have values."""
    return all(_var(each).bound for each in definitions)


@define("var-get", effect=Effect.EFFECTFUL | Effect.UNKNOWN)
def var_get(definition: Value) -> Value:
    """A definition's value."""
    return _var(definition).value


@define("resolve", effect=Effect.EFFECTFUL | Effect.UNKNOWN)
def resolve(symbol: Value) -> Var | None:
    """The definition that a symbol means in the current namespace, or nil."""
    return ns_resolve(current_evaluator().namespace, symbol)


@define("requiring-resolve", effect=Effect.EFFECTFUL | Effect.UNKNOWN)
def requiring_resolve(symbol: Value) -> Var | None:
    """Like `resolve`, but first loads the symbol's namespace."""
    require(Symbol(symbol_text(symbol).partition("/")[0]))
    return resolve(symbol)


@define("ns-resolve", effect=Effect.EFFECTFUL | Effect.UNKNOWN)
def ns_resolve(namespace: Value, symbol: Value) -> Var | None:
    """The definition that a symbol means in a namespace, or nil."""
    return the_ns(namespace).resolve(symbol_text(symbol))


@define("intern", effect=Effect.EFFECTFUL)
def intern(namespace: Value, symbol: Value, value: Value = MISSING) -> Var:
    """Defines a name in a namespace."""
    var = _user_namespace(namespace).intern(symbol_text(symbol))
    return var if value is MISSING else var.bind(value)


def _user_namespace(namespace: Value) -> Namespace:
    found = the_ns(namespace)
    if found.world is not current_evaluator().namespaces:
        raise LambethError(f"{found.name} is built in, and cannot be changed")
    return found


@define("ns-unmap", effect=Effect.EFFECTFUL)
def ns_unmap(namespace: Value, symbol: Value) -> None:
    """Removes a name from a namespace."""
    _user_namespace(namespace).vars.pop(symbol_text(symbol), None)
    _user_namespace(namespace).referred.pop(symbol.text, None)


@define("find-ns", effect=Effect.EFFECTFUL)
def find_ns(symbol: Value) -> Namespace | None:
    """The namespace that a symbol names, or nil if it has not been loaded."""
    return current_evaluator().namespaces.find(symbol_text(symbol))


@define("create-ns", effect=Effect.EFFECTFUL)
def create_ns(symbol: Value) -> Namespace:
    """The namespace that a symbol names, which is created if need be."""
    return find_ns(symbol) or current_evaluator().namespaces.create(symbol.text)


@define("all-ns", effect=Effect.EFFECTFUL)
def all_ns() -> Seq:
    """The namespaces that the program has made."""
    return sequence_of(tuple(current_evaluator().namespaces.own.values()))


@define("ns-name", effect=Effect.EFFECTFUL)
def ns_name(namespace: Value) -> Symbol:
    """A namespace's name, as a symbol."""
    return Symbol(the_ns(namespace).name)


@define("ns-interns", effect=Effect.EFFECTFUL | Effect.UNKNOWN)
def ns_interns(namespace: Value) -> Map:
    """The map from the symbols that a namespace defines to their definitions."""
    found = the_ns(namespace)
    return Map({Symbol(name): found.find(name) for name in found.names() if name[0] != "%"})


@define("ns-publics", effect=Effect.EFFECTFUL | Effect.UNKNOWN)
def ns_publics(namespace: Value) -> Map:
    """Like `ns-interns`, without the private definitions."""
    return Map({name: var for name, var in ns_interns(namespace).items() if not var.private})
