"""Enumeration in arrays gives just what listing the runs one by one does."""

from math import comb
from pathlib import Path

import numpy as np
import pytest

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.inference.exact.enumeration import Enumeration
from lambeth.interpreter.inference.vectorised.solver import enumerate_in_arrays
from lambeth.stdlib.values import Vector, show

PRELUDE = """
(defn pick [items] (nth items (sample (uniform-discrete 0 (count items)))))
(defquery above [low] (let [x (sample (uniform-discrete 0 5))] (condition (>= x low)) x))
(def Above (conditional above))
"""
PROGRAMS = {
    "a draw from an inner answer": "(sample (Above (pick [0 1 3])))",
    "what an inner answer is asked": """
        (let [d (Above (pick [0 2 4]))]
          (factor (* 0.3 (mean d))) (observe (flip (pdf d 4)) true) (pdf d 2))""",
    "a posterior and its evidence": """
        (let [low (pick [0 1 2]) fit (posterior above [low])]
          (factor (log-evidence fit)) (factor (probability fit 4)) [low (sample fit)])""",
    "a query that closes over a choice": """
        (let [bias (pick [0.2 0.5 0.9])
              inner (conditional (query [k] (let [a (sample (flip bias)) b (sample (flip 0.5))]
                                              (condition (or a b k)) a)))]
          (observe (inner (sample (flip 0.3))) true) bias)""",
    "a function that is chosen": """
        (let [f (pick [inc dec #(* 2 %) (fn [x] (sample (Above x)))])] (f (sample (Above 2))))""",
    "a function as an inner argument": """
        (let [limit (pick [1 2 3])
              inner (conditional (query [ok?] (let [x (sample (Above 0))] (condition (ok? x)) x)))]
          (observe (inner #(> % limit)) 4) limit)""",
    "loops of different lengths": """
        (let [xs (repeatedly (sample (Above 2)) #(sample (flip 0.4)))]
          (doseq [x xs] (observe (flip (if x 0.9 0.2)) true)) xs)""",
    "a filter that chooses": "(vec (for [x (range 4) :when (> (sample (Above x)) 3)] x))",
    "a loop that ends early": """
        (loop [at 0 total 0]
          (let [step (sample (Above at))]
            (if (or (= step 4) (= at 3)) [at total] (recur (inc at) (+ total step)))))""",
    "numbers keep their kinds": """
        (let [a (pick [1 1.0 2 1/2]) b (sample (Above 3))]
          (str [(= a 1) (+ a b) (/ b 2) (/ b 2.0) (* b 4000000000 4000000000 b) (= b 3.0) (- b)]))""",
    "zero has a sign": "(let [z (pick [0.0 -0.0])] (str (* z (sample (Above 3)))))",
    "maps and sets": """
        (let [{:keys [n tags]} (pick [{:n 1 :tags #{:a}} {:n 3 :tags #{:a :b}}])]
          (condition (tags (pick [:a :b]))) {:n (apply max [n (sample (Above n))])})""",
    "pure mem": """
        (let [table (mem (fn [low] (Above low)))] (+ (sample (table 3)) (sample (table (pick [1 3])))))""",
    "predicts": "(let [x (sample (Above 2))] (when (odd? x) (predict :odd x)) (predict :x x) nil)",
    "rest arguments": """
        ((fn [a & more] (if more (apply + (sample (Above a)) more) a)) 2 (pick [1 2]) 3)""",
}
REFUSED = {
    "a remembered choice": "(let [f (mem #(sample (Above %)))] (- (f 1) (f 1)))",
    "an atom": "(let [a (atom 0)] (swap! a + (sample (Above 3))) @a)",
    "an inner query with no run": "(sample (Above (pick [1 7])))",
    "a fault in one run": "(/ 1 (- 4 (sample (Above 3))))",
    "a continuous choice": "(sample (normal (sample (Above 3)) 1))",
    "an endless loop": "(loop [] (if (= 4 (sample (Above 3))) 1 (recur)))",
    "a draw outside the trace": "(sample* (Above 3))",
}


def answers_of(text, *solvers):
    lisp = lambeth.Interpreter()
    lisp.eval(text)
    with lisp.evaluator.active():
        return [solve(Model(lisp.query("model"), Vector())) for solve in solvers]


def table_of(answer):
    (draws,) = answer.chains
    rows = zip(draws.values, draws.predicts or [None] * len(draws), strict=True)
    return dict(zip((show(Vector(row)) for row in rows), draws.log_weights, strict=True))


def check_agreement(text):
    ours, listed = answers_of(
        text, enumerate_in_arrays, lambda m: Enumeration(m).answer(10**6, 0.0)
    )
    assert table_of(ours) == pytest.approx(table_of(listed), abs=1e-10)
    assert ours.chains[0].best[0] == pytest.approx(listed.chains[0].best[0])
    assert ours.statistics["runs"] == listed.statistics["runs"]


@pytest.mark.parametrize("name", PROGRAMS)
def test_arrays_agree_with_listed_runs(name):
    check_agreement(f"{PRELUDE} (defquery model [] {PROGRAMS[name]})")


def test_four_levels_of_speakers_and_listeners_agree():
    text = (Path(__file__).parents[3] / "benchmarks/nested/adjective.clj").read_text()
    check_agreement(text.replace("(def n 80)", "(def n 30)") + "(def model adjective)")


def test_a_planner_remembers_each_value_once():
    check_agreement("""
        (declare act)
        (def worth (mem (fn [place left]
          (if (zero? left) (* 0.1 place) (mean ((conditional act) place left))))))
        (defquery act [place left]
          (let [next-worth (worth (+ place (sample (categorical {-1 1 1 1}))) (dec left))]
            (factor (+ next-worth (worth place (dec left))))
            next-worth))
        (defquery model [] (let [at (sample (uniform-discrete 0 99))] (factor (worth at 9)) at))""")


def test_runs_that_meet_in_one_state_go_on_as_one():
    text = f"""{PRELUDE}
        (defquery heads [n]
          (loop [at 0 k 0] (if (= at n) k (recur (inc at) (+ k (- (sample (Above 3)) 3))))))
        (defquery model [] (= 30 (sample ((conditional heads) 60))))"""
    (answer,) = answers_of(text, enumerate_in_arrays)
    assert np.exp(table_of(answer)["[true nil]"]) == pytest.approx(comb(60, 30) / 2**60)


def test_pooled_runs_still_give_the_likeliest_run():
    text = f"""{PRELUDE}
        (defquery model []
          (reduce (fn [k _] (if (sample (flip 0.4)) (inc k) k)) (sample (Above 4)) (range 30)))"""
    (answer,) = answers_of(text, enumerate_in_arrays)
    assert answer.chains[0].best == (pytest.approx(30 * np.log(0.6)), 4)


def test_a_query_that_infers_itself_is_run_once_for_each_argument():
    check_agreement("""
        (declare act)
        (defquery policy [place left]
          (let [step (sample (categorical {-1 1 1 1}))]
            (factor (if (zero? left) (* 0.1 (+ place step))
                      (+ (mean (act (+ place step) (dec left))) (pdf (act place (dec left)) 1))))
            step))
        (def act (conditional policy))
        (defquery model [] (sample (act (sample (uniform-discrete 0 9)) 6)))""")


@pytest.mark.parametrize("name", REFUSED)
def test_what_lanes_cannot_do_is_left_to_the_listing(name):
    text = f"{PRELUDE} (defquery model [] {REFUSED[name]})"
    assert answers_of(text, enumerate_in_arrays) == [None]


def test_a_long_inner_listing_goes_over_to_arrays_with_the_same_answers():
    lisp = lambeth.Interpreter()
    lisp.eval("""
        (defquery larger [tilt]
          (let [a (sample (uniform-discrete 0 70)) b (sample (uniform-discrete 0 70))]
            (factor (* tilt a))
            (> a b)))""")
    tilts, values = np.linspace(0, 0.1, 5), np.arange(70)
    found = [lisp.eval(f"(pdf ((conditional larger) {tilt}) true)") for tilt in tilts]
    assert found == pytest.approx(
        [np.average(values / 70, weights=np.exp(x * values)) for x in tilts]
    )


def test_an_answer_from_arrays_can_predict():
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(
        f"{PRELUDE} (defquery model [y] (let [low (pick [0 4])] (observe (Above low) y) low))"
    )
    fit = lisp.infer("model", 4)
    assert fit.mean() == pytest.approx(4 / 1.2)
    assert np.isclose(fit.predict().mean(), 4 / 1.2, atol=0.05)
