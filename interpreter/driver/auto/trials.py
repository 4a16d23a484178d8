"""Samplers tried in turn within a budget of time, and each run until its error is small."""

from __future__ import annotations

from contextlib import ExitStack
from math import inf

from ...inference.core.sampler import Scout
from ...posterior.findings import ABOUT_THE_PROGRAM, Doubt, Finding
from ...posterior.posterior import Posterior
from ...runtime.clock import now
from ..plans import Plan
from ..request import Request
from ..run_and_extend import draw, posterior_of
from ..sampling_rounds import Sampling
from .candidates import Candidate
from .multimodality import missed_mode

SECONDS, SIMULATOR_SECONDS = 7, 100
LONGEST_SECONDS = 30
"""A good answer is worth waiting for, so the search for one may go on past the budget."""
ERROR, SIMULATOR_ERROR = 0.025, 0.05
"""The Monte Carlo error that is small enough, in posterior standard deviations."""
TRIAL_ROUNDS, TRIAL_SHARE = 3, 0.25
"""The rounds, and the share of the budget, after which a failing sampler makes way for the next."""
FAR_SHORT = 8
SCOUT_SECONDS = 0.25
MOST_SAMPLES = 4_000_000


class Budget:
    """An answer that passes is improved until `deadline`. One is sought until `limit`."""

    def __init__(self, request: Request, *, simulates: bool) -> None:
        self.error = SIMULATOR_ERROR if simulates else ERROR
        self.seconds = request.timeout or (SIMULATOR_SECONDS if simulates else SECONDS)
        if request.samples and not request.timeout:
            self.seconds = inf
        self.longest = request.timeout or max(self.seconds, LONGEST_SECONDS)
        began = now()
        self.deadline, self.limit = began + self.seconds, began + self.longest

    def share(self, share: float) -> float:
        """The time at which so much of the budget, counted from now, will have gone."""
        return min(now() + share * self.seconds, self.limit)

    @property
    def spent(self) -> bool:
        return now() > self.limit


class Trial(ExitStack):
    """One sampler, which draws in growing rounds. It can go on until it is closed."""

    posterior: Posterior

    def __init__(self, candidate: Candidate, plan: Plan, request: Request, budget: Budget) -> None:
        super().__init__()
        self.candidate, self.budget = candidate, budget
        self.fixed = request.samples is not None
        self.samples = request.samples or candidate.samples
        self.sampling = self.enter_context(Sampling(plan, candidate.meeting(request)))
        self.sampling.limit = budget.limit
        self.seconds = 0.0

    def run(self, first_round_ends: float) -> None:
        ends = self.budget.share(TRIAL_SHARE)
        self._round(first_round_ends)
        for _ in range(TRIAL_ROUNDS - 1):
            if self._may_mend and now() < ends:
                self._grow(1.5 * self.posterior.health.shortfall, ends)
        while self._promises(self.budget.deadline) and self.posterior.health.shortfall > 1:
            self._grow(1.5 * self.posterior.health.shortfall, self.budget.deadline)
        self._improve()

    def persist(self) -> None:
        while self._promises(self.budget.limit):
            self._grow(1.5 * self.posterior.health.shortfall, self.budget.limit)
        self._improve()
        self.scout()

    def scout(self) -> None:
        """Local moves keep a chain in one mode, so it can pass and still be wrong."""
        plan, health = self.sampling.plan, self.posterior.health
        if issubclass(plan.factory, Scout) and health.healthy and not self.sampling.interrupted:
            seconds = max(SCOUT_SECONDS, self.seconds / 4) if self.budget.seconds < inf else inf
            deadline = min(now() + seconds, self.budget.limit)
            if warning := missed_mode(plan, health, plan.source(0), deadline):
                health.add(Finding(Doubt.MISSED_MODE, warning))

    @property
    def doubts(self) -> set[Doubt]:
        return {finding.kind for finding in self.posterior.health.findings}

    def _promises(self, deadline: float) -> bool:
        """Whether, at the rate so far, its diagnostics would pass in time."""
        growth = max(self.posterior.health.shortfall, 1.5)
        in_time = now() + (growth - 1) * self.seconds < deadline
        return self._may_mend and in_time and growth * self.sampling.drawn <= MOST_SAMPLES

    def _improve(self) -> None:
        budget = self.budget
        while self._may_grow and self.posterior.health.healthy and not self.precise:
            if now() > budget.deadline:
                break
            self._grow(1.2 * (self.posterior.health.error / budget.error) ** 2, budget.deadline)

    @property
    def precise(self) -> bool:
        return self.posterior.health.healthy and self.posterior.health.error <= self.budget.error

    @property
    def _may_grow(self) -> bool:
        drawn, stopped = self.sampling.drawn, self.sampling.interrupted or self.sampling.finished
        return 0 < drawn < MOST_SAMPLES and not (self.fixed or stopped or self.budget.spent)

    @property
    def _may_mend(self) -> bool:
        """More draws do not mend what the algorithm itself complains of."""
        health = self.posterior.health
        return self._may_grow and not (health.healthy or self._complaints)

    @property
    def _complaints(self) -> int:
        return sum(each.kind not in ABOUT_THE_PROGRAM for each in self.posterior.answer.findings)

    def _grow(self, growth: float, deadline: float) -> None:
        self.samples = min(int(self.sampling.drawn * min(max(growth, 2), 8)), MOST_SAMPLES)
        self._round(deadline)
        self.posterior.partial = self.sampling.interrupted

    def _round(self, deadline: float) -> None:
        began = now()
        draw(self.sampling, self.samples, deadline)
        self.seconds += now() - began
        self.posterior = posterior_of(self.sampling)

    def rank(self) -> tuple[bool, int, float]:
        """The best is least. Of those that are far from passing, none is better than the first."""
        health = self.posterior.health
        return not health.healthy, self._complaints, min(health.shortfall, FAR_SHORT)

    def ending(self) -> str:
        budget = self.budget
        if self.fixed or self.sampling.interrupted or Doubt.NOT_A_NUMBER in self.doubts:
            return ""
        if self.precise:
            return f" It ran until the error was below {budget.error} sd."
        if budget.spent or (self.posterior.health.healthy and now() > budget.deadline):
            seconds = budget.longest if budget.spent else budget.seconds
            return f" It stopped at the time budget of {seconds:g} s; a timeout sets another."
        return " It stopped because more draws were not helping enough."
