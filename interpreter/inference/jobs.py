"""The seam between an algorithm and the driver.

A sampler is a `Job` class, made from a problem (a `Model`, or a graph on the graph engine), a
`Source`, and its options as keyword-only arguments. A solver is a function of the same arguments
that returns an `Answer`. Either raises `Unsupported` for a problem that it cannot run.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from ...stdlib.errors import LambethError
from ..results.answers import Answer
from ..results.draws import Draws
from ..syntax.tree import Site

SEARCH_RUNS = 2_000_000
SEARCH_SECONDS = 10


class Job:
    """A chain, or a stream of weighted batches. Slicing the work does not change its draws."""

    markov: ClassVar[bool] = False
    """Whether it is a Markov chain, which is run several times over and needs a burn-in."""

    finished = False
    """Set by a job that will give no more draws, such as a search that has spent its budget."""

    @classmethod
    def suggested(cls, draws: int) -> dict[str, Any]:
        """Defaults, for those options that it has, when it is to give so many draws and stop."""
        return {} if cls.markov else {"number_of_particles": draws}

    @classmethod
    def default_burn(cls, draws: int) -> int:
        """The steps to drop from a chain that is to give so many draws."""
        return max(draws // 5, 200) if cls.markov else 0

    def plan_burn(self, steps: int) -> None:
        """Told once, before `burn`, how many steps will be dropped in all."""

    def burn(self, steps: int) -> None:
        """Take some steps without keeping them. A sampler may adapt during these alone."""
        while steps > 0 and not self.finished:
            steps -= len(self.advance(steps))

    def advance(self, count: int, thin: int = 1) -> Draws:
        """The next `count` draws, one for each `thin` steps. Whole sweeps may give more.

        A job whose draws take long may do a share of the work and give none.
        """
        raise NotImplementedError

    def interim(self) -> Draws:
        """The best that it can offer when it is stopped before its first draw."""
        return Draws([])

    @classmethod
    def report(cls, jobs: Sequence[Self], answer: Answer) -> None:
        """Add statistics and warnings to the answer that some jobs gave."""


class Search:
    """Bounds the search for a first run that has any weight."""

    def __init__(self) -> None:
        self.failures = 0
        self.found = False
        self._started: float | None = None

    def failed(self, site: Site | None, runs: int = 1) -> None:
        self.failures += runs
        if self.found:
            return
        self._started = self._started or time.monotonic()
        if self.failures >= SEARCH_RUNS or time.monotonic() > self._started + SEARCH_SECONDS:
            raise impossible(site, f"none of {self.failures:,} runs")


def impossible(site: Site | None, subject: str = "no run") -> LambethError:
    where = f"this {site.kind}" if site else "the evidence"
    message = f"{subject} got past {where}: the evidence is impossible, or too unlikely to be found"
    return LambethError(message, site.position if site else None)
