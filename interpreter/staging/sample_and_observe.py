"""Staging `sample` and `observe`, and the functions of a distribution, such as `cdf`."""

from __future__ import annotations

from functools import partial
from itertools import count

from ...stdlib import numeric
from ...stdlib.core import collections, numbers
from ...stdlib.distributions import (
    Scalar,
    base_measures,
    categorical,
    continuous,
    mixture,
    strings,
    transformed,
)
from ...stdlib.distributions.array_family import ArrayFamily
from ...stdlib.distributions.censored import Censored
from ...stdlib.numeric import INF
from ...stdlib.values import Keyword, Symbol, Value, Vector, map_of
from ..graph import statements
from ..graph.densities import is_discrete, log_density, new_choice, shape_of
from ..graph.log_probabilities import from_log_tails
from ..graph.nodes import Constant, Node, Read, apply, constant, select
from ..graph.rewrite import NodeArray
from ..graph.statements import Law, Observation, Quantity, Weighting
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
from .branch_merging import EXACT, as_fraction, as_real, choose
from .context import Context
from .defdist import custom_law
from .distribution_laws import (
    as_node_vector,
    as_scalar_node,
    by_cases,
    categories_of,
    has_density,
    if_it_stages,
    known_items,
    law_of,
    read_by_cases,
    single_family,
)
from .inner_results import log_probability_of, numbered_results, refit
from .large_matrices import draw_large_matrix, is_large_matrix
from .nested_enumeration import StagedResults
from .overflow_checks import require_below
from .primitives import RUNTIME, rule
from .rules.distributions import family_of, log_tail, user_class
from .rules.matrices import as_array, as_value
from .rules.predicates import equality
from .rules.strings import any_string, is_text
from .variable_names import name_stores, own_name


def sample(context: Context, site: Site, distribution: Value) -> Value:
    if context.refits and (fitted := fitted_query_of(distribution)):
        return refit(context, fitted)
    is_union = context.refits and type(distribution) is GuardedUnion
    if is_union and any(map(fitted_query_of, distribution.options)):
        return context.cases(distribution, partial(sample, context, site))
    return by_cases(context, partial(_sample, context, site, distribution))


def _choice(context: Context, site: Site, law: Law) -> Value:
    if context.listing:
        return unknown(context.listing.choose(site, context.path.guard, law, context.body))
    choice = new_choice(site, context.path.guard, law, context.plates)
    choice.name = own_name(site.name)
    context.body.append(choice)
    if isinstance(choice.value, Node):
        if choice.value.kind is int and choice.value.high - choice.value.low == INF:
            require_below(context, choice.value, EXACT)
        return Unknown(choice.value)
    return as_value(choice.value, "vector" if len(choice.event) == 1 else "array")


def _sample(context: Context, site: Site, distribution: Value) -> Value:
    made = single_family(context, distribution)
    kind, arguments = made.constructor, made.arguments
    vector = partial(as_node_vector, context)
    if kind is categorical.Dirac:
        return arguments[0]
    if kind is strings.AnyString:
        return any_string(context, site)
    if kind is categorical.Categorical:
        values, weights = categories_of(context, made)
        return choose(_place(context, site, weights), values)
    if kind is StagedResults:
        values, weights = numbered_results(context, made)
        return choose(_place(context, site, weights), values)
    if kind is user_class():
        custom = None if context.listing else custom_law(context, site, made)
        return _choice(context, site, custom) if custom else _sample_by_method(context, site, made)
    if issubclass(kind, ArrayFamily) and kind.domain.discrete:
        raise Refusal(f"a graph cannot hold this {kind.name}")
    if kind is Censored and isinstance(law := law_of(context, made), statements.CensoredLaw):
        moved = apply("min", apply("max", _choice(context, site, law.base).node, law.low), law.high)
        return unknown(apply("int", moved) if is_discrete(law) else moved)
    if kind not in (mixture.Mixture, transformed.Affine):
        law = law_of(context, made)
        if isinstance(law, statements.ArrayLaw) and is_large_matrix(law):
            return draw_large_matrix(context, partial(sample, context, site), law)
        return _choice(context, site, law)
    with if_it_stages():
        if has_density(law := law_of(context, made)):
            return _choice(context, site, law)
    if kind is transformed.Affine:
        stretched = context.call(
            numbers.multiply, (arguments[2], sample(context, site, arguments[0]))
        )
        return context.call(numbers.add, (arguments[1], stretched))
    parts = read_by_cases(context, partial(known_items, context), arguments[1])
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
        return by_cases(context, partial(emit, value))  # type: ignore[no-any-return]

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
    made = single_family(context, distribution)
    kind, arguments = made.constructor, made.arguments
    if kind is user_class():
        return read_by_cases(context, as_real, context.call(arguments[4], (made, value)))
    if kind is StagedResults:
        return log_probability_of(context, made, value)
    if kind is categorical.Categorical:
        values, array = categories_of(context, made)
        codes = map_of(zip(values, count(), strict=False)) if is_known(values) else ()
        if len(codes) == len(values):
            with if_it_stages():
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
        return law, read_by_cases(context, as_scalar_node, value)
    observed = read_by_cases(context, partial(as_array, context), value)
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
        if (parts := known_items(context, listed)) is None:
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

    return by_cases(context, stage)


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
        from_log_tails(*(read_by_cases(context, as_real, each) for each in (lower, upper)))
    )
