"""`auto`: the first suitable algorithm whose diagnostics pass, run until its error is small."""

from __future__ import annotations

from collections.abc import Iterator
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
from ..workers.subprocess_executor import cores
from .candidates import Candidate, ModelFeatures
from .improper_posterior import check_proper, overflow_finding
from .trials import Budget, Trial

FEW_SAMPLES = 1000
"""With fewer than this asked for, failed diagnostics are no reason to try another algorithm."""
_FROM_THE_PRIOR = ("importance", "smc")


def solve(model: Model, request: Request, source: Source) -> Posterior:
    features = _features_of(model, request, source)
    for candidate, planned in _accepting_plans(features.solvers(), features, request):
        if not planned.made[0].findings:
            return _with_reason(run_plan(planned, request), candidate.reason)
    with ExitStack() as stack:
        return _try_samplers(features, request, stack)


def choose(model: Model, request: Request, source: Source) -> Plan:
    """The plan for a stream."""
    features = _features_of(model, request, source)
    for _, planned in _accepting_plans(features.solvers(), features, request):
        if not planned.made[0].findings:
            return planned
    return next(_accepting_plans(features.streamers(), features, request, stream=True, last=True))[
        1
    ]


def _features_of(model: Model, request: Request, source: Source) -> ModelFeatures:
    for name in request.options:
        written, *known = (spelled_like(name, each) for each in (name, *vars(request), "seed"))
        hint = suggestion(written, known)
        raise LambethError(f"{written} is not an option unless an algorithm is named{hint}")
    features = ModelFeatures(model, request.engine, source.spawn())
    features.seconds = Budget(request, simulates=features.simulates).longest
    return features


def _accepting_plans(
    candidates: Iterator[Candidate],
    features: ModelFeatures,
    request: Request,
    *,
    stream: bool = False,
    last: bool = False,
) -> Iterator[tuple[Candidate, Plan]]:
    """Those that accept the query. If they are the `last` and none does, that is the error."""
    refusal, seen = None, []
    for candidate in candidates:
        if (wanted := candidate.meeting(request)) not in seen:
            seen.append(wanted)
            limited = replace(wanted, timeout=features.seconds)
            try:
                yield (
                    candidate,
                    plan(features.model, limited, features.source.spawn(), stream=stream),
                )
                last = False
            except Unsupported as error:
                refusal = refusal or error
    if last and refusal:
        raise refusal


def _try_samplers(features: ModelFeatures, request: Request, stack: ExitStack) -> Posterior:
    """Each sampler has a trial until one passes. If none does, the best gets the time left."""
    budget = Budget(request, simulates=features.simulates and not features.graph)
    tried: list[Trial] = []
    candidates = (
        each
        for each in features.samplers(budget.seconds * (request.workers or cores()))
        if not each.retry_on or (tried and each.retry_on & tried[-1].doubts)
    )
    for candidate, planned in _accepting_plans(candidates, features, request, last=True):
        limited = replace(request, timeout=budget.longest)
        trial = stack.enter_context(Trial(candidate, planned, limited, budget))
        # The first round of all may take all the time there is, so that there is an answer.
        patient = not (tried or request.timeout or features.simulates)
        try:
            trial.run(budget.limit if patient else budget.share(1))
            tried.append(trial)
            if not trial.sampling.interrupted:
                check_proper(planned, trial.posterior)
                trial.scout()
        except LambethError as error:
            if candidate.algorithm not in _FROM_THE_PRIOR and isinstance(error, Overflow):
                return _explain_overflow(features, request, error)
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
        hopeless = Doubt.OVERFLOW in best.doubts
        if (
            best.posterior.health.healthy
            or few
            or hopeless
            or budget.spent
            or trial.sampling.interrupted
        ):
            break
    else:
        with suppress(KeyboardInterrupt):
            min(tried, key=Trial.rank).persist()
    best = min(tried, key=Trial.rank)
    reason, names = best.candidate.reason, dict.fromkeys(each.candidate.algorithm for each in tried)
    if others := [name for name in names if name != best.candidate.algorithm]:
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
