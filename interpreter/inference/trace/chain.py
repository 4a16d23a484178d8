"""A trace, and Metropolis-Hastings moves on it (Wingate, Stuhlmüller and Goodman, 2011).

A move gives one choice a new value and resumes the run from there. A later choice keeps its value
exactly when its address and its distribution's family match, and is then scored under the new
distribution; any other is drawn afresh. That rule reads the same in both directions, which is what
makes the move reversible. Fresh and dropped choices cancel against the proposal, leaving

    (change in the observed weight) (change in the kept choices' densities) (n + 1) / (n' + 1)

for traces of n and n' choices, where the one is the move that redraws everything.
"""

from __future__ import annotations

from math import exp, log1p
from typing import Any

from ....stdlib.numeric import INF
from ....stdlib.registry import Effect
from ....stdlib.values import Value
from ....stdlib.weights import LogWeight
from ...runtime.pauses import DISTRIBUTION, LOG_WEIGHT, RESULT, Pause
from ...syntax.tree import Site
from .base import Runner

Choice = tuple[Pause, Value, Any]
"""The pause before a choice, its value, and its log density (None until the move is accepted)."""

RESTART = -1
_NEVER = -INF
_LIVE = LOG_WEIGHT + 1


class Chain:
    """The state of a chain. Its runner must pause at samples, and be running."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.choices: list[Choice] = []
        self.end: Pause = (None, None, None, 0.0)
        self.failure: Site | None = None
        """Where the last run of weight zero stopped."""
        self.log_joint: Any = 0.0
        self.temperature = 1.0
        """The power to which the observed weight is raised."""
        hidden = runner.model.effect & (Effect.RANDOM | Effect.EFFECTFUL)
        self._credit = -INF if hidden else 0.0

    @property
    def log_weight(self) -> Any:
        """All that the run observed."""
        return sum([choice[0][LOG_WEIGHT] for choice in self.choices], self.end[LOG_WEIGHT])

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
        leftovers: dict[Any, list[Choice]] | None = None
        if index == RESTART:
            fresh: list[Choice] = []
            gain, joint = 0.0, self.end[3]
            for before, _, score in choices:
                gain -= before[3]
                joint += score
            # A running sum would never lose the rounding error of a very unlikely first run.
            self.log_joint = joint - gain
            pause = runner.start(run)
            index, at, check_at, leftovers = 0, count, 0, {}
        else:
            pause = choices[index][0]
            fresh = [(pause, value, score)]
            pause, gain = pause[0](run, pause, value), 0.0
            at = index + 1
            check_at = at + 1 if self._credit >= 0 else 0
            self._credit += 0.02
        while pause[0]:
            # While the two runs keep in step, the matching old choice is simply the next one.
            before, value, score = choices[at] if at < count else _NO_CHOICE
            if before[1] == pause[1]:
                gain += pause[3] - before[3]
                at += 1
            else:
                if leftovers is None:
                    leftovers, check_at = {}, 0
                    for choice in reversed(choices[at:]):
                        leftovers.setdefault(choice[0][1], []).append(choice)
                        gain -= choice[0][3]
                    at = count
                queue = leftovers.get(pause[1])
                before, value, score = queue.pop() if queue else _NO_CHOICE
                gain += pause[3]
            distribution = pause[2]
            if distribution is not before[2]:
                family, earlier = distribution.family, before[2].family
                if (family is earlier or family == earlier) and family is not None:
                    log_ratio -= score
                    if not (score := distribution.score(value)) > _NEVER:
                        return False
                    log_ratio += score
                else:
                    value, score = distribution.sample(runner.source), None
            fresh.append((pause, value, score))
            if at == check_at:
                if score is not None and self._rejoins(pause, before, count - at):
                    pause = self.end
                    break
                check_at = 2 * at - index if self._credit >= 0 else 0
            pause = pause[0](run, pause, value)
        else:
            if pause[3] == _NEVER:
                self.failure = pause[RESULT]
                return False
            gain += pause[3] - self.end[3]
            while at < count:
                gain -= choices[at][0][3]
                at += 1

        log_ratio += gain if self.temperature == 1.0 else float(gain) * self.temperature
        if growth := index + len(fresh) - at:
            log_ratio -= log1p(growth / (count + 1))
        if log_ratio >= 0.0 or (log_ratio > -40.0 and exp(log_ratio) > runner.source.uniform()):
            self._accept(index, at, fresh, gain)
            self.end = pause
            return True
        return False

    def _accept(self, start: int, stop: int, fresh: list[Choice], gain: LogWeight) -> None:
        for choice in self.choices[start:stop]:
            gain -= choice[2]
        self.choices[start:stop] = fresh
        for pause, value, score in fresh:
            if score is None:
                score = pause[DISTRIBUTION].score(value)
                self.choices[start] = pause, value, score
            gain += score
            start += 1
        self.log_joint += gain

    def _rejoins(self, new: Pause, old: Pause, saving: int) -> bool:
        """Whether the rest of the run must repeat the old one. Looking has to pay for itself."""
        same = new[0] is old[0] and _same(new[_LIVE:], old[_LIVE:], 6)
        self._credit = min(self._credit + saving, 100) if same else self._credit - 1
        return same


class _Nothing:
    family = None


_NO_CHOICE: Choice = ((None, _Nothing, _Nothing), object(), None)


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
