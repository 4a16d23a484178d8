"""Pictures of a posterior's intervals, of its parts in pairs, and of its predictions."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from ...stdlib import plots
from ...stdlib.errors import LambethError
from ...stdlib.plots import Plot
from ...stdlib.plots.charts import numbers
from ...stdlib.weights import systematic_resample
from .diagnostics import Diagnostics
from .exports import EqualDraws, Pointwise
from .result_parts import Array, Part
from .sampled_parts import SampledPart

MOST_ROWS, MOST_PAIRED = 40, 5
_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_MOST_POINTS, _REPLICATES, _MOST_BARS = 1500, 40, 30
_BLUE, _RED, _INK = plots.PALETTE[0], plots.PALETTE[3], "#222222"


def _left_out(more: int) -> str:
    return f"{more:,} more parts are not shown" if more else ""


def forest(parts: list[Part], more: int, _: Diagnostics) -> Plot:
    """A row for each number, with its median and its central 50% and 90% intervals."""
    if not (shown := [part for part in parts if part.numeric]):
        raise LambethError("a forest plot needs numbers")
    quantiles = np.array([part.quantile(_LEVELS) for part in shown], float)
    title = "Medians, with 50% and 90% intervals"
    plot = plots.forest([part.name for part in shown], quantiles, x_title=title)
    return replace(plot, title=_left_out(more))


def intervals(part: Part, xs: Any, ys: Any) -> Plot:
    """The median and the central bands of a vector's items, over `xs` and behind any data."""
    items = [*part.children.values()]
    if not (items and part.is_vector and all(each.numeric and not each.children for each in items)):
        raise LambethError(f"an interval plot needs a vector of numbers, which {part.name} is not")
    places = np.arange(len(items), dtype=float) if xs is None else numbers(xs)
    if len(places) != len(items):
        raise LambethError(f"there are {len(places)} xs, but {part.name} has {len(items)} items")
    order = places.argsort(kind="stable")
    lowest, low, median, high, highest = np.array([each.quantile(_LEVELS) for each in items])[
        order
    ].T
    layers = [
        plots.band(places[order], lowest, highest, color="#c4d8f3", label="90%", title=part.name),
        plots.band(places[order], low, high, color="#89b1e8", label="50%"),
        plots.line(places[order], median, color="#1f5aa8", label="median"),
    ]
    data = [] if ys is None else [plots.points(places, ys, color=_INK, label="data")]
    return plots.compose(*layers, *data)


def pairs(parts: list[Part], more: int, health: Diagnostics) -> Plot:
    """A scatter plot for each pair of numbers. Draws that diverged are red."""
    shown = [
        each
        for each in parts
        if isinstance(each, SampledPart) and each.numeric and each.rows is None
    ]
    if len(shown) < 2:
        raise LambethError("a pairs plot needs draws of at least two numbers")
    weights = shown[0].weights
    rows = systematic_resample(weights, min(len(weights), _MOST_POINTS), 0.5)
    diverged = np.flatnonzero(health.draws.extras.get("diverging", ()) if health.sampled else ())
    panels = []
    for across, up in combinations(shown, 2):
        xs, ys = across.numbers, up.numbers
        layers = [
            plots.points(xs[rows], ys[rows], opacity=0.4, x_title=across.name, y_title=up.name)
        ]
        if len(diverged):
            layers.append(
                plots.points(xs[diverged], ys[diverged], color=_RED, label="diverged", thickness=5)
            )
        panels.append(plots.compose(*layers))
    return plots.grid(panels, title=_left_out(more))


def predictive_check(fitted: Diagnostics, found: Pointwise, name: str | None) -> Plot:
    """For each thing observed, the data's distribution beside those of data drawn from the fit."""
    draws, panels = EqualDraws(fitted, found.answer), []
    for label, each in ({name: found.variable(name)} if name else found.variables).items():
        if each.observed is not None and each.predicted is not None:
            drawn = draws.flat(each.predicted).astype(float)
            panel = _check(each.observed.astype(float).ravel(), drawn.reshape(len(drawn), -1))
            panels.append(plots.apply_style(panel, title=label))
    if not panels:
        raise LambethError("a predictive check needs an observe of numbers that are known")
    return plots.grid(panels)


def _check(observed: Array, drawn: Array) -> Plot:
    whole = not (observed % 1).any() and not (drawn % 1).any()
    low, high = np.quantile(drawn, [0.005, 0.995], method="inverted_cdf")
    low, high = min(low, observed.min()), max(high, observed.max())
    if whole and high - low < _MOST_BARS:
        values = np.arange(low, high + 1)
        counts = np.array([(drawn == value).sum(axis=1) for value in values])
        least, median, most = np.quantile(counts, _LEVELS[::2], axis=1)
        seen = [(observed == value).sum() for value in values]
        places = np.arange(len(values), dtype=float)
        top = 1.35 * float(max(*most, *seen))  # The legend needs room.
        return plots.compose(
            plots.bars(
                [f"{x:.0f}" for x in values],
                seen,
                color="#b9c0c9",
                label="observed",
                y_title="count",
            ),
            plots.segments(places, least, places, most, color=_BLUE),
            plots.points(places, median, color=_BLUE, label="predicted (90%)", y_range=(0, top)),
        )
    # Unlike a density, a cdf needs no smoothing, and shows a censored value as a step.
    xs = np.unique([*np.linspace(low, high, 200), *np.quantile(observed, np.linspace(0, 1, 200))])
    rows = drawn[np.linspace(0, len(drawn) - 1, _REPLICATES).astype(int)]
    seen_cdf, *cdfs = (
        np.sort(row).searchsorted(xs, "right") / len(row) for row in (observed, *rows)
    )
    return plots.compose(
        plots.lines(xs, cdfs, color=_BLUE, label="predicted", y_title="share at or below"),
        plots.line(xs, seen_cdf, color=_INK, label="observed", thickness=2.2),
    )
