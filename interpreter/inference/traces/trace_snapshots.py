"""Traces as values, for algorithms that keep several, take a move back, or generate one."""

from __future__ import annotations

from collections.abc import Callable
from math import log
from typing import Any, NamedTuple

from ....stdlib.numeric import INF
from ....stdlib.values import MISSING, Value
from ...runtime.pauses import DISTRIBUTION, HISTORY, LOG_WEIGHT, OBSERVED, Pause, dead, site_of
from .runner import Runner
from .trace import Choice, Trace, log_likelihood


class FrozenTrace(NamedTuple):
    choices: tuple[Choice, ...]
    end: Pause
    log_joint: Any

    @classmethod
    def of(cls, trace: Trace) -> FrozenTrace:
        return cls(tuple(trace.choices), trace.end, trace.log_joint)

    def restore(self, trace: Trace) -> None:
        trace.choices[:], trace.end, trace.log_joint = self

    @property
    def log_weight(self) -> Any:
        return log_likelihood(self.choices, self.end)

    @property
    def finished(self) -> Pause:
        """The finished run, with its history and its log joint density filled in."""
        return *self.end[:HISTORY], [choice[1] for choice in self.choices], self.log_joint


def generate(
    runner: Runner, pause: Pause, choose: Callable[[Pause], Value] | None = None
) -> FrozenTrace:
    """The trace from a pause on. Each choice is drawn unless `choose` constrains it, by giving a
    value other than MISSING."""
    run, source = runner.run, runner.source
    choices: list[Choice] = []
    log_joint = pause[LOG_WEIGHT]
    while pause[0]:
        if choose is None or (value := choose(pause)) is MISSING:
            value = pause[DISTRIBUTION].sample(source)
        if not (score := pause[DISTRIBUTION].score(value)) > -INF:
            return FrozenTrace(tuple(choices), dead(site_of(pause), -INF), -INF)
        choices.append((pause, value, score))
        pause = pause[0](run, pause, value)
        log_joint += score + pause[LOG_WEIGHT]
    return FrozenTrace(tuple(choices), pause, log_joint)


def observed_weight(pause: Pause) -> Any:
    """The log weight of an observe or factor at which a run has paused without scoring it."""
    if (distribution := pause[DISTRIBUTION]) is None:
        return pause[OBSERVED]
    return distribution.log_density(pause[OBSERVED])


def accept_selection(trace: Trace, before: FrozenTrace, log_odds: float) -> bool:
    """Keep or take back an accepted move whose choice was not picked uniformly.

    `log_odds` is the log of its chance of being picked now, over that chance before. Accepting in
    two stages, each by a factor of the ratio, is reversible too (Christen and Fox, 2005).
    """
    log_odds += log((len(trace.choices) + 1) / (len(before.choices) + 1))
    if log_odds >= 0 or log_odds > log(trace.runner.source.uniform()):
        return True
    before.restore(trace)
    return False
