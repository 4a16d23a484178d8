import subprocess
import sys
from pathlib import Path

import pytest

from lambeth import Interpreter, LambethError
from lambeth.interpreter.builtins.help import builtin_namespaces, public_vars, signatures


@pytest.fixture
def printed(capsys):
    lisp = Interpreter()

    def scale(x, by=2):
        """Multiplies."""

    lisp.define("scale", scale)

    def run(text):
        assert lisp.eval(text) is None
        return capsys.readouterr().out

    return run


def test_doc_gives_the_signatures_and_the_docstring(printed):
    text = printed('(defn f "Does\n   things." ([[a b]] a) ([a b & more] a)) (doc f)')
    assert text == "user/f\n(f [a b])\n(f a b & more)\n  Does\n  things.\n"
    assert (
        printed('(defquery q "A model." [xs] 1) (doc q)') == "user/q\n(q xs)\nQuery\n  A model.\n"
    )
    assert printed("(def g (fn unused [x] x)) (doc g)") == "user/g\n(g x)\n"
    assert printed("(doc scale)") == "lambeth.given/scale\n(scale x by?)\n  Multiplies.\n"
    assert "\n(normal mean sd)\n" in printed("(doc normal)")
    assert "/if\nMacro\n  `(if test then else?)`" in printed("(doc if)")
    assert ":number-of-particles" in printed("(doc :smc)")


def test_source_is_the_text_as_written(printed):
    definition = "(defn f [x] ; why\n   (inc x))"
    assert printed(f"1\n  2 {definition} 3 (source f)") == definition + "\n"
    assert printed("(source map)").startswith("(defn map\n")
    assert "def inc(" in printed("(source inc)")
    assert printed("(source PI)") == "PI has no source\n"


def test_searching(printed):
    names = printed('(def my-normal 1) (println (apropos "normal"))')
    assert {"anglican.runtime/half-normal", "user/my-normal"} <= set(names.strip("()\n").split())
    assert printed('(println (apropos #"^mmul$"))') == "(clojure.core.matrix/mmul)\n"
    assert "lambeth.given/scale" in printed('(find-doc "scale")')
    assert printed("(ns a) (defn- b []) (def d 1) (def c 2) (dir a)") == "c\nd\n"


@pytest.mark.parametrize(
    "text", ["(doc reduse)", "(source reduse)", "(dir clojure.cor)", "(doc :sm)"]
)
def test_an_unknown_name_gets_the_nearest(printed, text):
    with pytest.raises(LambethError, match="did you mean"):
        printed(text)


def test_every_built_in_has_a_docstring_and_every_function_a_signature():
    every = [var for namespace in builtin_namespaces() for var in public_vars(namespace)]
    assert len(every) > 500
    assert [var for var in every if not var.doc.strip()] == []
    assert [
        var for var in every if type(var.value).__name__ == "function" and not signatures(var)
    ] == []


@pytest.mark.slow
def test_the_library_reference_is_current():
    command = [sys.executable, "-X", "utf8", "-m", "lambeth.repl.reference"]
    page = Path(__file__).parents[2] / "docs" / "library.md"
    assert page.read_text("utf-8") == subprocess.check_output(command, encoding="utf-8")
