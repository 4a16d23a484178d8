"""Collections of random length: finding them in a program's runs, and changing their lengths.

The length is a choice, or is spelt out by a flag for each item that says whether to go on. An item
is a stretch of the queue of each address that grows with the length.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import log
from typing import Any, NamedTuple

from ....stdlib.values import Value
from ...runtime.pauses import ADDRESS, DISTRIBUTION
from .chain import Chain, Entry, Execution, Queues, with_value

MOST_CONTROLS = 30
"""How many addresses are tried as the length of a collection."""


class RandomCollection(NamedTuple):
    control: Any
    """The address of the length, or of the flags."""
    go_on: Value
    """The flag's value that asks for another item, or None if the length is a choice."""
    widths: dict[Any, int]
    """How many choices an item has at each address."""

    def starts(self, execution: Execution) -> list[int]:
        """Where each collection of this kind begins. All the flags count as one collection."""
        if self.go_on is None:
            return execution.places(self.control)
        for at, choice in enumerate(execution.choices):
            if choice[0][1] == self.control or choice[0][1] in self.widths:
                return [at]
        return []

    def members(self, execution: Execution, start: int) -> dict[Any, list[int]]:
        """For each address, the indexes of the items' choices in the collection at a start."""
        members: dict[Any, list[int]] = {address: [] for address in self.widths}
        choices, counted = execution.choices, self.go_on is None
        for at in range(start + counted, len(choices)):
            if (address := choices[at][0][1]) in members:
                members[address].append(at)
            elif counted and address == self.control:
                break
        return members

    def lengths(self, members: dict[Any, list[int]]) -> list[int]:
        return [len(members[address]) // width for address, width in self.widths.items()]

    def item(self, members: dict[Any, list[int]], places: Sequence[int]) -> list[int]:
        """The indexes of the choices of the item that is at a place in each address's queue."""
        return [
            at
            for (address, width), place in zip(self.widths.items(), places, strict=True)
            for at in members[address][place * width : (place + 1) * width]
        ]

    def items_of(self, members: dict[Any, list[int]]) -> list[list[int]]:
        """The indexes of each item's choices."""
        columns = [
            members[address][offset::width]
            for address, width in self.widths.items()
            for offset in range(width)
        ]
        return [*map(list, zip(*columns, strict=False))]

    def items(self, execution: Execution) -> list[list[int]]:
        members = (self.members(execution, start) for start in self.starts(execution))
        return [item for each in members for item in self.items_of(each)]

    def resize(self, queues: Queues, growth: int) -> float | None:
        """Edit the length by one. Gives the log density that the replay will not count, or None if
        the length cannot change so."""
        if not (queue := queues[self.control]) or (first := queue[0]) is None:
            return None
        if self.go_on is None:
            if type(first[1]) is not int or first[0][DISTRIBUTION].family is None:
                return None
            queue[0] = with_value(first, first[1] + growth)
        elif growth > 0:
            queue.appendleft((first[0], self.go_on, 0.0, 0.0))
        elif first[1] is self.go_on:
            queue.popleft()
            return -float(first[2])
        else:
            return None
        return 0.0


def find_collections(chain: Chain, examples: Sequence[Execution]) -> list[RandomCollection]:
    """The choices that add the same other choices whenever they ask for one more."""
    controls: dict[tuple[Any, Value], None] = {}
    for example in examples:
        for address, queue in example.queues().items():
            values = [entry[1] for entry in queue if entry]
            if type(last := values[-1]) is int and len(values) <= MOST_CONTROLS:
                controls[address, None] = None
            if type(last) in (bool, int) and last in (0, 1) and values.count(last) == 1:
                controls[address, type(last)(not last)] = None
    found = []
    for control, go_on in [*controls][:MOST_CONTROLS]:
        tried = (_growth(chain, each, RandomCollection(control, go_on, {})) for each in examples)
        growths = [growth for growth in tried if growth is not None]
        widths = {
            address: width
            for address, width in (growths[0].items() if len(growths) > 1 else ())
            if width > 0
            and address not in chain.collapsed
            and all(growth[address] == width for growth in growths)
        }
        if widths.pop(control, 0) == (go_on is not None) and widths:
            found.append(RandomCollection(control, go_on, widths))
    return found


def _growth(chain: Chain, example: Execution, collection: RandomCollection) -> Counter[Any] | None:
    """How many more choices each address has when a collection is one longer."""
    chain.current = example
    for start in collection.starts(example)[:1]:
        queues = example.queues(start)
        if collection.resize(queues, 1) is not None and (longer := chain.replay(start, queues)):
            growth = Counter(choice[0][ADDRESS] for choice in longer.choices)
            growth.subtract(choice[0][ADDRESS] for choice in example.choices)
            return growth
    return None


class Resizing:
    """A proposal to add or remove an item of one of the present run's collections. A birth picks
    one of n + 1 gaps and a death one of n + 1 items, so those chances cancel."""

    def __init__(self, chain: Chain, collection: RandomCollection, starts: list[int]) -> None:
        self.chain, self.collection, self.count = chain, collection, len(starts)
        below = chain.source.below
        self.start, self.growth = starts[below(len(starts))], 2 * below(2) - 1
        self.members = collection.members(chain.current, self.start)
        self.lengths = collection.lengths(self.members)
        # Queues of unequal lengths, such as cuts and the levels between them, need not be in step.
        picked = {length: below(length + (self.growth > 0)) for length in self.lengths}
        self.places = [picked[length] for length in self.lengths]

    def replay(
        self, newborn: Sequence[Entry] = (), edited: Execution | None = None
    ) -> tuple[Execution, list[Entry], float] | None:
        """The new run, the item that it gains or loses, and the correction to its ratio if that
        item is proposed from its prior. `edited` is the present run with other values."""
        chain, collection, growth, start = self.chain, self.collection, self.growth, self.start
        queues, entries = (edited or chain.current).queues(start), iter(newborn)
        if min(self.lengths) + growth < 0:
            return None
        if (correction := collection.resize(queues, growth)) is None:
            return None
        for (address, width), place in zip(collection.widths.items(), self.places, strict=True):
            for offset in range(width):
                if growth > 0:
                    queues[address].insert(place * width + offset, next(entries, None))
                else:
                    del queues[address][place * width]
        if not (proposed := chain.replay(start, queues)):
            return None
        after = collection.members(proposed, start)
        if collection.lengths(after) != [length + growth for length in self.lengths]:
            return None
        if collection.go_on is not None and not self._flags_fit(proposed):
            return None
        larger, within = (proposed, after) if growth > 0 else (chain.current, self.members)
        item = [larger.choices[at] for at in collection.item(within, self.places)]
        for given, taken in zip(newborn, item, strict=False):
            if given[1] is not taken[1]:
                return None
            correction -= taken[2] - given[2]
        return proposed, item, correction + log(self.count / len(collection.starts(proposed)))

    def _flags_fit(self, proposed: Execution) -> bool:
        """Whether a run took just the flags that it was given."""
        control = self.collection.control
        shorter, longer = (
            [choice[1] for choice in each.choices if choice[0][1] == control]
            for each in (self.chain.current, proposed)[:: self.growth]
        )
        return bool(shorter) and longer == [self.collection.go_on, *shorter]
