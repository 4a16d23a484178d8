"""Densities, tails and gradients against mpmath, over 30 orders of magnitude, on both engines."""

from functools import cache, partial

import numpy as np
import pytest
from helpers import printed
from precise import LAWS, count, deviate, gamma, lgamma, log, log_tails, mp, points, size, slope

import lambeth
from lambeth.stdlib.distributions import specialised  # noqa: F401
from lambeth.stdlib.distributions.base import SCALARS

FAMILIES = {family.name: family for family in SCALARS if not family.name.startswith("%")}
BY_FRACTIONS = {
    "student-t", "student-t-loc-scale", "beta", "gamma", "chi-squared", "inverse-gamma",
    "binomial", "poisson", "negative-binomial", "negative-binomial-mean", "binomial-logit",
    "poisson-log",
}  # fmt: skip
"""Those whose tails are incomplete beta and gamma functions."""
BY_SUMS = {"skew-normal", "von-mises", "beta-binomial"}
"""Those whose tails are integrals or sums, which are slow in mpmath."""
SHAPES = ("nu", "shape", "alpha", "beta", "n")
TRIALS = ("binomial", "binomial-logit", "beta-binomial")


def close(expected):
    """A shape of 1e15 turns one rounding of the value into an error of about 1e-8."""
    return pytest.approx(float(expected), rel=1e-8, abs=3e-8)


def close_tail(expected):
    """A log near 0 is precise too, since it gives the other tail."""
    return pytest.approx(float(expected), rel=1e-6 if expected > -1 else 3e-8, abs=1e-300)


def staged(form, free, **data):
    """A form of the numbers p0, p1, ... as machine code that gives its value and gradient."""
    lisp = lambeth.Interpreter(seed=1)
    for name, value in data.items():
        lisp.define(name, value)
    choices = " ".join(f"p{place} (sample (flat))" for place in range(free))
    lisp.eval(f"(defquery model [] (let [{choices}] (factor {form})))")
    return lisp.log_density("model")


def staged_law(function, name):
    free = 1 + len(FAMILIES[name].fields)
    return staged(f"({function} ({name} {' '.join(f'p{k}' for k in range(1, free))}) p0)", free)


def check_slopes(name, exact, point, gradient):
    """In units of each number's own size, or a probability's distance from an end."""
    whole = 3 if name == "uniform-discrete" else FAMILIES[name].discrete + (name in TRIALS)
    for place in range(whole, len(point)):
        unit = min(abs(point[place]), abs(1 - point[place]))
        expected = float(slope(exact, point, place) * unit)
        rounding = 1e-8 + 1e-14 * abs(float(exact(*map(mp.mpf, point))))
        if name in BY_FRACTIONS and "student" not in name:
            rounding += 1e-15 * min(max(map(abs, point)), 1e15)
        assert gradient[place] * unit == pytest.approx(expected, rel=1e-6, abs=rounding), point


def test_every_family_is_covered():
    assert FAMILIES.keys() - LAWS.keys() == {"flip", "flat", "half-flat"}


@pytest.mark.parametrize("name", LAWS)
def test_densities_and_their_gradients(name):
    graph, exact = staged_law("observe*", name), LAWS[name].density
    for point in points(name, 60):
        expected = close(exact(*map(mp.mpf, point)))
        assert FAMILIES[name](*point[1:]).log_density(point[0]) == expected, point
        value, gradient = graph(point)
        assert value == expected, point
        check_slopes(name, exact, point, gradient)


@pytest.mark.parametrize("name", LAWS)
def test_tails_on_traces(name):
    for x, *parameters in points(name, 12 if name in BY_SUMS else 40):
        law = FAMILIES[name](*parameters)
        for upper, expected in enumerate(log_tails(name, x, *parameters)):
            assert law.log_tail(x, upper) == close_tail(expected), (x, parameters)
            tail = law.survival(x) if upper else law.cdf(x)
            assert tail == pytest.approx(float(mp.exp(expected)), rel=1e-6, abs=1e-300)


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("name", sorted(LAWS.keys() - BY_FRACTIONS - BY_SUMS))
def test_tails_and_their_gradients_on_the_graph(name, upper):
    graph = staged_law("log-survival" if upper else "log-cdf", name)

    def exact(*point):
        return log_tails(name, *point)[upper]

    for point in points(name, 40):
        value, gradient = graph(point)
        assert value == close_tail(exact(*point)), point
        check_slopes(name, exact, point, gradient)


@pytest.mark.parametrize("name", sorted(BY_FRACTIONS | BY_SUMS))
def test_tails_that_need_loops_on_the_graph(name):
    """The tails of a tiny shape are precise only to about 1e-15 in all, and are left out. Slopes
    along a shape come from differences, and are checked where it is moderate."""
    graphs = [staged_law(each, name) for each in ("log-cdf", "log-survival")]
    places = [at for at, field in enumerate(FAMILIES[name].fields, 1) if field in SHAPES]

    def shapes(point):
        return [point[at] for at in places]

    tails = cache(partial(log_tails, name))
    usable = [point for point in points(name, 100) if min(abs(x) or 1 for x in point[1:]) > 1e-6]
    for at, point in enumerate(usable[: 8 if name in BY_SUMS else 25]):
        for upper, graph in enumerate(graphs):
            value, gradient = graph(point)
            assert value == close_tail(tails(*point)[upper]), point
            if at < 12 - 8 * (name in BY_SUMS) and all(1e-2 < abs(x) < 1e7 for x in shapes(point)):
                check_slopes(name, lambda *x, side=upper: tails(*x)[side], point, gradient)


def test_small_and_large_shapes_side_by_side_in_a_loop():
    shapes = 10.0 ** np.linspace(-15, 15, 61)[np.random.default_rng(1).permutation(61)]
    xs = 1 + 1 / np.sqrt(shapes)
    form = "(reduce + (map (fn [a x] (observe* (gamma (* p0 a) (* p0 a)) x)) shapes xs))"
    value, gradient = staged(form, 1, shapes=shapes, xs=xs)([2.0])

    def exact(factor):
        return sum(
            gamma(mp.mpf(x), factor * a, factor * a) for a, x in zip(shapes, xs, strict=True)
        )

    assert value == close(exact(mp.mpf(2)))
    assert gradient[0] == pytest.approx(float(slope(exact, [2.0], 0)), abs=0.5)


def dirichlet(a):
    alpha, xs = (a, a, 2 * a), (0.25, 0.25, 0.5)
    return lgamma(4 * a) + sum((k - 1) * log(x) - lgamma(k) for k, x in zip(alpha, xs, strict=True))


def wishart(n):
    """At n times [[1, 0.5], [0.5, 1.25]], which is its mean and has the determinant n²."""
    scale = n * log(2) + log(mp.pi) / 2 + lgamma(n / 2) + lgamma((n - 1) / 2)
    return (n - 3) * log(n) - n - scale


def lkj(eta):
    """At the identity, in three dimensions."""
    return 2 * lgamma(eta + 1) - lgamma(eta + 0.5) - lgamma(eta) - 1.5 * log(mp.pi)


JOINT = {
    "(observe* (dirichlet [p0 p0 (* 2 p0)]) [0.25 0.25 0.5])": (dirichlet, size),
    "(observe* (multinomial (* 4 p0) [1 1 2]) [p0 p0 (* 2 p0)])": (
        lambda k: lgamma(4 * k + 1) - 2 * lgamma(k + 1) - lgamma(2 * k + 1) - 6 * k * log(2),
        count,
    ),
    "(observe* (wishart p0 [[1 0.5] [0.5 1.25]]) [[p0 (* 0.5 p0)] [(* 0.5 p0) (* 1.25 p0)]])": (
        wishart,
        lambda random: 1 + count(random),
    ),
    "(observe* (lkj 3 p0) [[1 0 0] [0 1 0] [0 0 1]])": (lkj, size),
}


@pytest.mark.parametrize("form", JOINT)
def test_densities_of_vectors_and_matrices(form):
    (exact, draw), random = JOINT[form], np.random.default_rng(1)
    graph, trace = staged(form, 1), lambeth.Interpreter().eval(f"(fn [p0] {form})")
    for p0 in (draw(random) for _ in range(30)):
        expected = close(exact(mp.mpf(p0)))
        assert (trace(p0), graph([p0])[0]) == (expected, expected), p0


def test_a_multivariate_t_at_any_nu():
    trace = lambeth.Interpreter().eval(
        "(fn [nu x] (observe* (multivariate-t nu [0 0] [[1 0] [0 1]]) [x 0]))"
    )
    random = np.random.default_rng(1)
    for nu, x in ((size(random), deviate(random)) for _ in range(40)):
        assert trace(nu, x) == close(-log(2 * mp.pi) - (nu / 2 + 1) * mp.log1p(mp.mpf(x) ** 2 / nu))


def far_gamma(x):
    return log_tails("gamma", x, 3, 1)[1]


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("(log-survival (truncated (gamma 3 1) 2000 nil) 3000)", far_gamma(3000) - far_gamma(2000)),
        ("(observe* (truncated (gamma 3 1) 2000 nil) 2001)", gamma(2001, 3, 1) - far_gamma(2000)),
        ("(observe* (truncated (normal 0 1e15) -1 1) 0.5)", -log(2)),
        ("(log-cdf (affine (gamma 3 1) 0 -1) -2000)", far_gamma(2000)),
        (
            "(log-survival (mixture [1 3] [(gamma 3 1) (normal 0 1)]) 2000)",
            far_gamma(2000) - log(4),
        ),
        ("(log-cdf (mixture [1 3] [(gamma 3 1) (normal 0 1)]) 200)", -mp.exp(far_gamma(200)) / 4),
        ("(log-cdf (discrete [1 1e-30]) 0)", -1e-30),
    ],
)
def test_tails_of_compound_distributions(form, expected):
    assert float(printed(form)) == close_tail(expected)


def test_a_sliver_of_a_wide_distribution():
    law = "(truncated (normal 0 1e15) -1 1)"
    assert staged("(observe* (truncated (normal 0 p0) -1 1) 0.5)", 1)([1e15])[0] == close(-log(2))
    draws = lambeth.Interpreter(seed=1).eval(f"(vec (repeatedly 50 #(sample* {law})))")
    assert len(set(draws)) == 50


def test_draws_from_a_far_tail():
    form = "(let [d (truncated (poisson 2) 400 nil)] (vec (repeatedly 20 #(sample* d))))"
    assert set(lambeth.Interpreter(seed=1).eval(form)) <= {400, 401}


def ordinal(cdf):
    def log_mass(k, eta, low, high):
        ends = [-mp.inf, low - eta, high - eta, mp.inf][k : k + 2]
        start, end = ends if sum(ends) < 0 else (-ends[1], -ends[0])
        return log(cdf(end) - cdf(start))

    return log_mass


INDEXED = {
    "(ordered-logistic p0 [p1 p2])": ordinal(lambda x: 1 / (1 + mp.exp(-x))),
    "(ordered-probit p0 [p1 p2])": ordinal(mp.ncdf),
    "(categorical-logit [p0 p1 p2])": lambda k, *xs: xs[k] - log(sum(map(mp.exp, xs))),
}


@pytest.mark.parametrize("k", range(3))
@pytest.mark.parametrize("law", INDEXED)
def test_distributions_of_an_index(law, k):
    form, exact = f"(observe* {law} {k})", partial(INDEXED[law], k)
    graph, trace = staged(form, 3), lambeth.Interpreter().eval(f"(fn [p0 p1 p2] {form})")
    random = np.random.default_rng(1)
    for _ in range(20):
        eta, low = random.normal() * random.choice([1, 30, 1000]), random.normal()
        point = eta, low, low + 10 ** random.uniform(-12, 2)
        expected, (value, gradient) = close(exact(*map(mp.mpf, point))), graph(point)
        assert (trace(*point), value) == (expected, expected), point
        slopes = [float(slope(exact, point, place)) for place in range(3)]
        assert gradient == pytest.approx(slopes, rel=1e-5, abs=1e-7), point
