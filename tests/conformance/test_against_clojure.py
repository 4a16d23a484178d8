"""Each expression prints what it prints in Clojure 1.11, or fails where that fails."""

from pathlib import Path

import pytest

import lambeth

FOLDER = Path(__file__).parent / "clojure"
EXPRESSIONS, PRINTED = (
    (FOLDER / name).read_text("utf-8").splitlines() for name in ("expressions.clj", "printed.txt")
)


@pytest.fixture(scope="module")
def results():
    """Later expressions use what earlier ones define, so all are evaluated in order."""
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(require '(clojure [string :as string] [set :as set] [walk :as walk]))")
    lisp.eval("(require '[clojure.pprint :as pprint] '[clojure.test :as test])")

    def printed(expression):
        try:
            lisp.define("source", expression)
            return lisp.eval("(pr-str (load-string source))"), ""
        except lambeth.LambethError as error:
            return "error", error.message

    return [printed(each) for each in EXPRESSIONS]


@pytest.mark.parametrize("line", [n + 1 for n, text in enumerate(EXPRESSIONS) if text[0] != ";"])
def test_prints_as_clojure_does(results, line):
    printed, fault = results[line - 1]
    assert printed == PRINTED[line - 1], f"{EXPRESSIONS[line - 1]} {fault}"
