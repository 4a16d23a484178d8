"""Loops over data are plates, however they are written, and mean what they do on traces."""

from pathlib import Path

import pytest
from loop_programs import DATA, LOOPS, MU
from staged import Staged

import lambeth
from lambeth.interpreter.driver.plans import stage_model
from lambeth.interpreter.graph.unroll import unroll
from lambeth.interpreter.staging import constant_evaluation

WORKLOADS = Path(__file__).parents[3] / "benchmarks" / "workloads"


@pytest.mark.parametrize(
    ("name", "shape", "sequential"),
    [
        ("line", (1, 2, 1), [False]),
        ("hmm", (1, 1, 1), [True]),
        ("volatility", (1, 1, 1), [True]),
        ("clusters", (2, 2, 1), [False, False]),
    ],
)
def test_workloads(name, shape, sequential):
    staged = Staged((WORKLOADS / f"{name}.clj").read_text(), name=name)
    assert staged.shape == shape
    assert [plate.sequential for plate in staged.plates] == sequential
    assert not any(plate.recurrences for plate in staged.plates)
    assert not staged.check(2)


@pytest.mark.parametrize("columns", ["xs ys", "xs ys groups xs ys"])
def test_long_columns_are_paired_in_place(columns, monkeypatch):
    monkeypatch.setattr(constant_evaluation, "LONG_COLUMN", 10)
    body = f"(doseq [[x y] (map vector {columns})] (observe (normal (* mu x) 1) y))"
    staged = Staged(f"(let [{MU}] {body})", **DATA)
    assert staged.shape == (1, 1, 1)
    assert not staged.check(2)


# Each body has mu in scope. The numbers are its plates, choices, observations and recurrences.
@pytest.mark.parametrize("name", LOOPS)
def test_loop(name):
    body, *shape = LOOPS[name]
    staged = Staged(f"(let [{MU}] {body})", **DATA)
    assert not staged.check(3)
    assert not staged.check(2, unroll(staged.graph))
    assert [*staged.shape, sum(len(plate.recurrences) for plate in staged.plates)] == shape


@pytest.mark.parametrize("first", ["[]", "[mu 1.0 2.0]"])
def test_a_step_may_read_the_last_few_before_it(first):
    step = "(fn [xs _] (conj xs (sample (normal (- (reduce + (take-last 3 xs))) 1))))"
    staged = Staged(f"(let [{MU}] (reduce {step} {first} (range 200)))")
    assert len(staged.plates) == 1
    assert not staged.check(2)


def test_a_long_recursion_on_a_known_tree_stages_inside_a_loop_over_data():
    tree = "(fn up [depth y] (if (zero? depth) (* mu y) (+ (up (dec depth) y) (up (dec depth) (- y 1)))))"
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"""(defn score [mu y] (observe (normal ({tree} 9 y) 1e3) y))
                  (defquery rows [] (let [{MU}] (doseq [y (range 40)] (score mu y))))
                  (defquery once [] (let [{MU}] (score mu 1)))""")
    assert len(stage_model(lisp._model("rows", ())).body) < 5
    with pytest.raises(lambeth.LambethError, match="over 4,000 calls; ask for the graph engine"):
        stage_model(lisp._model("once", ()))
