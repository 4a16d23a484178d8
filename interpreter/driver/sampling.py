"""Carrying out a sampler's plan, here or on workers, in as many rounds as are wanted."""

from __future__ import annotations

import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import inf, log
from typing import Self

from ...stdlib.context import RUN
from ...stdlib.errors import LambethError
from ..inference.core.sampler import Sampler, Snapshot
from ..inference.core.weights import log_total
from ..posterior.answers import Answer
from ..posterior.draws import Draws, concatenate
from ..posterior.findings import NOTES, Doubt, Notes
from ..runtime.time_limit import OutOfTime, run_within
from . import rejected_runs
from .job_runner import SALVAGE_SECONDS, STEP_SECONDS, Assignment, Pace, Position, Share, Slice
from .plans import Plan, Request
from .progress import BATCHES, PROGRESS
from .workers.autoscaling import Autoscaler
from .workers.executors import Lane
from .workers.pool import WorkerPool
from .workers.scheduler import Arrivals
from .workers.serialisation import CannotTravel

SLICE_SECONDS = 0.4


@dataclass(eq=False)
class Account:
    """What is known of one job."""

    number: int
    share: Share
    job: Sampler
    """The job itself, or the latest tally from a worker."""
    wanted: int = 0
    position: Position = Position()  # noqa: RUF009
    batches: list[Draws] = field(default_factory=list)
    seconds: float = 0.0
    lane: Lane | None = None
    state: Snapshot | None = None

    @property
    def open(self) -> bool:
        return self.position.drawn < self.wanted and not self.job.finished

    @property
    def away(self) -> bool:
        return self.job is not self.share.job

    def snapshot(self) -> Snapshot | None:
        if not self.position.drawn:
            return None
        return self.state if self.away else self.job.snapshot()

    @property
    def steps(self) -> float:
        return sum(self.position) + self.job.underway


class Sampling:
    """Use it in a `with`, which ends any workers. Call `draw`, look at `answer`, and draw again."""

    def __init__(self, plan: Plan, request: Request) -> None:
        self.plan, self.request = plan, request
        pace = Pace()
        self.accounts = [
            Account(number, Share(plan, job, pace), job) for number, job in enumerate(plan.made)
        ]
        self.interrupted = False
        """Whether Ctrl-C was pressed. No more should then be drawn."""
        self.limit = time.monotonic() + (request.timeout or inf)
        """The time at which a step that is still running is broken off."""
        self.overrun: OutOfTime | None = None
        """Where a step was broken off. No more can then be drawn."""
        self.notes = Notes()
        self.fresh: list[tuple[int, Draws]] = []
        self.crew: WorkerPool | None = None
        self.sealed: deque[tuple[Account, bytes]] = deque()
        for job in plan.made if plan.in_pieces else ():
            job.map = partial(Arrivals, lambda: self.crew)
        self.hiring = Autoscaler(plan, request)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self.crew:
                self.crew.close()
        finally:
            if progress := PROGRESS.get():
                progress(self.plan.name, 1)

    @property
    def drawn(self) -> int:
        return sum(account.position.drawn for account in self.accounts)

    @property
    def partial(self) -> bool:
        """Whether the last round was cut short."""
        return any(account.open for account in self.accounts)

    @property
    def finished(self) -> bool:
        """Whether the jobs will give no more, however many are asked for."""
        return bool(self.overrun) or all(account.job.finished for account in self.accounts)

    def draw(self, samples: int, deadline: float = inf) -> None:
        """Go on until there are so many draws in all, or `time.monotonic` passes a deadline."""
        count = len(self.accounts)
        self.draw_each([(samples + rest) // count for rest in reversed(range(count))], deadline)

    def draw_each(self, wanted: list[int], deadline: float = inf) -> None:
        for account, draws in zip(self.accounts, wanted, strict=True):
            account.wanted = draws
        draw = partial(self._draw, deadline)
        try:
            try:
                run_within(self.limit - time.monotonic(), draw)
            except CannotTravel:
                if self.hiring.asked:
                    raise
                self._come_home()
                run_within(self.limit - time.monotonic(), draw)
        except OutOfTime as error:
            self.overrun = error
        except KeyboardInterrupt:
            if (run := RUN.get(None)) and run.inferring:
                raise  # It is for the outer inference to stop.
            self.interrupted = True
        finally:
            NOTES.get(Notes()).update(Notes(inherited=self.notes.inherited))

    def _draw(self, deadline: float) -> None:
        progress, done = PROGRESS.get(), self._done()
        if self.hiring.asked and self.hiring.open:
            self._hire()
        while self.partial and (began := time.monotonic()) < deadline:
            if self.crew and not self.plan.in_pieces:
                self._work_there(self.crew)
            else:
                self._work_here()
            before, done = done, self._done()
            if progress:
                progress(self.plan.name, min(done, 0.999))
            fresh, self.fresh = self.fresh, []
            if listener := BATCHES.get():
                listener(self, fresh)
            if self.hiring.open and self.partial:
                seconds = time.monotonic() - began
                left = min(seconds * (1 - done) / max(done - before, 1e-12), deadline - began)
                if self.hiring.is_worth(seconds, left):
                    self._hire()

    def _done(self) -> float:
        totals = [each.share.burn + each.wanted for each in self.accounts]
        steps = (each.steps if each.open else inf for each in self.accounts)
        return sum(map(min, steps, totals)) / max(sum(totals), 1)

    def _hire(self) -> None:
        self.crew = self.hiring.crew()
        self.crew.open(self.request.workers, 1 << 20 if self.plan.in_pieces else len(self.accounts))

    def _come_home(self) -> None:
        """What cannot be sent is no reason to fail when nobody asked for workers."""
        self._unseal()
        if self.crew:
            self.crew.close()
        self.crew, self.hiring.open = None, False
        for account in self.accounts:
            account.share.catch_up(account.position)
            account.job, account.lane = account.share.job, None

    def _next(self, accounts: list[Account]) -> Account:
        """Chains keep level. Other jobs are finished one by one, since half a sweep is no use."""
        return min(accounts, key=lambda each: each.steps) if self.plan.make.markov else accounts[0]

    def _work_here(self) -> None:
        account = self._next([each for each in self.accounts if each.open])
        seconds = 0 if self.plan.make.markov else STEP_SECONDS
        self._enter(account, account.share.work(account.wanted, seconds))

    def _work_there(self, crew: WorkerPool) -> None:
        self._assign(crew)
        for account, (done, batches) in crew.receive():
            self.sealed.append((account, batches))
            self._enter(account, done)
        self._assign(crew)
        self._unseal()

    def _assign(self, crew: WorkerPool) -> None:
        waiting = [each for each in self.accounts if each.open]
        fair = -(-len(waiting) // len(crew.lanes)) if self.plan.make.markov else 1
        for lane in crew.idle():
            own = [each for each in waiting if each.lane is lane]
            free = [each for each in waiting if each.lane is None][: len(own) < fair]
            if own or free:
                account = free[0] if free else self._next(own)
                patience = account.seconds if account.lane else 0
                # The first slices are short, so that an early stop finds draws in every chain.
                seconds = min(max(account.seconds, STEP_SECONDS), SLICE_SECONDS)
                account.lane = lane
                limit = self.limit - time.monotonic()
                task = Assignment(account.number, account.position, account.wanted, seconds, limit)
                crew.send(lane, account, task, patience)

    def _enter(self, account: Account, done: Slice) -> None:
        account.job, account.position, account.state = done.job, done.position, done.state
        account.seconds += done.seconds
        self.notes.update(done.notes)
        self._keep(account, done.batches)
        if done.error:
            raise done.error

    def _unseal(self) -> None:
        while self.sealed and self.crew:
            account, packed = self.sealed[0]
            batches = self.crew.parcel.unpack(packed)
            self.sealed.popleft()
            self._keep(account, batches)

    def _keep(self, account: Account, batches: list[Draws]) -> None:
        account.batches += batches
        self.fresh += [(account.number, batch) for batch in batches]

    def states(self) -> list[Snapshot | None]:
        """Where each chain has got to, as data, if it is past its burn-in."""
        return [each.snapshot() for each in self.accounts]

    def chains(self) -> list[Draws]:
        """Each job's draws so far."""
        self._unseal()
        for account in self.accounts:
            account.batches = [concatenate(account.batches)]
        return [account.batches[0] for account in self.accounts]

    def answer(self, *, salvage: bool = True) -> Answer | None:
        """The draws so far. If there are none, what the jobs can `salvage`, which ends them."""
        chains, jobs = self.chains(), [each.job for each in self.accounts]
        if any(chains):
            answer = answer_of(jobs, chains)
        elif salvage and not self.overrun and any(chains := self._salvaged()):
            answer = answer_of([each.job for each in self.accounts], chains)
            if answer.markov:
                answer.doubt(
                    Doubt.BURN_IN,
                    "These draws are not yet the posterior: the chains were stopped during their "
                    "burn-in, and may still depend on where they started.",
                )
        else:
            return None
        return self.annotated(answer)

    def annotated(self, answer: Answer) -> Answer:
        if self.crew and self.crew.losses:
            answer.statistics["tasks_run_again"] = self.crew.losses
        if self.plan.forgiving:
            rejected_runs.report(self.notes.failures, answer)
        rejected_runs.report_rounding(self.notes.rounded, answer)
        return answer

    def _salvaged(self) -> list[Draws]:
        crew, chains = self.crew, []
        away = [each for each in self.accounts if each.away]
        if not (crew and away):
            return [concatenate(each.share.salvage().batches) for each in self.accounts]
        deadline = time.monotonic() + SALVAGE_SECONDS
        with suppress(LambethError):
            while (away or crew.tasks) and time.monotonic() < deadline:
                for lane in crew.idle():
                    if account := next((each for each in away if each.lane is lane), None):
                        away.remove(account)
                        task = Assignment(account.number, account.position, None)
                        crew.send(lane, account, task, SALVAGE_SECONDS)
                for account, reply in crew.receive():
                    if reply:
                        account.job, account.position = reply[0].job, reply[0].position
                        chains.append(concatenate(crew.parcel.unpack(reply[1])))
        return chains


def answer_of(jobs: list[Sampler], chains: list[Draws]) -> Answer:
    """Weighted batches combine by their evidence, so an island that died out still counts."""
    kind = type(jobs[0])
    kept = [*filter(None, chains)] if kind.markov else [concatenate(chains)]
    answer, draws = Answer(kept, markov=kind.markov), kept[0]
    if draws.attempts and draws.log_weights is not None:
        answer.log_evidence = log_total(draws.log_weights) - log(draws.attempts)
    kind.report(jobs, answer)
    return answer
