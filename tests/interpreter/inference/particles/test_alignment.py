"""Where SMC pauses, and the alive filter."""

from math import exp, log

import numpy as np
import pytest
from helpers import inferred

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.inference.core.alive_filter import gather_survivors
from lambeth.interpreter.inference.traces.runner import Runner
from lambeth.interpreter.runtime.pauses import LOG_WEIGHT, RESULT, RESUME, Mode
from lambeth.stdlib.random import Source
from lambeth.stdlib.values import Vector

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

DEFINITIONS = """
(defn noise [] (sample (normal 0 1)))
(defn hidden [t] (let [t (- t (sample (exponential 1)))]
                   (if (pos? t) (do (factor -1.0) (inc (hidden t))) 0)))
(defn walk [[y left right]]
  (let [n (hidden 2.0)]
    (factor (- 0.0 y))
    (if left (+ n y (walk left) (walk right)) (+ n y))))
(defn visit [ys]
  (if (and (seq ys) (sample (flip 0.8)))
    (do (observe (normal (noise) 1) (first ys)) (inc (visit (rest ys))))
    0))
"""


def runs(body, count=40):
    """For each run, its result, its number of pauses and its whole log weight."""
    query = lambeth.Interpreter(seed=1).eval(f"{DEFINITIONS} (query [] (let [x {body}] (noise) x))")
    runner, found = Runner(Model(query, Vector(())), Source(1), Mode.WEIGHTS), []
    with runner.running() as run:
        for _ in range(count):
            pauses = [runner.start(run)]
            while pauses[-1][RESUME]:
                pauses.append(pauses[-1][RESUME](run, pauses[-1], None))
            total = sum(each[LOG_WEIGHT] for each in pauses)
            found.append((pauses[-1][RESULT], len(pauses) - 1, total))
    return found


def test_runs_pause_once_at_each_node_of_a_tree_and_lose_no_weight():
    found = runs("(walk [1 [2 [3] [4]] [5]])")
    assert {pauses for _, pauses, _ in found} == {5}
    assert len({result for result, _, _ in found}) > 3
    assert all(total == -result for result, _, total in found)


@pytest.mark.parametrize(
    "step",
    [
        "(dotimes [_ (sample (poisson 2))] (noise) (factor -1.0)) (observe (normal 0 1) y)",
        "(dotimes [_ (sample (poisson 2))] (observe (normal (noise) 1) y))",
        "(when (pos? (noise)) (observe (normal 0 1) y))",
        "(if (pos? (noise)) (observe (normal 0 1) y) (do (factor -1.0) (noise) (factor -1.0)))",
        "(condition (< (noise) 100))",
    ],
)
@pytest.mark.parametrize(
    "loop",
    [
        "(doseq [y [1 2 3]] %s)",
        "(reduce (fn [x y] %s (+ x (noise))) 0 [1 2 3])",
        "(last (mapv (fn [y] %s) [1 2 3]))",
    ],
)
def test_runs_pause_once_for_each_datum(loop, step):
    assert {pauses for _, pauses, _ in runs(loop % step)} == {3}


@pytest.mark.parametrize(
    ("body", "others"),
    [
        ("(visit (range 9))", 0),
        ("(hidden 4.0)", 0),
        ("(reduce + (for [ys [(range 9) (range 5)]] (do (factor -1.0) (visit ys))))", 2),
        ("(if (pos? (noise)) (count (mapv #(observe (normal (noise) 1) %) [1 2 3])) 0)", 0),
    ],
)
def test_unaligned_observes_still_pause_where_nothing_better_follows(body, others):
    found = runs(body)
    assert all(pauses >= result + others for result, pauses, _ in found)
    assert max(result for result, _, _ in found) >= 3


@pytest.mark.parametrize("engine", ["trace", "native"])
def test_deferred_weights_give_the_exact_evidence(engine):
    # Each node has a Poisson(2) number of hidden events, each of weight 1/e.
    body = "(walk [0 [0 [0] [0]] [0]])"
    fit = inferred(body, DEFINITIONS, algorithm="smc", samples=8000, engine=engine)
    assert fit.log_evidence == pytest.approx(5 * 2 * (exp(-1) - 1), abs=0.15)
    assert fit.mean() == pytest.approx(10 / exp(1), abs=0.35)


@pytest.mark.parametrize("engine", ["trace", "native"])
def test_a_population_survives_conditions_that_each_kill_nearly_all(engine):
    # One try would leave no particle of 100 at more than half of the 20 stages.
    body = """(let [x (sample (flip 0.5))]
                (dotimes [_ 20] (condition (= 0 (sample (uniform-discrete 0 200))))) (noise))"""
    options = {"algorithm": "smc", "samples": 100, "engine": engine, "timeout": 60}
    fit = inferred(body, DEFINITIONS, **options)
    # Each stage has about nine survivors, so the sd is about 1.5, and the log is low by about 1.
    assert fit.log_evidence == pytest.approx(-20 * log(200) - 1, abs=6)


@pytest.mark.parametrize(("chance", "most"), [(0.02, 100), (0.2, 100), (0.02, 3)])
def test_the_alive_filter_is_unbiased(chance, most):
    generator, parents = np.random.default_rng(1), np.ones(8, bool)

    def attempt():
        return generator.random(8) < chance
        yield

    def finished(steps):
        with pytest.raises(StopIteration) as end:
            next(steps)
        return end.value.value

    def estimate():
        first = finished(attempt())
        found = finished(gather_survivors(first, parents, np.asarray, attempt, most))
        if not found:
            return first.mean()
        return sum(len(rows) for _, rows in found.tries) * exp(found.log_scale) / 8

    estimates = np.array([estimate() for _ in range(2500)])
    assert estimates.mean() == pytest.approx(chance, abs=4 * estimates.std() / 50)
