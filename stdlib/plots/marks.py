"""What a plot is made of: marks on panels. Every renderer draws these and nothing else."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Color = tuple[int, int, int]
Range = tuple[float, float]
Bounds = tuple[float | None, float | None]

PALETTE = ("#3b7dd8", "#f28e2b", "#3aa876", "#e15759", "#9670d0", "#2fb4c7", "#d670b0", "#a5834f")
"""The colours of marks that name none. They can be read on white and on black."""
_PALETTE = [(int(code[1:3], 16), int(code[3:5], 16), int(code[5:], 16)) for code in PALETTE]
_MARGIN = 0.04


@dataclass(frozen=True, eq=False)
class Mark:
    """Things of one kind and colour.

    Each path is an array of (x, y) rows, and a NaN is a gap. Bars have one path, in which each
    bar is its top left corner and then its top right. An image's path is two opposite corners.
    """

    kind: Literal["points", "lines", "polygons", "bars", "image"]
    paths: tuple[Array, ...]
    color: Color | None = None
    opacity: float = 1.0
    thickness: float | None = None
    """A line's width or a point's diameter, in pixels."""
    label: str = ""
    shades: Array | None = None
    """An image's rows from the top, with 0 for black and 1 for white."""

    def __post_init__(self) -> None:
        for array in (*self.paths, *(() if self.shades is None else [self.shades])):
            array.flags.writeable = False


@dataclass(frozen=True, eq=False)
class Panel:
    """Marks on one pair of axes."""

    marks: tuple[Mark, ...]
    title: str = ""
    x_title: str = ""
    y_title: str = ""
    x_range: Bounds = (None, None)
    y_range: Bounds = (None, None)
    categories: tuple[str, ...] = ()
    """Names for the places 0, 1, 2... on the x axis."""
    rows: tuple[str, ...] = ()
    """Names for the places 0, -1, -2... on the y axis."""
    to_scale: bool = False
    """Whether a unit is as long on one axis as on the other."""

    def marks_with_colors(self) -> Iterator[tuple[Mark, Color]]:
        unused = cycle(_PALETTE)
        return ((mark, mark.color or next(unused)) for mark in self.marks)

    @property
    def is_image(self) -> bool:
        return all(mark.kind == "image" for mark in self.marks)

    def limits(self) -> tuple[Range, Range]:
        """The ends of the x axis and of the y axis."""
        places = np.concatenate([np.empty((0, 2)), *(p for mark in self.marks for p in mark.paths)])
        xs, ys = places[np.isfinite(places).all(axis=1)].T
        margin = 0 if self.is_image else _MARGIN
        if not any(mark.kind == "bars" for mark in self.marks):
            return _span(xs, self.x_range, margin), _span(ys, self.y_range, margin)
        low, high = self.y_range
        if low is None and not (ys < 0).any():
            low = 0
        return _span(xs, self.x_range, margin), _span(np.append(ys, 0), (low, high), margin)


def _span(values: Array, bounds: Bounds, margin: float) -> Range:
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    room = (high - low) * margin
    if high - low <= 1e-12 * abs(high):
        room = abs(high) / 10 or 1
    start = low - room if bounds[0] is None else bounds[0]
    end = high + room if bounds[1] is None else bounds[1]
    if start < end:
        return start, end
    return (end - abs(end) - 1, end) if bounds[0] is None else (start, start + abs(start) + 1)


def ticks(span: Range, wanted: int) -> list[tuple[float, str]]:
    """Round places on an axis with their labels: about `wanted` of them, and at least two."""
    low, high = span
    rough = (high - low) / max(wanted, 2)
    power = 10.0 ** math.floor(math.log10(rough))
    for factor in (10, 5, 2, 1, 0.5):
        step = factor * power
        counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        if len(counts) >= 2 and step <= 1.8 * rough:
            break
    last = math.floor(math.log10(step) + 1e-9)
    first = math.floor(math.log10(max(abs(low), abs(high))))
    form = f".{max(-last, 0)}f" if -5 < first < 7 else f".{first - last + 1}g"
    return [(count * step, format(count * step, form)) for count in counts]
