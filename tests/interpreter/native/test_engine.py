"""The native engine as a user meets it: when it is chosen, its limits, and stopping it."""

from math import exp

import pytest
from scipy.stats import norm

import lambeth
from lambeth.interpreter.inference.native import particles
from lambeth.interpreter.native import arenas, program
from lambeth.interpreter.native.machine import Machine
from lambeth.interpreter.runtime.time_limit import OutOfTime, run_within

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

COUNTING = """
(defn failures [p] (if (sample (flip p)) 0 (inc (failures p))))
(defquery q [y] (let [n (failures 0.5)] (observe (flip (if (= n y) 0.9 0.1)) true) n))"""


def interpreter(text=COUNTING):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(text)
    return lisp


def natively(body, **options):
    options = {"algorithm": "importance", "samples": 1, "engine": "native", "workers": 1} | options
    return interpreter(f"(defquery q [] {body})").infer("q", **options)


def test_only_a_long_job_is_compiled():
    lisp = interpreter()
    short, long = (
        lisp.infer("q", 2, algorithm="lmh", samples=n, workers=1) for n in (500, 400_000)
    )
    assert (short.engine, long.engine) == ("trace", "native")
    assert long.mean() == pytest.approx(1.5, abs=0.03)  # (0.1 + 0.8 * 2 / 8) / (0.1 + 0.8 / 8)


def test_a_long_stream_goes_on_as_machine_code(monkeypatch):
    compiled, make = [], program.NativeModel
    monkeypatch.setattr(program, "NativeModel", lambda *parts: compiled.append(1) or make(*parts))
    mean = interpreter().eval("(double (mean (map :result (take 200000 (doquery :lmh q [2])))))")
    assert compiled
    assert mean == pytest.approx(1.5, abs=0.05)


def test_a_new_argument_compiles_nothing(monkeypatch):
    lisp = interpreter()
    lisp.infer("q", 2, algorithm="importance", samples=100, engine="native", workers=1)
    monkeypatch.setattr(program, "load", None)
    fit = lisp.infer("q", 0, algorithm="importance", samples=50_000, engine="native", workers=1)
    assert fit.mean() == pytest.approx(0.2, abs=0.02)


def test_an_endless_chain_stays_in_its_arena(monkeypatch):
    sizes, make = [], arenas._space
    monkeypatch.setattr(arenas, "_space", lambda size: sizes.append(size) or make(size))
    body = "(count (vec (repeatedly (sample (poisson 20)) #(sample (normal 0 1)))))"
    assert natively(body, algorithm="lmh", samples=200_000, chains=1).mean() == pytest.approx(
        20, abs=2
    )
    assert max(sizes) <= 4 * arenas.SMALLEST_ARENA


def test_calls_nest_a_million_deep():
    assert natively("((fn down [n] (if (pos? n) (inc (down (dec n))) 0)) 1000000)").mean() == 1e6


def test_endless_recursion_is_an_error():
    with pytest.raises(lambeth.LambethError, match="does this recursion end"):
        natively("((fn on [n] (on (inc n))) 0)")


def test_an_endless_loop_can_be_stopped(clock, monkeypatch):
    poll = Machine.poll

    def start_the_clock(*arguments):
        clock.tick = 1
        poll(*arguments)

    monkeypatch.setattr(Machine, "poll", start_the_clock)
    with pytest.raises(OutOfTime):
        run_within(0.2, lambda: natively("(loop [x (sample (normal 0 1))] (recur (- x)))"))


def test_a_lazy_item_that_is_never_read_is_no_fault():
    assert (
        natively(
            "(let [xs (map #(quot 6 %) [(sample (dirac 2)) 0])] (+ (first xs) (first xs)))"
        ).mean()
        == 6
    )


@pytest.mark.parametrize("algorithm", ["enumerate", "tempered-smc"])
def test_heavy_runs_are_compiled_under_any_driver(algorithm):
    text = """(defquery q []
      (let [k (reduce + (repeatedly (sample (dirac 2)) #(sample (uniform-discrete 0 40))))]
        (doseq [y (range 1000)] (observe (normal k 100) (mod y 80))) k))"""
    fit = interpreter(text).infer("q", algorithm=algorithm, workers=1)
    masses = {k: (40 - abs(k - 39)) * exp(-((k - 38.7) ** 2) / 20) for k in range(79)}
    expected = sum(k * mass for k, mass in masses.items()) / sum(masses.values())
    assert fit.engine == "native"
    assert fit.mean() == pytest.approx(expected, abs=1e-6 if algorithm == "enumerate" else 0.6)


@pytest.mark.parametrize("algorithm", ["enumerate", "tempered-smc", "parallel-tempering"])
def test_a_stream_on_the_native_engine(algorithm):
    draws = f"(take 1000 (doquery :{algorithm} q [2] :engine :native))"
    text = f"""(let [all {draws} masses (map #(exp (:log-weight %)) all)]
      (/ (reduce + (map * masses (map :result all))) (reduce + masses)))"""
    assert interpreter().eval(text) == pytest.approx(1.5, abs=0.25)


@pytest.mark.parametrize(("steps", "is_split"), [(2, True), (400, False)])
def test_smc_makes_small_sweeps_only_while_they_keep_their_ancestors(steps, is_split, monkeypatch):
    sizes, make = [], particles.NativeParticles.__init__
    monkeypatch.setattr(
        particles.NativeParticles, "__init__", lambda *parts: sizes.append(parts[2]) or make(*parts)
    )
    body = f"""(last (for [_ (range {steps})]
      (let [x (sample (normal 0 1))] (observe (normal x 0.5) 1.5) x)))"""
    fit = natively(body, algorithm="smc", samples=33_000)
    assert sum(sizes) == len(fit.values) == 33_000
    assert (max(sizes) < 20_000) == is_split
    assert fit.mean() == pytest.approx(1.2, abs=0.04)
    expected = steps * norm.logpdf(1.5, 0, 1.25**0.5)
    assert fit.log_evidence == pytest.approx(expected, abs=4.5 * (steps * 4 / 33_000) ** 0.5)
