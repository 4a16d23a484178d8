"""Summing out the discrete choices for which that is cheap."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from math import prod

from ...graph.evaluation import LARGEST_TABLE
from ...graph.factors import of_kind
from ...graph.nodes import (
    NEVER,
    Axis,
    Node,
    Recurrence,
    Store,
    apply,
    constant,
    index,
    read,
    select,
)
from ...graph.rewrite import (
    NodeArray,
    random_nodes,
    random_reads,
    replacement,
    shifted_counter,
    stores_read,
    substitution,
    vector,
)
from ...graph.statements import Choice, DiscreteLaw
from ...llvm.graph_expressions import UNROLLED
from ...llvm.loop_ir import (
    Buffer,
    DrawStep,
    LoopStep,
    Step,
    When,
    Write,
    flattened,
    nested,
    roots,
    written,
)
from .chain_states import ChainStates, previous_entry, value_at, values_of
from .hidden_chains import HiddenChain, log_total, without_nan
from .log_joint import JointTerm, LogJoint
from .loop_fusion import dependent_steps, live_steps
from .reverse_mode import Frozen

MOST_NODES = 5000
"""A choice is summed out if that makes no more nodes than this."""
MOST_LISTED = 2000
"""Up to so many values are each weighed. A choice with more takes random-walk steps."""


def reads_of(node: Node, choice: Choice) -> list[Node]:
    return [each for each in random_reads([node]) if each.store is choice]


def marginalise(joint: LogJoint) -> tuple[list[Step], list[Choice]]:
    """Variable elimination, last choice first, in place. Gives steps that draw the choices again
    given the rest, and the choices that are left."""
    elimination, draws, left = _Elimination(joint), list[Step](), list[Choice]()
    while elimination.pending:
        choice = elimination.pending[-1]
        steps = elimination.sum_out([choice], [])
        if not steps and choice.plates:
            choices, recurrences = elimination.coupled_with(choice)
            if recurrences or len(choices) > 1:
                steps = elimination.sum_out(choices, recurrences)
        if not steps:
            left.insert(0, elimination.pending.pop())
        draws[:0] = steps
    # The result may read what is worked out from those choices, though the density does not.
    return draws + dependent_steps(joint.definitions, written(draws)), left


class _Elimination:
    def __init__(self, joint: LogJoint) -> None:
        self.joint, self.pending = joint, [*joint.discrete]
        self.discrete = set(joint.discrete)
        self.stores = cache(lambda node: frozenset(stores_read([node])))
        self._find_live()

    def _find_live(self) -> None:
        self.live = set[Store]()
        """The stores that the density needs to have worked out."""
        self.readers: defaultdict[Store, set[Store]] = defaultdict(set)
        """For each store, the live ones that are worked out from it."""
        self._note(live_steps(self.joint.definitions, (term.node for term in self.joint.terms)))

    def _note(self, live: Sequence[Step]) -> None:
        self.live |= written(live)
        for step in flattened(live):
            if not isinstance(step, LoopStep | When):
                for store in stores_read(roots([step])):
                    self.readers[store].add(step.store)

    def coupled_with(self, choice: Choice) -> tuple[list[Choice], list[Recurrence]]:
        """The discrete choices of a plate that one of them interacts with, and what they step."""
        choices = [each for each in self.pending if each.plates == choice.plates]
        scanned = (each.statement for each in of_kind(self.joint.factors, Recurrence))
        moved = written(dependent_steps(self.joint.definitions, {*choices}))
        stepped = [x for x in scanned if x.axes == choice.plates and x in moved and x in self.live]
        candidates: set[Store] = {*choices, *stepped}
        links = [candidates & self.stores(term.node) for term in self.joint.terms]
        links += (candidates & {each, *self.stores(each.step)} for each in stepped)
        group: set[Store] = {choice}
        while more := [link for link in links if link & group and link - group]:
            group.update(*more)
        return [x for x in choices if x in group], [x for x in stepped if x in group]

    def sum_out(self, choices: list[Choice], recurrences: list[Recurrence]) -> Sequence[Step]:
        """Steps that draw some choices again, or none if they cannot be summed out together."""
        joint, group = self.joint, list[Choice | Recurrence]([*choices, *recurrences])
        if any(self.readers[each].difference(recurrences) for each in group):
            return []
        own = [term for term in joint.terms if not self.stores(term.node).isdisjoint(group)]
        weight, defined = _local_weight(group, own), len(joint.definitions)
        if weight is None or not (found := self._summed(choices, recurrences, weight)):
            return []
        joint.terms = [term for term in joint.terms if self.stores(term.node).isdisjoint(group)]
        joint.terms.append(found[0]._replace(rough=any(term.rough for term in own)))
        self.pending = [each for each in self.pending if each not in choices]
        self._note(joint.definitions[defined:])
        if recurrences:
            self._find_live()
        return found[1]

    def _summed(
        self, choices: list[Choice], recurrences: list[Recurrence], weight: Node
    ) -> tuple[JointTerm, Sequence[Step]] | None:
        """The term that is left, and steps that draw the choices again."""
        choice, definitions = choices[0], self.joint.definitions
        steps = {each: self.joint.rewrite(each.step) for each in recurrences}
        weight = replacement({read(x, *x.places): step for x, step in steps.items()})(weight)
        reads = random_reads([weight, *steps.values()])
        others = [x for x in reads if x.store in self.discrete and x.store not in choices]
        own = {x for x in reads if x.store in choices or x.store in steps}
        if earlier := own.difference(each.entry for each in choices):
            group = list[Choice | Recurrence]([*choices, *recurrences])
            if not choice.plates or earlier.difference(map(previous_entry, group)):
                return None
            if not (chain := _as_chain(ChainStates(choices, steps, weight, others))):
                return None
            definitions += chain.definitions
            return JointTerm(choice.plates[:-1], chain.total), chain.redraws()
        if steps or len(choices) > 1:
            return None
        if _suits_a_loop(choice) and not others:
            whole, chances = _looped(choice, weight, definitions)
        elif _copies([choice], weight) <= MOST_NODES:
            whole, chances = _written_out(choice, weight)
        else:
            return None
        return JointTerm(choice.plates, whole), nested(
            choice.plates, discrete_draw(choice, chances)
        )


def _as_chain(chain: ChainStates) -> HiddenChain | None:
    if any(chain.plates[-1] in each.axes for each in chain.others):
        return None
    cheap = _copies(chain.choices, chain.weight) <= MOST_NODES and chain.explore()
    return HiddenChain(chain) if cheap else None


def discrete_draw(choice: Choice, chances: NodeArray) -> list[Step]:
    place = Buffer(int)
    value = value_at(choice, read(place))
    return [DrawStep(place, (), DiscreteLaw(chances)), Write(choice, choice.places, value)]


def _local_weight(group: Sequence[Choice | Recurrence], terms: Sequence[JointTerm]) -> Node | None:
    """The log weight of one pass of a group's plates, if each term has a part for each pass."""
    whole: Node = constant(0.0)
    places, shape = group[0].places, group[0].shape
    for axes, node, _ in terms:
        first = next(each for each in random_reads([node]) if each.store in group)
        own = [axis for axis, _ in map(shifted_counter, first.operands) if axis and axis in axes]
        if isinstance(first.store, Recurrence) and len(own) == len(shape) - 1:
            # A term after the loop belongs to the pass whose state it reads.
            *outer, last = first.operands
            if not last.fixed or last.axes.difference(own):
                return None
            own.append(axis := Axis(shape[-1]))
            moved: dict[Node, Node] = {
                x: read(x.store, *outer, index(axis))
                for x in random_reads([node])
                if x.store in group and x.operands == first.operands
            }
            last = apply("min", apply("max", last, 0), shape[-1] - 1)
            node = select(index(axis).equals(last), replacement(moved)(node), 0.0)
        elif len(own) == len(shape) > 0 and own[-1].size == shape[-1] + 1:
            # A loop over a path that begins with its start has one pass more than the chain.
            longer, own[-1] = own[-1], Axis(shape[-1])
            axes, place = tuple(each for each in axes if each is not longer), index(own[-1])
            start = select(place.equals(0), substitution({longer: 0})(node), 0.0)
            node = start + substitution({longer: place + 1})(node)
        if tuple(axis.size for axis in dict.fromkeys(own)) != shape:
            return None
        summed = NodeArray(node, tuple(axis for axis in axes if axis not in own)).total()
        whole += substitution(dict(zip(own, places, strict=True)))(summed)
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


def _copies(choices: Sequence[Choice], weight: Node) -> float:
    """How many nodes it takes to write a weight out for every value."""
    varying = {each.entry for each in choices}
    for node in random_nodes([weight]):
        if not varying.isdisjoint(node.operands):
            varying.add(node)
    return len(varying) * prod(each.count for each in choices)


def _written_out(choice: Choice, weight: Node) -> tuple[Node, NodeArray]:
    weights = [
        without_nan(replacement({choice.entry: value})(weight)) for value in values_of(choice)
    ]
    whole = log_total(weights)
    return whole, vector([apply("exp", each - whole) for each in weights])
