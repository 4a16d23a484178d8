"""Summing out the discrete choices for which that is cheap."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import prod

from ...graph.evaluation import LARGEST_TABLE
from ...graph.nodes import NEVER, Axis, Index, Node, Read, apply, constant, index, read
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
from .hidden_chains import HiddenChain, log_total, previous_state, value_at, values_of, without_nan
from .log_joint import JointTerm, LogJoint
from .loop_fusion import live_steps
from .reverse_mode import Frozen

MOST_NODES = 5000
"""A choice is summed out if that makes no more nodes than this."""
MOST_LISTED = 2000
"""Up to so many values are each weighed. A choice with more takes random-walk steps."""
MOST_MOVES = 128
"""A chain of states is summed out if a step has no more pairs of states to weigh."""


def reads_of(node: Node, choice: Choice) -> list[Node]:
    return [each for each in random_reads([node]) if each.store is choice]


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
        if weight is None or not (found := _summed(choice, weight, discrete, joint.definitions)):
            left.append(choice)
            continue
        joint.terms = [term for term in joint.terms if choice not in stores(term.node)]
        joint.terms.append(found[0]._replace(rough=any(term.rough for term in own)))
        draws[:0] = found[1]
    return draws, left[::-1]


def _summed(
    choice: Choice, weight: Node, discrete: set[Choice], definitions: list[Step]
) -> tuple[JointTerm, Sequence[Step]] | None:
    """The term that is left, and steps that draw the choice again."""
    others = [x for x in random_reads([weight]) if x.store in discrete and x.store is not choice]
    if choice.plates and previous_state(choice) in reads_of(weight, choice):
        if not (chain := _as_chain(choice, weight, others)):
            return None
        definitions += chain.definitions
        return JointTerm(choice.plates[:-1], chain.total), chain.redraws(discrete_draw)
    if _suits_a_loop(choice) and not others:
        whole, chances = _looped(choice, weight, definitions)
    elif _copies(choice, weight) <= MOST_NODES:
        whole, chances = _written_out(choice, weight)
    else:
        return None
    return JointTerm(choice.plates, whole), nested(choice.plates, discrete_draw(choice, chances))


def _as_chain(choice: Choice, weight: Node, others: list[Read]) -> HiddenChain | None:
    if len(others) > 1 or any(choice.plates[-1] in each.axes for each in others):
        return None
    moves = choice.count**2 * prod(each.store.count for each in others)
    cheap = choice.count > 1 and moves <= MOST_MOVES and _copies(choice, weight) <= MOST_NODES
    return HiddenChain(choice, weight, *others) if cheap else None


def discrete_draw(choice: Choice, chances: NodeArray) -> list[Step]:
    place = Buffer(int)
    value = value_at(choice, read(place))
    return [DrawStep(place, (), DiscreteLaw(chances)), Write(choice, choice.places, value)]


def _local_weight(choice: Choice, terms: Sequence[JointTerm]) -> Node | None:
    """The log weight of one site, if each pass of each term reads one site only, or else that and
    the site before."""
    whole: Node = constant(0.0)
    for axes, node, _ in terms:
        entries = reads_of(node, choice)
        if axes[: len(choice.plates)] == choice.plates != () and previous_state(choice) in entries:
            entries = [choice.entry, *set(entries) - {choice.entry, previous_state(choice)}]
        entry, *others = entries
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
    weights = [
        without_nan(replacement({choice.entry: value})(weight)) for value in values_of(choice)
    ]
    whole = log_total(weights)
    return whole, vector([apply("exp", each - whole) for each in weights])
