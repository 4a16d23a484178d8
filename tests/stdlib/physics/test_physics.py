import math
import pickle
import random
import subprocess
import sys
from itertools import accumulate

import pytest

from lambeth.stdlib.errors import LambethError
from lambeth.stdlib.physics import library as physics
from lambeth.stdlib.values import Keyword, Vector, keyword_map, show, vector_of

BUMPERS = [(-2.9, 4.7), (1.8, 2.5), (7.8, 1.2), (11.1, 3.4)]


def options(**given):
    return [part for entry in keyword_map(**given) for part in entry]


def at(x, y):
    return Vector((x, y))


def world_of(*bodies, **given):
    return physics.make_world(Vector(bodies), *options(**given))


def ball(x, y, **given):
    return physics.circle(at(x, y), 0.25, *options(**given))


def ground(**given):
    return physics.segment(at(-50, 0), at(50, 0), *options(name="ground", **given))


def after(world, seconds, **given):
    return physics.simulate_world(world, *options(seconds=seconds, **given))


def scene(bumpers):
    return physics.create_world(vector_of(map(Vector, bumpers)))


def test_a_thrown_ball_follows_its_parabola():
    [thrown] = after(world_of(ball(0, 0, velocity=at(3, 10))), 1.5).bodies
    assert thrown.position == pytest.approx((4.5, 15 - 5 * 1.5**2), abs=0.07)
    assert thrown.velocity == pytest.approx((3, -5))


@pytest.mark.parametrize(("own", "floor"), [(0.8, 0), (0, 0.8), (0.5, 0.8), (0.8, 0.8)])
@pytest.mark.parametrize("others", [[], [ball(9, 5, restitution=0.1)]])
def test_a_pair_bounces_as_its_bouncier_body(own, floor, others):
    dropped = ball(0, 5.25, restitution=own)
    world = after(world_of(dropped, ground(restitution=floor), *others), 2.4, record=True)
    peak = max(y for _, y in physics.trajectory(world, 0).items()[33:])
    assert peak - 0.25 == pytest.approx(5 * 0.8**2, abs=0.1)


def test_a_block_slides_as_far_as_friction_allows():
    block = physics.box(at(0, 0.25), 2, 0.5, *options(velocity=at(4, 0), friction=0.8))
    stopped = physics.body_of(after(world_of(block, ground(friction=0.2)), 5), 0)
    assert stopped.position[0] == pytest.approx(4**2 / (2 * 0.4 * 10), rel=0.03)


@pytest.mark.parametrize(("share", "stands"), [(0.8, True), (1.1, False)])
def test_a_harmonic_stack_stands_up_to_its_limit(share, stands):
    xs = accumulate((share / (2 * carried) for carried in range(5, 0, -1)), initial=0)
    blocks = [physics.box(at(x, 0.25 * level + 0.125), 1, 0.25) for level, x in enumerate(xs)]
    top = after(world_of(ground(), *blocks), 5).bodies[-1]
    assert (math.dist(top.position, blocks[-1].position) < 0.05) == stands


def test_a_fixed_box_is_turned_about_its_own_centre():
    slope = physics.box(at(5, 5), 20, 1, *options(fixed=True, angle=0.3, friction=0))
    x, y = physics.body_of(after(world_of(ball(5, 5.8), slope), 1), 0).position
    assert (y - 5) * math.cos(0.3) - (x - 5) * math.sin(0.3) == pytest.approx(0.75, abs=0.02)


def test_colliding_balls_keep_their_momentum():
    heavy = ball(0, 0, velocity=at(1, 0), density=3, restitution=1)
    world = after(world_of(heavy, ball(1, 0), gravity=at(0, 0)), 2)
    assert [body.velocity[0] for body in world.bodies] == pytest.approx([0.5, 1.5])


def test_contacts_and_collisions_name_their_bodies():
    world = world_of(ground(), ball(0, 5.25), ball(3, 1, appears=9))
    assert show(physics.contacts(world)) == "[]"
    landed = after(world, 4, record=True)
    assert show(physics.contacts(landed)) == '[["ground" 1]]'
    time, *pair = physics.collisions(landed)[0]
    assert (time, pair) == (pytest.approx(1, abs=0.02), ["ground", 1])


def test_steps_add_up_and_leave_the_old_world_alone():
    start = world = world_of(ball(0, 0, appears=0.5))
    for _ in range(30):
        world = physics.step_world(world)
    assert world == after(start, 1)
    assert Keyword("time")(world) == 1
    assert physics.position(start.bodies[0]) == at(0.0, 0.0)


def test_only_bumpers_bring_balls_to_the_box():
    assert physics.balls_in_box(physics.simulate_world(scene([]))) == 0
    world = physics.simulate_world(scene(BUMPERS))
    assert physics.balls_in_box(world) >= 15
    assert len(Keyword("balls")(world)) == 20


@pytest.mark.parametrize("seed", range(8))
def test_a_simulation_is_a_pure_function(seed):
    draw = random.Random(seed)
    world = scene([*BUMPERS, *((draw.uniform(-5, 14), draw.uniform(0, 10)) for _ in range(3))])
    result = physics.simulate_world(world)
    assert result == physics.simulate_world(pickle.loads(pickle.dumps(world)))
    assert result == after(world, 20, record=True)


def test_another_process_gets_the_same_bits():
    code = (
        "import pickle, sys; from lambeth.stdlib.physics.engine import simulate;"
        "pickle.dump(simulate(pickle.load(sys.stdin.buffer), 20), sys.stdout.buffer)"
    )
    world = scene(BUMPERS)
    output = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(world))
    assert pickle.loads(output) == physics.simulate_world(world)


def test_a_world_draws_and_animates():
    assert "⣿" in physics.display_static_world(vector_of(map(Vector, BUMPERS))).text(color=False)
    film = physics.show_world_simulation(world_of(ground(), ball(0, 9)), *options(seconds=1))
    assert (len(film.frames()), film.frame_seconds) == (31, 0.03)
    assert film.frames()[0].text() != film.frames()[-1].text()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: physics.circle(at(0, 0), -1), "radius must be positive"),
        (lambda: ball(math.nan, 0), "finite number"),
        (lambda: ball(0, 0, fricton=1), "did you mean :friction"),
        (lambda: physics.create_world(at(1, 2)), "expected a point"),
        (lambda: world_of(ground(), ground()), "two bodies are named"),
        (lambda: physics.trajectory(world_of(ground()), 0), ":record true"),
        (lambda: physics.body_of(world_of(), "moon"), "no body"),
        (lambda: after(world_of(), 1e12), "at most"),
        (lambda: physics.balls_in_box(None), "expected a world"),
    ],
)
def test_bad_input_is_explained(attempt, message):
    with pytest.raises(LambethError, match=message):
        attempt()


@pytest.mark.parametrize("speed", [31.0, 47.0, 300.0, 1e5])
@pytest.mark.parametrize("record", [False, True])
def test_a_fast_ball_bounces_off_a_segment(speed, record):
    thrown = ball(0, 1.1, velocity=at(0, -speed), restitution=0.5)
    world = after(world_of(ground(), thrown, gravity=at(0, 0)), 0.5, record=record)
    assert world.bodies[1].velocity == pytest.approx((0, speed / 2))


def test_a_ball_that_a_blow_makes_fast_stays_behind_a_segment():
    heavy = ball(0, 6, velocity=at(0, -28), restitution=1, density=1000)
    for height in 5.0, 5.1, 5.2, 5.3:
        world = after(world_of(ground(), ball(0, height), heavy, gravity=at(0, 0)), 0.15)
        assert world.bodies[1].position[1] > 0


def test_fast_balls_and_thin_boxes_do_not_pass_through_things():
    pair = ball(-3, 0, velocity=at(200, 0)), ball(3.4, 0, velocity=at(-200, 0))
    left, right = after(world_of(*pair, gravity=at(0, 0)), 0.5).bodies
    assert left.position[0] < right.position[0]
    plank = physics.box(at(0, 30), 1, 0.02)
    assert after(world_of(ground(), plank), 5).bodies[1].position[1] == pytest.approx(
        0.01, abs=0.01
    )


@pytest.mark.parametrize(("friction", "share"), [(0, 1), (0.5, 2 / 3)])
def test_a_slow_ball_keeps_sliding_or_rolling(friction, share):
    slow = ball(0, 0.249, velocity=at(0.001, 0), friction=friction)
    world = after(world_of(ground(), slow), 20)
    assert world.bodies[1].position[0] == pytest.approx(0.02 * share, rel=0.02)


def test_an_interrupt_in_a_collision_stops_the_simulation(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("lambeth.stdlib.physics.engine._Engine.pair", interrupt)
    with pytest.raises(KeyboardInterrupt):
        after(world_of(ground(), ball(0, 1, restitution=0.2), ball(1, 1, restitution=0.8)), 2)


def test_a_tall_stack_stands_upright():
    blocks = [physics.box(at(0.02 * (level % 2), 0.25 + level / 2), 1, 0.5) for level in range(14)]
    top = after(world_of(ground(), *blocks), 5).bodies[-1]
    assert top.position == pytest.approx((0.02, 6.75), abs=0.04)
