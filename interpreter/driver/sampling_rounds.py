"""Carrying out a sampler's plan, here or on workers, in as many rounds as are wanted."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import Self

from ...stdlib.errors import LambethError
from ...stdlib.run_state import RUN
from ..inference.core.batch_sizing import CALL_SECONDS
from ..inference.core.sampler import Control, Snapshot, Statistics
from ..posterior.algorithm_output import Answer
from ..posterior.diagnostics import FEWEST_EFFECTIVE
from ..posterior.draws import Draws, concatenate
from ..posterior.findings import NOTES, Doubt, Notes, taking_notes
from ..posterior.rounded_runs import report_rounding
from ..runtime.clock import now
from ..runtime.time_limit import OutOfTime, run_within
from . import reject_failures
from .job_runner import INTERIM_SECONDS, Assignment, JobProgress, JobRunners, answer_of
from .plans import Plan
from .progress import BATCHES, PROGRESS
from .request import Request
from .workers.autoscaling import Autoscaler
from .workers.scheduler import BUNDLE_SECONDS, Queued, Scheduler

SLICE_SECONDS = 0.4
WARM_UP_SHARE = 0.35
"""After so much of a timeout, a warm-up of no stated length is brought to an end."""
STALL_SECONDS = 1.0
"""A shorter wait for draws may be the machine's doing, as when workers start."""


@dataclass(eq=False)
class Job:
    """One chain or stream of a plan, as the parent process knows it."""

    number: int
    progress: JobProgress
    wanted: int = 0
    discarded: int = 0
    """The first draws that have since been counted as burn-in."""
    batches: list[Draws] = field(default_factory=list)
    seconds: float = 0.0
    """The length of its last slice."""
    assigned: bool = False

    @property
    def open(self) -> bool:
        return self.progress.drawn < self.wanted and not self.progress.finished


class Sampling:
    """Use it in a `with`, which ends any workers. Call `draw`, look at `answer`, and draw again."""

    def __init__(self, plan: Plan, request: Request) -> None:
        self.plan, self.request = plan, request
        self.workers = Scheduler()
        self.scheduler = Scheduler() if plan.in_pieces else self.workers
        """Runs the jobs, which stay in this process if they hand out pieces to the workers."""
        self.runners = JobRunners(
            plan, Control(map=self.workers.map) if plan.in_pieces else Control()
        )
        self.jobs = [
            Job(number, JobProgress(sampler.statistics()))
            for number, sampler in enumerate(plan.made)
        ]
        self.interrupted = False
        """Whether Ctrl-C was pressed. No more should then be drawn."""
        self.limit = now() + (request.timeout or inf)
        """The time at which a step that is still running is broken off."""
        self.hurry_at = inf if request.burn else now() + WARM_UP_SHARE * (request.timeout or inf)
        self.overrun: OutOfTime | None = None
        """Where a step was broken off. No more can then be drawn."""
        self.seconds = self.waited = self.longest_wait = 0.0
        """The time spent drawing: in all, since the last draws came, and at most between draws."""
        self.notes = Notes()
        self.autoscaler = Autoscaler(plan, request)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.workers.close()
        finally:
            if progress := PROGRESS.get():
                progress(self.plan.name, 1)

    @property
    def drawn(self) -> int:
        return sum(job.progress.drawn - job.discarded for job in self.jobs)

    @property
    def partial(self) -> bool:
        """Whether the last round was cut short."""
        return any(job.open for job in self.jobs)

    @property
    def finished(self) -> bool:
        """Whether the jobs will give no more, however many are asked for."""
        return bool(self.overrun) or all(job.progress.finished for job in self.jobs)

    def draw(self, samples: int, deadline: float = inf) -> None:
        """Go on until there are so many draws in all, or the clock passes a deadline."""
        count = len(self.jobs)
        self.draw_each([(samples + rest) // count for rest in reversed(range(count))], deadline)

    def draw_each(self, wanted: list[int], deadline: float = inf) -> None:
        for job, draws in zip(self.jobs, wanted, strict=True):
            job.wanted = job.discarded + draws
        self.workers.limit = self.limit
        try:
            with taking_notes(self.notes):
                run_within(self.limit - now(), partial(self._draw, deadline))
        except OutOfTime as error:
            self.overrun = error
        except KeyboardInterrupt:
            if (run := RUN.get(None)) and run.inferring:
                raise  # It is for the outer inference to stop.
            self.interrupted = True
        finally:
            NOTES.get(Notes()).update(Notes(inherited=self.notes.inherited))

    def discard(self, draws: int) -> None:
        """Count about so many draws as burn-in, an equal share from the start of each chain."""
        count = draws // len(self.jobs)
        for job, chain in zip(self.jobs, self.chains(), strict=True):
            job.batches, job.discarded = [chain.after(count)], job.discarded + count

    def _draw(self, deadline: float) -> None:
        progress, done = PROGRESS.get(), self._share_done()
        if self.autoscaler.asked and self.autoscaler.open:
            self._start_workers()
        for job in self.jobs:
            self._assign(job)
        while self.partial and (began := now()) < deadline:
            try:
                fresh = self._receive()
            finally:
                self.seconds += now() - began
                self.waited += now() - began
            if fresh:
                self.waited, self.longest_wait = 0.0, max(self.longest_wait, self.waited)
            before, done = done, self._share_done()
            if progress:
                progress(self.plan.name, min(done, 0.999))
            if listener := BATCHES.get():
                listener(self, fresh)
            if self.autoscaler.open and self.partial:
                seconds = now() - began
                left = min(seconds * (1 - done) / max(done - before, 1e-12), deadline - began)
                if self.autoscaler.is_worth(seconds, left):
                    self._start_workers()

    def _share_done(self) -> float:
        totals = [self.plan.burn + job.wanted for job in self.jobs]
        steps = (job.progress.work if job.open else inf for job in self.jobs)
        return sum(map(min, steps, totals)) / max(sum(totals), 1)

    def _start_workers(self) -> None:
        self.workers.required = self.autoscaler.asked
        self.workers.pool = pool = self.autoscaler.pool()
        pool.open(self.request.workers, 1 << 20 if self.plan.in_pieces else len(self.jobs))

    def _assign(self, job: Job, *, again: bool = False) -> None:
        """Chains take turns. Other jobs are finished one by one, since half a sweep is no use."""
        if job.assigned or not job.open:
            return
        markov = self.plan.factory.markov
        if self.scheduler.pool:
            # The first slices are short, so that an early stop finds draws in every chain.
            job.seconds = min(max(2 * job.seconds, BUNDLE_SECONDS), SLICE_SECONDS)
        else:
            job.seconds = 0 if markov else CALL_SECONDS
        job.assigned = True
        assignment = Assignment(
            job.number, job.progress.drawn, job.wanted, job.seconds, self.hurry_at - now()
        )
        piece = Queued(self.runners, assignment, job, job.number)
        self.scheduler.submit(piece, first=again and not markov)

    def _receive(self) -> list[tuple[int, Draws]]:
        """Wait a little for slices of work, and give their batches with their jobs' numbers."""
        arrived: list[tuple[Job, JobProgress]] = self.scheduler.receive()
        for job, progress in arrived:
            job.progress, job.assigned = progress, False
            job.batches += progress.batches
        for job, progress in arrived:
            if progress.error:
                raise progress.error
            self._assign(job, again=True)
        return [(job.number, batch) for job, progress in arrived for batch in progress.batches]

    def states(self) -> list[Snapshot | None]:
        """Where each chain has got to, as data, if it is past its burn-in."""
        return [
            job.progress.state
            if job.progress.remote or not job.progress.drawn
            else self.runners.runners[job.number].sampler.snapshot()
            for job in self.jobs
        ]

    def chains(self) -> list[Draws]:
        """Each job's draws so far."""
        for job in self.jobs:
            job.batches = [concatenate(job.batches)]
        return [job.batches[0] for job in self.jobs]

    def statistics(self) -> list[Statistics]:
        return [job.progress.statistics for job in self.jobs]

    def answer(self) -> Answer | None:
        """The draws so far. If there are none, the jobs' interim draws, which ends them."""
        markov = self.plan.factory.markov
        if any(chains := self.chains()):
            answer = answer_of(self.statistics(), chains, markov=markov)
        elif not self.overrun and any(chains := self._interim()):
            answer = answer_of(self.statistics(), chains, markov=markov)
            if markov:
                answer.doubt(
                    Doubt.BURN_IN,
                    "These draws are not yet the posterior: the chains were stopped during their "
                    "burn-in, and may still depend on where they started.",
                )
        else:
            return None
        return self.annotated(answer)

    def annotated(self, answer: Answer) -> Answer:
        if (pool := self.workers.pool) and pool.losses:
            answer.statistics["tasks_run_again"] = pool.losses
        if self.plan.rejects_failures:
            reject_failures.report(self.notes.failures, answer)
        report_rounding(self.notes, answer)
        if self.partial and not self.interrupted:
            self._doubt_timeout(answer)
        return answer

    def _doubt_timeout(self, answer: Answer) -> None:
        """A time limit keeps the work that was quick, and what is quick need not be typical."""
        limit = "The timeout" if self.request.timeout else "The default time limit"
        answer.findings[:] = [
            each._replace(message=f"{each.message} {limit} ended the run: give a longer timeout.")
            if each.kind is Doubt.BURN_IN
            else each
            for each in answer.findings
        ]
        if self.drawn and self.waited > max(3 * self.longest_wait, self.seconds / 4, STALL_SECONDS):
            answer.doubt(
                Doubt.SLOW_RUNS_LEFT_OUT,
                f"Time ran out in work that had given no draw for {self.waited:.1f} s, far longer "
                "than any before. The draws leave out such slow runs, and so may be biased. Allow "
                "more time, or give samples and no timeout.",
            )
        elif 0 < (count := sum(map(len, answer.chains))) < FEWEST_EFFECTIVE:
            answer.doubt(
                Doubt.LOW_ESS,
                f"Time ran out after only {count} draws, which may well miss values that are rare "
                "or slow to run. Allow more time.",
            )

    def _interim(self) -> list[Draws]:
        scheduler, chains = self.scheduler, []
        scheduler.queue.clear()
        if not any(job.progress.remote for job in self.jobs):
            scheduler = Scheduler()
        for job in self.jobs:
            scheduler.submit(Queued(self.runners, Assignment(job.number, 0, None), job, job.number))
        scheduler.limit = deadline = now() + INTERIM_SECONDS
        with suppress(LambethError):
            while scheduler.unfinished and now() < deadline:
                for job, progress in scheduler.receive():
                    if progress:
                        job.progress.statistics = progress.statistics
                        chains.append(concatenate(progress.batches))
        return chains
