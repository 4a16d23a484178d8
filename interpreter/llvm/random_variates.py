"""Draws from the laws that every other is made of, one at a time or one in each lane.

A run may draw after a check has failed, to be thrown away later. So invalid parameters give an
arbitrary value here, and never an endless loop.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ...stdlib.distributions.continuous import Normal
from ...stdlib.errors import Unsupported
from ...stdlib.numeric import INF, exp, log, sqrt
from ...stdlib.random import Source
from ..graph.evaluation import in_order, values_of
from ..graph.rewrite import NodeArray
from ..graph.statements import DiscreteLaw, Law, ScalarLaw, TruncatedLaw
from .arrays_and_types import FLOATS, INTS
from .builder import Builder
from .graph_expressions import Expressions
from .maths import least
from .python_subset import METHODS, call
from .registers import Value

_WRITTEN_OUT = 8
_LEAST_LOG_MASS = -6.0
"""Below this, a truncated law would reject too many draws."""


def can_draw(law: Law) -> bool:
    match law:
        case TruncatedLaw(ScalarLaw(family) as base, _, _, log_mass) if can_draw(base):
            if family is Normal or not log_mass.fixed:
                return family is Normal
            return bool(
                values_of(NodeArray(log_mass, in_order(log_mass.axes))).min() > _LEAST_LOG_MASS
            )
        case ScalarLaw(family):
            return family.proper
    return isinstance(law, DiscreteLaw)


def draw(emitter: Expressions, law: Law) -> Value:
    code, source, width = emitter.code, emitter.source, emitter.draws_at_once
    if isinstance(law, DiscreteLaw):
        uniform = _in_lanes(code, width, float, [], lambda: call(code, METHODS["uniform"], source))
        return _discrete(emitter, law.weights, uniform)
    base, ends = (law.base, (law.low, law.high)) if isinstance(law, TruncatedLaw) else (law, ())
    if not (isinstance(base, ScalarLaw) and can_draw(law)):
        raise Unsupported("the graph engine cannot draw from this distribution")
    family, count = base.family, len(base.parameters)

    def one(*given: Value) -> Any:
        result = code.variable(code.constant(family.kind(0)))
        sample = partial(call, code, family.draw, source, *given[:count])
        with code.when(call(code, family.valid, *given[:count])):
            if ends and family is Normal:
                result.set(call(code, _normal_between, source, *given))
            else:
                result.set(_rejecting(code, sample, *given[count:]) if ends else sample())
        return result.get()

    return _in_lanes(code, width, family.kind, [*map(emitter.value, base.parameters + ends)], one)


def _in_lanes(
    code: Builder, width: int, kind: type, arguments: Sequence[Value], one: Callable[..., Value]
) -> Value:
    """Run scalar code for each lane in turn."""
    if width == 1:
        return one(*arguments)
    results = code.scratch(FLOATS if kind is float else INTS, width)
    spilled = {each: code.scratch(FLOATS, width) for each in arguments if each.width > 1}
    for vector, array in spilled.items():
        array.store(0, vector)
    with code.loop(0, width) as lane:
        results[lane] = one(
            *(spilled[each][lane] if each in spilled else each for each in arguments)
        )
    return results.load(0, width).to(kind)


def _discrete(emitter: Expressions, weights: NodeArray, uniform: Value) -> Value:
    """Count the running totals that lie below a uniform point."""
    code, (axis,) = emitter.code, weights.axes
    if axis.size <= _WRITTEN_OUT:
        totals = [emitter.value(weights.at(0))]
        for place in range(1, axis.size):
            totals.append(totals[-1] + emitter.value(weights.at(place)))
        point = uniform * totals.pop()
        return sum(((total <= point).to(int) for total in totals), code.constant(0))
    left = code.variable(uniform * emitter.value(weights.total()))
    count, end = code.variable(code.constant(0).broadcast(uniform.width)), code.label()
    with code.loop(0, axis.size) as counter, emitter.scope():
        emitter.places[axis] = counter
        left.set(left.get() - emitter.value(weights.element))
        onward = left.get() >= 0.0
        code.jump_unless(onward.any(), end)
        count.set(count.get() + onward)
    code.place(end)
    return least(count.get(), code.constant(axis.size - 1))


def _rejecting(code: Builder, sample: Callable[[], Value], low: Value, high: Value) -> Value:
    again = code.label()
    code.place(again)
    drawn = sample()
    code.jump_unless(~((drawn < low) | (drawn > high)), again)
    return drawn


def _normal_between(source: Source, mean: float, sd: float, low: float, high: float) -> float:
    start, end = (low - mean) / sd, (high - mean) / sd
    if not (start < end and end > -INF and start < INF):
        return low
    z = (
        -_standard_between(source, -end, -start)
        if end < 0
        else _standard_between(source, start, end)
    )
    return min(max(mean + sd * z, low), high)


def _standard_between(source: Source, start: float, end: float) -> float:
    """For an end of at least 0 (Robert, "Simulation of Truncated Normal Variables", 1995)."""
    nearest = max(start, 0.0)
    if nearest > 1e100:
        return nearest
    rate = 0.5 * (nearest + sqrt(nearest * nearest + 4.0))
    while True:
        if (end - start) * rate < 2.0:
            z = start + (end - start) * source.uniform()
            chance = exp(0.5 * (nearest - z) * (nearest + z))
        elif start < 0.0:
            z, chance = source.normal(), 1.0
        else:
            beyond = -log(source.uniform())
            z, chance = start + beyond / rate, exp(-0.5 * ((beyond - 1.0) / rate) ** 2)
        if start <= z <= end and source.uniform() < chance:
            return z
