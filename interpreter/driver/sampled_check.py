"""The check of an approximation on which importance sampling gave no verdict: a few short chains.

Weights fail with many unknowns, but a chain does not. The chains start on their own, and count only
if they agree with one another.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from math import isfinite, log, sqrt

import numpy as np

from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ..compiler.query_compiler import Model
from ..inference.self_check.comparison import (
    MEAN_TOLERANCE,
    SD_FACTOR,
    Assessment,
    are_relabelled,
    describe_moments,
)
from ..inference.tempering.scan_costs import runs_on_graph
from ..posterior.diagnostics import FEWEST_EFFECTIVE, HIGHEST_R_HAT
from ..posterior.findings import taking_notes
from ..posterior.posterior import Posterior
from .auto.model_features import ModelFeatures
from .plans import plan
from .request import Request
from .run_and_extend import run_plan

SECONDS = 0.6
"""The most work that the chains may do."""
CHAINS, BURN, FEWEST_DRAWS, MOST_DRAWS = 3, 150, 600, 6000
DEEPEST_TREE, RUNS_A_TRAJECTORY = 6, 40
ERRORS = 2.5
"""A difference must pass its tolerance by so many standard errors."""


def check_by_sampling(model: Model, request: Request, posterior: Posterior) -> None:
    """Add the verdict to an approximate answer, or else say that it has none."""
    assessment, answer = Assessment(), posterior.answer
    if not (request.timeout or posterior.partial):
        with suppress(LambethError), taking_notes():
            if sampled := _sample(model):
                assessment = _assess(posterior, sampled)
    assessment.report(answer, posterior.algorithm, "Use a sampler, as the default algorithm does.")
    posterior.health.forget_findings()
    if not assessment.conclusive:
        answer.statistics["reason"] = (
            "This approximation could not be checked quickly against the true posterior."
        )


def _sample(model: Model) -> Posterior | None:
    """No seed affects the chains."""
    query = ModelFeatures(model, Request(), Source(0))
    if not query.graph:
        return None
    seconds = query.run_seconds("graph")
    if (CHAINS * BURN + FEWEST_DRAWS) * RUNS_A_TRAJECTORY * seconds > SECONDS:
        return None
    runs = RUNS_A_TRAJECTORY if query.is_smooth else runs_on_graph(query.graph)
    samples = min(int(SECONDS / (runs * seconds)) - CHAINS * BURN, MOST_DRAWS)
    if samples < FEWEST_DRAWS:
        return None
    request = Request(
        "nuts" if query.is_smooth else "gibbs", samples, BURN, chains=CHAINS, workers=1,
        engine="graph", options={"max_depth": DEEPEST_TREE} if query.is_smooth else {},
    )  # fmt: skip
    return run_plan(plan(model, request, Source(0)), request)


def _assess(posterior: Posterior, sampled: Posterior) -> Assessment:
    if (sampled.health.r_hat or 1) > HIGHEST_R_HAT:
        return Assessment()
    found = [*_compare_parts(posterior, sampled)]
    if not found or (excess := max(found))[0] <= 1:
        return Assessment(bool(found) and (sampled.health.ess or 0) >= FEWEST_EFFECTIVE)
    _, _, claimed_means, claimed_sds, means, _ = map(np.array, zip(*found, strict=True))
    if are_relabelled(means[None], claimed_means, claimed_sds)[0]:
        return Assessment()
    _, name, *moments = excess
    own, other = describe_moments(*moments[:2]), describe_moments(*moments[2:])
    return Assessment(True, f"it gives {name} {own}, but {sampled.algorithm} gives {other}")


def _compare_parts(
    posterior: Posterior, sampled: Posterior
) -> Iterator[tuple[float, str, float, float, float, float]]:
    """For some parts, the difference as a multiple of what is allowed, the name, and each answer's
    mean and sd."""
    for part in sampled.health.main_parts:
        if not (part.numeric and part.share == 1 and (mixing := sampled.health.of(part))):
            continue
        with suppress(LambethError):
            claimed = posterior.part(part.path)
            claimed_mean, claimed_sd = float(claimed.mean()), float(claimed.sd())
            mean, sd = float(part.mean()), float(part.sd())
            if not (isfinite(claimed_mean + claimed_sd + sd) and sd > 0):
                continue
            kurtosis = float(np.mean(((part.numbers - mean) / sd) ** 4))
            # An antithetic chain has more effective draws of a mean than of an sd.
            sd_error = sqrt(max(kurtosis - 1, 2) / min(mixing.ess, len(part.numbers) / 2)) / 2
            excess = max(
                abs(claimed_mean - mean) / (MEAN_TOLERANCE * sd + ERRORS * mixing.error),
                abs(log(max(claimed_sd / sd, 1e-3))) / (log(SD_FACTOR) + ERRORS * sd_error),
            )
            yield excess, part.name, claimed_mean, claimed_sd, mean, sd
