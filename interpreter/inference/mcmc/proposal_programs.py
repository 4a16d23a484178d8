"""Running a user's proposal: a query of a run's choices, or a Python function of them."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

from ....stdlib.distributions import Distribution
from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF
from ....stdlib.registry import Effect
from ....stdlib.values import Map, Value, Vector, brief
from ...compiler.query_compiler import Model
from ...runtime.functions import Query
from ...runtime.pauses import DISTRIBUTION, Mode
from ...runtime.python_values import Foreign, from_python, to_python
from ..traces.addressed_traces import Addresses, Values, run_with
from ..traces.runner import Runner


class Proposed(NamedTuple):
    addresses: Addresses
    values: Values
    distributions: dict[Value, Distribution]
    log_density: Any

    def choice_map(self, values: Values | None = None) -> Map:
        return self.addresses.choice_map(self.values if values is None else values)


def run_proposal(proposal: Value, sampler: Runner, choices: Map, given: Values) -> Proposed:
    """A run of a proposal, which draws those of its choices that are not given."""
    if not isinstance(proposal, Query):
        return _call_proposal(proposal, sampler, choices, given)
    model = Model(proposal, Vector((choices,)))
    if model.effect & Effect.OBSERVE:
        raise LambethError("a proposal may sample, but not observe", proposal.position)
    runner = Runner(model, sampler.source, Mode.SAMPLES)
    with runner.running():
        trace = run_with(runner, given)
    laws = {key: choice[0][DISTRIBUTION] for key, choice in trace.choices.items()}
    return Proposed(trace.addresses, trace.values, laws, trace.frozen.log_joint)


class _Impossible(LambethError):
    """A given value is one that the proposal cannot draw."""


def _call_proposal(proposal: Value, sampler: Runner, choices: Map, given: Values) -> Proposed:
    addresses, values, laws, scores = Addresses(), {}, {}, []

    def sample(address: Any, distribution: Any) -> Any:
        if not isinstance(distribution, Distribution):
            raise LambethError(f"sample takes a distribution, not {brief(distribution)}")
        key = addresses.add(from_python(address))
        value = given[key] if key in given else distribution.sample(sampler.source)
        value = float(value) if type(value) is int and not distribution.discrete else value
        values[key], laws[key] = value, distribution
        scores.append(distribution.score(value))
        if not scores[-1] > -INF:
            raise _Impossible("the proposal cannot draw this value")
        return to_python(value)

    with suppress(_Impossible):
        proposal(choices, Foreign(sample))
    return Proposed(addresses, values, laws, sum(scores, 0.0))
