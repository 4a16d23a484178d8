"""Laws as nodes: their densities and their supports."""

from __future__ import annotations

import math
from functools import reduce
from types import SimpleNamespace

import numpy as np

from ...stdlib.distributions.log_densities import gamma_density, lkj_column, wishart_pivot
from ...stdlib.distributions.odds import BY_ODDS
from ...stdlib.maths import log_sum_exp
from ...stdlib.numeric import INF, LOG_SQRT_2PI
from ..syntax.core_tree import Site
from . import linear_algebra
from .evaluation import LARGEST_TABLE, values_of
from .from_python import translate
from .log_probabilities import precise_log, with_precise_logs
from .nodes import (
    NEVER,
    TRUE,
    ZERO,
    Apply,
    Axis,
    Constant,
    Data,
    Node,
    Operand,
    Read,
    all_of,
    apply,
    constant,
    index,
    read,
    real,
    select,
)
from .rewrite import NodeArray, replacement
from .statements import (
    AffineLaw,
    Choice,
    DefdistBody,
    DefdistLaw,
    DiracLaw,
    DirichletLaw,
    DiscreteLaw,
    Law,
    Lkj,
    MixtureLaw,
    MultivariateNormalLaw,
    Observation,
    Quantity,
    Recipe,
    ScalarLaw,
    TruncatedLaw,
    Weighting,
    WishartLaw,
)

SLACK = 1e-6
"""How far an observed simplex may be from adding up to 1, or a matrix from symmetric."""


def log_weight(statement: Choice | Observation | Weighting) -> Node:
    """What a statement adds to the log density where its guard holds."""
    if isinstance(statement, Weighting):
        return real(statement.log_weight)
    return log_density(statement.law, statement.value)


def log_density(law: Law, value: Quantity) -> Node:
    """The log mass or density of a value, which is -inf outside the support."""
    if isinstance(value, NodeArray):
        return _joint_density(law, value)
    match law:
        case ScalarLaw(family, parameters):
            density = real(translate(family.density, _as_observed(value), *parameters))
            return with_precise_logs(density, parameters[-1]) if family in BY_ODDS else density
        case DiscreteLaw(weights) if value.kind is not bool:
            place = apply("int", value)
            inside = (value >= 0) & (value < weights.shape[0]) & value.equals(place)
            return select(inside, _log_share(weights, place), -INF)
        case DiracLaw(point) if (point.kind is bool) == (value.kind is bool):
            return select(value.equals(point), 0.0, -INF)
        case MixtureLaw():
            return _mixed(law, value)[1]
        case TruncatedLaw(base, low, high, log_mass):
            return select((value < low) | (value > high), -INF, log_density(base, value) - log_mass)
        case AffineLaw(base, shift, scale):
            return log_density(base, (value - shift) / scale) - apply("log", apply("abs", scale))
        case DefdistLaw(definition, parameters):
            given = zip((definition.argument, *definition.slots), (value, *parameters), strict=True)
            return replacement(dict(given))(definition.density)
    return NEVER


def _log_share(weights: NodeArray, place: Node) -> Node:
    """A row of a known table has its shares worked out beforehand, though the row is random."""
    entry, (axis,) = weights.element, weights.axes
    if type(entry) is Read and isinstance(entry.store, Data):
        *row, column = entry.operands
        whole = column is index(axis) and entry.store.shape[-1] == axis.size
        if whole and not any(axis in each.axes for each in row):
            table = entry.store.array
            with np.errstate(all="ignore"):
                return read(Data(np.log(table / table.sum(-1, keepdims=True))), *row, place)
    return precise_log(weights.at(place) / weights.total())


def _as_observed(value: Node) -> Node:
    return value if value.kind is bool else real(value)


def point_masses(law: Law, value: Quantity) -> Node:
    """How many point masses on the reals an observed value hits. Runs with more outweigh all
    others. For nearly every law this is `ZERO`, and a choice never hits any."""
    if isinstance(law, MixtureLaw) and isinstance(value, Node):
        return _mixed(law, value)[0]
    return constant(int(_on_reals(law))) if isinstance(law, DiracLaw) else ZERO


def is_discrete(law: Law) -> bool:
    """Whether `log_density` gives a probability."""
    match law:
        case ScalarLaw(family):
            return family.discrete
        case MixtureLaw(_, parts):
            return all(map(is_discrete, parts))
        case TruncatedLaw(base):
            return is_discrete(base)
        case DefdistLaw(definition):
            return definition.argument.kind is not float
    return isinstance(law, DiscreteLaw | DiracLaw)


def _on_reals(law: Law) -> bool:
    if isinstance(law, MixtureLaw):
        return any(map(_on_reals, law.parts))
    if isinstance(law, DiracLaw):
        return law.value.kind is float and not law.plain
    return not is_discrete(law)


def _mixed(law: MixtureLaw, value: Node) -> tuple[Node, Node]:
    lifted = _on_reals(law) and value.kind is not bool
    logs = [
        precise_log(weight) + log_density(part, value)
        for weight, part in zip(law.weights, law.parts, strict=True)
    ]
    hits = [
        constant(1) if lifted and is_discrete(part) else point_masses(part, value)
        for part in law.parts
    ]
    most = hits[0]
    if len(set(hits)) > 1:
        live = (select(log > -INF, count, 0) for count, log in zip(hits, logs, strict=True))
        most = reduce(lambda left, right: apply("max", left, right), live)
        logs = [
            select(count.equals(most), log, -INF) for count, log in zip(hits, logs, strict=True)
        ]
    return most, reduce(lambda left, right: translate(log_sum_exp, left, right), logs)


def _joint_density(law: Law, value: NodeArray) -> Node:
    size = value.shape[0]
    match law:
        case DirichletLaw(alpha):
            inside = linear_algebra.every(size, lambda k: value.at(k) >= 0.0)
            inside &= apply("abs", value.total() - 1.0) <= SLACK
            # It is the density of independent gammas, given that they add up to 1.
            total = alpha.total()
            terms = linear_algebra.added(
                size, lambda k: translate(gamma_density, value.at(k), alpha.at(k), total)
            )
            given = translate(gamma_density, constant(1.0), total, total)
            return select(inside, terms - given, -INF)
        case MultivariateNormalLaw(mean, covariance):

            def square(row: Node) -> Node:
                z = linear_algebra.lower_times(
                    covariance.inverse, lambda k: value.at(k) - mean.at(k), row
                )
                return z * z

            scale = linear_algebra.log_diagonal(covariance.lower) + size * LOG_SQRT_2PI
            return -0.5 * linear_algebra.added(size, square) - scale
    rows = linear_algebra.rows_of(value)
    lower = linear_algebra.cholesky(rows)
    inside = all_of(row[-1] > 0.0 for row in lower) & symmetric(value)
    if isinstance(law, WishartLaw):
        degrees, inverse = law.degrees, linear_algebra.rows_of(law.scale.inverse)
        density = -(size + 1.0) * linear_algebra.log_diagonal(law.scale.lower)
        for row in range(size):
            for column in range(row + 1):
                entries = [each[column] for each in lower[column : row + 1]]
                z = linear_algebra.dot(inverse[row][column:], entries)
                if column < row:
                    density -= 0.5 * z * z + LOG_SQRT_2PI
                else:
                    density += translate(wishart_pivot, z, degrees, real(row), real(size))
        return select(inside, density, -INF)
    assert isinstance(law, Lkj)
    inside &= all_of(apply("abs", rows[k][k] - 1.0) <= SLACK for k in range(size))
    log_determinant = 2.0 * sum((apply("log", row[-1]) for row in lower), constant(0.0))
    columns = (translate(lkj_column, law.eta, real(k), real(size)) for k in range(1, size))
    return select(inside, (law.eta - 1.0) * log_determinant - sum(columns), -INF)


def symmetric(array: NodeArray) -> Node:
    def mirrored(row: Node, column: Node) -> Node:
        one, other = array.at(row, column), array.at(column, row)
        if one is other:
            return TRUE
        return apply("abs", one - other) <= SLACK * (1.0 + apply("abs", other))

    size = array.shape[0]
    return linear_algebra.every(
        size, lambda row: linear_algebra.every(size, lambda column: mirrored(row, column))
    )


def support(law: Law) -> tuple[Node, Node]:
    """The least and greatest values of a scalar law, as floats that may be infinite."""
    low: Operand = -INF
    high: Operand = INF
    match law:
        case ScalarLaw(family, parameters):
            low, high = translate(family.bounds, SimpleNamespace(parameters=parameters))
        case DiscreteLaw(weights):
            low, high = 0, weights.shape[0] - 1
        case DiracLaw(point):
            low = high = point
        case MixtureLaw(_, parts):
            lows, highs = zip(*map(support, parts), strict=True)
            low, high = reduce(_least, lows), reduce(_greatest, highs)
        case TruncatedLaw(base, start, end):
            first, last = support(base)
            low, high = _greatest(first, start), _least(last, end)
        case DefdistLaw(DefdistBody(recipe=Recipe([Choice() as only], value))) if (
            value is only.entry
        ):
            given = replacement(dict(zip(law.definition.slots, law.parameters, strict=True)))
            low, high = map(given, support(only.law))
        case AffineLaw(base, shift, scale):
            first, last = support(base)
            ends = select(scale > 0.0, first, last), select(scale > 0.0, last, first)
            low, high = (
                endless if _endless(first) and _endless(last) else shift + scale * end
                for end, endless in zip(ends, (-INF, INF), strict=True)
            )
    return real(low), real(high)


def outer_bounds(law: Law) -> tuple[float, float]:
    """The support's ends where they are constants, and otherwise infinities."""
    low, high = support(law)
    return low.value if type(low) is Constant else -INF, high.value if type(
        high
    ) is Constant else INF


def _endless(end: Node) -> bool:
    return type(end) is Constant and abs(end.value) == INF


def _least(left: Node, right: Node) -> Node:
    for one, other in (left, right), (right, left):
        if type(one) is Constant and _endless(one):
            return one if one.value < 0 else other
    return apply("min", left, right)


def _greatest(left: Node, right: Node) -> Node:
    for one, other in (left, right), (right, left):
        if type(one) is Constant and _endless(one):
            return one if one.value > 0 else other
    return apply("max", left, right)


def kind_of(law: Law) -> type:
    """The kind of a law's values, or of their elements."""
    match law:
        case ScalarLaw(family):
            return family.kind
        case TruncatedLaw(base):
            return kind_of(base)
        case DefdistLaw(definition):
            return definition.argument.kind
    return int if isinstance(law, DiscreteLaw) else float


def shape_of(law: Law) -> tuple[int, ...]:
    match law:
        case DirichletLaw(array) | MultivariateNormalLaw(array):
            return array.shape
        case WishartLaw(_, scale):
            return scale.matrix.shape
        case Lkj(size):
            return size, size
    return ()


def new_choice(site: Site, guard: Node, law: Law, plates: tuple[Axis, ...] = ()) -> Choice:
    """A choice with the kind, shape and bounds that its law gives it."""
    choice = Choice(site, guard, law, kind_of(law), plates, tuple(map(Axis, shape_of(law))))
    if choice.kind is int:
        low, high = support(law)
        choice.low, choice.high = _range(low)[0], _range(high)[1]
        if choice.low > choice.high:
            choice.high = choice.low  # Its parameters are invalid, so it is never drawn.
    return choice


def _range(end: Node) -> tuple[float, float]:
    """Bounds on a float that is whole or infinite."""
    if end.fixed and math.prod(axis.size for axis in end.axes) <= LARGEST_TABLE:
        ends = values_of(NodeArray(end, tuple(end.axes)))
        return (int(ends.min()), int(ends.max())) if abs(ends).max() < 2**53 else (-INF, INF)
    if type(end) is Apply and end.op in ("select", "min", "max"):
        lows, highs = zip(*map(_range, end.operands[-2:]), strict=True)
        return (max if end.op == "max" else min)(lows), (min if end.op == "min" else max)(highs)
    whole = apply("int", end)
    return whole.low, whole.high
