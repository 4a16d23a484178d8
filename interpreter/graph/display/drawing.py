"""A graphical model as a picture. Each vertex is below its parents, and each plate has columns of
its own, so that no box covers what is outside it."""

from __future__ import annotations

from collections import Counter
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.transforms import Bbox

from ....stdlib.errors import LambethError
from ..statements import Plate
from .diagram import PlateDiagram, Vertex

MOST_VERTICES = 300
_WIDTH, _HEIGHT, _MARGIN = 1.5, 1.25, 0.14
"""Inches for a column, for a row, and around what is in a plate."""
_INK, _FAINT, _SHADE = "#333a44", "#7a828c", "#d9dde2"
_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_BOXES = {"latent": "round,pad=0.6,rounding_size=1.1", "factor": "square,pad=0.5"}


def draw(diagram: PlateDiagram) -> Figure:
    if len(diagram.vertices) > MOST_VERTICES:
        raise LambethError(f"a picture has room for {MOST_VERTICES} nodes; use --format dot")
    layout = _Layout(diagram)
    width, height = layout.width, _HEIGHT * (max(layout.rows.values(), default=0) + 1)
    figure = Figure((width + 0.6, height + 0.6), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.3, width + 0.3), ylim=(height + 0.5, -0.1))
    axes.set_axis_off()
    for caption, left, right, top, bottom in layout.boxes:
        size, corners = (right - left, bottom - top), "round,pad=0,rounding_size=0.08"
        axes.add_patch(FancyBboxPatch((left, top), *size, corners, fill=False, color=_FAINT))
        axes.text(right - 0.06, bottom - 0.05, caption, ha="right", size=8, color=_FAINT, **_TEXT)
    labels = {vertex: _label(axes, vertex, *point) for vertex, point in layout.points.items()}
    figure.draw_without_rendering()  # Only now do the labels have sizes.
    inches = axes.transData.inverted()
    outlines = {
        each: label.get_window_extent().transformed(inches) for each, label in labels.items()
    }
    for vertex, outline in outlines.items():
        for parent, earlier in vertex.parents.items():
            axes.add_patch(_arrow(outlines[parent], outline, earlier))
    return figure


def _arrow(start: Bbox, end: Bbox, earlier: bool) -> FancyArrowPatch:
    """From the foot of one label to the head of a lower one, or else round by their right sides."""
    ends, bend = ((start.xmax, start.ymax), (end.xmax, end.ymin)), 0.4
    if start is end:
        bend = 1.6
    elif end.ymin > start.ymax:
        middle, other = (start.xmin + start.xmax) / 2, (end.xmin + end.xmax) / 2
        lean = min(max((middle - other) / 8, -0.2), 0.2)
        ends = (middle - lean, start.ymax), (other + lean, end.ymin)
        bend = 0.3 * (end.ymin - start.ymax > _HEIGHT and abs(middle - other) < _WIDTH / 2)
    return FancyArrowPatch(
        *ends,
        arrowstyle="-|>",
        connectionstyle=f"arc3,rad={bend}",
        mutation_scale=12,
        color=_INK,
        linestyle="--" if earlier else "-",
    )


def _label(axes: Axes, vertex: Vertex, x: float, y: float) -> Any:
    shaded = vertex.role in ("observed", "factor")
    box = {
        "boxstyle": _BOXES["factor" if vertex.role in ("factor", "state") else "latent"],
        "facecolor": _SHADE if shaded else "white",
        "edgecolor": _INK,
    }
    words = "\n".join(
        each if len(each) <= 18 else each[:17] + "…"
        for each in (vertex.name, vertex.caption)
        if each
    )
    text = axes.text(x, y, words, ha="center", va="center", size=9, color=_INK, bbox=box, **_TEXT)
    return text.get_bbox_patch()


class _Layout:
    def __init__(self, diagram: PlateDiagram) -> None:
        self.diagram = diagram
        self.points: dict[Vertex, tuple[float, float]] = {}
        self.boxes: list[tuple[str, float, float, float, float]] = []
        self.rows = dict.fromkeys(diagram.vertices, 0)
        self.heading: list[Vertex] = []
        """The choices that come before every plate's. They are spread across the top."""
        for vertex in diagram.vertices:
            if (
                vertex.role == "latent"
                and not vertex.plates
                and vertex.parents.keys() <= set(self.heading)
            ):
                self.heading.append(vertex)
                self.rows[vertex] = max((self.rows[each] + 1 for each in vertex.parents), default=0)
        first = max((self.rows[each] + 1 for each in self.heading), default=0)
        # A state comes before the choices of its pass in the list, so once round is not enough.
        for vertex in 3 * [each for each in diagram.vertices if each not in self.heading]:
            above = (each for each, earlier in vertex.parents.items() if not earlier)
            self.rows[vertex] = max([first, *(self.rows[each] + 1 for each in above)])
        self.width = max(self.place((), 0.0), self.spread(self.heading, 0.0))
        self.spread(self.heading, 0.0, self.width)

    def spread(self, vertices: list[Vertex], left: float, width: float = 0.0) -> float:
        """Centre some vertices in their rows, from a left edge on, and give the right edge."""
        crowds, taken = Counter(self.rows[each] for each in vertices), Counter[int]()
        width = max(width, max(crowds.values(), default=0) * _WIDTH)
        for vertex in vertices:
            row = self.rows[vertex]
            offset = (taken[row] - (crowds[row] - 1) / 2) * _WIDTH
            self.points[vertex] = left + width / 2 + offset, (row + 0.5) * _HEIGHT
            taken[row] += 1
        return left + width

    def place(self, plates: tuple[Plate, ...], left: float) -> float:
        """Lay out what is in some plates from a left edge on, and give the right edge."""
        own = [each for each in self.diagram.vertices if each.plates == plates]
        right = self.spread([each for each in own if each not in self.heading], left)
        for plate in self.diagram.plates_in(plates):
            first, inside = len(self.boxes), (*plates, plate)
            start, right = right + _MARGIN, self.place(inside, right + 2 * _MARGIN) + _MARGIN
            ys = [y for each, (_, y) in self.points.items() if each.plates == inside]
            tops = [y - 0.45 for y in ys] + [box[3] - _MARGIN for box in self.boxes[first:]]
            bottoms = [y + 0.55 for y in ys] + [box[4] + 0.22 for box in self.boxes[first:]]
            self.boxes.append((self.diagram.caption(plate), start, right, min(tops), max(bottoms)))
        return right
