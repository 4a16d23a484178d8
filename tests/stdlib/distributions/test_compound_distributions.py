"""Distributions that are not scalar families, and the random processes."""

import math
import pickle
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from scipy import integrate, stats

from lambeth.stdlib.distributions.categorical import Categorical, Dirac, Discrete
from lambeth.stdlib.distributions.continuous import Normal, UniformContinuous
from lambeth.stdlib.distributions.counts_and_permutations import Multinomial, Permutation
from lambeth.stdlib.distributions.integers import Binomial, Poisson
from lambeth.stdlib.distributions.mixture import Mixture
from lambeth.stdlib.distributions.multivariate import (
    Correlation,
    Dirichlet,
    MultivariateNormal,
    MultivariateT,
    Wishart,
    transform_sample,
)
from lambeth.stdlib.distributions.positive import Exponential, Gamma
from lambeth.stdlib.distributions.primitives import get_tag, log_density, tag
from lambeth.stdlib.distributions.transformed import Affine, Truncated
from lambeth.stdlib.errors import LambethError
from lambeth.stdlib.random import Source
from lambeth.stdlib.random_processes import (
    DirichletDiscrete,
    DirichletProcess,
    GaussianProcess,
    NormalInverseWishart,
    Restaurant,
    absorb,
    produce,
)
from lambeth.stdlib.values import Keyword, Vector, as_key, map_of
from lambeth.stdlib.weights import Weight

INF = math.inf
MEAN, COV = [1, -2], [[2, 0.6], [0.6, 1]]


def vec(items):
    return Vector(tuple(vec(each) if isinstance(each, list) else each for each in items))


def draws_of(dist, count=4000):
    source = Source(3)
    return [dist.sample(source) for _ in range(count)]


def seated(*labels):
    process = Restaurant(1.5)
    for label in labels:
        process = absorb(process, label)
    return process


@pytest.mark.parametrize(
    "dist",
    [
        Discrete(vec([1, 0, 2.5, 3])),
        Discrete(np.array([5e-324, 0])),
        Categorical(vec([[True, 1], [1, 2], [1.0, 3], [None, 1], [1, 2], [[1], 1], ["x", 0]])),
        Dirac(2.5),
        Multinomial(3, vec([0, 1, 0, 2, 3])),
        Permutation(vec([1, 1, True, "a"])),
        Mixture(vec([1, 2, 1, 0]), vec([Poisson(2), Binomial(3, 0.5), Dirac(2.0), Dirac(-1)])),
        Truncated(Poisson(3), 1.5, 4),
        Truncated(Poisson(3), 40, None),
        Truncated(Poisson(30), None, 3),
        Truncated(Discrete(vec([1000, 1, 2, 1000])), 1, 2),
        Truncated(Affine(Binomial(20, 0.5), 0.5, -0.1), 0.25, None),
        Affine(Poisson(2), 0.1, 0.3),
        Affine(Categorical(vec([[0.1, 1], [0.7, 2]])), 0.3, -0.7),
        produce(seated(0, 0, 2, "a", 1.0)),
        produce(seated(*range(50), 3, 3, True)),
        produce(absorb(DirichletProcess(2, Binomial(2, 0.5)), 1)),
        produce(absorb(DirichletDiscrete(vec([1, 0.5])), 1)),
    ],
    ids=repr,
)
def test_support_score_and_sampler_agree(dist):
    values = list(islice(dist.support(), 100))
    masses = {as_key(value): math.exp(dist.score(value)) for value in values}
    assert len(masses) == len(values)
    assert min(masses.values()) > 0
    assert sum(masses.values()) == pytest.approx(1)
    counts = Counter(map(as_key, draws_of(dist, 2000)))
    assert counts.keys() <= masses.keys()
    for key, mass in masses.items():
        assert stats.binomtest(counts[key], 2000, min(mass, 1)).pvalue > 1e-5
    copy = pickle.loads(pickle.dumps(dist))
    assert (copy, copy.family, copy.score(values[0])) == (dist, dist.family, dist.score(values[0]))


def test_discrete_takes_whole_floats_but_not_booleans():
    dist = Discrete(vec([1, 3]))
    assert dist.log_density(1) == dist.log_density(1.0) == pytest.approx(math.log(0.75))
    assert {dist.log_density(x) for x in (True, 0.5, -1, 2, None, INF)} == {-INF}
    assert (dist.cdf(0.5), *dist.moments()) == pytest.approx((0.25, 0.75, 0.1875))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Discrete(vec([])),
        lambda: Discrete(vec([0, 0])),
        lambda: Discrete(vec([2, -1])),
        lambda: Discrete(vec([1, math.nan])),
        lambda: Discrete(vec(["a"])),
        lambda: Discrete(3),
        lambda: Categorical(vec([1, 2])),
        lambda: Categorical(vec([[1, 2], [1, -1]])),
        lambda: Mixture(vec([1, 1]), vec([Normal(0, 1)])),
        lambda: Dirichlet(vec([1, 0])),
        lambda: Dirichlet(vec([1, math.nan])),
        lambda: Dirichlet(2),
        lambda: MultivariateNormal(vec([0, 0]), vec([[1, 2], [2, 1]])),
        lambda: MultivariateNormal(vec([0, 0]), vec([[1, 0.5], [0, 1]])),
        lambda: MultivariateNormal(vec([0]), vec(COV)),
        lambda: MultivariateNormal(vec([0, None]), vec(COV)),
        lambda: Wishart(1, vec(COV)),
        lambda: Correlation(2, 0),
        lambda: Multinomial(1.5, vec([1])),
        lambda: Truncated(Normal(0, 1), 1, 1),
        lambda: Truncated(Exponential(1), None, -1),
        lambda: Affine(Normal(0, 1), 0, 0),
        lambda: Restaurant(0),
        lambda: DirichletProcess(1, 2),
        lambda: NormalInverseWishart(vec(MEAN), 1, 1, vec(COV)),
    ],
)
def test_bad_parameters_say_what_is_needed(make):
    with pytest.raises(LambethError, match="it needs"):
        make()


def test_a_point_mass_outweighs_a_density():
    gpa = Mixture(vec([0.1, 0.9]), vec([Dirac(4.0), UniformContinuous(0, 5)]))
    for four in 4, 4.0:
        assert (gpa.log_density(four).hits, float(gpa.log_density(four))) == (1, math.log(0.1))
    assert gpa.log_density(3.0) == pytest.approx(math.log(0.18))
    assert gpa.cdf(4) == pytest.approx(0.82)
    assert Dirac(4.0).log_density(4.0) == Weight(1, 0.0)
    assert Dirac(4).log_density(4) == Dirac(4.0).score(4.0) == log_density(Dirac(4.0), 4.0) == 0
    spike = Mixture(vec([1, 1]), vec([Dirac(0), Normal(0, 1)]))
    assert spike.log_density(0.0).hits == Affine(spike, 0.3, 7).log_density(0.3).hits == 1
    assert Truncated(spike, 0, None).log_density(0).log == pytest.approx(math.log(2 / 3))


def test_a_mixture_may_mix_kinds_of_value():
    dist = Mixture(vec([1, 1]), vec([Dirac(Keyword("lost")), Normal(0, 1)]))
    assert dist.log_density(Keyword("lost")) == pytest.approx(math.log(0.5))


def test_a_family_changes_when_old_values_cannot_be_kept():
    def among(*values):
        return Categorical(map_of((value, 1) for value in values)).family

    assert among(1, 2) == among(2, 3)
    assert among(0.1, 0.2) != among(0.1, 0.3)
    assert Dirichlet(vec([1, 1])).family == Dirichlet(vec([2, 3])).family
    assert Dirichlet(vec([1, 1])).family != Dirichlet(vec([1, 1, 1])).family
    assert Affine(Poisson(1), 0.1, 1).family != Affine(Poisson(1), 0.2, 1).family


@pytest.mark.parametrize(
    ("dist", "oracle"),
    [
        (Truncated(Normal(1, 2), 0, None), stats.truncnorm(-0.5, INF, 1, 2)),
        (Truncated(Normal(0, 1), 50, None), stats.truncnorm(50, INF)),
        (Truncated(Normal(0, 1), -41, -40), stats.truncnorm(-41, -40)),
        (Truncated(Normal(0, 1), -0.01, 0.02), stats.truncnorm(-0.01, 0.02)),
        (Truncated(Exponential(2), 1000, 1001), stats.truncexpon(2, 1000, 0.5)),
        (Truncated(Gamma(1, 2), 100, None), stats.expon(100, 0.5)),
        (Truncated(Affine(Normal(0, 1), 1, -2), 21, None), stats.truncnorm(10, INF, 1, 2)),
        (Affine(Normal(1, 2), 3, -2), stats.norm(1, 4)),
    ],
)
def test_transformed_distributions_match_scipy_far_into_the_tails(dist, oracle):
    draws = draws_of(dist, 500)
    assert stats.kstest(draws, oracle.cdf).pvalue > 1e-3
    for x in draws[:5]:
        assert (dist.log_density(x), dist.cdf(x)) == pytest.approx(
            (oracle.logpdf(x), oracle.cdf(x))
        )
    assert dist.bounds() == pytest.approx(oracle.support())
    if type(dist.dist) is Normal:
        assert dist.moments() == pytest.approx((oracle.mean(), oracle.var()), rel=1e-4)


@pytest.mark.parametrize(
    ("dist", "oracle"),
    [
        (MultivariateNormal(vec(MEAN), vec(COV)), stats.multivariate_normal(MEAN, COV)),
        (MultivariateNormal(np.ones(20), np.eye(20)), stats.multivariate_normal(np.ones(20))),
        (MultivariateT(3, vec(MEAN), vec(COV)), stats.multivariate_t(MEAN, COV, 3)),
        (Dirichlet(vec([0.5, 2, 3])), stats.dirichlet([0.5, 2, 3])),
        (Dirichlet(np.linspace(0.5, 3, 20)), stats.dirichlet(np.linspace(0.5, 3, 20))),
        (Wishart(3.5, vec(COV)), stats.wishart(3.5, COV)),
    ],
)
def test_multivariate_distributions_match_scipy(dist, oracle):
    draws = draws_of(dist, 2000)
    for x in draws[:5]:
        assert dist.log_density(x) == pytest.approx(oracle.logpdf(np.array(list(x))))
    ours = np.array([list(x) for x in draws]).reshape(2000, -1)
    theirs = oracle.rvs(2000, random_state=1).reshape(2000, -1)
    for direction in np.random.default_rng(1).normal(size=(3, ours.shape[1])):
        assert stats.ks_2samp(ours @ direction, theirs @ direction).pvalue > 1e-3
    with pytest.raises(LambethError, match="needs the shape"):
        dist.log_density(vec([1]))


def test_multivariate_edges():
    assert Dirichlet(vec([1, 1, 1])).log_density(vec([0, 0, 1])) == pytest.approx(math.log(2))
    assert Dirichlet(vec([1, 1])).log_density(vec([0.5, 0.6])) == -INF
    assert Wishart(3, vec(COV)).log_density(vec([[1, 2], [2, 1]])) == -INF
    assert Multinomial(5, vec([1, 3])).log_density(vec([2, 3.0])) == pytest.approx(
        stats.binom.logpmf(2, 5, 0.25)
    )
    scaled = MultivariateNormal(vec(MEAN), vec([[4, 0], [0, 9]]))
    assert transform_sample(scaled, vec([1, 1])) == vec([3.0, 1.0])


@pytest.mark.parametrize(
    "dist",
    [
        Dirichlet(vec([0.001] * 3)),
        Dirichlet(vec([0.001] * 30)),
        Wishart(1.05, vec(COV)),
        Correlation(4, 0.01),
        MultivariateT(0.01, vec(MEAN), vec(COV)),
    ],
)
def test_extreme_parameters_give_draws_with_finite_scores(dist):
    assert all(math.isfinite(dist.score(x)) for x in draws_of(dist, 300))


def test_lkj_is_normalised_and_has_beta_marginals():
    def density(r):
        return math.exp(Correlation(2, 2.5).log_density(vec([[1, r], [r, 1]])))

    assert integrate.quad(density, -1, 1)[0] == pytest.approx(1)
    assert Correlation(3, 1).log_density(np.eye(3)) == pytest.approx(-math.log(math.pi**2 / 2))
    draws = np.array(draws_of(Correlation(4, 2), 1500))
    for row, column in (1, 0), (3, 2), (3, 1):
        assert stats.kstest(draws[:, row, column], stats.beta(3, 3, -1, 2).cdf).pvalue > 1e-3


def test_a_restaurant_scores_any_new_label_but_draws_only_the_least():
    process = seated(0, 0, 2)
    dist = produce(process)
    assert dist.log_density(7) == dist.score(1) == math.log(1.5 / 4.5)
    assert dist.score(7) == dist.score(True) == dist.score(0.0) == -INF
    assert produce(absorb(process, 1)).score(3) == math.log(1.5 / 5.5)
    assert dist.score(0) == math.log(2 / 4.5)
    assert (
        pickle.loads(pickle.dumps(process)) == process == Restaurant(1.5, map_of([(0, 2), (2, 1)]))
    )


def test_a_dirichlet_process_repeats_its_values_as_point_masses():
    dist = produce(absorb(DirichletProcess(3, Normal(0, 1)), 0.5))
    assert dist.log_density(0.5) == Weight(1, math.log(1) - math.log(4))
    assert dist.log_density(0.0) == pytest.approx(math.log(0.75) + stats.norm.logpdf(0))


def test_mvn_niw_predicts_from_the_batch_posterior():
    data = np.array([[0.5, 1], [2, -1], [0, 0.3]])
    process = NormalInverseWishart(vec(MEAN), 2, 4, vec(COV))
    for row in data:
        process = absorb(process, row)
    offset = data.mean(0) - MEAN
    psi = COV + 2 * np.cov(data.T) + 6 / 5 * np.outer(offset, offset)
    oracle = stats.multivariate_t(MEAN + offset * 3 / 5, psi * 6 / 30, 6)
    assert produce(process).log_density(vec([1, 1])) == pytest.approx(oracle.logpdf([1, 1]))


def test_a_gaussian_process_conditions_on_its_points():
    def kernel(a, b):
        return np.exp(-((a - b) ** 2))

    xs, ys = np.array([0.0, 1.0, 2.5]), np.array([1.0, 0.0, 2.0])
    process = GaussianProcess(lambda x: x, lambda a, b: float(kernel(a, b)))
    assert produce(process)(2).parameters == pytest.approx((2, 1))
    for point in np.column_stack([xs, ys]):
        process = absorb(process, point)
    gains = np.linalg.solve(kernel(xs, xs[:, None]), kernel(xs, 2))
    expected = 2 + gains @ (ys - xs), 1 - gains @ kernel(xs, 2)
    assert produce(process)(2).moments() == pytest.approx(expected)
    assert produce(absorb(process, vec([1.0, 0.0])))(1.0).moments() == pytest.approx(
        (0, 0), abs=1e-8
    )


def test_tagging_leaves_the_original_alone():
    dist = Normal(0, 1)
    assert (get_tag(tag("slope", dist)), get_tag(dist), tag("slope", dist)) == ("slope", None, dist)


def test_lkj_draws_under_a_tiny_eta_are_positive_definite():
    assert np.linalg.eigvalsh(np.array(draws_of(Correlation(3, 0.02), 500))).min() > 0
