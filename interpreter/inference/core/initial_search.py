"""The search for a first run that has any weight, and the error when there is none."""

from __future__ import annotations

from ....stdlib.errors import LambethError
from ...runtime.clock import now
from ...syntax.core_tree import Site

SEARCH_RUNS = 2_000_000
SEARCH_SECONDS = 10


class InitialSearch:
    """Bounds the search for a first run that has any weight."""

    def __init__(self) -> None:
        self.failures = 0
        self.found = False
        self._started: float | None = None

    def failed(self, site: Site | None, runs: int = 1) -> None:
        self.failures += runs
        if self.found:
            return
        self._started = self._started or now()
        if self.failures >= SEARCH_RUNS or now() > self._started + SEARCH_SECONDS:
            raise impossible(site, f"none of {self.failures:,} runs")


_GIVES = {
    "flip": "only true and false; for 1 and 0, use bernoulli",
    **dict.fromkeys(("bernoulli", "bernoulli-logit"), "only 1 and 0; for true and false, use flip"),
    **dict.fromkeys(
        ("poisson", "binomial", "geometric", "negative-binomial"), "only whole numbers from 0"
    ),
    "uniform-discrete": "only whole numbers, and never its upper bound",
}


def impossible(site: Site | None, subject: str = "no run") -> LambethError:
    where = f"this {site.kind}" if site else "the evidence"
    message = f"{subject} got past {where}: the evidence is impossible, or too unlikely to be found"
    if site and site.family in _GIVES:
        message += f" ({site.family} gives {_GIVES[site.family]})"
    return LambethError(message, site.position if site else None)
