"""`auto` with a learned proposal: that alone if it serves these data, and else the usual policy.

Training by likelihood spreads a proposal over every mode of data like its own. For those, weights
that pass their diagnostics need no second opinion, which would take far longer than the answer.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ....stdlib.random import Source
from ...compiler.query_compiler import Model
from ...inference.learned.proposal import apply_proposal
from ...posterior.findings import ABOUT_THE_PROGRAM
from ...posterior.posterior import Posterior
from ...runtime.clock import now
from ...runtime.error_positions import located
from ..plans import plan
from ..request import Request
from ..run_and_extend import NoDraws, draw, posterior_of
from ..sampling_rounds import Sampling
from . import policy
from .work_budget import WorkBudget

FIRST_DRAWS = {"importance": 500, "smc": 4000}
JUDGED_DRAWS = 2000
LEAST_SHARE = 0.01
"""A proposal of whose draws fewer are effective has not learned this posterior."""
_TIMEOUT_SHARE = 0.25


def solve(model: Model, request: Request, source: Source) -> Posterior:
    others = {name: each for name, each in request.options.items() if name != "proposal"}
    with located(model.query.position):
        applied = apply_proposal(request.options["proposal"], model)
    began, failing = now(), "too few of its draws were effective"
    if applied.novelty:
        failing = f"these data are unlike those of its training: {applied.novelty}"
    elif others or request.engine not in (None, "trace"):
        failing = "the other options call for another algorithm"
    else:
        for algorithm in FIRST_DRAWS:
            with suppress(NoDraws):
                if posterior := _try_sampler(model, replace(request, algorithm=algorithm), source):
                    posterior.answer.statistics["reason"] = (
                        "Chosen because the learned proposal was trained on data like these."
                    )
                    return posterior
            if not applied.is_sequential:
                break
    timeout = request.timeout and max(request.timeout - (now() - began), request.timeout / 4)
    posterior = policy.solve(model, replace(request, options=others, timeout=timeout), source)
    statistics = posterior.answer.statistics
    reason = f"The proposal was set aside, since {failing}. {statistics.get('reason', '')}"
    statistics["reason"] = reason.strip()
    return posterior


def _try_sampler(model: Model, request: Request, source: Source) -> Posterior | None:
    """Draw until the error is small, unless that would clearly take more than the budget."""
    budget = WorkBudget(replace(request, samples=None), simulates=model.calls_out)
    deadline = now() + budget.seconds * (_TIMEOUT_SHARE if request.timeout else 1)
    samples = request.samples or FIRST_DRAWS[request.algorithm]
    is_fixed = bool(request.samples)
    planned = plan(model, replace(request, samples=samples), source.spawn())
    with Sampling(planned, request) as sampling:
        while True:
            draw(sampling, samples, budget.limit if is_fixed else deadline)
            health = (posterior := posterior_of(sampling)).health
            share = (health.ess or 0) / sum(each.attempts for each in sampling.chains())
            kinds = {each.kind for each in health.findings}
            is_sound = share >= LEAST_SHARE and kinds <= ABOUT_THE_PROGRAM
            if sampling.interrupted or (is_fixed and samples < policy.FEW_SAMPLES):
                return posterior if sampling.interrupted or share >= LEAST_SHARE else None
            is_hopeless = share < LEAST_SHARE and samples >= JUDGED_DRAWS
            is_over = is_fixed or is_hopeless or now() > deadline or sampling.finished
            if is_over or (is_sound and health.error <= budget.error):
                posterior.partial = posterior.partial and is_fixed
                return posterior if is_sound else None
            growth = 1.05 * (health.error / budget.error) ** 2
            samples = int(samples * min(max(growth, 1.2 if is_sound else 2), 8))
