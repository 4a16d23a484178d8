"""Each limit in the manual, just inside and past it. The largest are lowered, to be quick."""

import os

import pytest
from helpers import fault, inferred, printed

import lambeth
from lambeth.interpreter.staging import stage
from lambeth.stdlib.data import read_data
from lambeth.stdlib.errors import Document

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")


def nested(opener, depth, inside="0"):
    return opener * depth + inside + ")" * depth


def clauses(template, count):
    return " ".join(template.format(each) for each in range(count))


def wrapped(wrapper, depth):
    return f"(reduce (fn [s _] {wrapper}) [0] (range {depth}))"


RECURSION = "(defn f [n] (if (zero? n) 0 (inc (f (dec n))))) (f {})"
MACRO = "(defmacro m [n] (if (pos? n) (list 'm (dec n)) 0)) (m {})"
DEEP = "nest too deeply"
LIMITS = {
    "number": (lambda n: f"(count (str {'9' * n}))", 4300, 4301, "4,300 characters"),
    "brackets": (lambda n: nested("(inc ", n), 400, 401, "more than 400 deep"),
    "quotes": (lambda n: "'" * n + "x", 400, 401, "more than 400 deep"),
    "cond": (lambda n: f"#(cond {clauses('(= % {0}) {0}', n)})", 1000, 3000, DEEP),
    "case": (lambda n: f"#(case % {clauses('{0} {0}', n)})", 1000, 3000, DEEP),
    "and": (lambda n: f"#(and {clauses('(> % {})', n)})", 500, 3000, DEEP),
    "->": (lambda n: f"#(-> % {'inc ' * n})", 1000, 3000, DEEP),
    "loops": (lambda n: f"((fn [x] {nested('(loop [x x] ', n, 'x')}) (rand))", 18, 60, "nested"),
    "macros": (MACRO.format, 990, 1010, "never stops expanding"),
    "calls": (RECURSION.format, 50_000, 150_000, "calls nest more than 50,000"),
    "data": (lambda n: f"(count (str {wrapped('[s]', n)}))", 1000, 50_000, DEEP),
    "lazy": (lambda n: f"(first {wrapped('(map inc s)', n)})", 1000, 20_000, DEEP),
    "items": ("(count (vec (take {} (iterate inc 0))))".format, 50_000, 50_001, "had not ended"),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_of_the_language(name, monkeypatch):
    monkeypatch.setattr("lambeth.interpreter.runtime.stack_depth.DEPTH_LIMIT", 50_000)
    monkeypatch.setattr("lambeth.stdlib.values.sequences.SEQUENCE_LIMIT", 50_000)
    (program, inside, past, message), lisp = LIMITS[name], lambeth.Interpreter()
    error = fault(program(past), lisp)
    assert message in error.message
    assert error.line == 1
    assert printed(program(inside), lisp)


def test_a_macro_that_gives_back_its_own_call_is_refused():
    assert "never stops expanding" in fault("(defmacro m [] '(m)) (m)").message


def test_a_computed_number_prints_at_any_length():
    assert printed("(reduce * (repeat 5000 10))") == "1" + "0" * 5000


@pytest.mark.parametrize(("name", "text"), [("a.clj", "1"), ("a.json", "1"), ("a.csv", "a\n1")])
def test_the_size_of_a_file(tmp_path, monkeypatch, name, text):
    monkeypatch.setattr("lambeth.stdlib.data.files.LARGEST_FILE", 1000)
    read, path = lambeth.Interpreter().load if name == "a.clj" else read_data, tmp_path / name
    path.write_bytes(text.encode().ljust(1000))
    read(path)
    path.write_bytes(text.encode().ljust(1001))
    with pytest.raises(lambeth.LambethError, match="too large"):
        read(path)
    if os.name == "posix":
        with pytest.raises(lambeth.LambethError, match="too large"):
            read("/dev/zero")


def test_the_size_of_a_number_in_json(tmp_path):
    (path := tmp_path / "a.json").write_text(f"[{'1' * 4300}]")
    read_data(path)
    path.write_text(f"[{'1' * 4301}]")
    with pytest.raises(lambeth.LambethError, match="too long"):
        read_data(path)


def staged(body):
    evaluator = lambeth.Interpreter().evaluator
    with evaluator.active():
        return stage(evaluator.evaluate_text(Document("<test>", f"(query [] {body})")), None)


def test_random_branches_in_a_graph():
    body = "(loop [i 0] (if (and (< i {}) (sample (flip 0.5))) (recur (inc i)) i))".format
    assert staged(body(90))
    with pytest.raises(lambeth.Unsupported, match="no bound under 100"):
        staged(body(110))
    assert inferred(body(110), algorithm="exact", engine="graph").mean() == pytest.approx(1)
    with pytest.raises(lambeth.Unsupported, match="no bound under 2,000"):
        inferred(body(2100), algorithm="exact", engine="graph")
    assert inferred(body(2100), algorithm="exact").mean() == pytest.approx(1)


def test_the_nodes_of_a_compiled_sampler(monkeypatch):
    monkeypatch.setattr("lambeth.interpreter.inference.compiled_graph.lowering.MOST_NODES", 600)
    body = "(let [x (sample (normal 0 1))] {} x)".format
    small, large = (body(clauses("(observe (normal (sin (* x {})) 1) 0)", n)) for n in (5, 200))
    assert inferred(small, algorithm="gibbs", samples=8).engine == "graph"
    with pytest.raises(lambeth.Unsupported, match="too many separate parts"):
        inferred(large, algorithm="gibbs", samples=8)


def test_the_steps_of_a_simulation():
    world = "(simulate-world (create-world []) :seconds {})".format
    assert printed(world(10**7 / 60 - 1))
    assert "at most 10,000,000 steps" in fault(world(10**7 / 60 + 1)).message
