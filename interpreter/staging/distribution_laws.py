"""From a distribution, known or symbolic, to its law on the graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from ...stdlib.distributions import (
    Distribution,
    Scalar,
    as_distribution,
    base_measures,
    categorical,
    mixture,
    transformed,
)
from ...stdlib.distributions.array_family import ArrayFamily
from ...stdlib.distributions.array_operations import Cholesky
from ...stdlib.distributions.censored import Censored
from ...stdlib.distributions.ordered import Ordered
from ...stdlib.distributions.result_table import ResultTable
from ...stdlib.numeric import INF
from ...stdlib.values import Symbol, Value, Vector
from ..graph import statements
from ..graph.densities import is_discrete, shape_of
from ..graph.nodes import Node, constant
from ..graph.rewrite import NodeArray
from ..graph.statements import Covariance, Law
from ..graph.symbolic_values import (
    GuardedUnion,
    Refusal,
    SymbolicDistribution,
    Unknown,
)
from .branch_merging import EXACT, as_real, by_shape
from .context import DEEPEST_PATH, Context, Exhausted
from .nested_enumeration import as_staged_results
from .rules.arithmetic import number_kind
from .rules.distributions import array_law, user_class, vector_of_reals
from .rules.matrices import as_array
from .rules.specialised_distributions import INDEXED, censored_law, indexed_law, ordered_law

Found = TypeVar("Found")


class _Split(BaseException):
    """The law depends on which of some options a value is."""

    def __init__(self, value: GuardedUnion) -> None:
        self.value = value


def by_cases(context: Context, stage: Callable[[], Value]) -> Value:
    try:
        return stage()
    except _Split as split:
        options = split.value
    if len(context.possible(options)) < 2 or len(options.options) > DEEPEST_PATH:
        raise Refusal("this distribution has too many different shapes")
    return context.cases(options, lambda _: by_cases(context, stage))


def read_by_cases(context: Context, reader: Callable[[Value], Found | None], value: Value) -> Found:
    """What a reader makes of a value, which may first have to be split into its options."""
    value = context.narrowed(value)
    found = reader(value)
    if found is not None:
        return found
    raise (
        _Split(value)
        if type(value) is GuardedUnion
        else Refusal("a distribution here cannot take this")
    )


def as_node_vector(context: Context, value: Value) -> NodeArray:
    return read_by_cases(context, partial(vector_of_reals, context), value)


def categories_of(
    context: Context, made: SymbolicDistribution
) -> tuple[tuple[Value, ...], NodeArray]:
    values, weights = read_by_cases(
        context, lambda each: each if type(each) is tuple else None, made.checked
    )
    return values, as_node_vector(context, weights)


@contextmanager
def if_it_stages() -> Iterator[None]:
    """Ignore a refusal, so that the caller can go on to a more general method."""
    try:
        yield
    except Exhausted:
        raise
    except Refusal:
        pass


def _as_symbolic(context: Context, value: Value) -> Value:
    """A known distribution as a `SymbolicDistribution`. Any other value stays as it is."""
    if not isinstance(value, Distribution):
        return value
    if isinstance(value, ResultTable):
        return context.kept("results", value, partial(as_staged_results, value))
    kind: Value = type(value)
    checked: Value = None
    if isinstance(value, categorical.Categorical):
        checked = value.values, Vector(value.index.weights)
    elif isinstance(value, transformed.Truncated):
        checked = value.log_mass
    elif isinstance(value, ArrayFamily):
        lowers = [each.lower for each in value.arguments if type(each) is Cholesky]
        pairs = ((lower, np.tril(np.linalg.inv(lower))) for lower in lowers)
        checked = context.kept("factors", value, lambda: tuple(chain.from_iterable(pairs)))
    elif kind is user_class():
        user: Value = value
        fields = Vector(tuple(map(Symbol, user.fields)))
        name = Symbol(f"{user.namespace}/{user.name}")
        methods = user.draw, user.density
        return SymbolicDistribution(
            kind, (name, fields, Vector(user.parameters), *methods, user.bindings)
        )
    return SymbolicDistribution(kind, getattr(value, "parameters", ()), checked)


def single_family(context: Context, value: Value) -> SymbolicDistribution:
    """One kind of distribution. Options of one kind become one whose parameters are picked."""
    value = context.narrowed(value)
    if type(value) is GuardedUnion:
        context.spend(len(value.options) / 4)
        options = value.options
        value = context.kept(
            "laws",
            value,
            lambda: by_shape(value.place, [_as_symbolic(context, each) for each in options]),
        )
        value = context.narrowed(value)
    if type(value) is GuardedUnion:
        raise _Split(value)
    made = _as_symbolic(context, value)
    if type(made) is not SymbolicDistribution:
        context.fault(as_distribution, value)
    return made


def _array_law(context: Context, made: SymbolicDistribution) -> Law:
    array, factors = (
        partial(read_by_cases, context, partial(as_array, context)),
        iter(made.checked),
    )
    parts = [
        Covariance(*(array(each).as_floats() for each in (argument, next(factors), next(factors))))
        if constraint.rank == 2
        else array(argument)
        for constraint, argument in zip(
            made.constructor.constraints.values(), made.arguments, strict=True
        )
    ]
    law = array_law(made.constructor, parts)
    if law is None:
        raise Refusal("a distribution here cannot take this")
    return law


def law_of(context: Context, distribution: Value) -> Law:
    made = single_family(context, distribution)
    kind, arguments = made.constructor, made.arguments
    number = partial(read_by_cases, context, as_real)
    vector = partial(as_node_vector, context)
    if issubclass(kind, Scalar):
        return statements.ScalarLaw(kind, tuple(map(number, arguments)))
    if kind is categorical.Discrete:
        return statements.DiscreteLaw(vector(arguments[0]))
    if issubclass(kind, categorical.Dirac):
        return statements.DiracLaw(
            read_by_cases(context, as_scalar_node, arguments[0]), kind is base_measures.PlainMass
        )
    if kind is mixture.Mixture:
        weights = vector(arguments[0])
        shares = tuple(each / weights.total() for each in weights.items())
        parts = tuple(
            law_of(context, each)
            for each in read_by_cases(context, partial(known_items, context), arguments[1])
        )
        if any(shape_of(each) for each in parts):
            raise Refusal("a mixture of vectors is staged only when it is sampled")
        return statements.MixtureLaw(shares, parts)
    if kind in (transformed.Truncated, Censored):
        base = law_of(context, arguments[0])
        low, high = (
            constant(endless) if context.narrowed(end) is None else number(end)
            for end, endless in zip(arguments[1:], (-INF, INF), strict=True)
        )
        if isinstance(base, statements.ScalarLaw):
            if kind is Censored:
                return censored_law(base, low, high)
            return statements.TruncatedLaw(base, low, high, number(made.checked))
    if kind in INDEXED:
        return indexed_law(made, number, vector)
    if kind is Ordered:
        return ordered_law(context, law_of(context, arguments[0]), arguments[1])
    if kind is transformed.Affine and has_density(base := law_of(context, arguments[0])):
        return statements.AffineLaw(base, *map(number, arguments[1:]))
    if issubclass(kind, ArrayFamily):
        return _array_law(context, made)
    raise Refusal(f"a graph cannot hold this {getattr(kind, 'name', 'distribution')}")


def known_items(context: Context, value: Value) -> tuple[Value, ...] | None:
    return None if type(value) is GuardedUnion else context.spread(value)


def as_scalar_node(value: Value) -> Node | None:
    """A number or a boolean, in its own kind."""
    if type(value) is Unknown:
        return value.node
    if type(value) is bool or (type(value) is int and abs(value) <= EXACT):
        return constant(value)
    return (
        None
        if type(value) is GuardedUnion and bool in map(number_kind, value.options)
        else as_real(value)
    )


def has_density(law: Law) -> bool:
    if isinstance(law, statements.MixtureLaw):
        return all(map(has_density, law.parts))
    return (
        not isinstance(law, statements.CensoredLaw) and not is_discrete(law) and not shape_of(law)
    )
