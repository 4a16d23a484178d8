"""A query that draws from an earlier fit.

A fit's draws are a poor prior for data that are much sharper or elsewhere. So where both queries
stage, the earlier one is inferred again as part of the later. Otherwise the answer is checked.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from functools import cached_property
from math import exp
from typing import Any, NamedTuple, cast

from ...stdlib.distributions import Distribution
from ...stdlib.errors import LambethError, Position, Unsupported
from ...stdlib.random import Source
from ...stdlib.registry import Effect
from ...stdlib.values import as_key, from_key
from ..compiler.query_compiler import Model, reached_by
from ..inference.traces.event_recorder import Event, EventLog, Tracer
from ..posterior.findings import NOTES, Doubt, Finding, Notes, inherit
from ..posterior.fit_quality import effective_size_of, findings_of
from ..posterior.posterior import Extender, Posterior, Replayer
from ..prediction.fits import Fit
from ..runtime.functions import Query, fitted_query_of
from ..runtime.pauses import Mode
from ..runtime.time_limit import run_within
from .plans import STAGING_ALLOWANCE, stage_model
from .request import Request

FEWEST_PRIOR_DRAWS = 40
"""With fewer, the error of a mean is likely to be above 0.15 sd."""
CHECKED_RUNS = 400
_PRIOR_RUNS, _PRIOR_RUN_SECONDS = 20, 1
_REFITTING = ("auto", "nuts")
_STAGING_SECONDS = 30


def inherit_from_fits(model: Model) -> None:
    """Take on the doubts of the fits that a query uses, but for those that it infers again."""
    refitted = stage_model(model).refitted if model.refits else ()
    for each in model.reached():
        if isinstance(each, Distribution):
            if refitted and (fitted := fitted_query_of(each)) and fitted.query.position in refitted:
                continue
            NOTES.get(Notes()).has_estimates |= bool(effective_size_of(each))
            inherit(findings_of(each), "an earlier fit that is in doubt")


def _sampled_fits(model: Model) -> list[object]:
    return [each for each in model.reached() if effective_size_of(each)]


def weighs_a_sampled_fit(model: Model) -> bool:
    return bool(model.effect & Effect.OBSERVE and _sampled_fits(model))


def joint_model(model: Model, request: Request) -> Model | None:
    """The model with its sampled priors replaced by their queries, if it has any and stages so."""
    suits = request.algorithm in _REFITTING and request.engine in (None, "graph")
    if request.prior or not (suits and model.effect & Effect.OBSERVE):
        return None
    if not (_sampled_fits(model) or any(map(_may_be_sampled, model.reached()))):
        return None
    joint = copy(model)
    joint.refits = True
    seconds = STAGING_ALLOWANCE + (request.timeout or _STAGING_SECONDS)
    with suppress(Unsupported):
        if run_within(seconds, lambda: stage_model(joint)).refitted:
            return joint
    return None


def _may_be_sampled(value: object) -> bool:
    """Whether a value is a query that names a continuous distribution."""
    if not isinstance(value, Query):
        return False
    return any(map(_is_continuous, reached_by(value)))


def _is_continuous(value: object) -> bool:
    family = getattr(value, "value", value)
    family = family if isinstance(family, type) else type(family)
    return issubclass(family, Distribution) and not family.discrete


class ReplayerByDraws:
    """Predictions replay a query as written, so they use an answer of that query."""

    graph = None
    """Checks look for one, which must not set off that second inference."""

    def __init__(self, infer_from_draws: Callable[[], Posterior]) -> None:
        self._infer = infer_from_draws

    @cached_property
    def _replayer(self) -> Replayer:
        replayer = self._infer().replayer
        assert replayer is not None
        return replayer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._replayer, name)

    def saved(self) -> None:
        return None


class _RewrittenExtender(NamedTuple):
    extend: Extender
    replayer: ReplayerByDraws
    note: str

    def __call__(self, samples: int, **options: Any) -> Posterior:
        options |= {"workers": 1, "executor": None}
        return as_written(self.extend(samples, **options), self.replayer, self.note)

    def saved(self) -> None:
        """A file does not hold the rewritten model, so it could not go on."""


def as_written(fit: Posterior, replayer: ReplayerByDraws, note: str) -> Posterior:
    """The posterior of a rewritten model, as that of the query that was written."""
    fit.replayer = cast(Replayer, replayer)
    fit.extender = fit.extender and _RewrittenExtender(fit.extender, replayer, note)
    statistics = fit.answer.statistics
    statistics["reason"] = f"{statistics.get('reason', '')} {note}".lstrip()
    return fit


def as_later_fit(joint: Posterior, replayer: ReplayerByDraws) -> Posterior:
    joint.answer.log_evidence = None  # It would count the earlier data too.
    return as_written(joint, replayer, "The query that made its prior was inferred with it.")


def check_prior_draws(model: Model, posterior: Posterior) -> Iterator[Finding]:
    """Warn if the new data have left weight on only a few draws of a fit."""
    fit = posterior.replayer
    if not (isinstance(fit, Fit) and weighs_a_sampled_fit(model)):
        return
    chosen: defaultdict[tuple[Any, ...], Counter[Any]] = defaultdict(Counter)
    priors: dict[int, Distribution] = {}
    has_runs = False
    with suppress(LambethError):
        for weight, run in fit.some_runs(CHECKED_RUNS):
            has_runs = True
            for event in _draws_of_fits(run):
                priors[key := id(event.distribution)] = event.distribution
                chosen[key, event.site.position, event.address][as_key(event.value)] += weight
    worths = [(at, _worth(priors[key], weights)) for (key, at, _), weights in chosen.items()]
    if has_runs and model.allows_pilots:
        # A branch that no draw takes may have been ruled out only by the fit's lack of a tail.
        worths += ((at, 0) for at in _sampling_places(model) - {at for at, _ in worths})
    for position, worth in worths:
        if worth < FEWEST_PRIOR_DRAWS:
            yield Finding(
                Doubt.LOW_ESS,
                f"The fit that is sampled at {position} cannot serve as a prior for these data: "
                f"they leave weight on the worth of {worth:.0f} of its draws, so the answer may be "
                "far off. Put both sets of data in one query, or give the fit many more samples.",
            )
            return


def _draws_of_fits(run: EventLog) -> Iterator[Event]:
    return (e for e in run.events if e.site.kind == "sample" and effective_size_of(e.distribution))


def _sampling_places(model: Model) -> set[Position]:
    """Where some runs of the prior draw from a sampled fit."""
    tracer, places = Tracer(model, Source(0), Mode.SAMPLES), set[Position]()
    with suppress(LambethError):
        for _ in range(_PRIOR_RUNS):
            run = run_within(_PRIOR_RUN_SECONDS, tracer.trace)
            places.update(event.site.position for event in _draws_of_fits(run))
    return places


def _worth(prior: Distribution, weights: Counter[Any]) -> float:
    """The effective number of a fit's draws under new weights, whose sum is at most 1."""
    if isinstance(prior, Posterior):
        shares: Any = Counter()
        for value, share in zip(prior.draws.values, prior.weights.tolist(), strict=True):
            shares[as_key(value)] += share
    else:
        shares = {key: exp(prior.log_density(from_key(key))) for key in weights}
    size = effective_size_of(prior)
    counts = {key: max(shares[key] * size, 1.0) for key in weights}
    return 1 / sum(weight**2 / counts[key] for key, weight in weights.items())
