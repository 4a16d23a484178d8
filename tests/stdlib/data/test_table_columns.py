"""A column that a table lacks is an error, however it is asked for."""

import pandas as pd
import pytest
from helpers import fault

import lambeth

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")


@pytest.fixture(params=["file", "frame"])
def lisp(request, tmp_path):
    lisp, frame = lambeth.Interpreter(seed=1), pd.DataFrame({"height": [1.0, 2.0], "age": [3, 4]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    lisp.define("source", frame if request.param == "frame" else str(tmp_path / "t.csv"))
    lisp.eval("(def t (if (string? source) (read-data source) source))")
    return lisp


@pytest.mark.parametrize(
    "code",
    [
        "(:Height t)",
        '(get t "HEIGHT")',
        "(t :heigth)",
        "(apply :Height [t])",
        "(apply get [t :Height])",
        "(get-in t [:Height 0])",
        "(apply get-in [t [:Height 0]])",
        "(let [{:keys [Height]} t] Height)",
        "(mapv :Height (table-rows t))",
        "(:Height (table-columns (table-rows t)))",
        "(:Height (dissoc (assoc t :new [5 6]) :age))",
        "(:Height (select-keys t [:Height :height]))",
        "(update t :Height count)",
        "(reduce (fn [t k] (assoc t k (get t :Height))) t [:a :b])",
    ],
)
def test_a_missing_column_names_the_nearest(lisp, code):
    assert fault(code, lisp).message.rstrip('"?').endswith(("mean :height", 'mean "height'))


def test_a_name_that_is_near_none_lists_the_columns(lisp):
    assert "age" in fault("(:zzz t)", lisp).message


def test_a_column_may_still_be_optional(lisp):
    code = """[(get t :w nil) (:w t 1) (t :w 2) (get-in t [:w 0] 3) (let [{:keys [w] :or {w 4}} t] w)
               (contains? t :w) (contains? t :age) (find t :w) (count (select-keys t [:w :age]))
               (:w (apply assoc-in [t [:w] 5])) (:w {:age 1}) (map? t)]"""
    assert lisp.eval(code) == [None, 1, 2, 3, 4, False, True, None, 1, 5, None, True]


@pytest.mark.parametrize("engine", ["trace", "graph"])
@pytest.mark.parametrize(
    "loop",
    ["[y (:NAME t)]", "[row (table-rows t) :let [y (:NAME row)]]", "[{y :NAME} (table-rows t)]"],
)
def test_both_engines_refuse_a_misspelt_column(lisp, engine, loop):
    query = f"(query [t] (let [m (sample (normal 0 1))] (doseq {loop} (observe (normal m 1) y)) m))"
    code = f"(mean (posterior {query} [t] :algorithm :importance :samples 4000 :engine :{engine}))"
    assert lisp.eval(code.replace("NAME", "height")) == pytest.approx(1, abs=0.08)
    assert "no column :Height; did you mean" in fault(code.replace("NAME", "Height"), lisp).message


def test_a_fit_to_a_table_is_saved_and_extended(lisp, tmp_path):
    lisp.eval("(defquery q [] (observe (normal (sample (normal 0 1)) 1) (first (:height t))) 1)")
    lisp.infer("q", algorithm="lmh", samples=40).save(tmp_path / "fit.npz")
    assert len(lambeth.load(tmp_path / "fit.npz").extend(40).values) == 80
