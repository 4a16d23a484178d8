"""A definition that holds a lazy sequence of plain data keeps no query out of machine code."""

import pytest
from both_engines import outcomes

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.stdlib.registry import Effect

QUERY = "(query [] (nth (vec (take 2 xs)) (sample (bernoulli 0.5))))"


def effect_with(definitions):
    return Model(lambeth.Interpreter().eval(f"{definitions} {QUERY}"), None).effect


@pytest.mark.parametrize(
    "code",
    [
        "(map inc [1 2])",
        "(range 0 1 0.1)",
        "(iterate inc 1)",
        "{:a (for [x [1 2]] x) :b [(map inc [1])]}",
        "(map (fn [x] #(+ x %)) [1 2])",
    ],
)
def test_plain_items_add_no_effect(code):
    assert effect_with(f"(def xs {code})") == Effect.SAMPLE
    assert effect_with(f"(def ys {code}) (def xs (map identity ys))") == Effect.SAMPLE


@pytest.mark.parametrize(
    "definitions",
    [
        "(def xs (map (fn [x] #(prn x)) [1 2]))",
        "(def xs (repeatedly rand))",
        "(def xs [#(prn 1)]) (def xs (map identity xs))",
        "(defn f [] 1) (def xs (map (fn [_] #(f)) [1 2])) (defn f [] (prn 1))",
    ],
)
def test_other_items_may_do_anything(definitions):
    assert effect_with(definitions) & Effect.EFFECTFUL


def test_such_a_query_runs_in_machine_code():
    lisp = lambeth.Interpreter(seed=1)
    query = lisp.eval("""(def xs (map inc [1 2]))
      (query [] (loop [n 0] (if (sample (flip 0.5)) (recur (+ n (reduce + xs))) n)))""")
    fit = lisp.infer(query, algorithm="importance", samples=400_000, workers=1)
    assert fit.engine == "native"
    assert fit.mean() == pytest.approx(5, abs=0.05)


@pytest.mark.parametrize(
    "code", ["(filter #(< % 2) (range))", "(iterate #(* % % 2) 1)", "(map #(/ 1 %) [1 1 0])"]
)
def test_machine_code_asks_for_no_item_that_might_not_come(code):
    lisp = lambeth.Interpreter()
    expected, found = outcomes(lisp.eval(f"(def xs {code}) {QUERY}"))
    assert found == expected
