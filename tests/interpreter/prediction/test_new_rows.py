"""Predictions for new rows, groups and missing values, against conjugate answers."""

import numpy as np
import pytest
from helpers import inferred

import lambeth

GS, YS = "[:b :b :b :d :d :d]", "[5.0 5.2 4.8 -5.0 -5.1 -4.9]"
EFFECT, SPREAD, FRESH = 15 / 3.01, (1 + 1 / 3.01) ** 0.5, 101**0.5


def predicted(query, old, new, options=":samples 1200"):
    lisp = lambeth.Interpreter(seed=1)
    return lisp.eval(f"(predict (posterior (query {query}) {old} {options}) {new})")


def assert_right(prediction, means, sds, start=0):
    found = prediction.mean("observed")[start:]
    assert len(found) == len(means)
    assert (abs(found - means) < 0.15 * np.array(sds)).all()
    assert prediction.sd("observed")[start:] == pytest.approx(sds, rel=0.15)


GROUPS = """[gs ys] (let [effect {}]
              (doseq [[g y] (map vector gs ys)] (observe (normal (effect g) 1) y))
              (mapv effect gs))"""


@pytest.mark.parametrize(
    "effect",
    [
        "(into {} (for [g (distinct gs)] [g (sample (normal 0 10))]))",
        "(into {} (for [g (sort (distinct gs))] [g (sample g (normal 0 10))]))",
        "(mem (fn [g] (sample (normal 0 10))))",
    ],
)
def test_groups_keep_their_effects_and_a_new_one_has_its_own(effect):
    new = predicted(GROUPS.format(effect), f"[{GS} {YS}]", "[[:d :a :b]]")
    assert_right(new, [-EFFECT, 0, EFFECT], [SPREAD, FRESH, SPREAD])
    assert new.mean()[[0, 2]] == pytest.approx([-EFFECT, EFFECT], abs=0.1)


def test_choices_that_cannot_be_matched_are_named():
    effect = "(into {} (for [g (sort (distinct gs))] [g\n(sample (normal 0 10))]))"
    with pytest.raises(lambeth.LambethError, match=r"cannot be matched.*\(mem \(fn") as raised:
        predicted(GROUPS.format(effect), f"[{GS} {YS}]", "[[:a]]")
    assert (raised.value.line, raised.value.column) == (2, 1)


@pytest.mark.parametrize("observed", ["y", "(+ y 0.0 1e-9)"])
def test_rows_gathered_by_group_come_in_the_order_of_the_new_data(observed):
    query = f"""[gs ys] (doseq [[g rows] (group-by first (map vector gs ys))]
                  (let [mu (sample (normal 0 10))]
                    (doseq [[_ y] rows] (observe (normal mu 1) {observed}))))"""
    assert_right(predicted(query, f"[{GS} {YS}]", "[[:d :b]]"), [-EFFECT, EFFECT], [SPREAD] * 2)


def test_a_prior_may_be_scaled_to_the_data():
    query = """[ys] (let [mu (sample (normal (mean ys) 10))]
                 (doseq [y ys] (observe (normal mu 1) y)))"""
    assert_right(predicted(query, "[[5.0 5.2 4.8]]", "[[nil nil]]"), [5, 5], [SPREAD] * 2)


def test_groups_by_index_with_counts():
    query = """[n k gs ys] (let [effects (vec (repeatedly k #(sample (normal 0 10))))]
                 (dotimes [i n] (observe (normal (effects (gs i)) 1) (ys i))))"""
    new = predicted(query, f"[6 2 [0 0 0 1 1 1] {YS}]", "[2 3 [2 1]]")
    assert_right(new, [0, -EFFECT], [FRESH, SPREAD])


def test_a_list_of_rows_for_each_group():
    query = """[groups] (doseq [ys groups]
                 (let [mu (sample (normal 0 10))] (doseq [y ys] (observe (normal mu 1) y))))"""
    new = predicted(query, "[[[5.0 5.2 4.8] [-5.0 -5.1 -4.9]]]", "[[[nil] [nil]]]")
    assert_right(new, [EFFECT, -EFFECT], [SPREAD, SPREAD])


X = np.array([[-0.4, 1.0, 0.4], [0.6, -0.6, 0.6]])
Y = np.array([-1.5, 2.8, 0.5])
W = "(let [a (sample (normal 0 10)) b (sample (normal 0 10))]"


@pytest.mark.parametrize(
    ("query", "old", "new"),
    [
        (
            f"""[[us vs] ys] {W} (dotimes [i (count ys)]
                  (observe (normal (+ (* a (us i)) (* b (vs i))) 0.2) (ys i))))""",
            f"[{X.tolist()} {Y.tolist()}]",
            "[[[1 1 1] [0 1 2]] [nil nil nil]]",
        ),
        (
            f"""[rows ys] {W} (doseq [[[u v] y] (map vector rows ys)]
                  (observe (normal (+ (* a u) (* b v)) 0.2) y)))""",
            f"[{X.T.tolist()} {Y.tolist()}]",
            "[[[1 0] [1 1] [1 2]]]",
        ),
        (
            f"[rows] {W} (doseq [[u v y] rows] (observe (normal (+ (* a u) (* b v)) 0.2) y)))",
            f"[{np.c_[X.T, Y].tolist()}]",
            "[[[1 0 nil] [1 1 nil] [1 2 nil]]]",
        ),
        (
            f"""[rows] {W} (doseq [{{:keys [u v y]}} rows]
                  (observe (normal (+ (* a u) (* b v)) 0.2) y)))""",
            f"[(mapv #(zipmap [:u :v :y] %) {np.c_[X.T, Y].tolist()})]",
            "[[{:u 1 :v 0} {:u 1 :v 1} {:u 1 :v 2}]]",
        ),
        (
            f"""[t] {W} (doseq [[u v y] (map vector (:u t) (:v t) (:y t))]
                  (observe (normal (+ (* a u) (* b v)) 0.2) (log y))))""",
            f"[(zipmap [:u :v :y] {[*X.tolist(), np.exp(Y).tolist()]})]",
            "[{:u [1 1 1] :v [0 1 2]}]",
        ),
    ],
)
def test_a_regression_however_its_table_is_laid_out(query, old, new):
    covariance = np.linalg.inv(X @ X.T / 0.04 + np.eye(2) / 100)
    rows = np.array([[1, 0], [1, 1], [1, 2]])
    sds = np.sqrt(np.diag(rows @ covariance @ rows.T) + 0.04)
    assert_right(predicted(query, old, new), rows @ covariance @ X @ Y / 0.04, sds)


def test_each_new_row_makes_its_own_two_choices():
    query = """[hs ys] (let [form #(sample (normal % 2)) gap (sample (normal 0 10))]
                 (doseq [[h y] (map vector hs ys)]
                   (observe (normal (+ h (- (form gap) (form 0))) 0.3) y)))"""
    new = predicted(query, "[[0 1 0 1] [6.0 0.0 -1.0 1.0]]", "[[2 3 4 5]]")
    assert_right(new, np.arange(4) + 2.98018, [3.1737] * 4)


def test_a_forecast_sees_the_values_drawn_before_it():
    query = """[days] (let [wet (sample (beta 1 1)) dry (sample (beta 1 1))]
                 (doseq [[before today] (partition 2 1 days)]
                   (observe (flip (if before wet dry)) today)))"""
    days = "false " * 12 + "true " * 8 + "false " * 10
    new = predicted(query, f"[[{days}]]", f"[[{days} nil nil]]", ":samples 2000")
    assert new.mean("observed")[29:] == pytest.approx([2 / 23, 0.14565], abs=0.025)


def test_an_autoregression_is_forecast_several_steps():
    query = """[ys] (let [drift (sample (normal 0 1))]
                 (doseq [[a b] (partition 2 1 ys)] (observe (normal (+ a drift) 1) b)))"""
    steps = np.arange(1, 4)
    means, sds = 6 + 1.5 * steps, np.sqrt(steps + steps**2 / 4)
    assert_right(predicted(query, "[[0 2 4 6]]", "[[0 2 4 6 nil nil nil]]"), means, sds, 3)
    assert_right(predicted(query, "[[0 2 4 6]]", "[[6 nil nil nil]]"), means, sds)


def test_a_hidden_series_goes_on_from_its_last_state():
    query = """[ys] (reduce (fn [x y] (let [x (sample (normal x 1))] (observe (normal x 0.1) y) x))
                            0 ys)"""
    assert_right(predicted(query, "[[1.0 2.0 3.0]]", "[[nil nil]]"), [2.99] * 2, [1.01, 1.42])


def test_nan_in_a_new_column_is_a_value_that_is_left_out():
    query = """[ys] (let [mu (sample (normal 0 10))]
                 (reduce (fn [last y] (observe (normal (+ mu (* 0 last)) 1) y) y) 0 ys))"""
    found = predicted(query, "[[5.0 5.2 4.8]]", "[[##NaN ##NaN]]")
    assert_right(found, [EFFECT] * 2, [SPREAD] * 2)


def test_a_missing_value_of_the_fit_is_drawn():
    query = """[ys] (let [mu (sample (normal 0 10))]
                 (doseq [y ys] (when y (observe (normal mu 1) y))))"""
    data = "[[5.0 nil 5.2 4.8]]"
    assert_right(predicted(query, data, data), [EFFECT] * 4, [SPREAD] * 4)


@pytest.mark.parametrize(
    ("mean", "new", "message"),
    [
        ("(* a (- x (mean xs)))", "[[7 8] [true true]]", "from all its rows"),
        ("(if t a 0)", "[[7 8]]", "leave out"),
    ],
)
def test_what_would_be_wrong_is_refused(mean, new, message):
    query = f"""[xs ts ys] (let [a (sample (normal 0 1))]
                  (doseq [[x t y] (map vector xs ts ys)] (observe (normal {mean} 1) y)))"""
    with pytest.raises(lambeth.LambethError, match=message):
        predicted(query, "[[1 2 3] [true false true] [1.0 2.0 3.0]]", new)


def test_conditions_hold_under_the_prior_and_in_new_rows():
    body = """(let [lo (sample (normal 0 1)) hi (sample (normal 0 1))]
                (condition (< lo hi)) (observe (normal (- hi lo) 0.1) 1.0) (- hi lo))"""
    assert inferred(body, prior=True, samples=3000).mean() == pytest.approx(1.1284, abs=0.06)
    query = """[ys] (doseq [y ys] (let [z (sample (normal 0 1))]
                 (condition (pos? z)) (observe (normal z 0.5) y)))"""
    new = predicted(query, "[[1.0 0.5]]", "[[nil]]", ":algorithm :importance :samples 2000")
    assert_right(new, [0.7979], [0.783])


def test_changing_an_array_or_an_atom_does_not_change_a_fit():
    lisp, ys = lambeth.Interpreter(seed=1), np.array([5.0, 5.2, 4.8])
    lisp.define("defined", ys)
    lisp.eval("""(def held (atom [5.0 5.2 4.8]))
                 (defn level [ys] (let [mu (sample (normal 0 10))]
                                    (doseq [y ys] (observe (normal mu 1) y))))
                 (defquery given [ys] (level ys))
                 (defquery global [] (level defined))
                 (defquery atomic [] (level @held))""")
    fits = [lisp.infer(*each, samples=2000) for each in (("given", ys), ["global"], ["atomic"])]
    ys[:] = 0
    lisp.eval("(reset! held [0.0])")
    for fit in fits:
        assert_right(fit.predict(), [EFFECT] * 3, [SPREAD] * 3)


def test_a_series_is_forecast_for_several_steps_from_its_last_value():
    series = "[ys] (doseq [[before y] (partition 2 1 ys)] (observe (normal before 1) y))"
    prediction = predicted(
        f"{series} (sample (normal 0 1))", "[[1.0 2.0 3.0 4.0]]", "[[nil nil nil]]"
    )
    assert_right(prediction, [4, 4, 4], np.sqrt([1, 2, 3]))
