"""From a plan to a Posterior that can predict and be extended."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import inf

from ...stdlib.errors import LambethError
from ...stdlib.values import Value
from ..inference.core.sampler import Snapshot, Statistics
from ..posterior.algorithm_output import Answer
from ..posterior.draws import Draws, concatenate
from ..posterior.posterior import Posterior
from ..runtime.clock import now
from .algorithms import check_count
from .job_runner import answer_of
from .pinned_model import Pinned
from .plans import Plan
from .request import DEFAULT_SAMPLES, Request
from .sampling_rounds import Sampling
from .saved_chains import Record, record_of
from .saved_predictor import InferredFit

_FOR_EXTENDING = ("workers", "executor", "timeout")


class NoDraws(LambethError):
    """Time ran out before the first draw."""


@dataclass(frozen=True)
class EarlierDraws:
    """What earlier sampling has left, for more to be added to."""

    chains: list[Draws]
    statistics: list[Statistics]
    pinned: Pinned

    def answer(self, plan: Plan) -> Answer:
        return answer_of(self.statistics, self.chains, markov=plan.factory.markov)


def run_plan(plan: Plan, request: Request, past: EarlierDraws | None = None) -> Posterior:
    """A solver's answer, or a sampler's draws: as many as the request asks, within its timeout."""
    if isinstance(answer := plan.made[0], Answer):
        return _make_posterior(plan, answer, plan.pinned)
    with Sampling(plan, request) as sampling:
        draw(sampling, request.samples or DEFAULT_SAMPLES, deadline_of(request), past)
        return posterior_of(sampling, past)


def deadline_of(request: Request) -> float:
    return now() + (request.timeout or inf)


def draw(
    sampling: Sampling, samples: int, deadline: float, past: EarlierDraws | None = None
) -> None:
    """As `Sampling.draw`, but a fault carries the posterior of the draws so far."""
    try:
        sampling.draw(samples, deadline)
    except LambethError as error:
        if past or any(sampling.chains()):
            error.partial = posterior_of(sampling, past)
        raise


def posterior_of(sampling: Sampling, past: EarlierDraws | None = None) -> Posterior:
    """The draws so far, after those of a past. Call it before the sampling is closed."""
    plan, request = sampling.plan, sampling.request
    whole = _join_draws(past, sampling)
    answer = sampling.annotated(whole.answer(plan)) if past else sampling.answer()
    if answer is None:
        if sampling.interrupted:
            raise KeyboardInterrupt
        message = f"{plan.name} made no draws within the timeout of {request.timeout} s"
        raise NoDraws(message, sampling.overrun.position if sampling.overrun else None)
    posterior = _make_posterior(plan, answer, whole.pinned, partial=sampling.partial)
    if any(whole.chains) and not answer.mode:
        states = sampling.states()
        posterior.extender = ChainExtender(replace(plan, made=[]), request, whole, states)
    return posterior


def _join_draws(past: EarlierDraws | None, sampling: Sampling) -> EarlierDraws:
    chains = sampling.chains()
    if past and sampling.plan.factory.markov:
        chains = [concatenate(pair) for pair in zip(past.chains, chains, strict=True)]
    elif past:
        chains = past.chains + chains
    statistics = (past.statistics if past else []) + sampling.statistics()
    return EarlierDraws(chains, statistics, (past or sampling.plan).pinned)


def _make_posterior(
    plan: Plan, answer: Answer, pinned: Pinned, *, partial: bool = False
) -> Posterior:
    if answer.markov and plan.engine == "graph":
        answer.always_made = plan.problem.always_made
    if plan.not_staged:
        answer.statistics["not_staged"] = plan.not_staged
    posterior = Posterior(answer, plan.name, plan.engine, partial=partial, model=plan.model)
    if posterior.health.sampled:
        posterior.note_origin(pinned.model)
    if plan.model.keeps:
        posterior.replayer = InferredFit(posterior, plan, pinned)
    return posterior


@dataclass(frozen=True)
class ChainExtender:
    """Chains go on from their states, with new seeds. Other samplers add independent jobs."""

    plan: Plan
    request: Request
    past: EarlierDraws
    states: list[Snapshot | None]

    def __call__(self, samples: int, **given: Value) -> Posterior:
        check_count("samples", samples, 1)
        if other := given.keys() - _FOR_EXTENDING:
            raise LambethError(f"extend takes {', '.join(_FOR_EXTENDING)}, not {other.pop()}")
        given = {"executor": None, "timeout": None} | given
        request = replace(self.request, samples=samples, **given)
        plan = replace(self.plan, model=self.past.pinned.model())
        posterior = run_plan(plan.continuation(request, self.states), request, self.past)
        posterior.warn()
        return posterior

    def saved(self) -> Record | None:
        return record_of(self.plan, self.past.chains, self.states)
