"""Which kernels suit a program, by experiment on a few of its runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence, Set
from enum import StrEnum
from statistics import fmean
from typing import Any

from ....stdlib.run_state import Run
from ...runtime.pauses import ADDRESS, DISTRIBUTION, Pause
from .birth_death import CollectionMoves
from .chain import Chain, Execution, Kernel, Schedule, form_of, with_value
from .components import Allocation, find_shared_data
from .conjugate_draws import has_conditionals
from .dirichlet_atoms import AtomMoves, find_dirichlet_processes
from .local_moves import JointWalk, SingleSite, can_walk
from .random_collections import find_collections
from .reseating import Reseat, find_restaurants
from .restaurant_sweeps import RestaurantSweep
from .subtrees import TreeMoves, find_trees
from .summed_labels import SummedLabels

MOST_STEPS = 20
"""The most moves of one kind in a sweep, if each costs a run."""
MOST_TESTED = 30
FEWEST_ITEMS = 4
LARGEST_BLOCK = 30
RARELY = 0.05
SURROGATE_TRIES = 4
SUMMED_SWEEPS = 3


class Structure(StrEnum):
    RESTAURANT_MIXTURE = "a restaurant mixture"
    RESTAURANT = "a restaurant"
    DIRICHLET_PROCESS = "a Dirichlet process"
    FINITE_MIXTURE = "a finite mixture"
    COLLECTION = "a collection of random length"
    COLLECTIONS = "several collections of random length"
    TREE = "a tree"
    CONJUGATE = "conjugate parameters"


def find_collapsible(chain: Chain, examples: Sequence[Execution]) -> set[Any]:
    """The addresses whose choices are conjugate to the evidence just after them, and affect no
    other density. A draw from such a conditional is accepted for certain."""
    verdicts: dict[Any, bool] = {}
    for example in examples:
        chain.current = example
        addresses = (each[0][ADDRESS] for each in example.choices if has_conditionals(each[0][2]))
        for address in [*dict.fromkeys(addresses)][:MOST_TESTED]:
            places = example.places(address)
            for index in dict.fromkeys((places[0], places[-1])):
                if (
                    verdicts.get(address, True)
                    and (exact := _draws_exactly(chain, index)) is not None
                ):
                    verdicts[address] = exact
    return {address for address, exact in verdicts.items() if exact and type(address) is not tuple}


def _draws_exactly(chain: Chain, index: int) -> bool | None:
    """Whether a choice's local conditional is its whole one, or None if nothing weighs it."""
    pause, old, *_ = entry = chain.current.choices[index]
    if pause[DISTRIBUTION].family is None:
        return False
    conditional, queues = chain.conditionals.at(pause), chain.current.queues(index)
    value = conditional.sample(chain.source)
    queues[pause[ADDRESS]][0] = with_value(entry, value)
    proposed = chain.replay(index, queues)
    if not proposed or proposed.drawn or len(proposed.choices) != len(chain.current.choices):
        return False
    error = chain.log_ratio(proposed) + conditional.score(old) - conditional.score(value)
    if not abs(float(error)) < 1e-6:
        return False
    return None if conditional is pause[DISTRIBUTION] else True


def plain_kernels(
    chain: Chain, examples: Sequence[Execution], left: Set[Any] = frozenset()
) -> Schedule:
    """Moves that any program can take, for the choices whose forms are not `left` to others."""
    single = SingleSite(chain, left)
    count = fmean(len(single.places(example)) for example in examples)
    schedule: Schedule = [(single, min(count, MOST_STEPS / 2) if left else min(count + 1, 4))]
    schedule.append((lambda: chain.consider(chain.redraw()), RARELY if left else 0.25))
    if left:
        schedule.append((SingleSite(chain), RARELY))
    counts = [Counter(choice[0][ADDRESS] for choice in example.choices) for example in examples]
    block = [
        entry
        for entry in examples[0].choices
        if type(entry[1]) is float
        and can_walk(entry)
        and form_of(entry[0]) not in left
        and entry[0][ADDRESS] not in chain.collapsed
        and all(each[entry[0][ADDRESS]] == 1 for each in counts)
    ]
    if 1 < len(block) <= LARGEST_BLOCK:
        addresses = {entry[0][ADDRESS] for entry in block}

        def blocks(execution: Execution) -> list[list[int]]:
            return [[at for at, each in enumerate(execution.choices) if each[0][1] in addresses]]

        schedule.append((JointWalk(chain, blocks, block), 2))
    return schedule


class Derivation:
    """The kernels of a program. `observing` begins a run that pauses at evidence too."""

    def __init__(
        self, chain: Chain, examples: Sequence[Execution], observing: Callable[[Run], Pause]
    ) -> None:
        self.chain, self.examples, self.observing = chain, examples, observing
        self.schedule: Schedule = []
        self.structures: set[Structure] = set()
        self.left: set[Any] = set()
        """The forms that a surrogate moves."""
        restaurants = find_restaurants(examples)
        for address in restaurants[:MOST_TESTED]:
            self._add_restaurant(address)
        for address in (processes := find_dirichlet_processes(examples))[:MOST_TESTED]:
            moves = min(len(examples[0].places(address)) + 1, MOST_STEPS)
            self._add(Structure.DIRICHLET_PROCESS, AtomMoves(chain, address).schedule(moves))
        if restaurants or processes or not self._add_finite_mixture():
            if not (self.left or processes) and (collapsible := find_collapsible(chain, examples)):
                chain.collapsed = collapsible
                self.structures.add(Structure.CONJUGATE)
            self.schedule += self._collection_kernels(chain, examples)
            for address, branches in find_trees(examples).items():
                self._add(Structure.TREE, TreeMoves(chain, address, branches).schedule())
        self.schedule += plain_kernels(chain, examples, self.left)

    def _add(self, structure: Structure, kernels: Schedule) -> None:
        self.schedule += kernels
        self.structures.add(structure)

    def _collection_kernels(self, chain: Chain, examples: Sequence[Execution]) -> Schedule:
        kernels: Schedule = []
        for collection in find_collections(chain, examples):
            kernels += CollectionMoves(chain, collection, examples).schedule()
            several = any(len(collection.starts(example)) > 1 for example in examples)
            self.structures.add(Structure.COLLECTIONS if several else Structure.COLLECTION)
        return kernels

    def _is_accepted(self, surrogate: Kernel) -> bool:
        """Whether a surrogate is near enough to the program for its sweeps to be accepted."""
        self.chain.current = self.examples[0]
        return 2 * sum(surrogate() for _ in range(SURROGATE_TRIES)) >= SURROGATE_TRIES

    def _add_restaurant(self, address: Any) -> None:
        allocation = Allocation(address, self.observing, self.chain.run)
        sweep = RestaurantSweep(self.chain, allocation, find_shared_data(allocation, self.examples))
        reseat = Reseat(self.chain, address, self.examples)
        if self._is_accepted(sweep) and len(sweep.forms) > 1:
            self.left |= sweep.forms
            self._add(Structure.RESTAURANT_MIXTURE, [(sweep, 1), (reseat, RARELY)])
        else:
            customers = len(self.examples[0].places(address))
            self._add(Structure.RESTAURANT, [(reseat, min(customers + 1, MOST_STEPS))])

    def _add_finite_mixture(self) -> bool:
        chain, examples = self.chain, self.examples
        finite = (each[0][ADDRESS] for each in examples[0].choices if each[0][DISTRIBUTION].finite)
        for address, count in Counter(finite).most_common(1):
            allocation = Allocation(address, self.observing, chain.run)
            if count < FEWEST_ITEMS or not (data := find_shared_data(allocation, examples)):
                return False
            kernel = SummedLabels(chain, allocation, data)
            summed = [each for each in map(kernel.summed, examples) if each]
            if len(summed) < len(examples):
                return False
            jumps = self._collection_kernels(kernel.inner, summed)
            plain = plain_kernels(kernel.inner, summed)
            moves = jumps + [(move, rate / 2 if jumps else rate) for move, rate in plain]
            kernel.schedule = [(move, rate * SUMMED_SWEEPS) for move, rate in moves]
            if self._is_accepted(kernel):
                self.left = {form_of(each[0]) for example in examples for each in example.choices}
                self._add(Structure.FINITE_MIXTURE, [(kernel, 1)])
                return True
        return False
