"""Checks for queries that run, but probably do not say what their author meant."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ...stdlib.registry import Effect
from ...stdlib.values import NUMBER_TYPES
from ..compiler.query_compiler import Model
from ..inference.traces.runner import Runner
from ..posterior.findings import Doubt, Finding
from ..runtime.clock import now
from ..runtime.functions import weighing_sites
from ..runtime.pauses import DISTRIBUTION, RESUME, Mode, site_of
from ..runtime.time_limit import run_within
from ..syntax.core_tree import Site
from ..syntax.vars import Var
from .lint_dataflow import CHOSEN, EarlyDraw, Fact, ObserveDataflow

PILOT_RUNS, PILOT_CHOICES, PILOT_SECONDS = 2000, 100_000, 1


def check_dataflow(model: Model) -> list[Finding]:
    """Refuse a query that draws its data inside or its unknowns outside; warn of misread data."""
    if not (model.effect & Effect.OBSERVE or any(_sites(model))):
        return []
    flow = ObserveDataflow(model)
    doubts: dict[str, Finding] = {}
    for site, law, value in flow.weighings.values():
        early = [each for each in value if type(each) is EarlyDraw]
        if early and CHOSEN in law and CHOSEN not in value:
            raise LambethError(
                f"the value observed here is drawn inside the query, at {early[0].position}, so "
                "every run would have different data; move it out, as (def data ...). If it is "
                "meant to be unknown, draw it with sample",
                site.position,
            )
        fixed = [each for each in law if isinstance(each, Var) and _is_asked_for(each, flow, model)]
        if site.kind == "observe":
            data = _draws_in(value)
            returned = _draws_in(
                chain(*(each.origins for each in _parts(flow.result) if CHOSEN not in each.origins))
            )
            # Covariates are known by the data that were simulated from them.
            for var in (each for each in _draws_in(law) - data if not each.is_simulated_from):
                if var in returned and not data:
                    fixed.append(var)
                elif var in returned or not data:
                    doubts[var.name] = _fixed_draw_doubt(var, site)
        if fixed:
            name = min(each.name for each in fixed)
            raise LambethError(
                f"{name} was drawn once, by a def outside the query, so this {site.kind} cannot "
                f"change it; draw it inside: (let [{name} (sample ...)] ({site.kind} ...) {name}). "
                "If it is meant to stay fixed, draw it with sample*",
                site.position,
            )
    uneven = [
        Finding(
            Doubt.MISTAKE,
            f"The columns at {position} have lengths {' and '.join(map(str, lengths))}, so only "
            f"the first {min(lengths):,} rows are observed. If that is meant, say so with take.",
        )
        for position, lengths in flow.uneven
    ]
    one_way = [Finding(Doubt.MISTAKE, message) for message in sorted(set(flow.tests.mistakes()))]
    return [doubts[name] for name in sorted(doubts)] + uneven + one_way


def _draws_in(origins: Iterable[object]) -> set[Var]:
    return {draw for each in origins if isinstance(each, Var) for draw in each.drawn}


def _fixed_draw_doubt(var: Var, site: Site) -> Finding:
    return Finding(
        Doubt.MISTAKE,
        f"{var.name} was drawn once, by a def outside the query, so the observe at {site.position} "
        "takes it as known. If it is unknown, draw it inside the query. If it is meant to stay "
        "fixed, draw it with sample*.",
    )


def _sites(model: Model) -> Iterator[Site]:
    """The weighing sites in the query's source, before its data can fold any away."""
    return weighing_sites(model.query.closure.node.clauses[0].body)


def _is_asked_for(var: Var, flow: ObserveDataflow, model: Model) -> bool:
    """Whether a drawn definition is treated as unknown, and not as made-up data."""
    if not model.effect & (Effect.SAMPLE | Effect.RANDOM):
        return True
    if var in flow.result.origins and CHOSEN not in flow.result.origins:
        return True
    is_scalar = type(var.value) in NUMBER_TYPES or type(var.value) is bool
    parts = _parts(flow.result)
    return is_scalar and any(each.value is var.value and var in each.origins for each in parts)


def _parts(fact: Fact) -> Iterator[Fact]:
    yield fact
    for each in fact.parts:
        yield from _parts(each)


def check_observes(model: Model, log_evidence: float | None = None) -> list[Finding]:
    """Warn if a query has an observe that no run reaches. Nonzero log evidence rules that out."""
    if log_evidence is not None and abs(log_evidence) > 1e-9:
        return []
    site = next((each for each in _sites(model) if each.kind != "condition"), None)
    try:
        if site is None or run_within(2 * PILOT_SECONDS, partial(_may_weigh, model)):
            return []
    except LambethError:  # A slow or faulty run shows nothing, and inference deals with it.
        return []
    message = (
        f"No run was seen to reach the {site.kind} at {site.position}, or any other, so the data "
        "have had no effect. Are they empty, or nil?"
    )
    return [Finding(Doubt.MISTAKE, message)]


def _may_weigh(model: Model) -> bool:
    """False only if some runs reach their end, and none meets an observe or a factor."""
    runner, choices, ended = Runner(model, Source(0), Mode.BOTH), 0, False
    deadline = now() + PILOT_SECONDS
    with runner.running() as run:
        for _ in range(PILOT_RUNS if model.effect & (Effect.SAMPLE | Effect.RANDOM) else 1):
            pause = runner.start(run)
            while pause[RESUME] and (kind := site_of(pause).kind) != "condition":
                if kind != "sample":
                    return True
                if (choices := choices + 1) > PILOT_CHOICES:
                    return not ended
                pause = pause[RESUME](run, pause, pause[DISTRIBUTION].sample(run.random))
            ended |= not pause[RESUME]
            if now() > deadline:
                break
    return not ended
