"""A trace, and Metropolis-Hastings moves on it (Wingate, Stuhlmüller and Goodman, 2011).

A move gives one choice a new value and resumes the run from there. A later choice keeps its value
exactly when its address and its distribution's family match, and is then scored under the new
distribution; any other is drawn afresh. That rule reads the same in both directions, which is what
makes the move reversible. Fresh and dropped choices cancel against the proposal, leaving

    (change in the observed weight) (change in the kept choices' densities) (n + 1) / (n' + 1)

for traces of n and n' choices, where the one is the move that redraws everything.
"""

from __future__ import annotations

from math import log, log1p
from typing import Any

from ....stdlib.distributions.base import SCALARS
from ....stdlib.numeric import INF
from ....stdlib.values import Keyword, Value
from ....stdlib.weights import parts, weight
from ...runtime.pauses import DRAW, LOG_WEIGHT, RESULT, Pause
from ...syntax.core_tree import Site
from .runner import Runner

Choice = tuple[Pause, Value, Any]
"""The pause before a choice, its value, and its log density."""

RESTART = -1
_NEVER = -INF
_PLAIN = frozenset({bool, int, Keyword})
_MOST_REJECTIONS = 10_000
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
        self.rejections: dict[Any, float] = {}
        """The log ratios of rejected moves from this run that drew nothing, by index and value.
        Such a move has the same ratio each time, so it need not be run to be rejected again."""
        self._drew = False
        self._proposal: tuple[int, int, list[Choice], Any, Pause] | None = None

    @property
    def log_weight(self) -> Any:
        """All that the run observed."""
        return sum([choice[0][LOG_WEIGHT] for choice in self.choices], self.end[LOG_WEIGHT])

    def move(
        self, index: int, value: Value = DRAW, score: Any = None, log_ratio: Any = 0.0
    ) -> bool:
        """One MH step: propose an `update`, and return whether it was accepted.

        A given value comes with the choice's own part of the acceptance ratio, `log_ratio`.
        """
        source, key, log_uniform = self.runner.source, None, None
        if value is DRAW and index != RESTART and (choice := self.choices[index])[0][2].discrete:
            if (value := choice[0][2].sample(source)) is choice[1]:
                return False
            if type(value) in _PLAIN and self.runner.is_repeatable:
                key = index, value, type(value)  # Python takes true for 1.
                if key in self.rejections:
                    log_uniform = log(next(source.uniforms))
                    if not self.rejections[key] > log_uniform:
                        return False
        if (log_weight := self.update(index, value, score)) is None:
            return False
        log_ratio += log_weight
        if log_uniform or log_ratio >= 0.0 or log_ratio > log(next(source.uniforms)):
            self.accept()
            return True
        if key and not self._drew and len(self.rejections) < _MOST_REJECTIONS:
            self.rejections[key] = log_ratio
        return False

    def update(self, index: int, value: Value = DRAW, score: Any = None) -> Any:
        """Run again with a new value for one choice, or from the start with all choices new.

        By default the value is drawn from the choice's distribution; any other may come with its
        log density, `score`. Returns the log of the ratio above, or None if the new run has no
        weight. The trace is unchanged until `accept` is called.
        """
        # A pause is (resume, address, distribution, log weight). Naming its places would cost time.
        run, choices = self.runner.run, self.choices
        stop = count = len(choices)
        log_ratio: Any = 0.0
        check_at, self._drew = 0, False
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
            pause = choices[index][0]
            if value is not DRAW:
                fresh.append((pause, value, score))
            pause, gain, at = pause[0](run, pause, value), 0.0, index + 1
            if count > at + 2:
                self._credit += 0.02
                check_at = at + 1 if self._credit >= 0.0 else 0

        # While the two runs keep in step, the matching old choice is simply the next one.
        while at < count and pause[0]:
            before, value, score = choices[at]
            if pause[1] != before[1]:
                break
            if pause[2] is not before[2]:
                if (new := rescored(pause[2], before[2], value, score)) is None:
                    break
                if not new > _NEVER:
                    return None
                log_ratio += new - score
                score = new
            gain += pause[3] - before[3]
            fresh.append((pause, value, score))
            at += 1
            if at == check_at:
                if self._rejoins(pause, before, count - at):
                    pause, stop = self.end, at
                    break
                check_at = 2 * at - index if self._credit >= 0.0 else 0
            pause = pause[0](run, pause, value)

        if not pause[0]:
            while at < stop:
                gain -= choices[at][0][3]
                at += 1
        elif at < stop:  # They have parted, so the rest are matched by address.
            leftovers: dict[Any, list[Choice]] = {}
            for kept in reversed(choices[at:]):
                leftovers.setdefault(kept[0][1], []).append(kept)
                gain -= kept[0][3]
            while pause[0]:
                gain += pause[3]
                if queue := leftovers.get(pause[1]):
                    before, value, score = queue.pop()
                    if pause[2] is not before[2]:
                        if (new := rescored(pause[2], before[2], value, score)) is None:
                            pause, self._drew = pause[0](run, pause, DRAW), True
                            continue
                        if not new > _NEVER:
                            return None
                        log_ratio += new - score
                        score = new
                    fresh.append((pause, value, score))
                    pause = pause[0](run, pause, value)
                else:
                    pause, self._drew = pause[0](run, pause, DRAW), True
        while pause[0]:
            gain += pause[3]
            pause, self._drew = pause[0](run, pause, DRAW), True
        if pause[3] == _NEVER:
            self.failure = pause[RESULT]
            return None

        gain += pause[3] - self.end[3]
        if self.temperature == 1.0:
            log_ratio += gain
        else:  # Point masses count in full at any power.
            log_ratio += weight(parts(gain)[0], float(gain) * self.temperature)
        if growth := index + len(fresh) - stop:
            log_ratio -= log1p(growth / (count + 1))
        self._proposal = index, stop, fresh, gain, pause
        return log_ratio

    def accept(self) -> None:
        """Make the last update the present run."""
        assert self._proposal
        self.rejections.clear()
        start, stop, fresh, gain, self.end = self._proposal
        if fresh and (first := fresh[0])[2] is None:
            fresh[0] = first[0], first[1], first[0][2].score(first[1])
        for kept in self.choices[start:stop]:
            gain -= kept[2]
        for kept in fresh:
            gain += kept[2]
        self.choices[start:stop] = fresh
        self.log_joint += gain

    def _rejoins(self, new: Pause, old: Pause, saving: int) -> bool:
        """Whether the new run has reached the old one's state, so that the rest must be the same.

        A match earns credit and a mismatch spends it, so needless comparisons become rare.
        """
        same = new[0] is old[0] and same_frames(new[_LIVE:], old[_LIVE:], 6)
        self._credit = min(self._credit + saving, 100) if same else self._credit - 1
        return same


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
