"""Hierarchical models in their plain form, against quadrature over the one scale."""

import numpy as np
import pytest
from helpers import inferred
from scipy import stats

import lambeth
from lambeth.interpreter.inference.mcmc.nuts import NUTS

RANDOM = np.random.default_rng(2)
YS = RANDOM.normal(size=12).round(2)
STEPS = np.arange(12)
SPREADS = np.where(STEPS % 2, 0.01, 3.0)
KERNEL = np.exp(-((STEPS[:, None] - STEPS) ** 2) / 18) + 1e-6 * np.eye(12)
PAIRS = np.kron(np.eye(6), [[1, 0.8], [0.8, 1]])
SMOOTH = "(fn [i j] (* s s (+ (exp (/ (* (- i j) (- i j)) -18.0)) (if (= i j) 1e-6 0))))"

# Each gives twelve effects, with their covariance when s is 1, and the sds of the noise.
EFFECTS = {
    "weak data": ("(repeatedly 12 #(sample (normal 0 s)))", np.eye(12), np.full(12, 3.0)),
    "weak and strong data": ("(repeatedly 12 #(sample (normal 0 s)))", np.eye(12), SPREADS),
    "logs": ("(repeatedly 12 #(log (sample (log-normal 0 s))))", np.eye(12), np.full(12, 2.0)),
    "random walk": (
        "(rest (reductions (fn [x _] (sample (normal x s))) 0.0 (range 12)))",
        np.minimum.outer(STEPS, STEPS) + 1.0,
        np.full(12, 1.0),
    ),
    "correlated pairs": (
        """(let [law (mvn [0 0] [[(* s s) (* 0.8 s s)] [(* 0.8 s s) (* s s)]])]
             (apply concat (repeatedly 6 #(sample law))))""",
        PAIRS,
        np.full(12, 1.0),
    ),
    "process": (
        f"(sample (mvn (repeat 12 0) (cov {SMOOTH} (range 12) (range 12))))",
        KERNEL,
        np.full(12, 0.7),
    ),
}


def listed(numbers):
    return f"[{' '.join(map(str, numbers))}]"


@pytest.mark.parametrize("name", EFFECTS)
def test_a_scale_and_an_effect_are_right_with_no_divergence(name):
    effects, covariance, noise = EFFECTS[name]
    posterior = inferred(
        f"""(let [s (sample (log-normal -1 1)) effects (vec {effects})]
              (doseq [[x sd y] (map vector effects {listed(noise)} {listed(YS)})]
                (observe (normal x sd) y))
              [(log s) (first effects)])""",
        algorithm="nuts",
        samples=4000,
        target_accept=0.9,
    )
    logs = np.linspace(-7, 4, 300)
    wholes = [np.exp(2 * each) * covariance + np.diag(noise**2) for each in logs]
    weights = stats.norm.pdf(logs, -1) * [stats.multivariate_normal(cov=c).pdf(YS) for c in wholes]
    firsts = [YS[0] - noise[0] ** 2 * np.linalg.solve(each, YS)[0] for each in wholes]
    assert posterior.diagnostics["divergences"] == 0
    ess = posterior.diagnostics["ess"]
    assert ess > 1000
    for at, exact in enumerate([logs, firsts]):
        error = 4.5 * posterior.sd(at) / ess**0.5
        assert posterior.mean(at) == pytest.approx(np.average(exact, weights=weights), abs=error)


def test_a_scale_on_a_positive_choice_keeps_its_prior():
    posterior = inferred(
        "(log (sample (half-cauchy (sample (log-normal 1 2)))))", algorithm="nuts", samples=4000
    )
    sd = (4 + np.pi**2 / 4) ** 0.5
    assert posterior.mean() == pytest.approx(1, abs=4.5 * sd / posterior.diagnostics["ess"] ** 0.5)
    assert posterior.sd() == pytest.approx(sd, rel=0.1)


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
def test_warm_up_is_shortened_to_fit_a_timeout(clock, monkeypatch):
    run = NUTS._run

    def slowly(self, count, *arguments, **options):
        clock.now += 0.1 * count
        return run(self, count, *arguments, **options)

    monkeypatch.setattr(NUTS, "_run", slowly)
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(defquery model [] (sample (normal 40 0.01)))")
    # Four full warm-ups would take 120 s.
    posterior = lisp.infer("model", algorithm="nuts", timeout=50, workers=1)
    assert "burn_in" not in posterior.diagnostics["findings"]
    assert len(posterior.values) > 200
    assert posterior.mean() == pytest.approx(40, abs=0.005)


@pytest.mark.parametrize("is_walk", [True, False])
def test_effects_move_with_a_coefficient_that_they_are_confounded_with(is_walk):
    random, rows = np.random.default_rng(3), np.arange(60)
    groups, xs = rows if is_walk else rows % 6, random.normal(20, 0.1, 60)
    steps = random.normal(0, 0.1, 60)
    ys = random.normal((steps.cumsum() if is_walk else steps)[groups] + 0.5 * xs, 0.1)
    effects = "(rest (reductions (fn [x _] (sample (normal x s))) start (range 60)))"
    posterior = inferred(
        f"""(let [b (sample (normal 0 1)) start (sample (normal 0 10))
                  s (sample (log-normal -2 0.5)) noise (sample (log-normal -2 0.5))
                  effects (vec {effects if is_walk else "(repeatedly 6 #(sample (normal start s)))"})]
              (doseq [[group x y] (map vector {listed(groups)} {listed(xs)} {listed(ys)})]
                (observe (normal (+ (effects group) (* b x)) noise) y))
              [(log s) (log noise)])""",
        algorithm="nuts",
        samples=4000,
    )
    shared = np.minimum.outer(rows, rows) + 1 if is_walk else np.equal.outer(groups, groups)
    logs = np.mgrid[-4.5:-0.5:25j, -4:-1:25j].reshape(2, -1)
    s, noise = np.exp(logs)[..., None, None]
    covariances = np.outer(xs, xs) + 100 + s**2 * shared + noise**2 * np.eye(60)
    scores = np.linalg.solve(covariances, ys[:, None])[..., 0] @ ys
    scores += np.linalg.slogdet(covariances)[1] + 4 * ((logs + 2) ** 2).sum(0)
    ess = posterior.diagnostics["ess"]
    assert ess > 1000
    assert posterior.diagnostics["mean_tree_depth"] < 4
    for at, mean in enumerate(np.average(logs, 1, np.exp((scores.min() - scores) / 2))):
        assert posterior.mean(at) == pytest.approx(mean, abs=4.5 * posterior.sd(at) / ess**0.5)
