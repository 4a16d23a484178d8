"""Worlds as plots."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..plots import PALETTE, Plot
from ..plots.charts import color_of
from ..plots.marks import Array, Mark, Panel
from .world import Recording, Shape, World

_FIXED_COLOR = "#555d68"
_MOST_FRAMES = 300
_TURNS = np.linspace(0, 2 * math.pi, 24, endpoint=False)
_UNIT_CIRCLE = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])


def still_plot(world: World) -> Plot:
    """The bodies as they are now, over their trajectories if those were recorded."""
    present = (body for body in world.bodies if world.holds(body))
    marks = _marks((body.shape, (*body.position, body.angle)) for body in present)
    if world.recording is not None:
        marks = (_trails(world, world.recording), *marks)
    return Plot((_frame_panel(world, marks),), width=760)


def animated_plot(world: World, recording: Recording) -> Plot:
    """A recording as an animation in real time."""
    stride = math.ceil(len(recording.times) / _MOST_FRAMES)
    shapes = [body.shape for body in world.bodies]
    whole = still_plot(world)
    frames = tuple(
        replace(whole.panels[0], marks=_marks(zip(shapes, poses, strict=True)))
        for poses in recording.poses[::-stride][::-1]
    )
    seconds = stride * (recording.times[-1] - recording.times[0]) / len(recording.times)
    return replace(whole, panels=frames, frame_seconds=max(round(seconds, 2), 0.02))


def _trails(world: World, recording: Recording) -> Mark:
    moving = [index for index, body in enumerate(world.bodies) if not body.shape.fixed]
    paths = tuple(recording.poses[:, index, :2] for index in moving)
    opacity = max(0.7 / math.sqrt(len(paths) or 1), 0.2)
    return Mark("lines", paths, color_of(PALETTE[0]), opacity, thickness=1.2)


def _frame_panel(world: World, marks: tuple[Mark, ...]) -> Panel:
    """A panel with even margins that leaves out what has fallen from the world."""
    places = np.concatenate([np.empty((0, 2)), *(path for mark in marks for path in mark.paths)])
    places = places[places[:, 1] >= world.bottom]
    if not len(places):
        return Panel(marks, to_scale=True)
    margin = np.ptp(places, axis=0).max() / 30
    (left, bottom), (right, top) = places.min(axis=0) - margin, places.max(axis=0) + margin
    return Panel(marks, x_range=(left, right), y_range=(bottom, top), to_scale=True)


def _marks(posed: Iterable[tuple[Shape, Iterable[float]]]) -> tuple[Mark, ...]:
    """One mark for the segments of each colour, and one for its other shapes."""
    outlines = defaultdict(list)
    for shape, (x, y, angle) in posed:
        if not math.isnan(x):
            color = shape.color or (_FIXED_COLOR if shape.fixed else PALETTE[0])
            cos, sin = math.cos(angle), math.sin(angle)
            outline = _outline(shape) @ [[cos, sin], [-sin, cos]] + [x, y]
            outlines[shape.kind == "segment", color].append(outline)
    return tuple(
        Mark("lines" if is_segment else "polygons", tuple(paths), color_of(color), thickness=3.5)
        for (is_segment, color), paths in sorted(outlines.items())
    )


def _outline(shape: Shape) -> Array:
    x, y = shape.extent
    if shape.kind == "circle":
        return np.array(_UNIT_CIRCLE * x)
    corners = np.array([(-x, -y), (x, -y), (x, y), (-x, y)])
    return corners if shape.kind == "box" else corners[::2]
