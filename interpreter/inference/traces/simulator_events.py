"""One run in which each call that a simulator made of its generator is an event of its own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ....stdlib.distributions.base import Distribution, scipy_module
from ....stdlib.noise.quantiles import METHODS
from ....stdlib.noise.streams import NOISE, Noise
from ....stdlib.values import MISSING, Value
from ...runtime.noise_generator import RecordedCall
from ...runtime.python_values import from_python
from ...syntax.core_tree import Site
from .event_recorder import Event, EventLog, Tracer


class GeneratorCall(Distribution):
    """The distribution of what one call of a generator's method gives."""

    namespace = "rng"

    def __init__(self, call: RecordedCall) -> None:
        self.name, self.parameters = call.method, tuple(map(from_python, call.parameters))
        family, *self.arguments = METHODS[call.method].scipy(*map(np.asarray, call.parameters))
        self.law = getattr(scipy_module("stats"), family)
        self.discrete = METHODS[call.method].kind is not float

    def log_density(self, value: Value) -> float:
        with np.errstate(all="ignore"):
            logs = (self.law.logpmf if self.discrete else self.law.logpdf)(value, *self.arguments)
        return float(np.nansum(logs))  # A scale of 0 leaves nothing to chance.


def trace_with_simulators(tracer: Tracer) -> EventLog:
    def choose(site: Site, distribution: Distribution) -> Value:
        if distribution is not NOISE:
            return MISSING
        noise = NOISE.sample(tracer.source)
        noise.log = []
        return noise

    run = tracer.trace(choose)
    return replace(run, events=[part for event in run.events for part in _parts_of(event)])


def _parts_of(event: Event) -> list[Event]:
    calls = event.value.log if type(event.value) is Noise else None
    return [_event_of(call, event) for call in calls] if calls else [event]


def _event_of(call: RecordedCall, choice: Event) -> Event:
    law, site = GeneratorCall(call), replace(choice.site, name=f"{call.method} {call.first}")
    address = (choice.address, call.method), call.first
    return Event(site, address, law, from_python(call.value), law.log_density(call.value))
