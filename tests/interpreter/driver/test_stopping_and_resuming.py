"""Stopping early, going on afterwards, and output that survives a kill."""

import csv
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import lambeth
from lambeth.interpreter.driver.pickle_free_codec import decode, encode
from lambeth.interpreter.driver.progress import PROGRESS

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

PROGRAM = """
(def prior (normal 0 2))
(defn noise [] 1)
(defquery location [ys]
  (let [m (sample prior)]
    (doseq [y ys] (observe (normal m (noise)) y))
    {:m m}))
(defquery walk [n]
  (let [start (sample (normal 0 1))]
    (loop [i 0 x start]
      (if (< i n)
        (let [x (sample (normal (* 0.5 x) 1))]
          (observe (normal x 1) 1.0)
          (recur (inc i) x))
        x))))
"""
YS, MEAN = [1.0, 2.0, 0.5], 3.5 / 3.25


@pytest.fixture
def lisp():
    interpreter = lambeth.Interpreter(seed=1)
    interpreter.eval(PROGRAM)
    return interpreter


@pytest.fixture
def stopped_at(clock):
    """Presses Ctrl-C once progress passes a share, and gives the shares reported."""
    shares, clock.tick = [], 0.005

    def arrange(share):
        def hook(name, done):
            shares.append(done)
            if share < done < 1:
                raise KeyboardInterrupt

        PROGRESS.set(hook)
        return shares

    yield arrange
    PROGRESS.set(None)


@pytest.mark.parametrize(
    ("algorithm", "engine"),
    [("lmh", "trace"), ("rmh", "graph"), ("nuts", "graph"), ("pgibbs", "trace")],
)
def test_a_stop_during_burn_in_gives_draws_that_say_so(lisp, stopped_at, algorithm, engine):
    stopped_at(1e-6)
    options = {"algorithm": algorithm, "engine": engine, "burn": 10**8, "workers": 1}
    posterior = lisp.infer("location", YS, **options)
    assert posterior.partial
    assert posterior.values
    assert any("during their burn-in" in each for each in posterior.diagnostics["warnings"])


def test_a_timeout_gives_the_draws_so_far_however_many_were_wanted(lisp, clock):
    clock.tick = 0.005
    posterior = lisp.infer(
        "location", YS, algorithm="lmh", engine="trace", samples=10**9, timeout=0.3
    )
    assert posterior.partial
    assert posterior.values


@pytest.mark.parametrize(("engine", "samples"), [("trace", 5000), ("graph", 400_000)])
def test_a_sweep_shows_progress_and_can_be_stopped(lisp, stopped_at, engine, samples):
    shares = stopped_at(0.01)
    posterior = lisp.infer("walk", 300, algorithm="smc", engine=engine, samples=samples, workers=1)
    assert posterior.partial
    assert 0 < shares[-2] < 1
    # The filter's steady state, whose gain solves 0.25 k^2 + 1.75 k = 1.
    gain = (np.sqrt(1.75**2 + 1) - 1.75) / 0.5
    error = np.sqrt(gain * (posterior.weights**2).sum())
    assert posterior.mean() == pytest.approx(gain / (0.5 + 0.5 * gain), abs=6 * error)


def test_a_stopped_sweep_keeps_the_simulations_that_it_has_made(lisp, stopped_at, clock):
    calls, clock.tick = [], 0

    def simulate(x):
        calls.append(x)
        clock.now += 0.001
        return x

    lisp.define("simulate", simulate)
    lisp.eval("(defquery q [] (observe (normal (simulate (sample (normal 0 1))) 1) 1.0))")
    stopped_at(0.1)
    posterior = lisp.infer("q", algorithm="smc", samples=1000, workers=1)
    assert 100 < len(posterior.values) == len(calls) < 1000


@pytest.mark.parametrize("algorithm", ["tempered-smc", "adaptive-importance"])
def test_an_unfinished_tempering_is_not_yet_the_posterior(lisp, stopped_at, algorithm):
    stopped_at(0.01 if algorithm == "tempered-smc" else 1e-6)
    posterior = lisp.infer("location", YS * 100, algorithm=algorithm, samples=500, workers=1)
    assert posterior.partial
    assert "not yet the posterior" in posterior.diagnostics["warnings"][0]
    assert "timeout" not in posterior.diagnostics["warnings"][0]


def test_a_tempering_that_ran_out_of_time_says_so(lisp, clock):
    clock.tick = 0.005
    options = {"algorithm": "tempered-smc", "samples": 500, "workers": 1, "timeout": 1}
    warning = lisp.infer("location", YS * 100, **options).diagnostics["warnings"][0]
    assert "not yet the posterior" in warning
    assert "timeout ended the run" in warning


CHAINS = [
    ("lmh", "trace"),
    ("rmh", "trace"),
    ("rmh", "graph"),
    ("nuts", "graph"),
    ("pimh", "trace"),
]


@pytest.mark.parametrize(("algorithm", "engine"), CHAINS)
def test_chains_go_on_alike_with_or_without_a_save(lisp, tmp_path, algorithm, engine):
    first = lisp.infer("location", YS, algorithm=algorithm, engine=engine, samples=400)
    first.save(tmp_path / "first.npz")
    longer, loaded = first.extend(4000), lambeth.load(tmp_path / "first.npz").extend(4000)
    assert len(first.values) == 400
    assert len(longer.values) == 4400
    assert longer.values[:100] == first.values[:100]
    assert longer.values == loaded.values
    assert longer.mean("m") == pytest.approx(MEAN, abs=0.1)
    loaded.save(tmp_path / "second.npz")
    assert lambeth.load(tmp_path / "second.npz").extend(40).values == longer.extend(40).values


@pytest.mark.parametrize("engine", ["trace", "graph"])
def test_a_chain_goes_on_from_where_it_was(lisp, tmp_path, engine):
    lisp.eval("(defquery q [] (mapv (fn [_] (sample (normal 0 1))) (range 500)))")
    lisp.infer("q", algorithm="lmh", engine=engine, samples=5, chains=1).save(tmp_path / "q.npz")
    values = np.array(lambeth.load(tmp_path / "q.npz").extend(5).values)
    assert (values[4] != values[5]).sum() == 1


def test_weighted_draws_are_extended_by_their_evidence(lisp):
    posterior = lisp.infer("location", YS, algorithm="smc", samples=50).extend(5000)
    exact = lisp.infer("location", YS, algorithm="smc", samples=100_000).log_evidence
    assert len(posterior.values) == 5050
    assert posterior.log_evidence == pytest.approx(exact, abs=0.08)


def test_an_extended_posterior_predicts_from_the_same_draws(lisp):
    longer = lisp.infer("location", YS, algorithm="lmh", engine="trace", samples=80).extend(80)
    assert longer.predict().values == longer.values


def test_a_query_that_calls_python_must_be_given_again(lisp, tmp_path):
    lisp.define("noise", lambda: 1, pure=True)
    lisp.infer("location", YS, algorithm="lmh", samples=400).save(tmp_path / "saved.npz")
    loaded = lambeth.load(tmp_path / "saved.npz")
    with pytest.raises(lambeth.LambethError, match=r"python noise.*lisp.extend"):
        loaded.extend(400)
    assert len(lisp.extend(loaded, 400, "location", YS).values) == 800
    with pytest.raises(lambeth.LambethError, match="not what they were"):
        lisp.extend(loaded, 400, "location", [7.0])


def test_saved_chains_hold_no_comment_and_no_unused_definition(lisp, tmp_path):
    lisp.eval(f'; a private remark\n(def token "hunter2") {PROGRAM}')
    lisp.infer("location", YS, algorithm="lmh", samples=400).save(tmp_path / "saved.npz")
    with np.load(tmp_path / "saved.npz") as file:
        held = b"".join(file[name].tobytes() for name in file).replace(b"\0", b"")
    assert [word in held for word in (b"noise", b"remark", b"hunter2")] == [True, False, False]
    assert len(lambeth.load(tmp_path / "saved.npz").extend(400).values) == 800


@pytest.mark.parametrize("name", ["spit", "slurp", "eval", "println", "%call-member"])
def test_an_archive_cannot_name_what_has_effects(lisp, name):
    with pytest.raises(lambeth.LambethError, match="may have effects"):
        decode([["builtin", "clojure.core", name], ["tuple", [0]]])


def test_an_archive_keeps_values_and_recursive_functions(lisp):
    lisp.eval("""(defn depth [x] (if (coll? x) (inc (apply max (map depth x))) 0))
                 (def all [depth {:a #{1/2 \\c} "b" '(x nil)} (let [k 2] (fn f [n] (if (pos? n) (* k (f (dec n))) 1)))])""")
    with lisp.evaluator.active():
        original = lisp.evaluator.resolve("all").value
        depth, data, power = decode(json.loads(json.dumps(encode(original))))
        assert (data, depth(data), power(3)) == ([*original][1], 3, 8)


GROWING = """(defquery q []
               (Thread/sleep 1)
               (let [x (sample (normal 0 1))]
                 (observe (normal x 1) 1.0)
                 (if (> x 2.5) {:x x :rare "a,\\nb"} {:x x})))"""


def rows_of(path):
    if path.suffix == ".npz":
        return lambeth.load(path).values
    with open(path, newline="") as file:
        return [*map(json.loads, file)] if path.suffix == ".jsonl" else [*csv.DictReader(file)]


@pytest.mark.parametrize(
    "name", ["out.csv", "out.npz", pytest.param("out.jsonl", marks=pytest.mark.slow)]
)
def test_a_killed_run_leaves_its_draws_readable(tmp_path, name):
    (tmp_path / "q.clj").write_text(GROWING)
    output = tmp_path / name
    words = "infer", tmp_path / "q.clj", "-a", "importance", "-n", "1000000", "--output", output
    with subprocess.Popen([sys.executable, "-m", "lambeth", *words]) as process:
        try:
            seen = 0
            while seen < 700:
                time.sleep(0.05)
                # Held still, it shows what a kill at this moment would leave.
                process.send_signal(signal.SIGSTOP)
                assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
                seen = len(rows_of(output)) if output.exists() else 0
                process.send_signal(signal.SIGCONT)
        finally:
            process.kill()
    rows = rows_of(output)
    assert len({float(row["x"]) for row in rows}) == len(rows) >= seen >= 700
    assert name == "out.npz" or all(float(row["log_weight"]) < 0 for row in rows)
