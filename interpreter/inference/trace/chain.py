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

from ....stdlib.distributions.base import SCALARS
from ....stdlib.numeric import INF
from ....stdlib.registry import Effect
from ....stdlib.values import Value
from ...runtime.pauses import DRAW, LOG_WEIGHT, RESULT, Pause
from ...syntax.tree import Site
from .base import Runner

Choice = tuple[Pause, Value, Any]
"""The pause before a choice, its value, and its log density."""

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
        while not self.move(RESTART, log_ratio=INF):
            self.runner.search.failed(self.failure)
        self.runner.search.found = True

    def move(
        self, index: int, value: Value = DRAW, score: Any = None, log_ratio: Any = 0.0
    ) -> bool:
        """Propose a value for a choice, or a whole new run, and say whether it was accepted.

        By default the value is drawn from the choice's distribution. Any other comes with its log
        density, `score`, and the choice's own part of the acceptance ratio.
        """
        run, choices = self.runner.run, self.choices
        count, check_at = len(choices), 0
        fresh: list[Choice] = []
        run.choices = fresh
        if index == RESTART:
            gain, joint = 0.0, self.end[3]
            for before, _, score in choices:
                gain -= before[3]
                joint += score
            # A running sum would never lose the rounding error of a very unlikely first run.
            self.log_joint = joint - gain
            pause, index, at = self.runner.start(run), 0, count
        else:
            pause, old, _ = choices[index]
            if value is not DRAW:
                fresh.append((pause, value, score))
            elif pause[2].discrete:
                if (value := pause[2].sample(run.random)) is old:
                    return False
                fresh.append((pause, value, None))
            pause, gain, at = pause[0](run, pause, value), 0.0, index + 1
            if count > at + 2:
                self._credit += 0.02
                check_at = at + 1 if self._credit >= 0.0 else 0
        leftovers: dict[Any, list[Choice]] | None = None
        while resume := pause[0]:
            # While the two runs keep in step, the matching old choice is simply the next one.
            if at < count and (before := (kept := choices[at])[0])[1] == pause[1]:
                gain += pause[3] - before[3]
                at += 1
            else:
                gain += pause[3]
                if at < count:
                    leftovers = {}
                    for kept in reversed(choices[at:]):
                        leftovers.setdefault(kept[0][1], []).append(kept)
                        gain -= kept[0][3]
                    at, check_at = count, 0
                if not (leftovers and (queue := leftovers.get(pause[1]))):
                    pause = resume(run, pause, DRAW)
                    continue
                before = (kept := queue.pop())[0]
            _, value, score = kept
            if (distribution := pause[2]) is not (earlier := before[2]):
                family = distribution.family
                if family is None or (family is not earlier.family and family != earlier.family):
                    pause = resume(run, pause, DRAW)
                    continue
                if family not in SCALARS or distribution.parameters != earlier.parameters:
                    log_ratio -= score
                    if not (score := distribution.score(value)) > _NEVER:
                        return False
                    log_ratio += score
            fresh.append((pause, value, score))
            if at == check_at:
                if self._rejoins(pause, before, count - at):
                    pause = self.end
                    break
                check_at = 2 * at - index if self._credit >= 0.0 else 0
            pause = resume(run, pause, value)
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
        if not (
            log_ratio >= 0.0 or (log_ratio > -40.0 and exp(log_ratio) > next(run.random.uniforms))
        ):
            return False
        if fresh and (first := fresh[0])[2] is None:
            fresh[0] = first[0], first[1], first[0][2].score(first[1])
        for kept in choices[index:at]:
            gain -= kept[2]
        for kept in fresh:
            gain += kept[2]
        choices[index:at] = fresh
        self.end = pause
        self.log_joint += gain
        return True

    def _rejoins(self, new: Pause, old: Pause, saving: int) -> bool:
        """Whether the rest of the run must repeat the old one. Looking has to pay for itself."""
        same = new[0] is old[0] and _same(new[_LIVE:], old[_LIVE:], 6)
        self._credit = min(self._credit + saving, 100) if same else self._credit - 1
        return same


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
