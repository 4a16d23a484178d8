"""The second opinion on a sampled answer: a short run of parallel tempering.

The run starts from the answer's own draws. If the answer is right the run stays like it, however
slowly it mixes. So where the two differ, tempering has found mass that the answer lacks.
"""

from __future__ import annotations

from dataclasses import replace
from math import sqrt

import numpy as np

from ....stdlib.values import as_key
from ....stdlib.weights import systematic_resample
from ...posterior.diagnostics import Diagnostics, weights_of
from ...posterior.posterior import Posterior
from ...posterior.result_parts import Array
from ...posterior.sampled_parts import SampledPart
from ..plans import Plan

STARTS = 8
"""How many draws each ladder starts from."""
SIGNIFICANT = 4.5
"""In standard errors."""
NOTICEABLE = 0.01
"""A smaller difference between two probabilities is no reason to start again."""
_LEVELS, _WITH_TAILS = np.array([0.1, 0.5, 0.9]), np.array([0.02, 0.1, 0.5, 0.9, 0.98])
_WELL_MIXED = 50
"""With fewer effective draws, a second opinion says nothing of the tails, and little of the sd."""
_COMMON_VALUES = 3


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


def find_difference(first: Diagnostics, second: Diagnostics, *, mixes: bool = True) -> str | None:
    """The name of something about which two answers differ by more than their errors.

    Unless the second's algorithm `mixes` on this query, its draws are worth only their starts.
    """
    most = len(second.draws) if mixes else STARTS * len(second.answer.chains)
    known = {part.path: part for part in first.main_parts}
    for part in second.main_parts:
        if usual := known.get(part.path):
            mixing = second.of(part)
            worth = (mixing.ess if mixing else second.ess) or len(second.answer.chains)
            if _differs(usual, part, first.ess or 1, min(worth, most)):
                return part.name
    evidences = first.answer.log_evidence, second.answer.log_evidence
    error = second.answer.statistics.get("log_evidence_error")
    if evidences[0] is None or evidences[1] is None or error is None:
        return None
    return "the evidence" if evidences[1] - evidences[0] > 1 + SIGNIFICANT * error else None


def _differs(usual: SampledPart, part: SampledPart, usual_ess: float, ess: float) -> bool:
    if usual.numeric and part.numeric:
        # A few stray draws, as from too short a burn-in, show only in the sd.
        if usual.sd() > (3 + 2 * _WELL_MIXED / ess) * part.sd() > 0:
            return True
        levels = _WITH_TAILS if ess > 2 * _WELL_MIXED else _LEVELS
        chances, found, strange = _compare_numbers(usual, part, levels)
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
    errors = np.sqrt(variances) * sqrt(1 / usual_ess + 1 / ess)
    return bool((np.abs(found - chances) > np.maximum(SIGNIFICANT * errors, NOTICEABLE)).any())


def _compare_numbers(
    usual: SampledPart, part: SampledPart, levels: Array
) -> tuple[Array, Array, float]:
    """Each one's chances of lying below some points, and the second's of lying far outside."""
    old, new = usual.numbers.astype(float), part.numbers.astype(float)
    low, high = old.min(), old.max()
    with np.errstate(invalid="ignore", over="ignore"):
        margin = (high - low) / 2 + 1e-9 * abs(high)
        points = np.append(usual.quantile(levels), (low + high) / 2)[:, None] + 1e-9 * margin
        outside = (new < low - margin) | (new > high + margin)
    return (old <= points) @ usual.weights, (new <= points) @ part.weights, outside @ part.weights
