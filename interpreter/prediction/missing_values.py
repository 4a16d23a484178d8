"""Runs on data with gaps, each of which takes the value that its `observe` draws.

A run may have read a gap before it was filled, as when tomorrow's weather depends on today's. So it
is run again on the filled data, and keeps its draws up to the first whose distribution has changed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Mapping
from copy import copy
from typing import Any, NamedTuple

from ...stdlib.distributions import Distribution
from ...stdlib.errors import LambethError
from ...stdlib.numeric import INF
from ...stdlib.random import Source
from ...stdlib.run_state import Run
from ...stdlib.values import MISSING, Map, Value, Vector, vector_of
from ..compiler.query_compiler import Model
from ..inference.core.initial_search import impossible
from ..inference.traces.event_recorder import Address, Event, EventLog, Tracer
from ..posterior.sampled_parts import is_data
from ..runtime.error_positions import locate
from ..runtime.pauses import (
    ADDRESS,
    DISTRIBUTION,
    OBSERVED,
    RESULT,
    RESUME,
    Mode,
    Pause,
    dead,
    site_of,
)

Gaps = Mapping[int, tuple[float, Any]]
Fills = Mapping[int, Value]
"""The values of gaps, by their `id`."""

_TRIES = 2000
_TRUSTED_AFTER = 100


class ImputedRun(NamedTuple):
    """A run with its imputed values. `given` has the datum or gap that each observe received."""

    trace: EventLog
    fills: Fills
    given: list[Value]


class Imputer(Tracer):
    def __init__(self, model: Model, gaps: Gaps, source: Source) -> None:
        super().__init__(model, source)
        self.gaps, self.fill = gaps, _filler(model.argument, gaps)
        self.unmoved = 0.0
        """How many runs have not changed when their gaps were filled with real numbers."""

    def impute(self, choices: Mapping[Address, Value]) -> ImputedRun:
        """A run in which every condition holds. Any choice that is not given is drawn."""
        for _ in range(_TRIES):
            if (found := self._attempt(choices)).trace.alive:
                return found
        raise impossible(found.trace.end[RESULT], f"none of {_TRIES:,} runs on the new arguments")

    def run_once(self, choices: Mapping[Address, Value], fills: Fills) -> ImputedRun:
        """A run in which just these gaps are filled."""
        events: list[Event] = []
        given: list[Value] = []
        end = self._run(choices, fills, [], events, given)
        return ImputedRun(EventLog(events, end), fills, given)

    def _attempt(self, choices: Mapping[Address, Value]) -> ImputedRun:
        settled: list[Event] = []
        places: dict[int, int] = {}  # For each gap, the event that fills it.
        passes = 0
        while True:
            passes += 1
            fills = {gap: settled[at].value for gap, at in places.items()}
            events: list[Event] = []
            given: list[Value] = []
            try:
                end, fault = self._run(choices, fills, settled, events, given), None
            except LambethError as error:
                end, fault = (), error
            kept = sum(a is b for a, b in zip(settled, events, strict=False))
            stale = [gap for gap, at in places.items() if at >= kept]
            observes = [at for at, each in enumerate(events) if each.site.kind == "observe"]
            found = {
                id(value): at
                for at, value in zip(observes, given, strict=False)
                if id(value) in self.gaps
            }
            # A gap that changes the run before its own observe could never settle.
            if passes > 2 * len(places) + len(events) + 100:
                message = "a value that is left out is used before it is observed; give it"
                raise LambethError(message, self.model.query.position)
            if stale:
                settled = events[: min(places[gap] for gap in stale)]
                places = {gap: at for gap, at in places.items() if at < kept}
            elif found and (fault or self.unmoved < _TRUSTED_AFTER):
                settled, places = events, found | places
            elif fault:
                raise fault
            else:
                real = passes <= 2 and all(type(each) is float for each in fills.values())
                self.unmoved = self.unmoved + 1 if real else -INF
                filling = {at: self.gaps[gap][0] for gap, at in places.items()}
                given = [filling.get(*pair) for pair in zip(observes, given, strict=True)]
                return ImputedRun(EventLog(events, end), fills, given)

    def _run(
        self,
        choices: Mapping[Address, Value],
        fills: Fills,
        settled: list[Event],
        events: list[Event],
        given: list[Value],
    ) -> Pause:
        """Add to `events` those of a run, which repeats `settled` for as long as it can."""
        start, occurrences, earlier = self.start, Counter[Any](), iter(settled)
        if self.fill:
            model = copy(self.model)
            model.argument = self.fill(fills)
            # A run's context remembers work that was done on the data.
            start, self.run = model.starter(Mode.BOTH), Run(self.source)
        with self.running() as run:
            pause = start(run)
            while pause[RESUME]:
                site, law = site_of(pause), pause[DISTRIBUTION]
                address = pause[ADDRESS], occurrences[pause[ADDRESS]]
                occurrences[pause[ADDRESS]] += 1
                if site.kind == "condition" and not pause[OBSERVED] > -INF:
                    return dead(site, -INF)
                try:
                    event = next(earlier, None)
                    value = choices.get(address, MISSING) if site.kind == "sample" else MISSING
                    if not (
                        event
                        and event.address == address
                        and (value is not MISSING or is_same(event, law))
                    ):
                        earlier = iter(())
                        if value is MISSING:
                            value = pause[OBSERVED] if law is None else law.sample(self.source)
                        event = Event(site, address, law, value, 0.0)
                except Exception as error:
                    raise locate(error, site.position) from error
                events.append(event)
                if site.kind == "observe":
                    given.append(pause[OBSERVED])
                pause = pause[RESUME](run, pause, event.value)
        return pause


def is_same(event: Event, other: Distribution | None) -> bool:
    """Whether an event's distribution is `other`. Ones with functions compare by score."""
    own = event.distribution
    if own is other or own is None or other is None:
        return own is other
    parameters = getattr(own, "parameters", ())
    if parameters and own == other:
        return True
    opaque = type(own) is type(other) and not (parameters and all(map(is_data, parameters)))
    return opaque and own.score(event.value) == other.score(event.value)


def _filler(value: Value, gaps: Container[int]) -> Callable[[Fills], Value] | None:
    """A function that fills a value's gaps, or None if it has none."""
    if id(value) in gaps:
        return lambda fills: fills.get(id(value), value)
    if not (type(value) is Vector or isinstance(value, Map)):
        return None
    entries = value.items() if isinstance(value, Map) else enumerate(value)
    inner = [(key, fill) for key, item in entries if (fill := _filler(item, gaps))]

    def impute(fills: Fills) -> Value:
        if isinstance(whole := value, Map):
            for key, fill in inner:
                whole = whole.assoc(key, fill(fills))
            return whole
        items = [*value]
        for key, fill in inner:
            items[key] = fill(fills)
        return vector_of(items)

    return impute if inner else None
