"""A large `lkj` or `wishart` draw, as plates of independent numbers and a product of triangles."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...stdlib.distributions import Scalar
from ...stdlib.distributions.continuous import Beta, Normal
from ...stdlib.distributions.multivariate import Correlation, Wishart
from ...stdlib.distributions.positive import Gamma
from ...stdlib.values import Value
from ..graph.linear_algebra import WRITTEN_OUT, array_of, known_array, summed
from ..graph.matrix_loops import MatrixLoops
from ..graph.nodes import Node, apply, constant, select
from ..graph.rewrite import NodeArray
from ..graph.statements import ArrayLaw, Law
from ..graph.symbolic_values import column, unknown
from .context import Context
from .rules.matrices import as_array, as_value, product

LARGEST_WHOLE = 2 * WRITTEN_OUT
"""A random matrix with no more rows than this is one choice."""

Sample = Callable[[Value], Value]


def is_large_matrix(law: Law) -> bool:
    families = Correlation, Wishart
    return isinstance(law, ArrayLaw) and law.family in families and law.size > LARGEST_WHOLE


def draw_large_matrix(context: Context, sample: Sample, law: ArrayLaw) -> Value:
    loops = MatrixLoops(context.plates, context.position)
    if law.family is Correlation:
        gram = loops.gram(_vine_factor(context, sample, law.size, law.parameters[1]))
        made = array_of(gram.shape, lambda i, j: select(i.equals(j), 1.0, gram.at(i, j)))
    else:
        degrees, scale = law.parameters
        standard = loops.stored(_bartlett_factor(context, sample, law.size, degrees))
        made = loops.gram(product(scale.lower, standard) or standard)
    context.body += loops.loops
    return as_value(made, "array")


def _draws(
    context: Context,
    sample: Sample,
    family: type[Scalar],
    count: int,
    parameters: Callable[[Node], tuple[Node, ...]],
) -> NodeArray:
    laws = column(count, lambda at: tuple(map(unknown, parameters(at))))
    made = as_array(context, context.each(lambda each: sample(context.call(family, each)), laws))
    assert made is not None
    return made


def _packed(row: Node, place: Node) -> Node:
    """Where an entry below the diagonal is, when those are listed row by row."""
    return apply("floordiv", row * (row - 1), 2) + place


def _vine_factor(context: Context, sample: Sample, size: int, eta: Node) -> NodeArray:
    """The Cholesky factor, from the independent partial correlations of a C-vine."""
    extra = known_array(0.5 * (size - 2 - np.tril_indices(size, -1)[1]))
    shares = _draws(context, sample, Beta, extra.shape[0], lambda at: (eta + extra.at(at),) * 2)

    def entry(row: Node, place: Node) -> Node:
        def log_left(k: Node) -> Node:
            share = shares.at(_packed(row, k))
            return apply("log", 4.0 * share * (1.0 - share))

        length = apply("exp", 0.5 * summed(size, log_left, select(place > row, 0, place)))
        partial = select(place < row, 2.0 * shares.at(_packed(row, place)) - 1.0, 1.0)
        return select(place > row, 0.0, partial * length)

    return array_of((size, size), entry)


def _bartlett_factor(context: Context, sample: Sample, size: int, degrees: Node) -> NodeArray:
    standard, half = (constant(0.0), constant(1.0)), constant(0.5)
    below = _draws(context, sample, Normal, size * (size - 1) // 2, lambda _: standard)
    squares = _draws(context, sample, Gamma, size, lambda at: (0.5 * (degrees - at), half))

    def entry(row: Node, place: Node) -> Node:
        diagonal = select(place.equals(row), apply("sqrt", squares.at(row)), 0.0)
        return select(place < row, below.at(_packed(row, place)), diagonal)

    return array_of((size, size), entry)
