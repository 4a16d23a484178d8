"""The second opinion on a sampled answer: a short run of parallel tempering.

The run starts from the answer's own draws. If the answer is right the run stays like it, however
slowly it mixes. So where the two differ, tempering has found mass that the answer lacks.
"""

from __future__ import annotations

from dataclasses import replace
from math import inf, log, sqrt

import numpy as np

from ....stdlib.values import as_key
from ....stdlib.weights import systematic_resample
from ...posterior.diagnostics import Diagnostics
from ...posterior.latent_mixing import latent_table
from ...posterior.posterior import Posterior
from ...posterior.result_parts import Array
from ...posterior.sample_measures import weights_of
from ...posterior.sampled_parts import SampledPart
from ..plans import Plan

STARTS = 8
"""How many draws each ladder starts from."""
SIGNIFICANT, SUSPICIOUS = 4.5, 2.8
"""In standard errors."""
NOTICEABLE = 0.01
"""A smaller difference between two probabilities is no reason to start again."""
_LEVELS, _WITH_TAILS = np.array([0.1, 0.5, 0.9]), np.array([0.02, 0.1, 0.5, 0.9, 0.98])
_WELL_MIXED = 50
"""With fewer effective draws, a second opinion says nothing of the tails, and little of the sd."""
_COMMON_VALUES = 3
_UNLIKE_SHARE = 0.02


def starting_from(plan: Plan, posterior: Posterior) -> Plan:
    """The plan with its chains started at an answer's draws, if they have kept their choices."""
    if not posterior.draws.kept or (posterior.engine == "graph") != (plan.engine == "graph"):
        return plan
    draws, jobs = posterior.draws.with_choices(), len(plan.seeds)
    if not (draws.kept and len(draws)):
        return plan
    starts = draws.kept.choices[systematic_resample(weights_of(draws), STARTS * jobs, 0.5)]
    # The last start goes on the top rung, so each ladder takes a different turn of the order.
    shares = (np.roll(starts[job::jobs], job * STARTS // jobs, 0) for job in range(jobs))
    return replace(plan, states=[{"starts": share} for share in shares])


def find_difference(
    first: Diagnostics, second: Diagnostics, *, mixes: bool = True, errors: float = SIGNIFICANT
) -> str | None:
    """The name of something about which two answers differ by so many standard errors.

    Unless the second's algorithm `mixes` on this query, its draws are worth only their starts.
    """
    most = len(second.draws) if mixes else STARTS * len(second.answer.chains)
    most = 1 if only_explores(first, second) else most
    known = {part.path: part for part in first.main_parts}
    for part in second.main_parts:
        if usual := known.get(part.path):
            mixing = second.of(part)
            worth = (mixing.ess if mixing else second.ess) or len(second.answer.chains)
            if _differs(usual, part, first.ess or 1, min(worth, most), errors):
                return part.name
    evidences = first.answer.log_evidence, second.answer.log_evidence
    error = second.answer.statistics.get("log_evidence_error")
    if evidences[0] is None or evidences[1] is None or error is None:
        return None
    # Mass that leaves the result alone is still missing from the evidence.
    if _unlike_share(first, second) > max(2 * _UNLIKE_SHARE, errors**2 / (first.ess or 1)):
        return "the evidence"
    return "the evidence" if evidences[1] - evidences[0] > errors * (error + 0.2) else None


def only_explores(first: Diagnostics, second: Diagnostics) -> bool:
    """Whether a second opinion is too stuck to reweigh what some weighted draws have found.

    Its swaps only sort its starts by likelihood. It may still come upon what the draws have not.
    """
    return not first.answer.markov and (second.ess or inf) < STARTS


def deserves_longer_look(first: Diagnostics, second: Diagnostics) -> bool:
    """Whether a second opinion nearly differs, or has made choices unlike any of the first's."""
    if (second.ess or 0) > 2 * (first.ess or inf):  # More of its draws would tell no more.
        return False
    # Among many parts, some differ a little by chance.
    errors = SUSPICIOUS + 0.4 * log(max(len(second.main_parts), 1))
    is_near = bool(find_difference(first, second, errors=errors))
    return is_near or _unlike_share(first, second) > _UNLIKE_SHARE


def _unlike_share(first: Diagnostics, second: Diagnostics) -> float:
    """The greatest share of the second's runs in which one choice is far from all the first's."""
    old, new = first.draws.kept, second.draws.kept
    if not (old and new and len(old.rows) and old.choices.dtype == new.choices.dtype):
        return 0
    old_table, new_table = (latent_table(x.choices, first.answer.always_made) for x in (old, new))
    return float(_are_far_outside(new_table, old_table).mean(0).max(initial=0))


def _differs(
    usual: SampledPart, part: SampledPart, usual_ess: float, ess: float, errors: float
) -> bool:
    if usual.numeric and part.numeric:
        # A few stray draws, as from too short a burn-in, show only in the sd.
        if usual.sd() > (3 + 2 * _WELL_MIXED / ess) * part.sd() > 0:
            return True
        old, new = usual.numbers.astype(float), part.numbers.astype(float)
        # However slowly the second mixes, it is seldom long beyond all the draws of the first.
        margin = 1e-9 * abs(usual.mean())
        beyond = ((new < old.min() - margin) | (new > old.max() + margin)) @ part.weights
        if beyond > max(10 * errors**2 / usual_ess, 2 * NOTICEABLE):
            return True
        levels = _WITH_TAILS if ess > 2 * _WELL_MIXED else _LEVELS
        chances, found = _chances_below(usual, part, levels)
        strange = float(_are_far_outside(new, old) @ part.weights)
    elif (tables := (usual.table(), part.table()))[0] and tables[1]:
        common = tables[0][:_COMMON_VALUES]
        shares = {as_key(value): share for value, share in tables[1]}
        chances = np.array([share for _, share in common])
        found = np.array([shares.get(as_key(value), 0) for value, _ in common])
        strange = 1 - found.sum() if len(tables[0]) <= _COMMON_VALUES else 0
    else:
        return False
    # The first answer would have met what is as common as this. A constant may hide anything.
    if strange > (1e-9 if chances.min() > 1 - 1e-9 else 5 / usual_ess):
        return True
    variances = np.maximum(chances * (1 - chances), 1 / usual_ess)
    limits = errors * np.sqrt(variances) * sqrt(1 / usual_ess + 1 / ess)
    return bool((np.abs(found - chances) > np.maximum(limits, NOTICEABLE)).any())


def _are_far_outside(new: Array, old: Array) -> Array:
    """Which new numbers lie beyond the old ones by half of their range, column by column."""
    low, high = old.min(0), old.max(0)
    with np.errstate(invalid="ignore", over="ignore"):
        margin = (high - low) / 2 + 1e-9 * abs(high)
        return np.asarray((new < low - margin) | (new > high + margin))


def _chances_below(usual: SampledPart, part: SampledPart, levels: Array) -> tuple[Array, Array]:
    """Each one's chances of lying below the first's quantiles, and the middle of its range."""
    old, new = usual.numbers.astype(float), part.numbers.astype(float)
    low, high = old.min(), old.max()
    with np.errstate(invalid="ignore", over="ignore"):
        rounding = 1e-9 * (high - low) + 1e-18 * abs(high)
        points = np.append(usual.quantile(levels), (low + high) / 2)[:, None] + rounding
    return (old <= points) @ usual.weights, (new <= points) @ part.weights
