"""A chain's present run, and runs made again from edited choices. Kernels need no more of a trace.

A kernel takes the later choices as one queue for each address, edits the queues, and replays them.
A choice keeps the next value in its address's queue if the families match, and is otherwise drawn
afresh. Fresh and dropped choices cancel against the proposal, as in `traces/trace.py`.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from math import log
from operator import itemgetter
from typing import Any, NamedTuple

from ....stdlib.numeric import INF
from ....stdlib.run_state import Run
from ....stdlib.values import Value
from ...runtime.pauses import ADDRESS, LOG_WEIGHT, RESULT, Pause
from ...syntax.core_tree import Site
from ..traces.trace import RESTART
from .conjugate_draws import Conditionals

Entry = tuple[Pause, Value, Any, Any]
"""The pause before a choice, its value, its log density, and the log weight that goes with it."""
Queues = defaultdict[Any, deque[Entry | None]]
"""For each address, the entries to replay. None asks for a fresh draw."""

_SCORE, _WEIGHT = itemgetter(2), itemgetter(3)


class Execution(NamedTuple):
    """One finished run."""

    choices: list[Entry]
    end: Pause
    log_weight: Any
    """All that it observed. A collapsed choice adds its prior density over its proposal's."""
    rescoring: Any = 0.0
    """The change in the log densities of the values that it kept."""
    drawn: int = 0
    """How many of its choices were drawn afresh."""

    @property
    def log_joint(self) -> Any:
        observed = sum([choice[0][LOG_WEIGHT] for choice in self.choices], self.end[LOG_WEIGHT])
        return sum(map(_SCORE, self.choices), observed)

    def places(self, address: Any) -> list[int]:
        """The indexes of the choices at an address."""
        return [at for at, choice in enumerate(self.choices) if choice[0][1] == address]

    def queues(self, index: int = 0) -> Queues:
        """The choices from an index on."""
        queues: Queues = defaultdict(deque)
        for choice in self.choices[index:]:
            queues[choice[0][1]].append(choice)
        return queues


def with_value(entry: Entry, value: Value) -> Entry:
    """An entry that replays as another value. Its old density enters the acceptance ratio."""
    return entry[0], value, entry[2], 0.0


def form_of(pause: Pause) -> Any:
    """A choice's address, less the arguments of the `mem` call around it."""
    address = pause[ADDRESS]
    return address[0] if type(address) is tuple else address


class Chain:
    """The state that kernels move. `start` begins a run that pauses at its choices."""

    def __init__(self, start: Callable[[Run], Pause], run: Run) -> None:
        self.start, self.run, self.source = start, run, run.random
        self.current = Execution([], (), -INF)
        self.failure: Site | None = None
        """Where the last run of weight zero stopped."""
        self.collapsed: set[Any] = set()
        """The addresses whose values are never kept, but drawn from their conditionals."""
        self.conditionals = Conditionals(run)
        self.adapting = False
        self.replays = 0
        self.work = 0.0
        """About how many whole runs of the program have been made."""

    def replay(
        self,
        index: int,
        queues: Queues,
        renews: Callable[[Pause], bool] | None = None,
        imposed: Any = None,
    ) -> Execution | None:
        """Run again from the choice at an index, or from `RESTART`. None if the run has no weight.

        A choice for which `renews` holds is drawn afresh, and leaves the queues alone. At the
        `imposed` address values are kept whatever the family, and are left out of `rescoring`.
        """
        run, source, collapsed = self.run, self.source, self.collapsed
        if index == RESTART:
            choices, pause = [], self.start(run)
        else:
            choices, pause = self.current.choices[:index], self.current.choices[index][0]
        rescoring, drawn = 0.0, 0
        self.work += 1
        # A pause is (resume, address, distribution, log weight). Naming its places would cost time.
        while pause[0]:
            distribution, weight = pause[2], pause[3]
            fresh = renews and renews(pause)
            if collapsed and pause[1] in collapsed:
                proposal = self.conditionals.at(pause)
                value = proposal.sample(source)
                score = distribution.score(value)
                weight += score - proposal.score(value)
            elif imposed and pause[1] == imposed:
                if not (queues[imposed] and (kept := queues[imposed].popleft())):
                    return None
                if (
                    distribution.discrete
                    or not (score := distribution.score(value := kept[1])) > -INF
                ):
                    return None
            elif (
                not fresh
                and (queue := queues.get(pause[1]))
                and (kept := queue.popleft())
                and (family := distribution.family) is not None
                and family == kept[0][2].family
            ):
                value = kept[1]
                if not (score := distribution.score(value)) > -INF:
                    return None
                rescoring += score - kept[2]
            else:
                value = distribution.sample(source)
                score = distribution.score(value)
                drawn += 1
            choices.append((pause, value, score, weight))
            pause = pause[0](run, pause, value)
        return self._finish(choices, pause, rescoring, drawn)

    def redraw(self) -> Execution | None:
        """A run from the prior."""
        return self.replay(RESTART, defaultdict(deque))

    def follow(self, index: int, script: Iterable[Sequence[Any]]) -> Execution | None:
        """Run again from an index with these entries' values in order, whatever their addresses.
        None unless the run takes just those, from the same families."""
        run, choices = self.run, self.current.choices[:index]
        pause = self.current.choices[index][0]
        self.work += 1
        for entry in script:
            if not pause[0] or pause[2].family != entry[0][2].family:
                return None
            if not (score := pause[2].score(value := entry[1])) > -INF:
                return None
            choices.append((pause, value, score, pause[3]))
            pause = pause[0](run, pause, value)
        return None if pause[0] else self._finish(choices, pause, 0.0, 0)

    def _finish(
        self, choices: list[Entry], end: Pause, rescoring: Any, drawn: int
    ) -> Execution | None:
        self.replays += 1
        if end[LOG_WEIGHT] == -INF:
            self.failure = end[RESULT]
            return None
        return Execution(choices, end, sum(map(_WEIGHT, choices), end[3]), rescoring, drawn)

    def log_ratio(self, proposed: Execution) -> Any:
        """The part of a move's log acceptance ratio that is the same for every kernel."""
        return proposed.log_weight - self.current.log_weight + proposed.rescoring

    def accepts(self, log_ratio: Any) -> bool:
        return bool(log_ratio >= 0.0 or log_ratio > log(self.source.uniform()))

    def consider(self, proposed: Execution | None, correction: Any = 0.0) -> bool:
        """Accept or reject a replayed run. `correction` is the log of the chance of proposing the
        way back, over that of proposing this."""
        if proposed and self.accepts(self.log_ratio(proposed) + correction):
            self.current = proposed
            return True
        return False


Kernel = Callable[[], bool]
"""A reversible move of a chain, which says whether it was accepted."""
Schedule = list[tuple[Kernel, float]]
"""Kernels, each with the mean number of times that it is tried in a sweep."""


def run_sweep(chain: Chain, schedule: Schedule) -> bool:
    """Try some kernels in a random order, which makes the whole reversible too."""
    uniform = chain.source.uniform
    kernels = [kernel for kernel, rate in schedule for _ in range(int(rate + uniform()))]
    kernels.sort(key=lambda _: uniform())
    return sum(kernel() for kernel in kernels) > 0
