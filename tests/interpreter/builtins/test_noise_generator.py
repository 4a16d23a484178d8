"""The generator that `(rng)` gives in a query, against NumPy's own and SciPy's quantiles."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
from scipy import stats

from lambeth.interpreter.runtime.noise_generator import generator_of
from lambeth.stdlib.noise.quantiles import METHODS
from lambeth.stdlib.noise.streams import MOST_DRAWS, Noise

PARAMETERS = {
    **dict.fromkeys(
        ("random", "standard_normal", "standard_exponential", "standard_cauchy"), ((),)
    ),
    **dict.fromkeys(("normal", "laplace", "logistic", "gumbel", "lognormal"), ((1, 0.5),)),
    **dict.fromkeys(("exponential", "rayleigh", "chisquare", "standard_t"), ((3,),)),
    **dict.fromkeys(
        ("standard_gamma", "weibull", "pareto"),
        (
            (0.4,),
            (7,),
        ),
    ),
    **dict.fromkeys(
        ("gamma", "beta", "uniform"),
        (
            (0.3, 2),
            (40, 50.5),
        ),
    ),
    "poisson": [(0.01,), (3,), (40.5,), (9e5,)],
    "binomial": [(1, 0.3), (10, 0.95), (50_000, 1e-5), (50_000, 0.2), (9, 1.0), (9 * 10**8, 0.9)],
    "geometric": [(0.3,), (1e-5,)],
    "integers": [(-3, 4), (0, 100_000)],
}
NORMALS = np.linspace(-5.3, 5.6, 41)


@pytest.mark.parametrize("name", METHODS)
def test_each_method_is_numpys_distribution_by_its_quantiles(name):
    for parameters in PARAMETERS[name]:
        family, *arguments = METHODS[name].scipy(*parameters)
        law = getattr(stats, family)(*arguments)
        wanted = law.ppf(stats.norm.cdf(NORMALS))
        one, other = (getattr(generator_of(Noise(1, {name: NORMALS})), name) for _ in range(2))
        assert [one(*parameters) for _ in NORMALS] == pytest.approx(wanted, rel=1e-6, abs=1e-12)
        assert other(*parameters, size=41) == pytest.approx(wanted, rel=1e-6, abs=1e-12)
        numpys = getattr(np.random.default_rng(1), name)(*parameters, size=4000)
        for edge in wanted[16:25:4]:
            assert (numpys <= edge).mean() == pytest.approx(law.cdf(edge), abs=0.035)


def test_the_short_cut_for_one_count_agrees_with_the_search():
    rng = np.random.default_rng(1)
    z, means = rng.uniform(-5, 5, 20_000), 9 * 1000 ** rng.random(20_000) ** 2
    chances = rng.beta(0.5, 0.5, 20_000).clip(1e-4, 1 - 1e-4)
    trials = np.ceil(means / chances / (1 - chances))
    for name, columns in {"poisson": (z, means), "binomial": (z, trials, chances)}.items():
        quantile = METHODS[name].quantile
        assert [*map(quantile, *(each.tolist() for each in columns))] == [*quantile(*columns)]


CALLS = [
    "normal()",
    "normal(np.float64(1), scale=np.int64(2))",
    "normal([[0], [5]], [1, 2, 3])",
    "normal(np.array(1.0))",
    "normal(size=())",
    "normal(size=0)",
    "normal([0, 1], 1, [3, 2])",
    "uniform(high=np.array([1, 9], np.uint8))",
    "random(3, dtype=np.float32)",
    "random(out=np.zeros(2))",
    "poisson(0)",
    "poisson([0, 2, 90])",
    "binomial(0, 0.5)",
    "binomial([0, 5, 70], [0.5, 0, 0.3])",
    "binomial(np.int64(20), 0.3)",
    "geometric(1)",
    "integers(5)",
    "integers(1, 3, endpoint=True)",
    "integers([2, 7], size=(2, 2))",
    "integers(2**63)",
    "integers(2, size=3, dtype=bool)",
    "choice(4)",
    "choice([2.0, 5.0, 9.0], 2, p=[0.1, 0.2, 0.7])",
    "choice(5, 3, replace=False)",
    "choice(np.eye(3), 2, False)",
    "choice(4, 2, False, [0.1, 0.2, 0.3, 0.4])",
    "permutation(4)",
    "permutation(np.eye(3))",
    "negative_binomial(3, 0.4)",
    "negative_binomial([3, 0.5], 0.4)",
    "dirichlet([1, 2, 0.5])",
    "dirichlet([0.01, 0.02], 2)",
    "multinomial(9, [0.2, 0, 0.5, 0.3])",
    "multinomial(9, [0.5, 0.5, 0], 2)",
    "multivariate_normal([0, 3], [[1, 0.5], [0.5, 2]])",
    "vonmises(0, 2)",
    "spawn(2)[1].normal()",
]


@pytest.mark.parametrize("call", CALLS)
def test_a_call_gives_what_numpy_gives(call):
    draw, plain = eval(f"lambda rng: rng.{call}"), np.random.default_rng(1)
    ours = [draw(generator_of(Noise(seed, {}))) for seed in range(400)]
    numpys = [draw(plain) for _ in ours]
    assert type(ours[0]) is type(numpys[0])
    ours, numpys = np.array(ours), np.array(numpys)
    assert (ours.dtype, ours.shape) == (numpys.dtype, numpys.shape)
    for power in (1, 2):
        one, other = ours.astype(float) ** power, numpys.astype(float) ** power
        error = np.sqrt((one.var(0) + other.var(0)) / 400)
        assert np.all(abs(one.mean(0) - other.mean(0)) <= 4.5 * error)


@pytest.mark.parametrize(
    "call",
    [
        "normal(0, -1)",
        "normal([0, 1], 1, 3)",
        "normal(size=-1)",
        "normal(size=2.5)",
        "normal('a')",
        "normal(mean=1)",
        "poisson(np.nan)",
        "binomial(3, [0.5, 1.5])",
        "integers(0)",
        "choice(3, 4, replace=False)",
        "multinomial(3, [0.9, 0.9, 0.1])",
        "dirichlet([1, -1])",
    ],
)
def test_a_bad_call_raises_numpys_error(call):
    errors = []
    for rng in (generator_of(Noise(1, {})), np.random.default_rng(1)):
        with pytest.raises((TypeError, ValueError)) as caught:
            eval(f"rng.{call}", {"rng": rng, "np": np})
        errors.append(str(caught.value))
    assert errors[0] == errors[1]


@pytest.mark.parametrize(
    "call",
    ["choice(9)", "choice(2, p=[0.5, 0.5])", "permutation(9)", "multivariate_normal([0], [[1]])"],
)
def test_what_numpy_makes_from_other_methods_is_recorded(call):
    eval(f"rng.{call}", {"rng": generator_of(noise := Noise(1, {}))})
    assert noise.used


def test_it_serves_wherever_a_generator_does():
    rng = generator_of(noise := Noise(1, {}))
    assert isinstance(rng, np.random.Generator)
    assert np.random.default_rng(rng) is rng
    assert stats.gamma(2).rvs(3, random_state=rng).shape == (3,)
    assert noise.used == {"standard_gamma": 3}
    assert deepcopy(rng).normal() == rng.normal()
    assert pickle.loads(pickle.dumps(rng)).zipf(1.1) == rng.zipf(1.1)
    state, first = rng.bit_generator.state, rng.normal()
    rng.bit_generator.state = state
    assert rng.normal() == first


def test_draws_past_the_limit_follow_from_the_seed():
    def draws(noise):
        rng = generator_of(noise)
        normal = rng.normal
        return [*rng.random(5), *(normal() for _ in range(3 * MOST_DRAWS)), *rng.random(10**5)]

    first = draws(noise := Noise(1, {}))
    assert first == draws(Noise(1, {}))
    assert len(set(first)) == len(first)
    assert sum(noise.used.values()) == MOST_DRAWS
    generator_of(noise).normal(size=10**5)
    assert not noise.used
