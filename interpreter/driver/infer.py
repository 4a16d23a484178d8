"""Inference: to a posterior, or as an endless stream."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import islice, repeat
from sys import maxsize
from typing import TYPE_CHECKING

from ...stdlib.errors import LambethError, LambethWarning, Unsupported
from ...stdlib.random import Source
from ...stdlib.run_state import current_run
from ...stdlib.values import Value
from ..compiler.query_compiler import Model
from ..inference.core.batch_sizing import Pacer
from ..inference.core.sampler import Control
from ..posterior.algorithm_output import Answer
from ..posterior.draws import Draws, concatenate
from ..posterior.findings import Doubt, Finding, inherit, taking_notes
from ..posterior.posterior import Posterior
from ..runtime.clock import counting_processor_time
from . import reject_failures
from .algorithms import engines_of
from .auto import policy
from .auto.improper_posterior import check_proper
from .fits_as_priors import (
    ReplayerByDraws,
    as_later_fit,
    as_written,
    check_prior_draws,
    inherit_from_fits,
    joint_model,
    weighs_a_sampled_fit,
)
from .job_runner import JobRunner
from .model_lint import ModelLint
from .native_choice import repaying_runs
from .plans import Plan, native_plan, plan
from .pool_error import with_precise_pools
from .progress import PROGRESS
from .request import Request
from .run_and_extend import run_plan
from .shared_graphs import fit_on_graph, shared_graph
from .summed_models import SUMMED_NOTE, summed_model
from .underflowed_draws import check_clamped_draws

if TYPE_CHECKING:
    from ..graph import Graph
from .shared_python_state import SharedPythonState

__all__ = ["PROGRESS", "Request", "infer", "stream"]

LARGEST_BATCH = 8192
JUDGED_DRAWS = 1000
"""The algorithm of a stream reports on its first so many draws."""
_TRIAL_DRAWS, _TRIAL_SECONDS = 4000, 5


def infer(model: Model, request: Request, source: Source, *, seeded: bool = False) -> Posterior:
    """A query's posterior. Any reason to doubt it is issued as a warning.

    If the user has `seeded` this call, its draws must not depend on the calls before it.
    """
    with counting_processor_time(_has_default_limits(model, request)):
        return _infer_and_check(model, request, source, seeded=seeded)


def _has_default_limits(model: Model, request: Request) -> bool:
    """Whether a busy machine should change only the wait. A call of Python may itself wait."""
    return request.algorithm == "auto" and not (request.timeout or model.calls_out)


def _infer_and_check(model: Model, request: Request, source: Source, *, seeded: bool) -> Posterior:
    graph = None if seeded else shared_graph(model, request)
    is_checked = not (request.prior or current_run().inferring)
    lint = ModelLint(model) if is_checked else None
    mistakes = lint.findings if lint else []
    shared = SharedPythonState(model) if is_checked else None
    model.keeps = not request.prior
    with taking_notes() as notes:
        if graph:
            posterior = _infer_on_shared_graph(graph, model, request, source)
        elif joint := joint_model(model, request):
            posterior = _infer_jointly(joint, model, request, source)
        elif summed := summed_model(model, request):
            posterior = _infer_summed(summed, model, request, source)
        else:
            posterior = _infer_from_draws(model, request, source)
    if notes.pooled_draws and is_checked and model.allows_pilots and not request.timeout:
        again = partial(_infer_from_draws, model, source=source)
        posterior, notes = with_precise_pools(again, request, posterior, notes)
    if notes.has_estimates:
        posterior.answer.statistics["rests_on_draws"] = True
    try:
        if shared:
            mistakes += shared.check(posterior.algorithm)
        if lint:
            mistakes += lint.check_runs(posterior, is_small=graph is not None)
        mistakes += [] if current_run().inferring else check_clamped_draws(model, posterior)
        if staged := getattr(posterior.replayer, "graph", None):
            from .rounded_on_graph import check_rounding

            mistakes += check_rounding(staged, posterior)
    except KeyboardInterrupt:  # The draws are worth more than the rest of the checks.
        if current_run().inferring:
            raise
        posterior.partial = True
    for finding in (*mistakes, *notes.inherited.values()):
        posterior.health.add(finding)
    if current_run().inferring:
        inherit(posterior.health.findings, "a nested inference that is in doubt")
    else:
        posterior.warn()
    return posterior


def _infer_on_shared_graph(
    graph: Graph, model: Model, request: Request, source: Source
) -> Posterior:
    """After a fault, the query is staged for these data alone, which gives the better message."""
    request = replace(request, workers=1)
    try:
        if request.burn is None:
            brief = fit_on_graph(replace(graph, allows_brief_warm_up=True), model, request, source)
            if brief.health.healthy or brief.partial:
                return brief
        return fit_on_graph(graph, model, request, source)
    except LambethError:
        return _infer_from_draws(model, request, source)


def _infer_jointly(joint: Model, model: Model, request: Request, source: Source) -> Posterior:
    by_draws = partial(_infer_from_draws, model, request, source.spawn())
    try:
        # A worker is sent a fit's draws, but not the query that made them.
        posterior = _infer(joint, replace(request, engine="graph", workers=1), source)
    except LambethError as error:
        if isinstance(error, Unsupported) or error.unconfirmed:
            return by_draws()
        raise
    inherit_from_fits(joint)
    return as_later_fit(posterior, ReplayerByDraws(by_draws))


def _infer_summed(summed: Model, model: Model, request: Request, source: Source) -> Posterior:
    unsummed = partial(_infer_from_draws, model, Request("auto"), source.spawn())
    try:
        posterior = _infer_from_draws(summed, request, source)
    except LambethError:  # The query as written says whether the fault is its own.
        return _infer_from_draws(model, request, source)
    return as_written(posterior, ReplayerByDraws(unsummed), SUMMED_NOTE)


def _infer_from_draws(model: Model, request: Request, source: Source) -> Posterior:
    """The posterior in which any earlier fit stands as its draws."""
    posterior = _infer(model, request, source)
    inherit_from_fits(model)
    for finding in check_prior_draws(model, posterior):
        posterior.health.add(finding)
    return posterior


def _infer(model: Model, request: Request, source: Source) -> Posterior:
    try:
        if request.algorithm == "auto" and not request.prior:
            if "proposal" in request.options:
                from .auto import proposal_first

                return proposal_first.solve(model, request, source)
            return policy.solve(model, request, source)
        planned = plan(model, request, source)
        check_proper(planned, posterior := run_plan(planned, request))
        if posterior.answer.needs_checking and posterior.health.healthy:
            from .sampled_check import check_by_sampling

            check_by_sampling(model, request, posterior)
    except LambethError as error:
        if not _can_confirm(error, request):
            raise
        posterior = _infer(model, replace(request, engine="trace"), source)
        posterior.answer.statistics["not_staged"] = f"{error}, in work that no run needed"
    return posterior


def _can_confirm(error: LambethError, request: Request) -> bool:
    """Whether the trace engine should have the last word on a fault."""
    on_traces = (
        request.prior or request.algorithm == "auto" or "trace" in engines_of(request.algorithm)
    )
    # Tabling follows no whole run, so it cannot confirm a fault.
    return error.unconfirmed and on_traces and not request.engine and request.algorithm != "exact"


Batch = Iterable[tuple[Value, float, Value]]
"""Results, each with its log weight and its predicts or None."""


def stream(model: Model, request: Request, source: Source) -> Iterator[Batch]:
    """Batches without end, in constant memory. Bad options are found at once."""
    if request.prior or current_run().inferring:
        return _unchecked_stream(model, request, source)
    lint, shared = ModelLint(model), SharedPythonState(model)
    for finding in (*lint.findings, *lint.check_runs()):
        Reporter().tell([finding])
    batches = _unchecked_stream(model, request, source)
    Reporter().tell(_check_stream_prior(model, request))
    return _with_state_checked(batches, shared, request) if shared.functions else batches


def _check_stream_prior(model: Model, request: Request) -> list[Finding]:
    """A stream keeps no choices, so a short fit shows whether its prior's draws can serve."""
    if not weighs_a_sampled_fit(model):
        return []
    trial = copy(model)
    trial.keeps = True
    request = replace(request, samples=_TRIAL_DRAWS, workers=1, timeout=_TRIAL_SECONDS)
    with suppress(LambethError), taking_notes():  # The stream will meet any fault itself.
        return [*check_prior_draws(trial, _infer(trial, request, Source(0)))]
    return []


def _with_state_checked(
    batches: Iterator[Batch], shared: SharedPythonState, request: Request
) -> Iterator[Batch]:
    for batch in islice(batches, 1):
        Reporter().tell(shared.check(request.algorithm))
        yield batch
    yield from batches


def _unchecked_stream(model: Model, request: Request, source: Source) -> Iterator[Batch]:
    model = copy(model)
    model.scored = model.keeps = False  # A stream has no `best`, and cannot predict.
    try:
        return _retry_on_traces(_start_stream(model, request, source), model, request, source)
    except LambethError as error:
        if not _can_confirm(error, request):
            raise
    return _start_stream(model, replace(request, engine="trace"), source)


def _retry_on_traces(
    batches: Iterator[Batch], model: Model, request: Request, source: Source
) -> Iterator[Batch]:
    try:
        yield from batches
    except LambethError as error:
        if not _can_confirm(error, request):
            raise
        yield from _start_stream(model, replace(request, engine="trace"), source)


class Reporter:
    """Passes on the first finding of each kind that a stream meets."""

    def __init__(self) -> None:
        self.told = set[Doubt]()

    def tell(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if finding.kind not in self.told:
                self.told.add(finding.kind)
                if current_run().inferring:
                    inherit([finding], "a nested inference that is in doubt")
                else:
                    warnings.warn(finding.message, LambethWarning, stacklevel=1)


def _start_stream(model: Model, request: Request, source: Source) -> Iterator[Batch]:
    with taking_notes() as notes, counting_processor_time(_has_default_limits(model, request)):
        if request.algorithm == "auto" and "proposal" in request.options:
            request = replace(request, algorithm="importance")
        if request.algorithm == "auto" and not request.prior:
            planned = policy.choose(model, request, source)
        else:
            planned = plan(model, request, source, stream=True)
        inherit_from_fits(model)
    reporter = Reporter()
    reporter.tell(notes.inherited.values())
    if isinstance(answer := planned.made[0], Answer):
        reporter.tell(answer.findings)
        posterior = Posterior(answer, planned.name, planned.engine)
        if answer.chains and (predicts := posterior.draws.predicts):
            rows = map(posterior.row, repeat(source))
            return ([(posterior.draws.values[row], 0.0, predicts[row])] for row in rows)
        if answer.draw:
            pairs = map(answer.draw, repeat(source))
            return ([(result, 0.0, predicts)] for result, predicts in pairs)
        return ([(posterior.sample(source), 0.0, None)] for _ in repeat(None))
    return _stream_draws(
        planned, replace(request, algorithm=planned.name), source.spawn(), reporter
    )


def _stream_draws(
    planned: Plan, request: Request, source: Source, reporter: Reporter
) -> Iterator[Batch]:
    """A stream on traces goes on as machine code once it has proved long."""
    pacer = Pacer(largest=LARGEST_BATCH)
    control = Control(planned.burn, planned.thin, pacer=pacer, resampler=source)
    runner = JobRunner(planned.made[0], control)
    yield from stream_rest(runner, reporter, [], 2 * JUDGED_DRAWS)
    if planned.engine == "trace" and not request.engine and "native" in engines_of(planned.name):
        yield from stream_rest(runner, reporter, None, repaying_runs(planned.model))
        state = runner.sampler.snapshot()
        with suppress(Unsupported):
            if native := native_plan(planned.model, request, source, runner.drawn):
                burn = 0 if state is None or native.made[0].restore(state) else planned.burn
                control = replace(control, burn=burn, pacer=Pacer(largest=LARGEST_BATCH))
                yield from stream_rest(JobRunner(native.made[0], control), reporter, None)
    yield from stream_rest(runner, reporter, None)


def stream_rest(
    runner: JobRunner, reporter: Reporter, given: list[Draws] | None, until: int = maxsize
) -> Iterator[Batch]:
    """The batches of a job that has `given` some already, or has been judged if that is None."""
    first = given
    while not runner.finished and runner.drawn < until:
        with taking_notes() as notes:
            draws = next(runner.batches(until), None)
        reporter.tell(notes.inherited.values())
        if notes.failures:
            reject_failures.report(notes.failures, rejected := Answer())
            reporter.tell(rejected.findings)
        if not draws:
            continue
        if first is not None:
            first.append(draws)
            if runner.drawn >= JUDGED_DRAWS:
                reporter.tell(runner.answer(concatenate(first)).findings)
                first = None
        yield rows_of(draws)


def rows_of(draws: Draws) -> Batch:
    weights = repeat(0.0) if draws.log_weights is None else draws.log_weights.tolist()
    return zip(draws.values, weights, draws.predicts or repeat(None), strict=False)
