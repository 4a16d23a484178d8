"""Rules that make distributions whose parameters are staged, and check those parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import product
from math import prod
from types import SimpleNamespace

from ....stdlib.distributions import (
    Distribution,
    Scalar,
    categorical,
    mixture,
    specialised,  # noqa: F401 (importing it defines the remaining families)
    transformed,
)
from ....stdlib.distributions.array_family import SIZE, ArrayFamily
from ....stdlib.distributions.base import logs_of_tails
from ....stdlib.distributions.logit_families import BY_ODDS
from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF, LARGE, LOG_2
from ....stdlib.registry import NAMESPACES
from ....stdlib.values import Value, Vector
from ...graph import linear_algebra
from ...graph.densities import log_density, support
from ...graph.from_python import Untranslatable, translate, without_jumps
from ...graph.log_probabilities import precise_ratio
from ...graph.node_arrays import NODES, arguments_of, node_of
from ...graph.nodes import TRUE, Constant, Node, apply, constant, operands_of, real, select
from ...graph.rewrite import NodeArray
from ...graph.statements import ArrayLaw, Covariance, ScalarLaw
from ...graph.symbolic_values import GuardedUnion, Refusal, SymbolicDistribution, unknown
from ..branch_merging import MOST_SHAPES, as_real
from ..context import Context
from ..primitives import RUNTIME, rule
from ..symbolic_sequences import written_out
from .decompositions import factorise
from .matrices import as_array, as_value


def reals(values: tuple[Value, ...]) -> tuple[Node, ...] | None:
    nodes = tuple(node for node in map(as_real, values) if node is not None)
    return nodes if len(nodes) == len(values) else None


@lru_cache(maxsize=64)
def _valid(valid: Callable[..., bool], parameters: tuple[Node, ...]) -> Node:
    if (cases := _few_cases(parameters)) and all(valid(*each) for each in cases):
        return TRUE
    return translate(valid, *parameters)  # type: ignore[no-any-return]


def _few_cases(nodes: tuple[Node, ...]) -> list[tuple[float, ...]]:
    """Every combination of some nodes' values, if they only select among a few constants."""
    values: list[list[float]] = []
    for node in nodes:
        values.append([])
        pending = [node]
        while pending and len(pending) + prod(map(len, values)) <= MOST_SHAPES:
            if type(each := pending.pop()) is Constant:
                values[-1].append(each.value)
            elif arms := operands_of("select", each):
                pending += arms[1:]
            else:
                return []
        if pending:
            return []
    return [*product(*values)]


def _scalar(family: type[Scalar], context: Context, *arguments: Value) -> Value:
    parameters = reals(arguments)
    if parameters is None or len(parameters) != len(family.fields):
        if any(each is None for each in arguments) or len(arguments) != len(family.fields):
            context.fault(family, *arguments)
        return NotImplemented
    if family in BY_ODDS and (p := precise_ratio(parameters[-1])) is not parameters[-1]:
        parameters, arguments = (*parameters[:-1], p), (*arguments[:-1], unknown(p))
    context.require(_valid(family.valid, parameters), family, *arguments)
    return SymbolicDistribution(family, arguments)


for _family in Scalar.__subclasses__():
    rule(_family.name, namespace=RUNTIME)(partial(_scalar, _family))


def require_valid(
    context: Context, holds: Node, made: SymbolicDistribution, *arrays: NodeArray
) -> SymbolicDistribution:
    """Add the check of a distribution. Its error quotes the parameters, if they are few."""
    if holds is TRUE:
        return made
    if sum(prod(each.shape) for each in arrays) <= MOST_SHAPES / 2:
        context.require(holds, made.constructor, *written_out(context, made.arguments))
    else:
        context.require(holds, partial(_refuse, made.constructor))
    return made


def _refuse(family: Value) -> None:
    raise LambethError(f"the parameters of this {family.name} are not those of a distribution")


def vector_of_reals(context: Context, value: Value) -> NodeArray | None:
    array = as_array(context, value)
    return array.as_floats() if array and len(array.axes) == 1 else None


def _are_weights(weights: NodeArray) -> Node:
    total = weights.total()
    return (
        linear_algebra.every(weights.shape[0], lambda k: weights.at(k) >= 0.0)
        & (total > 0.0)
        & (total < INF)
    )


@rule("discrete", namespace=RUNTIME)
def _discrete(context: Context, weights: Value) -> Value:
    array = vector_of_reals(context, weights)
    if array is None:
        return NotImplemented
    return require_valid(
        context, _are_weights(array), SymbolicDistribution(categorical.Discrete, (weights,)), array
    )


@rule("categorical", namespace=RUNTIME)
def _categorical(context: Context, categories: Value) -> Value:
    if type(categories) is GuardedUnion:
        return NotImplemented
    pairs = [*map(context.spread, context.spread(categories))]
    if not pairs or any(len(each) != 2 for each in pairs):
        return NotImplemented
    values, weights = zip(*pairs, strict=True)
    array = vector_of_reals(context, Vector(weights))
    if array is None:
        return NotImplemented
    made = SymbolicDistribution(categorical.Categorical, (categories,), (values, Vector(weights)))
    return require_valid(context, _are_weights(array), made, array)


rule("dirac", namespace=RUNTIME)(lambda context, x: SymbolicDistribution(categorical.Dirac, (x,)))


def _is_distribution(value: Value) -> bool:
    if type(value) is GuardedUnion:
        return all(map(_is_distribution, value.options))
    kind = value.constructor if type(value) is SymbolicDistribution else value
    return (
        type(value) is SymbolicDistribution or isinstance(value, Distribution)
    ) and kind.proper is not False


@rule("mixture", namespace=RUNTIME)
def _mixture(context: Context, weights: Value, parts: Value) -> Value:
    array = vector_of_reals(context, weights)
    if array is None or type(parts) is GuardedUnion:
        return NotImplemented
    items = context.spread(parts)
    if len(items) != array.shape[0] or not all(map(_is_distribution, items)):
        return NotImplemented
    made = SymbolicDistribution(mixture.Mixture, (weights, Vector(items)))
    return require_valid(context, _are_weights(array), made, array)


def family_of(distribution: Value) -> ScalarLaw | None:
    """A scalar distribution, known or not."""
    if isinstance(distribution, Scalar):
        distribution = SymbolicDistribution(type(distribution), distribution.parameters)
    if type(distribution) is not SymbolicDistribution or not issubclass(
        distribution.constructor, Scalar
    ):
        return None
    parameters = reals(distribution.arguments)
    return None if parameters is None else ScalarLaw(distribution.constructor, parameters)


def log_tail(law: ScalarLaw, x: Node, *, upper: bool) -> Node:
    """The log probability of a greater value if `upper`, and otherwise of one no greater."""
    if type(x) is Constant and abs(x.value) == INF:
        return constant(-INF if upper == (x.value > 0) else 0.0)
    family, itself = law.family, SimpleNamespace(parameters=law.parameters)
    point = apply("floor", x) if family.discrete else x
    try:
        if family.log_tails is Scalar.log_tails:
            inside = translate(logs_of_tails, *translate(family.tails, itself, point))[upper]
        else:
            inside = translate(family.log_tails, itself, point)[upper]
    except Untranslatable:
        raise Refusal(f"the cdf of a {family.name} with random parameters is not staged") from None
    low, high = support(law)
    below, above = (0.0, -INF) if upper else (-INF, 0.0)
    if low is not constant(-INF):
        inside = select(x < low if family.discrete else x <= low, below, inside)
    if high is not constant(INF):
        inside = select(x >= high, above, inside)
    return without_jumps(inside, [point, *law.parameters])


def _log_between(law: ScalarLaw, low: Node, high: Node, near: Node, far: Node) -> Node:
    """The log mass between two points, from the logs of their tails on one side."""
    difference = near + apply("log", -apply("expm1", far - near))
    if law.family.discrete:
        return difference
    narrow = apply("seam", LARGE, LARGE * transformed.NARROW / apply("abs", near - far))
    level = log_density(law, 0.5 * (low + high)) + apply("log", high - low)
    return select(narrow, level, difference)


@rule("truncated", namespace=RUNTIME)
def _truncated(context: Context, distribution: Value, low: Value, high: Value) -> Value:
    law, ends = (
        family_of(distribution),
        reals((-INF if low is None else low, INF if high is None else high)),
    )
    if law is None or ends is None or not law.family.proper:
        return NotImplemented
    start = -apply("floor", -ends[0]) - 1.0 if law.family.discrete else ends[0]
    (below, above), (to_end, beyond) = (
        (log_tail(law, end, upper=False), log_tail(law, end, upper=True))
        for end in (start, ends[1])
    )
    # The difference of two tails, on the side where they are small and so precise.
    upper = below > -LOG_2
    near, far = select(upper, above, to_end), select(upper, beyond, below)
    log_mass = (
        above
        if high is None
        else to_end
        if low is None
        else _log_between(law, ends[0], ends[1], near, far)
    )
    made = SymbolicDistribution(transformed.Truncated, (distribution, low, high), unknown(log_mass))
    return require_valid(context, (ends[0] <= ends[1]) & (log_mass > -INF), made)


@rule("affine", namespace=RUNTIME)
def _affine(context: Context, distribution: Value, shift: Value, scale: Value) -> Value:
    law, nodes = family_of(distribution), reals((shift, scale))
    if nodes is None or not (
        law.family.kind is not bool if law else _is_distribution(distribution)
    ):
        return NotImplemented
    offset, size = (apply("abs", each) for each in nodes)
    made = SymbolicDistribution(transformed.Affine, (distribution, shift, scale))
    return require_valid(context, (offset < INF) & (size > 0.0) & (size < INF), made)


def array_law(family: type[ArrayFamily], parts: Sequence[Value]) -> ArrayLaw | None:
    """The law whose parameters are these arrays and covariances, if their shapes fit."""
    parameters, sizes = [], set[int]()
    for constraint, part in zip(family.constraints.values(), parts, strict=True):
        array = part.matrix if isinstance(part, Covariance) else part
        if array is None or len(array.axes) != constraint.rank:
            return None
        sizes.update(array.shape)
        if constraint is SIZE:
            if type(size := array.element) is not Constant or size.value % 1 or size.value < 1:
                return None
            sizes.add(part := int(size.value))
        elif constraint.rank < 2:
            part = array.as_floats() if array.axes else real(array.element)
        parameters.append(part)
    return ArrayLaw(family, tuple(parameters), *sizes) if len(sizes) == 1 else None


def _array_distribution(family: type[ArrayFamily], context: Context, *arguments: Value) -> Value:
    """What checking works out is each covariance's Cholesky factor and that factor's inverse."""
    if len(arguments) != len(family.constraints):
        context.fault(family, *arguments)
    parts: list[Value] = []
    factors: list[Value] = []
    holds: Node = TRUE
    for constraint, argument in zip(family.constraints.values(), arguments, strict=True):
        if constraint.rank == 2 and (found := factorise(context, argument)):
            parts.append(found[0])
            factors += as_value(found[0].lower), as_value(found[0].inverse)
            holds &= found[1]
        else:
            parts.append(as_array(context, argument) if constraint.rank < 2 else None)
    law = array_law(family, parts)
    if law is None:
        return NotImplemented
    terms = arguments_of(law)
    for constraint, term in zip(family.constraints.values(), terms, strict=True):
        if constraint.rank < 2:
            bound = constraint.bound(law.size)
            inside = abs(term) < INF if bound == -INF else (term > bound) & (term < INF)
            holds &= node_of(NODES.all(inside) if constraint.rank else inside)
    if family.valid:
        holds &= node_of(family.valid(NODES, *terms))
    arrays = (each.matrix if isinstance(each, Covariance) else each for each in parts)
    made = SymbolicDistribution(family, arguments, tuple(factors))
    return require_valid(context, holds, made, *arrays)


for _array_family in ArrayFamily.__subclasses__():
    rule(_array_family.name, namespace=RUNTIME)(partial(_array_distribution, _array_family))


def user_class() -> Value:
    """The class of a `defdist`'s distributions, which a later layer defines."""
    return NAMESPACES[RUNTIME]["%distribution"].value


rule("%distribution", namespace=RUNTIME)(
    lambda context, *parts: SymbolicDistribution(user_class(), parts)
)
