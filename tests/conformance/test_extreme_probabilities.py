"""Probabilities near 0 or 1 are right however they are spelt, on every engine."""

import math
from itertools import product

import mpmath
import numpy as np
import pytest
from helpers import inferred, printed
from mpmath import mpf
from scipy import special, stats

from lambeth import LambethError

HELPERS = """
(defn tosses [] (if (sample (flip 0.5)) 1 (inc (tosses))))
(defn sigmoid [x] (/ 1 (+ 1 (exp (- x)))))
(defn complement-of [p] (- 1 p))
(defn nested [depth x] (if (zero? depth) (sigmoid x) (identity (nested (dec depth) x))))
(defn product [ps] (if (empty? ps) 1 (* (first ps) (product (rest ps)))))
(defn softmax-of [etas] (let [es (mapv exp etas) total (reduce + es)] (mapv #(/ % total) es)))
(defn phi [z] (cdf (normal 0 1) z))
"""
ENGINES = ["trace", "graph"]


def expit(x):
    return 1 / (1 + mpmath.exp(-x))


def phi(x):
    return mpmath.ncdf(x / 22)


SPELLINGS = {
    "(inv-logit x)": expit,
    "(sigmoid x)": expit,
    "(/ 1.0 (+ 1.0 (Math/exp (* -1 x))))": expit,
    "(/ (inc (exp (- x))))": expit,
    "(/ (exp x) (+ 1 (exp x)))": expit,
    "(let [odds (exp x)] (/ odds (+ odds 1)))": expit,
    "(let [a (exp (* 0.5 x)) b (exp (* -0.5 x))] (/ a (+ a b)))": expit,
    "(- 1 (/ 1 (+ 1 (exp x))))": expit,
    "(pow (+ 1 (exp (- x))) -1)": expit,
    "(/ 1 (+ 1 (pow 2 (- x))))": lambda x: expit(x * mpmath.log(2)),
    "(* 0.5 (+ 1 (tanh (/ x 2))))": expit,
    "(complement-of (sigmoid (- x)))": expit,
    "(if (> x 0) (sigmoid x) (- 1 (sigmoid (- x))))": expit,
    "(min 1.0 (sigmoid x))": expit,
    "(phi (/ x 22))": phi,
    "(- 1 (cdf (normal x 22) 0))": phi,
    "(* 0.5 (+ 1 (erf (/ x 22 (sqrt 2)))))": phi,
    "(+ 0.5 (/ (erf (/ x 22 (sqrt 2))) 2))": phi,
    "(- (phi (/ (+ x 9) 22)) (phi (/ x 22)))": lambda x: phi(x + 9) - phi(x),
    "(- (sigmoid (+ x 1)) (sigmoid x))": lambda x: expit(x + 1) - expit(x),
    "(- 1 (exp (- (abs x))))": lambda x: 1 - mpmath.exp(-abs(x)),
    "(- 1 (exp (- (exp (min x 6.7)))))": lambda x: 1 - mpmath.exp(-mpmath.exp(min(x, 6.7))),
    "(- (expm1 (- (abs x))))": lambda x: 1 - mpmath.exp(-abs(x)),
    "(cdf (exponential 1) (abs x))": lambda x: 1 - mpmath.exp(-abs(x)),
    "(* (sigmoid x) (phi (/ x 22)))": lambda x: expit(x) * phi(x),
    "(pow (sigmoid x) 2.5)": lambda x: expit(x) ** 2.5,
    "(sqrt (sigmoid x))": lambda x: expit(x) ** 0.5,
    "(- 1 (pow (- 1 (sigmoid x)) 0.5))": lambda x: 1 - expit(-x) ** 0.5,
    "(- 1 (* (- 1 (sigmoid x)) (- 1 (sigmoid (/ x 9)))))": lambda x: 1 - expit(-x) * expit(-x / 9),
    "(+ (* 0.3 (sigmoid x)) (* 0.7 (phi (/ x 22))))": lambda x: (3 * expit(x) + 7 * phi(x)) / 10,
    "(+ (* w (sigmoid x)) (* (- 1 w) (phi (/ x 22))))": lambda x: (expit(x) + 3 * phi(x)) / 4,
    "(+ w (* (- 1 w) (sigmoid x)))": lambda x: (1 + 3 * expit(x)) / 4,
    "(pdf (normal 0 1) (/ x 22))": lambda x: mpmath.npdf(x / 22),
}
ON_THE_GRAPH = {
    "(- 1 (reduce * (repeat 70 w)))": lambda x: 1 - mpmath.mpf(0.25) ** 70,
    "(nested 3 x)": expit,
    "(nth (mapv sigmoid [0.0 x]) 1)": expit,
    "(:p {:p (sigmoid x)})": expit,
    "(first (map complement-of (map inv-logit [(- x) 1.0])))": expit,
    "(first (softmax-of [x 0.0]))": expit,
    "(product [(sigmoid x) (sigmoid (+ x 1))])": lambda x: expit(x) * expit(x + 1),
    "(apply * (map sigmoid [x (+ x 1)]))": lambda x: expit(x) * expit(x + 1),
    "(sum (map * [0.25 0.75] [(sigmoid x) (phi (/ x 22))]))": lambda x: (expit(x) + 3 * phi(x)) / 4,
}
"""Staging also follows a formula through collections and recursion."""


def draws_of(result, engine):
    """Forty values of an expression, each after its x, which runs from -700 to 700."""
    body = f"""(let [u (sample (uniform-continuous -1.5 1.5)) v (max -1 (min 1 u))
                     x (* 700 v (abs v))
                     w (sample (uniform-continuous 0.25 0.2500000001))]
                 {result})"""
    posterior = inferred(body, HELPERS, algorithm="importance", engine=engine, samples=40, seed=3)
    return [[*map(float, each)] for each in posterior.values]


@pytest.mark.parametrize(
    ("spelling", "engine"), [*product(SPELLINGS, ENGINES), *product(ON_THE_GRAPH, ["graph"])]
)
def test_a_probability_and_its_complement_have_the_right_logs(spelling, engine):
    logs = "(observe* (flip p) true) (observe* (bernoulli p) 0) (Math/log p) (log (- 1 p))"
    rows = draws_of(f"(let [p {spelling}] [x {logs} (log1p (- p))])", engine)
    assert min(rows)[0] < -600 and max(rows)[0] > 600
    with mpmath.workdps(500):
        for x, *found in rows:
            p = (SPELLINGS | ON_THE_GRAPH)[spelling](mpf(x))
            yes, no = float(mpmath.log(p)), float(mpmath.log(1 - p))
            assert found == pytest.approx([yes, no, yes, no, no], abs=1e-5), x


def yes(x):
    return special.log_expit(x)


def choose(n, k):
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


SCORES = {
    "(observe* (binomial 5 (sigmoid x)) 2)": lambda x: choose(5, 2) + 2 * yes(x) + 3 * yes(-x),
    "(observe* (binomial 5 (sigmoid x)) 5)": lambda x: 5 * yes(x),
    "(observe* (binomial 10000000 (sigmoid x)) 2)": lambda x: (
        choose(1e7, 2) + 2 * yes(x) + (1e7 - 2) * yes(-x)
    ),
    "(observe* (geometric (sigmoid x)) 3)": lambda x: yes(x) + 3 * yes(-x),
    "(observe* (negative-binomial 2 (sigmoid x)) 3)": lambda x: (
        math.log(4) + 2 * yes(x) + 3 * yes(-x)
    ),
    "(observe* (if (> x 0) (flip (sigmoid x)) (flip (sigmoid (- x)))) false)": lambda x: yes(
        -abs(x)
    ),
    "(let [coin (flip (sigmoid (* x (reduce + (repeat 16 w)))))] (observe* coin false))": lambda x: (
        yes(-4 * x)
    ),
    "(logit (sigmoid x))": lambda x: x,
    "(log (+ 1 (exp x)))": lambda x: -yes(-x),
    "(log1p (exp x))": lambda x: -yes(-x),
    "(log (+ (* w (pdf (normal x 1) 0)) (* (- 1 w) (pdf (normal x 1) 0))))": stats.norm.logpdf,
    "(log (* (- (exp (/ x 9))) (- w)))": lambda x: x / 9 + math.log(0.25),
}
WEIGHTS = {
    "(observe* (discrete [(exp x) 1]) 1)": lambda x: yes(-x),
    "(observe* (discrete (softmax-of [x 0.0 0.0])) 0)": lambda x: yes(x - math.log(2)),
    "(observe* (discrete (m/softmax [x 0.0 0.0])) 0)": lambda x: yes(x - math.log(2)),
    "(let [p (sigmoid x)] (observe* (discrete [(- 1 p) p]) 0))": lambda x: yes(-x),
    "(let [p (sigmoid x)] (observe* (categorical {:a p :b (- 1 p)}) :b))": lambda x: yes(-x),
    "(let [p (sigmoid x)] (observe* (mixture [p (- 1 p)] [(dirac 0) (poisson 1)]) 1))": lambda x: (
        yes(-x) - 1
    ),
}


@pytest.mark.parametrize(
    ("form", "engine"), [*product(SCORES, ENGINES), *product(WEIGHTS, ["graph"])]
)
def test_each_use_of_a_probability_is_right_in_the_tails(form, engine):
    for x, found in draws_of(f"[x {form}]".replace("m/", "clojure.core.matrix/"), engine):
        assert found == pytest.approx((SCORES | WEIGHTS)[form](x), abs=1e-5, rel=1e-7), x


GRID = np.linspace(-5, 25, 300_001)
OUTLIER = 730 * yes(GRID) + 270 * yes(-GRID) + yes(-60 * GRID) + stats.norm.logpdf(GRID, 0, 5)
MODELS = {
    "censored": (
        """(let [x (sample (normal 0 20))]
             (doseq [y (take 30 (cycle [9.0 10.0 11.0]))] (observe (normal x 1) y))
             (factor (log (- 1 (cdf (normal x 1) 19.0))))
             x)""",
        -15 * (GRID - 10) ** 2 + stats.norm.logsf(19 - GRID) + stats.norm.logpdf(GRID, 0, 20),
    ),
    "logit by hand": (
        """(let [x (sample (normal 0 5))]
             (observe (binomial 1000 (sigmoid x)) 730)
             (observe (flip (sigmoid (* 60 x))) false)
             x)""",
        OUTLIER,
    ),
    "probit": (
        """(let [x (sample (normal 0 2))]
             (observe (normal x 0.05) 1.2)
             (observe (bernoulli (phi (* 11 x))) 0)
             x)""",
        -200 * (GRID - 1.2) ** 2 + stats.norm.logsf(11 * GRID) + stats.norm.logpdf(GRID, 0, 2),
    ),
}


def assert_agrees(posterior, log_density):
    weights = special.softmax(log_density)
    mean = weights @ GRID
    sd = math.sqrt(weights @ (GRID - mean) ** 2)
    assert posterior.mean() == pytest.approx(mean, abs=0.15 * sd)
    assert posterior.sd() == pytest.approx(sd, rel=0.2)


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "rmh", "engine": "trace", "samples": 8000},
        {"algorithm": "rmh", "engine": "graph", "samples": 20000},
        {"algorithm": "nuts", "samples": 1000},
        {"algorithm": "ep"},
    ],
    ids=lambda options: options["algorithm"] + options.get("engine", ""),
)
@pytest.mark.parametrize("model", MODELS)
def test_a_posterior_in_the_tail_agrees_with_quadrature(model, options):
    body, log_density = MODELS[model]
    assert_agrees(inferred(body, HELPERS, **options), log_density)


@pytest.mark.parametrize("algorithm", ["exact", "enumerate"])
@pytest.mark.parametrize(
    "chance",
    [
        "(sigmoid (if z 50 51))",
        "(sigmoid (nth [49.0 50.0 51.0] (if z 1 2)))",
        "(let [x (if z 50 51)] (if z (sigmoid x) (- 1 (exp (- x)))))",
    ],
)
def test_exact_answers_weigh_probabilities_that_round_to_one(chance, algorithm):
    body = f"(let [z (sample (flip 0.5))] (observe (flip {chance}) false) z)"
    posterior = inferred(body, HELPERS, algorithm=algorithm)
    assert posterior.mean() == pytest.approx(special.expit(1))
    assert posterior.log_evidence == pytest.approx(np.logaddexp(-50, -51) - math.log(2))


@pytest.mark.parametrize("engine", ENGINES)
def test_an_invalid_probability_is_still_its_own_familys_error(engine):
    body = "(let [x (sample (normal 3 0.1))] (observe (bernoulli (* 2 (sigmoid x))) 1))"
    with pytest.raises(LambethError, match=r"\(bernoulli 1\.\d+\) is not a distribution"):
        inferred(body, HELPERS, algorithm="importance", engine=engine, samples=10)


def test_nuts_samples_a_log_whose_parts_may_be_negative():
    body = """(let [x (sample (normal 0 1)) b (sample (uniform-continuous -0.9 0.9))]
                (factor (log (+ 1 (exp x) b)))
                b)"""
    posterior = inferred(body, algorithm="nuts", samples=4000)
    assert posterior.mean() == pytest.approx(0.27 / (1 + math.exp(0.5)), abs=0.04)
    assert not posterior.diagnostics["warnings"]


def test_mh_tells_apart_two_probabilities_that_are_the_same_float():
    body = """(let [x (sample (normal 0 1)) p (sigmoid (+ 60 x))]
                (sample (normal 0 1))
                (condition (not (sample (flip 0.0))))
                (observe (flip p) false)
                x)"""
    posterior = inferred(body, HELPERS, algorithm="lmh", engine="trace", samples=20000)
    assert posterior.mean() == pytest.approx(-1, abs=0.15)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("weight", "log_weight"),
    [
        ("(exp (- x 746))", -746),
        ("(exp (+ x 900))", 900),
        ("(exp -746)", -746),
        ("(* 2 (exp (- x 800)))", math.log(2) - 800),
        ("(* 2 (exp 1))", 1 + math.log(2)),
    ],
)
def test_a_flip_that_is_observed_true_takes_any_exponential(weight, log_weight, engine):
    body = f"(let [x (sample (normal 0 1e-9))] (observe (flip {weight}) true) x)"
    posterior = inferred(body, algorithm="importance", engine=engine, samples=10)
    assert posterior.log_evidence == pytest.approx(log_weight)


def test_a_flip_of_an_exponential_is_an_observation():
    body = "(let [h (sample (gamma 2 2))] (observe (flip (exp (- h))) true) h)"
    predicted = inferred(body, algorithm="importance", samples=4000).predict()
    # The posterior is gamma(2, 3), under which exp(-h) has the mean 9/16.
    assert predicted.mean("observed") == pytest.approx([9 / 16], abs=0.04)


def test_arithmetic_gives_the_floats_that_clojure_gives():
    forms = """[(sigmoid 50) (- 1 (sigmoid 50)) (exp -800) (log (exp -800)) (log (- 1 (phi 9)))
                (= 1.0 (sigmoid 50)) (get {1.0 :one} (sigmoid 50)) (/ (exp 800) (inc (exp 800)))]"""
    assert printed(HELPERS + forms) == "[1.0 0.0 0.0 ##-Inf ##-Inf true :one ##NaN]"


HIDDEN = """(let [x (sample (normal 0 5)) ps (mapv sigmoid [x (* {dose} x)])]
              (observe (binomial 1000 (first ps)) 730)
              {use}
              x)"""


@pytest.mark.parametrize("algorithm", ["rmh", "importance"])
@pytest.mark.parametrize(
    ("use", "column"),
    [("(observe (flip (second ps)) false)", 24), ("(factor (log (- 1 (second ps))))", 23)],
)
def test_a_probability_that_cuts_off_the_posterior_is_reported(use, column, algorithm):
    options = {"algorithm": algorithm, "engine": "trace", "samples": 5000}
    harmless = inferred(HIDDEN.format(dose=6, use=use), HELPERS, **options)
    assert "rounded" not in harmless.diagnostics["findings"]
    cut_off = inferred(HIDDEN.format(dose=60, use=use), HELPERS, **options)
    assert "rounded" in cut_off.diagnostics["findings"]
    assert any(
        f":{column} a probability rounds" in each for each in cut_off.diagnostics["warnings"]
    )


def test_the_likely_outcome_of_a_rounded_probability_is_not_reported():
    body = HIDDEN.format(dose=36, use="(observe (flip (second ps)) true)")
    posterior = inferred(body, HELPERS, algorithm="rmh", engine="trace", samples=5000)
    assert "rounded" not in posterior.diagnostics["findings"]


@pytest.mark.parametrize("algorithm", ["rmh", "nuts"])
def test_the_graph_follows_a_probability_through_a_vector(algorithm):
    body = HIDDEN.format(dose=60, use="(observe (flip (second ps)) false)")
    samples = 20000 if algorithm == "rmh" else 2000
    assert_agrees(
        inferred(body, HELPERS, algorithm=algorithm, engine="graph", samples=samples), OUTLIER
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_observations_of_a_formula_are_predicted_as_their_own_families(engine):
    body = """(let [p (sigmoid (sample (normal 1 1e-6)))]
                (observe (flip p) true) (observe (bernoulli p) 0) (observe (binomial 4 p) 2)
                (observe (geometric p) 1) (observe (negative-binomial 2 p) 0))"""
    posterior = inferred(body, HELPERS, algorithm="importance", engine=engine, samples=4000)
    p = special.expit(1)
    means = [p, p, 4 * p, 1 / p - 1, 2 / p - 2]
    assert [*np.ravel(posterior.predict().mean("observed"))] == pytest.approx(means, abs=0.07)


ORDINAL = """(let [x (sample (normal 1 0.05)) low (sigmoid (- (* 45 x) 2)) high (sigmoid (* 45 x))]
               {use}
               x)"""


@pytest.mark.parametrize(
    "use",
    [
        "(observe (discrete [low (- high low) (- 1 high)]) 2)",
        "(observe (discrete [low (- high low) (- 1 high)]) 1)",
        "(let [ps [high (- 1 high)] d (discrete ps)] (observe d 1))",
        "(observe (categorical {:a high :b (- 1 high)}) :b)",
        "(observe (categorical [[:a high] [:b (- 1 high)]]) :b)",
        "(observe (mixture [high (- 1 high)] [(normal 0 1) (normal 50 1)]) 50)",
        "(observe (discrete [(exp (* 855 x)) (exp (* 900 x))]) 0)",
        "(observe (if (> x 0) (discrete [1 (exp (- -800 (* 45 x)))]) (flip 0.5)) 1)",
    ],
)
def test_weights_follow_their_formulas_on_traces(use):
    body = ORDINAL.format(use=use)
    posterior = inferred(body, HELPERS, algorithm="rmh", engine="trace", samples=8000)
    # The likelihood is proportional to exp(-45 x), which shifts a normal by 45 variances.
    assert posterior.mean() == pytest.approx(1 - 45 * 0.05**2, abs=0.015)
    assert "rounded" not in posterior.diagnostics["findings"]


@pytest.mark.parametrize(
    "use",
    [
        "(observe (discrete (mapv #(* 0.3 x %) [high (- 1 high)])) 1)",
        "(observe (categorical (zipmap [:a :b] [high (- 1 high)])) :b)",
        "(observe (nth (mapv flip [low high]) 1) false)",
        "(observe (flip (product [0.37 (- 1 high) 1e-9])) true)",
    ],
)
def test_any_hidden_probability_that_cuts_off_the_posterior_is_reported(use):
    options = {"algorithm": "importance", "engine": "trace", "samples": 300}
    body = ORDINAL.format(use=use).replace("(normal 1 0.05)", "(normal 0.85 0.05)")
    assert "rounded" in inferred(body, HELPERS, **options).diagnostics["findings"]


def test_a_product_that_underflows_far_from_the_posterior_is_not_reported():
    body = """(let [x (sample (normal 0 5))]
                (factor (log (product (mapv #(pdf (normal x 1) (sin %)) (range 40))))) x)"""
    posterior = inferred(body, HELPERS, algorithm="importance", engine="trace", samples=1000)
    assert "rounded" not in posterior.diagnostics["findings"]


def test_an_error_about_nan_names_overflow():
    with pytest.raises(LambethError, match="overflow"):
        printed(HELPERS + "(discrete (softmax-of [0 800]))")


@pytest.mark.parametrize(
    "use",
    [
        "(observe (flip (reduce * ps)) false)",
        "(observe (discrete (mapv #(- 1 %) (cons 0.5 ps))) 1)",
        "(factor (reduce + (map #(log (- 1 %)) ps)))",
    ],
)
def test_rounding_that_ends_every_run_is_named(use, monkeypatch):
    monkeypatch.setattr("lambeth.interpreter.inference.core.initial_search.SEARCH_RUNS", 100)
    body = f"(let [b (sample (normal 9 0.1)) ps (mapv #(inv-logit (* b %)) (range 9 30))] {use} b)"
    with pytest.raises(Exception, match="rounding may have caused") as caught:
        inferred(body, algorithm="lmh", engine="trace")
    assert "bernoulli" not in str(caught.value)


@pytest.mark.parametrize("algorithm", ["importance", "lmh"])
@pytest.mark.parametrize("is_local", [True, False])
def test_rounding_is_reported_inside_a_recursive_function(algorithm, is_local):
    walk = "walk [ps] (when (seq ps) (observe (flip (first ps)) false) (walk (rest ps)) nil)"
    use = "(walk (mapv #(inv-logit (* % b)) (range 1 2)))"
    use = f"(letfn [({walk})] {use})" if is_local else use
    body = f"(let [b (sample (normal 37 0.5))] {use} b)"
    posterior = inferred(body, f"(defn {walk})", algorithm=algorithm, engine="trace", samples=400)
    assert "rounded" in posterior.diagnostics["findings"]


def test_a_long_product_under_a_complement_does_not_cut_off_the_posterior():
    body = """(let [p (sample (beta 200 200))]
                (observe (flip (- 1 (reduce * (repeat 70 (- 1 p))))) false)
                p)"""
    fit, exact = inferred(body, seed=1), stats.beta(200, 270)
    assert fit.mean() == pytest.approx(exact.mean(), abs=4.5 * fit.health.error * exact.std())


def test_enumeration_gives_way_where_rounding_ends_some_runs():
    body = """(let [far (sample (flip (inv-logit 10)))
                    below (mapv #(cdf (normal (if far 0 1) 1) %) [9])]
                (observe (discrete [(below 0) (- 1 (below 0))]) 1)
                far)"""
    odds = math.exp(10) * stats.norm.sf(9) / stats.norm.sf(8)
    assert inferred(body).mean() == pytest.approx(odds / (1 + odds))


@pytest.mark.parametrize("engine", ["trace", "native", "graph"])
@pytest.mark.parametrize("shares", ["[3.5]", "[1 2 0.5]", "[1 1.5 0.7 0.3]"])
def test_a_huge_power_of_a_complement_keeps_its_digits(engine, shares):
    body = f"""(let [p (pow 10 (sample (uniform-continuous -16.500001 -16.5)))]
                 (observe (binomial 200 (- 1 (reduce * (map #(pow (- 1 (* % p)) 1e15) {shares}))))
                          20))"""
    fit = inferred(body, algorithm="importance", engine=engine, samples=200)
    exact = stats.binom.logpmf(20, 200, -math.expm1(-3.5 * 10**-1.5))
    assert fit.log_evidence == pytest.approx(exact, abs=1e-4)
