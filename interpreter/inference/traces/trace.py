"""A trace, and Metropolis-Hastings moves on it (Wingate, Stuhlmüller and Goodman, 2011).

A move gives one choice a new value and resumes the run from there. A later choice keeps its value
exactly when its address and its distribution's family match, and is then scored under the new
distribution; any other is drawn afresh. That rule reads the same in both directions, which is what
makes the move reversible. Fresh and dropped choices cancel against the proposal, leaving

    (change in the observed weight) (change in the kept choices' densities) (n + 1) / (n' + 1)

for traces of n and n' choices, where the one is the move that redraws everything.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import log, log1p
from typing import Any

from ....stdlib.distributions.base import SCALARS
from ....stdlib.numeric import INF
from ....stdlib.values import MISSING, Value
from ....stdlib.weights import parts, weight
from ...runtime.pauses import ADDRESS, DISTRIBUTION, LOG_WEIGHT, RESULT, RESUME, Pause
from ...syntax.core_tree import Site
from .runner import Runner

Choice = tuple[Pause, Value, Any]
"""The pause before a choice, its value, and its log density."""

RESTART = -1
_LIVE = LOG_WEIGHT + 1


class Trace:
    """The present run of a chain. Its runner must pause at samples, and be running."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.choices: list[Choice] = []
        self.end: Pause = (None, None, None, 0.0)
        self.failure: Site | None = None
        """Where the last run of weight zero stopped."""
        self.log_joint: Any = 0.0
        self.temperature = 1.0
        """The power to which the observed weight is raised."""
        self._credit = 0.0 if runner.is_repeatable else -INF
        self.fresh: list[Choice] = []
        """The choices of the last `update`, as far as it got."""
        self._proposal: tuple[int, int, Any, Pause] | None = None

    @property
    def log_weight(self) -> Any:
        return log_likelihood(self.choices, self.end)

    def move(
        self, index: int, value: Value = MISSING, score: Any = None, log_ratio: Any = 0.0
    ) -> bool:
        """One MH step: propose an `update`, and return whether it was accepted.

        By default the value is drawn from the choice's distribution. A given value comes with the
        choice's own part of the acceptance ratio, `log_ratio`.
        """
        source = self.runner.source
        if value is MISSING and index != RESTART:
            pause, old, _ = self.choices[index]
            if (value := pause[DISTRIBUTION].sample(source)) is old:
                return False
        if (log_weight := self.update(index, value, score)) is None:
            return False
        log_ratio += log_weight
        if log_ratio >= 0.0 or log_ratio > log(next(source.uniforms)):
            self.accept()
            return True
        return False

    def update(self, index: int, value: Value = None, score: Any = None) -> Any:
        """Run again with a new value for one choice, or from the start with all choices new.

        The value may come with its log density, `score`. Returns the log of the ratio above, or
        None if the new run has no weight. The trace is unchanged until `accept` is called, and
        until then a drawn choice has no score.
        """
        run, choices = self.runner.run, self.choices
        fresh: list[Choice] = []
        stop = count = len(choices)
        gain: Any = 0.0
        log_ratio, check_at, leftovers, self.fresh = gain, 0, None, fresh
        if index == RESTART:
            gain = -sum([choice[0][LOG_WEIGHT] for choice in choices])
            pause, index, at = self.runner.start(run), 0, count
        else:
            fresh.append((pause := choices[index][0], value, score))
            pause, at = pause[RESUME](run, pause, value), index + 1
            if count > at + 2:
                self._credit += 0.02
                check_at = at + 1 if self._credit >= 0.0 else 0
        while pause[RESUME]:
            gain += pause[LOG_WEIGHT]
            law, match, score = pause[DISTRIBUTION], None, None
            if at < count:
                # While the two runs keep in step, the matching old choice is simply the next one.
                if pause[ADDRESS] == choices[at][0][ADDRESS]:
                    match, at = choices[at], at + 1
                    gain -= match[0][LOG_WEIGHT]
                else:
                    gain -= sum([choice[0][LOG_WEIGHT] for choice in choices[at:]])
                    leftovers, at, check_at = _by_address(choices[at:]), count, 0
            if leftovers and (queue := leftovers.get(pause[ADDRESS])):
                match = queue.pop()
            if match:
                before, value, old = match
                was = before[DISTRIBUTION]
                score = old if law is was else rescored(law, was, value, old)
            if score is None:
                value, check_at = law.sample(run.random), 0
            elif not score > -INF:
                return None
            elif score is not old:
                log_ratio += score - old
            fresh.append((pause, value, score))
            if check_at and at == check_at:
                if self._rejoins(pause, before, count - at):
                    pause, stop = self.end, at
                    break
                check_at = 2 * at - index if self._credit >= 0.0 else 0
            pause = pause[RESUME](run, pause, value)
        if pause[LOG_WEIGHT] == -INF:
            self.failure = pause[RESULT]
            return None

        for choice in choices[at:stop]:
            gain -= choice[0][LOG_WEIGHT]
        gain += pause[LOG_WEIGHT] - self.end[LOG_WEIGHT]
        if self.temperature == 1.0:
            log_ratio += gain
        else:  # Point masses count in full at any power.
            log_ratio += weight(parts(gain)[0], float(gain) * self.temperature)
        if growth := index + len(fresh) - stop:
            log_ratio -= log1p(growth / (count + 1))
        self._proposal = index, stop, gain, pause
        return log_ratio

    def accept(self) -> None:
        """Make the last update the present run."""
        assert self._proposal
        start, stop, gain, self.end = self._proposal
        replaced = self.choices[start:stop]
        self.choices[start:stop] = fresh = [
            each if each[2] is not None else (*each[:2], each[0][DISTRIBUTION].score(each[1]))
            for each in self.fresh
        ]
        if len(fresh) == len(self.choices):
            # A running sum would never lose the rounding error of a very unlikely first run.
            self.log_joint, gain, replaced = 0.0, self.log_weight, []
        for choice in replaced:
            gain -= choice[2]
        for choice in fresh:
            gain += choice[2]
        self.log_joint += gain

    def _rejoins(self, new: Pause, old: Pause, saving: int) -> bool:
        """Whether the new run has reached the old one's state, so that the rest must be the same.

        A match earns credit and a mismatch spends it, so needless comparisons become rare.
        """
        same = new[0] is old[0] and same_frames(new[_LIVE:], old[_LIVE:], 6)
        self._credit = min(self._credit + saving, 100) if same else self._credit - 1
        return same


def log_likelihood(choices: Sequence[Choice], end: Pause) -> Any:
    """The log weight of all that a run observed."""
    return sum([choice[0][LOG_WEIGHT] for choice in choices], end[LOG_WEIGHT])


def _by_address(choices: list[Choice]) -> dict[Any, list[Choice]]:
    """Each address's choices, the earliest last."""
    found: dict[Any, list[Choice]] = {}
    for choice in reversed(choices):
        found.setdefault(choice[0][ADDRESS], []).append(choice)
    return found


def rescored(new: Any, old: Any, value: Value, score: Any) -> Any:
    """A kept value's log density under its new distribution, or None if it is not to be kept."""
    family = new.family
    if family is None or (family is not old.family and family != old.family):
        return None
    return score if family in SCALARS and new.parameters == old.parameters else new.score(value)


def same_frames(new: tuple[Any, ...], old: tuple[Any, ...], depth: int) -> bool:
    """Whether two frames surely hold the same values, judged cheaply."""
    if len(new) != len(old):
        return False
    for one, other in zip(new, old, strict=True):
        if one is not other:
            kind = type(one)
            if kind is not type(other):
                return False
            if kind is tuple:
                if not (depth and same_frames(one, other, depth - 1)):
                    return False
            elif not ((kind is float or kind is int) and one == other):
                return False
    return True
