"""What a call to an unknown function may do: whatever any function that escapes may do.

A function escapes when it is used as a value rather than called by name. After inlining few do,
so in most queries unknown calls cannot pause, and are plain Python calls.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ....stdlib.distributions import Distribution
from ....stdlib.registry import DeclaresEffect, Effect, primitive_of
from ....stdlib.values import (
    NUMBER_TYPES,
    Collection,
    Keyword,
    Map,
    TextMap,
    Value,
    Vector,
    is_lazy,
)
from ....stdlib.values.sequences import is_range
from ...runtime.functions import Query, source_of
from ...syntax import core_tree
from ...syntax.core_tree import Expression, Fn, Local
from ...syntax.vars import Var
from .effects import Effects
from .lazy_definitions import keep_origin, lazy_parts, origin_of

ANYTHING = ~Effect.UNKNOWN
_READING = Effect.EFFECTFUL | Effect.UNKNOWN
"""What reading a file and calling its parsers may do. It is done once, whatever the runs."""
_PLAIN = NUMBER_TYPES | {bool, str, Keyword, type(None)}


def is_plain_data(value: Value) -> bool:
    """Whether a value is a number, a name, or vectors and maps of those, and so has no code."""
    if (kind := type(value)) in _PLAIN or kind is np.ndarray:
        return True
    if kind is Vector:
        return _PLAIN.issuperset(map(type, value)) or all(map(is_plain_data, value))
    return kind in (Map, TextMap) and all(
        is_plain_data(part) for entry in value.items() for part in entry
    )


class Escapes:
    """Gathers in `effect` the effects of the functions that escape from some code and values."""

    def __init__(self) -> None:
        self.effect = Effect.PURE
        self._effects = Effects()
        self._seen: dict[int, object] = {}
        self._called: dict[int, object] = {}
        self._bodies: list[Expression] = []
        self._values: list[Value] = []

    def search(self, bodies: Iterable[Expression] = (), values: Iterable[Value] = ()) -> Effect:
        self._bodies += bodies
        self._values += values
        while self._bodies or self._values:
            if self._bodies:
                self._visit(self._bodies.pop())
            elif type(value := self._values.pop()) not in _PLAIN and self._is_new(value):
                self._escape_value(value)
        return self.effect

    def reached(self) -> Iterable[object]:
        """The definitions, functions, other values and sites of evidence that it has met."""
        return (self._seen | self._called).values()

    def _is_new(self, item: object) -> bool:
        new = id(item) not in self._seen
        self._seen[id(item)] = item  # Kept alive, so that its id is not used again.
        return new

    def _escape(self, function: Expression) -> None:
        """The choices and weights of a nested query are its own, but its memory is the run's."""
        is_query = isinstance(function, Fn) and function.is_query
        shown = Effect.MEMORY | Effect.EFFECTFUL if is_query else ANYTHING
        self.effect |= self._effects.of_calling(function).effect & shown

    def _visit(self, node: Expression) -> None:
        match node:
            case core_tree.Const(value) | core_tree.Global(var=value):
                self._values.append(value)
            case Local(definition=Fn() as function):
                self._escape(function)
            case Fn():
                self._escape(node)
                self._bodies += node.children()
            case core_tree.Let(bindings, body):
                for _, value in bindings:
                    self._bodies += value.children() if isinstance(value, Fn) else (value,)
                self._bodies.append(body)
            case core_tree.Call(callee, arguments):
                self._bodies += arguments
                if isinstance(callee, core_tree.Const):
                    self._enter(callee.value)
                elif (
                    isinstance(callee, core_tree.Global)
                    and callee.var.bound
                    and not callee.var.dynamic
                ):
                    self._called[id(callee.var)] = callee.var
                    self._enter(callee.var.value)
                elif not isinstance(callee, Local):
                    self._bodies.append(callee)
            case core_tree.Observe() | core_tree.Factor():
                self._is_new(node.site)
                self._bodies += node.children()
            case _:
                self._bodies += node.children()

    def _enter(self, callee: Value) -> None:
        """Follow a function that is called: others may escape from it."""
        if closure := callee.closure if isinstance(callee, Query) else source_of(callee):
            self._values += closure.captured
            if self._is_new(closure.node):
                self._bodies += closure.node.children()
        elif primitive := primitive_of(callee):
            self._is_new(primitive)
            if primitive.effect & Effect.UNKNOWN:
                self.effect = ANYTHING
        else:
            self._values.append(callee)

    def _escape_value(self, value: Value) -> None:
        if is_lazy(value) and (code := origin_of(value)):
            self._bodies.append(code)  # The functions that it names may have changed since.
        elif is_lazy(value) or (isinstance(value, Var) and value.dynamic):
            self.effect = ANYTHING
        elif isinstance(value, Map):
            self._values += (part for entry in value.items() for part in entry)
        elif isinstance(value, Collection):
            if not is_range(value) and not _PLAIN.issuperset(map(type, value)):
                self._values += value
        elif isinstance(value, Distribution):
            self._values += *getattr(value, "parameters", ()), getattr(value, "reified", None)
        elif isinstance(value, Query):
            self._escape(value.closure.node)
            self._enter(value)
        elif source_of(value) or primitive_of(value):
            self._escape(core_tree.Const(value))
            self._enter(value)
        else:
            # Vars, atoms and the like hold a `value`; a foreign function declares an `effect`.
            self._values.append(getattr(value, "value", None))
            if isinstance(value, DeclaresEffect):
                self.effect |= value.effect & ANYTHING


def note_lazy_data(var: Var, code: Expression) -> None:
    """Let later searches through the lazy sequences that some code has just given a definition,
    if working out their items can neither draw nor give a function that has effects."""
    if sequences := [*lazy_parts(var.value)]:
        effect = (search := Escapes()).search([code]) | Effects().of(code).effect & ~_READING
        if effect or any(isinstance(each, DeclaresEffect) for each in search.reached()):
            sequences = []
    keep_origin(var, code, sequences)
