"""Rules for determinants, linear systems, inverses and Cholesky factors."""

from __future__ import annotations

import numpy as np

from ....stdlib import matrix
from ....stdlib.distributions.domains import PositiveDefinite
from ....stdlib.errors import Unsupported
from ....stdlib.numeric import INF
from ....stdlib.values import Map, Value, Vector
from ...graph import linear_algebra
from ...graph.nodes import Node, apply, real
from ...graph.rewrite import stores_read, vector
from ...graph.statements import ArrayLaw, Choice, Covariance
from ...graph.symbolic_values import Form, is_known, unknown
from ..branch_merging import merge
from ..context import Context
from ..primitives import rule
from .matrices import MATRIX, as_array, as_value, is_matrix, product

LINEAR = "clojure.core.matrix.linear"


def _small_square(context: Context, value: Value) -> linear_algebra.Rows | None:
    array = as_array(context, value)
    if (
        array is None
        or array.shape != array.shape[:1] * 2
        or not array.axes
        or array.shape[0] > linear_algebra.WRITTEN_OUT
    ):
        return None
    context.spend(array.shape[0] ** 3)
    return linear_algebra.rows_of(array.as_floats())


@rule("det", namespace=MATRIX)
def _determinant(context: Context, value: Value) -> Value:
    rows = _small_square(context, value)
    return NotImplemented if rows is None else unknown(linear_algebra.gauss_jordan(rows)[1])


@rule("solve", namespace=LINEAR)
def _solve(context: Context, value: Value, given: Value = None) -> Value:
    rows = _small_square(context, value)
    if rows is None:
        return NotImplemented
    right = (
        linear_algebra.known_array(np.eye(len(rows))) if given is None else as_array(context, given)
    )
    if right is None or right.shape[:1] != (len(rows),) or len(right.axes) > 2:
        return NotImplemented
    columns = (
        linear_algebra.rows_of(right)
        if len(right.axes) == 2
        else [[each] for each in right.items()]
    )
    solved, determinant = linear_algebra.gauss_jordan(
        [[*row, *map(real, more)] for row, more in zip(rows, columns, strict=True)]
    )
    array = (
        linear_algebra.matrix(solved)
        if len(right.axes) == 2
        else vector([row[0] for row in solved])
    )
    form: Form = "array" if is_matrix(value) or is_matrix(given) else "vector"
    return merge(determinant.equals(0.0), None, as_value(array, form))


def factorise(context: Context, value: Value) -> tuple[Covariance, Node] | None:
    """A square matrix with its factors, and whether it is symmetric and positive definite."""
    array = as_array(context, value)
    if array is None or len(array.axes) != 2 or array.shape[0] != array.shape[1]:
        return None
    array, size = array.as_floats(), array.shape[0]
    context.spend(min(size, linear_algebra.WRITTEN_OUT) ** 3 / 8)
    found, loops = linear_algebra.factorise(array, context.plates, context.position)
    context.body += loops
    positive = linear_algebra.every(
        size, lambda at: apply("abs", apply("log", found.lower.at(at, at))) < INF
    )
    return found, positive & linear_algebra.is_symmetric(array)


@rule("inverse", namespace=MATRIX)
def _inverse(context: Context, value: Value) -> Value:
    """A matrix made from a positive definite draw is inverted by its Cholesky factor."""
    array = as_array(context, value)
    stores = stores_read([array.element]) if array else []
    laws = [store.law for store in stores if isinstance(store, Choice)]
    domains = {type(law.family.domain) for law in laws if isinstance(law, ArrayLaw)}
    found = factorise(context, value) if PositiveDefinite in domains else None
    if found is None:
        return _solve(context, value)
    context.require(found[1], _not_definite)
    lower = found[0].inverse
    turned = lower.transposed()
    return as_value(product(turned, lower) or lower, "array")


def _not_definite() -> None:
    raise Unsupported("a graph inverts only positive definite matrices; use the trace engine")


@rule("cholesky", namespace=LINEAR)
def _cholesky(context: Context, value: Value, options: Value = None) -> Value:
    found = factorise(context, value) if is_known(options) else None
    if found is None:
        return NotImplemented
    lower = found[0].lower
    parts = {"L": lower, "L*": lower.transposed()}
    keys = context.run(matrix.linear.cholesky, Vector((Vector((1,)),)), options).flat()
    return merge(found[1], Map({key: as_value(parts[key.text], "array") for key in keys}), None)
