"""What the summary says of how `auto` came to its answer."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from ...posterior.diagnostics import FEWEST_EFFECTIVE
from ...posterior.findings import Doubt
from .model_features import ModelFeatures
from .rare_conditions import has_only_conditions
from .second_opinion import only_explores
from .trials import Trial

_FAILINGS = {
    Doubt.MISSED_MODE: "it seemed to miss part of the posterior",
    Doubt.OVERFLOW: "a number overflowed",
    Doubt.MOST_DIVERGED: "most trajectories diverged",
    Doubt.SEPARATE_MODES: "its chains settled in separate modes",
    Doubt.STUCK: "it was stuck",
    Doubt.CHAINS_DISAGREE: "its chains disagreed",
    Doubt.SOME_DIVERGED: "some trajectories diverged",
    Doubt.HEAVY_TAILS: "its weights were heavy-tailed",
    Doubt.PARTICLES_COLLAPSED: "its particles collapsed",
    Doubt.LOW_ESS: "it gave too few effective draws",
    Doubt.BURN_IN: "its burn-in was too short",
    Doubt.OUTPACED: "it mixed more slowly",
}
"""The gravest first."""


def explain_choice(best: Trial, tried: Sequence[Trial], query: ModelFeatures) -> None:
    """Record in the best trial's answer what was tried and chosen, and why."""
    posterior, others = best.posterior, {each.row.algorithm: each for each in tried}
    statistics = posterior.answer.statistics
    statistics["tried"] = [*others]
    del others[best.row.algorithm]
    sentences = [f"Chosen because {best.row.reason_for(query)}."]
    for name, trial in others.items():
        failing = next(
            (f": {text}" for kind, text in _FAILINGS.items() if kind in trial.doubts), ""
        )
        sentences.append(f"In its trial {name} did worse{failing}.")
    sentences.append(best.ending())
    if (health := posterior.health).healthy:
        sentences.append(_describe_check(best, tried))
        if health.is_constant and health.ess:
            odds = float(f"{health.ess / 3:.1g}")
            sentences.append(
                f"The result never varied, but a value as rare as 1 in {odds:,.0f} could be missed."
            )
        if not best.fixed and (health.ess or inf) < FEWEST_EFFECTIVE * (
            4 if best.has_rough_sd else 1
        ):
            posterior.answer.doubt(
                Doubt.LOW_ESS,
                f"The {len(posterior.draws):,} draws are worth only {health.ess:.0f} independent "
                "ones, so estimates are rough. Ask for more samples, or give a longer timeout.",
            )
        elif not best.fixed and (part := health.unsettled_part):
            posterior.answer.doubt(
                Doubt.LOW_ESS,
                f"The sd of {part.name} rests on a few far draws, so it may be well off. Its "
                "quantiles are safer. Ask for more samples, or give a longer timeout.",
            )
    if query.graph and not query.is_smooth:
        statistics["unsuited"] = ["nuts"]
        why = query.objection_to_gradients or ""
        if query.has_parameters and why not in sentences[0]:
            sentences.append(f"nuts was not tried, since {why}.")
    if query.exact_refusal and (obstacle := query.exact_refusal.obstacle):
        sentences.append(f"It is not exact because {obstacle}.")
    if refusal := query.refusal:
        statistics.setdefault("not_staged", str(refusal))
        place = f" ({refusal.position})" if refusal.position else ""
        if not best.row.is_derived:  # An open structure has no graph, and needs none.
            obstacle = refusal.obstacle or refusal.message
            sentences.append(f"The graph engine was not used: {obstacle}{place}.")
    if refusal and not health.healthy and not (query.survey and query.survey.structures):
        statistics["unsuited"] = ["rjmcmc"]
    statistics["reason"] = " ".join(filter(None, sentences))
    posterior.health.forget_findings()  # Their advice leaves out what has been tried.


def _describe_check(best: Trial, tried: Sequence[Trial]) -> str:
    if best.opinion:
        has_failed = any(each.row.continues and not each.posterior.health.healthy for each in tried)
        is_stuck = only_explores(best.posterior.health, best.opinion)
        if has_failed or is_stuck or best.query.sums_out_steps:
            return "Parallel tempering mixes too slowly here to rule out missed modes."
        return "A short run of parallel tempering agrees."
    if not best.row.checked or best.sampling.interrupted:
        return ""
    if best.is_checked and has_only_conditions(best.query.model):
        obstacle = "no temperature eases a hard condition"
    elif best.is_checked:
        obstacle = "parallel tempering would take too long"
    else:
        obstacle = "so few samples were asked for"
    return f"No second algorithm has looked for missed modes, since {obstacle}."
