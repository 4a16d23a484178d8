"""Making matrices, reading their parts and rearranging them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product

import numpy as np

from ..errors import LambethError
from ..values import NUMBER_TYPES, Keyword, Value, Vector, brief, realize, sequence_of
from .arrays import NESTING, Array, as_value, cells, floats, indexes, operation

_SELECTORS: dict[Value, int | slice] = {
    Keyword("all"): slice(None),
    Keyword("first"): 0,
    Keyword("last"): -1,
    Keyword("rest"): slice(1, None),
    Keyword("butlast"): slice(None, -1),
}


@operation("set-current-implementation", "current-implementation")
def implementation(name: Value = None) -> Value:
    """There is one implementation of matrices, so this only names it."""
    return name or Keyword("numpy")


@operation("matrix", "array", "coerce", "clone", matrix=True)
def matrix(first: Value, data: Value = None) -> Array:
    """Nested sequences of numbers as a matrix. An implementation before them is ignored."""
    return floats(first if data is None else data)


@operation("identity-matrix", matrix=True)
def identity_matrix(first: Value, size: Value = None) -> Array:
    """`(identity-matrix implementation? n)` is the square matrix with ones on its diagonal."""
    return np.eye(indexes(first if size is None else size)[0])


@operation("zero-vector", "new-vector", matrix=True)
def zero_vector(size: Value) -> Array:
    """A vector of zeros."""
    return np.zeros(indexes(size))


@operation("zero-matrix", "new-matrix", matrix=True)
def zero_matrix(rows: Value, columns: Value) -> Array:
    """A matrix of zeros."""
    return np.zeros(indexes(rows, columns))


@operation("zero-array", "new-array", matrix=True)
def zero_array(shape: Value) -> Array:
    """An array of zeros of any shape."""
    return np.zeros(indexes(*realize(shape)))


@operation("diagonal-matrix", matrix=True)
def diagonal_matrix(diagonal: Value) -> Array:
    """The square matrix with this diagonal, and zeros elsewhere."""
    return np.diagflat(floats(diagonal))


@operation("row-matrix", matrix=True)
def row_matrix(values: Value) -> Array:
    """A matrix of one row."""
    return floats(values).reshape(1, -1)


@operation("column-matrix", matrix=True)
def column_matrix(values: Value) -> Array:
    """A matrix of one column."""
    return floats(values).reshape(-1, 1)


@operation("compute-matrix", matrix=True, calls=(1,))
def compute_matrix(shape: Value, f: Value) -> Array:
    """The array of this shape whose elements are f of their indexes."""
    sizes = indexes(*realize(shape))
    return floats(Vector(tuple(f(*at) for at in product(*map(range, sizes))))).reshape(sizes)


@operation("fill")
def fill(m: Value, value: Value) -> Array:
    """An array of the same shape with every element the value."""
    return np.broadcast_to(cells(value), cells(m).shape)


@operation("broadcast")
def broadcast(m: Value, shape: Value) -> Array:
    """An array repeated along leading dimensions to fill a shape."""
    return np.broadcast_to(cells(m), indexes(*realize(shape)))


def sizes_of(m: Value) -> tuple[int, ...]:
    """The shape, read along the first elements alone."""
    if isinstance(m, np.ndarray):
        return tuple(m.shape)
    if not isinstance(m, NESTING):
        return ()
    items = m if type(m) is Vector else realize(m)
    return (len(items), *sizes_of(items[0])) if len(items) else (0,)


@operation("shape")
def shape(m: Value) -> Value:
    """The vector of an array's sizes, or nil for a number."""
    sizes = sizes_of(m)
    return Vector(sizes) if sizes else None


@operation("ecount")
def element_count(m: Value) -> int:
    """The number of elements."""
    return cells(m).size


@operation("dimensionality")
def dimensionality(m: Value) -> int:
    """0 for a number, 1 for a vector, 2 for a matrix, and so on."""
    return len(sizes_of(m))


@operation("dimension-count")
def dimension_count(m: Value, dimension: Value) -> int:
    """The size along a dimension."""
    return sizes_of(m)[indexes(dimension)[0]]


@operation("row-count")
def row_count(m: Value) -> int:
    """The number of rows."""
    return sizes_of(m)[0]


@operation("column-count")
def column_count(m: Value) -> int:
    """The number of columns."""
    return sizes_of(m)[1]


@operation("mget", "get-row", "scalar")
def element(m: Value, *at: Value) -> Value:
    """The element, or the row, at some indexes."""
    for index in indexes(*at):
        if not isinstance(m, NESTING):
            raise IndexError
        m = (m if isinstance(m, Vector | np.ndarray) else realize(m))[index]
    return m


@operation("mset", "set-row")
def with_element(m: Value, first: Value, *more: Value) -> Array:
    """(mset m i j x) is a copy of m with x at those indexes. With one index, x is a row."""
    *at, value = first, *more
    copy = floats(m).copy() if isinstance(m, np.ndarray) else cells(m)
    copy[indexes(*at)] = (floats if isinstance(m, np.ndarray) else cells)(value)[()]
    return copy


@operation("get-column")
def column(m: Value, index: Value) -> Value:
    """A column, as a vector."""
    return cells(m)[:, indexes(index)[0]]


@operation("set-column")
def with_column(m: Value, index: Value, values: Value) -> Value:
    """A copy of a matrix with one column replaced."""
    return transpose(with_element(transpose(m), index, values))


@operation("slice")
def slice_at(m: Value, first: Value, index: Value = None) -> Value:
    """(slice m i) is row i, and (slice m dimension i) the slice at i along that dimension."""
    dimension, at = indexes(0, first) if index is None else indexes(first, index)
    return np.moveaxis(cells(m), dimension, 0)[at]


def _sequence(parts: Iterable[Value], source: Value) -> Value:
    plain = not isinstance(source, np.ndarray)
    return sequence_of(tuple(as_value(part, plain=plain) for part in parts))


@operation("slices", "rows")
def slices(m: Value, dimension: Value = 0) -> Value:
    """The sequence of rows, or of slices along another dimension."""
    return _sequence(np.moveaxis(cells(m), indexes(dimension)[0], 0), m)


@operation("columns")
def columns(m: Value) -> Value:
    """The sequence of columns."""
    return slices(m, 1)


@operation("eseq")
def elements(m: Value) -> Value:
    """The sequence of all elements, row by row."""
    return sequence_of(tuple(cells(m).ravel().tolist()))


@operation("select")
def select(m: Value, *selectors: Value) -> Value:
    """A part of an array. Each dimension takes an index, indexes, :all, :first, :last, :rest or
    :butlast; a single index drops its dimension."""
    part = cells(m)
    if len(selectors) != part.ndim:
        raise LambethError(f"select needs {part.ndim} selectors here, one for each dimension")
    for dimension, selector in reversed(list(enumerate(selectors))):
        chosen: Value
        if isinstance(selector, NESTING):
            chosen = list(indexes(*realize(selector)))
        elif type(selector) is Keyword and selector in _SELECTORS:
            chosen = _SELECTORS[selector]
        else:
            (chosen,) = indexes(selector)
        part = part[(*[slice(None)] * dimension, chosen, ...)]
    return part


@operation("submatrix", "subvector")
def submatrix(m: Value, *ranges: Value) -> Value:
    """A block, by a start and a length for each dimension: in turn, or as a vector of pairs in
    which nil takes everything. (submatrix m dimension [start length]) cuts one dimension."""
    part = cells(m)
    if len(ranges) == 1:
        spans = list(realize(ranges[0]))
    elif len(ranges) == 2 and isinstance(ranges[1], NESTING):
        spans = [None] * indexes(ranges[0])[0] + [ranges[1]]
    else:
        spans = list(map(Vector, zip(ranges[::2], ranges[1::2], strict=True)))
    for dimension, span in enumerate(spans):
        if span is not None:
            start, length = indexes(*realize(span))
            part = part.take(range(start, start + length), dimension)
    return part


@operation("diagonal", "main-diagonal")
def diagonal(m: Value, offset: Value = 0) -> Array:
    """The main diagonal, or the one that is offset above it."""
    return cells(m).diagonal(offset)


@operation("transpose")
def transpose(m: Value, order: Value = None) -> Array:
    """An array with its dimensions reversed, or in the given order."""
    return cells(m).transpose(None if order is None else indexes(*realize(order)))


@operation("reshape")
def reshape(m: Value, shape: Value) -> Array:
    """The elements, row by row, in another shape. Any left over are dropped."""
    sizes = indexes(*realize(shape))
    return cells(m).ravel()[: int(np.prod(sizes))].reshape(sizes)


@operation("to-vector", "as-vector")
def to_vector(m: Value) -> Array:
    """All the elements, row by row, as one vector."""
    return cells(m).ravel()


@operation("to-nested-vectors")
def to_nested_vectors(m: Value) -> Value:
    """An array as vectors within vectors."""
    return as_value(cells(m), plain=True)


@operation("join-along")
def join_along(dimension: Value, *arrays: Value) -> Array:
    """Arrays end to end along a dimension. One that lacks the dimension is a single slice."""
    (axis,) = indexes(dimension)
    parts = list(map(floats if np.ndarray in map(type, arrays) else cells, arrays))
    most = max(part.ndim for part in parts)
    return np.concatenate([p if p.ndim == most else np.expand_dims(p, axis) for p in parts], axis)


@operation("join")
def join(*arrays: Value) -> Value:
    """Arrays end to end along the first dimension."""
    return join_along(0, *arrays)


@operation("emap", calls=(0,))
def element_map(f: Value, first: Value, *more: Value) -> Value:
    """f of the matching elements of some arrays."""
    parts = [cells(each) for each in (first, *more)]
    shape = max((part.shape for part in parts), key=len)
    if any(part.shape != shape[len(shape) - part.ndim :] for part in parts):
        raise LambethError(f"emap needs arrays of one shape, not {brief(Vector((first, *more)))}")
    results = tuple(map(f, *(np.broadcast_to(part, shape).ravel().tolist() for part in parts)))
    mapped = np.fromiter(results, object, len(results)).reshape(shape)
    return mapped if set(map(type, results)) <= NUMBER_TYPES else as_value(mapped, plain=True)


@operation("array?")
def is_array(m: Value) -> bool:
    """Whether a value is a matrix, vector or sequence."""
    return isinstance(m, NESTING)


@operation("scalar?")
def is_scalar(m: Value) -> bool:
    """Whether a value is not an array."""
    return not isinstance(m, NESTING)


@operation("vec?")
def is_vector(m: Value) -> bool:
    """Whether a value has one dimension."""
    return len(sizes_of(m)) == 1


@operation("matrix?")
def is_matrix(m: Value) -> bool:
    """Whether a value has two dimensions."""
    return len(sizes_of(m)) == 2


@operation("square?")
def is_square(m: Value) -> bool:
    """Whether a matrix has as many rows as columns."""
    sizes = sizes_of(m)
    return len(sizes) == 2 and sizes[0] == sizes[1]


@operation("symmetric?")
def is_symmetric(m: Value) -> bool:
    """Whether a matrix equals its transpose."""
    array = cells(m)
    return np.array_equal(array, array.T)
