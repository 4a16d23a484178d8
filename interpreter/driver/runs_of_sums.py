"""Runs for an exact answer that added them up without keeping any, so that it can predict."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ...stdlib.errors import Degenerate, Unsupported
from ...stdlib.random import Source
from ..compiler.query_compiler import Model
from ..inference.core.sampler import Control
from ..inference.exact.enumeration import Enumeration
from ..posterior.draws import Draws, concatenate
from ..posterior.kept_choices import Keeper, all_kept
from ..posterior.posterior import Posterior
from .algorithms import implementation
from .job_runner import JobRunner

MOST_LISTED = 20_000
SAMPLES = 4000, 16_000, 64_000


def runs_of(model: Model) -> Draws | None:
    """Runs with their choices: all of them, or some drawn from a chart, or else a sampler's."""
    from ..inference.tabling.suitability import remembers_calls

    # A chart of probabilities seldom copes with remembered choices.
    later = (_sampled, _derived) if remembers_calls(model) else (_derived, _sampled)
    for find in (_listed, *later):
        with suppress(Unsupported, Degenerate):
            if runs := find(model):
                return runs
    return None


def _listed(model: Model) -> Draws | None:
    answer = Enumeration(model).answer(MOST_LISTED, 1e-14)
    return None if answer.findings else answer.runs


def _derived(model: Model) -> Draws:
    from ..inference.tabling.derivations import draw_derivations

    runs = draw_derivations(model, Source(0))
    return Draws([None] * len(runs), kept=all_kept(np.fromiter(runs, object, len(runs))))


def _sampled(model: Model) -> Draws | None:
    sampler = implementation("importance", "trace")(model, Source(0))
    runner = JobRunner(sampler, Control(keeper=Keeper()))
    batches: list[Draws] = []
    for samples in SAMPLES:
        batches += runner.batches(samples)
        draws = concatenate(batches)
        if draws and Posterior(runner.answer(draws), "importance", "trace").health.healthy:
            return draws
    return None
