"""Moves of the draws of a Dirichlet process whose base is continuous (Neal, 2000).

Draws that are equal share an atom. One draw may move to another atom or to a fresh one, and an atom
may take a step with all its draws.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import log
from typing import Any

from ....stdlib.distributions.categorical import Categorical
from ....stdlib.distributions.mixture import Mixture
from ....stdlib.numeric import INF
from ....stdlib.weights import parts
from ...runtime.pauses import ADDRESS, DISTRIBUTION
from .chain import Chain, Entry, Execution, Schedule, with_value
from .local_moves import StepSizes, can_walk


def read_process(draws: Sequence[Entry]) -> tuple[float, Any] | None:
    """The concentration and base, if some choices look like all the draws of one process."""
    if len(draws) < 2 or any(type(draw[1]) is not float for draw in draws):
        return None
    base, *later = (draw[0][DISTRIBUTION] for draw in draws)
    if base.discrete or type(base) is Mixture or not can_walk(draws[0]):
        return None
    for each in later:
        if type(each) is not Mixture or len(each.components) != 2:
            return None
        if type(each.components[0]) is not Categorical or each.components[1] != base:
            return None
    return later[0].index.weights[1], base


def find_dirichlet_processes(examples: Sequence[Execution]) -> list[Any]:
    """The addresses at which such a process is drawn from."""
    found = {
        address: None
        for example in examples
        for address, queue in example.queues().items()
        if read_process([entry for entry in queue if entry])
    }
    return [*found]


class AtomMoves:
    """The kernels for the draws at one address. Each costs a run of the program."""

    def __init__(self, chain: Chain, address: Any) -> None:
        self.chain, self.address = chain, address
        self.steps = StepSizes(chain.source)

    def schedule(self, moves: int) -> Schedule:
        return [(self.reseat, moves), (self.move_atom, moves / 3)]

    def _draws(self, execution: Execution) -> list[Entry]:
        return [each for each in execution.choices if each[0][ADDRESS] == self.address]

    def reseat(self) -> bool:
        draws, source = self._draws(self.chain.current), self.chain.source
        if not (process := read_process(draws)):
            return False
        (alpha, base), values = process, [draw[1] for draw in draws]
        old = values.pop(mover := source.below(len(values)))
        point = source.uniform() * (len(values) + alpha)
        new = values[int(point)] if point < len(values) else base.sample(source)
        back, forth = (
            log(count) if (count := values.count(value)) else log(alpha) + base.score(value)
            for value in (old, new)
        )
        values.insert(mover, new)
        return new != old and self._consider(draws, values, back - forth)

    def move_atom(self) -> bool:
        draws, chain = self._draws(self.chain.current), self.chain
        if not (process := read_process(draws)):
            return False
        values = [draw[1] for draw in draws]
        old = values[chain.source.below(len(values))]
        key = values.count(old).bit_length()
        new, jacobian = self.steps.propose(key, with_value(draws[0], old))
        moved = process[1].score(new) > -INF and self._consider(
            draws, [new if value == old else value for value in values], jacobian
        )
        if chain.adapting:
            self.steps.adapt(key, moved)
        return bool(moved)

    def _consider(self, draws: list[Entry], values: list[float], correction: float) -> bool:
        """The proposals put masses where the process does, so the masses' counts are left out."""
        chain = self.chain
        first = chain.current.places(self.address)[0]
        queues = chain.current.queues(first)
        queues[self.address].clear()
        queues[self.address].extend(map(with_value, draws, values))
        if not (proposed := chain.replay(first, queues, imposed=self.address)):
            return False
        taken = self._draws(proposed)
        if [draw[1] for draw in taken] != values or read_process(taken) != read_process(draws):
            return False
        after, before = (sum(parts(draw[2])[1] for draw in each) for each in (taken, draws))
        return chain.consider(proposed, correction + after - before)
