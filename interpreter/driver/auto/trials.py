"""One sampler's trial under `auto`: rounds of draws that grow until its error is small."""

from __future__ import annotations

from contextlib import ExitStack
from math import inf, sqrt

from ...posterior.diagnostics import Diagnostics
from ...posterior.findings import ABOUT_THE_PROGRAM, Doubt, Finding
from ...posterior.posterior import Posterior
from ...runtime.clock import now
from ..plans import Plan
from ..request import Request
from ..run_and_extend import draw, posterior_of
from ..sampling_rounds import Sampling
from .model_features import ModelFeatures
from .policy_table import PolicyRow
from .second_opinion import find_difference
from .work_budget import DRAW_SECONDS

TRIAL_ROUNDS, TRIAL_SHARE = 3, 0.25
"""The rounds, and the share of the budget, after which a failing sampler makes way for the next."""
LATE_SHARE = 0.7
"""The share of the budget that a trial has even when others have used it up."""
FIRST_DRAWS = 200
"""So many draws show what a chain's draws cost."""
LEAST_GROWTH = 1.2
OUTPACING = 2
SD_ERROR = 2.5
"""The error that is allowed in an sd, as a multiple of that in a mean."""
ROUGH_ERROR = 0.05
"""A larger error is worth work beyond the budget, after a dear burn-in."""
ROUGH_SD_ERROR = 0.08
MOST_EFFECTIVE = 30_000
RARE_VALUE_SECONDS = 0.15
"""The work that goes into looking for another value of a result that has not varied."""
FAR_SHORT, FEWEST_POINTS = 8, 10
POLISH_SECONDS, MOST_POLISHED, POLISHED_NUMBERS = 0.3, 20_000, 400_000
MOST_SAMPLES = 4_000_000
STRAY_SHARE = 0.2
"""The share of its draws that a chain gives up if it began far from the posterior."""
_CURED_BY_PARTICLES = {Doubt.LOW_ESS, Doubt.PARTICLES_COLLAPSED} | ABOUT_THE_PROGRAM
_INCURABLE = {Doubt.BURN_IN, Doubt.SEPARATE_MODES}


class Trial(ExitStack):
    """One sampler, which draws in growing rounds. It can go on until it is closed."""

    posterior: Posterior
    is_checked = False
    """Whether a second opinion has been asked for."""
    missed: Finding | None = None
    """What a second opinion found against it."""
    is_outpaced = False
    opinion: Diagnostics | None = None

    def __init__(
        self, row: PolicyRow, plan: Plan, request: Request, query: ModelFeatures, *, fixed: bool
    ) -> None:
        """A `fixed` trial draws the request's samples and no more."""
        super().__init__()
        self.row, self.query, self.budget, self.fixed = row, query, query.budget, fixed
        self.sampling = self.enter_context(Sampling(plan, request))
        self.sampling.limit = self.budget.limit
        self.allowance = max(
            self.budget.seconds, self.budget.spent + LATE_SHARE * self.budget.seconds
        )
        """The work of all trials together at which this one stops."""
        self.work = self.draw_work = 0.0
        """The work done so far, and that of one more draw."""

    def run(self) -> None:
        """Draw until the diagnostics pass, or no longer promise to within the allowance."""
        budget = self.budget
        self.begin()
        allowed, markov = TRIAL_SHARE * budget.seconds, self.sampling.plan.factory.markov
        for later in range(TRIAL_ROUNDS - 1):
            # A chain that is far from passing may yet arrive, but weights only add up.
            shortfall = self.posterior.health.shortfall
            promises = shortfall * self.work < budget.seconds
            if self._may_mend and (promises or (markov and (shortfall < inf or not later))):
                self.grow(1.5 * shortfall, allowed - self.work, budget.limit)
        while (markov or self.doubts <= _CURED_BY_PARTICLES) and self._mend(self.allowance):
            pass
        # A ladder of derived moves costs ten times as much, so mere slowness is better waited out.
        if self.row.is_derived and self._may_mend and allowed < self.work < self.allowance * 0.6:
            self.grow(2, budget.left(budget.longest), budget.limit)
        while self.row.is_derived and self.posterior.health.shortfall < FAR_SHORT / 2:
            if not self._mend(0.6 * budget.longest):
                break
        if markov and self.posterior.health.shortfall < 2:
            self._mend(budget.longest)

    def begin(self) -> None:
        """Draw the first round, or as much of it as the budget allows."""
        budget, sampling = self.budget, self.sampling
        samples = sampling.request.samples or 0
        if (sampling.plan.factory.markov or self.row.retries) and not (
            self.fixed or budget.by_clock
        ):
            self._draw(min(samples, FIRST_DRAWS), budget.limit)
            if self.row.retries:
                runs = max(sum(chain.attempts for chain in sampling.chains()), 1)
                samples = int(
                    min(samples, max(samples * sampling.drawn / runs, 1.1 / budget.error**2))
                )
            affordable = budget.left(max(budget.longest, self.allowance)) / max(
                self.draw_work, DRAW_SECONDS
            )
            samples = int(min(samples, sampling.drawn + max(affordable, 0)))
        if not (sampling.interrupted or sampling.overrun):
            self._draw(samples, budget.limit)
        self._judge(budget.limit)

    def persist(self) -> None:
        """Go on for as long as the diagnostics promise to pass. Chains that promise nothing may
        still arrive, so they get one more round."""
        budget = self.budget
        if self._may_mend and self.sampling.plan.factory.markov and not self._mend(budget.longest):
            self.grow(8, budget.left(budget.longest) / 2, budget.limit)
        while self._mend(self.budget.longest):
            pass

    def improve(self) -> None:
        budget = self.budget
        while self.posterior.health.healthy and not self.precise and now() < budget.deadline:
            if not self.grow(1.2 * self._imprecision, budget.left(self.allowance), budget.deadline):
                break
        health = self.posterior.health
        if health.healthy and health.error > ROUGH_ERROR:
            growth, owed = 1.2 * (health.error / ROUGH_ERROR) ** 2, self._owed
            # These pass while they may yet be a tenth of an sd out.
            if self.row.is_derived or self.row.is_guided:
                owed = max(owed, budget.left(budget.longest / (1 if growth > 2 else 2)))
            if owed > 0:
                self.grow(growth, owed, budget.limit)
        while self.posterior.health.healthy and self.posterior.health.unsettled_part:
            if not self.grow(3, budget.left(budget.longest), budget.deadline):
                break
        health = self.posterior.health
        if health.healthy and health.is_constant and self.sampling.drawn < MOST_EFFECTIVE:
            self.grow(MOST_EFFECTIVE * health.error**2, RARE_VALUE_SECONDS, budget.deadline)

    def polish(self) -> None:
        """Take the draws that cost less than compiling and checking have."""
        if self.row.polished and self.precise:
            most = min(MOST_POLISHED, POLISHED_NUMBERS / max(self.sampling.plan.made[0].width, 1))
            if (growth := (most - 0.5) / self.sampling.drawn) >= 2:
                self.grow(growth, POLISH_SECONDS, self.budget.deadline)

    def compare(self, opinion: Diagnostics, *, mixes: bool) -> None:
        """Add a finding if the draws so far differ from a second opinion."""
        health, self.opinion = self.posterior.health, opinion
        if name := find_difference(health, opinion, mixes=mixes):
            self.missed = Finding(
                Doubt.MISSED_MODE,
                f"Parallel tempering found mass that these draws have missed, and differs about "
                f"{name}, so these estimates may be far off. Try parallel-tempering with more "
                "samples.",
            )
            health.add(self.missed)

    def is_slower_than(self, other: Trial) -> bool:
        """Whether another trial would reach the error that is wanted in far less work."""
        own, rival = (
            each.draw_work * each.sampling.drawn * each._imprecision for each in (self, other)
        )
        # A slow chain also understates its error, so it gives way even if it would soon finish.
        margin = OUTPACING if own > TRIAL_SHARE * self.budget.seconds else 2 * OUTPACING
        return own > margin * rival and not self.fixed

    def reconsider(self, tempering: Trial) -> None:
        """Withdraw the finding of a short second opinion, if a longer run does not bear it out."""
        health, other = self.posterior.health, tempering.posterior.health
        longer = tempering.sampling.drawn > self.query.checking_draws
        if self.missed and longer and not find_difference(health, other):
            health.withdraw(self.missed)
            self.missed, self.opinion = None, other

    def grow(self, growth: float, work: float, deadline: float) -> bool:
        """Draw a round with at most so much work, and say whether there was room for one."""
        drawn = self.sampling.drawn
        if not self._may_grow:
            return False
        growth = min(max(growth, 1.4 if self.posterior.health.healthy else 2), 8)
        samples = min(drawn * growth, drawn + work / self.draw_work, MOST_SAMPLES)
        if samples < LEAST_GROWTH * drawn:
            return False
        # A failed round may have been spoiled by its start, and little is lost with it.
        is_spoiled = samples >= 4 * drawn and not self.posterior.health.healthy
        self._draw(int(samples) + 1, deadline)
        if is_spoiled and self._has_whole_chains:
            self.sampling.discard(drawn)
        self._judge(deadline)
        self.posterior.partial = self.sampling.interrupted
        return True

    def _judge(self, deadline: float) -> None:
        """Make the answer, with a longer burn-in if its first draws are not from the posterior."""
        sampling = self.sampling
        self.posterior = posterior_of(sampling)
        if Doubt.BURN_IN in self.doubts and self._has_whole_chains:
            stray = int(STRAY_SHARE * sampling.drawn) // len(sampling.jobs) * len(sampling.jobs)
            self._draw(sampling.drawn + stray, deadline)
            if self._has_whole_chains:
                sampling.discard(stray)
            self.posterior = posterior_of(sampling)

    @property
    def _owed(self) -> float:
        """However dear its burn-in was, a chain may do the work of as many draws."""
        plan = self.sampling.plan
        return (plan.burn * len(plan.seeds) / plan.thin - self.sampling.drawn) * self.draw_work

    @property
    def _has_whole_chains(self) -> bool:
        return self.sampling.plan.factory.markov and not self.sampling.partial

    def _mend(self, seconds: float) -> bool:
        """Draw a round if, at the rate so far, the diagnostics would pass within so much work."""
        budget, shortfall = self.budget, self.posterior.health.shortfall
        needed = max(shortfall, 1.5) * self.sampling.drawn
        work = (needed - self.sampling.drawn) * self.draw_work
        owed = self._owed
        promises = needed <= MOST_SAMPLES and work < max(
            seconds * budget.cores - budget.spent, owed
        )
        return (
            self._may_mend
            and promises
            and self.grow(1.5 * shortfall, max(budget.left(seconds), owed), budget.limit)
        )

    def _draw(self, samples: int, deadline: float) -> None:
        sampling, plan = self.sampling, self.sampling.plan
        try:
            draw(sampling, samples, deadline)
        finally:
            engine = "natively paused" if plan.is_natively_paused else plan.engine
            engine = "native replays" if self.row.is_derived and engine == "native" else engine
            runs = plan.made[0].runs_per_draw(sampling.chains(), sampling.statistics())
            self.draw_work = runs * plan.thin * self.query.run_seconds(engine) + DRAW_SECONDS
            burned = sum(job.discarded + plan.burn / plan.thin for job in sampling.jobs)
            work = self.draw_work * (sampling.drawn + burned)
            self.budget.spent += work - self.work
            self.work = work

    @property
    def doubts(self) -> set[Doubt]:
        kinds = {finding.kind for finding in self.posterior.health.findings}
        return kinds | {Doubt.OUTPACED} if self.is_outpaced else kinds

    @property
    def precise(self) -> bool:
        return self.posterior.health.healthy and self._imprecision <= 1

    @property
    def has_rough_sd(self) -> bool:
        """Whether time ran out while a long tail still left some sd in doubt."""
        health = self.posterior.health
        is_cut_short = now() > self.budget.deadline
        return is_cut_short and health.error * sqrt(health.kurtosis - 1) / 2 > ROUGH_SD_ERROR

    @property
    def _imprecision(self) -> float:
        """The factor by which the draws must grow. A rare value needs more, to fix the sd."""
        health, error = self.posterior.health, self.budget.error
        for_sd = min((health.kurtosis - 1) / (2 * SD_ERROR * error) ** 2, MOST_EFFECTIVE)
        parts = () if health.answer.markov else filter(None, map(health.of, health.main_parts))
        # A part that few draws have is no reason to go on for ever.
        variance = max(
            [health.error**2, *(1 / max(each.ess, (health.ess or 1) / 10) for each in parts)]
        )
        return variance * max(error**-2, for_sd)

    @property
    def _may_grow(self) -> bool:
        drawn, stopped = self.sampling.drawn, self.sampling.interrupted or self.sampling.finished
        return 0 < drawn < MOST_SAMPLES and not (self.fixed or stopped or self.budget.is_late)

    @property
    def _may_mend(self) -> bool:
        """More draws do not mend what the algorithm itself complains of."""
        health = self.posterior.health
        return self._may_grow and not (
            health.healthy or self._complaints or self.doubts & _INCURABLE
        )

    @property
    def _complaints(self) -> int:
        mendable = ABOUT_THE_PROGRAM | {Doubt.LOW_ESS}
        return sum(each.kind not in mendable for each in self.posterior.answer.findings)

    def rank(self) -> tuple[float, ...]:
        """The best is least. Of those that are far from passing, none is better than the first,
        unless the first's draws come down to a few points."""
        health = self.posterior.health
        is_collapsed = not health.answer.markov and (health.ess or inf) < FEWEST_POINTS
        is_degenerate = is_collapsed or Doubt.STUCK in self.doubts
        flaws = not health.healthy, bool(self.missed), self.is_outpaced, is_degenerate
        return *flaws, self._complaints, min(health.shortfall, FAR_SHORT)

    def ending(self) -> str:
        budget, healthy = self.budget, self.posterior.health.healthy
        if self.fixed or self.sampling.interrupted or Doubt.NOT_A_NUMBER in self.doubts:
            return ""
        if healthy and self.posterior.health.error <= budget.error:
            return f"It ran until the error was below {budget.error} sd."
        if budget.is_late or (healthy and now() > budget.deadline):
            seconds = budget.clock_seconds if budget.is_late else budget.patience
            if not budget.is_late and (over := now() - budget.deadline) > max(seconds / 2, 5):
                return f"Its first sound answer took {seconds + over:.0f} s, so it stopped there."
            return f"It stopped at the time budget of {seconds:g} s; a timeout sets another."
        if (healthy or self._may_mend) and LEAST_GROWTH * self.sampling.drawn < MOST_SAMPLES:
            return "It stopped at its budget of work; a timeout sets another."
        return "" if Doubt.BURN_IN in self.doubts else "More draws would not have helped enough."
