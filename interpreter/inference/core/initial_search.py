"""The search for a first run that has any weight, and the error when there is none."""

from __future__ import annotations

from collections.abc import Callable

from ....stdlib.distributions.base import define
from ....stdlib.distributions.underflow_checks import LOWEST
from ....stdlib.errors import Degenerate, LambethError, Overflow
from ...runtime.clock import now
from ...syntax.core_tree import Site

SEARCH_RUNS = 2_000_000
SEARCH_SECONDS = 10
OVERFLOW_RUNS = 200


class InitialSearch:
    """Bounds the search for a first run that has any weight."""

    def __init__(self) -> None:
        self.failures, self.most_runs = 0, SEARCH_RUNS
        self.found = False
        self._started: float | None = None

    def failed(self, site: Site | None, runs: int = 1) -> None:
        self.failures += runs
        if self.found:
            return
        self._started = self._started or now()
        if self.failures >= self.most_runs or now() > self._started + SEARCH_SECONDS:
            raise impossible(site, f"none of {self.failures:,} runs")


def ever_overflows(run_prior: Callable[[], object]) -> bool:
    """Whether a prior is so wide that some of its runs overflow. A `Degenerate` fault in another
    of its runs is then taken for an overflow too, as when (exp x) gives an sd of 0.0."""
    for _ in range(OVERFLOW_RUNS):
        try:
            run_prior()
        except Overflow:
            return True
        except Degenerate:
            continue
    return False


class NoRunFound(LambethError):
    """No run that was tried fits the evidence."""


def impossible(site: Site | None, subject: str = "no run") -> LambethError:
    where = f"this {site.kind}" if site else "the evidence"
    message = f"{subject} got past {where}: the evidence is impossible, or too unlikely to be found"
    if site and (position := _place_of_certainty(site)):
        message += (
            f". The probability at {position} was exactly 0 or 1, which rounding may have caused: "
            "write its formula where it is used, as in (flip (inv-logit x)), work in logs with "
            "log-sum-exp, log-cdf or log-survival, or use the graph engine"
        )
    elif site and site.family and (gives := define.names[site.family].value.gives):
        message += f" ({site.family} gives {gives})"
    return NoRunFound(message, site.position if site else None)


def _place_of_certainty(site: Site) -> str | None:
    """Where a computed probability of 0 or 1 last ended runs, given a value of the right kind."""
    for (position, value), survived in reversed(LOWEST.get({})):
        is_unfit = site.family == ("flip" if value.isdigit() else "bernoulli")
        if not (survived or is_unfit) and site.kind == ("factor" if value == "nil" else "observe"):
            return position
    return None
