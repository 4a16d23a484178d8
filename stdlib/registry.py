"""How a Python function becomes a name in the language."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntFlag
from types import FunctionType
from typing import TypeVar

from .values import Value

Defined = TypeVar("Defined", bound=Callable[..., Value])


class Effect(IntFlag):
    """What running some code may do. Only pure code is hoisted, cached, folded or skipped."""

    PURE = 0
    RANDOM = 1
    """Draws from the run's generator, outside the trace."""
    EFFECTFUL = 2
    """Reads or changes something outside the run."""
    MEMORY = 4
    """Reads or changes the run's memory: `mem` tables, the store, predicts, atoms."""
    SAMPLE = 8
    OBSERVE = 16
    UNKNOWN = 32
    """Calls a function that cannot be told from the code alone."""


@dataclass(frozen=True)
class Primitive:
    """What the compilers know about a built-in value."""

    namespace: str
    name: str
    value: Value
    doc: str
    effect: Effect
    calls: tuple[int, ...]
    cheap: bool
    inline: Mapping[int, Callable[..., Value]]
    associative: bool
    macro: bool


NAMESPACES: dict[str, dict[str, Primitive]] = {}
_BY_IDENTITY: dict[int, Primitive] = {}


def primitive_of(value: Value) -> Primitive | None:
    """The record of a built-in function or class."""
    return _BY_IDENTITY.get(id(value))


class Library:
    """A decorator that defines names in one namespace. A docstring is the name's documentation.

    `cheap` says that its pure functions are quick on small arguments, so that a call on constants
    may be made once, by the compiler. A name that starts with `%` is for the library's own use.
    """

    def __init__(self, namespace: str, *, cheap: bool = True) -> None:
        self.namespace = namespace
        self.cheap = cheap
        self.names = NAMESPACES.setdefault(namespace, {})

    def __call__(
        self,
        *names: str,
        effect: Effect = Effect.PURE,
        calls: tuple[int, ...] = (),
        inline: bool | Mapping[int, Callable[..., Value]] = False,
        associative: bool = False,
        macro: bool = False,
    ) -> Callable[[Defined], Defined]:
        """Define a function under one or more names.

        `calls` lists the arguments that it calls back. Such a callback cannot pause, so a function
        that users would give a model's code belongs in the language instead.

        `inline` has the compiler copy the function's source into its callers; the source is some
        assignments, then `if`s that return. A mapping gives such a function for each argument
        count. `associative` turns a call on more arguments into nested calls on two.

        A `macro` takes the expander, then the forms, and returns a form.
        """

        def define(function: Defined) -> Defined:
            copied = inline or {}
            if copied is True:
                copied = {function.__code__.co_argcount: function}
            for name in names:
                primitive = Primitive(
                    self.namespace, name, function, function.__doc__ or "",
                    effect, calls, self.cheap, copied, associative, macro,
                )  # fmt: skip
                self.names[name] = primitive
                _BY_IDENTITY.setdefault(id(function), primitive)
            if isinstance(function, FunctionType):
                _rename(function, _BY_IDENTITY[id(function)].name)
            return function

        return define

    def constant(self, name: str, value: Value, doc: str) -> None:
        self.names[name] = Primitive(
            self.namespace, name, value, doc, Effect.PURE, (), False, {}, False, False
        )


def _rename(function: FunctionType, name: str) -> None:
    """Python's own errors, such as a wrong argument count, then speak of the language's name."""
    function.__qualname__ = name
