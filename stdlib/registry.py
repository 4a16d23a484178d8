"""The facts about built-ins: a `Primitive` for each name in the language, and an `Operation` for
each function that a graph node can apply."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntFlag
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

import numpy as np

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


class DeclaresEffect:
    """A callable object, other than a primitive, that tells the compiler what a call may do."""

    effect: Effect


@dataclass(frozen=True)
class Primitive:
    """What the compilers know about a built-in value."""

    namespace: str
    name: str
    value: Value
    doc: str
    effect: Effect = Effect.PURE
    calls: tuple[int, ...] = ()
    cheap: bool = False
    inline: Mapping[int, Callable[..., Value]] = field(default_factory=dict)
    associative: bool = False
    macro: bool = False
    real: bool = False
    simulator: bool = False


class Operation(NamedTuple):
    """A function of numbers that never fails, and is one node of a graph."""

    name: str
    scalar: Callable[..., Any]
    """The meaning on Python's numbers, from which any form that is left out below is derived."""
    array: Callable[..., Any] | None = None
    """The same on NumPy arrays."""
    derivative: Callable[..., Any] | None = None
    """From the result's adjoint, the result and the operands, to the operand's adjoint or a tuple
    of one for each operand. It is written in the numeric subset. None means a step function."""
    libm: str | None = None
    """The C library's function of the same meaning."""
    bounds: Callable[..., tuple[float, float]] | None = None
    """The least and greatest integer result, from the operands' `low` and `high`."""
    kind: type | None = None
    """The result's type, if it is not that of the last operand."""
    real: bool = True
    """Whether integer operands are first made floats."""
    jumps: bool = False
    """Whether the result is discontinuous in a float operand."""
    overflows: bool = False
    """Whether ordinary operands may give an infinity."""
    saturates: tuple[int, ...] = ()
    """The places of the operands that may be infinite while the result is finite."""
    loops: bool = False
    """Whether `scalar` has loops, which must end whatever the operands. Machine code then calls it
    for each lane, and unless it has a `derivative` takes that by central differences."""
    steady: tuple[int, ...] = ()
    """The places of the operands in which no differences are taken."""
    work: int = 1
    """For one that iterates, about how many additions it takes as long as."""
    adjoints: Callable[..., Any] | None = None
    """In place of `derivative`, a function from the adjoint and the node to the operands'
    adjoints."""


NAMESPACES: dict[str, dict[str, Primitive]] = {}
OPERATIONS: dict[str, Operation] = {}
TWINS: dict[object, Callable[..., Any]] = {}
_BY_IDENTITY: dict[int, Primitive] = {}
_BY_SCALAR: dict[int, Operation] = {}


def primitive_of(value: Value) -> Primitive | None:
    """The record of a built-in function or class."""
    return _BY_IDENTITY.get(id(value))


def operation_of(function: Value) -> Operation | None:
    """The operation that `@operation` made of a Python function."""
    return _BY_SCALAR.get(id(function))


def on_arrays(name: str, *operands: Any) -> Any:
    """Apply an operation to NumPy arrays, entry by entry if it has no array form."""
    operation = OPERATIONS[name]
    return (operation.array or np.vectorize(operation.scalar, otypes=[float]))(*operands)


def staged_as(twin: Callable[..., Any]) -> Callable[[Defined], Defined]:
    """A decorator for a function that calls a library, which graphs replace by a twin's source."""

    def register(function: Defined) -> Defined:
        TWINS[function] = twin
        return function

    return register


def operation(
    array: Callable[..., Any] | None = None, **facts: Any
) -> Callable[[Defined], Defined]:
    """A decorator that makes a real function an `Operation` of the same name, with these fields."""

    def register(scalar: Defined) -> Defined:
        name = scalar.__name__
        OPERATIONS[name] = _BY_SCALAR[id(scalar)] = Operation(name, scalar, array, **facts)
        return scalar

    return register


class Library:
    """A decorator that defines names in one namespace. A docstring is the name's documentation.

    `cheap` says that its pure functions are quick on small arguments, so that a call on constants
    may be made once, by the compiler. A name that starts with `%` is for the library's own use.
    The functions of a `simulator` may be slow, which `auto` allows for.
    """

    def __init__(self, namespace: str, *, cheap: bool = True, simulator: bool = False) -> None:
        self.simulator = simulator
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
        real: bool = False,
    ) -> Callable[[Defined], Defined]:
        """Define a function under one or more names.

        `calls` lists the arguments that it calls back. Such a callback cannot pause, so a function
        that users would give a model's code belongs in the language instead.

        `inline` has the compiler copy the function's source into its callers; the source is some
        assignments, then `if`s that return. A mapping gives such a function for each argument
        count. `associative` turns a call on more arguments into nested calls on two.

        A `real` function takes its arguments as floats, and its inline source is an `Operation` or
        is in the subset that `stdlib.numeric` describes. It then runs on every engine.

        A `macro` takes the expander, then the forms, and returns a form.
        """

        def define(function: Defined) -> Defined:
            copied = inline or real or {}
            if copied is True:
                copied = {function.__code__.co_argcount: function}
            for name in names:
                primitive = Primitive(
                    self.namespace, name, function, function.__doc__ or "",
                    effect, calls, self.cheap, copied, associative, macro, real, self.simulator,
                )  # fmt: skip
                self.names[name] = primitive
                _BY_IDENTITY.setdefault(id(function), primitive)
            if isinstance(function, FunctionType):
                _rename(function, _BY_IDENTITY[id(function)].name)
            return function

        return define

    def constant(self, name: str, value: Value, doc: str) -> None:
        self.names[name] = Primitive(self.namespace, name, value, doc)


def _rename(function: FunctionType, name: str) -> None:
    """Python's own errors, such as a wrong argument count, then speak of the language's name."""
    function.__qualname__ = name
