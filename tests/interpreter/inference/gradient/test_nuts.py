"""NUTS against exact answers, with bounds from the Monte Carlo error."""

import itertools

import numpy as np
import pytest
from finite_differences import check_gradient
from helpers import inferred
from scipy import special, stats

import lambeth
from lambeth.interpreter.driver.job_runner import JobRunner
from lambeth.interpreter.driver.plans import plan, stage_model
from lambeth.interpreter.driver.request import Request
from lambeth.interpreter.driver.workers.serialisation import SharedParts
from lambeth.interpreter.inference.core.batch_sizing import Pacer
from lambeth.interpreter.inference.core.sampler import Control
from lambeth.interpreter.inference.gradient.suitability import objection
from lambeth.stdlib.random import Source

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")


def nuts(body, definitions="", samples=20_000, **options):
    return inferred(body, definitions, algorithm="nuts", samples=samples, **options)


def assert_near(posterior, key, mean, sd):
    ess = posterior.diagnostics["ess"]
    assert ess > 300
    assert posterior.mean(key) == pytest.approx(mean, abs=4 * sd / ess**0.5)
    assert posterior.sd(key) == pytest.approx(sd, rel=6 / ess**0.5)


def sent(value):
    return SharedParts([]).unpack(SharedParts([]).pack(value))


def model_of(body):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"(defquery model [] {body})")
    return lisp._model("model", ())


@pytest.mark.parametrize("metric", ["auto", "diagonal", "dense"])
def test_a_correlated_normal_under_each_metric(metric):
    posterior = nuts("(sample (mvn [1 -200] [[1 95] [95 10000]]))", metric=metric)
    assert_near(posterior, 0, 1, 1)
    assert_near(posterior, 1, -200, 100)
    assert (posterior.diagnostics["mean_tree_depth"] < 2.2) == (metric != "diagonal")


@pytest.mark.slow
def test_a_long_run_shows_no_bias_in_a_skewed_density():
    posterior = nuts("(vec (repeatedly 6 #(log (sample (gamma 1.5 1)))))", samples=400_000)
    assert_near(posterior, 0, stats.loggamma(1.5).mean(), stats.loggamma(1.5).std())


@pytest.mark.parametrize(
    ("body", "exact"),
    [
        ("(first (sample (dirichlet [0.5 2 3 1 1 4])))", stats.beta(0.5, 11)),
        ("(sample (beta 0.05 0.1))", stats.beta(0.05, 0.1)),
        ("(nth (first (sample (lkj 4 2))) 3)", stats.beta(3, 3, -1, 2)),
        ("(second (second (sample (wishart 5 [[1 0.5] [0.5 2]]))))", stats.chi2(5, scale=2)),
        ("(sample (uniform-continuous 0 (sample (beta 2 1))))", stats.beta(1, 2)),
        ("(let [s (sample (half-flat))] (observe (poisson s) 4) s)", stats.gamma(5)),
    ],
)
def test_constrained_choices(body, exact):
    assert_near(nuts(body), None, exact.mean(), exact.std())


YS = [-1.2, 0.3, 2.2, 1.9, -0.4, 2.6, 1.1, -0.8, 0.2, 2.0]


def enumerated(log_prior):
    """Of y = m z + noise with a standard normal m: the mean and sd of m, and the chance of z[1]."""
    zs = np.array([*itertools.product([0, 1], repeat=len(YS))])
    precision = 1 + zs.sum(1)
    means = zs @ YS / precision
    weights = np.exp(log_prior(zs) + means**2 * precision / 2) / precision**0.5
    weights /= weights.sum()
    mean = weights @ means
    return mean, (weights @ (means**2 + 1 / precision) - mean**2) ** 0.5, weights @ zs[:, 1]


def repeated(count, text):
    return text.replace("YS", f"(concat {YS} (repeat {count} nil))".replace(",", ""))


def test_summed_out_labels_are_drawn_again():
    body = """(let [m (sample (normal 0 1))
                    zs (mapv (fn [y] (let [z (sample (bernoulli 0.3))]
                                       (when y (observe (normal (* m z) 1) y)) z)) YS)]
                {:m m :z (second zs)})"""
    mean, sd, chance = enumerated(lambda zs: zs.sum(1) * np.log(0.3 / 0.7))
    posterior = nuts(repeated(30, body))
    assert objection(stage_model(model_of(repeated(30, body)))) is None
    assert_near(posterior, "m", mean, sd)
    assert_near(posterior, "z", chance, (chance * (1 - chance)) ** 0.5)


MARKOV = """(let [m (sample (normal 0 1))
                  zs (reductions (fn [z y] (let [z (sample (bernoulli (if (= z 1) 0.8 0.2)))]
                                             (when y (observe (normal (* m z) 1) y)) z)) 0 YS)]
              {:m m :z (nth zs 2)})"""


# The comparison with a label two steps back is never true, but the forward pass cannot know.
LONG_MEMORY = """(let [m (sample (normal 0 1))
    zs (reductions (fn [[z older] y]
                     (let [new (sample (bernoulli (if (= z 1) 0.8 (if (> (* z older) 0) 0.5 0.2))))]
                       (when y (observe (normal (* m new) 1) y)) [new z])) [0 0] YS)]
  {:m m :z (first (nth zs 2))})"""


@pytest.mark.parametrize(("body", "summed"), [(MARKOV, True), (LONG_MEMORY, False)])
def test_a_markov_chain_of_labels_is_summed_out_or_takes_gibbs_steps(body, summed):
    mean, sd, chance = enumerated(lambda zs: abs(np.diff(zs, prepend=0)).sum(1) * np.log(0.25))
    posterior = nuts(repeated(30, body))
    assert (objection(stage_model(model_of(repeated(30, body)))) is None) == summed
    assert_near(posterior, "m", mean, sd)
    assert_near(posterior, "z", chance, (chance * (1 - chance)) ** 0.5)


def test_a_chain_of_three_states_from_a_random_first_one_has_the_forward_density():
    moves, means = np.array([[0.7, 0.3, 0], [0, 0.6, 0.4], [0, 0, 1]]), np.array([-1, 0.5, 2])
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(defquery model [moves means ys]
      (let [m (sample (flat))]
        (reduce (fn [z y] (let [z (sample (discrete (moves z)))] (observe (normal (* m (means z)) 1) y) z))
                (sample (discrete [3 1 0])) ys)))""")
    density = lisp.log_density("model", moves.tolist(), means.tolist(), YS * 2)
    forward = np.array([0.75, 0.25, 0])
    for y in YS * 2:
        forward = forward @ moves * stats.norm.pdf(y, 0.7 * means)
    assert density([0.7])[0] == pytest.approx(np.log(forward.sum()))
    check_gradient(density)


@pytest.mark.parametrize("least", [0, 0.1])
@pytest.mark.parametrize("shift", ["0", "start"])
def test_a_chain_whose_states_are_drawn_after_each_observation(least, shift):
    moves, ys = np.array([[0.7, 0.3, least], [0.2, 0.6, 0.2], [least, 0.1, 0.9]]), np.array(YS * 2)
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"""(defquery model [moves ys]
      (let [m (sample (normal 0.7 1e-6)) start (sample (discrete [3 1 1]))]
        (nth (reductions (fn [z y] (observe (normal (* m (- z {shift})) 1) y) (sample (discrete (moves z))))
                         start ys) 20)))""")
    ends = np.diag([0.6, 0.2, 0.2])
    means = 0.7 * (np.arange(3) - np.arange(3)[:, None] * (shift == "start"))
    for y in ys:
        ends = ends * stats.norm.pdf(y, means) @ (moves / moves.sum(1, keepdims=True))
    density = lisp.log_density("model", moves.tolist(), ys.tolist())
    assert density([0.7])[0] == pytest.approx(np.log(ends.sum() * stats.norm.pdf(0, 0, 1e-6)))
    last = stats.rv_discrete(values=(range(3), ends.sum(0) / ends.sum()))
    posterior = lisp.infer("model", moves.tolist(), ys.tolist(), algorithm="nuts", samples=4000)
    assert_near(posterior, None, last.mean(), last.std())


def test_a_change_point_is_summed_out_in_a_loop():
    ys = np.random.default_rng(1).normal(np.arange(40) >= 15).round(2)
    body = f"""(let [k (sample (uniform-discrete 0 40)) m (sample (normal 0 1))]
      (doseq [[t y] (map-indexed vector [{" ".join(map(str, ys))}])]
        (observe (normal (if (< t k) 0 m) 1) y)) k)"""
    ks = np.arange(40)
    sums, precision = ys[::-1].cumsum()[::-1], 41 - ks
    weights = np.exp(sums**2 / precision / 2) / precision**0.5
    exact = stats.rv_discrete(values=(ks, weights / weights.sum()))
    assert objection(stage_model(model_of(body))) is None
    assert_near(nuts(body), None, exact.mean(), exact.std())


def test_an_unbounded_count_takes_random_walk_steps():
    body = """(let [n (sample (poisson 400)) p (sample (beta 1 1))]
                (observe (binomial n 0.5) 190) (observe (flip p) true) n)"""
    assert_near(nuts(body), None, 390, 200**0.5)


def test_a_discrete_choice_that_feeds_a_scan():
    body = """(let [k (sample (discrete [1 1])) x (sample (normal 0 1))
                    h (reduce (fn [h _] (* h (if (= k 0) 0.98 1.01))) x (range 50))]
                (observe (normal h 1) 2) k)"""
    odds = stats.norm.pdf(2, 0, (1 + np.array([0.98, 1.01]) ** 100) ** 0.5)
    chance = odds[1] / odds.sum()
    assert_near(nuts(body), None, chance, (chance * (1 - chance)) ** 0.5)


def test_no_chain_overshoots_from_a_bad_start():
    body = """(let [a (sample (flat)) b (sample (flat)) s (sample (half-flat))]
      (doseq [i (range 1200)] (observe (normal (+ a (* b (+ 60 (mod i 13)))) s) (+ 9 (sin i)))) s)"""
    assert max(nuts(body, samples=300, chains=300, burn=100).values) < 1


@pytest.mark.parametrize(("weight", "one_mode"), [(1e-18, True), (1, False)])
def test_chains_leave_a_mode_only_if_it_is_negligible(weight, one_mode):
    law = f"(mixture [{weight} 1] [(normal -1.5 0.1) (normal 1.5 0.02)])"
    posterior = nuts(f"(let [x (sample (flat))] (observe {law} x) x)", samples=400, chains=20)
    assert max(posterior.values) > 0
    assert (min(posterior.values) > 0) == one_mode


FUNNEL = "(let [s (sample (log-normal 0 3))] (repeatedly 9 #(sample (normal 0 s))) (log s))"


def test_a_funnel_of_choices_is_straightened():
    posterior = nuts(FUNNEL, samples=4000)
    assert posterior.diagnostics["divergences"] == 0
    assert_near(posterior, None, 0, 3)


def test_a_funnel_of_observations_is_reported_with_advice():
    posterior = nuts("""(let [s (sample (log-normal 0 3))]
                          (repeatedly 9 #(observe (normal 0 s) (sample (flat)))) s)""")
    assert posterior.diagnostics["divergences"] > 0
    assert any("target_accept" in each for each in posterior.diagnostics["warnings"])


def test_steps_are_split_where_the_density_curves_sharply():
    body = (
        """(let [v (sample (normal 0 2))] (observe (normal 0 (exp (/ v 2))) (sample (flat))) v)"""
    )
    posterior = nuts(body, samples=200_000, target_accept=0.6)
    assert posterior.diagnostics["divergences"] == 0
    assert_near(posterior, None, 0, 2)


def test_cut_off_trajectories_are_reported():
    posterior = nuts("(sample (mvn [0 0] [[1 0.999] [0.999 1]]))", metric="diagonal", max_depth=2)
    assert any("max_depth" in each for each in posterior.diagnostics["warnings"])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("(observe (normal (sample (flat)) (- (sample (half-flat)))) 1)", "positive sd"),
        ("(observe (gamma (sample (half-flat)) 1) -1)", "got past this observe"),
        (
            "(observe (normal (nth [(sample (flat)) 1] (sample (discrete [1 1 1]))) 1) 0)",
            "nth|index",
        ),
        ("(observe (dirac (sample (normal 0 1))) 0.5)", "point mass"),
    ],
)
def test_faults_are_errors_with_a_position(body, message):
    with pytest.raises(lambeth.LambethError, match=message) as caught:
        nuts(body)
    assert caught.value.line == 1


@pytest.mark.parametrize("options", [{"metric": "round"}, {"target_accept": 1}, {"max_depth": 0.5}])
def test_bad_options(options):
    with pytest.raises(lambeth.LambethError, match=next(iter(options))):
        nuts("(sample (normal 0 1))", **options)


@pytest.mark.parametrize("body", ["{:m (sample (gamma 2 1))}", repeated(30, LONG_MEMORY), FUNNEL])
def test_slicing_does_not_change_the_draws(body):
    def runner(largest):
        sampler = plan(model_of(body), Request("nuts"), Source(1)).made[0]
        return JobRunner(sampler, Control(burn=150, pacer=Pacer(largest=largest)))

    sliced = runner(7)
    first, second = sliced.take(7), sliced.take(13)
    assert [*first.values, *sent(second).values] == [*runner(1000).take(20).values]


@pytest.mark.parametrize(
    ("form", "jumps"),
    [
        ("(observe (flip (inv-logit x)) true)", False),
        ("(observe (normal (log-sum-exp x p) (max p 1)) (if (> x 0) x 0))", False),
        ("(observe (gamma 2 1) p)", False),
        ("(observe (truncated (normal x p) 0 nil) 1)", False),
        ("(sample (uniform-continuous x (+ x p)))", False),
        ("(observe (normal (if (> x 0) 1 x) 1) 0)", True),
        ("(observe (normal (* (if (pos? x) p 2) x) 1) 0)", False),
        ("(observe (normal (* (- x p) (if (< x p) 1 2)) 1) 0)", False),
        ("(observe (normal (* (if (> x 1) p 2) x) 1) 0)", True),
        ("(observe (normal (* (if (pos? x) (floor p) 2) x) 1) 0)", True),
        ("(observe (normal (floor x) 1) 0)", True),
        ("(observe (uniform-continuous 0 p) 1)", True),
        ("(observe (gamma 2 1) x)", True),
        ("(when (< x p) (observe (normal 0 1) 1))", True),
        ("(factor (reduce (fn [h i] (* 0.9 (if (> x i) (+ h 1) h))) 0.0 (range 50)))", True),
    ],
)
def test_jumps_are_found(form, jumps):
    graph = stage_model(model_of(f"(let [x (sample (normal 0 1)) p (sample (gamma 2 1))] {form})"))
    assert (objection(graph) is not None) == jumps


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
def test_a_jump_for_each_datum():
    posterior = inferred(
        """(let [skill (sample (poisson 100))]
             (doseq [won (concat (repeat 18 true) (repeat 7 false))]
               (let [lead (- (sample (normal skill 15)) (sample (normal 100 15)))]
                 (observe (flip (if (> lead 0) 0.95 0.05)) won)))
             skill)""",
        algorithm="nuts",
        samples=8000,
    )
    skills = np.arange(40, 200)
    chances = 0.05 + 0.9 * stats.norm.cdf(skills, 100, 15 * 2**0.5)
    weights = stats.poisson.pmf(skills, 100) * chances**18 * (1 - chances) ** 7
    error = posterior.sd() / posterior.diagnostics["ess"] ** 0.5
    assert error < 0.5
    assert posterior.mean() == pytest.approx(np.average(skills, weights=weights), abs=4 * error)


def test_an_objection_to_gradients_says_where_the_discrete_choice_is():
    why = objection(stage_model(model_of(repeated(30, LONG_MEMORY))))
    assert "cannot be summed out (<eval>:3:" in why


def test_the_log_of_a_long_sum_has_its_gradient_whether_or_not_the_sum_underflows():
    xs, lisp = np.linspace(1, 2, 40), lambeth.Interpreter(seed=1)
    lisp.eval("""(defquery model [xs] (let [m (sample (flat))]
      (doseq [y xs] (factor (log (reduce + (map #(exp (* m y %)) xs)))))))""")
    density, products = lisp.log_density("model", xs.tolist()), np.outer(xs, xs)
    for m in (-2000.0, -150.0, 0.5, 70.0, 900.0):
        value, (slope,) = density([m])
        assert value == pytest.approx(special.logsumexp(m * products, 1).sum())
        assert slope == pytest.approx((special.softmax(m * products, 1) * products).sum())
