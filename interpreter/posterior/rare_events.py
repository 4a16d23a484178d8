"""A probability that few of a fit's draws support is too rough for another query to rest on."""

from __future__ import annotations

from ...stdlib.run_state import RUN
from .diagnostics import Diagnostics
from .findings import Doubt, Finding, inherit

FEWEST_MATCHES = 25
"""With fewer, the probability's error is above a fifth of it."""


def inherit_rarity(chance: float, health: Diagnostics) -> None:
    """Tell any inference in progress of a probability that is only roughly known."""
    if not ((run := RUN.get(None)) and run.inferring and health.sampled and health.ess):
        return
    if (worth := chance * health.ess) < FEWEST_MATCHES:
        message = (
            f"The draws that it counts are worth {worth:.0f} independent ones, so it may be far "
            "off. Work it out by a formula, such as cdf, or give the fit many more samples."
        )
        inherit([Finding(Doubt.LOW_ESS, message)], "a small probability under a sampled fit")
