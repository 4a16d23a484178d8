"""One run, choice by choice: to look at, to replay, and to draw from the prior."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ....stdlib.distributions import Distribution
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.values import MISSING, Keyword, Value, Vector
from ....stdlib.weights import LogWeight
from ...compiler.query_compiler import Model
from ...posterior.draws import Draws
from ...runtime.error_positions import locate
from ...runtime.pauses import (
    ADDRESS,
    DISTRIBUTION,
    LOG_WEIGHT,
    OBSERVED,
    RESULT,
    RESUME,
    Mode,
    Pause,
    dead,
    site_of,
)
from ...syntax.core_tree import Site
from .runner import TraceSampler

Address = tuple[Any, int]
"""A choice's id or form (with the arguments of a `mem` call around it), and its occurrence."""

OBSERVED_KEY = Keyword("observed")


class Event(NamedTuple):
    site: Site
    address: Address
    distribution: Distribution | None
    value: Value
    score: LogWeight


@dataclass
class EventLog:
    events: list[Event]
    end: Pause
    """The finished run, or the pause at which its weight became zero."""

    @property
    def alive(self) -> bool:
        return bool(self.end[LOG_WEIGHT] > -INF)

    @property
    def choices(self) -> dict[Address, Value]:
        """What replays a pure run."""
        return {each.address: each.value for each in self.events if each.site.kind == "sample"}

    @property
    def log_joint(self) -> LogWeight:
        return sum((event.score for event in self.events), 0.0)


class Tracer(TraceSampler):
    """As a job it samples the prior: observations are drawn instead of weighed."""

    independent = True
    records = False

    def __init__(self, model: Model, source: Source, mode: Mode = Mode.BOTH) -> None:
        """In mode SAMPLES, its traces leave out the observations and are much quicker."""
        super().__init__(model, source, mode)
        self.run.forks = False

    def trace(
        self,
        choose: Mapping[Address, Value] | Callable[[Site, Distribution], Value] | None = None,
        *,
        prior: bool = False,
    ) -> EventLog:
        """Run once, drawing each choice that `choose` does not give (as MISSING, if a function)."""
        events: list[Event] = []
        occurrences: Counter[Any] = Counter()
        with self.running() as run:
            pause = self.start(run)
            while pause[RESUME]:
                site, distribution = site_of(pause), pause[DISTRIBUTION]
                address = pause[ADDRESS], occurrences[pause[ADDRESS]]
                occurrences[pause[ADDRESS]] += 1
                try:
                    if site.kind == "sample":
                        value = _chosen(choose, site, address, distribution)
                        value = distribution.sample(self.source) if value is MISSING else value
                        score = distribution.score(value)
                    elif distribution is None:
                        value = pause[OBSERVED]
                        score = 0.0 if prior and site.kind != "condition" else value
                    else:
                        value = distribution.sample(self.source) if prior else pause[OBSERVED]
                        score = 0.0 if prior else distribution.log_density(value)
                except Exception as error:
                    raise locate(error, site.position) from error
                events.append(Event(site, address, distribution, value, score))
                if not -INF < score < INF:
                    return EventLog(events, dead(site, score))
                pause = pause[RESUME](run, pause, value)
        return EventLog(events, pause)

    def advance(self, count: int, thin: int = 1) -> Draws:
        return self.predictive(self._from_prior() for _ in range(count))

    def _from_prior(self) -> EventLog:
        """A run in which every condition holds."""
        while not (trace := self.trace(prior=True)).alive:
            self.search.failed(trace.end[RESULT])
        self.search.found = True
        return trace

    def predictive(self, traces: Iterable[EventLog]) -> Draws:
        """The results of runs, each with what it observed as predicts."""
        ends, observed = [], []
        for trace in traces:
            ends.append(trace.end)
            events = [each for each in trace.events if each.site.kind == "observe"]
            groups = observed_groups([each.site for each in events])
            observed.append(
                [
                    Vector((key, Vector(tuple(events[at].value for at in own))))
                    for key, own in groups.items()
                ]
            )
        draws = self.draws(ends)
        if any(each[0].items()[1] for each in observed):
            own = draws.predicts or [Vector()] * len(ends)
            draws.predicts = [
                Vector((*values, *predicts)) for values, predicts in zip(observed, own, strict=True)
            ]
        return draws


def observed_groups(sites: Sequence[Site]) -> dict[Keyword, list[int]]:
    """The places of all of a run's observations under `:observed`, and of each id's under it."""
    named: dict[Keyword, list[int]] = {}
    for at, site in enumerate(sites):
        if site.label:
            named.setdefault(Keyword(site.label), []).append(at)
    return {OBSERVED_KEY: [], **named} | {OBSERVED_KEY: [*range(len(sites))]}


def _chosen(choose: Any, site: Site, address: Address, distribution: Distribution) -> Value:
    if choose is None:
        return MISSING
    return choose(site, distribution) if callable(choose) else choose.get(address, MISSING)
