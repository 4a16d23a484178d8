"""The continualized query, its source and its picture."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ...stdlib.errors import LambethError, LambethWarning, Position, Unsupported
from ...stdlib.options import positive
from ...stdlib.values import Value, brief, keyword_map
from ..expander.namespaces import Namespace
from ..graph import stage
from ..runtime.functions import Query
from .fitting import Fit, fit
from .planning import MARKED, Plan
from .program import Program

if TYPE_CHECKING:
    from ...stdlib.plots import Plot

METHODS = ("corrected", "textbook", "smoothed")
LARGE_DISTANCE = 0.1
_PANELS = 4
_BINS = 60


class Continualized(Query):
    """A query that stands for another's continuous version.

    Staging needs data, so the version is written when it is first `given` an argument. Later
    arguments reuse it, unless they reach other forms or a function has been redefined.
    """

    def __init__(
        self,
        original: Query,
        namespace: Namespace,
        *,
        beta: Value = 0.1,
        method: Value = "corrected",
    ) -> None:
        super().__init__(original.closure)
        self.original, self.namespace = original, namespace
        self.beta, self.method = positive(beta, "beta"), getattr(method, "text", method)
        if self.method not in METHODS:
            raise LambethError(f"the method is one of {', '.join(METHODS)}, not {brief(method)}")
        self._fits: dict[tuple[str, ...], Fit] = {}
        self._latest: Version | None = None

    def given(self, argument: Value) -> Query:
        plan = Plan(
            Program(self.original, self.namespace), argument, choices=self.method != "smoothed"
        )
        helpers = [
            each.definition(plan.program, self.beta)
            for each in dict.fromkeys(plan.replaced.values())
        ]
        count = sum(len(each.textbook) for each in plan.comparisons)
        unknown = plan.edits([f"(lambeth.core/%offset {place})" for place in range(count)])
        key = plan.program.code(unknown)
        if is_new := key not in self._fits:
            try:
                graph = stage(plan.program.evaluated(helpers, unknown), argument, patient=True)
            except Unsupported as error:
                message = "this needs a relaxed value to be whole; mark its choice with const"
                raise Unsupported(message, error.position) from error
            original = stage(self.original, argument, patient=True)
            self._fits[key] = fit(
                original, graph, plan.comparisons, search=self.method == "corrected"
            )
        self._latest = Version(plan, helpers, self._fits[key], self.beta)
        for message in self._latest.cautions() if is_new else ():
            warnings.warn(message, LambethWarning, stacklevel=1)
        object.__setattr__(self, "closure", self._latest.query.closure)
        return self._latest.query

    @property
    def _version(self) -> Version:
        if self._latest is None:
            raise LambethError(f"{self.name} has had no arguments yet; give some to continualize")
        return self._latest

    @property
    def source(self) -> str:
        """A program that runs as it is, with comments on what was changed."""
        return self._version.source()

    @property
    def offsets(self) -> list[float]:
        return list(self._version.fit.offsets)

    @property
    def textbook_distance(self) -> float:
        """The mean Wasserstein distance from the original before correction, in its sds."""
        return self._version.fit.mean(0)

    @property
    def distance(self) -> float:
        """The same after correction."""
        return self._version.fit.mean(1)

    def plot(self) -> Plot:
        """Forward draws of the original, the textbook relaxation and the corrected one."""
        return self._version.plot()

    def metadata(self) -> Value:
        return keyword_map(
            source=self.closure.node.form,
            text=self.source,
            distance=self.distance,
            **{"textbook-distance": self.textbook_distance},
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has no namespaces to write a version from, and gets the latest."""
        return Query, (self._version.query.closure,)


class Version:
    """A plan with its offsets."""

    def __init__(self, plan: Plan, helpers: list[str], fit: Fit, beta: float) -> None:
        self.plan, self.helpers, self.fit, self.beta = plan, helpers, fit, beta
        self.edits = plan.edits(fit.offsets)
        self.query = plan.program.evaluated(helpers, self.edits)

    def cautions(self) -> Iterator[str]:
        for position, why in self.plan.left.items():
            if why != MARKED:
                yield f"{position}: this is left discrete, since it {why}"
        if not self.fit.measured:
            yield "a prior cannot be drawn from, so the approximation is not fitted or measured"
        distances = self.fit.distances
        worst = max(distances, key=lambda key: distances[key][1], default=None)
        if worst and distances[worst][1] > LARGE_DISTANCE:
            yield (
                f"{self.query.name} is continualized poorly: its {worst.label} is "
                f"{distances[worst][1]:.2f} sds from the original's; mark small counts with const"
            )

    def source(self) -> str:
        header = "".join(
            f";; {line}".rstrip() + "\n" for text in self._comments() for line in text.split("\n")
        )
        return f"{header}\n{self.plan.program.source(self.helpers, self.edits)}"

    def _comments(self) -> Iterator[str]:
        plan, spans = self.plan, self.plan.program.spans

        def change(position: Position) -> str:
            span = spans[position]
            return f"  line {position.line}: {span.quoted()} => {span.quoted(self.edits)}"

        yield f"{self.query.name}, continualized with beta {self.beta}. It is an approximation."
        changed = sorted([*plan.replaced, *plan.coins], key=lambda position: position[1:])
        yield "\nReplaced:" if changed else "\nNothing was replaced."
        yield from map(change, changed)
        yield from ["\nTests of relaxed values:"] * bool(plan.comparisons)
        remaining = iter(self.fit.offsets)
        for each in plan.comparisons:
            offsets = " ".join(f"{next(remaining):+g}" for _ in each.textbook)
            yield f"{change(each.span.position)}, by {offsets}"
        yield from ["\nLeft discrete:"] * bool(plan.left)
        for position, why in plan.left.items():
            yield f"  {position}: {spans[position].quoted() if position in spans else 'this'} {why}"
        if self.fit.distances:
            yield "\nWasserstein distance from the original, in its sds:"
            for key, (before, after) in self.fit.distances.items():
                yield f"  {key.label}: {before:.3f} before correction, {after:.3f} after"

    def plot(self) -> Plot:
        from ...stdlib import plots

        distances, panels = self.fit.distances, []
        if not distances:
            raise LambethError(
                "there is nothing to plot, since no draw differs from the original's"
            )
        for key in sorted(distances, key=lambda key: -distances[key][0])[:_PANELS]:
            old, *new = (each[np.isfinite(each)] for each in self.fit.draws[key])
            low, high = np.quantile(
                np.concatenate([old, *new, [0.0] * (not len(old))]), [0.001, 0.999]
            )
            edges = np.linspace(low, max(high, low + 1e-6), _BINS)
            if (old % 1 == 0).all():
                step = np.ceil((high - low + 1) / _BINS)
                edges = np.arange(round(low) - 0.5, high + step, step)
            centres, runs = (edges[1:] + edges[:-1]) / 2, len(self.fit.draws[key][0])
            labels = (
                f"{name} ({each:.3f})"
                for name, each in zip(("textbook", "corrected"), distances[key], strict=True)
            )
            styles = zip(
                (old, *new),
                ("original", *labels),
                ("silver", *plots.PALETTE[1::-1]),
                (7, 2, 2),
                strict=True,
            )
            lines = (
                plots.line(
                    centres,
                    np.histogram(values, edges)[0] / runs,
                    label=label,
                    color=color,
                    thickness=thickness,
                )
                for values, label, color, thickness in styles
            )
            panels.append(
                plots.styled(plots.compose(*lines), x_title=key.label, y_title="share of runs")
            )
        return plots.grid(panels, title=f"{self.query.name}: forward draws, and distances in sds")
