"""Rules for the vector and matrix functions. A result is a column, whose elements are worked out
where they are read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod

import numpy as np

from ....stdlib.core import numbers
from ....stdlib.distributions.sampling import logistic, softplus
from ....stdlib.matrix.arrays import floats
from ....stdlib.values import Sequential, Value, Vector, sequence_of
from ...graph import linear_algebra
from ...graph.from_python import translate
from ...graph.linear_algebra import elementwise, short_sum
from ...graph.matrix_loops import MatrixLoops
from ...graph.nodes import TRUE, Constant, Node, all_of, apply, real, select
from ...graph.rewrite import NodeArray
from ...graph.symbolic_values import Form, GuardedUnion, Refusal, SymbolicSequence, column, unknown
from ..branch_merging import as_fraction, as_real
from ..context import Context
from ..primitives import RUNTIME, accepts, rule
from ..symbolic_sequences import as_column
from .arithmetic import REAL_FUNCTIONS, number_kind

MATRIX = "clojure.core.matrix"
SHORT_PRODUCT = 16
_short_sum = partial(short_sum, longest=SHORT_PRODUCT)


def as_array(context: Context, value: Value) -> NodeArray | None:
    """A number, or nested sequences of numbers of one known shape. It is of ints if all are."""
    value = context.narrowed(value)
    if number_kind(value) in (int, bool):
        return NodeArray(as_fraction(value)[0])
    if (node := as_real(value)) is not None:
        return NodeArray(node)
    items = (
        as_column(context, value)
        if isinstance(value, SymbolicSequence | GuardedUnion | Sequential | np.ndarray)
        else None
    )
    if items is None or type(items.size) is not Constant or not items.size.value:
        return None
    own = column(items.size, items.at)
    inner = as_array(context, own.item)
    return None if inner is None else NodeArray(inner.element, (own.axis, *inner.axes))


def as_value(array: NodeArray, form: Form = "vector", places: tuple[Node, ...] = ()) -> Value:
    if len(places) == len(array.axes):
        return unknown(array.at(*places))
    return column(array.shape[len(places)], lambda at: as_value(array, form, (*places, at)), form)


def is_matrix(value: Value) -> bool:
    if type(value) is GuardedUnion:
        return is_matrix(value.options[0])
    return type(value) is np.ndarray or (type(value) is SymbolicSequence and value.form == "array")


Work = Callable[..., NodeArray | None]


def _on_arrays(
    *names: str, namespace: str = MATRIX, matrix: bool = False
) -> Callable[[Work], Work]:
    """Register a rule on arrays. It gives None for shapes that it does not take."""

    def register(work: Work) -> Work:
        @rule(*names, namespace=namespace)
        def staged(context: Context, *arguments: Value) -> Value:
            if any(each is None for each in arguments):
                context.run(floats, None)
            arrays = [each for each in map(partial(as_array, context), arguments) if each]
            result = (
                work(*arrays)
                if len(arrays) == len(arguments) and accepts(work, len(arrays))
                else None
            )
            if result is None:
                return NotImplemented
            if matrix or any(map(is_matrix, arguments)):
                return as_value(result.as_floats(), "array")
            return as_value(result)

        return work

    return register


def _folded(op: str, alone: Callable[[Node], Node], *arrays: NodeArray) -> NodeArray | None:
    floating = any(each.element.kind is float for each in arrays[:2])
    if not floating and (
        op == "div" or any(each.element.high - each.element.low > 2**20 for each in arrays)
    ):
        return None
    if len(arrays) == 1:
        return elementwise(alone, *arrays)
    return elementwise(lambda *parts: reduce(partial(apply, op), parts), *arrays)


_on_arrays("add")(partial(_folded, "add", lambda x: x))
_on_arrays("sub")(partial(_folded, "sub", lambda x: -x))
_on_arrays("mul")(partial(_folded, "mul", lambda x: x))
_on_arrays("div")(partial(_folded, "div", lambda x: 1.0 / x))
_on_arrays("square")(lambda array: _folded("mul", real, array, array))
_on_arrays("abs")(partial(elementwise, partial(apply, "abs")))
_on_arrays("matrix", matrix=True)(lambda array: array)
_on_arrays("esum")(lambda array: NodeArray(array.total()))
_ELEMENTWISE: dict[str, Callable[..., Node]] = {
    **REAL_FUNCTIONS,
    "logistic": partial(translate, logistic),
    "softplus": partial(translate, softplus),
    "relu": lambda x: apply("max", x, 0.0),
}
for _name, _function in _ELEMENTWISE.items():
    _on_arrays(_name)(partial(elementwise, lambda *xs, f=_function: f(*map(real, xs))))


def product(left: NodeArray | None, right: NodeArray) -> NodeArray | None:
    if left is None or not left.axes or not right.axes:
        return elementwise(lambda a, b: real(a) * b, left, right)
    size, kept = left.shape[-1], len(left.axes) - 1
    if size != right.shape[0]:
        return None

    def entry(*at: Node) -> Node:
        return _short_sum(size, lambda k: real(left.at(*at[:kept], k)) * right.at(k, *at[kept:]))

    return linear_algebra.array_of((*left.shape[:-1], *right.shape[1:]), entry)


_on_arrays("mmul")(lambda first, second, *more: reduce(product, more, product(first, second)))
_on_arrays("transpose")(lambda array: array.transposed())


@_on_arrays("outer-product")
def _outer(left: NodeArray, right: NodeArray) -> NodeArray:
    split = len(left.axes)
    return linear_algebra.array_of(
        (*left.shape, *right.shape), lambda *at: left.at(*at[:split]) * right.at(*at[split:])
    )


@_on_arrays("diagonal-matrix", matrix=True)
def _diagonal_matrix(entries: NodeArray) -> NodeArray | None:
    if len(entries.axes) != 1:
        return None
    return linear_algebra.array_of(
        entries.shape * 2, lambda i, j: select(i.equals(j), entries.at(i), 0)
    )


@_on_arrays("diagonal")
def _diagonal(array: NodeArray) -> NodeArray | None:
    square = len(array.axes) == 2
    return (
        linear_algebra.array_of([min(array.shape)], lambda at: array.at(at, at)) if square else None
    )


@_on_arrays("to-vector")
def _flat(array: NodeArray) -> NodeArray | None:
    if len(array.axes) != 2:
        return array if len(array.axes) == 1 else None
    height, width = array.shape
    return linear_algebra.array_of(
        [height * width], lambda at: array.at(apply("floordiv", at, width), apply("mod", at, width))
    )


@rule("softmax", namespace=MATRIX)
def _softmax(context: Context, value: Value) -> Value:
    array = as_array(context, value)
    if array is None or len(array.axes) != 1:
        return NotImplemented
    (size,), array = array.shape, array.as_floats()
    if size <= 4 * SHORT_PRODUCT:
        top = reduce(partial(apply, "max"), array.items())
        whole = _short_sum(size, lambda k: apply("exp", array.at(k) - top))
    else:
        loops = MatrixLoops(context.plates, context.position)
        top = loops.greatest(array)
        total = linear_algebra.summed(size, lambda k: apply("exp", array.at(k) - top))
        whole = loops.filled([1], lambda *_: total).at(0)
        context.body += loops.loops
    shares = NodeArray(apply("exp", array.element - top) / whole, array.axes)
    return as_value(shares, "array" if is_matrix(value) else "vector")


def _squares(array: NodeArray | None) -> NodeArray | None:
    return array and NodeArray(NodeArray(real(array.element) * array.element, array.axes).total())


def _root(array: NodeArray | None) -> NodeArray | None:
    return elementwise(partial(apply, "sqrt"), array)


_on_arrays("length-squared")(_squares)
_on_arrays("length")(lambda array: _root(_squares(array)))
_on_arrays("distance")(lambda a, b: _root(_squares(elementwise(Node.__sub__, a, b))))


@_on_arrays("sum", namespace=RUNTIME)
def _sum(array: NodeArray) -> NodeArray | None:
    if not array.axes:
        return None
    return linear_algebra.array_of(
        array.shape[1:], lambda *at: _short_sum(array.shape[0], lambda k: array.at(k, *at))
    )


def _average(array: NodeArray | None) -> NodeArray | None:
    if array is None or array.element.kind is not float:
        return None
    return elementwise(lambda total: total / array.shape[0], _sum(array))


@rule("mean", namespace=RUNTIME)
def _mean(context: Context, values: Value) -> Value:
    array = as_array(context, values)
    if array and len(array.axes) == 1:
        return context.call(numbers.divide, (unknown(array.total()), array.shape[0]))
    average = _average(array)
    return (
        as_value(average, "array" if is_matrix(values) else "vector") if average else NotImplemented
    )


@_on_arrays("variance", namespace=RUNTIME)
def _variance(array: NodeArray) -> NodeArray | None:
    return _average(elementwise(lambda x, mean: (x - mean) * (x - mean), array, _average(array)))


_on_arrays("std", namespace=RUNTIME)(lambda array: _root(_variance(array.as_floats())))


def _of_shape(name: str, answer: Callable[[tuple[int, ...]], Value]) -> None:
    @rule(name, namespace=MATRIX)
    def staged(context: Context, value: Value) -> Value:
        array = as_array(context, value)
        return answer(array.shape) if array and array.axes else NotImplemented


_of_shape("shape", Vector)
_of_shape("ecount", prod)
_of_shape("row-count", lambda shape: shape[0])
_of_shape("column-count", lambda shape: shape[1] if len(shape) > 1 else NotImplemented)


def _entry(context: Context, array: NodeArray | None, form: Form, places: Sequence[Value]) -> Value:
    if (
        array is None
        or len(places) > len(array.axes)
        or any(number_kind(each) is not int for each in places)
    ):
        return NotImplemented
    nodes = tuple(as_fraction(each)[0] for each in places)
    inside = all_of((at >= 0) & (at < size) for at, size in zip(nodes, array.shape, strict=False))
    return as_value(array, form, nodes) if context.decided(inside) is TRUE else NotImplemented


@rule("mget", namespace=MATRIX)
def _mget(context: Context, value: Value, *places: Value) -> Value:
    return _entry(
        context, as_array(context, value), "array" if is_matrix(value) else "vector", places
    )


@rule("get-column", namespace=MATRIX)
def _get_column(context: Context, value: Value, place: Value) -> Value:
    array = as_array(context, value)
    turned = array.transposed() if array and len(array.axes) == 2 else None
    return _entry(context, turned, "array" if is_matrix(value) else "vector", [place])


@rule("to-nested-vectors", namespace=MATRIX)
def _nested_vectors(context: Context, value: Value) -> Value:
    array = as_array(context, value)
    return as_value(array) if array else NotImplemented


@rule("cov", namespace=RUNTIME)
def _kernel_matrix(context: Context, kernel: Value, xs: Value, ys: Value) -> Value:
    return context.each(lambda x: context.each(lambda y: context.call(kernel, (x, y)), ys), xs)


@rule("gen-matrix", namespace=RUNTIME)
def _generated(context: Context, function: Value, *sizes: Value) -> Value:
    if len(sizes) != 2 or not all(type(each) is int and each > 0 for each in sizes):
        return NotImplemented
    rows = _kernel_matrix(context, function, *(sequence_of(range(each)) for each in sizes))
    array = as_array(context, rows)
    return as_value(array.as_floats(), "array") if array else NotImplemented


@rule("compute-matrix", namespace=MATRIX)
def _computed(context: Context, shape: Value, function: Value) -> Value:
    return _generated(context, function, *shape) if type(shape) is Vector else NotImplemented


@rule("emap", namespace=MATRIX)
def _emap(context: Context, function: Value, value: Value) -> Value:
    def deep(depth: int, items: Value) -> Value:
        return (
            context.each(partial(deep, depth - 1), items)
            if depth
            else context.call(function, (items,))
        )

    given = as_array(context, value)
    made = given and as_array(context, deep(len(given.axes), value))
    if not made:
        raise Refusal("emap is staged only from numbers to numbers")
    return as_value(made.as_floats(), "array") if is_matrix(value) else as_value(made)


@rule("power", namespace=RUNTIME)
def _power(context: Context, x: Value, n: Value) -> Value:
    whole = type(n) is int and n > 0 and number_kind(x) not in (None, bool)
    return (
        context.call(numbers.multiply, (x,) * n) if whole and n <= SHORT_PRODUCT else NotImplemented
    )
