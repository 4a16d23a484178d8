"""Inference over what a simulator draws from `(rng)`, against exact answers."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import printed
from scipy import stats

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.inference.particles.differential_evolution import Piece, TemperedTarget
from lambeth.interpreter.inference.particles.simulator_moves import NoisyMove, SimulatorRound
from lambeth.stdlib.numeric import INF

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")


def walk_by_loop(rng, steps, drift):
    positions = [0.0]
    for _ in range(steps):
        positions.append(rng.normal(positions[-1] + drift))
    return positions[1:]


def walk_by_array(rng, steps, drift):
    return np.cumsum(drift + rng.standard_normal(steps))


def arrivals(rng, rate):
    count, time = 0, rng.exponential(1 / rate)
    while time < 1:
        count, time = count + 1, time + rng.exponential(1 / rate)
    return count


def polar(rng):
    while True:
        x, y = rng.uniform(-1, 1, 2)
        if (square := x * x + y * y) < 1:
            return x * np.sqrt(-2 * np.log(square) / square)


class Walker:
    def __init__(self, rng):
        self.rng, self.position = rng, 0.0

    def step(self):
        self.position += self.rng.normal()
        return self.position


WALK = """(defquery walk [ys]
            (let [drift (sample (normal 0 1))
                  xs (simulate (rng) (count ys) drift)]
              (doseq [[x y] (map vector xs ys)] (observe (normal x 0.3) y))
              {:drift drift :xs xs}))"""


def session(text, **functions):
    lisp = lambeth.Interpreter(seed=1)
    for name, function in functions.items():
        lisp.define(name, function)
    lisp.eval(text)
    return lisp


def seen_walk(steps):
    """Data, with the exact means and sds of the positions and of two more, and the evidence."""
    rng, times = np.random.default_rng(3), np.arange(1.0, steps + 3)
    ys = walk_by_array(rng, steps, 0.5) + rng.normal(0, 0.3, steps)
    prior = np.minimum.outer(times, times) + np.outer(times, times)
    data = prior[:steps, :steps] + 0.09 * np.eye(steps)
    gain = prior[:, :steps] @ np.linalg.inv(data)
    sds = np.sqrt(np.diag(prior - gain @ prior[:steps]))
    return ys, gain @ ys, sds, stats.multivariate_normal(cov=data).logpdf(ys)


@pytest.mark.parametrize(
    "simulate", [pytest.param(walk_by_loop, marks=pytest.mark.slow), walk_by_array]
)
def test_a_walk_is_right_by_default_and_predicts(simulate):
    ys, means, sds, evidence = seen_walk(25)
    fit = session(WALK, simulate=simulate).infer("walk", ys, workers=1)
    assert fit.health.healthy
    assert np.abs((fit.mean("xs") - means[:25]) / sds[:25]).max() < 0.22
    assert fit.sd("xs") == pytest.approx(sds[:25], rel=0.16)
    assert fit.log_evidence == pytest.approx(evidence, abs=1)
    again = fit.predict()
    assert again.mean("observed") == pytest.approx(means[:25], abs=0.1)
    assert again.sd("observed") == pytest.approx(np.hypot(sds[:25], 0.3), rel=0.16)
    later = fit.predict([None, None])
    assert later.mean("observed") == pytest.approx(means[25:], abs=0.3)
    assert later.sd("observed") == pytest.approx(np.hypot(sds[25:], 0.3), rel=0.16)


@pytest.mark.parametrize(
    ("algorithm", "samples"),
    [
        pytest.param("lmh", 20_000, marks=pytest.mark.slow),
        ("rmh", 20_000),
        pytest.param("parallel-tempering", 800, marks=pytest.mark.slow),
    ],
)
def test_chains_move_a_few_draws_at_a_time(algorithm, samples):
    ys, means, sds, _ = seen_walk(4)
    fit = session(WALK, simulate=walk_by_loop).infer(
        "walk", ys, algorithm=algorithm, samples=samples, chains=1, workers=1
    )
    assert np.abs((fit.mean("xs") - means[:4]) / sds[:4]).max() < 0.45
    assert fit.sd("xs") == pytest.approx(sds[:4], rel=0.3)


@pytest.mark.parametrize(
    ("algorithm", "samples"),
    [("rmh", 12_000), pytest.param("tempered-smc", 400, marks=pytest.mark.slow)],
)
def test_the_number_of_draws_may_vary(algorithm, samples):
    text = """(defquery counted []
                (let [rate (sample (gamma 2 0.5)) g (rng) n (arrivals g rate) x (polar g)]
                  (observe (normal n 1.5) 9)
                  (observe (normal x 0.5) 2)
                  {:rate rate :n n :x x}))"""
    lisp = session(text, arrivals=arrivals, polar=polar)
    fit = lisp.infer("counted", algorithm=algorithm, samples=samples, chains=1, workers=1)
    counts = np.arange(40)
    weights = stats.nbinom(2, 1 / 3).pmf(counts) * stats.norm(counts, 1.5).pdf(9)
    count = np.average(counts, weights=weights)
    wanted = {"n": count, "rate": (2 + count) / 1.5, "x": 1.6}
    for name, mean in wanted.items():
        assert fit.mean(name) == pytest.approx(mean, abs=0.35 * fit.sd(name))


def scaled(rng, x):
    """Four draws that depend on x, each in its own way."""
    one, other = rng.normal(0, [x, 1]).tolist()
    return one + 0 * other, x * rng.standard_normal(), rng.exponential(x), rng.gamma(2, x)


@pytest.mark.parametrize(
    "move",
    [
        NoisyMove(INF, 1, holds="draws"),
        NoisyMove(1, 1, holds="products"),
        NoisyMove(INF, 1, 0.6, True),
        NoisyMove(INF, 0, 0.5, True),
        NoisyMove(0, 0, 0),
    ],
)
def test_each_move_of_a_population_leaves_the_prior_as_it_is(move, monkeypatch):
    """Its guide is fitted to data, so a wrong ratio would draw the runs towards them."""
    text = """(defquery q []
                (let [x (sample (gamma 3 2)) draws (scaled (rng) x)]
                  (doseq [each draws] (observe (normal each 1) 3))
                  [x draws]))"""
    lisp = session(text, scaled=scaled)
    monkeypatch.setattr(SimulatorRound, "moves", (move,))
    seeds = iter(np.random.SeedSequence(1).spawn(601))
    with lisp.evaluator.active():
        prior = SimulatorRound(Model(lisp.query("q"), None), None)
        before = prior(Piece(next(seeds), 600)).particles
        guide = replace(prior, target=TemperedTarget(0.3)).fitted_to(before).noise
        points = tuple(each.point() for each in before)
        moving = replace(prior, guides=points, spreads=dict.fromkeys(points[0], 1), noise=guide)
        outcomes = [moving(Piece(next(seeds), 2, each)) for each in before]
    assert guide.fitted
    assert sum(each.accepted for each in outcomes) > 150
    old, new = (
        np.log(np.abs([[each.end[1].items()[0], *each.end[1].items()[1]] for each in particles]))
        for particles in (before, [each.particles[-1] for each in outcomes])
    )
    for change in (new - old, new**2 - old**2):
        assert np.all(abs(change.mean(0)) <= 4 * change.std(0) / 600**0.5 + 1e-9)


@pytest.mark.slow
def test_tempering_is_calibrated():
    """Over data simulated from the prior, the true value's rank in the posterior is uniform."""
    text = """(defquery q [ys]
                (let [x (sample (gamma 3 2))]
                  (doseq [[each y] (map vector (scaled (rng) x) ys)] (observe (normal each 0.3) y))
                  x))"""
    lisp, rng, ranks = session(text, scaled=scaled), np.random.default_rng(1), []
    for _ in range(40):
        ys = rng.normal(scaled(rng, x := rng.gamma(3, 0.5)), 0.3)
        fit = lisp.infer("q", ys, algorithm="tempered-smc", samples=100, workers=1)
        ranks.append(np.mean(np.array(fit.values) < x))
    assert stats.kstest(ranks, "uniform").pvalue > 0.005


@pytest.mark.parametrize(
    ("definitions", "x", "replays"),
    [
        ("", "(first (map #(.normal (rng) %) [0]))", True),
        ("(defn f [n] (if (pos? n) (+ 0 (f (dec n))) (.normal (rng))))", "(f 3)", True),
        ("", "((fn f [n] (if (pos? n) (+ 0 (f (dec n))) (.normal (rng)))) 3)", True),
        ("(defm f [n] (.normal (rng)))", "(let [g (mem f)] (g 1) (g 1))", True),
        ("", "(let [g (rng)] (.normal g) (sample (flip 0.5)) (.normal g))", True),
        ("", "(.wald (rng) 1e-9 1) (.normal (rng (sample (uniform-discrete 0 1000000))))", True),
        ("", "(first (.normal (rng) :size 3000))", True),
        ("(def g (rng))", "(.normal g)", False),
        ("", "(first (filter some? (repeatedly #(.normal (rng)))))", False),
        ("", "(second (iterate (fn [_] (.normal (rng))) 0))", False),
        ("(defn xs [] (lazy-seq (cons (.normal (rng)) (xs))))", "(second (xs))", False),
        (
            "(defdist d [] [] (sample* [_] (.normal (rng))) (observe* [_ x] (* -0.5 x x)))",
            "(sample (d))",
            True,
        ),
    ],
)
def test_rng_may_be_called_anywhere(definitions, x, replays):
    text = f"{definitions} (defquery q [] (let [x (do {x})] (observe (normal x 1) 2) x))"
    fit = session(text).infer("q", algorithm="lmh", samples=2000, chains=1, workers=1)
    assert (fit.mean(), fit.sd()) == pytest.approx((1, 0.5**0.5), abs=0.25)
    if replays:
        assert fit.predict().mean("observed") == pytest.approx([fit.mean()], abs=0.12)
    else:
        with pytest.raises(lambeth.Unsupported, match="randomness outside"):
            fit.predict()


@pytest.mark.parametrize(
    ("step", "replays"), [("(.step walker)", False), ("(.normal (rng) x)", True)]
)
def test_particles_part_after_resampling(step, replays):
    text = f"""(defquery filtered [ys]
                 (let [walker (make-walker (rng))]
                   (reduce (fn [x y] (let [x {step}] (observe (normal x 0.3) y) x)) 0 ys)))"""
    lisp = session(text, **{"make-walker": Walker})
    fit = lisp.infer("filtered", [0.0] * 12, algorithm="smc", samples=300, workers=1)
    assert len(set(fit.values)) > 90
    assert (fit.mean(), fit.sd()) == pytest.approx((0, 0.288), abs=0.1)
    if replays:
        assert fit.predict().mean("observed")[-1] == pytest.approx(fit.mean(), abs=0.1)
    else:
        with pytest.raises(lambeth.Unsupported, match="past an observe"):
            fit.predict()


def test_trace_shows_each_call_with_its_density():
    lisp = session(WALK, simulate=walk_by_loop)
    events = lisp.eval("(:events (trace walk [[1.0 2.0]]))")
    assert [each["name"] for each in events[:3]] == ["drift", "normal 0", "normal 1"]
    drift, first, second = (each["value"] for each in events[:3])
    assert events[2]["score"] == pytest.approx(stats.norm(first + drift).logpdf(second))
    assert "sample normal 1" in printed("(trace walk [[1.0 2.0]])", lisp)


def test_a_loaded_fit_predicts_when_given_its_query(tmp_path):
    ys, lisp = seen_walk(3)[0], session(WALK, simulate=walk_by_array)
    fit = lisp.infer("walk", ys, algorithm="rmh", samples=600, workers=1)
    fit.save(path := tmp_path / "walk.npz")
    with pytest.raises(lambeth.Unsupported, match="load_posterior"):
        lambeth.load(path).predict()
    other = session(WALK, simulate=walk_by_array)
    loaded = other.load_posterior(path, "walk", ys)
    assert loaded.predict().mean("observed") == pytest.approx(fit.predict().mean("observed"))
    assert len(loaded.extend(200).predict().values) == 800
    with pytest.raises(lambeth.LambethError, match="not what they were"):
        other.load_posterior(path, "walk", ys + 1)


def test_workers_agree_with_one_process():
    ys, lisp = seen_walk(3)[0], session(WALK, simulate=walk_by_loop)
    one, two = (
        lisp.infer("walk", ys, algorithm="tempered-smc", samples=200, seed=2, workers=workers)
        for workers in (1, 2)
    )
    assert one.mean("drift") == two.mean("drift")
    assert one.predict().mean("observed") == pytest.approx(two.predict().mean("observed"))
