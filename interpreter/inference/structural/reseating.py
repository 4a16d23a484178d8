"""Reseating one customer of a Chinese restaurant with the others held, in any program (Neal, 2000).

Tables are numbered by their first customers, so a move may renumber others. What `mem` holds for a
table goes with it to its new number.
"""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from math import log
from typing import Any

from ....stdlib.errors import LambethError
from ....stdlib.random_processes import Restaurant
from ...runtime.error_positions import located
from ...runtime.pauses import ADDRESS, DISTRIBUTION, site_of
from .chain import Chain, Execution, Queues, with_value

_MARK = 1_000_003
"""Added to table numbers, so that they can be told from other arguments of `mem`."""


def find_restaurants(examples: Sequence[Execution]) -> list[Any]:
    """The addresses at which several customers are seated."""
    found: dict[Any, None] = {}
    for example in examples:
        seated = (each[0] for each in example.choices if type(each[0][DISTRIBUTION]) is Restaurant)
        counts = Counter(pause[ADDRESS] for pause in seated)
        found |= {address: None for address, count in counts.items() if count > 1}
    return [*found]


def find_table_arguments(chain: Chain, address: Any, example: Execution) -> set[tuple[Any, int]]:
    """Each form under `mem`, with the place of an argument that is a table's number."""
    found: set[tuple[Any, int]] = set()
    if not (places := example.places(address)):
        return found
    pause = example.choices[places[0]][0]
    # A program that uses the numbers as indexes fails here, and has no such arguments.
    with suppress(LambethError), located(site_of(pause).position):
        for _, value, *_ in example.choices[places[0] :]:
            if not pause[0]:
                break
            if type(pause[ADDRESS]) is tuple:
                form, arguments = pause[ADDRESS]
                marked = (type(each) is int and each >= _MARK for each in arguments)
                found.update((form, place) for place, mark in enumerate(marked) if mark)
            pause = pause[0](
                chain.run, pause, value + _MARK if pause[ADDRESS] == address else value
            )
    return found


class Reseat:
    """The kernel for the customers at one address. It costs a run of the program."""

    def __init__(self, chain: Chain, address: Any, examples: Sequence[Execution]) -> None:
        self.chain, self.address = chain, address
        self.arguments = {
            each
            for example in examples[:3]
            for each in find_table_arguments(chain, address, example)
        }

    def __call__(self) -> bool:
        chain, source, current = self.chain, self.chain.source, self.chain.current
        places = current.places(self.address)
        customers = [current.choices[at] for at in places]
        labels = [customer[1] for customer in customers]
        if len(labels) < 2 or not _is_seating(customers):
            return False
        alpha = customers[0][0][DISTRIBUTION].alpha
        mover = source.below(len(labels))
        others = labels[:mover] + labels[mover + 1 :]
        old, point = labels[mover], source.uniform() * (len(others) + alpha)
        new = others[int(point)] if point < len(others) else -1
        if new == old or (new == -1 and old not in others):
            return False
        correction = log((others.count(old) or alpha) / (others.count(new) or alpha))
        labels[mover] = new
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        queues: Queues = defaultdict(deque)
        for address, queue in current.queues(places[0]).items():
            queues[self._renumbered(address, numbers)] = queue
        wanted = [numbers[label] for label in labels]
        queues[self.address] = deque(map(with_value, customers, wanted))
        if not (proposed := chain.replay(places[0], queues)):
            return False
        seated = [proposed.choices[at] for at in proposed.places(self.address)]
        fits = [customer[1] for customer in seated] == wanted and _is_seating(seated)
        return fits and chain.consider(proposed, correction)

    def _renumbered(self, address: Any, numbers: dict[int, int]) -> Any:
        """An address under the tables' new numbers. That of a table now gone matches none."""
        if type(address) is not tuple:
            return address
        form, arguments = address
        return form, tuple(
            numbers.get(each, _MARK) if (form, place) in self.arguments else each
            for place, each in enumerate(arguments)
        )


def _is_seating(customers: Sequence[Any]) -> bool:
    """Whether choices are from restaurants, and number their tables in order from 0."""
    if any(type(customer[0][DISTRIBUTION]) is not Restaurant for customer in customers):
        return False
    tables = [*dict.fromkeys(customer[1] for customer in customers)]
    return tables == [*range(len(tables))]
