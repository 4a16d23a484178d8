"""Whether a condition that few runs meet is best met by making very many."""

from __future__ import annotations

from contextlib import suppress

from ....stdlib.errors import LambethError
from ....stdlib.random import Source
from ...compiler.query_compiler import Model
from ...posterior.findings import taking_notes
from ...syntax.core_tree import Site
from ..algorithms import implementation
from ..native_choice import seconds_a_run, stays_in_machine_code

SIFTING_SECONDS, MOST_SURVIVORS = 0.2, 40


def fits_in_machine_code(model: Model, run_seconds: float) -> bool:
    """Whether a moment's runs of the prior are worth several draws. Those are independent, where
    a chain seldom gets from one way of meeting the condition to another."""
    from ...inference.structural.survey import weights_fit

    with suppress(LambethError), taking_notes():
        if seconds_a_run(model):
            sampler = implementation("importance", "native")(model, Source(0))
            if stays_in_machine_code(sampler):
                deaths = int(SIFTING_SECONDS / run_seconds)
                return weights_fit(sampler.surviving_weights(MOST_SURVIVORS, deaths))
    return False


def has_only_conditions(model: Model) -> bool:
    """Whether every run that has weight has the same, so that none can hide a mode."""
    return {each.kind for each in model.reached() if type(each) is Site} == {"condition"}
