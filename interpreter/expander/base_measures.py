"""Base measures for observes: a `dirac` on a number outweighs a density, but not another mass.

One run cannot tell what the others observe, so the rivals of a `dirac` are read from the source.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import Enum, auto

from ...stdlib.distributions import Distribution, Scalar
from ...stdlib.distributions.base_measures import as_masses, as_point_masses
from ...stdlib.distributions.categorical import Categorical, Dirac, Discrete, count_leaves
from ...stdlib.distributions.mixture import Mixture
from ...stdlib.values import MISSING, Value, Vector
from ..runtime.functions import node_of
from ..syntax.core_tree import Call, Const, Expression, Fn, Global, If, Let, Local, Observe
from .call_rewrites import builtin_called, origin_of


class Measure(Enum):
    FLOAT_POINT = auto()
    POINT = auto()
    """A `dirac` of what may be a float."""
    WHOLE_POINT = auto()
    MASS = auto()
    DENSITY = auto()
    UNKNOWN = auto()


_UNLIKE = (
    {Measure.FLOAT_POINT, Measure.UNKNOWN},
    {Measure.POINT, Measure.DENSITY},
    {Measure.WHOLE_POINT, Measure.DENSITY},
)
"""Pairs in which a mass might otherwise be taken for a density."""
_HOLDERS = {
    "vector": slice(None), "list": slice(None), "hash-map": slice(1, None, 2),
    "nth": slice(None, None, 2), "get": slice(None, None, 2),
    "mixture": slice(1, 2), "truncated": slice(1), "affine": slice(1),
}  # fmt: skip
"""Functions that pass distributions on, and the arguments in which those come."""


def unify_measures(node: Observe, rivals: Iterable[Observe] = ()) -> Observe:
    """An observe whose masses can be compared with all that it and its rivals may be given."""
    distribution = as_written(node.distribution)
    found = set(_measures([distribution, *(as_written(each.distribution) for each in rivals)]))
    may_be_float = found & {Measure.FLOAT_POINT, Measure.POINT}
    has_masses = found & {Measure.MASS, Measure.WHOLE_POINT}
    if may_be_float and has_masses:
        recast = as_point_masses if found & {Measure.DENSITY, Measure.UNKNOWN} else as_masses
    elif any(pair <= found for pair in _UNLIKE):
        recast = as_point_masses
    else:
        return node
    return replace(node, distribution=Call(Const(recast), (distribution,), node.site.position))


def unify_branch_measures(branch: If) -> If:
    """An `if` in which the observes of one value in different arms are rivals."""
    first = [*_observes(branch.then)]
    if not (first and (second := [*_observes(branch.otherwise)])):
        return branch
    groups: dict[object, list[Observe]] = {}
    for each in (*first, *second):
        groups.setdefault(_structural_key(each.value), []).append(each)
    shared = {_structural_key(each.value) for each in first} & {
        _structural_key(each.value) for each in second
    }
    changed: dict[Expression, Expression] = {}
    for group in (groups[key] for key in shared):
        if unify_measures(group[0], group) is not group[0]:
            changed |= {each: unify_measures(each, group) for each in group}
    return _replace_observes(branch, changed) if changed else branch  # type: ignore[return-value]


def as_written(distribution: Expression) -> Expression:
    """An observed distribution as the source has it."""
    match distribution:
        case Call(Const(recast), (inner,)) if recast is as_masses or recast is as_point_masses:
            return inner
    return distribution


def _observes(node: Expression) -> Iterator[Observe]:
    if isinstance(node, Observe):
        yield node
    elif isinstance(node, If | Let):
        for child in (node.then, node.otherwise) if isinstance(node, If) else node.children():
            yield from _observes(child)


def _replace_observes(node: Expression, changed: dict[Expression, Expression]) -> Expression:
    match node:
        case If(test, then, otherwise, position):
            return If(
                test,
                _replace_observes(then, changed),
                _replace_observes(otherwise, changed),
                position,
            )
        case Let(bindings, body):
            steps = tuple((local, _replace_observes(value, changed)) for local, value in bindings)
            return Let(steps, _replace_observes(body, changed))
    return changed.get(node, node)


def _structural_key(value: Expression) -> object:
    """What two expressions share if they are written alike."""
    match value:
        case Const(int() | float() | str() as constant):
            return constant
        case Const(constant):
            return id(constant)
        case Global(var):
            return id(var)
        case Call(callee, arguments):
            return tuple(map(_structural_key, (callee, *arguments)))
    return value


def _measures(roots: list[Expression]) -> Iterator[Measure]:
    """Follows branches, names, collections and the user's functions back to the constructors."""
    pending: list[tuple[Expression, Call | None]] = [(root, None) for root in roots]
    seen: set[tuple[Expression, Call | None]] = set()
    given: dict[tuple[Expression, Call | None], tuple[Expression, Call | None]] = {}
    """For a parameter in a call, the argument and the call in which that stands."""
    while pending:
        node, caller = entry = pending.pop()
        if entry in seen:
            continue
        seen.add(entry)
        match node:
            case If(_, then, otherwise):
                pending += (then, caller), (otherwise, caller)
            case Let(_, inner) | Local(definition=Expression() as inner):
                pending.append((inner, caller))
            case Local() if entry in given:
                pending.append(given[entry])
            case Const() | Global():
                yield from _measures_of_value(_known_value(node))
            case Call(spread=False) if places := _HOLDERS.get(builtin_called(node) or ""):
                pending += ((each, caller) for each in node.arguments[places])
            case Call(callee, arguments, spread=False):
                origin = origin_of(callee)
                function = origin if isinstance(origin, Fn) else node_of(_known_value(origin))
                if function and (clause := function.clause_for(len(arguments))):
                    for parameter, argument in zip(clause.parameters, arguments, strict=False):
                        given[parameter, node] = argument, caller
                    pending.append((clause.body, node))
                else:
                    yield _measure_of_call(_known_value(origin), arguments)
            case _:
                yield Measure.UNKNOWN


def _known_value(node: Expression) -> Value:
    """The value of a constant or of a definition made so far, or else `MISSING`."""
    if isinstance(node, Global) and node.var.bound:
        return node.var.value
    return node.value if isinstance(node, Const) else MISSING


def _measure_of_call(function: Value, arguments: tuple[Expression, ...]) -> Measure:
    if function is Dirac and arguments:
        point = _known_value(origin_of(arguments[0]))
        return Measure.POINT if point is MISSING else _measure_of_point(point)
    if isinstance(function, type) and issubclass(function, Scalar | Discrete | Categorical):
        return Measure.MASS if function.discrete else Measure.DENSITY
    return Measure.UNKNOWN


def _measure_of_point(point: Value) -> Measure:
    if count_leaves(point, (float,)):
        return Measure.FLOAT_POINT
    return Measure.WHOLE_POINT if type(point) is int else Measure.MASS


def _measures_of_value(value: Value) -> Iterator[Measure]:
    if isinstance(value, Dirac):
        yield _measure_of_point(value.parameters[0])
    elif isinstance(value, Mixture | Vector):
        for each in value.components if isinstance(value, Mixture) else value:
            yield from _measures_of_value(each)
    elif isinstance(value, Distribution):
        yield Measure.MASS if value.discrete else Measure.DENSITY
    elif value is not None:
        yield Measure.UNKNOWN
