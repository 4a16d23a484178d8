"""From a request for inference to its jobs, which the request alone fixes."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from math import inf, prod
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from ...stdlib.errors import Unsupported
from ...stdlib.random import Source
from ...stdlib.values import Value, Vector
from ..compiler.proper_priors import proper_model
from ..compiler.query_compiler import Model
from ..inference.core.sampler import Sampler, Snapshot
from ..runtime.error_positions import located
from ..runtime.time_limit import run_within
from .algorithms import (
    ALGORITHMS,
    all_options,
    check_options,
    engines_of,
    implementation,
    options_of,
    pauses_in_python,
)
from .native_choice import repays_compiling, repays_pausing, stays_in_machine_code
from .pinned_model import Pinned
from .reject_failures import RejectingModel
from .request import DEFAULT_SAMPLES, Request

if TYPE_CHECKING:
    from ..graph import Graph

STAGING_ALLOWANCE = 2
"""A timeout is for inference, so staging may take so many seconds longer."""
SMALL_JOB = 10_000
"""A job of so many microseconds on traces is over before machine code could be compiled."""
FEW_PARTICLES = range(2, 13)
"""A sweep of so few is over before machine code has paid for being called."""


@dataclass
class Plan:
    """How to make each job of a sampler, in any process, or how to call a solver."""

    name: str
    engine: str
    model: Model
    factory: Any
    """The sampler's class, or the solver."""
    options: dict[str, Value]
    seeds: list[np.random.SeedSequence]
    burn: int = 0
    thin: int = 1
    rejects_failures: bool = False
    states: Sequence[Snapshot | None] = ()
    """Where earlier chains left off."""
    made: list[Any] = field(default_factory=list)
    """The jobs in this process, or the solver's answer."""
    has_default_burn: bool = False
    not_staged: str | None = None
    """Why the graph engine was not used, where it was tried."""

    @cached_property
    def problem(self) -> Any:
        if self.engine != "graph":
            model = self.model if self.name == "prior" else proper_model(self.model)
            if self.rejects_failures:
                return RejectingModel(model)
            if self.is_natively_paused:
                from ..inference.native.paused_runs import NativelyPausedModel

                return NativelyPausedModel(model)
            return model
        patient = self.name == "exact" or [*ALGORITHMS.get(self.name, ())] == ["graph"]
        proper = getattr(self.factory, "proposes_from_prior", False)
        return (_stage_with_proper_priors if proper else stage_model)(self.model, patient=patient)

    @property
    def is_natively_paused(self) -> bool:
        return self.engine == "native" and pauses_in_python(self.name)

    @cached_property
    def pinned(self) -> Pinned:
        return Pinned(self.model)

    @property
    def in_pieces(self) -> bool:
        """Whether its jobs stay in this process, and hand out pieces of work through `map`.

        Several chains go whole, since then no worker need wait for another.
        """
        go_whole = self.is_natively_paused or (self.factory.markov and len(self.seeds) > 1)
        return self.factory.uses_map and not go_whole

    def source(self, number: int) -> Source:
        """A seed counts what has been spawned from it, so each job gets an unused copy."""
        seed = self.seeds[number]
        return Source(np.random.SeedSequence(seed.entropy, spawn_key=seed.spawn_key))

    def sampler(self, number: int) -> Any:
        """The sampler of one job, or a solver's answer."""
        with located(self.model.query.position):
            return self.factory(self.problem, self.source(number), **self.options)

    def start(self) -> Plan:
        """Make the samplers, or call the solver."""
        self.made = [*map(self.sampler, range(len(self.seeds)))]
        return self

    def continuation(self, request: Request, states: Sequence[Snapshot | None]) -> Plan:
        """The plan for more draws. It is the same however often it is asked for."""
        last = self.seeds[-1]
        source = Source(np.random.SeedSequence(last.entropy, spawn_key=(*last.spawn_key, 1 << 31)))
        if not self.factory.markov:
            return _with_defaults(
                self.name, self.engine, self.factory, self.model, request, source
            ).start()
        return replace(self, seeds=source.seed.spawn(len(self.seeds)), states=states).start()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _AT_HOME}


_AT_HOME = ("made", "problem", "pinned")


def plan(model: Model, request: Request, source: Source, *, stream: bool = False) -> Plan:
    """Use the graph engine where it can run the query, and else traces, native if that pays."""
    if request.prior:
        request = replace(request, algorithm="prior", options={})
    engines = engines_of(request.algorithm)
    if "proposal" in request.options and "trace" in engines:
        request = replace(request, engine=request.engine or "trace")
    if request.engine and request.engine not in engines:
        message = f"{request.algorithm} does not run on the {request.engine} engine"
        raise Unsupported(message, model.query.position)
    if request.algorithm == "exact" and not request.engine:
        return _plan_exact(model, request, source)
    refusal = None
    few = request.options.get("number_of_particles") in FEW_PARTICLES and not request.engine
    if request.engine == "native":
        return _plan_on_engine("native", model, request, source, stream)
    traced = request.engine == "trace" or (request.reject_failures and "trace" in engines)
    if "graph" in engines and not (traced or few):
        try:
            return _plan_on_engine("graph", model, request, source, stream)
        except Unsupported as error:
            if request.engine or "trace" not in engines:
                raise
            refusal = str(error)
    planned = None if stream else native_plan(model, request, source)
    planned = planned or _plan_on_engine("trace", model, request, source, stream)
    planned.not_staged = refusal
    return planned


def native_plan(model: Model, request: Request, source: Source, drawn: int = 0) -> Plan | None:
    """The plan on the native engine, if that can run the job and would finish it sooner.

    A stream that has `drawn` so many is taken to need as many again.
    """
    if request.engine or request.reject_failures or "native" not in engines_of(request.algorithm):
        return None
    runs = (drawn or request.samples or DEFAULT_SAMPLES) * request.thin + (request.burn or 0)
    usual = implementation(request.algorithm, "trace")
    runs *= getattr(usual, "usual_runs", 1)
    rungs = request.options.get("number_of_temperatures")
    if request.algorithm == "rjmcmc" and type(rungs) is int:
        runs *= rungs
    if pauses_in_python(request.algorithm):
        is_solver = not isinstance(usual, type)
        runs = (options_of(usual) | request.options)["max_steps"] if is_solver else runs
        with suppress(Unsupported), located(model.query.position):
            worthwhile = partial(repays_pausing, model, runs, lists=is_solver)
            if type(runs) is int and not drawn and run_within(request.timeout or inf, worthwhile):
                return _plan_on_engine("native", model, request, source, stream=False)
        return None
    particles = request.options.get("number_of_particles")
    if particles is None and "number_of_particles" in all_options(request.algorithm):
        suggested = usual.default_options(request.samples or DEFAULT_SAMPLES)
        particles = 1 if drawn else suggested["number_of_particles"]
    with suppress(Unsupported), located(model.query.position):
        retries = request.algorithm == "importance" and not request.options
        worthwhile = partial(repays_compiling, model, runs, particles, retries=retries)
        if type(particles) in (int, type(None)) and run_within(request.timeout or inf, worthwhile):
            # Trying it leaves the seeds of the trace engine as they were.
            planned = _plan_on_engine("native", model, request, deepcopy(source), bool(drawn))
            if run_within(request.timeout or inf, partial(stays_in_machine_code, planned.made[0])):
                source.seed.spawn(len(planned.seeds))
                return planned
    return None


def _plan_exact(model: Model, request: Request, source: Source) -> Plan:
    """A recursion goes to tabling first, though not for long if a graph might do better."""
    from ..inference.exact.budget import MAX_EDGES, TooLarge
    from ..inference.tabling.suitability import CHEAP_CHART, is_recursive

    def attempt(engine: str, **options: Value) -> Plan:
        wanted = replace(request, engine=engine, options=request.options | options)
        return _plan_on_engine(engine, model, wanted, source, stream=False)

    if not is_recursive(model):
        try:
            return attempt("graph")
        except TooLarge:
            raise
        except Unsupported:
            with suppress(Unsupported):
                return attempt("trace")
            raise
    check_options("exact", options_of(implementation("exact", "trace")), request.options)
    edges = request.options.get("max_edges", MAX_EDGES)
    try:
        return attempt("trace", max_edges=min(edges, CHEAP_CHART), patient=False)
    except Unsupported as refusal:
        with suppress(Unsupported):
            return attempt("graph")
        if not isinstance(refusal, TooLarge):
            raise
    return attempt("trace")


def _plan_on_engine(
    engine: str, model: Model, request: Request, source: Source, stream: bool
) -> Plan:
    name = request.algorithm
    factory = implementation(name, engine)
    known = options_of(factory)
    if engine != "trace" and "trace" in engines_of(name):
        extra = request.options.keys() & options_of(implementation(name, "trace")) - known.keys()
        if extra:
            raise Unsupported(f"only the trace engine takes {extra.pop()}", model.query.position)
    check_options(name, known, request.options)
    planned = _with_defaults(name, engine, factory, model, request, source, stream)
    with located(model.query.position):
        if engine != "graph":  # A chain's first run, or an enumeration, may never end.
            return run_within(request.timeout or inf, planned.start)
        run_within(STAGING_ALLOWANCE + (request.timeout or inf), lambda: planned.problem)
    if not stream and _is_small(planned, request):
        raise Unsupported("compiling would take longer than this job does", model.query.position)
    return planned.start()


def _is_small(planned: Plan, request: Request) -> bool:
    """Whether the trace engine would finish before the graph had been compiled."""
    if request.engine or "trace" not in engines_of(planned.name):
        return False
    runs = (request.samples or DEFAULT_SAMPLES) * planned.thin + planned.burn * len(planned.seeds)
    runs = max(runs, planned.options.get("number_of_particles", 0))
    return runs < SMALL_JOB and runs * _microseconds_a_run(planned.problem) < SMALL_JOB


def _microseconds_a_run(graph: Graph) -> float:
    """About how many microseconds one run takes on traces."""
    from ..graph.factors import flatten
    from ..graph.result_layout import ResultLayout
    from ..graph.rewrite import walk

    factors = flatten(graph.body)
    events = sum(each.passes for each in factors)
    returned = ResultLayout(Vector((graph.result, graph.predicts))).outputs
    nodes = walk(chain(*(each.nodes for each in factors), (each.element for each in returned)))
    return events + sum(prod(axis.size for axis in node.axes) for node in nodes) / 10


def _with_defaults(
    name: str,
    engine: str,
    factory: Any,
    model: Model,
    request: Request,
    source: Source,
    stream: bool = False,
) -> Plan:
    options, count, burn = request.options, 1, request.burn or 0
    is_sampler = isinstance(factory, type) and issubclass(factory, Sampler)
    if is_sampler and not stream:
        samples = request.samples or DEFAULT_SAMPLES
        count = min(request.chains or factory.default_jobs(samples, options), samples)
        suggested = factory.default_options(each := -(-samples // count))
        options = {key: suggested[key] for key in suggested.keys() & options_of(factory)} | options
        burn = factory.default_burn(each * request.thin) if request.burn is None else burn
    elif request.timeout and "seconds" in options_of(factory):
        options = {"seconds": request.timeout} | options
    rejects_failures = request.reject_failures and engine == "trace" and is_sampler
    seeds = source.seed.spawn(count)
    made = Plan(name, engine, model, factory, options, seeds, burn, request.thin, rejects_failures)
    return replace(made, has_default_burn=request.burn is None)


_REFUSALS: WeakKeyDictionary[Model, Unsupported] = WeakKeyDictionary()
_GRAPHS: WeakKeyDictionary[Model, Graph] = WeakKeyDictionary()
_PROPER_GRAPHS: WeakKeyDictionary[Graph, Graph] = WeakKeyDictionary()


def use_graph(model: Model, graph: Graph) -> None:
    """Have `stage_model` give a graph that was made in another way."""
    _GRAPHS[model] = graph


def stage_model(model: Model, *, patient: bool = False) -> Any:
    """A model's graph. It is staged once, however many algorithms are tried on it."""
    from ..staging import stage

    if model not in _GRAPHS or _GRAPHS[model].keeps != model.keeps:
        if not patient and (refusal := _REFUSALS.get(model)):
            raise copy(refusal)
        try:
            _GRAPHS[model] = stage(
                model.query, model.argument, model.memory, patient=patient, refits=model.refits
            )
        except Unsupported as error:
            if type(error) is Unsupported:
                _REFUSALS[model] = copy(error)  # With no traceback, which holds the model.
            raise
        _GRAPHS[model].keeps = model.keeps
    return _GRAPHS[model]


def _stage_with_proper_priors(model: Model, *, patient: bool) -> Any:
    """A graph of the same posterior in which every prior can be drawn from."""
    from ..graph.improper_priors import has_flat_priors, replace_flat_priors

    graph = stage_model(model, patient=patient)
    if has_flat_priors(graph) and graph not in _PROPER_GRAPHS:
        replace_flat_priors(proper := stage_model(copy(model), patient=True))
        _PROPER_GRAPHS[graph] = proper
    return _PROPER_GRAPHS.get(graph, graph)
