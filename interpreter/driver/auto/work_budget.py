"""The budget of `auto`, which counts work so that a busy machine changes only the wait.

Work is given in seconds, as an idle machine would take them. It is reckoned from the number of runs
that a sampler has made, and the operations or lines of Python in a run.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from math import inf
from typing import Any

from ...runtime.clock import now
from ..request import Request
from ..workers.subprocess_executor import cores

LINE_SECONDS, OPERATION_SECONDS = 2.2e-8, 1.5e-10
DRAW_SECONDS = 1e-6
"""The work of keeping and judging a draw."""
SPEED_UPS = {"native": 20, "natively paused": 4}
"""How many times quicker than in Python a run is on each other engine for traces."""

SECONDS, SIMULATOR_SECONDS = 5, 100
LONGEST_SECONDS = 20
"""A good answer is worth waiting for, so the search for one may go on past the budget."""
PATIENCE, CLOCK_LIMIT = 30, 100
"""In processor time, the most for one run or for improving a sound answer, and the most for all.
These end only work that the count cannot see."""
ERROR, SIMULATOR_ERROR = 0.025, 0.05
"""The Monte Carlo error that is small enough, in posterior standard deviations."""


class WorkBudget:
    """An answer that passes is improved for `seconds` of work. One is sought for `longest`."""

    def __init__(self, request: Request, *, simulates: bool) -> None:
        self.error = SIMULATOR_ERROR if simulates else ERROR
        self.seconds: float = request.timeout or (SIMULATOR_SECONDS if simulates else SECONDS)
        self.longest: float = request.timeout or max(self.seconds, LONGEST_SECONDS)
        self.patience: float = request.timeout or max(self.seconds, PATIENCE)
        self.clock_seconds: float = request.timeout or CLOCK_LIMIT
        if request.samples and not request.timeout:
            self.seconds = self.longest = self.patience = self.clock_seconds = inf
        self.by_clock = bool(request.timeout or simulates)
        """Whether the clock, and not the count, says when to stop."""
        self.cores = (request.workers or cores()) if simulates else 1
        self.spent = 0.0
        began = now()
        self.deadline, self.limit = began + self.patience, began + self.clock_seconds

    def left(self, seconds: float) -> float:
        """The work that may yet be done, out of so much in all."""
        return inf if self.by_clock else seconds - self.spent

    @property
    def is_late(self) -> bool:
        return now() > self.limit


def count_lines(action: Callable[[], object]) -> int:
    """How many lines of Python an action executes."""
    lines = 0

    def count(*_: object) -> Any:
        nonlocal lines
        lines += 1
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        action()
    finally:
        sys.settrace(before)
    return lines
