"""The seam between an algorithm and the driver.

A sampler is a `Sampler` class, made from a problem (a `Model`, or a graph on the graph engine), a
`Source`, and its options as keyword-only arguments. A solver is a function of the same arguments
that returns an `Answer`. Either raises `Unsupported` for a problem that it cannot run.
"""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from ....stdlib.errors import LambethError
from ...posterior.answers import Answer
from ...posterior.draws import Draws
from ...posterior.kept_choices import Keeper
from ...syntax.core_tree import Site

SEARCH_RUNS = 2_000_000
SEARCH_SECONDS = 10
DEFAULT_CHAINS = 4
BATCHES = 32

Owner = TypeVar("Owner")
Snapshot = dict[str, Any]
"""A chain's state as data: arrays, and values of the language."""


class Sampler:
    """A chain, or a stream of weighted batches. Slicing the work does not change its draws."""

    markov: ClassVar[bool] = False
    """Whether it is a Markov chain, which is run several times over and needs a burn-in."""

    finished = False
    """Set by a job that will give no more draws, such as a search that has spent its budget."""

    independent: ClassVar[bool] = False
    """Whether each draw is made afresh, so that any number of jobs may share the work."""

    travels: ClassVar[bool] = True
    """Whether a worker may run it, which needs `report` to do with tallies."""

    reported: ClassVar[tuple[str, ...]] = ()
    """The attributes that `report` reads, besides numbers, text and lists of them."""

    longest_burn: ClassVar[int] = 50_000
    """The most steps that are dropped by default."""

    warm = False
    """Whether it was restored to a state that needs no burn-in."""

    underway = 0.0
    """How many draws' worth of work it has done towards draws that it has not yet given."""

    keeper: Keeper | None = None
    """Set once the burn-in is over, if the job is to keep the choices of some of its draws."""

    _unburned = 0

    @classmethod
    def default_count(cls, draws: int, options: Mapping[str, Any]) -> int:
        """How many jobs share so many draws. No more workers than that can be used."""
        return DEFAULT_CHAINS if cls.markov else BATCHES if cls.independent else 1

    @classmethod
    def suggested(cls, draws: int) -> dict[str, Any]:
        """Defaults, for those options that it has, when it is to give so many draws and stop."""
        return {} if cls.markov else {"number_of_particles": draws}

    @classmethod
    def default_burn(cls, draws: int) -> int:
        """The steps to drop from a chain that is to give so many draws."""
        return min(max(draws // 5, 200), cls.longest_burn) if cls.markov else 0

    def plan_burn(self, steps: int) -> None:
        """Told once, before `burn`, how many steps will be dropped in all."""

    def burn(self, steps: int) -> None:
        """Take some steps without keeping them. A sampler may adapt during these alone."""
        self._unburned += steps  # A whole sweep may overshoot, which counts towards the next call.
        while self._unburned > 0 and not self.finished:
            self._unburned -= len(self.advance(self._unburned))

    def end_burn(self) -> None:
        """Its burn-in has been cut short, and its next draws are wanted at once."""

    def prepare(self, seconds: float) -> bool:
        """Work for about so long towards a slow batch of draws, and say whether it is ready."""
        return True

    def advance(self, count: int, thin: int = 1) -> Draws:
        """The next `count` draws, one for each `thin` steps. Whole sweeps may give more.

        A job whose draws take long may do a share of the work and give none.
        """
        raise NotImplementedError

    def interim(self) -> Draws:
        """The best that it can offer when it is stopped before its first draw."""
        return Draws([])

    def snapshot(self) -> Snapshot | None:
        """Where a chain is. Without that, more draws come from a new chain and a new burn-in."""
        return None

    def restore(self, state: Snapshot) -> bool:
        """Take up an earlier chain's state, and say whether it needs no further burn-in."""
        return False

    def tally(self) -> Self:
        """A copy for a worker to send back, with only what `report` reads."""
        return figures_of(self, *self.reported)

    @classmethod
    def report(cls, jobs: Sequence[Self], answer: Answer) -> None:
        """Add statistics and warnings to the answer that some jobs gave."""


def figures_of(owner: Owner, *names: str) -> Owner:
    """A copy of an object that has only its plain attributes, and those named."""
    copy = object.__new__(type(owner))
    for name, value in vars(owner).items():
        items = value if type(value) is list and len(value) < 100 else [value]
        if name in names or all(each is None or np.isscalar(each) for each in items):
            setattr(copy, name, value)
    return copy


class InitialSearch:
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


_GIVES = {
    "flip": "only true and false; for 1 and 0, use bernoulli",
    **dict.fromkeys(("bernoulli", "bernoulli-logit"), "only 1 and 0; for true and false, use flip"),
    **dict.fromkeys(
        ("poisson", "binomial", "geometric", "negative-binomial"), "only whole numbers from 0"
    ),
    "uniform-discrete": "only whole numbers, and never its upper bound",
}


def impossible(site: Site | None, subject: str = "no run") -> LambethError:
    where = f"this {site.kind}" if site else "the evidence"
    message = f"{subject} got past {where}: the evidence is impossible, or too unlikely to be found"
    if site and site.family in _GIVES:
        message += f" ({site.family} gives {_GIVES[site.family]})"
    return LambethError(message, site.position if site else None)
