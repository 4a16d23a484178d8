"""Running a sampler in slices of time, in this process or on a worker.

A job is fixed by its seed, and slicing does not change its draws. So it never travels: a process
that is asked to go on with a job that it lacks starts it afresh, and drops the draws already given.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from math import inf, log
from typing import Any, NamedTuple

from ...stdlib.errors import LambethError
from ...stdlib.weights import Weights
from ..inference.core.sampler import Control, Sampler, Snapshot, Statistics
from ..posterior.algorithm_output import Answer
from ..posterior.draws import Draws, concatenate
from ..posterior.findings import taking_notes
from ..posterior.kept_choices import Keeper
from ..runtime.clock import now
from ..runtime.error_positions import located
from ..runtime.time_limit import run_within
from .plans import Plan
from .workers.worker import with_traceback

INTERIM_SECONDS = 2
_MACHINE_CODE = threading.Lock()
"""Jobs on one graph share their code's scratch memory, so a worker's threads take turns."""


class JobRunner:
    """Drives the generator of one sampler, and counts what it has done."""

    def __init__(self, sampler: Sampler, control: Control) -> None:
        self.sampler, self.control = sampler, control
        self.steps = sampler.stream(control)
        self.drawn = 0
        self.work = 0.0
        """The steps of its burn-in, its draws, and the work done towards further draws."""
        self.finished = False

    def batches(self, wanted: int, deadline: float | None = None) -> Iterator[Draws]:
        """Go on to so many draws in all, or to the first step that ends after the deadline."""
        while self.drawn < wanted and not self.finished:
            self.control.wanted = wanted - self.drawn
            with self.sampler.running():
                step = self._next_batch(deadline)
            if step is not None:
                self.drawn += len(step)
                self.work = self.control.burn + self.drawn
                if step or step.attempts:
                    yield step
            if deadline is not None and now() >= deadline:
                break

    def _next_batch(self, deadline: float | None) -> Draws | None:
        """The sampler's next draws, or None if it ends or the deadline passes first."""
        for step in self.steps:
            if isinstance(step, Draws):
                return step
            self.work = max(self.work, self.drawn + step)
            if deadline is not None and now() >= deadline:
                return None
        self.finished = True
        return None

    def take(self, count: int) -> Draws:
        """At least so many more draws, unless the sampler ends."""
        return concatenate([*self.batches(self.drawn + count)])

    def answer(self, draws: Draws) -> Answer:
        return answer_of([self.sampler.statistics()], [draws], markov=self.sampler.markov)

    def interim(self) -> Draws:
        self.sampler.keeper = self.control.keeper
        with suppress(LambethError), self.sampler.running():
            return run_within(INTERIM_SECONDS, lambda: self.sampler.interim(self.control))
        return Draws([])


class Assignment(NamedTuple):
    """Go on with a job that has given `drawn` draws. With `wanted` None, ask for an interim."""

    number: int
    drawn: int
    wanted: int | None
    seconds: float = 0.0
    unhurried: float = inf
    """The seconds until the job's `Control.hurry_at`."""


@dataclass
class JobProgress:
    """Where a job has got to, and what came of its last assignment."""

    statistics: Statistics
    drawn: int = 0
    work: float = 0.0
    finished: bool = False
    batches: list[Draws] = field(default_factory=list)
    error: LambethError | None = None
    state: Snapshot | None = None
    """Its snapshot, if it is on a worker."""
    remote: bool = False


class JobRunners:
    """The jobs of a plan that one process has. Calling it carries out an `Assignment`."""

    def __init__(self, plan: Plan, control: Control | None = None) -> None:
        """Each job gets a copy of `control`. A worker is given none."""
        self.plan, self.remote = plan, control is None
        self.control = control or Control()
        self.runners = {
            number: self._runner(number, sampler)
            for number, sampler in enumerate(() if self.remote else plan.made)
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return JobRunners, (self.plan,)

    def _runner(self, number: int, sampler: Sampler) -> JobRunner:
        plan = self.plan
        keeper = Keeper(len(plan.seeds)) if plan.model.keeps else None
        state = plan.states[number] if plan.states else None
        with located(plan.model.query.position):
            burn = 0 if state is not None and sampler.restore(state) else plan.burn
        control = replace(self.control, burn=burn, thin=plan.thin, keeper=keeper)
        return JobRunner(sampler, replace(control, may_change_burn=plan.has_default_burn))

    def __call__(self, assignment: Assignment) -> JobProgress | None:
        number, drawn, wanted, seconds, unhurried = assignment
        # While it is out, no other thread can take it, and a task that fails leaves none behind.
        runner = self.runners.pop(number, None) if self.remote else self.runners[number]
        if runner is None and wanted is None:
            return None
        batches: list[Draws] = []
        fault = None
        with _MACHINE_CODE if self.remote and self.plan.engine == "graph" else nullcontext():
            if runner is None or (wanted is not None and runner.drawn > drawn):
                runner = self._runner(number, self.plan.sampler(number))
            runner.control.hurry_at = now() + unhurried
            try:
                if wanted is None:
                    batches += [runner.interim()] if runner.work else []
                else:
                    with taking_notes():  # They were taken when these draws were first made.
                        for _ in runner.batches(drawn):
                            pass
                    batches += runner.batches(wanted, now() + seconds)
            except LambethError as error:
                fault = with_traceback(error) if self.remote else error
            sampler = runner.sampler
            state = sampler.snapshot() if self.remote and runner.drawn else None
            counts = sampler.statistics(), runner.drawn, runner.work, runner.finished
        self.runners[number] = runner
        return JobProgress(*counts, batches, fault, state, self.remote)


def answer_of(statistics: list[Statistics], chains: list[Draws], *, markov: bool) -> Answer:
    """Weighted batches combine by their evidence, so an island that died out still counts."""
    kept = [*filter(None, chains)] if markov else [concatenate(chains)]
    answer, draws = Answer(kept, markov=markov), kept[0]
    if draws.attempts and draws.log_weights is not None:
        answer.log_evidence = Weights(draws.log_weights).log_total() - log(draws.attempts)
    type(statistics[0]).report(statistics, answer)
    return answer
