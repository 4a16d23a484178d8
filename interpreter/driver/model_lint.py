"""Checks for queries that run, but probably do not say what their author meant."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

from ...stdlib.errors import LambethError
from ...stdlib.registry import Effect
from ...stdlib.values import NUMBER_TYPES, Map, Value
from ..compiler.query_compiler import Model
from ..posterior.findings import Doubt, Finding
from ..posterior.posterior import Posterior
from ..runtime.functions import source_of, weighing_sites
from ..syntax.core_tree import Site
from ..syntax.vars import Var
from .lint_dataflow import CHOSEN, IN_ROW, EarlyDraw, Fact, ObserveDataflow, ScoredUnder
from .lint_definitions import misread_definitions
from .lint_pilot import Pilot

PILOT_SECONDS, LATE_PILOT_SECONDS = 1, 0.05


class ModelLint:
    """Making one refuses a query that draws its data inside or its unknowns outside."""

    def __init__(self, model: Model) -> None:
        weighs = model.effect & Effect.OBSERVE or any(_sites(model))
        self.model, self.flow = model, ObserveDataflow(model) if weighs else None
        self.findings = _check_dataflow(model, self.flow) if self.flow else []
        """What can be told without running the query."""
        misread = sorted(set(misread_definitions(model))) if self.flow else []
        self.findings += (Finding(Doubt.MISTAKE, each) for each in misread)

    def check_runs(
        self, posterior: Posterior | None = None, *, is_small: bool = False
    ) -> list[Finding]:
        """The mistakes that a pilot finds, after a fit or else before a stream."""
        pilot = self.flow and Pilot(self.model, self.flow.by_chance)
        # Each run of a stream that has effects is one that was asked for.
        if not pilot or (posterior is None and pilot.has_effects):
            return []
        pilot.reached.update(() if posterior is None else posterior.answer.reached)
        evidence = 0 if posterior is None else posterior.answer.log_evidence or 0
        is_late = posterior is not None and posterior.partial
        seconds = LATE_PILOT_SECONDS if is_late else PILOT_SECONDS
        messages = pilot.mistakes(seconds, has_weighed=abs(evidence) > 1e-9, ends=is_small)
        return [Finding(Doubt.MISTAKE, each) for each in messages]


def _check_dataflow(model: Model, flow: ObserveDataflow) -> list[Finding]:
    parts = (each.origins for each in _parts(flow.result) if CHOSEN not in each.origins)
    returned = _draws_in(chain(*parts))
    doubts = {
        var.name: _fixed_draw_doubt(var, site)
        for site, law in (flow.priors if flow.weighings else {}).items()
        for var in _draws_in(law) & returned
        if not var.is_simulated_from
    }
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
            # Covariates are known by the data that were simulated from them.
            for var in (each for each in _draws_in(law) - data if not each.is_simulated_from):
                if var in returned and not data:
                    fixed.append(var)
                elif var in returned or not data:
                    doubts[var.name] = _fixed_draw_doubt(var, site)
        # Made-up data are columns. One draw that is mixed into every row is part of the model.
        for var in (each for each in value if isinstance(each, Var) and IN_ROW in value):
            if _has_no_column(var.value) and not any(e.is_simulated_from for e in var.drawn):
                doubts[var.name] = _fixed_draw_doubt(var, site)
        for var in _draws_in(each.var for each in law if type(each) is ScoredUnder):
            if not var.is_simulated_from:
                doubts[var.name] = _fixed_draw_doubt(var, site)
        # One that came as an argument may be meant to stay fixed, as for the evidence at a point.
        for var in (each for each in fixed if flow.named.isdisjoint(each.drawn)):
            if not (var.is_simulated_from and model.effect & Effect.SAMPLE):
                doubts[var.name] = _fixed_draw_doubt(var, site)
        if fixed := [each for each in fixed if not flow.named.isdisjoint(each.drawn)]:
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
    return [doubts[name] for name in sorted(doubts)] + uneven


def _draws_in(origins: Iterable[object]) -> set[Var]:
    return {draw for each in origins if isinstance(each, Var) for draw in each.drawn}


def _has_no_column(value: Value) -> bool:
    if isinstance(value, Map):
        return all(_has_no_column(part) for _, part in value.items())
    return type(value) in NUMBER_TYPES or source_of(value) is not None


def _fixed_draw_doubt(var: Var, site: Site) -> Finding:
    subject = f"A value that {var.name} holds" if source_of(var.value) else var.name
    return Finding(
        Doubt.MISTAKE,
        f"{subject} was drawn once, outside the query, so the {site.kind} at "
        f"{site.position} takes it as known. If it is unknown, draw it inside the query. If it is "
        "meant to stay fixed, draw it with sample*.",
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
