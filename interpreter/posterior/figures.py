"""Pictures of a posterior: its densities, its chains, and draws of a fitted function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np

from ...stdlib import plots
from ...stdlib.data import plain_text
from ...stdlib.errors import LambethError
from ...stdlib.plots import Plot
from ...stdlib.plots.charts import numbers
from ...stdlib.values import Value, brief
from . import interval_figures
from .diagnostics import Diagnostics
from .result_parts import Part
from .sampled_parts import SampledPart
from .summary import MOST_VALUES, bin_edges, discrete_table

MOST_PANELS = 12
CURVES = 100
_POINTS = 200
_TRACE_POINTS = 1000
_RANGE = np.array([0.0005, 0.9995])


def plot_posterior(fit: Any, key: Any, kind: str, xs: Any, ys: Any) -> Plot:
    """What `Posterior.plot` draws."""
    of_parts: dict[str, tuple[Callable[..., Plot], int]] = {
        "density": (densities, MOST_PANELS),
        "trace": (traces, MOST_PANELS),
        "forest": (interval_figures.forest, interval_figures.MOST_ROWS),
        "pairs": (interval_figures.pairs, interval_figures.MOST_PAIRED),
    }
    if kind == "intervals":
        return interval_figures.intervals(fit.part(key), xs, ys)
    if kind == "check":
        return interval_figures.predictive_check(
            fit.health, fit.pointwise(), key and plain_text(key)
        )
    if kind not in of_parts:
        kinds = f"{', '.join(of_parts)}, intervals or check"
        raise LambethError(f"a posterior's plot is of kind {kinds}, not {kind}")
    if xs is not None:
        if not isinstance(part := fit.part(key, whole=True), SampledPart):
            raise LambethError(f"{part.name} is not a function, so it cannot be plotted over xs")
        rows = np.random.default_rng(0).choice(len(part.weights), CURVES, p=part.weights)
        return fitted_curves([part.column[row] for row in rows.tolist()], xs, ys)
    draw, most = of_parts[kind]
    return draw(*fit.shown_leaves(key, most), fit.health)


def densities(parts: list[Part], more: int, health: Diagnostics) -> Plot:
    panels = [panel for part in parts if (panel := _density(part, health.sampled))]
    if not panels:
        raise LambethError("this result has no numbers or repeated values to plot")
    return _arrange_panels(panels, more)


def _density(part: Part, sampled: bool) -> Plot | None:
    if table := discrete_table(part, sampled=sampled):
        shown = table if part.numeric else table[: 2 * MOST_VALUES]
        if type(table[0][0]) is int and part.numeric and table[-1][0] - table[0][0] < 40:
            known = dict(table)
            shown = [(n, known.get(n, 0.0)) for n in range(table[0][0], table[-1][0] + 1)]
        names = [brief(value) for value, _ in shown]
        return plots.bars(names, [mass for _, mass in shown], title=part.name)
    if not part.numeric:
        return None
    low, high = part.quantile(_RANGE).tolist()
    if isinstance(part, SampledPart):
        if part.numbers.dtype.kind == "f" and isfinite(high - low):
            return plots.density(part.numbers, part.weights, title=part.name)
        return plots.histogram(part.numbers, part.weights, normalize="probability", title=part.name)
    edges = bin_edges(part, low, high, _POINTS)
    middles = (edges[1:] + edges[:-1]) / 2
    if part.distribution().discrete:
        masses = part.masses(edges).clip(0)
        return plots.histogram(middles, masses, normalize="probability", title=part.name)
    return plots.line(middles, part.masses(edges) / np.diff(edges), title=part.name)


def traces(parts: list[Part], more: int, health: Diagnostics) -> Plot:
    """Each number against its place in the chain, with a colour for each chain."""
    panels = []
    for part in parts:
        if (
            health.answer.markov
            and isinstance(part, SampledPart)
            and part.numeric
            and part.rows is None
        ):
            chains = health.by_chain(part.numbers)
            steps = np.arange(0, chains.shape[1], chains.shape[1] // _TRACE_POINTS + 1)
            lines = (
                plots.line(steps, chain[steps], thickness=0.8, opacity=0.7, title=part.name)
                for chain in chains
            )
            panels.append(plots.compose(*lines))
    if not panels:
        raise LambethError("a trace plot needs numbers from Markov chains, such as those of rmh")
    return _arrange_panels(panels, more)


def fitted_curves(functions: list[Value], xs: Any, ys: Any) -> Plot:
    """Functions over the span of `xs`, behind the points if there are `ys`."""
    if not all(map(callable, functions)):
        raise LambethError(
            f"to plot over xs, give the key of a function, not {brief(functions[0])}; "
            "for a vector, use the kind intervals"
        )
    places = numbers(xs)
    if not np.isfinite(places).any():
        raise LambethError("there are no xs to plot over")
    span = np.linspace(np.nanmin(places), np.nanmax(places), 100).tolist()
    curves = plots.lines(span, [[function(x) for x in span] for function in functions])
    return curves if ys is None else plots.compose(curves, plots.points(xs, ys, color="#222222"))


def _arrange_panels(panels: list[Plot], more: int) -> Plot:
    title = f"{more:,} more parts are not shown" if more else ""
    return plots.grid(panels, title=title) if len(panels) > 1 else replace(panels[0], title=title)
