"""A job's share of the work, done in slices of time, in this process or on a worker.

A job is fixed by its seed, and slicing does not change its draws. So it never travels: a worker
that is asked to go on with a job that it lacks starts it afresh, and drops the draws already given.
"""

from __future__ import annotations

import threading
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from ...stdlib.errors import LambethError
from ..inference.core.sampler import Sampler, Snapshot
from ..posterior.draws import Draws
from ..posterior.findings import Notes, taking_notes
from ..posterior.kept_choices import Keeper
from ..runtime.time_limit import OutOfTime, run_within
from .plans import Plan
from .workers.worker import Lacking, Wanting, WorkerState, with_traceback

STEP_SECONDS = 0.05
SALVAGE_SECONDS = 2
LARGEST_STEP = 1 << 20
_MACHINE_CODE = threading.Lock()
"""Jobs on one graph share their code's scratch memory, so a worker's threads take turns."""


class Pace:
    """Sizes steps of work so that progress, a timeout and Ctrl-C are seen soon."""

    def __init__(self, largest: int = LARGEST_STEP) -> None:
        self.size = 1
        self.largest = largest

    def took(self, size: int, seconds: float) -> None:
        if seconds > 2 * STEP_SECONDS:
            self.size = max(int(size * STEP_SECONDS / seconds), 1)
        elif seconds < STEP_SECONDS / 2 and size == self.size:
            self.size = min(2 * size, self.largest)


class Position(NamedTuple):
    burned: int = 0
    drawn: int = 0


@dataclass
class Slice:
    """What came of a spell of work. A worker gives a tally in place of its job."""

    job: Sampler
    position: Position
    batches: list[Draws] = field(default_factory=list)
    seconds: float = 0.0
    state: Snapshot | None = None
    error: LambethError | None = None
    notes: Notes = field(default_factory=Notes)


class Share:
    def __init__(self, plan: Plan, job: Sampler, pace: Pace) -> None:
        self.job, self.thin, self.pace = job, plan.thin, pace
        self.burn = 0 if job.warm else plan.burn
        self.position = Position()
        self.keeper = Keeper(len(plan.seeds)) if plan.model.keeps else None
        job.plan_burn(self.burn)

    def step(self, goal: Position) -> Draws | None:
        job, (burned, drawn), began = self.job, self.position, time.monotonic()
        job.keeper = None if burned < goal.burned else self.keeper
        if not job.prepare(STEP_SECONDS):
            return None
        if burned < goal.burned:
            job.burn(size := min(self.pace.size, goal.burned - burned))
            draws, self.position = None, Position(burned + size, drawn)
        else:
            draws = job.advance(size := min(self.pace.size, goal.drawn - drawn), self.thin)
            self.position = Position(burned, drawn + len(draws))
        self.pace.took(size, time.monotonic() - began)
        return draws

    def short_of(self, goal: Position) -> bool:
        burned, drawn = self.position
        return (burned < goal.burned or drawn < goal.drawn) and not self.job.finished

    def catch_up(self, position: Position) -> None:
        while self.short_of(position):
            self.step(position)

    def work(self, wanted: int, seconds: float, limit: float = inf) -> Slice:
        """Go on towards so many draws in all. With no time, take one step.

        A step that is still running after `limit` seconds is broken off, which ends the job.
        """
        goal, began = Position(self.burn, wanted), time.monotonic()
        done = Slice(self.job, self.position)

        def take_steps() -> None:
            while self.short_of(goal):
                if (draws := self.step(goal)) is not None and (draws or draws.attempts):
                    done.batches.append(draws)
                if time.monotonic() >= began + seconds:
                    break

        try:
            with taking_notes() as done.notes:
                run_within(limit, take_steps)
        except LambethError as error:
            done.error = error
        done.position, done.seconds = self.position, time.monotonic() - began
        return done

    def salvage(self) -> Slice:
        """The best that it can offer soon, though it has not yet reached its first draw."""
        done = Slice(self.job, self.position)
        with suppress(OutOfTime):
            done.batches = [run_within(SALVAGE_SECONDS, self._first_draws)]
        return done

    def _first_draws(self) -> Draws:
        draws = self.job.interim()
        if self.job.markov and self.position.burned and not draws:
            self.job.end_burn()
            self.job.keeper = self.keeper
            with suppress(LambethError):
                draws = self.job.advance(self.pace.size)
        return draws


@dataclass(frozen=True)
class Assignment:
    """A task: go on with a job from a position, or with `wanted` None, salvage it."""

    number: int
    position: Position
    wanted: int | None
    seconds: float = 0.0
    limit: float = inf

    def __call__(self, holding: WorkerState, insist: bool) -> tuple[Slice, bytes] | None:
        """The draws are packed apart, so that the next task need not wait for their unpacking."""
        plan: Plan = holding.value
        # While it is out, no other thread can take it, and a task that fails leaves none behind.
        share: Share | None = holding.kept.pop(self.number, None)
        if share is None or share.position != self.position:
            if not insist:
                raise Wanting(Lacking.JOB)
            if self.wanted is None:
                return None
        with _MACHINE_CODE if plan.engine == "graph" else nullcontext():
            if share is None or share.position > self.position:
                share = Share(plan, plan.job(self.number), holding.kept.setdefault(Pace, Pace()))
            share.catch_up(self.position)
            if self.wanted is None:
                done = share.salvage()
            else:
                done = share.work(self.wanted, self.seconds, self.limit)
        holding.kept[self.number] = share
        done.state, done.job = done.job.snapshot(), done.job.tally()
        done.error = done.error and with_traceback(done.error)
        batches: Any = holding.pack(done.batches)
        done.batches = []
        return done, batches
