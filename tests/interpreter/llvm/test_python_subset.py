"""The subset of Python means the same compiled as interpreted, and vectors agree with scalars."""

import math
import pickle
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from lambeth.interpreter.llvm import FLOATS, INTS, LLVMModule, NativeSource, call, jit, machine_code
from lambeth.stdlib import numeric
from lambeth.stdlib.distributions import Scalar
from lambeth.stdlib.numeric import INF, NAN, exp, log


class Pair(NamedTuple):
    numbers: np.ndarray
    scale: float


def halves(x):
    return x // 2, x % 2


@jit
def collatz(n):
    steps = 0
    while True:
        if n == 1:
            break
        half, odd = halves(n)
        n = 3 * n + 1 if odd else half
        steps += 1
    return steps


@jit
def widening(pair, limit):
    total = 0
    for x in pair.numbers:
        if not 0 < x <= limit or x == 2:
            continue
        total += log(x) * pair.scale + x**2
    for index in range(len(pair.numbers) - 1, -1, -2):
        total -= max(pair.numbers[index], 0, index) + exp(-index)
    for weight in (1, 2.5):
        total *= weight
    return total + pair.numbers[-1]


@jit
def divisions(a, b):
    return (a // b) * 1000 + a % b


@jit
def shuffle_views(xs, ys):
    xs[1:] = xs[: len(xs) - 1]
    xs, ys = ys, xs
    xs[2:4] = 7
    xs[0] += ys[1]


@jit
def fibonacci(n: "int") -> "int":
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@jit
def fill(source, uniforms, normals):
    for index in range(len(uniforms)):
        uniforms[index] = source.uniform()
    for index in range(len(normals)):
        normals[index] = source.normal()


def test_control_flow():
    assert collatz(27) == collatz.python(27) == 111
    assert fibonacci(20) == 6765
    pair = Pair(np.array([0.5, 2.0, -1.0, 3.0, 9.0]), 1.5)
    assert widening(pair, 4) == pytest.approx(widening.python(pair, 4), rel=1e-14)


@pytest.mark.parametrize("kind", [int, float])
def test_division_rounds_down(kind):
    for a in map(kind, (-7, -6, 0, 5, 7)):
        for b in map(kind, (-3, -1, 1, 2)):
            assert divisions(a, b) == divisions.python(a, b)


def test_integer_division_never_traps():
    assert divisions(1, 0) == 0
    assert divisions(-(2**63), -1) == 0


def test_views():
    compiled = np.arange(5.0), np.ones(5)
    interpreted = np.arange(5.0), np.ones(5)
    shuffle_views(*compiled)
    shuffle_views.python(*interpreted)
    assert np.array_equal(compiled, interpreted)


def test_code_outside_the_subset_is_refused_with_its_line():
    def listing(n):
        return [n]

    with pytest.raises(TypeError, match="outside the native subset") as caught:
        jit(listing)(1)
    assert "test_python_subset.py" in caught.value.__notes__[0]


def test_arrays_of_the_wrong_type_are_refused():
    routine = shuffle_views.routine(FLOATS, FLOATS)
    with pytest.raises(TypeError):
        routine(np.arange(5), np.ones(5))
    with pytest.raises(TypeError):
        routine(np.ones(10)[::2], np.ones(5))


def test_a_driver_calls_generated_code():
    module = LLVMModule()
    code = module.function("pick", (FLOATS, INTS), float)
    xs, indices = code.parameters
    code.returns(xs[indices.load(0, 4)].sum())
    pick = module.compile()["pick"]

    @jit
    def twice(function, xs, indices):
        return 2 * function(xs, indices)

    arguments = pick, np.arange(10.0), np.array([9, 0, 3, 3])
    assert twice(*arguments) == twice.python(*arguments) == 30


def test_the_generator_is_sfc64_and_resumes_from_a_pickle():
    source, uniforms = NativeSource(5), np.empty(100)
    fill(source, uniforms, np.empty(0))
    assert uniforms == pytest.approx((np.random.SFC64(5).random_raw(100) / 2**64 + 0.5) % 1)
    twin = pickle.loads(pickle.dumps(source))
    assert [twin.normal(), twin.uniform()] == [source.normal(), source.uniform()]


def test_normal_draws_are_normal_into_the_tails():
    normals = np.empty(4_000_000)
    fill(NativeSource(1), np.empty(0), normals)
    edges = np.concatenate([[-INF], np.linspace(-4.25, 4.25, 69), [INF]])
    expected = np.diff(stats.norm.cdf(edges)) * len(normals)
    assert stats.chisquare(np.histogram(normals, edges)[0], expected).pvalue > 0.001


NAMES = ["exp", "expm1", "log", "log1p", "tanh", "lgamma", "sqrt", "floor", "sin", "erfc"]
EDGES = [0.0, -0.0, 1.0, -1.0, 2.0, INF, -INF, NAN, 5e-324, 1e-310, 1e308, 709.7, 709.8, -745.0]


@pytest.mark.parametrize("width", [1, 2, 4, 8])
def test_numeric_functions_at_every_width(width, monkeypatch):
    if width == 2:  # As on a machine with nothing beyond its architecture's baseline.
        plain = machine_code.host()._replace(cpu="generic", features="")
        monkeypatch.setattr(machine_code, "host", lambda: plain)
    module = LLVMModule()
    for name in NAMES:
        code = module.function(f"vector {name}", (FLOATS, FLOATS))
        xs, ys = code.parameters
        with code.loop(0, xs.length, width) as start:
            mask = code.lanes(width) + start < xs.length
            ys.store(start, call(code, getattr(numeric, name), xs.load(start, width, mask)), mask)
    routines = module.compile()
    random = np.random.default_rng(0)
    sizes = np.exp(random.uniform(-700, 700, 500))
    xs = np.concatenate(
        [EDGES, sizes, -sizes, random.normal(0, 3, 999), random.normal(0, 300, 500)]
    )
    for name in NAMES:
        ys = np.full(len(xs) + 8, math.pi)
        routines[f"vector {name}"](xs, ys)
        expected = [getattr(numeric, name)(x) for x in xs.tolist()] + [math.pi] * 8
        absolute = 2e-14 if name == "lgamma" else 1e-322
        np.testing.assert_allclose(ys, expected, rtol=2e-15, atol=absolute, err_msg=name)


def families(family=Scalar):
    for each in family.__subclasses__():
        yield from families(each)
        if each.proper and each.__module__.startswith("lambeth."):
            yield each


@pytest.mark.parametrize("family", list(families()), ids=lambda family: family.name)
def test_every_scalar_family_compiles_to_the_same_draws_and_densities(family):
    choices = product([0.3, 2, 40, 0.002], repeat=family.valid.__code__.co_argcount)
    valid = [parameters for parameters in choices if family.valid(*parameters)]
    assert valid
    draw, density = jit(family.draw), jit(family.density)
    compiled, interpreted = NativeSource(3), NativeSource(3)
    for parameters in valid * 5:
        x = draw(compiled, *parameters)
        assert type(x) is family.kind
        assert x == pytest.approx(family.draw(interpreted, *parameters))
        assert density(x, *parameters) == pytest.approx(family.density(x, *parameters), nan_ok=True)


@jit
def scatter(counts, source):
    for _ in range(1000):
        counts[source.below(len(counts))] += 1.0


def test_an_index_that_is_added_at_is_worked_out_once():
    scatter(counts := np.zeros(10), NativeSource(1))
    assert counts.sum() == 1000
