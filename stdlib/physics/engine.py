"""Simulation by pymunk. Each call builds its own engine, so nothing mutable outlives it."""

from __future__ import annotations

import math
from dataclasses import replace
from operator import gt
from typing import Any

import numpy as np
import pymunk

from ..errors import LambethError
from .keyboard_interrupt import lost_interrupts
from .world import Body, Recording, World

MOST_STEPS = 10_000_000
MOST_RECORDED_POSES = 10_000_000
FRAME_SECONDS = 1 / 30
_STEPS_BETWEEN_CHECKS = 42
_OVERLAP = 0.002
"""How far resting bodies may sink into each other. pymunk's default is meant for pixels."""
_RESTING_SPEED = 1e-6
"""A slower body is put to sleep. Any visible speed is kept, since nothing may be slowing it."""
_RESTING_SECONDS = 0.5
_ENERGY = pymunk.Body.kinetic_energy.fget  # type: ignore[attr-defined]
_ANY_SHAPE = pymunk.ShapeFilter()


def simulate(world: World, seconds: float, *, record: bool = False) -> World:
    """The world some time later. Recording changes nothing but the time that it takes."""
    if seconds / world.time_step > MOST_STEPS:
        raise LambethError(f"a simulation takes at most {MOST_STEPS:,} steps; ask for less time")
    end = world.steps + round(seconds / world.time_step)
    engine = _Recorder(world, end) if record else _Engine(world)
    arrivals: dict[int, list[int]] = {}
    for index, body in enumerate(world.bodies):
        if world.holds(body) or world.arrival(body) > world.steps:
            arrivals.setdefault(max(world.arrival(body), world.steps), []).append(index)
    last_arrival = max(arrivals, default=0)
    stops = {*range(world.steps, end, _STEPS_BETWEEN_CHECKS), *arrivals, end}
    with lost_interrupts() as lost:
        for stop in sorted(each for each in stops if each <= end):
            engine.run_to(stop)
            engine.drop_fallen()
            for index in arrivals.get(stop, ()):
                engine.add(index)
            if lost or (stop >= last_arrival and engine.is_at_rest()):
                break
    return engine.result(end)


def contacts(world: World) -> list[tuple[int, int]]:
    """The indices of the pairs that touch now, of which at least one is free to move."""
    engine = _Engine(world)
    for index, body in enumerate(world.bodies):
        if world.holds(body):
            engine.add(index)
    pairs = set()
    for _, shape in engine.moving.values():
        for hit in engine.space.shape_query(shape):
            pairs.add(engine.pair(shape, hit.shape))
    return sorted(pairs)


class _Engine:
    def __init__(self, world: World) -> None:
        self.world = world
        self.steps = world.steps
        self.bodies = list(world.bodies)
        self.moving: dict[int, tuple[pymunk.Body, pymunk.Shape]] = {}
        self.safe_energies: dict[pymunk.Body, float] = {}
        """With no more energy than this, a body cannot pass through anything in one step."""
        self.halvings = 0
        self.indices: dict[pymunk.Shape, int] = {}
        self.space = space = pymunk.Space()
        space.gravity = world.gravity
        space.iterations = world.iterations
        space.collision_slop = _OVERLAP
        if any(world.gravity):
            space.idle_speed_threshold = min(_RESTING_SPEED, math.hypot(*world.gravity) / 100)
            space.sleep_time_threshold = _RESTING_SECONDS
        # A pair bounces as its bouncier body does, but pymunk multiplies. When all that moves is
        # alike, factors can be found that give the right products, and no callback is needed.
        bounces = {body.shape.restitution for body in world.bodies if not body.shape.fixed}
        self.least_bounce = max(min(bounces, default=0), 1e-12)
        self.pre_solve = self._set_restitution if len(bounces) > 1 else None
        if self.pre_solve:
            space.on_collision(pre_solve=self.pre_solve)

    def add(self, index: int) -> None:
        body = self.bodies[index]
        form = body.shape
        if form.fixed:
            part = self.space.static_body
            shape = _outline(
                part, body, pymunk.Transform.translation(*body.position).rotated(body.angle)
            )
        else:
            part = pymunk.Body()
            shape = _outline(part, body, None)
            shape.density = form.density
            part.position, part.angle = body.position, body.angle
            part.velocity, part.angular_velocity = body.velocity, body.spin
            self.space.add(part)
            self.moving[index] = part, shape
        shape.friction = math.sqrt(form.friction)
        shape.elasticity = max(form.restitution, self.least_bounce) / math.sqrt(self.least_bounce)
        self.space.add(shape)
        self.indices[shape] = index
        if not form.fixed:
            # pymunk's energy is m v² + I w². By Cauchy-Schwarz it bounds v + lever w.
            inertia = 1 / (1 / part.mass + form.lever**2 / part.moment)
            self.safe_energies[part] = inertia * (form.depth / self.world.time_step) ** 2

    def run_to(self, step: int) -> None:
        parts, limits = self.safe_energies.keys(), self.safe_energies.values()
        advance, seconds = self.space.step, self.world.time_step
        # A blow can make any body fast at once, so no step goes unchecked.
        for _ in range(step - self.steps):
            if True in map(gt, map(_ENERGY, parts), limits):
                self._step_with_care()
            else:
                advance(seconds)
        self.steps = step

    def _step_with_care(self) -> None:
        """Take one step, in parts so short that no body passes through another."""
        for part in [each for each in self.safe_energies if each.position.y < self.world.bottom]:
            del self.safe_energies[part]
        pending = [self.world.time_step]
        while pending:
            seconds = pending.pop()
            if not self._may_tunnel(seconds):
                self.space.step(seconds)
                continue
            pending += seconds / 2, seconds / 2
            self.halvings += 1
            if self.halvings > MOST_STEPS:
                raise LambethError(f"a body is too fast to simulate in {MOST_STEPS:,} steps")

    def _may_tunnel(self, seconds: float) -> bool:
        """Whether some body would move by more than its depth, with another within its reach."""
        fast = []
        for index, (part, shape) in self.moving.items():
            form = self.bodies[index].shape
            travel = (abs(part.velocity) + form.lever * abs(part.angular_velocity)) * seconds
            if travel > form.depth and part in self.safe_energies:
                fast.append((travel, part.position, math.hypot(*form.extent), shape))
        farthest = max((travel for travel, *_ in fast), default=0.0)
        return any(
            near.shape is not shape
            for travel, centre, radius, shape in fast
            for near in self.space.point_query(centre, radius + travel + farthest, _ANY_SHAPE)
        )

    def drop_fallen(self) -> None:
        bottom = self.world.bottom
        for index in [at for at, (part, _) in self.moving.items() if part.position.y < bottom]:
            self._read(index)
            part, shape = self.moving.pop(index)
            self.safe_energies.pop(part, None)
            self.space.remove(part, shape)

    def is_at_rest(self) -> bool:
        return all(part.is_sleeping for part, _ in self.moving.values())

    def result(self, end: int) -> World:
        for index in self.moving:
            self._read(index)
        return replace(self.world, bodies=tuple(self.bodies), steps=end, recording=None)

    def pair(self, one: pymunk.Shape, other: pymunk.Shape) -> tuple[int, int]:
        first, second = sorted((self.indices[one], self.indices[other]))
        return first, second

    def _read(self, index: int) -> None:
        part, _ = self.moving[index]
        (x, y), (across, up) = part.position, part.velocity
        form = self.bodies[index].shape
        self.bodies[index] = Body(form, (x, y), part.angle, (across, up), part.angular_velocity)

    def _set_restitution(self, arbiter: pymunk.Arbiter, *_: Any) -> None:
        pair = self.pair(*arbiter.shapes)
        arbiter.restitution = max(self.bodies[index].shape.restitution for index in pair)


class _Recorder(_Engine):
    def __init__(self, world: World, end: int) -> None:
        super().__init__(world)
        stride = max(round(FRAME_SECONDS / world.time_step), 1)
        frames = range(world.steps, end, stride)
        if len(frames) * len(world.bodies) > MOST_RECORDED_POSES:
            raise LambethError(
                f"a recording holds at most {MOST_RECORDED_POSES:,} positions; ask for less time"
            )
        self.frames = [*frames, end]
        self.poses = np.full((len(self.frames), len(world.bodies), 3), np.nan)
        self.recorded = 0
        self.collisions: list[tuple[float, int, int]] = []
        # A second call replaces the first.
        self.space.on_collision(begin=self._note_collision, pre_solve=self.pre_solve)

    def add(self, index: int) -> None:
        super().add(index)
        body = self.bodies[index]
        if body.shape.fixed:
            self.poses[self.recorded :, index] = *body.position, body.angle

    def run_to(self, step: int) -> None:
        while self.steps < step:
            if self.frames[self.recorded] == self.steps:
                self._note_poses()
            super().run_to(self.steps + 1)

    def result(self, end: int) -> World:
        while self.recorded < len(self.frames):
            self._note_poses()
        self.poses.flags.writeable = False
        times = tuple(step * self.world.time_step for step in self.frames)
        recording = Recording(times, self.poses, tuple(self.collisions))
        return replace(super().result(end), recording=recording)

    def _note_poses(self) -> None:
        for index, (part, _) in self.moving.items():
            self.poses[self.recorded, index] = *part.position, part.angle
        self.recorded += 1

    def _note_collision(self, arbiter: pymunk.Arbiter, *_: Any) -> None:
        time = (self.steps + 1) * self.world.time_step
        self.collisions.append((time, *self.pair(*arbiter.shapes)))


def _outline(part: pymunk.Body, body: Body, placing: pymunk.Transform | None) -> pymunk.Shape:
    """A body's shape, about the origin or, for a fixed one, in its place."""
    x, y = body.shape.extent
    if body.shape.kind == "circle":
        return pymunk.Circle(part, x, (0, 0) if placing is None else body.position)
    if body.shape.kind == "box":
        return pymunk.Poly(part, [(-x, -y), (x, -y), (x, y), (-x, y)], placing)
    centre_x, centre_y = body.position
    return pymunk.Segment(part, (centre_x - x, centre_y - y), (centre_x + x, centre_y + y), 0)
