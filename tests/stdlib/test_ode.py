"""`solve-ode` against closed forms and SciPy, on traces and on the graph."""

import numpy as np
import pytest
from helpers import fault, inferred
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import lambeth

ROBERTSON = """(solve-ode (fn [t [a b c]] [(- (* 1e4 b c) (* p0 a))
                                          (- (* p0 a) (* 1e4 b c) (* 3e7 b b))
                                          (* 3e7 b b)])
                          [1 0 0] 0 [0.4 40 4e5])"""


def robertson(k):
    def slopes(t, y):
        a, b, c = y
        return [1e4 * b * c - k * a, k * a - 1e4 * b * c - 3e7 * b * b, 3e7 * b * b]

    return solve_ivp(slopes, (0, 4e5), [1, 0, 0], "LSODA", rtol=1e-11, atol=1e-18).y[1, -1]


def forced(rate, t):
    """The solution of y' = -rate (y - cos t) from 0."""
    return rate * (rate * (np.cos(t) - np.exp(-rate * t)) + np.sin(t)) / (1 + rate * rate)


CASES = {
    "stiff": (f"(second (last {ROBERTSON}))", robertson, [0.04]),
    "stiff and forced": (
        "(ffirst (solve-ode (fn [t [y]] [(* p0 (- (cos t) y))]) [0] 0 [p1]))",
        forced,
        [1e7, 5.0],
    ),
    "random state and times": (
        "(first (last (solve-ode (fn [t [y]] [(* p0 t y)]) [p1] p2 [p2 1 1 p3])))",
        lambda k, y, start, end: y * np.exp(k * (end**2 - start**2) / 2),
        [-0.7, 2.0, 0.3, 2.5],
    ),
    "tiny units": (
        "(ffirst (solve-ode (fn [t [y]] [(* p0 y)]) [1e-15] 0 [30]))",
        lambda k: 1e-15 * np.exp(30 * k),
        [-1.0],
    ),
    "a matrix": (
        "(ffirst (solve-ode (fn [t y] (m/mmul (m/mul p0 A) y)) [1 2 3 4 5 p1] 0 [2]))",
        lambda k, y: (expm(2 * k * (np.eye(6, k=1) - np.eye(6))) @ [1, 2, 3, 4, 5, y])[0],
        [0.8, 6.0],
    ),
    "a rod of twenty cells": (
        "(nth (last (solve-ode (fn [t u] (mapv (fn [[l c r]] (* p0 (+ l r (* -2 c)))) "
        "(partition 3 1 (concat [0] u [0])))) (vec (repeat 20 1)) 0 [p1])) 9)",
        lambda k, t: expm(k * t * (np.eye(20, k=1) + np.eye(20, k=-1) - 2 * np.eye(20)))[9].sum(),
        [5.0, 8.0],
    ),
    "a rate for each week": (
        "(ffirst (solve-ode (fn [t [y]] [(* (nth [p0 p1 p0] (int (/ t 7))) y)]) [1] 0 [15] "
        ":tolerance 1e-9))",
        lambda a, b: np.exp(8 * a + 7 * b),
        [0.1, -0.2],
    ),
    "a late switch from nothing": (
        "(ffirst (solve-ode (fn [t [y]] [(if (> t 5) (- p0 y) 0)]) [0] 0 [6] :tolerance 1e-8))",
        lambda dose: dose * (1 - np.exp(-1)),
        [3.0],
    ),
    "subjects with their own times": (
        "(reduce + (for [i (range 11) [y] (solve-ode (fn [t [y]] [(* p0 (inc i) y)]) [p1] 0 "
        "(range 1 (+ 4 (mod i 3))))] y))",
        lambda k, y: sum(
            y * np.exp(k * (i + 1) * t) for i in range(11) for t in range(1, 4 + i % 3)
        ),
        [-0.1, 2.0],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name):
    form, exact, point = CASES[name]
    names, point = [f"p{at}" for at in range(len(point))], np.array(point)
    lisp = lambeth.Interpreter(seed=1)
    lisp.define("A", np.eye(6, k=1) - np.eye(6))
    choices = " ".join(f"{each} (sample (flat))" for each in names)
    lisp.eval(
        f"(require '[clojure.core.matrix :as m]) (defquery q [] (let [{choices}] (factor {form})))"
    )
    expected = pytest.approx(exact(*point), rel=2e-5, abs=0)
    assert lisp.eval(f"(fn [{' '.join(names)}] {form})")(*point.tolist()) == expected
    value, gradient = lisp.log_density("q")(point)
    assert value == expected
    slopes = [
        (exact(*point + move) - exact(*point - move)) / 2e-4 for move in np.diag(1e-4 * point)
    ]
    assert gradient * point == pytest.approx(slopes, rel=1e-3, abs=1e-5 * abs(value))


GROWTH = """(let [k (sample (normal 0 1))]
              (doseq [[[y] seen] (map vector (solve-ode (fn [t [y]] [(* k y y)]) [1] 0 [1 2 3])
                                      [0.7 0.5 0.4])]
                (observe (normal y 0.1) seen))
              k)"""


@pytest.mark.parametrize(
    ("algorithm", "engine"),
    [
        ("nuts", "graph"),
        ("rmh", "graph"),
        ("importance", "graph"),
        ("smc", "graph"),
        ("rmh", "trace"),
    ],
)
def test_a_solution_that_blows_up_has_no_weight(algorithm, engine):
    k = np.linspace(-6, 0.3, 20001)
    errors = 1 / (1 - np.outer(k, [1, 2, 3])) - [0.7, 0.5, 0.4]
    weights = np.exp(-0.5 * k * k - 50 * (errors**2).sum(1))
    samples = 800 if engine == "trace" else 3000
    fit = inferred(GROWTH, algorithm=algorithm, engine=engine, samples=samples)
    error = 4.5 * fit.sd() / fit.diagnostics["ess"] ** 0.5
    assert fit.mean() == pytest.approx(np.average(k, weights=weights), abs=error)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (
            "(solve-ode (fn [t [y]] [k]) [1] 0 [1 3 2])",
            "must rise from its start, but 2 comes after 3",
        ),
        (
            "(solve-ode (fn [t [y]] [k k]) [1] 0 [1])",
            "must give a vector of 1 number, one for each",
        ),
        ("(solve-ode (fn [t y] k) 1 0 [1])", "needs a vector of numbers as its state, not 1"),
        ("(solve-ode (fn [t y] [k]) [1] 0 [1] :tolerence 1)", "unknown option :tolerence"),
    ],
)
@pytest.mark.parametrize("algorithm", ["nuts", "importance"])
def test_mistakes(form, message, algorithm):
    with pytest.raises(lambeth.LambethError, match=message):
        inferred(f"(let [k (sample (normal 0 1))] {form})", algorithm=algorithm, samples=10)


def infused(*spans):
    """The level at time 24 after unit rates of infusion, cleared at a rate of 0.1."""
    return sum(10 * (np.exp(0.1 * (end - 24)) - np.exp(0.1 * (start - 24))) for start, end in spans)


PULSES = {
    "(if (< lag t (+ lag 0.001)) 1 0)": infused((5, 5.001)),
    "(if (< (mod (- t lag) 8) 0.01) 1 0)": infused((5, 5.01), (13, 13.01), (21, 21.01)),
    "(reduce + (for [at [1 lag 9]] (if (<= 0 (- t at) 0.01) 1 0)))": infused(
        (1, 1.01), (5, 5.01), (9, 9.01)
    ),
    "(nth (assoc (vec (repeat 241 0)) 50 1) (int (* 2 lag t)))": infused((5, 5.1)),
    "(max 0 (- 1 (* 100 (abs (- t lag)))))": 0.01 * np.exp(-1.9),
    "(exp (- (pow (* 100 (- t lag)) 2)))": 0.01 * np.sqrt(np.pi) * np.exp(-1.9),
}


@pytest.mark.parametrize("engine", ["trace", "native", "graph"])
@pytest.mark.parametrize("pulse", PULSES)
def test_no_step_passes_over_a_pulse(pulse, engine):
    body = f"""(let [lag (sample (uniform-continuous 5 5.000000001))]
                 (ffirst (solve-ode (fn [t [x]] [(- {pulse} (* 0.1 x))]) [0] 0 [24])))"""
    fit = inferred(body, algorithm="importance", engine=engine, samples=4)
    assert fit.mean() == pytest.approx(PULSES[pulse], rel=1e-4)


def test_a_blow_up_outside_inference_is_an_error():
    assert "cannot follow" in str(fault("(solve-ode (fn [t [y]] [(* y y)]) [1] 0 [2])"))
