"""A trace, and Metropolis-Hastings moves on it (Wingate, Stuhlmüller and Goodman, 2011).

A move gives one choice a new value and resumes the run from there. A later choice keeps its value
exactly when its address and its distribution's family match, and is then scored under the new
distribution; any other is drawn afresh. That rule reads the same in both directions, which is what
makes the move reversible. Fresh and dropped choices cancel against the proposal, leaving

    (change in the observed weight) (change in the kept choices' densities) (n + 1) / (n' + 1)

for traces of n and n' choices, where the one is the move that redraws everything.
"""

from __future__ import annotations

from math import log
from typing import Any

from ....stdlib.numeric import INF
from ....stdlib.registry import Effect
from ....stdlib.values import Value
from ....stdlib.weights import LogWeight
from ...runtime.pauses import ADDRESS, DISTRIBUTION, LOG_WEIGHT, RESULT, Pause
from ...syntax.tree import Site
from .base import Runner

Choice = tuple[Pause, Value, Any]
"""The pause before a choice, its value, and its log density (None until the move is accepted)."""

RESTART = -1
_LIVE = LOG_WEIGHT + 1


class Chain:
    """The state of a chain. Its runner must pause at samples, and be running."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.choices: list[Choice] = []
        self.weights: list[Any] = []
        """What the run observed before each choice, and after the last."""
        self.end: Pause = ()
        self.failure: Site | None = None
        """Where the last run of weight zero stopped."""
        self.log_joint: Any = 0.0
        self.temperature = 1.0
        """The power to which the observed weight is raised."""
        hidden = runner.model.effect & (Effect.RANDOM | Effect.EFFECTFUL)
        self._credit = -INF if hidden else 0.0

    def begin(self) -> None:
        """Find a first run that has any weight."""
        while not self.move(RESTART, None, None, INF):
            self.runner.search.failed(self.failure)
        self.runner.search.found = True

    def move(self, index: int, value: Value, score: Any, log_ratio: Any) -> bool:
        """Propose a value for a choice, or a whole new run, and say whether it was accepted.

        `log_ratio` is the choice's own part of the acceptance ratio: zero for a draw from its
        distribution. `score` is the value's log density, or None.
        """
        runner, choices = self.runner, self.choices
        run, count = runner.run, len(choices)
        if index == RESTART:
            fresh: list[Choice] = []
            pause = runner.start(run)
            at = count
        else:
            pause = choices[index][0]
            fresh = [(pause, value, score)]
            pause = pause[0](run, pause, value)
            at = index + 1
        weights = [pause[3]]
        leftovers: dict[Any, list[Choice]] | None = None
        stop, check_at = count, at + 1 if self._credit >= 0 else 0
        while pause[0]:
            # While the two runs keep in step, the matching old choice is simply the next one.
            if at < count and (old := choices[at])[0][1] == pause[1]:
                at += 1
            else:
                if leftovers is None:
                    leftovers, at, check_at = _by_address(choices[at:]), count, 0
                old = queue.pop() if (queue := leftovers.get(pause[1])) else _NO_CHOICE
            distribution, before = pause[2], old[0][2]
            if distribution is before and distribution.family is not None:
                value = old[1]
                fresh.append((pause, value, old[2]))
            elif distribution.family == before.family is not None:
                value = old[1]
                score = distribution.score(value)
                if not score > -INF:
                    return False
                log_ratio += score - old[2]
                fresh.append((pause, value, score))
            else:
                value = distribution.sample(runner.source)
                fresh.append((pause, value, None))
            if at == check_at:
                if value is old[1] and self._rejoins(pause, old[0], count - at):
                    stop, pause = at, self.end
                    break
                check_at = 2 * at - index if self._credit >= 0 else 0
            pause = pause[0](run, pause, value)
            weights.append(pause[3])
        if pause[3] == -INF:
            self.failure = pause[RESULT]
            return False

        observed = slice(index + 1, stop if pause is self.end else None)
        gain = sum(weights) - sum(self.weights[observed])
        log_ratio += gain if self.temperature == 1 else float(gain) * self.temperature
        replaced = slice(max(index, 0), stop)
        if (growth := len(fresh) - stop + replaced.start) != 0:
            log_ratio -= log(1 + growth / (count + 1))
        self._credit += 0.02
        if not (log_ratio >= 0 or log_ratio > log(runner.source.uniform())):
            return False
        self._accept(replaced, fresh, gain)
        self.weights[observed] = weights
        self.end = pause
        return True

    def _accept(self, replaced: slice, fresh: list[Choice], gain: LogWeight) -> None:
        for position, (pause, value, score) in enumerate(fresh):
            if score is None:
                score = pause[DISTRIBUTION].score(value)
                fresh[position] = pause, value, score
            gain += score
        for choice in self.choices[replaced]:
            gain -= choice[2]
        self.choices[replaced] = fresh
        self.log_joint += gain

    def _rejoins(self, new: Pause, old: Pause, saving: int) -> bool:
        """Whether the rest of the run must repeat the old one. Looking has to pay for itself."""
        same = new[0] is old[0] and _same(new[_LIVE:], old[_LIVE:], 6)
        self._credit = min(self._credit + saving, 100) if same else self._credit - 1
        return same


class _Nothing:
    family = None


_NO_CHOICE: Choice = ((None, None, _Nothing), object(), None)


def _by_address(choices: list[Choice]) -> dict[Any, list[Choice]]:
    """Each address's choices, the earliest last."""
    queues: dict[Any, list[Choice]] = {}
    for choice in reversed(choices):
        queues.setdefault(choice[0][ADDRESS], []).append(choice)
    return queues


def _same(new: tuple[Any, ...], old: tuple[Any, ...], depth: int) -> bool:
    """Whether two frames surely hold the same values, judged cheaply."""
    if len(new) != len(old):
        return False
    for one, other in zip(new, old, strict=True):
        if one is not other:
            kind = type(one)
            if kind is not type(other):
                return False
            if kind is tuple:
                if not (depth and _same(one, other, depth - 1)):
                    return False
            elif not ((kind is float or kind is int) and one == other):
                return False
    return True
