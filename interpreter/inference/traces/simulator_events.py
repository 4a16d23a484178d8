"""One run in which each call that a simulator made of its generator is an event of its own."""

from __future__ import annotations

from collections import defaultdict
from copy import deepcopy
from dataclasses import replace

import numpy as np

from ....stdlib.distributions.base import Distribution, scipy_module
from ....stdlib.noise.quantiles import METHODS
from ....stdlib.noise.streams import NOISE, Noise, RecordedCall
from ....stdlib.values import MISSING, Value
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
    calls = defaultdict[Noise, list[RecordedCall]](list)

    def choose(site: Site, distribution: Distribution) -> Value:
        def watch(call: RecordedCall) -> Value:
            calls[noise].append(deepcopy(call))
            return call.value

        if distribution is not NOISE:
            return MISSING
        noise = NOISE.sample(tracer.source)
        noise.watch = watch
        return noise

    run, events = tracer.trace(choose), []
    for event in run.events:
        own = calls[event.value] if event.distribution is NOISE else ()
        events += [_event_of(call, event) for call in own] or [event]
    return replace(run, events=events)


def _event_of(call: RecordedCall, choice: Event) -> Event:
    law, site = GeneratorCall(call), replace(choice.site, name=f"{call.method} {call.first}")
    address = (choice.address, call.method), call.first
    return Event(site, address, law, from_python(call.value), law.log_density(call.value))
