"""The table of algorithms, and their options."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Mapping
from typing import Any

from ...stdlib.errors import LambethError, suggestion
from ...stdlib.keyword_options import spelled_like
from ...stdlib.values import NUMBER_TYPES, Value, brief
from .. import inference
from ..runtime.python_values import Foreign

ALGORITHMS: dict[str, dict[str, str]] = {
    "importance": {
        "trace": "particles.importance:Importance",
        "native": "native.particles:NativeImportance",
        "graph": "particles.graph_smc:GraphImportance",
    },
    "logic-sampling": {"trace": "tabling.logic_sampling:LogicSampling"},
    "rejection": {"trace": "particles.importance:Rejection"},
    "enumerate": dict.fromkeys(("trace", "native"), "exact.enumerate_runs:enumerate_runs"),
    "exact": {"trace": "tabling.solver:exact_by_tabling", "graph": "exact.solver:exact"},
    "bitblast": {"graph": "bitblast.refinement:bitblast"},
    "smc": {
        "trace": "particles.smc:SMC",
        "native": "native.particles:NativeSMC",
        "graph": "particles.graph_smc:GraphSMC",
    },
    "guided-smc": {
        "trace": "particles.guided_smc:GuidedSMC",
        "native": "native.nested_smc:NativeGuidedSMC",
    },
    "lmh": {
        "trace": "mcmc.trace_mh:LMH",
        "native": "native.chains:NativeLMH",
        "graph": "mcmc.graph_mh:GraphLMH",
    },
    "rdb": {
        "trace": "mcmc.trace_mh:LMH",
        "native": "native.chains:NativeLMH",
        "graph": "mcmc.graph_mh:GraphLMH",
    },
    "rmh": {
        "trace": "mcmc.trace_mh:RMH",
        "native": "native.chains:NativeRMH",
        "graph": "mcmc.graph_mh:GraphRMH",
    },
    "gibbs": {"graph": "mcmc.gibbs:Gibbs"},
    "rjmcmc": {"trace": "structural.rjmcmc:RJMCMC", "native": "native.rjmcmc:NativeRJMCMC"},
    "mh": {"trace": "mcmc.kernels:MH"},
    "almh": {"trace": "mcmc.almh:ALMH"},
    "plmh": {"trace": "mcmc.almh:PLMH"},
    "palmh": {"trace": "mcmc.almh:PALMH"},
    "pimh": {"trace": "particles.pimh:PIMH", "native": "native.paths:NativePIMH"},
    "pgibbs": {"trace": "particles.pgibbs:PGibbs", "native": "native.paths:NativePGibbs"},
    "pmmh": {"trace": "particles.pmmh:PMMH"},
    "pgas": {"trace": "particles.pgas:PGAS"},
    "ipmcmc": {"trace": "particles.ipmcmc:IPMCMC", "native": "native.paths:NativeIPMCMC"},
    "pcascade": {"trace": "particles.pcascade:PCascade"},
    "pfilter": {"trace": "particles.pfilter:PFilter"},
    "ais": {"trace": "particles.ais:AIS"},
    "bbvb": {"trace": "variational.bbvb:BBVB"},
    "siman": {"trace": "search.simulated_annealing:SimAn"},
    "bamc": {"trace": "search.bamc:BAMC"},
    "tempered-smc": dict.fromkeys(("trace", "native"), "particles.tempered_smc:TemperedSMC"),
    "adaptive-importance": dict.fromkeys(
        ("trace", "native"), "particles.adaptive_importance:AdaptiveImportance"
    ),
    "parallel-tempering": {
        "trace": "tempering.trace_tempering:TraceTempering",
        "native": "native.tempering:NativeTempering",
        "graph": "tempering.graph_tempering:GraphTempering",
    },
    "abc": {"trace": "particles.abc:ABC"},
    "nuts": {"graph": "mcmc.nuts:NUTS"},
    "advi": {"graph": "variational.advi:ADVI"},
    "mode": {"graph": "search.lbfgs:find_mode"},
    "ep": {"graph": "messages.entry_points:ep"},
    "vmp": {"graph": "messages.entry_points:vmp"},
}
"""For each engine, the `Sampler` class or solver in `inference`. Each is imported when first
used. One that is the same on two engines is given a `NativelyPausedModel` on the native one."""
_PRIOR = {"trace": "traces.event_recorder:Tracer", "graph": "compiled_graph.prior:Prior"}


class UserAlgorithm(str):
    """The name of an algorithm that a user wrote, which carries its `Sampler` class."""

    sampler: Any


def algorithm_name(algorithm: Value) -> str:
    """An algorithm's name, given that, a generator function, or what `algorithm` makes of one."""
    if isinstance(algorithm, str):
        return algorithm
    from ..inference.traces import user_algorithms

    sampler = algorithm.function if isinstance(algorithm, Foreign) else algorithm
    sampler = (
        user_algorithms.algorithm(sampler) if inspect.isgeneratorfunction(sampler) else sampler
    )
    if not (isinstance(sampler, type) and issubclass(sampler, user_algorithms.UserSampler)):
        raise LambethError(
            f"an algorithm is a name or a generator function, not {brief(algorithm)}"
        )
    written = UserAlgorithm(sampler.__name__)
    written.sampler = sampler
    return written


def engines_of(algorithm: str) -> dict[str, str]:
    if isinstance(algorithm, UserAlgorithm):
        return {"trace": algorithm}
    if algorithm == "prior":
        return _PRIOR
    if algorithm not in ALGORITHMS:
        meant = {"hmc": "nuts", "mh": "lmh", "mcmc": "lmh", "vi": "advi"}.get(algorithm, algorithm)
        hint = suggestion(meant.lower(), [*ALGORITHMS, "auto"])
        raise LambethError(f"there is no algorithm {algorithm}{hint}")
    return ALGORITHMS[algorithm]


def pauses_in_python(algorithm: str) -> bool:
    """Whether on the native engine an algorithm's own work is still done in Python."""
    engines = engines_of(algorithm)
    return "native" in engines and engines["native"] == engines.get("trace")


def implementation(algorithm: str, engine: str) -> Any:
    if isinstance(algorithm, UserAlgorithm):
        return algorithm.sampler
    module, name = engines_of(algorithm)[engine].split(":")
    return getattr(importlib.import_module(f"{inference.__name__}.{module}"), name)


def options_of(make: Any) -> dict[str, Value]:
    """An implementation's options with their defaults."""
    parameters = inspect.signature(make).parameters.values()
    return {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}


def check_options(algorithm: str, known: Mapping[str, Value], given: Mapping[str, Value]) -> None:
    """An option must exist, and be of the kind that its default is."""
    for name, value in given.items():
        written, *names = (spelled_like(name, each) for each in (name, *known))
        if name not in known:
            hint = suggestion(written, names) or f"; it takes {', '.join(names) or 'none'}"
            raise LambethError(f"{algorithm} has no option {written}{hint}")
        if name.startswith("number_of"):
            check_count(written, value, 1)
        elif type(known[name]) in NUMBER_TYPES and type(value) not in NUMBER_TYPES:
            raise LambethError(f"{written} must be a number, not {brief(value)}")


def check_count(name: str, value: Value, least: int) -> None:
    if type(value) is not int or value < least:
        raise LambethError(f"{name} must be a whole number of at least {least}, not {brief(value)}")


def all_options(algorithm: str) -> dict[str, Value]:
    """An algorithm's options with their defaults. The trace engine takes all that any does."""
    if algorithm == "auto":
        return {"proposal": None}
    return options_of(implementation(algorithm, max(engines_of(algorithm))))
