"""From a request for inference to its jobs, which the request alone fixes."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ...stdlib.errors import LambethError, Unsupported
from ...stdlib.random import Source
from ...stdlib.values import Value
from ..compiler.programs import Model
from ..inference.jobs import Job
from ..inference.trace.recording import Recording
from ..runtime.faults import located
from .algorithms import check_count, check_options, engines_of, implementation, named, options_of

DEFAULT_SAMPLES = 10_000
DEFAULT_CHAINS = 4


@dataclass(frozen=True)
class Request:
    """The arguments of `infer`. None leaves the choice to the algorithm."""

    algorithm: str = "auto"
    samples: int | None = None
    burn: int | None = None
    thin: int = 1
    chains: int | None = None
    workers: int | None = None
    executor: Any = None
    engine: str | None = None
    timeout: float | None = None
    prior: bool = False
    options: dict[str, Value] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("samples", "burn", "thin", "chains", "workers"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 0 if name == "burn" else 1)
        if self.engine not in (None, "trace", "graph"):
            raise LambethError(f"the engine is trace or graph, not {self.engine}")

    @classmethod
    def of(cls, **given: Value) -> Request:
        """A request in which any name that is not a field is one of the algorithm's options."""
        names = [name for name in cls.__dataclass_fields__ if name != "options"]
        fields = {name: value for name in names if (value := given.pop(name, None)) is not None}
        fields["algorithm"] = named(fields.get("algorithm", cls.algorithm))
        return cls(**fields, options=given)


@dataclass
class Plan:
    """The jobs of a sampler, or a solver's answer, and the engine that they are on."""

    engine: str
    made: list[Any]
    not_staged: str | None = None
    """Why the graph engine was not used, where it was tried."""


def plan(model: Model, request: Request, source: Source, *, stream: bool = False) -> Plan:
    """Use the graph engine where it can run the query, and else the trace engine."""
    engines = engines_of(request.algorithm)
    if request.engine and request.engine not in engines:
        message = f"{request.algorithm} does not run on the {request.engine} engine"
        raise Unsupported(message, model.query.position)
    refusal = None
    if "graph" in engines and request.engine != "trace":
        try:
            return Plan("graph", _made("graph", model, request, source, stream))
        except Unsupported as error:
            if request.engine or "trace" not in engines:
                raise
            refusal = str(error)
    return Plan("trace", _made("trace", model, request, source, stream), refusal)


def _made(engine: str, model: Model, request: Request, source: Source, stream: bool) -> list[Any]:
    make = implementation(request.algorithm, engine)
    known, options = options_of(make), dict(request.options)
    if engine == "graph" and "trace" in engines_of(request.algorithm):
        extra = (
            options.keys() & options_of(implementation(request.algorithm, "trace")) - known.keys()
        )
        if extra:
            raise Unsupported(f"only the trace engine takes {extra.pop()}", model.query.position)
    check_options(request.algorithm, known, options)
    is_job = isinstance(make, type) and issubclass(make, Job)
    count = 1 if stream or not is_job else request.chains or (DEFAULT_CHAINS if make.markov else 1)
    count = min(count, request.samples or count)
    if is_job and not stream:
        suggested = make.suggested(-(-(request.samples or DEFAULT_SAMPLES) // count))
        options = {name: suggested[name] for name in suggested.keys() & known.keys()} | options
    with located(model.query.position):
        patient = "trace" not in engines_of(request.algorithm)
        problem = staged(model, patient=patient) if engine == "graph" else model
        return [make(problem, source.spawn(), **options) for _ in range(count)]


def staged(model: Model, *, patient: bool = False) -> Any:
    from ..graph import stage
    from ..graph.recording import recorded

    graph = stage(model.query, model.argument, patient=patient)
    graph = recorded(graph) if isinstance(model, Recording) else graph
    graph.origin = partial(staged, model, patient=True)
    return graph
