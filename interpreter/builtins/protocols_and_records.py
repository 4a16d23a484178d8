"""`defprotocol`, `defrecord`, `deftype`, `reify` and `extend`.

A record's methods are kept by its protocols, so the compiler finds all that a call may reach.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain

from ...stdlib.core.classes import KNOWN, OBJECT, Class, as_class
from ...stdlib.core.collections import key_value_pairs
from ...stdlib.core.protocols import BuiltinProtocol, Instance, as_protocol
from ...stdlib.core.records import Record
from ...stdlib.distributions import Distribution
from ...stdlib.errors import ArityError, LambethError, suggestion
from ...stdlib.random_processes import Process
from ...stdlib.registry import Effect, Library
from ...stdlib.values import (
    Keyword,
    Map,
    Seq,
    Symbol,
    Value,
    Vector,
    brief,
    map_of,
    realize,
    split_name,
    vector_of,
)
from ..expander.expander import Expander, form, gensym
from ..expander.macros import flagged_name
from ..syntax.vars import Var
from .defdist_and_defproc import UserDistribution, UserProcess
from .posteriors import as_posterior

define = Library("clojure.core", cheap=False)


_INTERFACES = (
    BuiltinProtocol("distribution", ("sample*", "observe*"), Distribution, UserDistribution),
    BuiltinProtocol("random-process", ("produce", "absorb"), Process, UserProcess),
)
for _each in _INTERFACES:
    _doc = f"The protocol of {' and '.join(_each.methods)}, for `reify` and `defrecord`."
    Library("anglican.runtime").constant(_each.name, _each, _doc)


@define("defprotocol", macro=True)
def defprotocol(expander: Expander, name: Value, *specs: Value) -> Value:
    """`(defprotocol Name doc? (method [this ...] ... doc?) ...)` defines functions whose meaning
    depends on the class of their first argument."""
    name, methods, functions = flagged_name(expander, name), [], []
    for spec in specs:
        if isinstance(spec, Seq):
            method, *parts = realize(spec) or (None,)
            methods.append(key := Keyword(flagged_name(expander, method).text))
            clauses = []
            for parameters in (each for each in parts if type(each) is Vector):
                if not parameters:
                    raise expander.fault(f"{method} needs a parameter for its target", spec)
                names = [gensym("argument") for _ in parameters]
                call = form(form("%method", name, key, names[0]), *names)
                clauses.append(form(vector_of(names), call))
            functions.append(
                form("defn", flagged_name(expander, method, "protocol"), *_docs(parts), *clauses)
            )
    qualified = f"{expander.namespace.name}/{name.text}"
    made = form("%protocol", qualified, vector_of(key.text for key in methods))
    return form("do", form("def", name, *_docs(specs), made), *functions, form("quote", name))


def _docs(forms: Value) -> list[str]:
    return [each for each in forms if type(each) is str][:1]


def _sections(expander: Expander, specs: tuple[Value, ...]) -> list[tuple[Value, list[Seq]]]:
    """Each protocol or class, with the methods that are written after it."""
    sections: list[tuple[Value, list[Seq]]] = []
    for spec in specs:
        if not isinstance(spec, Seq):
            sections.append((spec, []))
        elif sections:
            sections[-1][1].append(spec)
        else:
            raise expander.fault("the name of a protocol must come before its methods", spec)
    return sections


def _methods(expander: Expander, written: list[Seq], fields: tuple[Symbol, ...] = ()) -> Map:
    """The form of a map from each method's keyword to its function."""
    clauses: dict[Value, list[Value]] = {}
    for method in written:
        name, *rest = realize(method) or (None,)
        if type(name) is not Symbol or not rest:
            raise expander.fault("a method is written (name [this ...] body ...)", method)
        for parameters, *body in [rest] if type(rest[0]) is Vector else map(realize, rest):
            if type(parameters) is not Vector or not parameters:
                raise expander.fault(f"{name} needs a parameter for its target", method)
            clause = (
                _clause_with_fields(fields, parameters, body) if fields else form(parameters, *body)
            )
            clauses.setdefault(Keyword(split_name(name.text)[1]), []).append(clause)
    return map_of((key, form("fn", *each)) for key, each in clauses.items())


def _clause_with_fields(fields: tuple[Symbol, ...], parameters: Vector, body: list[Value]) -> Value:
    """A clause in which the fields are locals. As in Clojure, `recur` leaves out the target."""
    target, *others = names = [gensym("argument") for _ in parameters]
    reads = [(each, form("%field", target, Keyword(each.text))) for each in fields]
    bindings = vector_of(chain(*reads, (parameters[0], target)))
    state = vector_of(chain(*zip(parameters.items()[1:], others, strict=True)))
    return form(vector_of(names), form("let", bindings, form("loop", state, *body)))


def _implementations(
    expander: Expander, specs: tuple[Value, ...], fields: tuple[Symbol, ...] = ()
) -> Iterator[Value]:
    for protocol, written in _sections(expander, specs):
        yield from (protocol, _methods(expander, written, fields))


def _define_type(
    expander: Expander, name: Value, fields: Value, specs: tuple[Value, ...], *, is_record: bool
) -> Value:
    name = flagged_name(expander, name)
    if type(fields) is not Vector or not all(type(each) is Symbol for each in fields):
        raise expander.fault(f"the fields are a vector of names, not {brief(fields)}")
    qualified = f"{expander.namespace.name.replace('-', '_')}.{name.text}"
    keys = vector_of(Keyword(each.text) for each in fields)
    steps = [
        form("def", name, form("%class", qualified, keys, is_record)),
        form("defn", Symbol(f"->{name.text}"), fields, form("%new", name, *fields)),
    ]
    if is_record:
        entries = gensym("entries")
        made = form("%new", name, *(form(key, entries) for key in keys))
        made = form("conj", made, form("dissoc", entries, *keys))
        steps.append(form("defn", Symbol(f"map->{name.text}"), Vector((entries,)), made))
    extension = form("extend", name, *_implementations(expander, specs, fields.items()))
    return form("do", *steps, extension, name)


@define("defrecord", macro=True)
def defrecord(expander: Expander, name: Value, fields: Value, *specs: Value) -> Value:
    """`(defrecord Name [field ...] Protocol (method [this ...] body ...) ...)` defines a kind of
    map, made by `->Name` and `map->Name`."""
    return _define_type(expander, name, fields, specs, is_record=True)


@define("deftype", macro=True)
def deftype(expander: Expander, name: Value, fields: Value, *specs: Value) -> Value:
    """`(deftype Name [field ...] ...)` is like `defrecord`, but its values are not maps."""
    return _define_type(expander, name, fields, specs, is_record=False)


@define("reify", macro=True)
def reify(expander: Expander, *specs: Value) -> Value:
    """`(reify Protocol (method [this ...] body ...) ...)` is a value that has these methods."""
    name = f"{expander.namespace.name}.reify-{expander.position.line}-{expander.position.column}"
    return form("%reify", name, *_implementations(expander, specs))


@define("extend-type", macro=True)
def extend_type(expander: Expander, kind: Value, *specs: Value) -> Value:
    """`(extend-type Class Protocol (method [this ...] body ...) ...)` gives a class methods."""
    return form("extend", kind, *_implementations(expander, specs))


@define("extend-protocol", macro=True)
def extend_protocol(expander: Expander, protocol: Value, *specs: Value) -> Value:
    """`(extend-protocol Protocol Class (method [this ...] body ...) ...)` does so for several."""
    sections = _sections(expander, specs)
    return form("do", *(form("extend-type", kind, protocol, *each) for kind, each in sections))


@define("%class", effect=Effect.EFFECTFUL)
def new_class(name: str, fields: Vector, is_record: bool) -> Class:
    return Class(name, fields.items(), is_record)


@define("%new")
def instantiate(kind: Value, *values: Value) -> Value:
    if kind in KNOWN.values():
        raise LambethError(f"Java's {kind} cannot be made here; require-python reaches Python's")
    if len(values) != len(as_class(kind).fields):
        raise ArityError(f"{kind} has {len(kind.fields)} fields, but was given {len(values)}")
    fields = dict(zip(kind.fields, values, strict=True))
    made: Value = Record(fields) if kind.is_record else Instance(kind, Map(fields))
    for interface in _INTERFACES if kind.methods else ():
        if any(name in kind.methods for name in interface.methods):
            name = Symbol("/".join(kind.name.rsplit(".", 1)))
            methods = map(kind.methods.get, interface.methods)
            names = vector_of(each.text for each in kind.fields)
            made = interface.made_as(name, names, Vector(values), *methods)
            made.remake = partial(instantiate, kind)
    made.kind = kind
    return made


@define("%implementing", macro=True)
def expand_implementations(expander: Expander, made: Value, *specs: Value) -> Value:
    return form("%give-methods", made, *_implementations(expander, specs))


@define("%give-methods")
def give_methods(made: Value, *implementations: Value) -> Value:
    """Gives the methods of protocols to a distribution or a process that has just been made."""
    own = {
        as_protocol(protocol).name: methods
        for protocol, methods in key_value_pairs(implementations)
    }
    made.value = made.reified = Map(own)
    return made


@define("%reify")
def make_reified(name: str, *implementations: Value) -> Value:
    kind, own = Class(name), {}
    for protocol, methods in key_value_pairs(implementations):
        if not _give_to_library(kind, protocol, methods):
            own[protocol.name] = methods
    made = instantiate(kind)
    made.value = made.reified = Map(own)
    return made


@define("extend", effect=Effect.EFFECTFUL)
def extend(kind: Value, *implementations: Value) -> Value:
    """`(extend posterior n)` is a posterior with n more draws.
    `(extend Class Protocol {:method f} ...)` gives a class, or nil, the methods of protocols."""
    if len(implementations) == 1:
        return as_posterior(kind).extend(*implementations)
    kind = Class("nil") if kind is None else as_class(kind)
    for protocol, methods in key_value_pairs(implementations):
        if not _give_to_library(kind, protocol, methods):
            protocol.value = protocol.value.assoc(kind.name, methods)
    Var.redefinitions += 1
    return None


def _give_to_library(kind: Class, protocol: Value, methods: Value) -> bool:
    """Check some methods. If the library calls them itself, the class keeps them."""
    is_object = protocol == Class(OBJECT)
    builtin = is_object or isinstance(protocol, BuiltinProtocol)
    known = ("toString",) if is_object else (protocol if builtin else as_protocol(protocol)).methods
    for key, function in methods.items():
        if key.text not in known:
            hint = suggestion(key.text, known) or f"; it has {', '.join(known)}"
            raise LambethError(f"{protocol} has no method {key.text}{hint}")
        if builtin and kind in KNOWN.values():
            raise LambethError(f"{protocol} cannot be extended to {kind}; use defrecord or reify")
        if builtin:
            kind.methods[key.text] = function
    return builtin
