"""Bodies and worlds as values. Units are metres, seconds and radians, and y points up."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import LambethError
from ..values import Keyword, Value, Vector, brief, equal, vector_of

Point = tuple[float, float]
MOST_ITERATIONS = 10_000


@dataclass(frozen=True, slots=True)
class Shape:
    """All about a body that never changes."""

    kind: Literal["circle", "box", "segment"]
    extent: Point
    """From the centre to a corner of a box or an end of a segment. A circle's is (radius, 0)."""
    fixed: bool = False
    density: float = 1.0
    friction: float = 0.5
    restitution: float = 0.0
    appears: float = 0.0
    """The time at which it enters the world."""
    name: Value = None
    color: str | None = None

    @property
    def depth(self) -> float:
        """The distance from the centre to the nearest point of the outline."""
        return self.extent[0] if self.kind == "circle" else min(map(abs, self.extent))

    @property
    def lever(self) -> float:
        """How far the outline moves, at most, for each radian that the body turns."""
        return 0.0 if self.kind == "circle" else math.hypot(*self.extent)


@dataclass(frozen=True, slots=True, repr=False)
class Body:
    shape: Shape
    position: Point
    angle: float = 0.0
    velocity: Point = (0.0, 0.0)
    spin: float = 0.0

    def lookup(self, key: Value, default: Value = None) -> Value:
        match key.text if type(key) is Keyword else None:
            case "position" | "velocity":
                return Vector(getattr(self, key.text))
            case "angle" | "spin":
                return getattr(self, key.text)
            case "name":
                return self.shape.name
        return default

    def __repr__(self) -> str:
        name = "" if self.shape.name is None else f" {brief(self.shape.name)}"
        return f"#<{self.shape.kind}{name} at [{self.position[0]:.4g} {self.position[1]:.4g}]>"


@dataclass(frozen=True, eq=False)
class Recording:
    """What happened in one simulation."""

    times: tuple[float, ...]
    poses: NDArray[np.float64]
    """x, y and angle, for each time and each body. NaN while a body is out of the world."""
    collisions: tuple[tuple[float, int, int], ...]
    """When two bodies began to touch, and their indices."""


@dataclass(frozen=True, slots=True, repr=False)
class World:
    bodies: tuple[Body, ...]
    gravity: Point = (0.0, -10.0)
    time_step: float = 1 / 120
    iterations: int = 100
    """The solver's passes in each step. With pymunk's 10, a sound tower of four blocks sags."""
    bottom: float = -np.inf
    """A body that falls below this height leaves the world, and moves no more."""
    steps: int = 0
    recording: Recording | None = field(default=None, compare=False)

    @property
    def time(self) -> float:
        return self.steps * self.time_step

    def arrival(self, body: Body) -> int:
        """The step at which a body appears."""
        return round(body.shape.appears / self.time_step)

    def holds(self, body: Body) -> bool:
        """Whether a body has appeared and has not fallen out."""
        is_above = body.shape.fixed or body.position[1] >= self.bottom
        return is_above and self.arrival(body) <= self.steps

    def label(self, index: int) -> Value:
        """What a program calls a body: its name, or else its index."""
        name = self.bodies[index].shape.name
        return index if name is None else name

    def index(self, label: Value) -> int:
        if type(label) is int and 0 <= label < len(self.bodies):
            return label
        for index, body in enumerate(self.bodies):
            if label is not None and equal(body.shape.name, label):
                return index
        raise LambethError(f"the world has no body {brief(label)}")

    def lookup(self, key: Value, default: Value = None) -> Value:
        match key.text if type(key) is Keyword else None:
            case "bodies":
                return Vector(self.bodies)
            case "balls" | "boxes":
                kind = "circle" if key.text == "balls" else "box"
                moving = (body for body in self.bodies if not body.shape.fixed)
                return vector_of(body for body in moving if body.shape.kind == kind)
            case "time":
                return self.time
        return default

    def __repr__(self) -> str:
        return f"#<world of {len(self.bodies)} bodies at {self.time:.4g} s>"


def iterations_for(bodies: Iterable[Body]) -> int:
    """The solver's passes that keep a stack from sagging. They grow as its height squared."""
    boxes = (body for body in bodies if body.shape.kind == "box" and not body.shape.fixed)
    lower: list[tuple[float, float, int]] = []
    for box in sorted(boxes, key=lambda body: body.position[1]):
        (across, up), x = box.shape.extent, box.position[0]
        reach = abs(across * math.cos(box.angle)) + abs(up * math.sin(box.angle))
        under = (level for other, its, level in lower if abs(x - other) < 0.99 * (reach + its))
        lower.append((x, reach, 1 + max(under, default=0)))
    height = max((level for *_, level in lower), default=0)
    return min(max(100, 6 * height**2), MOST_ITERATIONS)
