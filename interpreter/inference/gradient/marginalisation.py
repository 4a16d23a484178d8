"""Summing out the discrete choices for which that is cheap."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce
from math import prod

from ....stdlib.numeric import INF
from ...graph.evaluation import LARGEST_TABLE
from ...graph.nodes import NEVER, Axis, Index, Node, apply, constant, index, read, select
from ...graph.rewrite import (
    NodeArray,
    random_nodes,
    random_reads,
    replacement,
    stores_read,
    substitution,
    vector,
)
from ...graph.statements import Choice, DiscreteLaw
from ...llvm.graph_expressions import UNROLLED
from ...llvm.loop_ir import Buffer, DrawStep, LoopStep, Step, Write, nested, roots
from .log_joint import JointTerm, LogJoint
from .loop_fusion import live_steps
from .reverse_mode import Frozen

MOST_NODES = 5000
"""A choice is summed out if that makes no more nodes than this."""
MOST_LISTED = 2000
"""Up to so many values are each weighed. A choice with more takes random-walk steps."""


def value_at(choice: Choice, place: Node) -> Node:
    return place.equals(1) if choice.kind is bool else place + int(choice.low)


def reads_of(node: Node, choice: Choice) -> list[Node]:
    return [each for each in random_reads([node]) if each.store is choice]


def without_nan(weight: Node) -> Node:
    """A log weight with -inf for NaN: where one part of a weight is zero, another may be NaN."""
    return select(weight > -INF, weight, NEVER)


def marginalise(joint: LogJoint) -> tuple[list[Step], list[Choice]]:
    """Variable elimination, last choice first, in place. Gives steps that draw the choices again
    given the rest, and the choices that are left."""
    used = live_steps(joint.definitions, (term.node for term in joint.terms))
    defining, discrete = set(stores_read(roots(used))), set(joint.discrete)
    stores = cache(lambda node: set(stores_read([node])))
    draws: list[Step] = []
    left = []
    for choice in reversed(joint.discrete):
        own = [term for term in joint.terms if choice in stores(term.node)]
        weight = None if choice in defining else _local_weight(choice, own)
        if weight is not None and _suits_a_loop(choice) and stores(weight) & discrete == {choice}:
            whole, chances = _looped(choice, weight, joint.definitions)
        elif weight is not None and _copies(choice, weight) <= MOST_NODES:
            whole, chances = _written_out(choice, weight)
        else:
            left.append(choice)
            continue
        joint.terms = [term for term in joint.terms if choice not in stores(term.node)]
        joint.terms.append(JointTerm(choice.plates, whole, any(term.rough for term in own)))
        draws[:0] = nested(choice.plates, discrete_draw(choice, chances))
    return draws, left[::-1]


def discrete_draw(choice: Choice, chances: NodeArray) -> list[Step]:
    place = Buffer(int)
    value = value_at(choice, read(place))
    return [DrawStep(place, (), DiscreteLaw(chances)), Write(choice, choice.places, value)]


def _local_weight(choice: Choice, terms: Sequence[JointTerm]) -> Node | None:
    """The log weight of one site, if each pass of each term reads one site only."""
    whole: Node = constant(0.0)
    for axes, node, _ in terms:
        entry, *others = reads_of(node, choice)
        own = [at.axis for at in entry.operands if type(at) is Index and at.axis in axes]
        if others or tuple(axis.size for axis in dict.fromkeys(own)) != choice.shape:
            return None
        summed = NodeArray(node, tuple(axis for axis in axes if axis not in own)).total()
        whole += substitution(dict(zip(own, choice.places, strict=True)))(summed)
    return whole


def _suits_a_loop(choice: Choice) -> bool:
    count = choice.count
    return UNROLLED < count <= MOST_LISTED and count * prod(choice.shape) <= LARGEST_TABLE


def _looped(choice: Choice, weight: Node, definitions: list[Step]) -> tuple[Node, NodeArray]:
    """The log of the total weight, and each value's chance, from a table of the weights."""
    options, site = Axis(int(choice.count)), choice.places
    table, top = Buffer(float, (*choice.shape, options.size)), Frozen(float, choice.shape)
    entry, highest = read(table, *site, index(options)), read(top, *site)
    weight = without_nan(replacement({choice.entry: value_at(choice, index(options))})(weight))
    definitions += nested((*choice.plates, options), [Write(table, entry.operands, weight)])
    raising = LoopStep(options, [Write(top, site, apply("max", highest, entry))])
    definitions += nested(choice.plates, [Write(top, site, NEVER), raising])
    chances = NodeArray(apply("exp", entry - highest), (options,))
    return highest + apply("log", chances.total()), chances


def _copies(choice: Choice, weight: Node) -> float:
    """How many nodes it takes to write a weight out for every value."""
    varying = {choice.entry}
    for node in random_nodes([weight]):
        if not varying.isdisjoint(node.operands):
            varying.add(node)
    return len(varying) * choice.count


def _written_out(choice: Choice, weight: Node) -> tuple[Node, NodeArray]:
    values = (value_at(choice, constant(place)) for place in range(int(choice.count)))
    weights = [without_nan(replacement({choice.entry: value})(weight)) for value in values]
    whole = _log_total(weights)
    return whole, vector([apply("exp", each - whole) for each in weights])


def _log_total(weights: Sequence[Node]) -> Node:
    if len(weights) == 2:
        return apply("logaddexp", *weights)
    top = reduce(lambda best, each: select(each > best, each, best), weights)
    return top + apply("log", reduce(Node.__add__, (apply("exp", each - top) for each in weights)))
