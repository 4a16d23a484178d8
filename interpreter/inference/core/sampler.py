"""The seam between an algorithm and the driver.

A `Sampler` is made from a problem (a `Model`, or a graph on the graph engine), a `Source`, and its
options as keyword-only arguments. A solver is a function of the same arguments that returns an
`Answer`. Either raises `Unsupported` for a problem that it cannot run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from math import inf
from typing import Any, ClassVar, Protocol, Self

from ....stdlib.random import Source
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws
from ...posterior.kept_choices import Keeper
from .batch_sizing import Pacer

DEFAULT_CHAINS = 4
MOST_JOBS = 32
LARGEST_BATCH = 1 << 20

Snapshot = dict[str, Any]
"""A chain's state as data: arrays, and values of the language."""
Steps = Iterator[Draws | float]
"""A sampler at work: batches of draws, and between them how much work it has done since the last
batch, counted in draws."""


class ParallelMap(Protocol):
    """Applies a function to pieces of work, and yields lists of their outcomes, in order. A list is
    empty when the next outcome is slow to come. A `resident` function keeps something from one
    call to the next, so the piece at each place goes to the same worker each time."""

    def __call__(
        self, function: Callable[[Any], Any], pieces: Sequence[Any], *, resident: bool = False
    ) -> Iterator[list[Any]]: ...


def map_here(
    function: Callable[[Any], Any], pieces: Sequence[Any], *, resident: bool = False
) -> Iterator[list[Any]]:
    return ([function(piece)] for piece in pieces)


@dataclass
class Control:
    """What the driver asks of a sampler. The pace and `wanted` must not change the draws."""

    burn: int = 0
    thin: int = 1
    wanted: int = LARGEST_BATCH
    """How many more draws are needed. The driver changes it between steps."""
    pacer: Pacer = field(default_factory=lambda: Pacer(largest=LARGEST_BATCH))
    keeper: Keeper | None = None
    """Picks the draws whose choices are to be kept."""
    resampler: Source | None = None
    """If given, the draws of a sweep are resampled to one weight, as Anglican's streams are."""
    map: ParallelMap = map_here
    may_change_burn: bool = False
    """Whether `burn` is only the default, which a sampler may cut short or add to."""
    hurry_at: float = inf
    """The time after which a warm-up that can be shortened should be, to fit a timeout."""


@dataclass(frozen=True)
class Statistics:
    """What one sampler has counted, as plain data that a worker can send back."""

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        """Add figures and findings to the answer that some samplers gave together."""


@dataclass(frozen=True)
class MoveCounts(Statistics):
    steps: int
    moves: int

    @classmethod
    def report(cls, parts: Sequence[Self], answer: Answer) -> None:
        steps = sum(part.steps for part in parts)
        answer.statistics["move_rate"] = sum(part.moves for part in parts) / max(steps, 1)


class Sampler:
    """A chain, or a stream of weighted batches.

    One whose draws are quick need only define `advance`. One that works for long between draws
    defines the generator `sample`, or `warm_up`, and yields its progress.
    """

    markov: ClassVar[bool] = False
    """Whether it is a Markov chain, which is run several times over and needs a burn-in."""
    independent: ClassVar[bool] = False
    """Whether each draw is made afresh, so that any number of jobs may share the work."""
    uses_map: ClassVar[bool] = False
    """Whether it hands out pieces of its own work, through `Control.map`."""
    hides_faults: ClassVar[bool] = False
    """Whether it takes a run that has a fault for one of no weight, and says nothing."""
    longest_burn: ClassVar[int] = 50_000
    usual_runs: ClassVar[int] = 1
    """About how many runs of the model a step takes, before anything is known of that model."""

    finished = False
    """Set by an `advance` that will give no more draws, such as a search that has ended."""
    keeper: Keeper | None = None
    """That of its `Control`, once the burn-in is over."""

    @classmethod
    def default_jobs(cls, draws: int, options: Mapping[str, Any]) -> int:
        """How many jobs share so many draws. No more workers than that can be used."""
        return DEFAULT_CHAINS if cls.markov else MOST_JOBS if cls.independent else 1

    @classmethod
    def default_options(cls, draws: int) -> dict[str, Any]:
        """Defaults, for those options that it has, when it is to give so many draws and stop."""
        return {} if cls.markov else {"number_of_particles": draws}

    @classmethod
    def default_burn(cls, draws: int) -> int:
        """The steps to drop from a chain that is to give so many draws."""
        return min(max(draws // 5, 200), cls.longest_burn) if cls.markov else 0

    def running(self) -> AbstractContextManager[object]:
        """The context in which all its work is done."""
        return nullcontext()

    def stream(self, control: Control) -> Steps:
        """All its work, as the one generator that the driver reads."""
        yield from self.warm_up(control)
        self.keeper = control.keeper
        yield from self.sample(control)

    def warm_up(self, control: Control) -> Iterator[float]:
        """Take the steps that are not kept. A sampler may adapt during these alone."""
        burned = 0
        while burned < control.burn and not self.finished:
            with control.pacer.timed(control.burn - burned) as count:
                burned += self.burn(count)
            yield burned

    def burn(self, steps: int) -> int:
        """Drop some steps, and say how many. A whole sweep may overshoot."""
        return len(self.advance(steps))

    def sample(self, control: Control) -> Steps:
        """Yield draws for as long as there are any."""
        while not self.finished:
            with control.pacer.timed(control.wanted) as count:
                draws = self.advance(count, control.thin)
            yield draws

    def advance(self, count: int, thin: int = 1) -> Draws:
        """The next `count` draws, one for each `thin` steps. Whole sweeps may give more."""
        raise NotImplementedError

    def interim(self, control: Control) -> Draws:
        """The best that it can offer at once, when it has been stopped before its first draw."""
        return self.advance(control.pacer.size) if self.markov else Draws([])

    def snapshot(self) -> Snapshot | None:
        """Where a chain is. Without that, more draws come from a new chain and a new burn-in."""
        return None

    def restore(self, state: Snapshot) -> bool:
        """Take up an earlier chain's state, and say whether it needs no further burn-in."""
        return False

    def statistics(self) -> Statistics:
        return Statistics()

    def runs_per_draw(self, chains: Sequence[Draws], statistics: Sequence[Any]) -> float:
        """The work of an unthinned draw in whole runs of the model, given what all jobs have done.
        `auto` keeps its budget by this, so it must not depend on the clock."""
        return 1.0
