"""What `defmulti` stands on: tables of methods, and the hierarchy that `derive` builds."""

from __future__ import annotations

from collections.abc import Callable

from ...stdlib.core.classes import KNOWN, Class, superclasses
from ...stdlib.core.output import print_method
from ...stdlib.errors import LambethError
from ...stdlib.registry import Effect, Library
from ...stdlib.values import MISSING, Map, Set, Value, Vector, brief, equal, iterate, set_of
from ..expander.builtin_names import GIVEN
from ..runtime.functions import source_of
from ..syntax.vars import Var
from .evaluator import current_evaluator

define = Library("clojure.core", cheap=False)


def _hierarchy() -> Var:
    """The definition that holds this interpreter's map from each tag to the set of its parents."""
    var = current_evaluator().namespaces.create(GIVEN).intern("%hierarchy")
    return var if var.bound else var.bind(Map({}))


def _ancestors(parents: Map, tag: Value) -> Set:
    found, pending = set_of(()), [*iterate(parents.lookup(tag))]
    pending += map(Class, superclasses(tag)) if type(tag) is Class else ()
    while pending:
        if found.lookup(each := pending.pop()) is None:
            found = found.conj(each)
            pending += iterate(parents.lookup(each))
    return found


def _is_a(parents: Map, child: Value, parent: Value) -> bool:
    if type(child) is type(parent) is Vector and len(child) == len(parent):
        return all(_is_a(parents, *pair) for pair in zip(child, parent, strict=True))
    return equal(child, parent) or _ancestors(parents, child).lookup(parent) is not None


@define("derive", effect=Effect.EFFECTFUL)
def derive(tag: Value, parent: Value) -> None:
    """Makes a keyword or a class a kind of another, for `isa?` and multimethods."""
    parents = _hierarchy().value
    if _is_a(parents, parent, tag):
        raise LambethError(f"{brief(parent)} is already a kind of {brief(tag)}")
    _hierarchy().bind(parents.assoc(tag, parents.lookup(tag, set_of(())).conj(parent)))


@define("underive", effect=Effect.EFFECTFUL)
def underive(tag: Value, parent: Value) -> None:
    """Undoes a `derive`."""
    parents = _hierarchy().value
    _hierarchy().bind(parents.assoc(tag, parents.lookup(tag, set_of(())).disj(parent)))


@define("isa?", effect=Effect.EFFECTFUL)
def is_a(child: Value, parent: Value) -> bool:
    """Whether one tag or class is another, or derives from it. Vectors are compared in step."""
    return _is_a(_hierarchy().value, child, parent)


@define("parents", effect=Effect.EFFECTFUL)
def parents_of(tag: Value) -> Value:
    """The set of what a tag was derived from, or nil."""
    return _hierarchy().value.lookup(tag) or None


@define("ancestors", effect=Effect.EFFECTFUL)
def ancestors(tag: Value) -> Set | None:
    """The set of all that a tag derives from, or nil."""
    return _ancestors(_hierarchy().value, tag) or None


@define("descendants", effect=Effect.EFFECTFUL)
def descendants(tag: Value) -> Set | None:
    """The set of all that derives from a tag, or nil."""
    tags = (each for each, _ in _hierarchy().value.items())
    return set_of(each for each in tags if is_a(each, tag) and not equal(each, tag)) or None


@define("%method-table", effect=Effect.EFFECTFUL)
class Methods:
    """`value` maps each dispatch value to its method, where the compiler can see them."""

    def __init__(self, name: str, default: Value) -> None:
        self.name = name
        self.default = default
        self.value = Map({})
        self.preferences: list[tuple[Value, Value]] = []
        self.hierarchy = _hierarchy()

    def find(self, key: Value) -> Value:
        if (exact := self.value.lookup(key)) is not None:
            return exact
        fitting = [each for each, _ in self.value.items() if self._is_a(key, each)]
        for each in fitting:
            if all(self._beats(each, other) for other in fitting):
                return self.value.lookup(each)
        if fitting:
            raise LambethError(
                f"{self.name} has methods for {brief(Vector(tuple(fitting)))}, which all fit "
                f"{brief(key)}; choose one with prefer-method"
            )
        return self.value.lookup(self.default)

    def _is_a(self, child: Value, parent: Value) -> bool:
        return _is_a(self.hierarchy.value, child, parent)

    def _beats(self, one: Value, other: Value) -> bool:
        preferred = (self._is_a(one, a) and self._is_a(other, b) for a, b in self.preferences)
        return self._is_a(one, other) or any(preferred)


@define("%chosen-method")
def chosen_method(methods: Methods, key: Value) -> Callable[..., Value]:
    if (method := methods.find(key)) is None:
        raise LambethError(f"{methods.name} has no method for {brief(key)}")
    return method  # type: ignore[no-any-return]


def _methods_of(multimethod: Value) -> Methods:
    closure = source_of(multimethod)
    for each in closure.captured if closure else ():
        if type(each) is Methods:
            return each
    raise LambethError(f"{brief(multimethod)} is not a multimethod; define it with defmulti")


@define("%add-method", effect=Effect.EFFECTFUL)
def add_method(multimethod: Value, key: Value, method: Value) -> Value:
    if multimethod is print_method:
        _set_printer(key, method)
    else:
        table = _methods_of(multimethod)
        table.value = (
            table.value.dissoc(key) if method is MISSING else table.value.assoc(key, method)
        )
    Var.redefinitions += 1
    return multimethod


def _set_printer(kind: Value, method: Value) -> None:
    """Keep a `print-method` in its class, since interpreters share the multimethod itself."""
    if type(kind) is not Class or kind in KNOWN.values():
        raise LambethError(f"print-method is for a defrecord or a deftype, not {brief(kind)}")
    kind.methods["print-method"] = method
    if method is MISSING:
        del kind.methods["print-method"]


@define("remove-method", effect=Effect.EFFECTFUL)
def remove_method(multimethod: Value, key: Value) -> Value:
    """Takes away a multimethod's method for a dispatch value."""
    return add_method(multimethod, key, MISSING)


@define("prefer-method", effect=Effect.EFFECTFUL)
def prefer_method(multimethod: Value, one: Value, other: Value) -> Value:
    """Where the methods for two dispatch values both fit, chooses the first."""
    _methods_of(multimethod).preferences.append((one, other))
    return multimethod


@define("methods", effect=Effect.EFFECTFUL)
def methods(multimethod: Value) -> Map:
    """The map from a multimethod's dispatch values to its methods."""
    return _methods_of(multimethod).value


@define("get-method", effect=Effect.EFFECTFUL)
def get_method(multimethod: Value, key: Value) -> Value:
    """The method that a dispatch value would choose, or nil."""
    return _methods_of(multimethod).find(key)
