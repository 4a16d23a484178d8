"""Point masses, blow-ups, faults and the identity of functions on the native engine."""

import pickle
from math import log

import pytest
from both_engines import outcomes
from helpers import inferred
from scipy.stats import norm

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.inference.native.runner import NativeRunner
from lambeth.interpreter.native import program
from lambeth.interpreter.native.program import native_refusal
from lambeth.interpreter.runtime.pauses import Mode
from lambeth.stdlib.random import Source

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")


@pytest.mark.parametrize("algorithm", ["importance", "smc", "rmh"])
def test_a_censored_observation(algorithm):
    body = """(let [high (sample (flip 0.5)) d (censored (normal (if high 1 -1) 1) nil 1)]
      (observe d 1) (observe (normal 0 1) (sample (dirac 0))) (observe d 1) (if high 1 0))"""
    fit = inferred(body, algorithm=algorithm, engine="native", samples=4000)
    low, high = norm.sf(2) ** 2, 0.25
    assert fit.mean() == pytest.approx(high / (low + high), abs=0.006)
    if algorithm != "rmh":
        expected = log((low + high) / 2) + norm.logpdf(0)
        assert fit.log_evidence == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize("algorithm", ["importance", "lmh"])
def test_a_run_whose_solution_blows_up_has_no_weight(algorithm):
    body = """(let [start (sample (categorical {0.1 1, 0.2 1, 5.0 2}))]
      (solve-ode (fn [t [y]] [(* y y)]) [start] 0 [1]) start)"""
    fit = inferred(body, algorithm=algorithm, engine="native", samples=40, burn=0, chains=1)
    assert set(fit.values) == {0.1, 0.2}


def test_a_function_that_has_been_to_python_is_still_itself():
    body = """(let [x (sample (normal 0 1)) make #(fn [] (+ x %)) f (make 1) held (atom {f 1})]
      [(= f (ffirst @held)) (@held f) (@held (make 1)) (= (->Box f) (->Box f))])"""
    fit = inferred(body, "(defrecord Box [f])", algorithm="lmh", engine="native", samples=8)
    assert [*fit.values[0]] == [True, 1, None, True]


@pytest.mark.parametrize("algorithm", ["importance", "rmh"])
def test_choices_at_point_masses(algorithm):
    body = """(let [process (DP 1 (normal 0 1)) a (sample (produce process))
      b (sample (produce (absorb process a)))] (observe (normal (- a b) 1) 0) (if (= a b) 1 0))"""
    fit = inferred(body, algorithm=algorithm, engine="native", samples=4000)
    assert fit.mean() == pytest.approx(1 / (1 + 3**-0.5), abs=0.06)


@pytest.mark.parametrize("call", ["((if k (fn [a b] a) (fn [] 1)) 1)", "(inc (if k nil :a))"])
def test_a_fault_is_at_its_call(call):
    query = lambeth.Interpreter().eval(f"(query [] (let [k (sample (flip 0.5))]\n {call}))")
    expected, found = outcomes(query)
    assert found == expected
    assert found[1].endswith(":2:2")


def test_a_ratio_too_small_for_a_float_is_not_taken_for_zero():
    body = "(pos? (reduce * (sample (uniform-discrete 1 9)) (repeat 400 1/10)))"
    with pytest.raises(lambeth.Unsupported, match="beyond the range of floats"):
        inferred(body, algorithm="importance", engine="native", samples=4)


def test_a_large_integer_is_compared_exactly_with_a_float():
    body = """(let [n (+ 9007199254740992 (sample (dirac 1))) x 9007199254740992.0]
      [(> n x) (< x n) (== n x) (<= n (+ x (sample (uniform-continuous 0 0.1))))])"""
    fit = inferred(body, algorithm="importance", engine="native", samples=2)
    assert [*fit.values[0]] == [True, True, False, False]


@pytest.mark.parametrize(
    "form", ["_ (observe (normal x0 1) 0.5)", "x{0} (sample (normal 0 1))"], ids=["long", "wide"]
)
def test_code_grows_no_faster_than_the_program(form, monkeypatch):
    texts, load = [], program.load
    monkeypatch.setattr(
        program, "load", lambda text, **how: texts.append(text) or load(text, **how)
    )
    for size in (150, 600):
        steps = " ".join(form.format(place) for place in range(1, size))
        names = " ".join(f"x{place}" for place in range(size if "{" in form else 1))
        query = lambeth.Interpreter().eval(
            f"(query [] (let [x0 (sample (normal 0 1)) {steps}] [{names}]))"
        )
        expected, found = outcomes(query)
        assert found == expected
    small, large = ([part.count("\n") for part in text.split("define ")] for text in texts)
    assert sum(large) < 4.5 * sum(small)
    assert "{" in form or max(large) < 1.2 * max(small)


def test_a_model_that_has_been_sent_to_a_worker_is_still_native():
    model = Model(lambeth.Interpreter().eval("(query [] (sample (flip 0.5)))"), None)
    model.memory = pickle.loads(pickle.dumps(model.memory))
    assert native_refusal(model) is None


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["lmh", "smc", "ipmcmc"])
def test_workers_do_not_change_the_draws(algorithm):
    body = "(reduce #(let [x (sample (normal %1 1))] (observe (normal x 1) %2) x) 0 [1 2 3])"
    options = {"algorithm": algorithm, "engine": "native", "samples": 400}
    one, two = (inferred(body, workers=count, **options) for count in (1, 2))
    assert [*one.values] == [*two.values]


@pytest.mark.parametrize(
    "algorithm",
    ["pgibbs", *(pytest.param(name, marks=pytest.mark.slow) for name in ("pimh", "ipmcmc"))],
)
def test_particle_mcmc_is_right_with_few_particles(algorithm):
    body = """(let [a (sample (flip 0.2))] (observe (flip (if a 0.9 0.1)) true)
      (let [b (sample (flip (if a 0.3 0.6)))] (when b (observe (flip 0.2) true))
        (when (sample (flip 0.5)) (observe (flip (if a 0.5 1)) true)) (if a 1 0)))"""
    options = {"number_of_particles": 3, "samples": 9000, "chains": 1, "burn": 30}
    fit = inferred(body, algorithm=algorithm, engine="native", **options)
    given, other = 0.2 * 0.9 * (0.7 + 0.3 * 0.2) * 0.75, 0.8 * 0.1 * (0.4 + 0.6 * 0.2)
    assert fit.mean() == pytest.approx(given / (given + other), abs=0.08)


def test_a_function_in_a_result_prints_as_on_traces():
    body = "(let [x (sample (flip 0.5))] [(fn [] x) (fn is-it? [] x)])"
    expected, found = outcomes(lambeth.Interpreter().eval(f"(query [] {body})"))
    assert found == expected


def test_a_large_sweep_tries_again_when_few_survive():
    body = """(let [k (sample (uniform-discrete 0 3))] (observe (flip 0.5) true)
      (let [xs (vec (repeatedly 9 #(sample (uniform-discrete 0 4))))]
        (condition (every? zero? (take (inc k) xs))) (condition (sample (flip 0.04))) k))"""
    options = {"samples": 40_000, "number_of_particles": 40_000}
    fit = inferred(body, algorithm="smc", engine="native", **options)
    assert fit.mean() == pytest.approx(6 / 21, abs=0.08)
    assert fit.log_evidence == pytest.approx(log(0.5 * 21 / 64 / 3 * 0.04), abs=0.15)


def test_the_log_of_a_large_number_is_weighed_without_python():
    body = """(let [rates {:a (+ 1 (sample (gamma 2 1)))} rate-of (mem #(get rates %))]
      (factor (log (rate-of :a))))"""
    model = Model(lambeth.Interpreter().eval(f"(query [] {body})"), None)
    assert NativeRunner(model, Source(0), Mode.NEVER).crossings_a_run(5) == 0


def test_many_results_of_mixed_numbers_keep_their_types():
    body = "(nth [-3 2 -0.5 2.0 ##Inf] (sample (uniform-discrete 0 5)))"
    fit = inferred(body, algorithm="importance", engine="native", samples=1000)
    assert set(map(repr, fit.values)) == {"-3", "2", "-0.5", "2.0", "inf"}
