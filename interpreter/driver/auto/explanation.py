"""What the summary says of how `auto` came to its answer."""

from __future__ import annotations

from collections.abc import Sequence

from ...posterior.findings import Doubt
from .model_features import ModelFeatures
from .trials import Trial

_FAILINGS = {
    Doubt.MISSED_MODE: "it missed part of the posterior",
    Doubt.OVERFLOW: "a number overflowed",
    Doubt.MOST_DIVERGED: "most trajectories diverged",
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
    if best.is_checked and not best.missed:
        sentences.append(
            "A short run of parallel tempering agrees."
            if best.opinion
            else "Parallel tempering could not check it within the budget."
        )
    if query.graph and not query.is_smooth:
        statistics["unsuited"] = ["nuts"]
    if query.not_staged:
        statistics.setdefault("not_staged", query.not_staged)
        sentences.append(f"At {query.not_staged}.")
    statistics["reason"] = " ".join(filter(None, sentences))
    posterior.health.forget_findings()  # Their advice leaves out what has been tried.
