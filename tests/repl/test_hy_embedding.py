from pathlib import Path
from types import ModuleType

import hy
import pytest
from hy.reader.exceptions import LexException

from lambeth import LambethError


def run(text):
    module = ModuleType("program")
    module.__file__ = "program.hy"
    forms = hy.read_many(f"(require lambeth :readers [lambeth])\n{text}")
    return hy.eval(forms, vars(module), module=module)


def test_a_query_sees_the_programs_functions_and_locals():
    query = run("""
        (defn double-it [x] (* 2 x))
        (defn model [noise]
          #lambeth (query [ys]  ; Clojure's syntax ) holds in here
                     (let [mu (sample (normal 0 1))]
                       (doall (map #(observe (normal (double-it mu) noise) %) ys))
                       {:mu mu})))
        (model 2)""")
    posterior = query.infer([1, 2], algorithm="importance", samples=5000, seed=1)
    assert posterior.mean("mu") == pytest.approx(0.5, abs=0.04)
    assert posterior.sd("mu") == pytest.approx(3**-0.5, abs=0.04)
    assert set(next(query.stream([1], algorithm="lmh")).result) == {"mu"}


def test_embedded_functions_and_queries_use_each_other():
    query = run("""
        (setv coin #lambeth (fn [] (sample (flip 0.5))))
        (setv inner #lambeth (defquery inner [] (let [a (coin) b (coin)] (condition (or a b)) a)))
        #lambeth (query [] (sample ((conditional inner))))""")
    assert query.infer(algorithm="enumerate").probability(True) == pytest.approx(2 / 3)


def test_pythons_own_names_do_not_hide_the_languages():
    program = """
        (import random [sample] math :as inc)
        (setv first "mine")
        [#lambeth [(map inc (range 2)) (sample (dirac 1)) first] 'after]"""
    assert run(program) == [[[1, 2], 1, "mine"], hy.models.Symbol("after")]


def test_errors_point_into_the_hy_file():
    with pytest.raises(LambethError, match=r"program\.hy:2:22: oops is not defined"):
        run("(print #lambeth (+ 1 oops))")
    with pytest.raises(LexException, match="never closed"):
        run("#lambeth (+ 1")


def test_the_manuals_example(capsys):
    page = (Path(__file__).parents[2] / "docs" / "repl.md").read_text("utf-8")
    run(page.split("```hy\n")[1].split("```")[0])
    assert "\ndose " in capsys.readouterr().out
