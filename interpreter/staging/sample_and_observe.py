"""Staging `sample` and `observe`: from a distribution, known or not, to statements with laws."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, count
from typing import TypeVar

import numpy as np

from ...stdlib import numeric
from ...stdlib.core import collections, numbers
from ...stdlib.distributions import (
    Distribution,
    Scalar,
    as_distribution,
    base_measures,
    categorical,
    continuous,
    mixture,
    strings,
    transformed,
)
from ...stdlib.distributions.array_family import ArrayFamily
from ...stdlib.distributions.array_operations import Cholesky
from ...stdlib.distributions.censored import Censored
from ...stdlib.distributions.ordered import Ordered
from ...stdlib.distributions.result_table import ResultTable
from ...stdlib.numeric import INF
from ...stdlib.values import Keyword, Symbol, Value, Vector, map_of
from ..graph import statements
from ..graph.densities import is_discrete, log_density, new_choice, shape_of
from ..graph.log_probabilities import from_log_tails
from ..graph.nodes import Constant, Node, Read, apply, constant, select
from ..graph.rewrite import NodeArray
from ..graph.statements import Covariance, Law, Observation, Quantity, Weighting
from ..graph.symbolic_values import (
    GuardedUnion,
    Refusal,
    SymbolicDistribution,
    Unknown,
    is_known,
    unknown,
)
from ..runtime.functions import fitted_query_of
from ..runtime.pauses import refuse_nil
from ..syntax.core_tree import Site
from .branch_merging import EXACT, as_fraction, as_real, by_shape, choose
from .context import DEEPEST_PATH, Context, Exhausted
from .defdist import custom_law
from .inner_results import log_probability_of, numbered_results, refit
from .large_matrices import draw_large_matrix, is_large_matrix
from .nested_enumeration import StagedResults, as_staged_results
from .primitives import RUNTIME, rule
from .rules.arithmetic import number_kind
from .rules.distributions import array_law, family_of, log_tail, user_class, vector_of_reals
from .rules.matrices import as_array, as_value
from .rules.predicates import equality
from .rules.specialised_distributions import INDEXED, censored_law, indexed_law, ordered_law
from .rules.strings import any_string, is_text
from .variable_names import name_stores, own_name

Found = TypeVar("Found")


class _Split(BaseException):
    """The law depends on which of some options a value is."""

    def __init__(self, value: GuardedUnion) -> None:
        self.value = value


def _by_cases(context: Context, stage: Callable[[], Value]) -> Value:
    try:
        return stage()
    except _Split as split:
        options = split.value
    if len(context.possible(options)) < 2 or len(options.options) > DEEPEST_PATH:
        raise Refusal("this distribution has too many different shapes")
    return context.cases(options, lambda _: _by_cases(context, stage))


def _read_by_cases(
    context: Context, reader: Callable[[Value], Found | None], value: Value
) -> Found:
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


def _vector(context: Context, value: Value) -> NodeArray:
    return _read_by_cases(context, partial(vector_of_reals, context), value)


def _categories(
    context: Context, made: SymbolicDistribution
) -> tuple[tuple[Value, ...], NodeArray]:
    values, weights = _read_by_cases(
        context, lambda each: each if type(each) is tuple else None, made.checked
    )
    return values, _vector(context, weights)


@contextmanager
def _if_it_stages() -> Iterator[None]:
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


def _single_family(context: Context, value: Value) -> SymbolicDistribution:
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
        partial(_read_by_cases, context, partial(as_array, context)),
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
    made = _single_family(context, distribution)
    kind, arguments = made.constructor, made.arguments
    number = partial(_read_by_cases, context, as_real)
    vector = partial(_vector, context)
    if issubclass(kind, Scalar):
        return statements.ScalarLaw(kind, tuple(map(number, arguments)))
    if kind is categorical.Discrete:
        return statements.DiscreteLaw(vector(arguments[0]))
    if issubclass(kind, categorical.Dirac):
        return statements.DiracLaw(
            _read_by_cases(context, _scalar, arguments[0]), kind is base_measures.PlainMass
        )
    if kind is mixture.Mixture:
        weights = vector(arguments[0])
        shares = tuple(each / weights.total() for each in weights.items())
        parts = tuple(
            law_of(context, each)
            for each in _read_by_cases(context, partial(_items, context), arguments[1])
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
    if kind is transformed.Affine and _is_density(base := law_of(context, arguments[0])):
        return statements.AffineLaw(base, *map(number, arguments[1:]))
    if issubclass(kind, ArrayFamily):
        return _array_law(context, made)
    raise Refusal(f"this {getattr(kind, 'name', 'distribution')} is not staged")


def _items(context: Context, value: Value) -> tuple[Value, ...] | None:
    return None if type(value) is GuardedUnion else context.spread(value)


def _scalar(value: Value) -> Node | None:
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


def _is_density(law: Law) -> bool:
    if isinstance(law, statements.MixtureLaw):
        return all(map(_is_density, law.parts))
    return (
        not isinstance(law, statements.CensoredLaw) and not is_discrete(law) and not shape_of(law)
    )


def sample(context: Context, site: Site, distribution: Value) -> Value:
    if context.refits and (fitted := fitted_query_of(distribution)):
        return refit(context, fitted)
    return _by_cases(context, partial(_sample, context, site, distribution))


def _choice(context: Context, site: Site, law: Law) -> Value:
    if context.listing:
        return unknown(context.listing.choose(site, context.path.guard, law, context.body))
    choice = new_choice(site, context.path.guard, law, context.plates)
    choice.name = own_name(site.name)
    context.body.append(choice)
    if isinstance(choice.value, Node):
        return Unknown(choice.value)
    return as_value(choice.value, "vector" if len(choice.event) == 1 else "array")


def _sample(context: Context, site: Site, distribution: Value) -> Value:
    made = _single_family(context, distribution)
    kind, arguments = made.constructor, made.arguments
    vector = partial(_vector, context)
    if kind is categorical.Dirac:
        return arguments[0]
    if kind is strings.AnyString:
        return any_string(context, site)
    if kind is categorical.Categorical:
        values, weights = _categories(context, made)
        return choose(_place(context, site, weights), values)
    if kind is StagedResults:
        values, weights = numbered_results(context, made)
        return choose(_place(context, site, weights), values)
    if kind is user_class():
        custom = None if context.listing else custom_law(context, site, made)
        return _choice(context, site, custom) if custom else _sample_by_method(context, site, made)
    if issubclass(kind, ArrayFamily) and kind.domain.discrete:
        raise Refusal(f"this {kind.name} is not staged")
    if kind is Censored and isinstance(law := law_of(context, made), statements.CensoredLaw):
        moved = apply("min", apply("max", _choice(context, site, law.base).node, law.low), law.high)
        return unknown(apply("int", moved) if is_discrete(law) else moved)
    if kind not in (mixture.Mixture, transformed.Affine):
        law = law_of(context, made)
        if isinstance(law, statements.ArrayLaw) and is_large_matrix(law):
            return draw_large_matrix(context, partial(sample, context, site), law)
        return _choice(context, site, law)
    with _if_it_stages():
        if _is_density(law := law_of(context, made)):
            return _choice(context, site, law)
    if kind is transformed.Affine:
        stretched = context.call(
            numbers.multiply, (arguments[2], sample(context, site, arguments[0]))
        )
        return context.call(numbers.add, (arguments[1], stretched))
    parts = _read_by_cases(context, partial(_items, context), arguments[1])
    place = _place(context, site, vector(arguments[0]))
    part = parts[place.value] if type(place) is Constant else GuardedUnion(place, parts)
    return sample(context, site, part)


def _place(context: Context, site: Site, weights: NodeArray) -> Node:
    place = as_fraction(_choice(context, site, statements.DiscreteLaw(weights)))[0]
    if type(place) is Read and isinstance(place.store, statements.Choice):
        place.store.coded = True
    return place


def _sample_by_method(context: Context, site: Site, made: SymbolicDistribution) -> Value:
    """A `defdist` with no law of its own: each draw in its sampler is a choice."""
    outer, context.drawing = context.drawing, site
    try:
        return context.call(made.arguments[3], (made,))
    finally:
        context.drawing = outer


@rule("sample*", namespace=RUNTIME)
def _sample_behind_the_trace(context: Context, distribution: Value) -> Value:
    if context.drawing is None:
        raise Refusal("sample* draws outside the trace")
    return sample(context, context.drawing, distribution)


@rule("rand")
def _rand(context: Context, *scale: Value) -> Value:
    if context.drawing is None:
        raise Refusal("rand draws outside the trace")
    unit = sample(context, context.drawing, continuous.UniformContinuous(0.0, 1.0))
    return context.call(numbers.multiply, (unit, *scale))


def observe(context: Context, site: Site, distribution: Value, value: Value) -> None:
    def stage(value: Value) -> None:
        if value is None:
            context.fault(refuse_nil)
        if type(value) is GuardedUnion and any(each is None for each in value.options):
            return context.cases(value, stage)  # type: ignore[no-any-return]
        return _by_cases(context, partial(emit, value))  # type: ignore[no-any-return]

    def emit(value: Value) -> None:
        term, guard = _observed_term(context, distribution, value), context.path.guard
        context.body.append(
            Weighting(site, guard, term)
            if isinstance(term, Node)
            else Observation(site, guard, *term)
        )

    name_stores(own_name(site.name), value)
    stage(context.narrowed(value))


def _observed_term(
    context: Context, distribution: Value, value: Value
) -> tuple[Law, Quantity] | Node:
    """A law and what it is to score, or where there is none the log density itself."""
    made = _single_family(context, distribution)
    kind, arguments = made.constructor, made.arguments
    if kind is user_class():
        return _read_by_cases(context, as_real, context.call(arguments[4], (made, value)))
    if kind is StagedResults:
        return log_probability_of(context, made, value)
    if kind is categorical.Categorical:
        values, array = _categories(context, made)
        codes = map_of(zip(values, count(), strict=False)) if is_known(values) else ()
        if len(codes) == len(values):
            with _if_it_stages():
                code = context.call(collections.get, (codes, value, -1))
                return statements.DiscreteLaw(array), as_fraction(code)[0]
        matches = (
            select(equality(context, each, value), array.at(at), 0.0)
            for at, each in enumerate(values)
        )
        return apply("log", sum(matches, constant(0.0)) / array.total())
    if issubclass(kind, categorical.Dirac) and _has_no_numbers(arguments[0]):
        return select(equality(context, arguments[0], value), 0.0, -INF)
    law = law_of(context, made)
    if not shape_of(law):
        return law, _read_by_cases(context, _scalar, value)
    observed = _read_by_cases(context, partial(as_array, context), value)
    if observed.shape != shape_of(law):
        raise Refusal("the observed value has the wrong shape")
    if is_large_matrix(law):
        context.spend(observed.shape[0] ** 3 / 8)
    floats = observed.as_floats()
    return log_density(law, floats) if is_discrete(law) else (law, floats)


@rule("%as-masses", namespace=RUNTIME)
def _as_masses(context: Context, value: Value) -> Value:
    if type(value) is GuardedUnion:
        return GuardedUnion(value.place, tuple(_as_masses(context, each) for each in value.options))
    if type(value) is not SymbolicDistribution:
        return base_measures.as_masses(value)
    if value.constructor is mixture.Mixture:
        weights, listed = value.arguments
        if (parts := _items(context, listed)) is None:
            raise Refusal("this mixture has too many different shapes")
        masses = Vector(tuple(_as_masses(context, each) for each in parts))
        return SymbolicDistribution(mixture.Mixture, (weights, masses), value.checked)
    is_point = value.constructor is categorical.Dirac
    return SymbolicDistribution(base_measures.PlainMass, value.arguments) if is_point else value


@rule("%as-point-masses", namespace=RUNTIME)
def _as_point_masses(context: Context, value: Value) -> Value:
    if type(value) is GuardedUnion:
        return GuardedUnion(
            value.place, tuple(_as_point_masses(context, each) for each in value.options)
        )
    if type(value) is not SymbolicDistribution:
        return base_measures.as_point_masses(value)
    if issubclass(value.constructor, Scalar) and not value.constructor.discrete:
        return value
    return SymbolicDistribution(mixture.Mixture, base_measures.beside_a_point(value))


def _has_no_numbers(value: Value) -> bool:
    if type(value) is GuardedUnion:
        return all(map(_has_no_numbers, value.options))
    return value is None or type(value) in (Keyword, str, Symbol) or is_text(value)


@rule("observe*", namespace=RUNTIME)
def log_density_value(context: Context, distribution: Value, value: Value) -> Value:
    def stage() -> Value:
        term = _observed_term(context, distribution, value)
        return unknown(term if isinstance(term, Node) else log_density(*term))

    return _by_cases(context, stage)


@rule("pdf", namespace=RUNTIME)
def _pdf(context: Context, distribution: Value, value: Value) -> Value:
    return context.call(numeric.exp, (log_density_value(context, distribution, value),))


@rule("normal-pdf", namespace=RUNTIME)
def _normal_pdf(context: Context, x: Value, mean: Value, sd: Value) -> Value:
    return _pdf(context, context.call(continuous.Normal, (mean, sd)), x)


def _log_tail(context: Context, distribution: Value, value: Value, *, upper: bool) -> Value:
    law, x = family_of(distribution), as_real(value)
    if law is None or x is None or not law.family.proper:
        return NotImplemented
    return unknown(log_tail(law, x, upper=upper))


rule("log-cdf", namespace=RUNTIME)(partial(_log_tail, upper=False))
rule("log-survival", namespace=RUNTIME)(partial(_log_tail, upper=True))


@rule("cdf", namespace=RUNTIME)
def _cdf(context: Context, distribution: Value, value: Value) -> Value:
    lower, upper = (_log_tail(context, distribution, value, upper=side) for side in (False, True))
    if lower is NotImplemented:
        return lower
    return unknown(
        from_log_tails(*(_read_by_cases(context, as_real, each) for each in (lower, upper)))
    )
