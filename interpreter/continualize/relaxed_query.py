"""The continualized query."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from ...stdlib.errors import LambethError, LambethWarning, Unsupported
from ...stdlib.keyword_options import positive
from ...stdlib.values import Keyword, Value, brief, map_of
from ..expander.namespaces import Namespace
from ..runtime.functions import Closure, Query
from ..staging import stage
from . import explanation
from .offset_fitting import FittedCorrection, fit
from .planning import RelaxationPlan
from .source_program import SourceProgram

if TYPE_CHECKING:
    from ...stdlib.plots import Plot

METHODS = ("corrected", "textbook", "smoothed")


class Derived(Query):
    """A query that was made from another."""

    def __init__(self, closure: Closure, original: Query) -> None:
        super().__init__(closure)
        self.original = original
        self._unfitted = (
            f"{self.name} needs example arguments to be continualized (-v in a command)"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has no namespaces to write a new version from."""
        if self.closure is self.original.closure:
            raise LambethError(self._unfitted)
        return Query, (self.closure,)


class Continualized(Derived):
    """Stands for the continuous version of a query.

    Staging needs data, so the version is written when it is `given` an argument. Later arguments
    reuse the first fit, unless they reach other forms or a function has been redefined.
    """

    def __init__(
        self, original: Query, namespace: Namespace, beta: Value = 0.1, method: Value = "corrected"
    ) -> None:
        super().__init__(original.closure, original)
        self.namespace = namespace
        self.beta, self.method = positive(beta, "beta"), getattr(method, "text", method)
        if self.method not in METHODS:
            raise LambethError(f"the method is one of {', '.join(METHODS)}, not {brief(method)}")
        self._fits: dict[tuple[str, ...], FittedCorrection] = {}
        self._latest: tuple[RelaxationPlan, FittedCorrection] | None = None

    def given(self, argument: Value) -> Query:
        program = SourceProgram(self.original, self.namespace)
        plan = RelaxationPlan(program, argument, self.beta, choices=self.method != "smoothed")
        count = sum(len(each.textbook) for each in plan.comparisons)
        unknown = plan.edits([f"(lambeth.core/%offset {place})" for place in range(count)])
        if (code := program.code(unknown)) not in self._fits:
            try:
                query = program.evaluated(plan.helpers, unknown)
                relaxed = stage(query, argument, patient=True, runnable=False)
            except Unsupported as error:
                message = "this needs a relaxed value to be whole; mark its choice with const"
                raise Unsupported(message, error.position) from error
            original = stage(self.original, argument, patient=True)
            search = self.method == "corrected"
            self._fits[code] = fit(original, relaxed, plan.comparisons, search=search)
            for message in explanation.cautions(plan, self._fits[code]):
                warnings.warn(message, LambethWarning, stacklevel=1)
        self._latest = plan, self._fits[code]
        closure = program.evaluated(plan.helpers, plan.edits(self.offsets)).closure
        object.__setattr__(self, "closure", closure)
        return Derived(closure, self.original)

    @property
    def _fitted(self) -> tuple[RelaxationPlan, FittedCorrection]:
        if self._latest is None:
            raise LambethError(self._unfitted)
        return self._latest

    @property
    def source(self) -> str:
        """A program that runs as it is, with comments on what was changed."""
        return explanation.source(*self._fitted)

    @property
    def offsets(self) -> list[float]:
        """The offsets of each corrected test in turn."""
        return list(self._fitted[1].offsets)

    @property
    def textbook_distance(self) -> float:
        """The mean Wasserstein distance from the original before correction, in its sds."""
        return self._fitted[1].mean(0)

    @property
    def distance(self) -> float:
        """The mean Wasserstein distance from the original after correction, in its sds."""
        return self._fitted[1].mean(1)

    def plot(self) -> Plot:
        """Forward draws of the original, the textbook relaxation and the corrected one."""
        return explanation.plot(*self._fitted)

    def metadata(self) -> Value:
        if self._latest is None:
            return super().metadata()
        found = {
            "text": self.source,
            "distance": self.distance,
            "textbook-distance": self.textbook_distance,
        }
        return super().metadata().conj(map_of((Keyword(k), each) for k, each in found.items()))
