"""Random programs mean the same in every mode of the compiler, and resume any number of times."""

import random
import re

import pytest
from block_machine import BlockMachine
from helpers import printed

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.driver.workers.serialisation import SharedParts
from lambeth.interpreter.inference.traces.event_recorder import Tracer
from lambeth.interpreter.inference.traces.runner import Runner
from lambeth.interpreter.runtime.pauses import DISTRIBUTION, LOG_WEIGHT, RESULT, RESUME, Mode
from lambeth.stdlib.random import Source

PRELUDE = """
(defn call-twice [f x] (f (f x)))
(defn walk [n f] (if (< n 1) (f 0) (+ (walk (dec n) f) (sample (uniform-discrete 0 3)))))
(def shared (mem (fn [key] (sample (uniform-discrete 0 9)))))
"""

TEMPLATES = [
    "(+ {e} {e})",
    "(mod (* {e} {e}) 7)",
    "(sample (uniform-discrete 0 (inc (mod {e} 4))))",
    "(do (observe (normal (mod {e} 5) 2) 1.0) {e})",
    "(if (sample (flip 0.5)) {e} {e})",
    "(if (and (< {e} 3) (or (sample (flip 0.5)) (= {e} 1))) {e} {e})",
    "(let [{v} {e}] (+ {x} {x}))",
    "(let [f (fn [{v}] {x})] (+ (f {e}) (f {e})))",
    "(call-twice (fn [{v}] {x}) {e})",
    "((nth [inc (fn [{v}] {x})] (mod {e} 2)) {e})",
    "(walk (mod {e} 3) (fn [{v}] {x}))",
    "(reduce + (map (fn [{v}] {x}) [{e} {e}]))",
    "(reduce (fn [total {v}] (+ total {x})) {e} (range (mod {e} 3)))",
    "(count (filter (fn [{v}] (< {x} 2)) [1 {e}]))",
    "(or (some (fn [{v}] (when (< {x} 1) {v})) [1 2]) {e})",
    "(loop [{v} 0 total {e}] (if (< {v} 2) (recur (inc {v}) (+ total {x})) total))",
    "(reduce + (for [a (range 2) {v} [a 2] :when (< {x} 5)] {x}))",
    "(shared (mod {e} 2))",
    "(let [f (mem (fn [{v}] {x}))] (+ (f 1) (f (mod {e} 2))))",
    "(+ (store :n {e}) {e} (retrieve :n))",
    "(catch :out (+ {e} (if (< {e} 2) (throw :out {e}) 1)))",
    "(try (+ {e} (mod 5 (mod {e} 2))) (catch Exception e {e}) (finally {e}))",
    "(apply max {e} [{e} {e}])",
]


def expression(rng, depth, names):
    if depth == 0 or rng.random() < 0.1:
        return rng.choice([*names, *names, "1", "(sample (uniform-discrete 0 5))"])
    name = f"v{depth}"

    class Parts(dict):
        def __missing__(self, key):
            if key == "v":
                return name
            return expression(rng, depth - 1, [*names, name] if key == "x" else names)

    return rng.choice(TEMPLATES).format_map(Parts())


def outcome(model, mode):
    """A seeded run's result and weight. Each pause is first resumed with a value that is dropped."""
    runner, spare = Runner(model, Source(1), mode), Source(2)
    with runner.running() as run:
        pause = runner.start(run)
        total = pause[LOG_WEIGHT]
        while pause[RESUME]:
            for source in (spare, runner.source):
                run.random, distribution = source, pause[DISTRIBUTION]
                resumed = pause[RESUME](run, pause, distribution and distribution.sample(source))
            pause = resumed
            total += pause[LOG_WEIGHT]
    return pause[RESULT], total


@pytest.mark.parametrize("seed", range(60))
def test_all_modes_agree_with_ordinary_code(seed):
    body = expression(random.Random(seed), 3, [])
    lisp = lambeth.Interpreter()
    lisp.eval(PRELUDE)
    model = Model(lisp.eval(f"(query [] {body})"), None)
    lisp.eval(f"""(def seen [])
                  (defn observe [d y] (def seen (conj seen (observe* d y))) nil)
                  (defn plain [] {body})""")
    lisp.evaluator.run.random = Source(1)
    expected = lisp.eval("(plain)"), pytest.approx(sum(lisp.eval("seen")))
    if not any(form in body for form in ("(map ", "(filter ", "(for ")):
        assert outcome(model, Mode.NEVER) == expected
    expected = outcome(model, Mode.NEVER)
    for mode in (Mode.SAMPLES, Mode.OBSERVES, Mode.WEIGHTS):
        assert outcome(model, mode) == (expected[0], pytest.approx(expected[1]))
    trace = Tracer(model, Source(1)).trace()
    assert trace.end[RESULT] == expected[0]

    copy = SharedParts([]).unpack(SharedParts([]).pack((model, trace.choices)))
    replayed = Tracer(copy[0], Source(3)).trace(copy[1])
    assert (replayed.end[RESULT], replayed.log_joint) == (expected[0], trace.log_joint)


BODIES = [
    "(first (drop 3 (map inc (filter odd? (iterate inc (sample (poisson 3)))))))",
    "(let [f (fn [g] (map g [1 2]))] (mapv #(vec (f %)) [inc #(sample (poisson %))]))",
    "(let [f (fn sum ([] 0) ([a & more] (factor (- a)) (+ a (apply sum more))))] (f 1 2 3))",
    "((fn down [n] (if (pos? n) (inc (down (dec n))) (sample (poisson 3)))) 10000)",
    *(expression(random.Random(seed), 3, []) for seed in range(40)),
]


@pytest.mark.parametrize("body", BODIES, ids=range(len(BODIES)))
def test_the_complete_block_form_means_the_same(body):
    lisp = lambeth.Interpreter()
    lisp.eval(PRELUDE)
    model = Model(lisp.eval(f"(query [] {body})"), None)
    result, log_weight = outcome(model, Mode.NEVER)
    with Runner(model, Source(1), Mode.NEVER).running() as run:
        run.memory, run.scope = model.memory, None
        assert BlockMachine(model, run).outcome() == (result, pytest.approx(log_weight))


def arithmetic(rng, depth):
    """An expression whose operators are holes, to be named directly or hidden from the compiler."""
    if depth == 0:
        return rng.choice(
            ["a", "b", "x", "y", "0", "1", "2", "1.0", "-3", "9007199254740993", "1/2"]
        )
    one, two, three = (arithmetic(rng, rng.randrange(depth)) for _ in range(3))
    return rng.choice(
        [
            *(f"(<{op}> {one} {two})" for op in ("+", "-", "*", "/", "max")),
            *(f"(<{op}> {one})" for op in ("abs", "-", "sqrt", "inc")),
            f"(if (or (<<> {one} {two}) (and (<=> {two} 1) (<>=> {three} 2))) {two} {three})",
            f"(loop [b {one} i 0] (if (and (<<> b 3) (< i 2)) (recur {two} (inc i)) (<*> 2 b)))",
        ]
    )


@pytest.mark.parametrize("seed", range(6))
def test_what_is_known_of_types_changes_no_result(seed):
    rng, lisp = random.Random(seed), lambeth.Interpreter()
    lisp.eval("(def ^:dynamic hide identity)")
    for _ in range(40):
        holes = arithmetic(rng, 3)
        plain, hidden = (
            printed(
                f"""(mapv (fn [a] (let [b (+ a 0.5)]
                                    (vec (for [x [2.0 -1.5] y [1 2.5]]
                                           (try {re.sub(r"<([^ ]+)> ", form, holes)}
                                                (catch Exception e :fault))))))
                          [0 3 2/3 1.0 ##NaN])""",
                lisp,
            )
            for form in (r"\1 ", r"(hide \1) ")
        )
        assert plain == hidden, holes


@pytest.mark.parametrize(
    ("start", "end", "value"), [("a (+ x 1) b (+ x 2)", "a", "3"), ("a + b *", "(a x 3)", "5")]
)
def test_a_long_chain_of_swaps_compiles(start, end, value):
    swaps = "c (if (pos? x) b a) b (if (pos? x) a b) a c " * 60
    body = f"(let [x (sample (dirac 2)) {start} {swaps}] {end})"
    assert printed(f"(:result (first (doquery :lmh (query [] {body}) [] :engine :trace)))") == value
