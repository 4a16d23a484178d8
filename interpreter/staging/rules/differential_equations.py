"""The rule for `solve-ode`: a scan over the times, each pass of which solves one interval."""

from __future__ import annotations

from functools import partial

from ....stdlib.numeric import NAN
from ....stdlib.ode import library
from ....stdlib.values import Value, Vector
from ...graph.nodes import (
    NEVER,
    Axis,
    Constant,
    Data,
    Node,
    Read,
    Recurrence,
    Sum,
    all_of,
    apply,
    constant,
    index,
    read,
    real,
    select,
)
from ...graph.ode_systems import OdeSystem, placeholder, system_of
from ...graph.rewrite import dependents, replacement, rewriter, substitution, walk
from ...graph.statements import Check, Plate, Weighting
from ...graph.symbolic_values import Refusal, SymbolicSequence, Unknown, column, is_known, unknown
from ...syntax.core_tree import Site
from ..branch_merging import as_real
from ..context import Context
from ..primitives import rule
from ..symbolic_sequences import as_column
from .distributions import vector_of_reals


@rule("solve-ode", namespace="lambeth.core")
def _solve_ode(
    context: Context, f: Value, state: Value, start: Value, times: Value, *options: Value
) -> Value:
    initial, origin = vector_of_reals(context, state), as_real(start)
    if initial is None and is_known(state):
        context.run(library.initial_state, state)
    listed = as_column(context, context.narrowed(times))
    if initial is None or origin is None or listed is None or not is_known(options):
        return NotImplemented
    if listed.size is constant(0):
        return Vector(())
    if as_real(listed.item) is None:
        return NotImplemented
    tolerance = context.run(library.tolerance_of, options)
    system, parameters = _stage_system(context, f, initial.shape[0], tolerance)
    return _scan(context, system, [*initial.items(), *parameters], origin, listed)


def _scan(
    context: Context, system: OdeSystem, inputs: list[Node], origin: Node, times: SymbolicSequence
) -> Value:
    axis, size = Axis(int(min(times.size.high, times.axis.size))), system.size
    here, outer = index(axis), [*map(index, context.plates)]
    stores = [Recurrence(float, (*context.plates, axis), "state") for _ in range(size + 1)]
    *state, step = (
        select(here.equals(0), first, read(store, *outer, here - 1))
        for store, first in zip(stores, [*inputs[:size], constant(0.0)], strict=True)
    )
    end, earlier = (_time(times, place) for place in (here, here - 1))
    start = select(here.equals(0), origin, earlier)
    wanted = here < times.size
    # An interval that no run uses is left empty, as its inputs may be anything.
    given = start, select(context.path.guard & wanted, end, start), step, *state, *inputs[size:]
    for entry, store in enumerate(stores):
        store.step = apply(system.name, entry, *given)

    around, context.body = context.body, []
    try:
        with context.given(wanted):
            context.require(start <= end, library.next_time, unknown(start), unknown(end))
    finally:
        checks, context.body = tuple(context.body), around
        around.append(Plate(context.position, axis, checks, tuple(stores), sequential=True))

    def row(at: Node) -> Value:
        return Vector(tuple(Unknown(read(store, *outer, at)) for store in stores[:size]))

    last_step = read(stores[-1], *outer, axis.size - 1)  # It is NaN after any failure.
    failed = context.path.guard & ~last_step.equals(last_step)
    context.body.append(Weighting(Site("condition", context.position), failed, NEVER))
    return column(times.size, row, "vector")


def _time(times: SymbolicSequence, place: Node) -> Node:
    time = as_real(times.item)
    assert time is not None
    return substitution({times.axis: place})(time)


def _stage_system(
    context: Context, f: Value, size: int, tolerance: float
) -> tuple[OdeSystem, list[Node]]:
    """The system that a function describes, and the nodes that are its parameters."""
    own = [placeholder("time"), *(placeholder("state", at) for at in range(size))]
    first, checked = len(context.body), context.checked
    unrolled, context.unrolls = context.unrolls, True
    try:
        rates = context.call(f, (Unknown(own[0]), Vector(tuple(map(Unknown, own[1:])))))
    finally:
        context.unrolls = unrolled
    array = vector_of_reals(context, rates)
    if array is None:
        raise Refusal("the function of solve-ode does not give a vector of numbers")
    if array.shape != (size,):
        context.fault(partial(library.refuse_slopes, size), rates)
    checks = [each for each in context.body[first:] if isinstance(each, Check)]
    if len(checks) < len(context.body) - first:
        raise Refusal("the function of solve-ode samples or observes")
    inner = dependents([each.fails for each in checks], own)
    context.body[first:] = (each for each in checks if each.fails not in inner)
    context.checked = checked
    # The solver may try states that the solution never reaches, and backs away from NaN.
    valid = all_of(~each.fails for each in checks if each.fails in inner)
    slopes = [written_out(context, select(valid, each, NAN), own) for each in array.items()]
    inner = dependents(slopes, own)
    used = [*slopes, *(each for node in walk(slopes, inner.__contains__) for each in node.operands)]
    outer = (
        each for each in dict.fromkeys(used) if each not in inner and type(each) is not Constant
    )
    parameters = sorted(outer, key=lambda each: each.fixed)
    slots = {
        each: _as_kind(placeholder("parameters", at), each.kind)
        for at, each in enumerate(parameters)
    }
    varying = sum(not each.fixed for each in parameters)
    system = system_of(tuple(map(replacement(slots), slopes)), len(slots), varying, tolerance)
    return system, [*map(real, parameters)]


def _as_kind(number: Node, kind: type) -> Node:
    return number > 0.0 if kind is bool else apply("int", number) if kind is int else number


def written_out(context: Context, slope: Node, own: list[Node]) -> Node:
    """A slope in which no sum, and no index into a random array, depends on the time or state."""

    def expand(node: Node) -> Node:
        indexed = type(node) is Read and not isinstance(node.store, Data) and node.operands
        if not (indexed or type(node) is Sum) or node not in dependents([node], own):
            return node
        if type(node) is Sum:
            term, count = node.operands
            context.spend(node.axis.size / 4)
            terms = (
                select(count > at, substitution({node.axis: at})(term), term.kind(0))
                for at in range(node.axis.size)
            )
            return sum(terms, constant(term.kind(0)))
        assert type(node) is Read
        inner = dependents([node], own)
        at = next(at for at, place in enumerate(node.operands) if place in inner)
        before, after, length = node.operands[:at], node.operands[at + 1 :], node.store.shape[at]
        context.spend(length / 4)
        options = [expand(read(node.store, *before, place, *after)) for place in range(length)]
        return apply("pick", node.operands[at], *options)

    return rewriter(expand, lambda node: not node.fixed)(slope)
