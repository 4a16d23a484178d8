"""Panels as matplotlib figures. Nothing here touches pyplot or changes rcParams."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from .marks import Color, Mark, Panel

SHARPNESS = 2
"""A PNG has this many pixels for each one of its width, to suit dense screens."""
_DPI = 96
_POINTS_PER_PIXEL = 72 / _DPI
_INK, _AXIS, _GRID = "#333a44", "#b8bec6", "#eceef1"
_TEXT: dict[str, Any] = {"color": _INK, "parse_math": False, "usetex": False}
_MOST_CATEGORIES = 40
_MOST_VECTOR_POINTS = 20_000


def draw_figure(
    panels: Sequence[Panel], columns: int, title: str, width: int | None, aspect: float | None
) -> Figure:
    width = width or (640 if columns == 1 else min(380 * columns, 1200))
    rows = math.ceil(len(panels) / columns)
    height = rows * width / columns / (aspect or _natural_aspect(panels[0]))
    figure = Figure((width / _DPI, height / _DPI), _DPI, facecolor="white", layout="constrained")
    FigureCanvasAgg(figure)
    for index, panel in enumerate(panels):
        axes = figure.add_subplot(rows, columns, index + 1)
        _draw_axes(axes, panel, width / columns)
        _draw_marks(axes, panel)
        _draw_legend(axes, panel)
    if title:
        figure.suptitle(title, fontsize=12, fontweight="bold", **_TEXT)
    return figure


def encode_figure(figure: Figure, format: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=format, dpi=_DPI * SHARPNESS)
    return file.getvalue()


def encode_gif(figure: Figure, frames: Sequence[Panel], frame_seconds: float) -> bytes:
    """A figure, or each frame's marks in turn on its axes, which are drawn only once."""
    canvas: Any = figure.canvas
    axes = figure.axes[0]

    def snapshot() -> Image.Image:
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        return picture.quantize(128, Image.Quantize.FASTOCTREE)

    for still in [*axes.collections, *axes.images] if frames else []:
        still.remove()
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    pictures = []
    for frame in frames:
        canvas.restore_region(background)
        for artist in _draw_marks(axes, frame):
            axes.draw_artist(artist)
            artist.remove()
        pictures.append(snapshot())
    first, *rest = pictures or [snapshot()]
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=frame_seconds * 1e3, loop=0)
    return file.getvalue()


def _natural_aspect(panel: Panel) -> float:
    if not panel.to_scale:
        return 1.6
    (left, right), (bottom, top) = panel.limits()
    return min(max((right - left) / (top - bottom), 0.8), 4)


def _draw_axes(axes: Axes, panel: Panel, width: float) -> None:
    x_range, y_range = panel.limits()
    axes.set(xlim=x_range, ylim=y_range, axisbelow=True, facecolor="white")
    axes.set_aspect("equal" if panel.to_scale else "auto")
    axes.set_title(panel.title, loc="left", fontsize=10.5, fontweight="bold", **_TEXT)
    axes.set_xlabel(panel.x_title, fontsize=9.5, **_TEXT)
    axes.set_ylabel(panel.y_title, fontsize=9.5, **_TEXT)
    axes.tick_params(color=_AXIS, labelcolor=_INK, labelsize=8.5, length=3)
    if panel.is_image:
        axes.set(xticks=[], yticks=[])
    elif not panel.to_scale:
        axes.grid(True, axis="y", color=_GRID)
    for side, spine in axes.spines.items():
        spine.set(color=_AXIS, visible=panel.is_image or side in ("left", "bottom"))
    if panel.rows:
        axes.set_yticks(-np.arange(len(panel.rows)), panel.rows, **_TEXT)
    if panel.categories:
        places = range(
            0, len(panel.categories), math.ceil(len(panel.categories) / _MOST_CATEGORIES)
        )
        names = [panel.categories[place] for place in places]
        names = [name if len(name) <= 24 else name[:23] + "…" for name in names]
        crowded = 8 * (max(map(len, names)) + 1) * len(names) > width
        slant: dict[str, Any] = (
            {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        )
        axes.set_xticks(places, names, **_TEXT, **slant)


def _draw_marks(axes: Axes, panel: Panel) -> list[Artist]:
    overlaid = sum(mark.kind == "bars" for mark in panel.marks) > 1
    artists = []
    for mark, color in panel.marks_with_colors():
        artist = _draw_mark(axes, mark, color)
        see_through = overlaid and mark.kind == "bars" and mark.opacity == 1
        artist.set_alpha(0.6 if see_through else mark.opacity)
        artist.set_zorder(2)
        artist.set_rasterized(sum(map(len, mark.paths)) > _MOST_VECTOR_POINTS)
        artists.append(artist)
    return artists


def _draw_mark(axes: Axes, mark: Mark, color: Color) -> Artist:
    code = _code(color)
    if mark.kind == "points":
        xs, ys = mark.paths[0].T
        diameter = (mark.thickness or (7 if len(xs) <= 300 else 3)) * _POINTS_PER_PIXEL
        return axes.scatter(xs, ys, diameter**2, color=code, linewidths=0)
    if mark.kind == "lines":
        intricate = len(mark.paths) > 2 or sum(map(len, mark.paths)) > 600
        width = (mark.thickness or (1.2 if intricate else 2.2)) * _POINTS_PER_PIXEL
        curves = LineCollection(mark.paths, colors=code, linewidths=width, capstyle="round")
        return axes.add_collection(curves, autolim=False)
    if mark.shades is not None:
        (left, bottom), (right, top) = mark.paths[0]
        extent = (left, right, bottom, top)
        return axes.imshow(mark.shades, "gray", vmin=0, vmax=1, extent=extent, origin="upper")
    outlines = list(mark.paths)
    if mark.kind == "bars":
        tops = mark.paths[0].reshape(-1, 2, 2)
        outlines = list(np.concatenate([tops, tops[:, ::-1] * [1, 0]], axis=1))
    edge = 0.5 if len(outlines) <= 100 else 0
    shapes = PolyCollection(outlines, facecolors=code, edgecolors="white", linewidths=edge)
    return axes.add_collection(shapes, autolim=False)


def _draw_legend(axes: Axes, panel: Panel) -> None:
    named = [(mark, _code(color)) for mark, color in panel.marks_with_colors() if mark.label]
    if not named:
        return
    symbols = {"points": "o", "lines": ""}
    keys = [
        Line2D(
            [], [], color=code, marker=symbols.get(mark.kind, "s"), lw=2 * (mark.kind == "lines")
        )
        for mark, code in named
    ]
    for mark in panel.marks:
        if mark.kind == "lines" and mark.paths:  # The search for a free corner ignores collections.
            axes.add_artist(Line2D(*np.concatenate(mark.paths[-3:]).T, visible=False))
    legend = axes.legend(keys, ["-"] * len(keys), fontsize=8.5, edgecolor=_GRID, loc="best")
    # Set afterwards, since matplotlib may hide a label that starts with an underscore.
    for text, (mark, _) in zip(legend.get_texts(), named, strict=True):
        text.set(text=mark.label, **_TEXT)


def _code(color: Color) -> str:
    return "#{:02x}{:02x}{:02x}".format(*color)
