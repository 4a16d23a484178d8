"""Every pure primitive gives the same value, type and error on traces and on the graph.

Each is staged once for each kind of random argument. Its nodes are then worked out at edge values
by NumPy and by machine code, with and without vectors. The registry supplies the primitives.
"""

import math
import random
import sys
from functools import cache
from itertools import product

import numpy as np
import pytest
from helpers import inferred

import lambeth
from lambeth.interpreter.expander.bootstrap import BUILTINS
from lambeth.interpreter.expander.builtin_names import MODULES
from lambeth.interpreter.graph.evaluation import values_of
from lambeth.interpreter.graph.nodes import Axis, index, read
from lambeth.interpreter.graph.result_layout import ResultLayout
from lambeth.interpreter.graph.rewrite import NodeArray, replacement
from lambeth.interpreter.graph.statements import Check, Choice
from lambeth.interpreter.llvm import FLOATS, LANES, LLVMModule
from lambeth.interpreter.llvm.graph_emitter import GraphEmitter
from lambeth.interpreter.llvm.loop_ir import Buffer, LoopStep, Workspace, Write
from lambeth.interpreter.runtime.error_positions import locate
from lambeth.interpreter.staging import stage
from lambeth.interpreter.staging.primitives import rule_of
from lambeth.stdlib.errors import LambethError, Unsupported
from lambeth.stdlib.registry import NAMESPACES, primitive_of
from lambeth.stdlib.values import NUMBER_TYPES, Vector, map_of, ratio, show

SIZES = [0.0, 5e-324, 1e-200, 1e-9, 0.1, 0.5, 1.0, 1.5, 2.0, 2.5, 27.0, 1000.0, 710.2]
SIZES += [0.49999999999999994, 2.0**53, 2.0**63, 1e200, sys.float_info.max, math.inf]
REALS = [math.nan, *SIZES, *(-size for size in SIZES)]
COUNTS = [0, 1, -1, 2, -2, 3, 7, -9, 1000, 2**31 + 1, -(2**31) - 1]
WIDE = [0, 3, 2**53 - 1, 2**53 + 1, -(2**53) - 1, 2**62 - 1025, 2**63 - 1, 1 - 2**63]
OTHERS = [None, True, Vector(), map_of(()), "", 2, 0.5]
HUGE = [2**53 + 1, 2**63, -(2**63) - 1, 1, 0.5]
COUNT = "(- (sample (poisson 1)) (sample (poisson 1)))"
LISP = lambeth.Interpreter(seed=1)


def parts(count):
    return max(count, 0), max(-count, 0)


def table(name, values):
    LISP.eval(f"(def {name} {show(Vector(tuple(values)))})")
    text = f"(nth {name} (sample (uniform-discrete 0 {len(values)})))"
    return text, [(value, (at,)) for at, value in enumerate(LISP.evaluator.resolve(name).value)]


KINDS = {
    "real": ("(sample (normal 0 1))", [(x, (x,)) for x in REALS]),
    "count": (COUNT, [(n, parts(n)) for n in COUNTS]),
    "wide": (f"(* {COUNT} (sample (poisson 1)))", [(n, (*parts(np.sign(n)), abs(n))) for n in WIDE]),
    "bounded": (
        "(+ (* 9007199254740992 (sample (uniform-discrete -1 512))) (sample (uniform-discrete 0 2)))",
        [(2**53 * n + k, (n, k)) for n in (-1, 0, 1, 511) for k in (0, 1)],
    ),
    "ratio": (f"(/ {COUNT} 10)", [(ratio(n, 10), parts(n)) for n in (*COUNTS, 5, -5, 25)]),
    "flag": ("(sample (flip 0.5))", [(False, (False,)), (True, (True,))]),
    "either": (
        f"(let [n {COUNT} x (sample (normal 0 1))] (if (sample (flip 0.5)) n x))",
        [(n, (*parts(n), 0.0, True)) for n in COUNTS] + [(x, (0, 0, x, False)) for x in REALS[::2]],
    ),
    "other": table("others", OTHERS),
    "huge": table("huge", HUGE),
    **{show(known): (show(known), [(known, ())]) for known in (1, -2, 0.5, 2.0, 2**53 + 1, None)},
}  # fmt: skip
"""The source of a random argument, and its values with the choices that lead to each."""
CASES = 96

for namespace in MODULES:
    BUILTINS.find(namespace).names()
PURE = {
    f"{each.namespace}/{each.name}": each
    for names in list(NAMESPACES.values())
    for each in names.values()
    if callable(each.value) and primitive_of(each.value) is each and "%" not in each.name
    if each.cheap and not (each.effect or each.macro or each.calls)
}


@cache
def query_of(kinds):
    LISP.eval(f"(defquery model [f] (f {' '.join(KINDS[kind][0] for kind in kinds)}))")
    return LISP.evaluator.resolve("model").value


def signatures(primitive, rng):
    """A primitive with no rule of its own is staged by calling it, so one kind is enough."""
    if not rule_of(primitive):
        return [("other",), ("other", "other")]
    numeric = primitive.real or primitive.value.__module__.endswith(
        ("numbers", "conversions", "maths", "statics")
    )
    kinds = [*KINDS] if numeric else ["other", "flag"]
    pairs = [*product(kinds, repeat=2)]
    return [*product(kinds), *((kind, kind) for kind in kinds), *rng.sample(pairs, len(pairs) // 4)]


def outcome_of(function, *arguments):
    try:
        result = function(*arguments)
        show(result, limit=5)
    except Exception as error:
        return locate(error, None)
    return result


def agree(ours, theirs):
    if type(ours) is type(theirs) is float and math.isfinite(theirs) and theirs:
        return math.isclose(ours, theirs, rel_tol=4e-14, abs_tol=1e-323) and (
            ours == theirs or theirs % 1 != 0 or abs(theirs) > 1e6 or abs(theirs) == 1
        )
    if isinstance(ours, Exception) or isinstance(theirs, Exception):
        return isinstance(ours, Exception) and isinstance(theirs, Exception)
    return show(ours, limit=5) == show(theirs, limit=5)


class Trial:
    """A primitive's graph on some kinds of argument, with a row of choices for each case."""

    def __init__(self, graph, kinds, rng):
        cases = [*product(*(KINDS[kind][1] for kind in kinds))]
        cases = cases if len(set(kinds)) == 1 else rng.sample(cases, min(len(cases), CASES))
        self.kinds, self.rows = kinds, Axis(len(cases))
        self.arguments = [[value for value, _ in case] for case in cases]
        columns = zip(*([each for _, made in case for each in made] for case in cases), strict=True)
        choices = [each for each in graph.body if isinstance(each, Choice)]
        self.given, entries = {}, {}
        for choice, column in zip(choices, columns, strict=False):
            cell = Buffer(choice.kind, (len(cases),))
            self.given[cell] = np.array(column, choice.kind)
            entries[choice.entry] = read(cell, index(self.rows))
        self.checks = [each for each in graph.body if isinstance(each, Check)]
        self.layout = ResultLayout(graph.result)
        nodes = [each.holds | ~each.guard for each in self.checks]
        nodes += [each.element for each in self.layout.outputs]
        self.nodes = [*map(replacement(entries), nodes)]
        self.cells = [Buffer(node.kind, (len(cases),)) for node in self.nodes]

    def by_numpy(self):
        return [values_of(NodeArray(node, (self.rows,)), self.given) for node in self.nodes]

    def loop(self):
        place = (index(self.rows),)
        return LoopStep(self.rows, [*map(Write, self.cells, [place] * len(self.cells), self.nodes)])

    def outcome(self, columns, row):
        values = [column[row] for column in columns]
        for check, holds in zip(self.checks, values, strict=False):
            if not holds:
                error = check.error([1] * len(check.shown))
                return error if isinstance(error, Unsupported) else ValueError()
        return outcome_of(self.layout.rebuild, values[len(self.checks) :])


def by_machine(trials, width):
    given = {cell: column for trial in trials for cell, column in trial.given.items()}
    module, workspace = LLVMModule(), Workspace(given)
    code = module.function("run", (FLOATS,))
    GraphEmitter(code, workspace, *code.parameters, width=width).run(
        [each.loop() for each in trials]
    )
    memory = workspace.allocate()
    for cell, column in given.items():
        workspace.view(memory, cell)[...] = column
    module.compile()["run"](memory)
    return [[workspace.view(memory, cell) for cell in trial.cells] for trial in trials]


def trials_of(primitive):
    rng = random.Random(primitive.name)
    for kinds in dict.fromkeys(signatures(primitive, rng)):
        query = query_of(kinds)
        try:
            graph = stage(query, Vector((primitive.value,)))
        except LambethError:  # It has no graph, or takes no such arguments.
            continue
        if not any(each.axes for each in ResultLayout(graph.result).outputs):
            yield Trial(graph, kinds, rng)


def is_large(value):
    return type(value) in NUMBER_TYPES and abs(value) >= 2**26


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", PURE)
def test_a_pure_primitive_means_the_same_on_every_engine(name):
    primitive, wrong = PURE[name], []
    with LISP.evaluator.active():
        trials = [*trials_of(primitive)]
        engines = {"numpy": [trial.by_numpy() for trial in trials]}
        if rule_of(primitive):
            engines |= {f"width {width}": by_machine(trials, width) for width in (1, LANES)}
        for at, trial in enumerate(trials):
            for row, arguments in enumerate(trial.arguments):
                expected = outcome_of(primitive.value, *arguments)
                for engine, columns in engines.items():
                    found = trial.outcome(columns[at], row)
                    refused = isinstance(found, Unsupported) and any(map(is_large, arguments))
                    if not (refused or agree(found, expected)):
                        wrong.append((engine, trial.kinds, arguments, found, expected))
    assert not wrong, "\n".join(map(str, [len(wrong), *wrong[:: len(wrong) // 4 + 1]]))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("(mod (* 0.5 k) 0.1)", 0.0),
        ("(int (Math/log10 (+ 1000 zero)))", 3),
        ("(floor (cbrt (+ 27 zero)))", 3.0),
        ("(rint (+ 2.5 zero))", 2.0),
        ("(nth (iterate #(+ % %) (inc (long zero))) 70)", 2**70),
        ("(reduce + (map (fn [_] (long (+ zero (sample (dirac 4e15))))) (range 3000)))", 12 * 10**18),
        ("(reduce (fn [n _] (if (< n 0) 0 (+ n (long (+ zero 4e15))))) 0 (range 3000))", 12 * 10**18),
        ("(reduce (fn [n _] (* n (if (< zero 1) 3 0.5))) 1 (range 40))", 3**40),
        ("(inc (long (+ zero 9007199254740992.0)))", 2**53 + 1),
        ("(let [n (long (+ zero 94906267))] (if (< zero 1) (* n n) 0.5))", 94906267**2),
        ("(let [n (long (+ zero 94906267))] (* n n))", 94906267**2),
    ],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
@pytest.mark.parametrize("algorithm", ["importance", "lmh"])
def test_a_sampler_keeps_every_digit(body, expected, algorithm):
    choices = "k (sample (discrete [1 2 3 4])) zero (floor (sample (uniform-continuous 0 1)))"
    text = f"(let [{choices}] {body})"
    try:
        values = inferred(text, algorithm=algorithm, engine="graph", samples=16, workers=1).values
    except Unsupported:
        assert expected > 2**53
        values = inferred(text, algorithm=algorithm, samples=16, workers=1).values
    assert {(type(value), value) for value in values} == {(type(expected), expected)}


@pytest.mark.parametrize("family", ["(poisson 1e20)", "(geometric 1e-20)"])
def test_a_count_too_large_for_a_machine_is_not_cut_off(family):
    posterior = inferred(f"(let [n (sample {family})] (observe (normal 0 1) 0) (/ n 1e20))")
    assert posterior.mean() == pytest.approx(1, abs=0.1)
