"""Probabilities that a loop builds, whose floats round to 0 or 1."""

import numpy as np
import pytest
from scipy import special, stats

import lambeth

WEIGHTS = np.linspace(0.9, 1, 70)
MISS = "(defn miss [p ws] (if (empty? ws) 1.0 (* (- 1 (* p (first ws))) (miss p (rest ws)))))"
NOISY_ORS = {
    "reduce": "(- 1 (reduce * (map #(- 1 (* p %)) ws)))",
    "apply": "(- 1 (apply * (mapv #(- 1 (* p %)) ws)))",
    "loop": """(loop [i 0 s 1.0]
                 (if (< i (count ws)) (recur (inc i) (* s (- 1 (* p (nth ws i))))) (- 1 s)))""",
    "skipping": "(- 1 (reduce (fn [s w] (if (> w 0) (* s (- 1 (* p w))) s)) 1 ws))",
    "adding": "(reduce (fn [a w] (+ a (* (- 1 a) p w))) 0.0 ws)",
    "union": "(reduce (fn [a w] (- (+ a (* p w)) (* a (* p w)))) 0.0 ws)",
    "complements": "(reduce (fn [a w] (- 1 (* (- 1 a) (- 1 (* p w))))) 0 ws)",
    "recursion": "(- 1 (miss p ws))",
}
ENGINES = ["trace", "graph", pytest.param("native", marks=pytest.mark.slow)]


def fit(body, argument, engine, prior="(beta 200 200)"):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"{MISS} (defquery q [ws] (let [p (sample {prior})] {body} p))")
    options = {"algorithm": "importance", "samples": 20, "workers": 1}
    return lisp.infer("q", argument.tolist(), engine=engine, **options)


def assert_weights(posterior, log_likelihood):
    expected = [log_likelihood(p) for p in posterior.draws.values]
    assert len(expected) == 20
    found = posterior.draws.log_weights
    assert found - found[0] == pytest.approx(np.subtract(expected, expected[0]), abs=1e-6)


pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", NOISY_ORS)
def test_a_noisy_or_that_rounds_to_one(name, engine):
    posterior = fit(f"(observe (flip {NOISY_ORS[name]}) false)", WEIGHTS, engine)
    assert_weights(posterior, lambda p: np.log1p(-p * WEIGHTS).sum())
    assert "rounds to" not in str(posterior.diagnostics["warnings"])


@pytest.mark.parametrize("engine", ENGINES)
def test_a_noisy_or_that_rounds_to_zero(engine):
    body = "(observe (flip (- 1 (reduce * (map #(- 1 (* % (exp p))) ws)))) true)"
    assert_weights(fit(body, WEIGHTS, engine, "(normal -45 2)"), lambda p: p)


@pytest.mark.parametrize("engine", ENGINES)
def test_products_that_underflow_are_normalised(engine):
    xs = np.linspace(-9, 9, 90)
    body = """(let [a (reduce * (map #(pdf (normal p 1) %) ws))
                    b (reduce * (map #(pdf (normal (* 0.5 p) 1) %) ws))]
                (observe (flip (/ a (+ a b))) true))"""

    def log_likelihood(p):
        return special.log_expit((stats.norm.logpdf(xs, p) - stats.norm.logpdf(xs, p / 2)).sum())

    assert_weights(fit(body, xs, engine), log_likelihood)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_running_product_that_each_pass_observes(engine):
    body = """(reduce (fn [s w] (let [s (* s (- 1 (* p w)))] (observe (flip (- 1 s)) false) s))
                      1.0 ws)"""
    assert_weights(fit(body, WEIGHTS, engine), lambda p: np.log1p(-p * WEIGHTS).cumsum().sum())


@pytest.mark.parametrize("engine", ENGINES)
def test_negative_factors_keep_their_product(engine):
    body = "(factor (log (reduce * (map #(- (* p %) 1) ws))))"
    assert_weights(fit(body, WEIGHTS, engine), lambda p: np.log1p(-p * WEIGHTS).sum())


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_sum_that_overflows_or_underflows(sign, engine):
    body = f"(factor (log (reduce + (map #(exp (* {sign * 3000} p %)) ws))))"
    assert_weights(
        fit(body, WEIGHTS, engine), lambda p: special.logsumexp(sign * 3e3 * p * WEIGHTS)
    )


def test_the_graph_follows_reductions():
    body = "(observe (flip (- 1 (last (reductions * (map #(- 1 (* p %)) ws))))) false)"
    assert_weights(fit(body, WEIGHTS, "graph"), lambda p: np.log1p(-p * WEIGHTS).sum())


@pytest.mark.parametrize("algorithm", ["rmh", "nuts", "smc"])
@pytest.mark.parametrize(("count", "is_cut_off"), [(70, True), (20, False)])
def test_the_graph_reports_a_probability_with_no_formula(algorithm, count, is_cut_off):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(defquery q [ws]
      (let [p (sample (beta 200 200))
            [s _] (reduce (fn [[a b] w] [(* b (- 1 (* p w))) (* a (- 1 p))]) [1.0 1.0] ws)]
        (observe (flip (- 1 s)) false)
        p))""")
    options = {"algorithm": algorithm, "engine": "graph", "samples": 500, "workers": 1}
    warnings = lisp.infer("q", WEIGHTS[:count].tolist(), **options).diagnostics["warnings"]
    assert any(":4:9 a probability rounds" in each for each in warnings) == is_cut_off
