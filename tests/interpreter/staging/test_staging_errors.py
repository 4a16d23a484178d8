"""Only a stated refusal means that a query has no graph."""

import pytest

import lambeth
from lambeth.interpreter.staging.primitives import CORE, RULES
from lambeth.stdlib.errors import LambethError, Unsupported


def loaded(form):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(require '[clojure.core.matrix :as m])")
    lisp.eval(f"(defquery model [] (let [x (sample (normal 0 1))] {form}))")
    return lisp


def test_a_bug_in_a_rule_shows(monkeypatch):
    monkeypatch.setitem(RULES, (CORE, "inc"), lambda context, x: {}["missing"])
    with pytest.raises(LambethError, match="KeyError") as caught:
        loaded("(inc x)").infer("model", algorithm="importance", samples=10, engine="graph")
    assert not isinstance(caught.value, Unsupported)


@pytest.mark.parametrize(
    "form",
    [
        "(m/esum (m/diagonal [[0 x] [0 0]] 1))",
        "(m/esum (m/transpose [[0 x] [0 0]] [1 0]))",
        "(m/esum (m/outer-product [x] [1] [1]))",
        "(m/esum (m/mmul [x]))",
        "(if (> x 99) (m/log [x] [x]) x)",
        "(if (> x 99) (m/cbrt [x] [x]) x)",
    ],
)
def test_an_argument_count_that_no_rule_takes_is_no_bug(form):
    lisp = loaded(f"(- x {form})")
    assert lisp.infer("model", algorithm="lmh", samples=20_000, workers=1).mean() == 0
