"""`auto`: the first suitable algorithm whose answer passes its diagnostics and a second opinion."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from contextlib import ExitStack, suppress
from dataclasses import replace
from math import inf

from ....stdlib.errors import Degenerate, LambethError, Overflow, Unsupported, suggestion
from ....stdlib.keyword_options import spelled_like
from ....stdlib.random import Source
from ...compiler.query_compiler import Model
from ...inference.core.initial_search import NoRunFound, ever_overflows
from ...inference.traces.event_recorder import Tracer
from ...posterior.findings import Doubt
from ...posterior.posterior import Posterior
from ...runtime.clock import counting_processor_time
from ...runtime.time_limit import OutOfTime
from ..algorithms import all_options
from ..plans import Plan, plan
from ..request import Request
from ..run_and_extend import NoDraws, run_plan
from .explanation import explain_choice
from .improper_posterior import check_proper
from .model_features import ModelFeatures
from .policy_table import LOCAL_CHAINS, SAMPLERS, SECOND_OPINION, SOLVERS, STREAMERS, PolicyRow
from .second_opinion import deserves_longer_look, starting_from
from .trials import Trial
from .work_budget import WorkBudget

FEW_SAMPLES = 1000
"""With fewer than this asked for, the first answer is given, whatever its diagnostics."""
LONGER_LOOK_SECONDS = 1.5


def solve(model: Model, request: Request, source: Source) -> Posterior:
    query = _features_of(model, request, source)
    solvers = Planner(query, request)
    for row, _, planned in solvers.accepting(SOLVERS):
        if not planned.made[0].findings:
            planned.made[0].statistics["reason"] = f"Chosen because {row.reason_for(query)}."
            return run_plan(planned, request)
    query.exact_refusal = solvers.refusals.get("exact")
    with counting_processor_time(not (request.timeout or query.simulates)):
        query.budget = WorkBudget(request, simulates=query.simulates)
        with SamplerSearch(query, request) as search:
            try:
                return search.run()
            except NoRunFound as error:
                if refusal := query.exact_refusal:
                    why = refusal.obstacle or refusal.message
                    error.message += f". exact was tried first, and refused: {why}"
                raise


def choose(model: Model, request: Request, source: Source) -> Plan:
    """The plan for a stream."""
    query = _features_of(model, request, source)
    for *_, planned in Planner(query, request).accepting(SOLVERS):
        if not planned.made[0].findings:
            return planned
    planner = Planner(query, request)
    for *_, planned in planner.accepting(STREAMERS, stream=True):
        return planned
    raise planner.failures[0]


def _features_of(model: Model, request: Request, source: Source) -> ModelFeatures:
    for name in filter("initial".__ne__, request.options):
        written, *known = (spelled_like(name, each) for each in (name, *vars(request), "seed"))
        hint = suggestion(written, known)
        raise LambethError(f"{written} is not an option unless an algorithm is named{hint}")
    return ModelFeatures(model, request, source.spawn())


class Planner:
    """Reads a table, and plans no request twice."""

    def __init__(self, query: ModelFeatures, request: Request) -> None:
        self.query, self.request = query, request
        self.seen: list[Request] = []
        self.failures: list[LambethError] = []
        """Why algorithms could not run."""
        self.refusals: dict[str, Unsupported] = {}
        """The first refusal of each algorithm."""

    def accepting(
        self, rows: Sequence[PolicyRow], doubts: Set[Doubt] = frozenset(), *, stream: bool = False
    ) -> Iterator[tuple[PolicyRow, Request, Plan]]:
        """The rows that suit the query after some findings, and whose algorithms accept it."""
        query = self.query
        for row in rows:
            if (row.after and not row.after & doubts) or not row.suits(query):
                continue
            wanted = row.meeting(self.request, query)
            if self.request.options and not row.continues:
                # Only `initial` can be given, and it calls for a chain.
                if "initial" not in all_options(row.algorithm):
                    continue
                wanted = replace(wanted, options=wanted.options | self.request.options)
            if wanted not in self.seen:
                self.seen.append(wanted)
                limited = replace(wanted, timeout=query.patience)
                try:
                    planned = plan(query.model, limited, query.source.spawn(), stream=stream)
                except Unsupported as error:
                    self.failures.append(error)
                    self.refusals.setdefault(row.algorithm, error)
                else:
                    yield row, wanted, planned


class SamplerSearch(ExitStack):
    """Each sampler has a trial until one passes. If none does, the best gets the work left."""

    def __init__(self, query: ModelFeatures, request: Request) -> None:
        super().__init__()
        self.query, self.request, self.budget = query, request, query.budget
        self.planner = Planner(query, request)
        self.tried: list[Trial] = []
        self.doubts: Set[Doubt] = frozenset()
        """The findings of the last trial."""
        self.lead: Posterior | None = None
        """The draws from which a row that `continues` starts."""

    @property
    def best(self) -> Trial:
        return min(self.tried, key=Trial.rank)

    def run(self) -> Posterior:
        try:
            self._search()
            if self.tried and not self.best.posterior.health.healthy:
                self.best.persist()
                self._check(self.best)
                self._search()
            if self.tried:
                self.best.improve()
        except (KeyboardInterrupt, OutOfTime):
            if not self.tried:
                raise
        if not self.tried:
            raise self.planner.failures[0]
        best = self.best  # Explaining may add a finding, and so change the ranks.
        explain_choice(best, self.tried, self.query)
        return best.posterior

    def _search(self) -> None:
        while not self._is_over() and self._try_next():
            pass

    def _is_over(self) -> bool:
        if not self.tried:
            return False
        last, budget = self.tried[-1], self.budget
        if last.sampling.interrupted or budget.is_late:
            return True
        if self.best.posterior.health.healthy:
            return Doubt.OUTPACED not in self.doubts
        if (self.request.samples or inf) < FEW_SAMPLES or not self.query.observes:
            return True
        if last.row.continues:
            # No sampler that moves locally would find what this one has, or pass an overflow.
            return Doubt.OVERFLOW in self.doubts or any(each.missed for each in self.tried)
        if Doubt.OVERFLOW in last.doubts:
            return not self.query.tempering_draws
        if self.doubts & {Doubt.CHAINS_DISAGREE, Doubt.SEPARATE_MODES} and self._may_temper:
            return False
        return budget.left(budget.longest) <= 0 and Doubt.MISSED_MODE not in self.doubts

    @property
    def _may_temper(self) -> bool:
        is_untried = not any(each.row.continues for each in self.tried)
        return is_untried and bool(self.query.tempering_draws)

    def _try_next(self) -> bool:
        """Run the first row that is left, and say whether there was one."""
        rows = SAMPLERS
        if any(Doubt.SEPARATE_MODES in each.doubts for each in self.tried):
            # Chains that move locally would pass only if they all fell into one mode.
            rows = [row for row in rows if row.algorithm not in LOCAL_CHAINS]
        if not (found := next(self.planner.accepting(rows, self.doubts), None)):
            return False
        trial = self._trial_of(*found, fixed=self.request.samples is not None)
        try:
            trial.run()
        except LambethError as error:
            overflowed = self._is_overflow(error)
            too_slow = self.tried and isinstance(error, NoDraws | NoRunFound | OutOfTime)
            if not (overflowed or too_slow or isinstance(error, Unsupported)):
                raise
            if overflowed and trial.row.continues and not self.tried:
                raise
            self.planner.failures.insert(0 if overflowed else len(self.planner.failures), error)
            self.doubts = {Doubt.OVERFLOW} if overflowed else frozenset()
            trial.close()
            return True
        self.tried.append(trial)
        if not trial.sampling.interrupted:
            check_proper(trial.sampling.plan, trial.posterior)
        if trial.row.continues:
            for earlier in self.tried[:-1]:
                earlier.reconsider(trial)
        self._check(trial)
        for each in self.tried:
            if each is not self.best:
                each.close()
        return True

    def _is_overflow(self, error: LambethError) -> bool:
        if isinstance(error, Degenerate):
            return ever_overflows(Tracer(self.query.model, self.query.source.spawn()).trace)
        return isinstance(error, Overflow)

    def _trial_of(self, row: PolicyRow, wanted: Request, planned: Plan, *, fixed: bool) -> Trial:
        # Runs of an open-ended chain that never arrived may have grown very long.
        if row.continues and self.lead and (self.query.graph or not self._is_lost()):
            planned = starting_from(planned, self.lead)
        limited = replace(wanted, timeout=self.budget.clock_seconds)
        return self.enter_context(Trial(row, planned, limited, self.query, fixed=fixed))

    def _is_lost(self) -> bool:
        last = self.tried[-1]
        return self.lead is last.posterior and last.posterior.health.shortfall == inf

    def _check(self, trial: Trial) -> None:
        """Get a second opinion on an answer that has passed its own diagnostics, and improve the
        answer unless that opinion is the better one to go on with."""
        self.lead, check = trial.posterior, None
        few = (self.request.samples or inf) < FEW_SAMPLES or trial.sampling.interrupted
        if trial.row.checked and trial.posterior.health.healthy and not (few or trial.is_checked):
            trial.is_checked = True
            if check := self._second_opinion(trial):
                may_yield = self._may_temper and not (
                    trial.row.is_derived or self.query.sums_out_steps
                )
                trial.is_outpaced = may_yield and trial.is_slower_than(check)
                self._compare(trial, check)
        if not (trial.is_outpaced or trial.precise) and trial.posterior.health.healthy:
            trial.improve()
            if check:
                self._compare(trial, check)
        if check:
            with check, suppress(Overflow, NoDraws, OutOfTime):
                self._look_longer(trial, check)
        if not trial.is_outpaced:
            trial.polish()
        self.doubts = trial.doubts

    def _second_opinion(self, trial: Trial) -> Trial | None:
        if self.budget.is_late:
            return None
        self.query.work_to_check = trial.work
        request = replace(self.request, samples=None, chains=None, burn=None, thin=1)
        planner = Planner(self.query, replace(request, workers=1, executor=None))
        for row, wanted, planned in planner.accepting([SECOND_OPINION]):
            burn = (wanted.samples or 0) // len(planned.seeds) // 2
            check = self._trial_of(row, wanted, replace(planned, burn=burn), fixed=True)
            with suppress(Overflow, NoDraws, OutOfTime):
                check.begin()
                if check.sampling.interrupted:
                    raise KeyboardInterrupt
                return check
        return None

    def _compare(self, trial: Trial, check: Trial) -> None:
        mixes = all(each.posterior.health.healthy for each in self.tried if each.row.continues)
        self.lead = check.posterior
        trial.compare(check.posterior.health, mixes=mixes and not self.query.sums_out_steps)

    def _look_longer(self, trial: Trial, check: Trial) -> None:
        """Lengthen a second opinion for as long as it hints at a difference."""
        check.fixed, most = False, check.work + max(LONGER_LOOK_SECONDS, trial.work / 2)
        while (
            trial.posterior.health.healthy
            and not (trial.is_outpaced or self.query.sums_out_steps)
            and deserves_longer_look(trial.posterior.health, check.posterior.health)
            and check.grow(3.5, most - check.work, self.budget.deadline)
        ):
            if check.sampling.interrupted:
                raise KeyboardInterrupt
            self._compare(trial, check)
