"""Rules for determinants, linear systems, inverses and Cholesky factors."""

from __future__ import annotations

import numpy as np

from ....stdlib import matrix
from ....stdlib.distributions.domains import PositiveDefinite
from ....stdlib.errors import Unsupported
from ....stdlib.numeric import INF
from ....stdlib.values import Map, Value, Vector
from ...graph import covariances, linear_algebra
from ...graph.matrix_loops import MatrixLoops
from ...graph.nodes import Node, apply, real
from ...graph.rewrite import NodeArray, stores_read, vector
from ...graph.statements import ArrayLaw, Choice, Covariance
from ...graph.symbolic_values import Form, is_known, unknown
from ..branch_merging import merge
from ..context import Context
from ..primitives import rule
from .matrices import MATRIX, as_array, as_value, is_matrix, product

LINEAR = "clojure.core.matrix.linear"


def _square(context: Context, value: Value) -> NodeArray | None:
    array = as_array(context, value)
    if array is None or not array.axes or array.shape != array.shape[:1] * 2:
        return None
    return array.as_floats()


def _solved(
    context: Context, array: NodeArray, right: NodeArray | None
) -> tuple[NodeArray, Node, Node]:
    """The solution of a linear system or else the inverse, the determinant, and whether the matrix
    is singular."""
    size = array.shape[0]
    if size > linear_algebra.WRITTEN_OUT:
        loops = MatrixLoops(context.plates, context.position)
        inverse, determinant = loops.inverse(array)
        solution = loops.stored(product(inverse, right) or inverse) if right else inverse
        context.body += loops.loops
        # A large determinant may round to 0 although there is an inverse.
        return solution, determinant, ~(apply("abs", inverse.at(0, 0)) < INF)
    context.spend(size**3)
    right = right or linear_algebra.known_array(np.eye(size))
    is_vector = len(right.axes) == 1
    columns = [[each] for each in right.items()] if is_vector else linear_algebra.rows_of(right)
    pairs = zip(linear_algebra.rows_of(array), columns, strict=True)
    rows, determinant = linear_algebra.gauss_jordan([[*a, *map(real, b)] for a, b in pairs])
    solution = vector([row[0] for row in rows]) if is_vector else linear_algebra.matrix(rows)
    return solution, determinant, determinant.equals(0.0)


@rule("det", namespace=MATRIX)
def _determinant(context: Context, value: Value) -> Value:
    if (array := _square(context, value)) is None:
        return NotImplemented
    return unknown(_solved(context, array, None)[1])


@rule("solve", namespace=LINEAR)
def _solve(context: Context, value: Value, given: Value = None) -> Value:
    if (array := _square(context, value)) is None:
        return NotImplemented
    right = None if given is None else as_array(context, given)
    if given is not None and not (
        right and right.shape[:1] == array.shape[:1] and len(right.axes) < 3
    ):
        return NotImplemented
    solution, _, singular = _solved(context, array, right)
    form: Form = "array" if is_matrix(value) or is_matrix(given) else "vector"
    return merge(singular, None, as_value(solution, form))


def factorise(context: Context, value: Value) -> tuple[Covariance, Node] | None:
    """A square matrix with its factors, and whether it is symmetric and positive definite."""
    if (array := _square(context, value)) is None:
        return None
    size = array.shape[0]
    context.spend(min(size, linear_algebra.WRITTEN_OUT) ** 3 / 8)
    loops = MatrixLoops(context.plates, context.position)
    found = covariances.factorise(array, loops)
    context.body += loops.loops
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
