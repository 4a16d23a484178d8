"""Each kind of factor against an exact answer or a sampler, and what is refused."""

import pickle

import numpy as np
import pytest
from helpers import inferred
from pytest import approx
from scipy import stats

import lambeth
from lambeth import LambethError, LambethWarning, Unsupported

pytestmark = pytest.mark.filterwarnings("error::lambeth.LambethWarning")
BOTH = pytest.mark.parametrize("algorithm", ["ep", "vmp"])
DATA = """(def xs [0.1 0.5 1.2 2.0 2.4 3.3]) (def ys [1.1 1.9 3.6 4.7 6.1 7.2])
          (def flags [false false true false true true]) (def counts [1 0 3 2 6 9])"""


def solved(body, algorithm="ep", **options):
    return inferred(body, DATA, algorithm=algorithm, **options)


@BOTH
@pytest.mark.parametrize("seed", range(5))
def test_random_linear_models_are_exact(algorithm, seed):
    generator = np.random.default_rng(seed)
    size, count = generator.integers(2, 30, 2)
    (first, second), slopes = (
        generator.integers(size, size=(2, count)),
        generator.normal(size=count),
    )
    ys, design = generator.normal(size=count), np.zeros((count, size))
    np.add.at(design, (np.arange(count), first), slopes)
    np.add.at(design, (np.arange(count), second), -1)
    rows = " ".join(
        f"[{i} {j} {x} {y}]" for i, j, x, y in zip(first, second, slopes, ys, strict=True)
    )
    posterior = solved(
        f"""(let [w (vec (repeatedly {size} #(sample (normal 0 2))))]
              (doseq [[i j x y] [{rows}]] (observe (normal (sample (normal (- (* x (w i)) (w j)) 0.6)) 0.8) y))
              {{:w w :total (reduce + w)}})""",
        algorithm,
    )
    covariance = np.linalg.inv(design.T @ design + np.eye(size) / 4)
    evidence = stats.multivariate_normal(cov=4 * design @ design.T + np.eye(count)).logpdf(ys)
    assert posterior.mean("w") == approx(covariance @ design.T @ ys, abs=1e-8)
    assert posterior.sd("total") == approx(covariance.sum() ** 0.5)
    assert posterior.log_evidence == approx(evidence)


@BOTH
@pytest.mark.parametrize(
    ("prior", "likelihood", "value", "parameters"),
    [
        ("(gamma 2 3)", "(poisson (* 2 x))", 4, (6, 5)),
        ("(exponential 3)", "(exponential x)", 4, (2, 7)),
        ("(chi-squared 4)", "(gamma 3 x)", 2, (5, 2.5)),
        ("(inverse-gamma 2 3)", "(normal 1 (sqrt x))", 3, (2.5, 5)),
        ("(beta 2 3)", "(binomial 10 (- 1 x))", 4, (8, 7)),
        ("(uniform-continuous 0 1)", "(bernoulli x)", 1, (2, 1)),
        ("(beta 2 3)", "(geometric x)", 4, (3, 7)),
        ("(beta 2 3)", "(negative-binomial 2 x)", 4, (4, 7)),
        ("(beta 2 3)", "(discrete [x (- 1 x)])", 1, (2, 4)),
        ("(dirichlet [1 2 3])", "(discrete x)", 1, ([1, 3, 3],)),
        ("(flat)", "(normal x 2)", 3, (3, 2)),
    ],
)
def test_conjugate_pairs(algorithm, prior, likelihood, value, parameters):
    posterior = solved(f"(let [x (sample {prior})] (observe {likelihood} {value}) x)", algorithm)
    found = [each if np.isscalar(each) else [*each] for each in posterior.marginal().parameters]
    assert np.ravel(found) == approx(np.ravel(parameters))


LINE = "(let [a (sample (normal 0 2)) b (sample (normal 0 2))] (doseq [[x y] (map vector xs {})] (observe {} y)) [a b])"
PAIR = (
    "(let [a (sample (normal 1 1)) b (sample (normal 0 1)) m (sample (normal 0.5 0.3))] {} [a b m])"
)
SAMPLED = {
    "logistic": (LINE.format("flags", "(flip (inv-logit (+ (* a x) b)))"), "ep vmp"),
    "poisson": (LINE.format("counts", "(poisson (exp (+ (* a x) b)))"), "ep vmp"),
    "either": (PAIR.format("(condition (or (> a 2) (> b m)))"), "ep"),
    "ordered": (PAIR.format("(condition (> a b m))"), "ep"),
    "margin": (PAIR.format("(condition (< (abs (- a b)) m))"), "ep"),
    "two bounds": (PAIR.format("(condition (< m a b))"), "ep"),
    "two conditions": (PAIR.format("(condition (> a 0)) (condition (< a 1))"), "ep"),
    "noisy test": (PAIR.format("(observe (flip (if (> a b) 0.1 0.9)) true)"), "ep"),
    "greatest": (PAIR.format("(observe (normal (max a b) 1) 3)"), "ep"),
    "laplace": ("(let [x (sample (laplace 0 1))] (observe (normal x 1) 2.5) [x])", "ep vmp"),
    "truncated": (
        "(let [x (sample (truncated (normal 0 2) 1 nil))] (observe (normal x 1) 0) [x])",
        "ep",
    ),
    "flat scale": (
        """(let [m (sample (uniform-continuous -10 10)) s (sample (uniform-continuous 0 10))]
             (doseq [y (concat ys ys)] (observe (normal m s) y)) [m s])""",
        "ep",
    ),
    "schools": (
        """(let [mu (sample (normal 0 5)) tau (sample (half-cauchy 5))]
             (doseq [[y s] (map vector [28 8 -3 7 -1 1 18 12] [15 10 16 11 9 11 10 18])]
               (observe (normal (sample (normal mu tau)) s) y))
             [mu tau])""",
        "ep",
    ),
    "clutter": (
        """(let [a (sample (normal 0 10))]
             (doseq [y (concat ys ys [-9 12])] (observe (mixture [0.7 0.3] [(normal a 2) (normal 0 6)]) y))
             [a])""",
        "ep",
    ),
    "change point": (
        """(let [t (sample (uniform-discrete 0 6)) a (sample (gamma 1 1)) b (sample (gamma 1 0.2))]
             (doseq [[i k] (map-indexed vector counts)] (observe (poisson (if (< i t) a b)) k))
             [t a b])""",
        "ep vmp",
    ),
    "hidden states": (
        """(let [m (sample (normal 6 1))]
             (reduce (fn [z y] (let [z (sample (discrete (nth [[0.8 0.2] [0.3 0.7]] z)))]
                                 (observe (normal (nth [2 m] z) 1.5) y) z))
                     0 ys)
             [m])""",
        "ep",
    ),
    "state": (
        """[(reduce (fn [h x] (let [h (+ (* 0.9 h) (sample (normal 0 1)))] (observe (normal h 1) x) h))
                    0 xs)]""",
        "ep vmp",
    ),
    "two rates": (
        """(let [p (sample (beta 1 1)) q (sample (beta 1 1))]
             (observe (binomial 20 p) 7) (observe (binomial 20 q) 11) [(> q p) (- q p)])""",
        "ep vmp",
    ),
}


@pytest.mark.parametrize("name", SAMPLED)
def test_against_importance_sampling(name):
    body, algorithms = SAMPLED[name]
    sampled = solved(body, "importance", samples=200_000)
    for algorithm in algorithms.split():
        posterior = solved(body, algorithm)
        assert abs((posterior.mean() - sampled.mean()) / sampled.sd()).max() < 0.1
        assert posterior.sd() == approx(sampled.sd(), rel=0.1)
        assert posterior.log_evidence == approx(sampled.log_evidence, abs=0.1)


def test_far_tails_and_large_offsets():
    far = solved("(let [x (sample (normal 0 1))] (condition (> x 1000)) x)")
    assert (far.mean() - 1000, far.sd()) == approx((1e-3, 1e-3), rel=1e-4)
    assert far.log_evidence == approx(stats.norm.logsf(1000), abs=1e-6)
    narrow = solved("(let [x (sample (normal 0 1))] (condition (< 60 x 60.0001)) x)")
    assert narrow.sd() == approx(1e-4 / 12**0.5, rel=1e-4)
    large = solved("(let [x (sample (normal 1e9 3))] (observe (normal x 4) 1000000005) x)")
    assert large.log_evidence == approx(stats.norm.logpdf(5, 0, 5), abs=1e-6)


@BOTH
def test_a_marginal_is_the_next_prior(algorithm):
    lisp = lambeth.Interpreter()
    lisp.eval("""(defquery m [prior ys]
                   (let [x (sample prior)] (doseq [y ys] (observe (normal x 1) y)) x))
                 (def start (mixture [1 2] [(normal -2 1) (normal 3 1)]))""")
    first = lisp.infer("m", lisp.eval("start"), [0.5], algorithm=algorithm)
    second = lisp.infer("m", first.marginal(), [0.2], algorithm=algorithm)
    whole = lisp.infer("m", lisp.eval("start"), [0.5, 0.2], algorithm=algorithm)
    assert (second.mean(), second.sd()) == approx((whole.mean(), whole.sd()))
    assert first.log_evidence + second.log_evidence == approx(whole.log_evidence)


@BOTH
def test_mixtures_break_symmetry(algorithm):
    ys = np.random.default_rng(0).normal(np.repeat([-10, 0, 6], 15))
    posterior = solved(
        f"""(let [p (sample (dirichlet [1 1 1])) ms (vec (repeatedly 3 #(sample (normal 0 20))))]
              (doseq [y {ys.tolist()}] (observe (normal (ms (sample (discrete p))) 1) y)) ms)""",
        algorithm,
    )
    assert sorted(posterior.mean()) == approx(ys.reshape(3, -1).mean(1), abs=0.05)


GROUPS = """(let [a (sample (normal 0 10)) effects (vec (repeatedly 200 #(sample (normal 0 1))))]
              (doseq [i (range 2000)] (observe (normal (+ a (effects (mod i 200))) 1) 3)) a)"""


@BOTH
def test_past_the_joint_limit_an_sd_is_corrected_or_doubted(algorithm):
    assert solved(GROUPS, algorithm, max_joint=50).sd() == approx((0.01 + 200 / 1.1) ** -0.5)
    with pytest.warns(LambethWarning, match="too small by a factor of 3"):
        solved(GROUPS, algorithm, max_joint=10)


def test_draws_keep_correlations_and_posteriors_pickle():
    posterior = solved("""(let [a (sample (normal 0 1)) b (sample (normal a 0.1))]
                            (predict :sign (if (> a 1) :high :low)) {:a a :b b :f (fn [] (- a b))})""")
    assert np.std([draw["f"]() for draw in posterior.values[:500]]) == approx(0.1, rel=0.2)
    assert posterior.probability("high", "sign") == approx(stats.norm.sf(1))
    assert pickle.loads(pickle.dumps(posterior)).sd("a") == approx(1)


@pytest.mark.parametrize(
    ("body", "options", "doubt"),
    [
        (SAMPLED["logistic"][0], {"max_sweeps": 2}, "did not converge in 2 sweeps"),
        (
            "(let [x (sample (normal 0 2))] (observe (normal (* x x) 0.5) 4) x)",
            {},
            "separate modes",
        ),
        (
            """(vec (repeatedly 50 #(let [m (sample (normal 0 9)) s (sample (gamma 2 1))]
                                      (doseq [y ys] (observe (normal m s) y)) (/ m s))))""",
            {},
            "treat as independent",
        ),
        (
            "(vec (repeatedly 100 #(let [x (sample (normal 0 1))] (condition (> x 0)) (> x 1))))",
            {},
            "keep only its moments",
        ),
        (
            """(vec (repeatedly 12 #(let [on (sample (flip 0.5)) m (sample (normal 0 3))]
                                      (doseq [y xs] (observe (normal (if on m 0) 2) y)) on)))""",
            {},
            "too many such choices",
        ),
    ],
)
def test_doubts_are_warnings(body, options, doubt):
    with pytest.warns(LambethWarning, match=doubt):
        solved(body, **options)


@pytest.mark.parametrize(
    ("algorithm", "form", "advice"),
    [
        ("ep", "(observe (normal (* a b) 1) 2)", "no rule for this observe; use rmh"),
        ("vmp", "(condition (> a b))", "no rule for this condition; use ep"),
        ("ep", "(observe (dirac a) 1.0)", "point mass; use smc"),
        ("ep", "(observe (normal 0 a) 1)", "cannot rule out a fault"),
        ("ep", '(when (> a 1) (throw (ex-info "big" {})))', "cannot rule out a fault"),
        ("ep", "(observe (normal (sample (poisson 3)) 1) 2)", "cannot list"),
    ],
)
def test_refusals_say_where_and_what_to_use(algorithm, form, advice):
    with pytest.raises(Unsupported, match=advice) as caught:
        inferred(
            f"(let [a (sample (normal 0 1)) b (sample (normal 0 1))]\n{form}\na)",
            algorithm=algorithm,
        )
    assert caught.value.line == 2


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("(let [x (sample (normal 0 1))] (condition (> x 1)) (condition (< x 0)) x)", "impossible"),
        (
            "(let [x (sample (normal 0 1))] (doseq [s [1 2 -1 3]] (observe (normal x s) 1)) x)",
            "positive sd",
        ),
        ("(sample (flat))", "improper"),
        ('(let [a (sample (any-string))] (condition (not= a "x")) a)', "endlessly many"),
    ],
)
def test_faults(body, message):
    with pytest.raises(LambethError, match=message):
        solved(body)


def test_strings_repeat_and_meet_other_variables():
    twice = solved("""(let [a (sample (any-string)) b (sample (any-string))]
                        (observe (dirac (str a b a)) "abab") a)""")
    assert twice.probability("") == twice.probability("ab") == approx(0.5)
    plural = solved("""(let [stem (sample (any-string)) x (sample (normal 1 1))]
                         (condition (= (str stem (when (> x 0) "s")) "cats")) stem)""")
    assert plural.probability("cat") == approx(stats.norm.cdf(1))


def test_the_inverse_of_a_wishart_draw_stages():
    posterior = inferred(
        "(let [w (sample (wishart 5 [[1 0.3] [0.3 2]]))] (to-vector (mmul w (inverse w))))",
        "(require '[clojure.core.matrix :refer [inverse mmul to-vector]])",
        algorithm="importance",
        engine="graph",
        samples=200,
    )
    assert posterior.mean() == approx([1, 0, 0, 1], abs=1e-9)


def by_quadrature(design, ys, log_prior):
    """The mean and sd of the precision, the coefficients' sds, and the evidence of a regression."""
    taus = np.exp(np.linspace(-14, 8, 2000))
    marginal = (100 * design @ design.T + np.eye(len(ys)) / tau for tau in taus)
    logs = [stats.multivariate_normal(cov=each).logpdf(ys) for each in marginal]
    weights = np.exp(logs + log_prior(taus)) * taus * 22 / 1999
    evidence, weights = np.log(weights.sum()), weights / weights.sum()
    size = design.shape[1]
    within = np.linalg.inv(np.eye(size) / 100 + taus[:, None, None] * (design.T @ design))
    means = taus[:, None] * (within @ (design.T @ ys))
    squares = weights @ (means**2 + within.diagonal(0, 1, 2)) - (weights @ means) ** 2
    mean = weights @ taus
    return mean, (weights @ (taus - mean) ** 2) ** 0.5, squares**0.5, evidence


@pytest.mark.parametrize(
    ("observing", "slopes"),
    [
        ("(doseq [y ys] (observe (normal a sd) y))", []),
        (" ".join(f"(observe (normal a sd) (ys {at}))" for at in range(6)), []),
        ("(mapv #(observe (normal (+ a (* b %1)) sd) %2) xs ys)", [[0.1, 0.5, 1.2, 2.0, 2.4, 3.3]]),
    ],
)
def test_a_precision_from_few_points(observing, slopes):
    posterior = solved(
        f"""(let [a (sample (normal 0 10)) b (sample (normal 0 10))
                  tau (sample (gamma 0.1 0.01)) sd (/ 1 (sqrt tau))]
              {observing} {{:a a :tau tau}})"""
    )
    design, ys = np.array([np.ones(6), *slopes]).T, [1.1, 1.9, 3.6, 4.7, 6.1, 7.2]
    mean, sd, sds, evidence = by_quadrature(design, ys, stats.gamma(0.1, scale=100).logpdf)
    assert posterior.mean("tau") == approx(mean, rel=0.01)
    assert [posterior.sd("tau"), posterior.sd("a")] == approx([sd, sds[0]], rel=0.03)
    assert posterior.log_evidence == approx(evidence, abs=0.01)


def test_each_group_has_its_own_precision():
    posterior = solved(
        """(mapv (fn [shift] (let [a (sample (normal shift 10)) tau (sample (gamma 1 1))]
                               (doseq [y ys] (observe (normal a (/ 1 (sqrt tau))) (+ y shift)))
                               tau))
                 [0 5 -3 8])"""
    )
    mean, *_ = by_quadrature(np.ones((6, 1)), [1.1, 1.9, 3.6, 4.7, 6.1, 7.2], stats.expon.logpdf)
    assert posterior.mean() == approx([mean] * 4, rel=1e-3)


def test_a_scale_whose_prior_has_no_mean():
    body = """(let [a (sample (normal 0 10)) sd (sample (half-cauchy 2))]
                (doseq [y ys] (observe (normal a sd) y)) (/ 1 (* sd sd)))"""
    mean, sd, *_ = by_quadrature(
        np.ones((6, 1)),
        [1.1, 1.9, 3.6, 4.7, 6.1, 7.2],
        lambda tau: stats.halfcauchy(scale=2).logpdf(tau**-0.5) + np.log(tau**-1.5 / 2),
    )
    with pytest.warns(LambethWarning, match=f"suggests the mean .* and the sd {sd:.2f}"):
        posterior = solved(body)
    assert posterior.mean() == approx(mean, abs=0.3 * sd)
    assert posterior.sd() > 1.3 * sd


@BOTH
def test_a_timeout_gives_the_beliefs_so_far(algorithm, clock):
    clock.tick = 1
    body = """(let [a (sample (normal 0 3)) b (sample (normal 0 3))]
                (mapv #(observe (flip (inv-logit (+ a (* b %1)))) %2) xs flags) b)"""
    with pytest.warns(LambethWarning, match="2 sweeps.*:timeout"):
        assert solved(body, algorithm, timeout=0.5).mean() > 0
