"""The bouncing balls: they roll off a ramp, and only bumpers can carry them to the box."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from .world import Body, Point, Shape, World

BALLS = 20
SECONDS = 20.0
_SECONDS_APART = 0.7
_BOX_LEFT, _BOX_RIGHT, _BOX_HEIGHT = 14.0, 16.0, 2.0
_TIME_STEP = 1 / 60
"""A ball that has fallen to the box moves less than its radius in a step, so none is split."""

_WALL = Shape("segment", (0.0, _BOX_HEIGHT / 2), fixed=True, friction=0.3)
_BUMPER = Shape("segment", (0.5, 0.0), fixed=True, friction=0.3, restitution=0.9, color="#e15759")
_BALL = Shape("circle", (0.25, 0.0), friction=0.3, restitution=0.5)
_FIXTURES = (
    Body(Shape("segment", (1.0, -1.0), fixed=True, friction=0.2), (-5.0, 8.0)),
    Body(Shape("segment", (1.0, 0.0), fixed=True, friction=0.3), (15.0, 0.0)),
    Body(_WALL, (_BOX_LEFT, _BOX_HEIGHT / 2)),
    Body(_WALL, (_BOX_RIGHT, _BOX_HEIGHT / 2)),
)


def bouncing_world(bumpers: Iterable[Point], balls: int = BALLS) -> World:
    fixed = (*_FIXTURES, *(Body(_BUMPER, centre) for centre in bumpers))
    bottom = min(body.position[1] for body in fixed) - 1
    return World((*fixed, *_balls(balls)), time_step=_TIME_STEP, iterations=10, bottom=bottom)


def with_balls_at(world: World, places: Iterable[Point]) -> World:
    return replace(world, bodies=(*world.bodies, *(Body(_BALL, place) for place in places)))


def is_in_box(body: Body) -> bool:
    """Whether a ball is in the box, or heaped up to a metre over its rim."""
    x, y = body.position
    return not body.shape.fixed and _BOX_LEFT < x < _BOX_RIGHT and 0 < y < _BOX_HEIGHT + 1


@lru_cache(maxsize=8)
def _balls(count: int) -> tuple[Body, ...]:
    times = (_SECONDS_APART * (index + 1) for index in range(count))
    return tuple(Body(replace(_BALL, appears=time), (-5.0, 8.35)) for time in times)
