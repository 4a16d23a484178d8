"""A chain on a model with no posterior drifts until its numbers overflow."""

from __future__ import annotations

from ....stdlib.errors import LambethError, Overflow
from ...inference.core.sampler import Control
from ...posterior.findings import Doubt, overflow_finding
from ...posterior.posterior import Posterior
from ...runtime.error_positions import located
from ...runtime.time_limit import OutOfTime, run_within
from ..algorithms import implementation
from ..job_runner import JobRunner
from ..plans import Plan

PROBE_STEPS = 100
PROBE_SECONDS = 1


def check_proper(plan: Plan, posterior: Posterior) -> None:
    """Run a short chain of `rmh` where an answer may hide an improper posterior.

    Slice sampling passes over faults, so under it a posterior that only overflow bounds looks
    healthy. Heavy-tailed weights come of infinite evidence, but more often of a distant prior.
    """
    health, hidden = posterior.health, getattr(plan.factory, "hides_faults", False)
    if not (hidden or any(each.kind is Doubt.HEAVY_TAILS for each in health.findings)):
        return

    def run_chain() -> None:
        initial = plan.options.get("initial")
        chain = implementation("rmh", plan.engine)(plan.problem, plan.source(0), initial=initial)
        runner = JobRunner(chain, Control(20 * PROBE_STEPS, PROBE_STEPS))
        runner.take(20 if hidden else 300)

    try:
        with located(plan.model.query.position):
            run_within(PROBE_SECONDS, run_chain)
    except OutOfTime:
        pass
    except LambethError as error:
        if isinstance(error, Overflow):
            health.add(overflow_finding(error))
        elif hidden:
            raise
