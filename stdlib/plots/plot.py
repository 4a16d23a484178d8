"""The plot value, and the ways to combine plots."""

from __future__ import annotations

import base64
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.files import FileName, atomic_write, path_of
from ..data.writing import plain_text
from ..errors import LambethError
from ..values import brief
from .marks import Mark, Panel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf", "gif")


@dataclass(frozen=True, eq=False, repr=False)
class Plot:
    """Panels laid out in `columns`, or shown in turn for `frame_seconds` each."""

    panels: tuple[Panel, ...]
    columns: int = 1
    title: str = ""
    width: int | None = None
    """In pixels, as a figure."""
    aspect_ratio: float | None = None
    """A panel's width over its height, as a figure."""
    frame_seconds: float | None = None

    def frames(self) -> tuple[Plot, ...]:
        """The stills of an animation. Any other plot is its own one frame."""
        if self.frame_seconds is None:
            return (self,)
        return tuple(replace(self, panels=(panel,), frame_seconds=None) for panel in self.panels)

    def text(self, width: int = 80, height: int | None = None, *, color: bool = True) -> str:
        """Lines for a terminal, within a size in characters. An animation gives its last frame."""
        from .terminal import draw_text

        return draw_text(self._still(), self.columns, self.title, width, height, color)

    def figure(self) -> Figure:
        """A new matplotlib figure, unknown to pyplot. An animation gives its last frame."""
        from .matplotlib_figures import draw_figure

        return draw_figure(self._still(), self.columns, self.title, self.width, self.aspect_ratio)

    def encode(self, format: str) -> bytes:
        """The contents of a PNG, SVG, PDF or GIF file."""
        from .matplotlib_figures import encode_figure, encode_gif

        if format not in FORMATS:
            raise LambethError(f"a plot's file name must end in .{', .'.join(FORMATS)}")
        if format == "gif":
            moving = self.panels if self.frame_seconds else ()
            return encode_gif(self.figure(), moving, self.frame_seconds or 0)
        return encode_figure(self.figure(), format)

    def save(self, path: FileName) -> None:
        """Write a file in the format that its name ends in."""
        contents = self.encode(path_of(path).suffix.lower().removeprefix("."))
        with atomic_write(path, binary=True) as file:
            file.write(contents)

    def _still(self) -> tuple[Panel, ...]:
        return self.panels if self.frame_seconds is None else self.panels[-1:]

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        from .matplotlib_figures import SHARPNESS

        png = self.encode("png")
        return png, {"width": int.from_bytes(png[16:20]) // SHARPNESS}  # PNG's own width field

    def _repr_html_(self) -> str | None:
        if self.frame_seconds is None:
            return None
        return f'<img src="data:image/gif;base64,{base64.b64encode(self.encode("gif")).decode()}">'

    def __repr__(self) -> str:
        return "#<plot>" if self.frame_seconds is None else "#<animation>"


def compose(*plots: Plot) -> Plot:
    """Plots drawn over each other. Each title and range comes from the first that has one."""
    panels = _panels(plots)
    categories = _first(panels, "categories", ())
    if any(panel.categories not in ((), categories) for panel in panels):
        categories = tuple(dict.fromkeys(name for panel in panels for name in panel.categories))
    panel = Panel(
        tuple(_align_bars(mark, panel, categories) for panel in panels for mark in panel.marks),
        title=_first(panels, "title", ""),
        x_title=_first(panels, "x_title", ""),
        y_title=_first(panels, "y_title", ""),
        x_range=_first(panels, "x_range", (None, None)),
        y_range=_first(panels, "y_range", (None, None)),
        categories=categories,
        rows=_first(panels, "rows", ()),
        to_scale=_first(panels, "to_scale", False),
    )
    return Plot(
        (panel,),
        width=_first(plots, "width", None),
        aspect_ratio=_first(plots, "aspect_ratio", None),
    )


def grid(plots: Iterable[Plot], columns: int | None = None, title: str = "") -> Plot:
    """Plots side by side, row after row."""
    panels = _panels(tuple(plots))
    columns = columns or min(math.ceil(math.sqrt(len(panels))), 3)
    return Plot(panels, min(columns, len(panels)), plain_text(title))


def animation(frames: Iterable[Plot], frame_seconds: float = 0.1) -> Plot:
    """Plots shown in turn, on axes that hold them all."""
    frames = tuple(frames)
    whole = compose(*frames)
    [axes] = whole.panels
    x_range, y_range = axes.limits()
    panels = tuple(
        replace(
            axes,
            marks=tuple(_align_bars(mark, panel, axes.categories) for mark in panel.marks),
            x_range=x_range,
            y_range=y_range,
        )
        for panel in _panels(frames)
    )
    return replace(whole, panels=panels, frame_seconds=frame_seconds)


def _panels(plots: tuple[Plot, ...]) -> tuple[Panel, ...]:
    if not plots:
        raise LambethError("there are no plots to combine")
    for plot in plots:
        if not isinstance(plot, Plot):
            raise LambethError(f"expected a plot, not {brief(plot)}")
        if len(plot.panels) > 1:
            raise LambethError("a grid or an animation cannot be part of another plot")
    return tuple(plot.panels[0] for plot in plots)


def _first(things: Iterable[object], field: str, unset: Any) -> Any:
    return next((value for thing in things if (value := getattr(thing, field)) != unset), unset)


def _align_bars(mark: Mark, panel: Panel, categories: tuple[str, ...]) -> Mark:
    """A panel's mark, with each bar over its own name among more categories."""
    if mark.kind != "bars" or panel.categories in ((), categories):
        return mark
    place_of = {name: place for place, name in enumerate(categories)}
    shifts = np.array([place_of[name] - place for place, name in enumerate(panel.categories)])
    corners = mark.paths[0].copy()
    corners[:, 0] += shifts[np.rint(corners[:, 0]).astype(int)]
    return replace(mark, paths=(corners,))
