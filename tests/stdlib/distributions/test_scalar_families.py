"""Each scalar density against SciPy, and each sampler against its own distribution."""

import ast
import inspect
import math
import pickle
import textwrap
from itertools import islice

import numpy as np
import pytest
from scipy import special, stats

from lambeth.stdlib import numeric
from lambeth.stdlib.distributions import Scalar, specialised  # noqa: F401
from lambeth.stdlib.errors import LambethError, Unsupported
from lambeth.stdlib.random import Source
from lambeth.stdlib.registry import NAMESPACES, operation_of
from lambeth.stdlib.values import Keyword, Vector, ratio

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:scipy")

INF = math.inf
FAMILIES = {
    name: each.value
    for name, each in NAMESPACES["anglican.runtime"].items()
    if isinstance(each.value, type) and issubclass(each.value, Scalar)
}
CASES = [
    ("normal", (1, 2), stats.norm(1, 2)),
    ("laplace", (-1, ratio(1, 2)), stats.laplace(-1, 0.5)),
    ("cauchy", (2, 3), stats.cauchy(2, 3)),
    ("student-t", (5,), stats.t(5)),
    ("student-t", (ratio(1, 2),), stats.t(0.5)),
    ("student-t-loc-scale", (3, 1, 2), stats.t(3, 1, 2)),
    ("uniform-continuous", (-1, 3), stats.uniform(-1, 4)),
    ("triangular", (0, 1, 4), stats.triang(0.25, 0, 4)),
    ("triangular", (0, 0, 4), stats.triang(0, 0, 4)),
    ("triangular", (0, 4, 4), stats.triang(1, 0, 4)),
    ("beta", (2, 5), stats.beta(2, 5)),
    ("beta", (1, 1), stats.beta(1, 1)),
    ("beta", (ratio(1, 2), 0.7), stats.beta(0.5, 0.7)),
    ("exponential", (3,), stats.expon(0, 1 / 3)),
    ("gamma", (3, 2), stats.gamma(3, 0, 0.5)),
    ("gamma", (1, 2), stats.gamma(1, 0, 0.5)),
    ("gamma", (0.1, ratio(1, 4)), stats.gamma(0.1, 0, 4)),
    ("chi-squared", (3,), stats.chi2(3)),
    ("inverse-gamma", (3, 2), stats.invgamma(3, 0, 2)),
    ("log-normal", (1, 0.5), stats.lognorm(0.5, 0, math.e)),
    *[("weibull", (k, 2), stats.weibull_min(k, 0, 2)) for k in (0.5, 1, 3.5)],
    ("half-normal", (2,), stats.halfnorm(0, 2)),
    ("half-cauchy", (2,), stats.halfcauchy(0, 2)),
    *[("bernoulli", (p,), stats.bernoulli(p)) for p in (0, 0.3, 1)],
    ("bernoulli-logit", (-1,), stats.bernoulli(special.expit(-1))),
    *[
        ("binomial", (n, p), stats.binom(n, p))
        for n, p in [(0, 0.5), (4, 0), (4, 1), (10, 0.3), (20, 0.5), (99, 0.95), (10**7, 0.7)]
    ],
    *[("poisson", (rate,), stats.poisson(rate)) for rate in (0, 0.5, 9.9, 10, 47, 250000)],
    *[("geometric", (p,), stats.geom(p, -1)) for p in (0.01, 0.4, 1)],
    ("negative-binomial", (2.5, 0.2), stats.nbinom(2.5, 0.2)),
    ("negative-binomial", (3, 1), stats.nbinom(3, 1)),
    ("logistic", (1, 2), stats.logistic(1, 2)),
    ("gumbel", (1, 2), stats.gumbel_r(1, 2)),
    ("pareto", (2, 3), stats.pareto(3, 0, 2)),
    *[("skew-normal", (1, 2, a), stats.skewnorm(a, 1, 2)) for a in (-1.5, 0, 2)],
    ("beta-binomial", (12, 0.7, 3), stats.betabinom(12, 0.7, 3)),
    ("negative-binomial-mean", (10, 2.5), stats.nbinom(2.5, 0.2)),
    ("binomial-logit", (10, -1), stats.binom(10, special.expit(-1))),
    ("poisson-log", (1,), stats.poisson(math.e)),
    *[("von-mises", (0, k), stats.vonmises_line(k)) for k in (0.3, 4)],
    ("uniform-discrete", (-2, 4), stats.randint(-2, 4)),
]
each_case = pytest.mark.parametrize(
    ("dist", "oracle"),
    [pytest.param(FAMILIES[n](*ps), oracle, id=f"{n}{ps}") for n, ps, oracle in CASES],
)


def test_every_family_has_a_case():
    public = {name for name in FAMILIES if not name.startswith("%")}
    assert {name for name, _, _ in CASES} | {"flip", "flat", "half-flat"} == public


@each_case
def test_density_and_tails_match_scipy(dist, oracle):
    inside = oracle.ppf([0.001, 0.2, 0.5, 0.9, 0.999]).tolist()
    for x in [-3, -1, 0, 0.25, 1, 2.0, 2.5, 3, 4, *inside]:
        expected = oracle.logpmf(x) if dist.discrete else oracle.logpdf(x)
        assert type(dist.log_density(x)) is float
        assert dist.log_density(x) == pytest.approx(expected, rel=1e-7, abs=1e-12)
        assert dist.cdf(x) == pytest.approx(oracle.cdf(x), rel=1e-7)
        assert dist.survival(x) == pytest.approx(oracle.sf(x), rel=1e-7)
        assert math.exp(dist.log_tail(x, True)) == pytest.approx(oracle.sf(x), rel=1e-7)
        assert math.exp(dist.log_tail(x, False)) == pytest.approx(oracle.cdf(x), rel=1e-7)
    assert dist.log_density(INF) == dist.log_density(-INF) == -INF
    assert (dist.cdf(-INF), dist.cdf(INF)) == (0, 1)
    if dist.name != "von-mises" and math.isfinite(oracle.var()):
        assert dist.moments() == pytest.approx((oracle.mean(), oracle.var()))


@each_case
def test_sampler_follows_its_distribution(dist, oracle):
    source = Source(1)
    draws = [dist.sample(source) for _ in range(20_000)]
    assert set(map(type, draws)) == {dist.kind}
    assert all(math.isfinite(dist.score(x)) for x in draws[:1000])
    levels = oracle.cdf(draws)
    if dist.discrete:
        levels -= oracle.pmf(draws) * source.generator.random(len(draws))
        assert len(set(islice(dist.support(), 5000))) == len(list(islice(dist.support(), 5000)))
    assert stats.kstest(levels, "uniform").pvalue > 1e-4


@each_case
def test_bad_parameters_are_refused(dist, oracle):
    assert pickle.loads(pickle.dumps(dist)) == dist
    for at in range(len(dist.parameters)):
        for bad in math.nan, None, "1", Vector((1,)), np.ones(2):
            with pytest.raises(LambethError, match="is not a distribution: it needs"):
                type(dist)(*dist.parameters[:at], bad, *dist.parameters[at + 1 :])


@pytest.mark.parametrize(
    "call",
    [
        ("normal", 0, 0), ("flip", 2), ("poisson", -1), ("binomial", 2.5, 0.5), ("geometric", 0),
        ("uniform-continuous", 1, 1), ("uniform-discrete", 3, 3), ("triangular", 0, 2, 1),
    ],
)  # fmt: skip
def test_parameters_out_of_range_are_refused(call):
    with pytest.raises(LambethError, match=call[0]):
        FAMILIES[call[0]](*call[1:])


def test_booleans_and_integers_are_not_confused():
    flip = FAMILIES["flip"]
    assert flip(0.25).log_density(True) == math.log(0.25)
    assert flip(0.5).log_density(1) == flip(0.5).log_density(None) == -INF
    assert (flip(0).support(), flip(0.5).support()) == ((False,), (False, True))
    for name, parameters, _ in CASES:
        dist = FAMILIES[name](*parameters)
        if dist.discrete:
            assert dist.log_density(True) == dist.log_density(False) == -INF


def test_an_endless_support_starts_at_the_mode_and_misses_nothing():
    assert list(islice(FAMILIES["poisson"](2.5).support(), 7)) == [2, 1, 3, 0, 4, 5, 6]


@pytest.mark.parametrize(
    ("dist", "point"),
    [
        (FAMILIES["gamma"](0.002, 1), 1e-100),
        (FAMILIES["beta"](0.002, 0.003), 1e-100),
        (FAMILIES["inverse-gamma"](0.001, 0.001), 1e100),
    ],
)
def test_tiny_shapes_give_usable_draws(dist, point):
    source = Source(2)
    draws = [dist.sample(source) for _ in range(10_000)]
    assert all(math.isfinite(dist.score(x)) for x in draws)
    assert np.mean(np.array(draws) < point) == pytest.approx(dist.cdf(point), abs=0.02)


def test_an_underflowed_draw_weighs_shapes_by_the_mass_that_it_stands_for():
    first, second = FAMILIES["gamma"](0.002, 1), FAMILIES["gamma"](0.004, 1)
    odds = first.score(numeric.TINY) - second.score(numeric.TINY)
    assert odds == pytest.approx(math.log(first.cdf(numeric.TINY) / second.cdf(numeric.TINY)))


def test_improper_families_score_but_do_not_sample():
    flat, half = FAMILIES["flat"](), FAMILIES["half-flat"]()
    assert (flat.log_density(-5), half.log_density(5), half.log_density(-5)) == (0, 0, -INF)
    with pytest.raises(Unsupported, match="improper"):
        flat.sample(Source(1))


def test_parameters_are_fields():
    assert FAMILIES["poisson"](3).lookup(Keyword("lambda")) == 3
    assert repr(FAMILIES["normal"](0, 1)) == "(anglican.runtime/normal 0 1)"


EXPRESSIONS = (
    ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Name, ast.Constant,
    ast.Add, ast.Sub, ast.Mult, ast.Div, ast.USub, ast.Not, ast.boolop, ast.expr_context,
    ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq, ast.Is, ast.IsNot,
    ast.Assign, ast.If, ast.Return,
)  # fmt: skip


def check_subset(function, *, draws):
    body = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0].body
    body = body[1:] if function.__doc__ else body
    if not draws:
        order = [type(statement) for statement in body]
        assert order == sorted(order, key=[ast.Assign, ast.If, ast.Return].index)
        for branch in body:
            if isinstance(branch, ast.If):
                assert [type(each) for each in branch.body + branch.orelse] == [ast.Return]
    for node in (node for statement in body for node in ast.walk(statement)):
        if draws and isinstance(node, ast.Attribute):
            assert ast.unparse(node) in ("source.uniform", "source.normal")
            continue
        assert isinstance(node, EXPRESSIONS) or (draws and isinstance(node, ast.While))
        if isinstance(node, ast.Name) and node.id not in function.__code__.co_varnames:
            if node.id == "abs" or (draws and node.id == "int"):
                continue
            named = function.__globals__[node.id]
            if (known := operation_of(named)) and known.loops:
                continue
            if type(named) is not float and named is not vars(numeric).get(node.id):
                check_subset(named, draws=draws)
    return body


@pytest.mark.parametrize("family", FAMILIES.values())
def test_families_keep_to_the_translatable_subset(family):
    assert len(check_subset(family.valid, draws=False)) == 1
    check_subset(family.density, draws=False)
    if family.proper:
        check_subset(family.draw, draws=True)


@pytest.mark.parametrize(
    ("name", "parameters", "mean", "sd"),
    [
        ("beta", (5e-324, 1.5e-323), 0.25, 0.44),
        ("beta-binomial", (8, 5e-324, 1.5e-323), 2, 3.5),
        ("von-mises", (1, 1e308), 1, 1e-9),
    ],
)
def test_a_draw_ends_at_the_limits_of_floats(name, parameters, mean, sd):
    dist, source = FAMILIES[name](*parameters), Source(1)
    draws = [dist.sample(source) for _ in range(2000)]
    assert np.mean(draws) == pytest.approx(mean, abs=4.5 * sd / math.sqrt(2000))
