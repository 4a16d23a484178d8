"""One run, choice by choice: to look at, to replay, and to draw from the prior."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ....stdlib.distributions import Distribution
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import MISSING, Value
from ....stdlib.weights import LogWeight
from ...compiler.programs import Model
from ...results.draws import Draws
from ...runtime.faults import located
from ...runtime.pauses import ADDRESS, DISTRIBUTION, OBSERVED, RESUME, Mode, Pause, dead, site_of
from ...syntax.tree import Site
from .base import TraceJob

Address = tuple[Any, int]
"""A choice's id or form (with the arguments of a `mem` call around it), and its occurrence."""


class Event(NamedTuple):
    site: Site
    address: Address
    distribution: Distribution | None
    value: Value
    score: LogWeight


@dataclass
class Trace:
    events: list[Event]
    end: Pause
    """The finished run, or the pause at which its weight became zero."""

    @property
    def choices(self) -> dict[Address, Value]:
        """What replays a pure run."""
        return {each.address: each.value for each in self.events if each.site.kind == "sample"}

    @property
    def log_joint(self) -> LogWeight:
        return sum((event.score for event in self.events), 0.0)


class Tracer(TraceJob):
    """As a job it samples the prior: observations are drawn instead of weighed."""

    def __init__(self, model: Model, source: Source) -> None:
        super().__init__(model, source, Mode.BOTH)

    def trace(
        self,
        choose: Mapping[Address, Value] | Callable[[Address, Distribution], Value] | None = None,
        *,
        prior: bool = False,
    ) -> Trace:
        """Run once, drawing each choice that `choose` does not give (as MISSING, if a function)."""
        events: list[Event] = []
        occurrences: Counter[Any] = Counter()
        with self.running() as run:
            pause = self.start(run)
            while pause[RESUME]:
                site, distribution = site_of(pause), pause[DISTRIBUTION]
                address = pause[ADDRESS], occurrences[pause[ADDRESS]]
                occurrences[pause[ADDRESS]] += 1
                with located(site.position):
                    if site.kind == "sample":
                        value = _chosen(choose, address, distribution)
                        value = distribution.sample(self.source) if value is MISSING else value
                        score = distribution.score(value)
                    elif distribution is None:
                        value, score = pause[OBSERVED], 0.0 if prior else pause[OBSERVED]
                    else:
                        value = distribution.sample(self.source) if prior else pause[OBSERVED]
                        score = 0.0 if prior else distribution.log_density(value)
                events.append(Event(site, address, distribution, value, score))
                if not -INF < score < INF:
                    return Trace(events, dead(site, score))
                pause = pause[RESUME](run, pause, value)
        return Trace(events, pause)

    def advance(self, count: int, thin: int = 1) -> Draws:
        return self.draws([self.trace(prior=True).end for _ in range(count)])


def _chosen(choose: Any, address: Address, distribution: Distribution) -> Value:
    if choose is None:
        return MISSING
    return choose(address, distribution) if callable(choose) else choose.get(address, MISSING)
