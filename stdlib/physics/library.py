"""The language's names for physics. pymunk and the plots are imported on first use."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from ..data.writing import name_of
from ..errors import LambethError
from ..keyword_options import positive, read_options, real, whole
from ..registry import Library
from ..values import Keyword, Sequential, Value, Vector, brief, realize, truthy, vector_of
from . import bouncing_balls
from .world import MOST_ITERATIONS, Body, Point, Recording, Shape, World, iterations_for

if TYPE_CHECKING:
    from ..plots import Plot

physics = Library("lambeth.physics", cheap=False, simulator=True)

_FIXED_OPTIONS = ("name", "color", "friction", "restitution", "appears")
_BODY_OPTIONS = (*_FIXED_OPTIONS, "fixed", "density", "angle", "velocity", "spin")
_LARGEST = 1e9
_SMALLEST = 1e-6


@physics("circle")
def circle(centre: Value, radius: Value, *options: Value) -> Body:
    """A disc at [x y].

    Options: `:name`, `:color`, `:friction` (0.5), `:restitution` (0), `:density` (1), `:angle`,
    `:velocity`, `:spin`, `:fixed true`, and `:appears`, the time at which it enters the world.
    """
    extent = _size(radius, "a radius"), 0.0
    return _body("circle", _point(centre), extent, read_options(options, _BODY_OPTIONS))


@physics("box")
def box(centre: Value, width: Value, height: Value, *options: Value) -> Body:
    """A rectangle centred on [x y], with the options of `circle`."""
    extent = _size(width, "a width") / 2, _size(height, "a height") / 2
    return _body("box", _point(centre), extent, read_options(options, _BODY_OPTIONS))


@physics("segment")
def segment(start: Value, end: Value, *options: Value) -> Body:
    """A fixed line between two points.

    Options: `:name`, `:color`, `:friction`, `:restitution` and `:appears`, as for `circle`.
    """
    (x1, y1), (x2, y2) = _point(start), _point(end)
    _size(math.hypot(x2 - x1, y2 - y1), "a segment's length")
    given = read_options(options, _FIXED_OPTIONS) | {"fixed": True}
    return _body("segment", ((x1 + x2) / 2, (y1 + y2) / 2), ((x2 - x1) / 2, (y2 - y1) / 2), given)


@physics("make-world")
def make_world(bodies: Value, *options: Value) -> World:
    """A world of some bodies.

    Options: `:gravity` ([0 -10]), `:time-step` (1/120), the solver's `:iterations` (100, or more
    for a tall stack), and `:bottom`, a height below which bodies leave the world.
    """
    given = read_options(options, ("gravity", "time_step", "iterations", "bottom"))
    members = tuple(map(_checked_body, realize(bodies)))
    names = set()
    for name in (body.shape.name for body in members):
        if name is not None and name in names:
            raise LambethError(f"two bodies are named {brief(name)}")
        names.add(name)
    readers: dict[str, Callable[[Value], Value]] = {
        "gravity": _point,
        "time_step": lambda value: real(value, ":time-step", _SMALLEST, 1),
        "iterations": lambda value: whole(value, ":iterations", 1, MOST_ITERATIONS),
        "bottom": lambda value: real(value, ":bottom"),
    }
    chosen = {name: readers[name](value) for name, value in given.items()}
    return World(members, **{"iterations": iterations_for(members), **chosen})


@physics("create-world")
def create_world(bumpers: Value, balls: Value = bouncing_balls.BALLS) -> World:
    """The bouncing-balls scene, with a bumper at each [x y], and 20 balls unless told."""
    count = whole(balls, "the number of balls", 0, 10_000)
    return bouncing_balls.bouncing_world(map(_point, realize(bumpers)), count)


@physics("simulate-world")
def simulate_world(world: Value, *options: Value) -> World:
    """The world 20 seconds later, or `:seconds` later. `:record true` keeps what happened."""
    from .engine import simulate

    given = read_options(options, ("seconds", "record"))
    seconds = real(given.get("seconds", bouncing_balls.SECONDS), ":seconds", 0)
    return simulate(_world(world), seconds, record=truthy(given.get("record")))


@physics("step-world")
def step_world(world: Value, seconds: Value = 1 / 30) -> World:
    """The world a moment later: 1/30 of a second unless told, and at least one time step."""
    from .engine import simulate

    return simulate(_world(world), max(positive(seconds, "the time"), world.time_step))


@physics("balls-in-box")
def balls_in_box(world: Value) -> int:
    """How many balls are in the box of the bouncing-balls scene."""
    return sum(map(bouncing_balls.is_in_box, _world(world).bodies))


@physics("body")
def body_of(world: Value, name: Value) -> Body:
    """The body of a world that has a name, or an index."""
    return _world(world).bodies[_world(world).index(name)]


@physics("position")
def position(body: Value) -> Vector:
    """The [x y] of a body's centre."""
    return Vector(_checked_body(body).position)


@physics("velocity")
def velocity(body: Value) -> Vector:
    """A body's velocity, as [x y]."""
    return Vector(_checked_body(body).velocity)


@physics("contacts")
def contacts(world: Value) -> Vector:
    """The pairs of bodies that touch now, each body as its name or else its index."""
    from . import engine

    return vector_of(vector_of(map(world.label, pair)) for pair in engine.contacts(_world(world)))


@physics("collisions")
def collisions(world: Value) -> Vector:
    """[time a b] for each time that two bodies began to touch in a recorded simulation."""
    return vector_of(
        Vector((time, world.label(one), world.label(other)))
        for time, one, other in _recording(world).collisions
    )


@physics("trajectory")
def trajectory(world: Value, name: Value) -> Vector:
    """A body's [x y] at each 1/30 s of a recorded simulation for which it was in the world."""
    places = _recording(world).poses[:, world.index(name), :2].tolist()
    return vector_of(Vector((x, y)) for x, y in places if not math.isnan(x))


@physics("plot-world")
def plot_world(world: Value, *options: Value) -> Plot:
    """A picture of a world, with its trajectories if it was recorded, and a plot's options."""
    from ..plots import apply_style
    from ..plots.library import read_style
    from .pictures import still_plot

    return apply_style(still_plot(_world(world)), **read_style(options))


@physics("display-static-world")
def display_static_world(bumpers: Value, balls: Value = None) -> Plot:
    """A picture of the bouncing-balls scene, with the balls given as bodies or as [x y].

    With no balls it simulates the scene, and shows their trajectories.
    """
    from .pictures import still_plot

    if balls is None or type(balls) is int:
        return still_plot(
            _record(create_world(bumpers, bouncing_balls.BALLS if balls is None else balls))
        )
    places = (ball.position if type(ball) is Body else _point(ball) for ball in realize(balls))
    return still_plot(bouncing_balls.with_balls_at(create_world(bumpers, 0), places))


@physics("show-world-simulation")
def show_world_simulation(scene: Value, *options: Value) -> Plot:
    """An animation of a world, or of the bouncing-balls scene with some bumpers.

    A recorded world is replayed. Any other is simulated, for 20 seconds or `:seconds`.
    """
    from .pictures import animated_plot

    world = scene if type(scene) is World else create_world(scene)
    if world.recording is None or options:
        world = _record(world, options)
    return animated_plot(world, _recording(world))


def _record(world: World, options: Sequence[Value] = ()) -> World:
    return simulate_world(world, *options, Keyword("record"), True)


def _body(
    kind: Literal["circle", "box", "segment"], centre: Point, extent: Point, given: dict[str, Value]
) -> Body:
    name = given.get("name")
    if type(name) is int:
        raise LambethError(f"a whole number is an index, so cannot be a name; use [:body {name}]")
    shape = Shape(
        kind,
        extent,
        fixed=truthy(given.get("fixed")),
        density=_size(given.get("density", 1.0), ":density"),
        friction=real(given.get("friction", 0.5), ":friction", 0),
        restitution=real(given.get("restitution", 0.0), ":restitution", 0, 10),
        appears=real(given.get("appears", 0.0), ":appears", 0, _LARGEST),
        name=name,
        color=name_of(given["color"]) if given.get("color") else None,
    )
    if shape.fixed and ("velocity" in given or "spin" in given):
        raise LambethError("a fixed body cannot have a :velocity or a :spin")
    return Body(
        shape,
        centre,
        real(given.get("angle", 0.0), ":angle"),
        _point(given["velocity"]) if "velocity" in given else (0.0, 0.0),
        real(given.get("spin", 0.0), ":spin", -_LARGEST, _LARGEST),
    )


def _size(value: Value, what: str) -> float:
    return real(positive(value, what), what, _SMALLEST, _LARGEST)


def _point(value: Value) -> Point:
    if not isinstance(value, Sequential | np.ndarray) or len(pair := realize(value)) != 2:
        raise LambethError(f"expected a point [x y], not {brief(value)}")
    return real(pair[0], "x", -_LARGEST, _LARGEST), real(pair[1], "y", -_LARGEST, _LARGEST)


def _checked_body(value: Value) -> Body:
    if type(value) is not Body:
        raise LambethError(f"expected a body, such as a circle or a box, not {brief(value)}")
    return value


def _world(value: Value) -> World:
    if type(value) is not World:
        raise LambethError(f"expected a world, not {brief(value)}")
    return value


def _recording(world: Value) -> Recording:
    recording = _world(world).recording
    if recording is None:
        raise LambethError("this world was not recorded; use (simulate-world world :record true)")
    return recording
