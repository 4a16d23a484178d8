"""Pickling programs: a function goes as its tree and captures, and is compiled on arrival."""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle

from ...stdlib.registry import primitive_of
from ...stdlib.values import Value
from ..runtime.functions import source_of
from ..syntax.tree import Fn
from ..syntax.vars import Var
from .programs import factory_of


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.waiting: list[Var] = []

    def persistent_id(self, value: Value) -> tuple[str, str, bool] | None:
        if isinstance(value, Var) and value.builtin:
            return value.namespace, value.name, True
        primitive = primitive_of(value)
        return (primitive.namespace, primitive.name, False) if primitive else None

    def reducer_override(self, value: Value) -> Any:
        if closure := source_of(value):
            return _rebuilt, tuple(closure)
        if isinstance(value, Var):
            # Recursion goes through definitions, so their values follow once the trees are whole.
            self.waiting.append(value)
            return Var, (value.namespace, value.name), (None, {"dynamic": value.dynamic})
        return super().reducer_override(value)


def _rebuilt(node: Fn, captured: tuple[Value, ...]) -> Value:
    return factory_of(node)(*captured)


def dumps(value: Value) -> bytes:
    """A value with all the definitions that it reaches."""
    pickler = _Pickler(file := io.BytesIO())
    pickler.dump(value)
    while pickler.waiting:
        var = pickler.waiting.pop()
        if var.bound:
            pickler.dump((var, var.value))
    pickler.dump(None)
    return file.getvalue()


def loads(data: bytes, builtin: Callable[[str, str], Var]) -> Value:
    """The value that `dumps` was given. `builtin` finds a definition by its namespace and name."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: tuple[str, str, bool]) -> Value:
            var = builtin(*key[:2])
            return var if key[2] else var.value

    unpickler = Unpickler(io.BytesIO(data))
    value = unpickler.load()
    while definition := unpickler.load():
        definition[0].bind(definition[1])
    return value
