"""Plots of numbers. Each takes sequences or arrays, and the keyword arguments of `Style`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, TypedDict, Unpack

import numpy as np

from ..data.writing import name_of, plain_text
from ..errors import LambethError
from ..keyword_options import real, whole
from ..values import Collection, Value, brief, realize
from ..weights import effective_size
from .marks import PALETTE, Array, Bounds, Color, Mark, Panel
from .plot import Plot, compose

NORMALIZATIONS = ("count", "probability", "probability-density")
_MOST_BINS = 10_000
_MOST_DEFAULT_BINS = 60
_DENSITY_POINTS = 512
_PLAIN_NUMBERS = frozenset({int, float, bool, type(None)})


class Style(TypedDict, total=False):
    color: str
    """A CSS name, or a code such as #3b7dd8."""
    opacity: float
    thickness: float
    label: str
    """The name in the legend."""
    title: str
    x_title: str
    y_title: str
    x_range: Bounds
    y_range: Bounds
    width: int
    aspect_ratio: float


def points(xs: Value, ys: Value, **style: Unpack[Style]) -> Plot:
    """A scatter plot."""
    return _plot(Mark("points", (_path(xs, ys),)), style)


def line(xs: Value, ys: Value, **style: Unpack[Style]) -> Plot:
    return lines(xs, [ys], **style)


def lines(xs: Value, curves: Iterable[Value], **style: Unpack[Style]) -> Plot:
    """Curves over the same xs, in one colour. The more there are, the fainter each is."""
    xs = numbers(xs)
    paths = tuple(_path(xs, ys) for ys in curves)
    opacity = min(1.0, max(0.02, 1.5 / math.sqrt(len(paths) or 1)))
    return _plot(Mark("lines", paths, opacity=opacity), style)


def band(xs: Value, lows: Value, highs: Value, **style: Unpack[Style]) -> Plot:
    """The area between two curves."""
    outline = np.concatenate([_path(xs, lows), _path(xs, highs)[::-1]])
    return _plot(Mark("polygons", (outline[~np.isnan(outline[:, 0])],)), style)


def segments(x0: Value, y0: Value, x1: Value, y1: Value, **style: Unpack[Style]) -> Plot:
    """A straight line from each (x0, y0) to its (x1, y1)."""
    ends = np.stack([_path(x0, y0), _path(x1, y1)], axis=1)
    return _plot(Mark("lines", tuple(ends), thickness=2.0), style)


def forest(names: Sequence[str], quantiles: Array, **style: Unpack[Style]) -> Plot:
    """A named row for each five rising numbers: a thin interval, a thick one, and a point."""
    lowest, low, middle, high, highest = quantiles.T
    ys, colour = -np.arange(len(names), dtype=np.float64), PALETTE[0]
    outlines = (
        np.array([(left, y - 0.15), (right, y - 0.15), (right, y + 0.15), (left, y + 0.15)])
        for left, right, y in zip(low, high, ys, strict=True)
    )
    [panel] = compose(
        segments(lowest, ys, highest, ys, color=colour),
        _plot(Mark("polygons", tuple(outlines)), {"color": colour}),
        points(middle, ys, color="#222222", y_range=(0.5 - len(names), 0.5)),
    ).panels
    plot = Plot((replace(panel, rows=tuple(names)),), aspect_ratio=640 / (70 + 22 * len(names)))
    return apply_style(plot, **style)


def bars(categories: Iterable[Value], heights: Value, **style: Unpack[Style]) -> Plot:
    names = tuple(map(plain_text, categories))
    tops = numbers(heights)
    if len(names) != len(tops):
        raise LambethError(f"there are {len(names)} categories but {len(tops)} values")
    places = np.arange(len(names), dtype=np.float64)
    panel = Panel((_bars(places - 0.4, places + 0.4, tops),), categories=names)
    return apply_style(Plot((panel,)), **style)


def histogram(
    values: Value,
    weights: Value = None,
    *,
    bins: int | None = None,
    normalize: str = "count",
    **style: Unpack[Style],
) -> Plot:
    """Bins over `x_range` or the values. What falls outside still counts towards the total."""
    if normalize not in NORMALIZATIONS:
        raise LambethError(f"normalize by one of {', '.join(NORMALIZATIONS)}, not {normalize}")
    xs, masses, total = _weighted_values(values, weights)
    low, high = _bounds(style.get("x_range", (None, None)))
    shown = (xs >= (-np.inf if low is None else low)) & (xs <= (np.inf if high is None else high))
    xs, masses = xs[shown], masses[shown]
    if not len(xs):
        return _plot(_bars(xs, xs, xs), style)
    edges = _edges(
        xs, masses, xs.min() if low is None else low, xs.max() if high is None else high, bins
    )
    heights = np.histogram(xs, edges, weights=masses)[0]
    if normalize != "count":
        heights = heights / total / (1 if normalize == "probability" else np.diff(edges))
    return _plot(_bars(edges[:-1], edges[1:], heights), style)


def density(values: Value, weights: Value = None, **style: Unpack[Style]) -> Plot:
    """A Gaussian kernel estimate, reflected at the extremes so that it stays in the support."""
    xs, masses, total = _weighted_values(values, weights)
    low, lower, upper, high = np.quantile(
        xs, [0.0005, 0.25, 0.75, 0.9995], weights=masses, method="inverted_cdf"
    )
    if high - low <= 1e-9 * abs(high):
        return histogram(values, weights, normalize="probability", **style)
    # Silverman's rule, with the effective number of values.
    sd = math.sqrt(np.cov(xs, aweights=masses, ddof=0))
    bandwidth = 0.9 * min(sd, (upper - lower) / 1.34 or sd) * effective_size(masses) ** -0.2
    binned, edges = np.histogram(xs, _DENSITY_POINTS, (low, high), weights=masses)
    step = edges[1] - edges[0]
    reach = min(math.ceil(4 * bandwidth / step), _DENSITY_POINTS)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) * step / bandwidth) ** 2)
    smooth = np.convolve(np.pad(binned, reach, "symmetric"), kernel / kernel.sum(), "valid")
    return line(edges[:-1] + step / 2, smooth / (total * step), **style)


def image(rows: Value, **style: Unpack[Style]) -> Plot:
    """A matrix in grey. Black is 0 and white is 1, or else the least and the greatest value."""
    cells = [numbers(row) for row in _items(rows)]
    if len(set(map(len, cells))) != 1 or not np.isfinite(shades := np.array(cells)).any():
        raise LambethError("an image needs rows of numbers, all of one length")
    finite = shades[np.isfinite(shades)]
    low, high = finite.min(), finite.max()
    if low < 0 or high > 1:
        shades = (shades - low) / (high - low or 1)
    corners = np.array([(0, 0), shades.shape[::-1]], dtype=np.float64)
    mark = Mark("image", (corners,), shades=np.nan_to_num(shades).clip(0, 1))
    return apply_style(Plot((Panel((mark,), to_scale=True),)), **style)


def apply_style(plot: Plot, **style: Unpack[Style]) -> Plot:
    """A plot of one panel with some of its style changed."""
    changes: dict[type, dict[str, Any]] = {Mark: {}, Panel: {}, Plot: {}}
    for name, value in style.items():
        if name not in _SETTINGS:
            raise LambethError(f"unknown style {name}; the styles are {', '.join(_SETTINGS)}")
        owner, convert = _SETTINGS[name]
        if value is not None:
            changes[owner][name] = convert(value)
    [panel] = compose(plot).panels
    marks = tuple(replace(mark, **changes[Mark]) for mark in panel.marks)
    return replace(plot, panels=(replace(panel, marks=marks, **changes[Panel]),), **changes[Plot])


def numbers(values: Value) -> Array:
    """A sequence as an array. True is 1, and nil is NaN."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        return values.astype(np.float64)
    items = _items(values)
    if not _PLAIN_NUMBERS.issuperset(map(type, items)):
        for item in items:
            if item is not None and not isinstance(item, Real | np.bool_):
                raise LambethError(f"only numbers can be plotted here, not {brief(item)}")
    return np.array(items, dtype=np.float64)


def color_of(name: Value) -> Color:
    from PIL import ImageColor

    try:
        red, green, blue, *_ = ImageColor.getrgb(name_of(name))
    except ValueError:
        raise LambethError(
            f'{brief(name)} is not a colour; use a CSS name or a code such as "#3b7dd8"'
        ) from None
    return min(red, 255), min(green, 255), min(blue, 255)


def _bounds(bounds: Value) -> Bounds:
    ends = [None if end is None else real(end, "the end of a range") for end in _items(bounds)]
    if len(ends) == 2 and (ends[0] is None or ends[1] is None or ends[0] < ends[1]):
        return ends[0], ends[1]
    raise LambethError(f"a range is a low end and then a higher one, not {brief(bounds)}")


_SETTINGS: dict[str, tuple[type, Any]] = {
    "color": (Mark, color_of),
    "opacity": (Mark, lambda value: real(value, "the opacity", 0, 1)),
    "thickness": (Mark, lambda value: real(value, "the thickness", 0, 100)),
    "label": (Mark, plain_text),
    "title": (Panel, plain_text),
    "x_title": (Panel, plain_text),
    "y_title": (Panel, plain_text),
    "x_range": (Panel, _bounds),
    "y_range": (Panel, _bounds),
    "width": (Plot, lambda value: round(real(value, "a plot's size", 50, 4000))),
    "aspect_ratio": (Plot, lambda value: real(value, "the aspect ratio", 0.2, 20)),
}


def _plot(mark: Mark, style: Style) -> Plot:
    return apply_style(Plot((Panel((mark,)),)), **style)


def _items(values: Value) -> tuple[Value, ...]:
    if isinstance(values, Collection) or not isinstance(values, Iterable):
        return realize(values)
    return tuple(values)


def _path(xs: Value, ys: Value) -> Array:
    xs, ys = numbers(xs), numbers(ys)
    if len(xs) != len(ys):
        raise LambethError(f"there are {len(xs)} xs but {len(ys)} ys")
    path = np.column_stack([xs, ys])
    path[~np.isfinite(path).all(axis=1)] = np.nan
    return path


def _bars(lefts: Array, rights: Array, heights: Array) -> Mark:
    tops = np.where(np.isfinite(heights), heights, 0)
    return Mark("bars", (np.column_stack([lefts, tops, rights, tops]).reshape(-1, 2),))


def _weighted_values(values: Value, weights: Value) -> tuple[Array, Array, float]:
    """The finite values that have weight, their weights, and the weight of all but the missing."""
    xs = numbers(values)
    masses = np.ones(len(xs)) if weights is None else numbers(weights)
    if len(masses) != len(xs):
        raise LambethError(f"there are {len(xs)} values but {len(masses)} weights")
    if not (np.isfinite(masses) & (masses >= 0)).all():
        raise LambethError("weights must be finite and not negative; take exp of log weights")
    kept = np.isfinite(xs) & (masses > 0)
    if not kept.any():
        raise LambethError("there are no finite values to plot")
    return xs[kept], masses[kept], float(masses[~np.isnan(xs)].sum())


def _edges(xs: Array, masses: Array, low: float, high: float, bins: int | None) -> Array:
    if bins is None and (xs % 1 == 0).all() and high - low < 1e9:
        # Each bin holds equally many whole numbers, or the bars would be ragged by rounding.
        step = math.ceil((high - low + 1) / _MOST_DEFAULT_BINS)
        return np.arange(math.floor(low) - 0.5, high + step, step, dtype=np.float64)
    if high - low <= 1e-9 * abs(high):
        room = abs(high) / 100 or 0.5
        return np.array([low - room, high + room])
    if bins is None:
        bins = min(math.ceil(2 * effective_size(masses) ** (1 / 3)), _MOST_DEFAULT_BINS)
    return np.linspace(low, high, whole(bins, "the number of bins", 1, _MOST_BINS) + 1)
