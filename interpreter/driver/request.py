"""What the user asks of inference."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...stdlib.errors import LambethError
from ...stdlib.values import NUMBER_TYPES, Value, brief
from .algorithms import algorithm_name, check_count

DEFAULT_SAMPLES = 10_000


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
    reject_failures: bool = False
    options: dict[str, Value] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("samples", "burn", "thin", "chains", "workers"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 0 if name == "burn" else 1)
        if not (self.executor is None or hasattr(self.executor, "submit")):
            kinds = "a Dask client or a concurrent.futures.Executor"
            raise LambethError(f"an executor is {kinds}, not {brief(self.executor)}")
        if not (self.timeout is None or (type(self.timeout) in NUMBER_TYPES and self.timeout > 0)):
            raise LambethError(f"timeout must be a positive number, not {brief(self.timeout)}")
        if self.engine not in (None, "trace", "native", "graph"):
            raise LambethError(f"the engine is trace, native or graph, not {self.engine}")

    @classmethod
    def of(cls, **given: Value) -> Request:
        """A request in which any name that is not a field is one of the algorithm's options."""
        names = [name for name in cls.__dataclass_fields__ if name != "options"]
        fields = {name: value for name in names if (value := given.pop(name, None)) is not None}
        fields["algorithm"] = algorithm_name(fields.get("algorithm", cls.algorithm))
        if given.get("proposal") is None:
            given.pop("proposal", None)
        return cls(**fields, options=given)
