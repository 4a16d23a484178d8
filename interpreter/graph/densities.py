"""Laws as nodes: their densities and their supports."""

from __future__ import annotations

import math
from functools import reduce
from types import SimpleNamespace

import numpy as np

from ...stdlib.distributions.logit_families import BY_ODDS
from ...stdlib.log_sum_exp import log_sum_exp
from ...stdlib.numeric import INF
from ..syntax.core_tree import Site
from .evaluation import LARGEST_TABLE, values_of
from .from_python import translate
from .log_probabilities import precise_log, with_precise_logs
from .node_arrays import NODES, arguments_of, as_tensor, node_of
from .nodes import (
    NEVER,
    ZERO,
    Apply,
    Axis,
    Constant,
    Data,
    Node,
    Operand,
    Read,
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
    ArrayLaw,
    CensoredLaw,
    Choice,
    DefdistBody,
    DefdistLaw,
    DiracLaw,
    DiscreteLaw,
    Law,
    MixtureLaw,
    Observation,
    Quantity,
    Recipe,
    ScalarLaw,
    TruncatedLaw,
    Weighting,
)


def log_weight(statement: Choice | Observation | Weighting) -> Node:
    """What a statement adds to the log density where its guard holds."""
    if isinstance(statement, Weighting):
        return real(statement.log_weight)
    return log_density(statement.law, statement.value)


def log_density(law: Law, value: Quantity) -> Node:
    """The log mass or density of a value, which is -inf outside the support."""
    if isinstance(value, NodeArray):
        assert isinstance(law, ArrayLaw)
        allowed, point = law.family.domain.point(NODES, as_tensor(value))
        joint = law.family.density(NODES, law.size, point, *arguments_of(law))
        return select(node_of(allowed), real(node_of(joint)), -INF)
    match law:
        case ScalarLaw(family, parameters):
            density = real(translate(family.density, _as_observed(value), *parameters))
            return with_precise_logs(density, parameters[-1]) if family in BY_ODDS else density
        case DiscreteLaw(weights, logs) if value.kind is not bool:
            place = apply("int", value)
            inside = (value >= 0) & (value < weights.shape[0]) & value.equals(place)
            return select(inside, logs.at(place) if logs else _log_share(weights, place), -INF)
        case DiracLaw(point) if (point.kind is bool) == (value.kind is bool):
            return select(value.equals(point), 0.0, -INF)
        case MixtureLaw():
            return _mixture_terms(law, value)[1]
        case TruncatedLaw(base, low, high, log_mass):
            return select((value < low) | (value > high), -INF, log_density(base, value) - log_mass)
        case CensoredLaw(base, low, high, (below, above)):
            within = select((value < low) | (value > high), -INF, log_density(base, value))
            return select(value.equals(low), below, select(value.equals(high), above, within))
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
        return _mixture_terms(law, value)[0]
    if isinstance(law, CensoredLaw) and isinstance(value, Node) and not is_discrete(law):
        return apply("int", value.equals(law.low) | value.equals(law.high))
    return constant(int(_on_reals(law))) if isinstance(law, DiracLaw) else ZERO


def is_discrete(law: Law) -> bool:
    """Whether `log_density` gives a probability."""
    match law:
        case ScalarLaw() | ArrayLaw():
            return law.family.discrete
        case MixtureLaw(_, parts):
            return all(map(is_discrete, parts))
        case TruncatedLaw(base) | CensoredLaw(base):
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


def _mixture_terms(law: MixtureLaw, value: Node) -> tuple[Node, Node]:
    """The most point masses that any part hits, and the log density of the parts that do."""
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
        case CensoredLaw(base, start, end):
            low, high = (_least(_greatest(each, start), end) for each in support(base))
        case DefdistLaw(DefdistBody(recipe=Recipe([Choice() as only], value))) if (
            value is only.entry
        ):
            given = replacement(dict(zip(law.definition.slots, law.parameters, strict=True)))
            low, high = map(given, support(only.law))
        case AffineLaw(base, shift, scale):
            first, last = support(base)
            ends = select(scale > 0.0, first, last), select(scale > 0.0, last, first)
            low, high = (
                endless if _is_infinite(first) and _is_infinite(last) else shift + scale * end
                for end, endless in zip(ends, (-INF, INF), strict=True)
            )
    return real(low), real(high)


def outer_bounds(law: Law) -> tuple[float, float]:
    """The support's ends where they are constants, and otherwise infinities."""
    low, high = support(law)
    return low.value if type(low) is Constant else -INF, high.value if type(
        high
    ) is Constant else INF


def _is_infinite(end: Node) -> bool:
    return type(end) is Constant and abs(end.value) == INF


def _least(left: Node, right: Node) -> Node:
    for one, other in (left, right), (right, left):
        if type(one) is Constant and _is_infinite(one):
            return one if one.value < 0 else other
    return apply("min", left, right)


def _greatest(left: Node, right: Node) -> Node:
    for one, other in (left, right), (right, left):
        if type(one) is Constant and _is_infinite(one):
            return one if one.value > 0 else other
    return apply("max", left, right)


def kind_of(law: Law) -> type:
    """The kind of a law's values, or of their elements."""
    match law:
        case ScalarLaw(family):
            return family.kind
        case TruncatedLaw(base) | CensoredLaw(base):
            return kind_of(base)
        case DefdistLaw(definition):
            return definition.argument.kind
    return int if isinstance(law, DiscreteLaw) else float


def shape_of(law: Law) -> tuple[int, ...]:
    return (law.size,) * law.family.domain.rank if isinstance(law, ArrayLaw) else ()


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
