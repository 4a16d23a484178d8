"""A Python function's own variables must not carry one run's doings into another."""

import threading
from functools import cache
from itertools import count

import numpy as np
import pytest

import lambeth

STEPS = """(defquery q [] (reset) (let [a (step (sample (normal 0 1))) b (step (sample (normal 0 1)))]
             (observe (normal b 1) 1.0) a))"""


def infer(step, reset=lambda: None, algorithm="importance"):
    session = lambeth.Interpreter(seed=1)
    session.define("step", step)
    session.define("reset", reset)
    session.eval(STEPS)
    return session.infer("q", algorithm=algorithm, samples=1000, workers=1)


def simulator():
    moves = []
    return lambda x: moves.append(x) or sum(moves[-5:]), lambda: moves.clear()


def test_state_that_outlives_a_run_is_refused():
    with pytest.raises(lambeth.LambethError, match="keeps state"):
        infer(simulator()[0])


def test_state_that_each_run_resets_is_refused_only_where_runs_take_turns():
    assert infer(*simulator()).mean() == pytest.approx(1 / 3, abs=0.12)
    with pytest.raises(lambeth.LambethError, match="keeps state"):
        infer(*simulator(), algorithm="lmh")


@pytest.mark.parametrize("is_seeded", [True, False])
def test_a_counter_a_cache_and_a_generator_are_harmless(is_seeded):
    calls, cache, generator = [], {}, np.random.default_rng(1)

    def step(x):
        calls.append(x)
        noise = (generator if is_seeded else np.random.default_rng()).normal()
        return cache.setdefault(x, x) + noise

    assert infer(step).mean() == pytest.approx(0, abs=0.25)
    assert len(calls) == 2000


def test_a_draw_under_lru_cache_is_refused_and_a_pure_result_is_not():
    generator = np.random.default_rng(1)
    effect, square = cache(lambda name: generator.normal()), cache(lambda x: x * x)
    with pytest.raises(lambeth.LambethError, match="keeps state"):
        infer(lambda x: x + effect("north"))
    assert infer(lambda x: x * square(1)).mean() == pytest.approx(0, abs=0.25)


def test_a_spare_normal_draw_is_not_state():
    generator = np.random.RandomState(3)
    noise = lambda x: x + generator.normal(size=1 + (x > 0))[0]  # noqa: E731
    assert infer(noise).mean() == pytest.approx(0, abs=0.25)


class Tank:
    def __init__(self, size=1):
        self.lock, self.cells, self.level = threading.Lock(), np.zeros(size), 0.0

    def fill(self, x):
        with self.lock:
            self.level = 0.5 * self.level + x
        return self.level


def test_state_beside_a_lock_is_refused():
    with pytest.raises(lambeth.LambethError, match="keeps state"):
        infer(Tank().fill)


@pytest.mark.parametrize("size", [1, 1_000_000])
def test_an_object_from_outside_that_holds_a_lock_or_is_large_may_not_change(size):
    session = lambeth.Interpreter(seed=1)
    session.define("tank", Tank(size))
    with pytest.raises(lambeth.LambethError, match="made outside the query"):
        session.eval("(posterior (query [] (.fill tank (sample (normal 0 1)))) :algorithm :smc)")


def test_state_that_cannot_be_copied_is_reported():
    ticks = (each / 1000 for each in count())
    with pytest.warns(lambeth.LambethWarning, match="uses a generator"):
        infer(lambda x: x + next(ticks))


def test_a_stream_and_a_later_algorithm_are_checked():
    session = lambeth.Interpreter(seed=1)
    for name, function in zip(("step", "reset"), simulator(), strict=True):
        session.define(name, function)
    session.eval(STEPS)
    session.infer("q", algorithm="importance", samples=1000, workers=1)
    with pytest.raises(lambeth.LambethError, match="keeps state"):
        next(session.stream("q", algorithm="lmh"))
