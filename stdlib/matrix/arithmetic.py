"""Arithmetic on arrays: element by element, and products."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from ..core.numbers import divide as divide_numbers
from ..registry import Library, on_arrays
from ..values import Value
from .arrays import Array, Function, floats, numbers, operation

_exact_quotient = np.frompyfunc(divide_numbers, 2, 1)


def quotient(left: Value, right: Value) -> Value:
    """Division that keeps integers and ratios exact."""
    left, right = (
        each if type(each) is np.ndarray else np.array(each, object) for each in (left, right)
    )
    if left.dtype == float or right.dtype == float:
        return left.astype(float) / right.astype(float)
    return _exact_quotient(left, right)


def align_operands(values: Sequence[Value]) -> list[Array]:
    """Operands whose shapes agree, but for leading dimensions that some lack.

    NumPy would go further, and silently make a square of a row and a column.
    """
    arrays = list(map(floats if np.ndarray in map(type, values) else numbers, values))
    shape = max([array.shape for array in arrays], key=len)
    for array in arrays:
        if array.shape != shape[len(shape) - array.ndim :]:
            raise ValueError
    return arrays


@operation("add")
def add(*arrays: Value) -> Value:
    """The sum, element by element. A number, or a row, is repeated to fit."""
    return reduce(np.add, align_operands(arrays)) if arrays else 0


@operation("sub", "negate")
def subtract(first: Value, *more: Value) -> Value:
    """The difference, element by element. Of one array, its negation."""
    return reduce(np.subtract, align_operands((first, *more))) if more else -numbers(first)


@operation("mul", "emul", "scale")
def multiply(*arrays: Value) -> Value:
    """The product, element by element. For the matrix product see `mmul`."""
    return reduce(np.multiply, align_operands(arrays)) if arrays else 1


@operation("div")
def divide(first: Value, *more: Value) -> Value:
    """The quotient, element by element. Of one array, its reciprocals."""
    return reduce(quotient, align_operands((first, *more) if more else (1, first)))


@operation("pow")
def elementwise_power(base: Value, exponent: Value) -> Value:
    """Each element to a power."""
    return np.power(*map(floats, align_operands((base, exponent))))


@operation("square")
def square(m: Value) -> Value:
    """Each element times itself."""
    return multiply(m, m)


@operation("clamp")
def clamp(m: Value, low: Value, high: Value) -> Value:
    """Each element, brought within two bounds."""
    array, least, most = align_operands((m, low, high))
    return np.minimum(np.maximum(array, least), most)


def _elementwise(name: str, function: Function) -> None:
    def each(m: Value) -> Value:
        return function(floats(m))

    each.__doc__ = f"The {name} of each element."
    operation(name)(each)


_SHARED = "exp log log10 sqrt cbrt sin cos tan sinh cosh tanh asin acos atan floor logistic"
_ELEMENTWISE: dict[str, Function] = {
    **{name: partial(on_arrays, name) for name in _SHARED.split()},
    "round": partial(on_arrays, "round_half_up"),
    "ceil": np.ceil,
    "signum": np.sign,
    "softplus": lambda x: np.logaddexp(0.0, x),
    "relu": lambda x: np.maximum(x, 0.0),
}
for _name, _function in _ELEMENTWISE.items():
    _elementwise(_name, _function)


@operation("abs")
def absolute(m: Value) -> Value:
    """The size of each element."""
    return abs(numbers(m))


@operation("softmax")
def softmax(v: Value) -> Value:
    """The exp of each element, scaled to sum to 1."""
    array = floats(v)
    weights = np.exp(array - array.max())
    return weights / weights.sum()


@operation("esum")
def element_sum(m: Value) -> Value:
    """The sum of all elements."""
    return numbers(m).sum()


@operation("emax", "maximum")
def element_max(m: Value) -> Value:
    """The greatest element."""
    return numbers(m).max()


@operation("emin", "minimum")
def element_min(m: Value) -> Value:
    """The least element."""
    return numbers(m).min()


def _inner(left: Array, right: Array) -> Value:
    return np.dot(left, right) if right.ndim <= 2 else np.tensordot(left, right, min(left.ndim, 1))


@operation("mmul", "dot", "inner-product")
def matrix_product(first: Value, *more: Value) -> Value:
    """The matrix product, in floats. Of two vectors it is their dot product."""
    return reduce(_inner, map(floats, more), floats(first))


@operation("outer-product")
def outer_product(first: Value, *more: Value) -> Value:
    """The array of every product of one element from each."""
    return reduce(np.multiply.outer, map(numbers, more), numbers(first))


@operation("cross")
def cross(left: Value, right: Value) -> Value:
    """The cross product of two vectors of three numbers."""
    return np.cross(floats(left).reshape(3), floats(right).reshape(3))


@operation("length-squared", "magnitude-squared")
def length_squared(v: Value) -> Value:
    """The sum of the squared elements."""
    return np.square(floats(v)).sum()


@operation("length", "magnitude")
def length(v: Value) -> Value:
    """The Euclidean length."""
    return np.linalg.norm(floats(v))


@operation("distance")
def distance(left: Value, right: Value) -> Value:
    """The Euclidean distance between two vectors."""
    return length(subtract(left, right))


@operation("normalise")
def normalise(v: Value) -> Value:
    """A vector scaled to length 1."""
    return floats(v) / length(v)


@operation("equals", "e==", "e=")
def equals(left: Value, right: Value, tolerance: Value = 0) -> bool:
    """Whether two arrays have one shape and the same numbers, to within a tolerance."""
    first, second = floats(left), floats(right)
    return first.shape == second.shape and np.allclose(first, second, 0, float(tolerance))


_operator = Library("clojure.core.matrix.operators", cheap=False)
for _name, _function in {
    "+": add, "-": subtract, "*": multiply, "/": divide, "**": elementwise_power, "==": equals,
}.items():  # fmt: skip
    _operator(_name)(_function)
