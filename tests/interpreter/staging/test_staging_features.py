"""What stages means what it does on traces, and what does not is refused with a reason."""

import pickle

import numpy as np
import pytest
from feature_programs import FEATURES, PRELUDE, staged
from graph_reference import evaluate

from lambeth import Unsupported
from lambeth.interpreter.graph.result_layout import ResultLayout
from lambeth.interpreter.graph.unroll import unroll
from lambeth.stdlib.random import Source


@pytest.mark.parametrize("name", FEATURES)
def test_feature(name):
    program = staged(FEATURES[name])
    assert len(program.check(4)) < 4
    if "process" not in name:
        program.check(1, unroll(program.graph))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("(observe (normal 0 mu) 1)", "is not a distribution"),
        ("(nth [1 2] k)", "index 2 is out of range for 2 items"),
        ("(/ 1 k)", "division by zero"),
        ("(observe (normal 0 1) (nth [1 nil 2] k))", "the observed value is nil"),
        ("(factor (log mu))", "NaN"),
        ("(when (pos? mu) (sample 3))", "3 is not a distribution"),
        ("(case k 0 :a 1 :b)", "no clause matches 2"),
        ("(doseq [y ys] (sample (discrete [y (+ 3 mu) k])))", "is not a distribution"),
        ("(sample (mvn [0 0] [[1 sd] [sd 1]]))", "positive definite"),
        ('(when (pos? mu) (throw (ex-info "too high" {})))', "too high"),
    ],
)
def test_a_fault_is_the_trace_engines(body, message):
    errors = staged(body).check(12)
    assert errors
    assert all(message in error.message for error in errors)


def test_a_fault_after_a_weight_of_zero_does_not_count():
    assert not staged("(condition (pos? mu)) (sample (normal 0 mu))").check(12)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("(loop [n 0] (if (sample (flip 0.5)) n (recur (inc n))))", "has no bound"),
        ("(repeatedly (sample (poisson 3)) #(sample (flip 0.5)))", "has no bound"),
        ("(+ mu (rand))", "outside the trace"),
        ("(println mu)", "println is not pure"),
        ("(repeat mu)", "endless"),
        ("(str mu)", "str needs to know"),
        ("{mu 1}", "needs to know"),
        ("#{mu}", "needs to know"),
        ("(try (/ 1 k) (catch Exception e 0))", "may be caught"),
        ("(let [f (mem (fn [x] (sample (normal 0 1))))] (f mu))", "arguments are random"),
        ("(let [f (mem (fn [x] (sample (normal 0 1))))] (f 1) f)", "the run's memory"),
        ("(reduce (fn [n _] (* n (+ 2 k))) 1 (range 100))", "too large"),
    ],
)
def test_a_refusal_gives_the_place_and_the_reason(body, reason):
    with pytest.raises(Unsupported, match=reason) as refusal:
        staged(body)
    assert refusal.value.line == PRELUDE.count("\n") + 1


def test_a_long_loop_has_its_mem_choices_in_a_plate_before_it():
    program = staged(
        "(let [f (mem (fn [g] (sample (normal mu 1))))] (doseq [g many] (observe (normal (f g) sd) 0.5)))"
    )
    assert [plate.axis.size for plate in program.plates] == [7, 100]
    outcome = evaluate(program.graph, source=Source(1))
    assert outcome.log_density == pytest.approx(program.trace(outcome.made).log_density)


@pytest.mark.parametrize("seed", range(4))
def test_a_mem_call_that_is_repeated_in_one_arm_makes_one_choice(seed):
    program = staged(
        """(let [f (mem #(sample (normal mu 1))) guesses (sample (flip 0.5))]
             (doseq [g many] (observe (normal (if guesses 0 (f)) sd) 0.5)))"""
    )
    assert [plate.axis.size for plate in program.plates] == [99]
    outcome = evaluate(program.graph, source=Source(seed))
    assert outcome.log_density == pytest.approx(program.trace(outcome.made).log_density)


def test_a_query_may_return_a_closure():
    program = staged("(fn [x] (+ mu (* k x)))")
    outcome = evaluate(program.graph, source=Source(3))
    mu, _, k = (value for _, value in outcome.made)
    with program.lisp.evaluator.active():
        assert outcome.result(10) == mu + k * 10


def test_a_layout_gives_paths_and_pickles():
    layout = ResultLayout(
        staged("{:mu mu :all (mapv #(* sd %) ys) :name (nth [:a :b :c] k)}").graph.result
    )
    assert [output.shape for output in layout.outputs] == [(), (20,), ()]
    assert [(str(key), slot) for (key,), slot in layout.paths.items()] == [(":mu", 0), (":all", 1)]
    value = pickle.loads(pickle.dumps(layout.rebuild))([1, np.zeros(20), 2.0])
    assert repr(value) == f"{{:mu 1.0, :all [{' '.join(['0.0'] * 20)}], :name :c}}"
