"""Machine code gives the trace engine's results, weights and errors, on the same choices."""

import random

import pytest
from both_engines import outcomes
from open_programs import PRELUDE, program

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.inference.native.particles import NativeImportance
from lambeth.interpreter.inference.traces.runner import Runner
from lambeth.interpreter.runtime.pauses import RESULT, Mode
from lambeth.stdlib.random import Source
from lambeth.stdlib.values import Vector

VALUES = """[nil true false 0 1 2 3 -1 7 40 -33 562949953421311 -562949953421311 562949953421312
  94906267 1/2 -7/3 0.0 -0.0 1.0 2.5 -3.75 1e300 ##Inf ##NaN :a :b "a" \\a 'x inc < +
  [] [1] [1 2] [:a 1.5] [3 1 2 1] [[:a 1] [:b 2]] [[1 2] [3 4]] [0 1] (vec (range 70)) (conj (vec (range 40)) 1)
  () '(1 2) '(3 2.5 1) (cons 1 [2]) (range 4) (range 9 0 -2) (rest [1 2 3]) (map inc [1 2]) (repeat 3 :a)
  {} {:a 1} {:a {:b 2} 1 2} {[1 2] 3 "a" 4 1.0 5} (zipmap (range 20) (range 20)) #{} #{1 2} #{:a [1 2]} (set (range 30))
  (sorted-map 1 2) (clojure.core.matrix/array [1.0 2.0]) (normal 0 1) (flip 0.5) (CRP 1) (discrete [1 2]) (categorical {:a 1 :b 3})]"""
ARITIES = {
    1: """- inc dec abs zero? pos? neg? even? odd? int round not nil? some? boolean count empty? not-empty
      seq first second rest next last butlast peek pop reverse vec set keys vals key val distinct
      frequencies sort doall vector? list? map? set? seq? sequential? coll? fn? number? integer? float?
      keyword? symbol? string? discrete categorical CRP produce flip poisson flatten ffirst fnext nfirst
      nnext drop-last rseq dedupe empty record? sum mean""",
    2: """+ - * / quot rem mod max min < <= > == = not= get contains? nth conj cons concat into merge dissoc
      disj take drop nthnext subvec get-in zipmap list vector hash-map hash-set apply normal
      observe* absorb mixture nthrest split-at take-last drop-last take-nth partition-all interleave
      interpose replace find select-keys .indexOf %partition-by-keys""",
    3: "+ < get nth assoc assoc-in get-in subvec concat",
}
CALLS = [(name, count) for count, names in ARITIES.items() for name in names.split()]


def check_primitive(name, count, trials):
    lisp, rng = lambeth.Interpreter(), random.Random(name)
    names = " ".join("abc"[:count])
    values = lisp.eval(f"(require 'clojure.core.matrix) (query [] {VALUES})")
    values = Runner(Model(values, None), Source(0), Mode.NEVER)
    with values.running() as run:
        values = values.start(run)[RESULT]
    query = lisp.eval(f"(query [{names}] ({name} {names}))")
    for _ in range(trials):
        given = Vector(tuple(rng.choice(values.items()) for _ in range(count)))
        expected, found = outcomes(query, given)
        if found != expected and not (found and found[0].startswith("only the trace engine")):
            yield given, expected, found


@pytest.mark.parametrize(("name", "count"), CALLS[::6])
def test_a_primitive_on_any_values(name, count):
    assert [*check_primitive(name, count, 60)] == []


@pytest.mark.slow
@pytest.mark.parametrize(("name", "count"), CALLS)
def test_each_primitive_on_many_values(name, count):
    assert [*check_primitive(name, count, 100 * count**2)] == []


def differences(seed):
    lisp = lambeth.Interpreter()
    query = lisp.eval(PRELUDE + program(seed))
    pairs = (outcomes(query, seed=run) for run in range(8))
    return [(expected, found) for expected, found in pairs if expected != found]


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 200))]
)
def test_a_generated_program(seed):
    assert differences(seed) == []


@pytest.mark.parametrize(
    "body",
    [
        """(let [s (sample (gamma 2 1)) law (mvn [1 s] [[2 1/2] [0.5 (inc s)]])]
             (observe law '(0.3 -1)) [(sample law) law])""",
        "(observe (mvn [0 0] [[1 2] [2 (sample (beta 1 1))]]) [0 0])",
        "(observe (mvn [0 0] [[1 0.5] [0.1 (+ 1 (sample (beta 1 1)))]]) [0 0])",
        "(observe (mvn [0 (sample (beta 1 1))] [[1 0] [0 1]]) [0 0 0])",
        """(let [process (reduce (fn [process _] (absorb process (sample (produce process))))
                                 (DP (sample (gamma 2 1)) (normal 0 1)) (range 6))]
             [process (produce process) (absorb process :a)])""",
        "(observe* (DP (sample (gamma 2 1)) (normal 0 1)) 1.0)",
        """(let [law (dirichlet [1 1/2 (sample (gamma 2 1))])]
             (observe law '(0.2 0.5 0.3)) [(sample law) law])""",
        """(let [law (dirichlet [0.01 2 (sample (gamma 2 1))])]
             (mapv #(observe* law %) [[5e-324 0.5 0.5] [0.5 0 0.5] [0.5 0.6 0.1] [-0.5 1 0.5]]))""",
        "(observe (dirichlet [0 (sample (gamma 2 1))]) [0.5 0.5])",
        "(observe (dirichlet [1 (sample (gamma 2 1))]) [0.5 0.25 0.25])",
    ],
)
def test_an_array_family_or_a_process_as_a_record(body):
    expected, found = outcomes(lambeth.Interpreter().eval(f"(query [] {body})"))
    assert found == expected


def test_a_program_on_trees_stays_in_machine_code():
    query = lambeth.Interpreter().eval("""(require 'clojure.walk)
      (query [] (let [n (sample (poisson 2)) tree (list '+ n (list '- "x" [n 3]))]
        [(flatten tree) (tree-seq coll? rest tree) (clojure.walk/postwalk-replace {'x n} tree)
         (distinct? n 1 2) (distinct? n n) (partition-by coll? tree) (interleave tree tree)]))""")
    expected, found = outcomes(query)
    assert found == expected
    assert NativeImportance(Model(query, None), Source(0)).crossings_a_run(3) == 0
