"""Traces as maps that a program can read and update. The algorithms load on the first call."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...stdlib.errors import LambethError
from ...stdlib.numeric import INF
from ...stdlib.registry import Effect, Library
from ...stdlib.values import Keyword, Map, Value, brief, map_of
from ..compiler.query_compiler import Model
from ..runtime.functions import Query
from ..runtime.pauses import Mode
from .inference import as_query, model_of, source_for_seed
from .mh_kernels import as_names

if TYPE_CHECKING:
    from ..inference.traces.addressed_traces import AddressedTrace
    from ..inference.traces.runner import Runner

define = Library("lambeth.core", cheap=False)
_QUERY, _ARGUMENTS, _CHOICES = map(Keyword, ("query", "arguments", "choices"))


@define("generate-trace", effect=Effect.RANDOM)
def generate_trace(query: Value, arguments: Value, constraints: Value = None) -> Value:
    """One run of a query, in which the choices that a map of addresses constrains have its values.

    The trace is a map of `:choices`, `:result`, `:log-joint` and the importance `:log-weight`.
    """
    from ..inference.traces.addressed_traces import by_address, check_all_met, run_with
    from ..inference.traces.runner import Runner

    runner = Runner(model_of(as_query(query), arguments), source_for_seed(None), Mode.SAMPLES)
    with runner.running():
        trace = run_with(runner, given := by_address(constraints, "the constraints"))
    check_all_met(given, trace)
    return _as_map(runner, trace, trace.log_weight)


@define("update-trace", effect=Effect.RANDOM)
def update_trace(trace: Value, changes: Value) -> Value:
    """A trace with new values at some addresses. Other choices are kept, and new ones are drawn.

    Its `:log-weight` is the change in `:log-joint`, less the log density of what was drawn, and
    `:discarded` has the old values that were replaced or dropped.
    """
    from ..inference.traces.addressed_traces import by_address, check_all_met, run_with
    from ..inference.traces.runner import Runner

    runner = Runner(_model_in(trace), source_for_seed(None), Mode.SAMPLES)
    with runner.running():
        old = _replayed(runner, trace)
        new = run_with(runner, given := by_address(changes, "the changes"), old)
    check_all_met(given, new)
    lost = new.dropped_from(old).union(given)
    discarded = old.choice_map({key: x for key, x in old.values.items() if key in lost})
    return _as_map(runner, new, new.log_weight - old.frozen.log_joint, discarded)


@define("regenerate-trace", effect=Effect.RANDOM)
def regenerate_trace(trace: Value, names: Value) -> Value:
    """A trace in which the choices named are drawn again. Its `:log-weight` is the log of the
    Metropolis-Hastings ratio for that move."""
    from ..inference.mcmc.joint_kernels import BlockKernel
    from ..inference.mcmc.kernels import MH

    sampler = MH(_model_in(trace), source_for_seed(None))
    with sampler.running():
        old = _replayed(sampler, trace)
        new, log_ratio = BlockKernel(as_names(names)).propose(sampler, old)
    lost = new.dropped_from(old)
    discarded = old.choice_map({key: x for key, x in old.values.items() if key in lost})
    return _as_map(sampler, new, log_ratio, discarded)


@define("apply-kernel", effect=Effect.RANDOM)
def apply_kernel(kernel: Value, trace: Value) -> Value:
    """The trace after one step of a kernel, which is the same trace if the move was rejected."""
    from ..inference.mcmc.kernels import MH, as_kernel
    from ..inference.traces.addressed_traces import AddressedTrace
    from ..inference.traces.trace_snapshots import FrozenTrace

    sampler = MH(_model_in(trace), source_for_seed(None), kernel=as_kernel(kernel))
    with sampler.running():
        _replayed(sampler, trace).frozen.restore(sampler.trace)
        if not sampler.step():
            return trace
    return _as_map(sampler, AddressedTrace.of(FrozenTrace.of(sampler.trace)), 0.0)


def _model_in(trace: Value) -> Model:
    if not (isinstance(trace, Map) and isinstance(query := trace.lookup(_QUERY), Query)):
        raise LambethError(f"{brief(trace)} is not a trace; generate-trace makes one")
    return Model(query, trace.lookup(_ARGUMENTS))


def _replayed(runner: Runner, trace: Map) -> AddressedTrace:
    from ..inference.traces.addressed_traces import by_address, run_with

    if not runner.is_repeatable:
        raise LambethError(
            "a trace cannot be changed if its query has effects, or randomness outside sample",
            runner.model.query.position,
        )
    old = run_with(runner, by_address(trace.lookup(_CHOICES), "a trace's choices"))
    if not old.is_possible or trace.lookup(Keyword("log-joint")) == -INF:
        raise LambethError("a trace of weight zero cannot be changed; generate another")
    return old


def _as_map(runner: Runner, trace: AddressedTrace, log_weight: Any, discarded: Value = None) -> Map:
    entries = {
        "choices": trace.choice_map(),
        "result": runner.result(trace.frozen.end) if trace.is_possible else None,
        "log-joint": float(trace.frozen.log_joint),
        "log-weight": float(log_weight),
        "discarded": discarded or Map({}),
        "query": runner.model.query,
        "arguments": runner.model.argument,
    }
    return map_of((Keyword(name), value) for name, value in entries.items())
