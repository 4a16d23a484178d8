"""`auto`: the first suitable algorithm whose diagnostics pass, run until its error is small."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from math import inf

from ....stdlib.errors import LambethError, Overflow, Unsupported, suggestion
from ....stdlib.keyword_options import spelled_like
from ....stdlib.random import Source
from ...compiler.query_compiler import Model
from ...posterior.findings import Doubt
from ...posterior.posterior import Posterior
from ..plans import Plan, plan
from ..request import Request
from ..run_and_extend import NoDraws, run_plan
from .improper_posterior import check_proper, overflow_finding
from .model_features import ModelFeatures
from .policy_table import SAMPLERS, SOLVERS, STREAMERS, PolicyRow
from .trials import Trial
from .work_budget import WorkBudget

FEW_SAMPLES = 1000
"""With fewer than this asked for, failed diagnostics are no reason to try another algorithm."""
_FROM_THE_PRIOR = ("importance", "smc")


def solve(model: Model, request: Request, source: Source) -> Posterior:
    query = _features_of(model, request, source)
    for row, _, planned in _accepting_plans(SOLVERS, query, request):
        if not planned.made[0].findings:
            return _with_reason(run_plan(planned, request), row.reason.format(query=query))
    query.budget = WorkBudget(request, simulates=query.simulates)
    with ExitStack() as stack:
        return _try_samplers(query, request, stack)


def choose(model: Model, request: Request, source: Source) -> Plan:
    """The plan for a stream."""
    query = _features_of(model, request, source)
    for *_, planned in _accepting_plans(SOLVERS, query, request):
        if not planned.made[0].findings:
            return planned
    return next(_accepting_plans(STREAMERS, query, request, stream=True, last=True))[2]


def _features_of(model: Model, request: Request, source: Source) -> ModelFeatures:
    for name in request.options:
        written, *known = (spelled_like(name, each) for each in (name, *vars(request), "seed"))
        hint = suggestion(written, known)
        raise LambethError(f"{written} is not an option unless an algorithm is named{hint}")
    return ModelFeatures(model, request, source.spawn())


def _accepting_plans(
    rows: Iterable[PolicyRow],
    query: ModelFeatures,
    request: Request,
    *,
    stream: bool = False,
    last: bool = False,
) -> Iterator[tuple[PolicyRow, Request, Plan]]:
    """The rows that suit and accept the query, each once. If they are the `last` and none does,
    the first refusal is the error."""
    refusal, seen = None, []
    for row in rows:
        if row.suits(query) and (wanted := row.meeting(request, query)) not in seen:
            seen.append(wanted)
            limited = replace(wanted, timeout=query.patience)
            try:
                yield row, wanted, plan(query.model, limited, query.source.spawn(), stream=stream)
                last = False
            except Unsupported as error:
                refusal = refusal or error
    if last and refusal:
        raise refusal


def _try_samplers(query: ModelFeatures, request: Request, stack: ExitStack) -> Posterior:
    """Each sampler has a trial until one passes. If none does, the best gets the work left."""
    budget = query.budget
    tried: list[Trial] = []
    rows = (row for row in SAMPLERS if not row.after or (tried and row.after & tried[-1].doubts))
    for row, wanted, planned in _accepting_plans(rows, query, request, last=True):
        limited = replace(wanted, timeout=budget.clock_seconds)
        trial = Trial(row, planned, limited, query, fixed=request.samples is not None)
        try:
            stack.enter_context(trial).run()
            tried.append(trial)
            if not trial.sampling.interrupted:
                check_proper(planned, trial.posterior)
                trial.scout()
        except LambethError as error:
            if row.algorithm not in _FROM_THE_PRIOR and isinstance(error, Overflow):
                return _explain_overflow(query, request, error)
            if not (tried and isinstance(error, NoDraws)):
                raise
        except KeyboardInterrupt:
            if not tried:
                raise
            break
        best = min(tried, key=Trial.rank)
        for each in {trial, *tried} - {best}:
            each.close()
        few = (request.samples or inf) < FEW_SAMPLES
        hopeless = Doubt.OVERFLOW in best.doubts or not query.observes
        spent = budget.is_late or budget.left(budget.longest) <= 0
        if best.posterior.health.healthy or few or hopeless or spent or trial.sampling.interrupted:
            break
    else:
        with suppress(KeyboardInterrupt):
            min(tried, key=Trial.rank).persist()
    best = min(tried, key=Trial.rank)
    reason = best.row.reason.format(query=query)
    names = dict.fromkeys(each.row.algorithm for each in tried)
    if others := [name for name in names if name != best.row.algorithm]:
        reason += f", and {' and '.join(others)} did worse"
    return _with_reason(best.posterior, reason, best.ending())


def _explain_overflow(features: ModelFeatures, request: Request, error: LambethError) -> Posterior:
    """After a chain has overflowed, answer by SMC, whose weights show infinite evidence."""
    request = replace(request, algorithm="smc")
    posterior = run_plan(plan(features.model, request, features.source.spawn()), request)
    posterior.health.add(overflow_finding(error))
    return posterior


def _with_reason(posterior: Posterior, reason: str, ending: str = "") -> Posterior:
    posterior.answer.statistics["reason"] = f"Chosen because {reason}.{ending}"
    return posterior
