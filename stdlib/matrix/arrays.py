"""Between the language's values and NumPy.

A matrix is a read-only array of floats. Nested vectors serve anywhere that one does, and an
operation on nothing but vectors gives vectors, whose integers and ratios stay exact where they can.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import LambethError
from ..registry import Library
from ..values import (
    NUMBER_TYPES,
    Keyword,
    Sequential,
    Set,
    Value,
    Vector,
    brief,
    nested_vectors,
    realize,
)

Array = NDArray[Any]
Function = Callable[..., Value]
NUMERIC = frozenset({*NUMBER_TYPES, bool})
NESTING = (Sequential, Set, np.ndarray)


class WrongShape(LambethError):
    """A value is not an array of numbers of the shape that was needed."""


def _flatten(value: Value) -> tuple[tuple[int, ...], Sequence[Value]]:
    """The shape of nested sequences, and their elements row by row."""
    if isinstance(value, np.ndarray):
        return value.shape, value.ravel().tolist()
    if not isinstance(value, NESTING):
        return (), (value,)
    items = realize(value)
    if NUMERIC.issuperset(map(type, items)):
        return (len(items),), items
    shapes, rows = zip(*map(_flatten, items), strict=True)
    if len(set(shapes)) > 1:
        raise WrongShape(f"the rows of {brief(value)} differ in shape")
    return (len(items), *shapes[0]), tuple(chain.from_iterable(rows))


def _kinds(elements: Sequence[Value]) -> set[type]:
    kinds = set(map(type, elements))
    if not kinds <= NUMERIC:
        stray = next(element for element in elements if type(element) not in NUMERIC)
        raise WrongShape(f"{brief(stray)} is not a number")
    return kinds


def floats(value: Value) -> Array:
    """A number, matrix or nested sequence of numbers as an array of floats."""
    if isinstance(value, np.ndarray):
        return value.astype(float, copy=False)
    if type(value) is Vector and not value.tree and NUMERIC.issuperset(map(type, value.tail)):
        return np.array(value.tail, float)
    shape, elements = _flatten(value)
    _kinds(elements)
    return np.array(elements, float).reshape(shape)


def numbers(value: Value) -> Array:
    """As `floats`, but integers and ratios stay as they are, in an array of objects."""
    if isinstance(value, np.ndarray):
        return floats(value)
    shape, elements = _flatten(value)
    kinds = _kinds(elements)
    if bool in kinds:
        elements = [element + 0 for element in elements]
    return np.array(elements, float if kinds == {float} else object).reshape(shape)


def cells(value: Value) -> Array:
    """Nested sequences of anything as an array, to be rearranged."""
    if isinstance(value, np.ndarray):
        return value
    shape, elements = _flatten(value)
    return np.fromiter(elements, object, len(elements)).reshape(shape)


def frozen(array: Array) -> Array:
    """An array as a matrix of the language."""
    array = floats(array).view()
    array.setflags(write=False)
    return array


def as_value(result: Value, *, plain: bool) -> Value:
    """What NumPy gave as a value of the language: nested vectors if `plain`, or else a matrix."""
    if isinstance(result, np.generic):
        return result.item()
    if not isinstance(result, np.ndarray):
        return result
    if result.ndim == 0:
        return result.item()
    return nested_vectors(result) if plain else frozen(result)


def indexes(*sizes: Value) -> tuple[int, ...]:
    """Checked, because NumPy would read a negative one from the end, or guess it."""
    for size in sizes:
        if type(size) not in (int, float) or size < 0 or size % 1 != 0:
            raise LambethError(f"an index or size is a whole number from 0, not {brief(size)}")
    return tuple(map(int, sizes))


def shapes_of(arguments: Sequence[Value]) -> str:
    def describe(value: Value) -> str:
        if not isinstance(value, NESTING):
            return brief(value)
        return f"an array of shape {brief(Vector(_flatten(value)[0]))}"

    return " and ".join(map(describe, arguments))


class Operations:
    """A decorator that defines array functions, whose results and NumPy errors it translates."""

    def __init__(self, namespace: str) -> None:
        self.define = Library(namespace, cheap=False)

    def __call__(
        self,
        *names: str,
        matrix: bool = False,
        calls: tuple[int, ...] = (),
        flat: Function | None = None,
    ) -> Callable[[Function], Function]:
        """With `matrix` the result is a matrix even when no argument is, and the keyword of an
        implementation may come before the arguments. `flat` does the same for a tuple of
        numbers, where that is quicker than making an array."""

        def define(function: Function) -> Function:
            function.__qualname__ = names[0]
            quiet = np.errstate(all="ignore")(function)

            @wraps(function)
            def operation(*arguments: Value) -> Value:
                if flat and len(arguments) == 1 and isinstance(arguments[0], Sequential):
                    items = realize(arguments[0])
                    if items and NUMBER_TYPES.issuperset(map(type, items)):
                        return flat(items)
                if matrix and len(arguments) > 1 and type(arguments[0]) is Keyword:
                    arguments = arguments[1:]
                try:
                    result = quiet(*arguments)
                except (ValueError, IndexError) as fault:
                    if calls:
                        raise
                    message = f"{names[0]} cannot take {shapes_of(arguments)}"
                    raise WrongShape(message) from fault
                plain = not matrix and np.ndarray not in map(type, arguments)
                return as_value(result, plain=plain)

            return self.define(*names, calls=calls)(operation)

        return define


operation = Operations("clojure.core.matrix")
