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
from ..syntax.core_tree import Fn
from ..syntax.vars import Var
from .programs import factory_of


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """What it has packed once, it only refers to in what it packs later."""

    def __init__(self) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file)
        self.waiting: list[Var] = []

    def pack(self, value: Value) -> bytes:
        """A value with all the definitions that it reaches."""
        self.file.seek(0)
        self.file.truncate()
        self.dump(value)
        while self.waiting:
            if (var := self.waiting.pop()).bound:
                self.dump((var, var.value))
        self.dump(None)
        return self.file.getvalue()

    def reducer_override(self, value: Value) -> Any:
        if primitive := primitive_of(value):
            return getattr, (Named(primitive.namespace, primitive.name), "value")
        if closure := source_of(value):
            return _rebuilt, tuple(closure)
        if isinstance(value, Var):
            if value.builtin:
                return Named(value.namespace, value.name).__reduce__()
            # Recursion goes through definitions, so their values follow once the trees are whole.
            self.waiting.append(value)
            state = {"dynamic": value.dynamic, "macro": value.macro, "meta": value.meta}
            return Var, (value.namespace, value.name), (None, state)
        return super().reducer_override(value)


class Named:
    """Stands for a built-in definition, which every process has."""

    def __init__(self, *name: str) -> None:
        self.name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return Named, self.name


class Unpickler(pickle.Unpickler):
    """Reads what one `Pickler` packed, in order. `builtin` finds a definition by its name."""

    def __init__(self, builtin: Callable[[str, str], Var]) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file)
        self.builtin = builtin

    def unpack(self, data: bytes) -> Value:
        self.file.write(data)
        self.file.seek(0)
        value = self.load()
        while definition := self.load():
            definition[0].value = definition[1]
        self.file.seek(0)
        self.file.truncate()
        return value

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self.builtin if found is Named else found


def _rebuilt(node: Fn, captured: tuple[Value, ...]) -> Value:
    return factory_of(node)(*captured)


def dumps(value: Value) -> bytes:
    return Pickler().pack(value)


def loads(data: bytes, builtin: Callable[[str, str], Var]) -> Value:
    return Unpickler(builtin).unpack(data)
