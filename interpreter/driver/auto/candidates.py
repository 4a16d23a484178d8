"""The algorithms that suit a query, best first, judged from the program and a few of its runs."""

from __future__ import annotations

from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from ....stdlib.errors import Unsupported
from ....stdlib.random import Source
from ....stdlib.registry import Effect, Primitive
from ....stdlib.values import Value
from ...compiler.analysis.escape_analysis import Escapes
from ...compiler.query_compiler import Model
from ...inference.traces.event_recorder import Tracer
from ...posterior.findings import Doubt
from ...runtime.clock import now
from ...runtime.python_values import Foreign
from ...runtime.time_limit import run_within
from ..plans import STAGING_ALLOWANCE, stage_model
from ..request import Request

if TYPE_CHECKING:
    from ...graph import Graph

PHYSICS = "lambeth.physics"
PILOT_RUNS = 5
SEQUENCE_LENGTH = 4
"""So many turns from choosing to observing make a run a sequence."""
FIRST_SWEEP = 1_500_000
"""The choices and observations, over all particles, of a first round on the trace engine."""


class Candidate(NamedTuple):
    algorithm: str
    reason: str
    samples: int = 4000
    """The size of its first round."""
    options: dict[str, Value] = {}  # noqa: RUF012
    retry_on: Set[Doubt] = frozenset()
    """If there are any, it is worth trying only after a finding of one of these kinds."""
    chains: int | None = None

    def meeting(self, request: Request) -> Request:
        samples, chains = request.samples or self.samples, request.chains or self.chains
        return replace(
            request, algorithm=self.algorithm, options=self.options, samples=samples, chains=chains
        )


class ModelFeatures:
    """What is known of a query. Each fact is found out only when a choice turns on it."""

    def __init__(self, model: Model, engine: str | None, source: Source) -> None:
        self.model = model
        self.engine = engine
        self.source = source
        self.seconds = inf
        """How long staging, or any one run, may take."""

    @cached_property
    def graph(self) -> Graph | None:
        if self.engine != "trace":
            with suppress(Unsupported):
                stage = partial(stage_model, self.model, patient=self.engine == "graph")
                return run_within(STAGING_ALLOWANCE + self.seconds, stage)  # type: ignore[no-any-return]
        return None

    @cached_property
    def simulates(self) -> bool:
        """Whether it calls Python or the physics engine, and so may be slow and has no gradient."""
        node, captured = self.model.closure
        escapes = Escapes()
        escapes.search(node.children(), (self.model.argument, *captured))
        return any(
            isinstance(each, Foreign) or (type(each) is Primitive and each.namespace == PHYSICS)
            for each in escapes.reached()
        )

    @cached_property
    def pilot(self) -> tuple[int, int, float]:
        """Of a few runs: the most events, the most turns from choice to evidence, the seconds."""
        tracer, events, turns = Tracer(self.model, self.source), 1, 0
        seconds: list[float] = []
        while len(seconds) < PILOT_RUNS and sum(seconds) < 1:
            began = now()
            trace = run_within(self.seconds, tracer.trace)
            chosen = [event.site.kind == "sample" for event in trace.events]
            seconds.append(now() - began)
            events = max(events, len(chosen))
            turns = max(turns, sum(before and not after for before, after in pairwise(chosen)))
        return events, turns, sorted(seconds)[len(seconds) // 2]

    def solvers(self) -> Iterator[Candidate]:
        """Exact methods, each under a budget that makes it give up soon."""
        reason = "every choice is discrete, and summing over them is cheap"
        seconds = {"seconds": 1.5}
        yield Candidate("enumerate", reason, options={"max_steps": 500, **seconds})
        if self.graph and all(choice.kind is not float for choice in self.graph.choices):
            from ...inference.exact.solver import CHEAP_EDGES

            yield Candidate("exact", reason, options={"max_edges": CHEAP_EDGES, **seconds})
        yield Candidate("enumerate", reason, options={"max_steps": 20_000, **seconds})

    def samplers(self, budget: float) -> Iterator[Candidate]:
        """`budget` is the seconds of one core that inference may take."""
        if not self.model.effect & Effect.OBSERVE:
            yield Candidate("importance", "nothing is observed, so runs are independent draws")
            return
        objection = self.graph and self._objection_to_nuts(self.graph)
        if self.graph and not objection:
            smooth = "the density is smooth"
            yield Candidate("nuts", smooth, options={"target_accept": 0.95})
            # They may all be running into a fault, which rmh reports and gibbs passes over.
            yield Candidate("rmh", "most trajectories diverged", retry_on={Doubt.MOST_DIVERGED})
            diverged = {Doubt.SOME_DIVERGED, Doubt.MOST_DIVERGED}
            yield Candidate("nuts", smooth, options={"target_accept": 0.995}, retry_on=diverged)
            yield from self._tempering(budget, retry_on={Doubt.CHAINS_DISAGREE, Doubt.MISSED_MODE})
        events, turns, seconds = self.pilot
        size = min(max(FIRST_SWEEP // events, 200), 20_000)
        if seconds * size > 2 * budget and not self.graph:
            size = max(int(budget / seconds), 20)
        if self.simulates and not self.graph:
            affordable = self._affordable(budget)
            size = max((n for n in (200, 500, 1000, 1500, 4000) if n <= affordable), default=100)
            yield Candidate("tempered-smc", "the query calls a simulator", size)
        why = objection or "nuts gave no sound answer"
        gibbs = Candidate("gibbs", f"the structure is bounded, and {why}")
        if self.graph and self._has_parameters(self.graph):
            yield gibbs
        if turns >= SEQUENCE_LENGTH:
            yield Candidate("smc", "choices and evidence come in sequence", size)
            if self.graph:
                # Bounded weights look heavy-tailed until some particles come near the bound.
                reason = "choices and evidence come in sequence, with some surprises"
                yield Candidate("smc", reason, 12 * size, retry_on={Doubt.HEAVY_TAILS})
        if self.graph:
            yield gibbs
        elif turns < SEQUENCE_LENGTH:
            yield Candidate("importance", "runs are short, and their structure is open", size)
        yield Candidate("rmh", "it suits any query", 5 * size)
        yield from self._tempering(budget)

    def _tempering(self, budget: float, retry_on: Set[Doubt] = frozenset()) -> Iterator[Candidate]:
        """It gives nothing until it has finished, so it is begun only if there is time. Where
        other samplers have failed it may be stuck too, which only a second population shows."""
        if size := max((n for n in (1000, 4000) if n <= 2 * self._affordable(budget)), default=0):
            reason = "there may be several modes"
            yield Candidate("tempered-smc", reason, size, retry_on=retry_on, chains=2)

    def _affordable(self, budget: float) -> float:
        """Particles for tempering, which takes some forty rounds of one run for each."""
        return budget / 40 / max(self.pilot[2], 1e-6)

    def streamers(self) -> Iterator[Candidate]:
        """A stream cannot be judged and begun again, so it gets a chain."""
        if self.graph and not self._objection_to_nuts(self.graph):
            yield Candidate("nuts", "")
        yield Candidate("rmh", "")

    @staticmethod
    def _has_parameters(graph: Graph) -> bool:
        """Whether a continuous choice comes before any evidence. Particles soon lose its spread."""
        from ...graph.factors import by_plate, flatten, of_kind
        from ...graph.statements import Choice, Observation

        for _, group in by_plate(flatten(graph.body)):
            if of_kind(group, Observation):
                break
            if any(each.statement.kind is float for each in of_kind(group, Choice)):
                return True
        return False

    @staticmethod
    def _objection_to_nuts(graph: Graph) -> str | None:
        from ...inference.gradient.suitability import objection

        return objection(graph)
