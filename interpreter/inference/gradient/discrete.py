"""Discrete choices: summed out where that is cheap, and otherwise updated one at a time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial, reduce

from ....stdlib.distributions.continuous import Normal, UniformContinuous
from ....stdlib.numeric import INF
from ...graph.model import Choice, Discrete, Family, rewritten
from ...graph.nodes import (
    Axis,
    Constant,
    Index,
    Node,
    Read,
    Store,
    all_of,
    apply,
    constant,
    index,
    operands_of,
    read,
    select,
)
from ...graph.rewrite import Array, Rewrite, replacement, stores_read, substitution, vector, walk
from ...native.steps import Cell, Draw, Loop, Step, Write, nested, roots, written
from ..compiled.lowering import own_entry
from .joint import IMPOSSIBLE, Joint, Term
from .loops import needed

MOST_NODES = 5000
"""A choice is summed out if that makes no more nodes than this."""
MOST_LISTED = 2000
"""A Gibbs step weighs each of up to so many values. With more, it takes random-walk steps."""
_WALK_STEPS = 10
_LOG_WIDEST_STEP = 8.0


def count_of(choice: Choice) -> float:
    return 2 if choice.kind is bool else choice.high - choice.low + 1


def _value(choice: Choice, place: Node) -> Node:
    return place.equals(1) if choice.kind is bool else place + int(choice.low)


def _reads(node: Node, choice: Choice) -> list[Node]:
    nodes = walk([node], lambda each: not each.fixed)
    return [each for each in nodes if type(each) is Read and each.store is choice]


def _clean(weight: Node) -> Node:
    """Where one part of a weight is zero, another may be NaN."""
    return select(weight > -INF, weight, IMPOSSIBLE)


def summed_out(joint: Joint) -> tuple[list[Term], list[Step], list[Choice]]:
    """Variable elimination, last choice first: the new terms, steps that draw the choices again
    given the rest, and the choices that are left."""
    terms = joint.terms
    defining = set(stores_read(roots(needed(joint.definitions, (term.node for term in terms)))))
    stores = cache(lambda node: set(stores_read([node])))
    draws: list[Step] = []
    left = []
    for choice in reversed(joint.discrete):
        own = [term for term in terms if choice in stores(term.node)]
        weights = None if choice in defining else _weights(choice, own)
        if weights is None:
            left.append(choice)
            continue
        whole = _log_total(weights)
        terms = [term for term in terms if choice not in stores(term.node)]
        terms.append(Term(choice.plates, whole, any(term.rough for term in own)))
        chances = vector([apply("exp", weight - whole) for weight in weights])
        draws[:0] = nested(choice.plates, _drawn(choice, chances))
    return terms, draws, left[::-1]


def _drawn(choice: Choice, chances: Array) -> list[Step]:
    place = Cell(int)
    value = _value(choice, read(place))
    return [Draw(place, (), Discrete(chances)), Write(choice, own_entry(choice), value)]


def _weights(choice: Choice, terms: Sequence[Term]) -> list[Node] | None:
    """The log weight of each value at one site, if each pass of each term reads one site only."""
    whole: Node = constant(0.0)
    for axes, node, _ in terms:
        entry, *others = _reads(node, choice)
        own = [at.axis for at in entry.operands if type(at) is Index and at.axis in axes]
        if others or tuple(axis.size for axis in dict.fromkeys(own)) != choice.shape:
            return None
        summed = Array(node, tuple(axis for axis in axes if axis not in own)).total()
        whole += substitution(dict(zip(own, own_entry(choice), strict=True)))(summed)
    varying = {choice.entry}
    for node in walk([whole], lambda node: not node.fixed):
        if not varying.isdisjoint(node.operands):
            varying.add(node)
    if len(varying) * count_of(choice) > MOST_NODES:
        return None
    values = (_value(choice, constant(place)) for place in range(int(count_of(choice))))
    return [_clean(replacement({choice.entry: value})(whole)) for value in values]


def _log_total(weights: Sequence[Node]) -> Node:
    if len(weights) == 2:
        first, second = weights
        top, rest = select(first > second, first, second), select(first > second, second, first)
        return top + apply("log1p", apply("exp", rest - top))
    top = reduce(lambda best, each: select(each > best, each, best), weights)
    return top + apply("log", reduce(Node.__add__, (apply("exp", each - top) for each in weights)))


def first_values(choices: Sequence[Choice], rewrite: Rewrite) -> list[Step]:
    """Steps that give choices values to start from: a draw from the prior, where that is easy."""
    steps: list[Step] = []
    for choice in choices:
        law, places = rewritten(choice.law, rewrite), own_entry(choice)
        body: list[Step] = [Draw(choice, places, law)] if isinstance(law, Family | Discrete) else []
        if choice.kind is int:
            # By way of a cell, since a read of the choice assumes that its bounds hold.
            cell = Cell(int)
            body.append(Write(cell, (), choice.entry))
            body.append(Write(choice, places, _nearest(choice, read(cell))))
        steps += nested(choice.plates, body)
    return steps


def _nearest(choice: Choice, value: Node) -> Node:
    if choice.low > -INF:
        value = apply("max", value, int(choice.low))
    return apply("min", value, int(choice.high)) if choice.high < INF else value


def sweep(choices: Sequence[Choice], terms: Sequence[Term], definitions: list[Step]) -> list[Step]:
    """Steps that update each site of each choice, given all else."""
    steps = [*definitions]
    defining = set(stores_read(roots(definitions)))
    for choice in choices:
        again = definitions if choice in defining else []
        weight = _clean(_blanket(choice, terms, written(again)))
        update = _gibbs if count_of(choice) <= MOST_LISTED else _walk
        steps += [*nested(choice.plates, update(choice, weight, again)), *again]
    return steps


def _blanket(choice: Choice, terms: Sequence[Term], affected: set[Store]) -> Node:
    """All the weight that one site of a choice can change."""
    whole: Node = constant(0.0)
    for term in terms:
        stores = stores_read([term.node])
        if not affected.isdisjoint(stores):
            whole += Array(term.node, term.axes).total()
        elif choice in stores:
            whole += _passes_reading(choice, term)
    return whole


def _passes_reading(choice: Choice, term: Term) -> Node:
    axes, node, _ = term
    shifts = [[*map(_shifted_counter, entry.operands)] for entry in _reads(node, choice)]
    own = [axis for axis, _ in shifts[0] if axis is not None and axis in axes]
    if len(set(own)) < len(choice.plates) or any([a for a, _ in each] != own for each in shifts):
        return Array(node, axes).total()
    summed = Array(node, tuple(axis for axis in axes if axis not in own)).total()
    whole: Node = constant(0.0)
    for offsets in sorted({tuple(offset for _, offset in each) for each in shifts}):
        passes = dict(zip(own, map(Node.__sub__, own_entry(choice), offsets), strict=True))
        inside = all_of((at >= 0) & (at < axis.size) for axis, at in passes.items())
        whole += select(inside, substitution(passes)(summed), 0.0)
    return whole


def _shifted_counter(place: Node) -> tuple[Axis | None, int]:
    counter, offset = operands_of("add", place) or (place, constant(0))
    if type(counter) is Index and type(offset) is Constant:
        return counter.axis, offset.value
    return None, 0


def _gibbs(choice: Choice, weight: Node, again: list[Step]) -> list[Step]:
    options = Axis(int(count_of(choice)))
    weights, top, at = Cell(float, (options.size,)), Cell(), index(options)
    weigh = [
        Write(choice, own_entry(choice), _value(choice, at)),
        *again,
        Write(weights, (at,), weight),
        Write(top, (), apply("max", read(top), read(weights, at))),
    ]
    chance = select(read(top) > -INF, apply("exp", read(weights, at) - read(top)), 1.0)
    return [
        Write(top, (), IMPOSSIBLE),
        Loop(options, weigh),
        *_drawn(choice, Array(chance, (options,))),
    ]


def _walk(choice: Choice, weight: Node, again: list[Step]) -> list[Step]:
    """Metropolis steps whose sizes spread over several orders of magnitude."""
    current, scale, step, chance, new = (Cell() for _ in range(5))
    old, put = Cell(int), partial(Write, choice, own_entry(choice))
    unit = Family(UniformContinuous, (constant(0.0), constant(1.0)))
    size = apply("exp", read(scale) * read(scale) * _LOG_WIDEST_STEP)
    moved = read(old) + apply("int", read(step) + select(read(step) < 0.0, -1.0, 1.0))
    accepted = apply("log", read(chance)) + read(current) <= read(new)
    propose = [
        Write(old, (), choice.entry),
        Draw(scale, (), unit),
        Draw(step, (), Family(Normal, (constant(0.0), size))),
        Draw(chance, (), unit),
        put(select(_nearest(choice, moved).equals(moved), moved, read(old))),
        *again,
        Write(new, (), weight),
        put(select(accepted, choice.entry, read(old))),
        Write(current, (), select(accepted, read(new), read(current))),
    ]
    return [*again, Write(current, (), weight), Loop(Axis(_WALK_STEPS), propose)]
