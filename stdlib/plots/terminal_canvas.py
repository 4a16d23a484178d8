"""Marks drawn on a grid of terminal cells. A braille character is two dots wide and four high."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from .marks import Array, Color, Mark, Range

GREY = 244
"""A terminal colour that can be read on white and on black."""
_NO_COLOR = -1
_BRAILLE_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])
_EIGHTHS = np.array(list(" ▁▂▃▄▅▆▇█"))
_SHADES = np.array(list(" ░▒▓█"))
_CUBE_LEVELS = np.array([0, 95, 135, 175, 215, 255])
_FEW_POINTS = 150
_FAR = 20_000


def terminal_color(color: Color | Array) -> NDArray[np.int64]:
    """The nearest of the 256 colours. Black and white become grey, as either may be the paper."""
    rgb = np.asarray(color)
    levels = np.abs(rgb[..., None] - _CUBE_LEVELS).argmin(axis=-1)
    return np.where(np.ptp(rgb, axis=-1) < 40, GREY, 16 + levels @ [36, 6, 1])


def paint(text: str, color: int, background: int = _NO_COLOR) -> str:
    if color == _NO_COLOR or not text:
        return text
    behind = "" if background == _NO_COLOR else f";48;5;{background}"
    return f"\x1b[38;5;{color}{behind}m{text}\x1b[0m"


class Canvas:
    def __init__(self, columns: int, rows: int, limits: tuple[Range, Range], color: bool) -> None:
        self.columns, self.rows = columns, rows
        self.limits = limits
        self.color = color
        self.characters = np.full((rows, columns), " ")
        self.dots = np.zeros((rows, columns), dtype=np.int64)
        self.colors = np.full((rows, columns), _NO_COLOR)
        self.backgrounds = np.full((rows, columns), _NO_COLOR)
        self.bar_tops = np.zeros(columns)

    def draw(self, mark: Mark, color: Color) -> None:
        if mark.opacity == 0:
            return
        if mark.shades is not None:
            self._draw_image(mark.paths[0], mark.shades)
        elif mark.kind == "bars":
            self._draw_bars(mark.paths[0], color)
        elif mark.kind == "points":
            self._draw_points(mark, color)
        else:
            counts = self._blank()
            for path in mark.paths:
                counts += self._trace(mark, path)
            self._stipple(counts, mark, color)

    def lines(self) -> list[str]:
        if not self.color:
            return ["".join(row) for row in self.characters]
        lines = []
        for row, colors, behind in zip(self.characters, self.colors, self.backgrounds, strict=True):
            changes = np.flatnonzero((np.diff(colors) != 0) | (np.diff(behind) != 0)) + 1
            runs = zip([0, *changes], np.split(row, changes), strict=True)
            lines.append("".join(paint("".join(run), colors[at], behind[at]) for at, run in runs))
        return lines

    def place(self, path: Array) -> Array:
        """Points of the plot in dots, counted from the top left."""
        (left, right), (bottom, top) = self.limits
        shares = (path - [left, top]) / [right - left, bottom - top]
        return np.clip(shares * [2 * self.columns - 1e-6, 4 * self.rows - 1e-6], -_FAR, _FAR)

    def _blank(self) -> NDArray[np.int64]:
        return np.zeros((4 * self.rows, 2 * self.columns), dtype=np.int64)

    def _trace(self, mark: Mark, path: Array) -> NDArray[np.bool_]:
        picture = Image.new("1", (2 * self.columns, 4 * self.rows))
        pen = ImageDraw.Draw(picture)
        dots = np.floor(self.place(path))
        for piece in np.split(dots, np.flatnonzero(np.isnan(dots[:, 0]))):
            corners = piece[~np.isnan(piece[:, 0])].ravel().tolist()
            if mark.kind == "polygons":
                pen.polygon(corners, fill=1)
            elif len(corners) > 2:
                pen.line(corners, fill=1)
            elif corners:
                pen.point(corners, fill=1)
        return np.asarray(picture)

    def _draw_points(self, mark: Mark, color: Color) -> None:
        dots = self.place(mark.paths[0])
        inside = ((dots >= 0) & (dots < [2 * self.columns, 4 * self.rows])).all(axis=1)
        xs, ys = dots[inside].astype(int).T
        if len(xs) <= _FEW_POINTS:
            self._put((ys // 4, xs // 2), "●", terminal_color(color))
            return
        counts = self._blank()
        np.add.at(counts, (ys, xs), 1)
        self._stipple(counts, mark, color)

    def _stipple(self, counts: NDArray[np.int64], mark: Mark, color: Color) -> None:
        """Set the dots that were hit. A cell that faint marks seldom hit is greyer."""
        cells = counts.reshape(self.rows, 4, self.columns, 2).transpose(0, 2, 1, 3)
        bits = ((cells > 0) * _BRAILLE_BITS).sum(axis=(2, 3))
        hit = bits > 0
        cover = 1 - (1 - mark.opacity) ** cells.max(axis=(2, 3))[hit]
        strength = np.sqrt(cover / cover.max(initial=1e-9))[:, None]
        dots = self.dots[hit] | bits[hit]
        characters = [chr(0x2800 + each) for each in dots]
        self._put(hit, characters, terminal_color(strength * color + (1 - strength) * 128))
        self.dots[hit] = dots

    def _draw_bars(self, corners: Array, color: Color) -> None:
        dots = self.place(corners).reshape(-1, 2, 2)
        zero = self.place(np.zeros((1, 2)))[0, 1]
        base = round(zero / 4)
        heights = np.zeros(self.columns)
        for (left, top), (right, _) in dots:
            start = round(left / 2)
            span = heights[max(start, 0) : max(round(right / 2), start + 1, 0)]
            span[np.abs(span) < abs(zero - top) / 4] = (zero - top) / 4
        levels = (base - 1 - np.arange(self.rows))[:, None]
        # A bar that is not zero always shows.
        eighths = np.where(heights > 0, np.maximum(np.rint(heights * 8), 1), 0)
        filled = np.clip(eighths - 8 * levels, 0, 8).astype(int)
        # Where bars overlap the shorter is in front, so that both can be seen.
        in_front = (self.bar_tops <= levels) | (heights <= self.bar_tops)
        up = (levels >= 0) & (filled > 0) & in_front
        self._put(up, _EIGHTHS[filled[up]], terminal_color(color))
        self.backgrounds[(levels >= 0) & (filled == 8) & ~in_front] = terminal_color(color)
        depth = levels + 1 - heights
        down = (levels < 0) & (depth > 0)
        self._put(down, np.where(depth[down] > 0.75, "█", "▀"), terminal_color(color))
        self.bar_tops = np.maximum(self.bar_tops, heights)

    def _draw_image(self, corners: Array, shades: Array) -> None:
        """Two pixels to a cell: the upper is its colour, and the lower its background."""
        (left, bottom), (right, top) = np.rint(self.place(corners) / 2).astype(int)
        size = (self.columns, 2 * self.rows)
        fitted = Image.fromarray(np.rint(shades * 255).astype(np.uint8)).resize(
            np.clip([right - left, bottom - top], 1, 2000).tolist(), Image.Resampling.BOX
        )
        picture = Image.new("L", size)
        picture.paste(fitted, (left, top))
        pixels = np.asarray(picture) / 255
        upper, lower = pixels[::2], pixels[1::2]
        if self.color:
            self._put(..., "▀", 232 + np.rint(upper * 23))
            self.backgrounds[:] = 232 + np.rint(lower * 23)
        else:
            self._put(..., _SHADES[np.rint((upper + lower) * 2).astype(int)], _NO_COLOR)

    def _put(self, cells: Any, characters: Any, colors: Any) -> None:
        """Draw in some cells. One that a bar filled keeps the bar's colour behind."""
        was_full = self.characters[cells] == "█"
        self.backgrounds[cells] = np.where(was_full, self.colors[cells], self.backgrounds[cells])
        self.characters[cells] = characters
        self.colors[cells] = colors
        self.dots[cells] = 0
