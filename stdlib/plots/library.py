"""The language's names for plots: Gorilla's, and lambeth.plots for the rest."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.library import header_and_rows
from ..data.writing import name_of, plain_text
from ..errors import LambethError
from ..keyword_options import read_options, real, whole
from ..registry import Effect, Library
from ..values import Keyword, Map, Sequential, Value, brief, realize, truthy
from ..values.interfaces import InferenceResult
from . import charts, plot
from .marks import Array
from .plot import Plot
from .table import TableView

gorilla = Library("gorilla-plot.core", cheap=False)
gorilla_image = Library("gorilla-repl.image", cheap=False)
gorilla_table = Library("gorilla-repl.table", cheap=False)
plots = Library("lambeth.plots", cheap=False)

_RENAMED = {"colour": "color", "normalise": "normalize", "plot_size": "width"}
_STYLE = (*charts.Style.__annotations__, "colour", "plot_size", "plot_range", "fill_opacity")
_ALL = Keyword("all")


def read_style(pairs: Sequence[Value], *others: str) -> dict[str, Any]:
    """Options, with Gorilla's names for styles changed to those of `Style`."""
    given = read_options(pairs, (*others, *_STYLE))
    options = {_RENAMED.get(name, name): value for name, value in given.items()}
    if "fill_opacity" in options:
        options["opacity"] = options.pop("fill_opacity")
    if (ranges := options.pop("plot_range", _ALL)) is not _ALL:
        if not _is_pair(ranges):
            raise LambethError(
                f":plot-range is [x y], each :all or [low high], not {brief(ranges)}"
            )
        for name, ends in zip(("x_range", "y_range"), ranges, strict=True):
            if ends is not _ALL:
                options[name] = ends
    return options


@gorilla("histogram")
@plots("histogram")
def histogram(values: Value, *options: Value) -> Plot:
    """A histogram of numbers, or of a map from numbers to their weights.

    Options: `:bins`, `:weights`, and `:normalize` with `:count`, `:probability` or
    `:probability-density`.
    """
    given = read_style(options, "bins", "weights", "normalize", "normalise")
    given["normalize"] = name_of(given.get("normalize", "count"))
    if given.get("bins") is Keyword("automatic"):
        del given["bins"]
    return charts.histogram(*_pop_weights(values, given), **given)


@plots("density-plot")
def density_plot(values: Value, *options: Value) -> Plot:
    """A smooth estimate of the density of numbers. Option: `:weights`."""
    given = read_style(options, "weights")
    return charts.density(*_pop_weights(values, given), **given)


@gorilla("list-plot")
@plots("list-plot")
def list_plot(data: Value, *options: Value) -> Plot:
    """Points at [x y] pairs, or at ys over 0, 1, 2... Options: `:joined true`, `:symbol-size`."""
    given = read_style(options, "joined", "symbol_size")
    joined, area = truthy(given.pop("joined", None)), given.pop("symbol_size", None)
    if area is not None and not joined:
        given["thickness"] = math.sqrt(real(area, ":symbol-size", 0, 10_000))
    items = realize(data)
    xs: Value = range(len(items))
    if items and all(map(_is_pair, items)):
        xs, items = zip(*map(realize, items), strict=True)
    return (charts.line if joined else charts.points)(xs, items, **given)


@gorilla("bar-chart")
@plots("bar-chart")
def bar_chart(categories: Value, values: Value, *options: Value) -> Plot:
    """A bar for each category, as high as its value."""
    return charts.bars(realize(categories), values, **read_style(options))


@gorilla("plot", calls=(0,))
@plots("plot", calls=(0,))
def plot_function(function: Value, *options: Value) -> Plot:
    """`(plot function [low high])` is a function's graph. Option: `:plot-points`.

    `(plot posterior key?)` shows each part's density. `:kind` may also be `:trace`,
    `:forest`, `:pairs`, `:intervals` or `:check`. `:xs` and `:ys` put a fitted function, or the
    intervals of a vector, over the data.
    """
    if isinstance(function, InferenceResult):
        key, *rest = options if len(options) % 2 else (None, *options)
        given = read_options(rest, ("kind", "xs", "ys"))
        return function.plot(key, kind=name_of(given.pop("kind", "density")), **given)  # type: ignore[no-any-return]
    interval, options = options[0] if options else None, options[1:]
    given = read_style(options, "plot_points")
    xs = _grid_points(interval, given.pop("plot_points", 200))
    return charts.line(xs, _graph(function, xs), **given)


@plots("plot-functions", effect=Effect.RANDOM | Effect.EFFECTFUL)
def plot_functions(functions: Value, interval: Value, *options: Value) -> Plot:
    """The faint graphs of many functions over [low high]. Option: `:plot-points`."""
    given = read_style(options, "plot_points")
    xs = _grid_points(interval, given.pop("plot_points", 100))
    return charts.lines(xs, [_graph(function, xs) for function in realize(functions)], **given)


@gorilla("compose")
@plots("compose")
def compose(*parts: Value) -> Plot:
    """Plots drawn over each other. Each title and range comes from the first that has one."""
    return plot.compose(*parts)


@plots("plot-grid")
def plot_grid(parts: Value, *options: Value) -> Plot:
    """A sequence of plots, side by side. Options: `:columns`, `:title`."""
    given = read_options(options, ("columns", "title"))
    if "columns" in given:
        given["columns"] = whole(given["columns"], ":columns", 1, 20)
    return plot.grid(realize(parts), **given)


@plots("animate")
def animate(frames: Value, frame_seconds: Value = 0.1) -> Plot:
    """A sequence of plots shown in turn, each for some seconds."""
    return plot.animation(realize(frames), real(frame_seconds, "a frame's time", 0.02, 60))


@plots("save-plot", effect=Effect.EFFECTFUL)
def save_plot(picture: Value, path: Value) -> None:
    """Save a plot as PNG, SVG or PDF, or an animation as GIF, by the file's name."""
    if not isinstance(picture, Plot):
        raise LambethError(f"expected a plot, not {brief(picture)}")
    picture.save(path)


@gorilla_image("image-view")
@plots("image-view")
def image_view(matrix: Value, *options: Value) -> Plot:
    """A matrix in grey. Black is 0 and white is 1, or else the least and the greatest value."""
    style = read_style(options, "type", "alt")
    style.pop("type", None)  # Gorilla's choice of encoding.
    return charts.image(matrix, **{"title": style.pop("alt", None), **style})


@gorilla_table("table-view")
@plots("table-view")
def table_view(table: Value, *options: Value) -> TableView:
    """Rows, maps or a map of columns, shown as a table. Option: `:columns`, the headings."""
    header: Sequence[Value] = ()
    rows: Value = table if isinstance(table, Map) else realize(table)
    if isinstance(table, Map) or (rows and isinstance(rows[0], Map)):
        header, mapped = header_and_rows(table)
        cells = list(mapped)
    else:
        cells = list(map(realize, rows))
    if headings := realize(read_options(options, ("columns",)).get("columns")):
        header = headings
    return TableView(
        tuple(map(plain_text, header)), tuple(tuple(map(plain_text, row)) for row in cells)
    )


def _is_pair(value: Value) -> bool:
    return isinstance(value, Sequential | np.ndarray) and len(realize(value)) == 2


def _pop_weights(values: Value, given: dict[str, Any]) -> tuple[Value, Value]:
    """The values and their weights, which are taken out of the options."""
    if isinstance(values, Map) and "weights" not in given:
        return [key for key, _ in values.items()], [weight for _, weight in values.items()]
    return values, given.pop("weights", None)


def _grid_points(interval: Value, count: Value) -> Array:
    if not _is_pair(interval):
        raise LambethError(f"expected an interval [low high], not {brief(interval)}")
    low, high = (real(end, "the end of an interval") for end in interval)
    return np.linspace(low, high, whole(count, ":plot-points", 2, 100_000))


def _graph(function: Value, xs: Array) -> list[Value]:
    if not callable(function):
        raise LambethError(f"expected a function to plot, not {brief(function)}")
    return [function(x) for x in xs.tolist()]
