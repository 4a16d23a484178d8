"""Panels as lines of text, with axes, titles and a legend."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from rich.cells import cell_len, set_cell_size

from .marks import Panel, Range, ticks
from .terminal_canvas import GREY, Canvas, paint, terminal_color

_GAP = 3
_NARROWEST = 24
_SHORTEST = 7
_KEYS = {"points": "●", "lines": "━"}


def draw_text(
    panels: Sequence[Panel], columns: int, title: str, width: int, height: int | None, color: bool
) -> str:
    """A size too small to draw in gives way to the least that works."""
    width = max(width, _NARROWEST)
    columns = min(columns, (width + _GAP) // (_NARROWEST + _GAP))
    rows = math.ceil(len(panels) / columns)
    panel_width = (width + _GAP) // columns - _GAP
    if height is None:
        panel_height = 20 if len(panels) == 1 else 11
    else:
        panel_height = max((height - bool(title) + 1) // rows - 1, _SHORTEST)
    lines = [_bold(_fit_width(title, width), color)] if title else []
    for start in range(0, len(panels), columns):
        blocks = [
            _draw_panel(panel, panel_width, panel_height, color)
            for panel in panels[start : start + columns]
        ]
        beside = zip_longest(*blocks, fillvalue=" " * panel_width)
        lines += [""] * (start > 0) + [(" " * _GAP).join(parts) for parts in beside]
    return "\n".join(line.rstrip() for line in lines)


def _draw_panel(panel: Panel, width: int, height: int, color: bool) -> list[str]:
    """Lines that are all `width` cells wide."""

    def grey(text: str) -> str:
        return paint(text, GREY) if color else text

    above = [_bold(_fit_width(panel.title, width), color)] if panel.title else []
    above += [grey(_fit_width(panel.y_title, width))] if panel.y_title else []
    legend = _legend(panel, width, color)
    rows = max(height - len(above) - len(legend), 2)
    if panel.is_image:
        canvas = _draw_canvas(panel, width, rows, color)
        return [*above, *(line + " " * (width - canvas.columns) for line in canvas.lines())]
    rows = max(rows - 2 - bool(panel.x_title), 2)
    x_range, y_range = panel.limits()
    named = [(-float(place), name) for place, name in enumerate(panel.rows)]
    rows, y_ticks = len(named) or rows, named or ticks(y_range, (rows + 1) // 3)
    margin = min(max(len(label) for _, label in y_ticks), width // 2)
    canvas = _draw_canvas(panel, width - margin - 2, rows, color)
    padding = " " * (width - margin - 2 - canvas.columns)
    beside = {int(canvas.place(np.array([0, y]))[1] // 4): label for y, label in y_ticks}
    body = [
        grey(f"{beside.get(row, '')[:margin]:>{margin}} {'┤' if row in beside else '│'}")
        + line
        + padding
        for row, line in enumerate(canvas.lines())
    ]
    below = _x_axis(_x_ticks(panel, x_range, canvas.columns), canvas, margin + 2, width)
    below += [" " * (margin + 2) + panel.x_title.center(canvas.columns)] * bool(panel.x_title)
    return [*above, *body, *(grey(_fit_width(line.rstrip(), width)) for line in below), *legend]


def _draw_canvas(panel: Panel, columns: int, rows: int, color: bool) -> Canvas:
    limits = (left, right), (bottom, top) = panel.limits()
    if panel.to_scale:
        # A cell is twice as high as it is wide.
        scale = min(columns / (right - left), 2 * rows / (top - bottom))
        if panel.is_image and scale > 1:
            scale = math.floor(scale)
        columns = max(round(scale * (right - left)), 1)
        rows = max(round(scale * (top - bottom) / 2), 1)
    canvas = Canvas(columns, rows, limits, color)
    for mark, mark_color in panel.marks_with_colors():
        canvas.draw(mark, mark_color)
    return canvas


def _x_ticks(panel: Panel, x_range: Range, columns: int) -> list[tuple[float, str]]:
    if not panel.categories:
        return ticks(x_range, columns // 9)
    room = max(columns // len(panel.categories) - 1, 6)
    return [(place, _fit_width(name, room).rstrip()) for place, name in enumerate(panel.categories)]


def _x_axis(places: list[tuple[float, str]], canvas: Canvas, indent: int, width: int) -> list[str]:
    """The axis, and under it the labels that have room."""
    rule, labels = ["─"] * canvas.columns, ""
    for x, label in places:
        column = int(canvas.place(np.array([x, 0]))[0] // 2)
        start = min(indent + column - (cell_len(label) - 1) // 2, width - cell_len(label))
        if 0 <= column < canvas.columns and start > cell_len(labels):
            rule[column] = "┬"
            labels = set_cell_size(labels, start) + label
    return [" " * (indent - 1) + "└" + "".join(rule), labels]


def _legend(panel: Panel, width: int, color: bool) -> list[str]:
    lines, line, used = [], "", 0
    for mark, mark_color in panel.marks_with_colors():
        if mark.label:
            label = _fit_width(mark.label, width - 4).rstrip()
            if used + cell_len(label) + 4 > width:
                lines.append(line + " " * (width - used))
                line, used = "", 0
            key = _KEYS.get(mark.kind, "■")
            line += f"  {paint(key, int(terminal_color(mark_color))) if color else key} {label}"
            used += cell_len(label) + 4
    return [*lines, line + " " * (width - used)] if line else []


def _fit_width(text: str, width: int) -> str:
    """Text padded or shortened to a number of cells."""
    if cell_len(text) <= width:
        return set_cell_size(text, width)
    return set_cell_size(text, width - 1) + "…"


def _bold(text: str, color: bool) -> str:
    return f"\x1b[1m{text}\x1b[0m" if color else text
