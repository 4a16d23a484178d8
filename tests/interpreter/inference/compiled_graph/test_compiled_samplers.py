"""The samplers on the graph engine, against exact answers and against the trace engine."""

import tracemalloc
from math import log, pi, sqrt

import numpy as np
import pytest
from helpers import inferred

import lambeth
from lambeth.interpreter.driver.algorithms import implementation
from lambeth.interpreter.driver.job_runner import JobRunner
from lambeth.interpreter.inference.core.sampler import Control
from lambeth.interpreter.inference.mcmc import graph_mh_steps
from lambeth.interpreter.llvm.machine_code import Routine
from lambeth.interpreter.staging import stage
from lambeth.stdlib.random import Source
from lambeth.stdlib.values import Vector

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

ALGORITHMS = ["importance", "smc", "lmh", "rmh", "gibbs"]
algorithms = pytest.mark.parametrize("algorithm", ALGORITHMS)


def on_graph(body, algorithm, samples=100_000, **options):
    return inferred(body, algorithm=algorithm, samples=samples, engine="graph", **options)


def assert_mean(posterior, mean, sd):
    error = sd / sqrt(posterior.diagnostics["ess"])
    assert error < 0.05 * sd
    assert abs(posterior.mean() - mean) <= 4.5 * error


YS = "[0.9 0.2 1.8 0.6 -0.4 -1.1 0.5 0.8 1.2]"
DISCRETE = {
    "markov chain": f"""
        (reduce (fn [z y] (let [z (sample (discrete (nth [[4 1] [1 2]] z)))]
                            (observe (normal z 1) y) z))
                0 {YS})""",
    "a count over a scan": f"""
        (second (reduce (fn [[z ones] y] (let [z (sample (bernoulli (+ 0.2 (* 0.6 z))))]
                                           (observe (normal z 0.5) y) [z (+ ones z)]))
                        [0 0] {YS}))""",
    "second order": f"""
        (first (reduce (fn [[a b] y] (let [z (sample (bernoulli (/ (+ 1 a b b) 5)))]
                                       (observe (normal (+ z a) 1) y) [b z]))
                       [0 1] {YS}))""",
    "a sample in each arm of a scan": f"""
        (reduce (fn [z y] (let [z (if z (sample (flip 0.8)) (sample (flip 0.3)))]
                            (observe (normal (if z 1 0) 1) y) z))
                true {YS})""",
    "sticky state": """
        (reduce (fn [z y] (let [z (if (sample (flip 0.3)) (sample (bernoulli 0.5)) z)]
                            (observe (normal z 0.6) y) z))
                0 [0.9 0.2 1.8 0.6 -0.4 -1.1 0.5])""",
    "running state": f"""
        (reduce (fn [h y] (let [h (+ (* 0.7 h) (sample (bernoulli 0.4)))]
                            (observe (normal h 1) y) h))
                0.0 {YS})""",
    "a scan in one arm": f"""
        (let [h (if (sample (flip 0.5))
                  (reduce (fn [h y] (+ (* 0.7 h) (* y (sample (bernoulli 0.4))))) 0.0 {YS})
                  0.0)]
          (observe (normal h 0.5) 1.0)
          h)""",
    "a scan in an arm of a scan": """
        (reduce (fn [z y]
                  (let [h (if (sample (flip (if (> z 0.5) 0.7 0.2)))
                            (reduce (fn [h x] (+ (* h x) (sample (bernoulli 0.3)))) 0.0 [1 0.5 0.5])
                            0.0)]
                    (observe (normal h 0.7) y)
                    h))
                0.0 [0.9 0.2 1.8 0.6])""",
    "a path, observed afterwards": f"""
        (let [zs (reduce (fn [zs y] (conj zs (mod (+ (peek zs) (sample (bernoulli 0.3))) 3)))
                         [0] {YS})]
          (doall (map (fn [z y] (observe (normal z 1) y)) (rest zs) {YS}))
          (reduce + zs))""",
    "an early state of a path": f"""
        (nth (reduce (fn [zs y] (let [z (sample (bernoulli (if (= 1 (peek zs)) 0.8 0.3)))]
                                  (observe (normal z 0.5) y) (conj zs z)))
                     [0] {YS})
             2)""",
    "groups": f"""
        (let [effects (vec (repeatedly 7 #(sample (bernoulli 0.4))))]
          (doseq [[group y] (map vector [3 0 3 5 1 3 0 6 6] {YS})]
            (observe (normal (effects group) 0.7) y))
          (+ (effects 3) (effects 6)))""",
    "a random index": f"""
        (let [means (vec (repeatedly 6 #(sample (bernoulli 0.4))))
              chosen (sample (uniform-discrete 0 6))]
          (doseq [y {YS}] (observe (normal (means chosen) 1) y))
          (+ chosen (reduce + means)))""",
    "nested plates": """
        (reduce + (for [row [[1 2 0 1 1] [0 -1 0 0 1] [2 1 1 1 0] [0 0 1 0 0] [1 1 0 2 1]]]
                    (let [z (sample (bernoulli 0.5))
                          w (if (= z 1) (sample (bernoulli 0.5)) 0)]
                      (doseq [y row] (observe (normal (+ z w) 1.5) y))
                      (+ z w))))""",
    "rows that the data skip": """
        (reduce + (map (fn [y] (if y (let [z (sample (binomial 2 0.4))] (observe (normal z 1) y) z) 0))
                       [1.0 nil 2.0 0.0 nil nil 1.5 0.3 nil]))""",
}


@pytest.mark.parametrize("name", DISCRETE)
def test_loops_against_enumeration(name):
    exact = inferred(DISCRETE[name], algorithm="enumerate")
    for algorithm in ALGORITHMS:
        posterior = on_graph(DISCRETE[name], algorithm, 300_000 if "mh" in algorithm else 50_000)
        assert_mean(posterior, exact.mean(), exact.sd())
        if posterior.log_evidence is not None:
            assert posterior.log_evidence == pytest.approx(exact.log_evidence, abs=0.1)


CONJUGATE = {
    "normal": ("(let [x (sample (normal 0 2))] (observe (normal (* 2 x) 1) 3) x)", 24 / 17, 4 / 17),
    "gamma": ("(let [x (sample (gamma 2 1))] (observe (poisson x) 4) x)", 3, 1.5),
    "beta": ("(let [x (sample (beta 1 2))] (observe (binomial 5 x) 4) x)", 5 / 8, 15 / 576),
    "poisson": ("(let [n (sample (poisson 6))] (observe (binomial n 0.5) 2) n)", 5, 3),
    "half a normal": (
        "(sample (truncated (normal 0 1) 0 nil))", sqrt(2 / pi), 1 - 2 / pi,
    ),
    "dirichlet": (
        """(let [p (sample (dirichlet [1 1 2]))]
             (doseq [k [0 0 0 1 2 0]] (observe (discrete p) k)) (first p))""", 0.5, 1 / 44,
    ),
    "mvn": (
        """(let [x (sample (mvn [0 0] [[1 0.5] [0.5 1]]))]
             (observe (normal (first x) 1) 2) (second x))""", 0.5, 0.875,
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CONJUGATE)
def test_conjugate_posteriors(name):
    body, mean, variance = CONJUGATE[name]
    for algorithm in ALGORITHMS:
        posterior = on_graph(body, algorithm)
        assert_mean(posterior, mean, sqrt(variance))
        assert posterior.sd() == pytest.approx(sqrt(variance), rel=0.04)


@pytest.mark.parametrize("name", ["markov chain", "running state", "groups"])
def test_lmh_moves_as_often_as_on_traces(name):
    graph = on_graph(DISCRETE[name], "lmh").diagnostics["move_rate"]
    trace = inferred(DISCRETE[name], algorithm="lmh", samples=20_000, engine="trace")
    assert graph == pytest.approx(trace.diagnostics["move_rate"], abs=0.015)


FAULTS = [
    "(let [s (sample (normal 1 1))] (observe (normal 0 s) 1) s)",
    "(let [k (sample (poisson 1))] (observe (normal (nth [1 2 3] k) 9) 1) k)",
    "(let [x (sample (normal 1 1))] (sample (gamma x 1)))",
    "(let [x (sample (normal 1 1))] (factor (log x)) x)",
    "(when (sample (flip 0.1)) (factor (/ 1.0 0.0)))",
    f"(reduce (fn [h y] (let [h (sample (normal h 0.5))] (observe (normal y (+ h 2)) 1) h)) 0 {YS})",
]


@pytest.mark.parametrize("body", FAULTS)
def test_a_fault_is_the_trace_engines(body):
    def raised(**options):
        with pytest.raises(lambeth.LambethError) as caught:
            inferred(body, samples=20_000, **options)
        words = "".join(filter(str.isalpha, caught.value.message.replace("e-", "")))
        return caught.value.line, caught.value.column, words

    expected = raised(algorithm="importance", engine="trace")
    for algorithm in ("smc", "lmh", "gibbs"):
        assert raised(algorithm=algorithm, engine="graph") == expected


@pytest.mark.parametrize("algorithm", ["importance", "smc", "lmh"])
def test_impossible_evidence_names_its_place(algorithm):
    with pytest.raises(lambeth.LambethError, match="got past this condition"):
        on_graph("(let [x (sample (normal 0 1))] (condition (> x 50)) x)", algorithm)


@algorithms
@pytest.mark.parametrize("body", ["7", "(observe (normal 0 1) 1) 7", "(sample (flip 0.5)) 7"])
def test_a_query_with_nothing_to_record(algorithm, body):
    assert list(on_graph(body, algorithm, 8).values) == [7] * 8


def test_a_draw_too_wide_for_the_stack_is_left_to_traces():
    body = "(first (sample (dirichlet (repeat 50000 1))))"
    assert inferred(body, algorithm="importance", samples=2).engine == "trace"


@algorithms
def test_results_predicts_and_the_best_run(algorithm):
    body = """(let [k (sample (categorical {:a 1 :b 3})) x (sample (normal 0 1))]
                (observe (normal x 1) 2)
                (predict :double (* 2 x))
                {:kind k :xs [x (> x 1)]})"""
    posterior = on_graph(body, algorithm, 20_000)
    assert posterior.mean("double") == pytest.approx(2 * posterior.mean(("xs", 0)))
    assert posterior.mean(("xs", 1)) == pytest.approx(0.5, abs=0.04)
    assert posterior.best["kind"] == "b"
    assert posterior.best["xs"][0] == pytest.approx(1, abs=0.02)


def job_for(body, algorithm, **options):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"(defquery model [] {body})")
    with lisp.evaluator.active():
        graph = stage(lisp.evaluator.resolve("model").value, Vector())
    return JobRunner(implementation(algorithm, "graph")(graph, Source(4), **options), Control())


@algorithms
def test_slicing_leaves_the_draws_alone(algorithm):
    whole, sliced = (job_for(DISCRETE["running state"], algorithm) for _ in range(2))
    values = [value for count in (1, 7, 92) for value in sliced.take(count).values]
    assert values == list(whole.take(100).values)


def test_smc_keeps_only_live_values():
    body = """(reduce (fn [h y] (let [h (sample (normal h 1))] (observe (normal h 0.5) y) h))
                      0 (repeat 200 0.3))"""
    job = job_for(body, "smc", number_of_particles=50_000)
    tracemalloc.start()
    draws = job.take(1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25 * 8 * 50_000
    evidence, mean, variance = 0.0, 0.0, 0.0
    for _ in range(200):
        spread = variance + 1.25
        evidence -= (log(2 * pi * spread) + (0.3 - mean) ** 2 / spread) / 2
        mean += (variance + 1) / spread * (0.3 - mean)
        variance = (variance + 1) * 0.25 / spread
    assert np.logaddexp.reduce(draws.log_weights) - log(50_000) == pytest.approx(evidence, abs=0.3)


@pytest.mark.parametrize("algorithm", ["smc", "lmh", "gibbs"])
def test_long_work_returns_to_python_often(algorithm, monkeypatch, clock):
    """Ctrl-C is heard between calls. Time is counted here, at 1 ms for each step or particle."""
    body = "(let [x (sample (gamma 2 1))] (dotimes [i 200] (observe (normal 0 (+ x i)) 1)) x)"
    job = job_for(body, algorithm, **({"number_of_particles": 10**6} if algorithm == "smc" else {}))
    seconds, run_steps, run_routine = [], graph_mh_steps.compiled_run, Routine._run

    def spend(units):
        seconds.append(units / 1000)
        clock.now += seconds[-1]
        assert seconds[-1] < 0.2
        if sum(seconds) > 5:
            raise KeyboardInterrupt

    def steps(source, model, chain, step, count, *rest):
        spend(count)
        return run_steps(source, model, chain, step, count, *rest)

    def particles(routine, words, alive, *numbers):
        if len(numbers) == 3:
            _, start, stop = numbers
            spend(stop - start)
        return run_routine(routine, words, alive, *numbers)

    monkeypatch.setattr(graph_mh_steps, "compiled_run", steps)
    monkeypatch.setattr(Routine, "_run", particles)
    with pytest.raises(KeyboardInterrupt):
        job.take(10**9)


def test_gibbs_starts_a_hidden_markov_model_in_the_labelling_that_its_priors_favour():
    body = """(let [means (mapv #(sample (normal % 1)) [0 5 10])
                    moves (vec (repeatedly 3 #(sample (dirichlet [1 1 1]))))]
                (reduce (fn [z y]
                          (let [z (sample (discrete (moves z)))]
                            (observe (normal (means z) 1) y)
                            z))
                        0 ys)
                means)"""
    data = "(def ys (mapv #(* 5.0 (mod (quot % 10) 3)) (range 150)))"
    posterior = inferred(body, data, algorithm="gibbs", samples=800)
    assert posterior.mean() == pytest.approx([0, 5, 10], abs=0.05)
