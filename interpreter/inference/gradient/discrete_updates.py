"""Gibbs steps for the discrete choices that are not summed out, with the free numbers fixed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ....stdlib.distributions.continuous import Normal, UniformContinuous
from ....stdlib.numeric import INF
from ...graph.nodes import NEVER, Axis, Node, Store, all_of, apply, constant, index, read, select
from ...graph.rewrite import NodeArray, Rewrite, shifted_counter, stores_read, substitution
from ...graph.statements import Choice, DiscreteLaw, ScalarLaw, rewritten
from ...llvm.loop_ir import Buffer, DrawStep, LoopStep, Step, Write, nested, roots, written
from .chain_states import value_at
from .hidden_chains import without_nan
from .log_joint import JointTerm
from .marginalisation import MOST_LISTED, discrete_draw, reads_of

_WALK_STEPS = 10
_LOG_WIDEST_STEP = 8.0


def first_values(choices: Sequence[Choice], rewrite: Rewrite) -> list[Step]:
    """Steps that give choices values to start from: a draw from the prior, where that is easy."""
    steps: list[Step] = []
    for choice in choices:
        law, places = rewritten(choice.law, rewrite), choice.places
        body: list[Step] = (
            [DrawStep(choice, places, law)] if isinstance(law, ScalarLaw | DiscreteLaw) else []
        )
        if choice.kind is int:
            # By way of a cell, since a read of the choice assumes that its bounds hold.
            cell = Buffer(int)
            body.append(Write(cell, (), choice.entry))
            body.append(Write(choice, places, _nearest(choice, read(cell))))
        steps += nested(choice.plates, body)
    return steps


def _nearest(choice: Choice, value: Node) -> Node:
    if choice.low > -INF:
        value = apply("max", value, int(choice.low))
    return apply("min", value, int(choice.high)) if choice.high < INF else value


def sweep(
    choices: Sequence[Choice], terms: Sequence[JointTerm], definitions: list[Step]
) -> list[Step]:
    """Steps that update each site of each choice, given all else."""
    steps = [*definitions]
    defining = set(stores_read(roots(definitions)))
    for choice in choices:
        again = definitions if choice in defining else []
        weight = without_nan(_blanket(choice, terms, written(again)))
        update = _gibbs if choice.count <= MOST_LISTED else _walk
        steps += [*nested(choice.plates, update(choice, weight, again)), *again]
    return steps


def _blanket(choice: Choice, terms: Sequence[JointTerm], affected: set[Store]) -> Node:
    """All the weight that one site of a choice can change."""
    whole: Node = constant(0.0)
    for term in terms:
        stores = stores_read([term.node])
        if not affected.isdisjoint(stores):
            whole += NodeArray(term.node, term.axes).total()
        elif choice in stores:
            whole += _passes_reading(choice, term)
    return whole


def _passes_reading(choice: Choice, term: JointTerm) -> Node:
    axes, node, _ = term
    shifts = [[*map(shifted_counter, entry.operands)] for entry in reads_of(node, choice)]
    own = [axis for axis, _ in shifts[0] if axis is not None and axis in axes]
    if len(set(own)) < len(choice.plates) or any([a for a, _ in each] != own for each in shifts):
        return NodeArray(node, axes).total()
    summed = NodeArray(node, tuple(axis for axis in axes if axis not in own)).total()
    whole: Node = constant(0.0)
    for offsets in sorted({tuple(offset for _, offset in each) for each in shifts}):
        passes = dict(zip(own, map(Node.__sub__, choice.places, offsets), strict=True))
        inside = all_of((at >= 0) & (at < axis.size) for axis, at in passes.items())
        whole += select(inside, substitution(passes)(summed), 0.0)
    return whole


def _gibbs(choice: Choice, weight: Node, again: list[Step]) -> list[Step]:
    options = Axis(int(choice.count))
    weights, top, at = Buffer(float, (options.size,)), Buffer(), index(options)
    weigh = [
        Write(choice, choice.places, value_at(choice, at)),
        *again,
        Write(weights, (at,), weight),
        Write(top, (), apply("max", read(top), read(weights, at))),
    ]
    chance = select(read(top) > -INF, apply("exp", read(weights, at) - read(top)), 1.0)
    return [
        Write(top, (), NEVER),
        LoopStep(options, weigh),
        *discrete_draw(choice, NodeArray(chance, (options,))),
    ]


def _walk(choice: Choice, weight: Node, again: list[Step]) -> list[Step]:
    """Metropolis steps whose sizes spread over several orders of magnitude."""
    current, scale, step, chance, new = (Buffer() for _ in range(5))
    old, put = Buffer(int), partial(Write, choice, choice.places)
    unit = ScalarLaw(UniformContinuous, (constant(0.0), constant(1.0)))
    size = apply("exp", read(scale) * read(scale) * _LOG_WIDEST_STEP)
    moved = read(old) + apply("int", read(step) + select(read(step) < 0.0, -1.0, 1.0))
    accepted = apply("log", read(chance)) + read(current) <= read(new)
    propose = [
        Write(old, (), choice.entry),
        DrawStep(scale, (), unit),
        DrawStep(step, (), ScalarLaw(Normal, (constant(0.0), size))),
        DrawStep(chance, (), unit),
        put(select(_nearest(choice, moved).equals(moved), moved, read(old))),
        *again,
        Write(new, (), weight),
        put(select(accepted, choice.entry, read(old))),
        Write(current, (), select(accepted, read(new), read(current))),
    ]
    return [*again, Write(current, (), weight), LoopStep(Axis(_WALK_STEPS), propose)]
