"""Workers change where inference runs, and nothing about its draws."""

import importlib
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import numpy as np
import psutil
import pytest

import lambeth
from lambeth.interpreter.driver import sampling_rounds
from lambeth.interpreter.driver.algorithms import ALGORITHMS
from lambeth.interpreter.driver.workers import autoscaling
from lambeth.interpreter.driver.workers.serialisation import PackedQuery
from lambeth.interpreter.driver.workers.subprocess_executor import SubprocessExecutor

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")

PROGRAM = """
(def ys [1.0 2.0 0.5])
(defquery plain []
  (let [m (sample (normal 0 2)) s (sample (gamma 2 2))]
    (doseq [y ys] (observe (normal m s) y))
    (predict :twice (* 2 m))
    {:m m :s s :distance (abs (- m 1))}))
(defquery hidden []
  (let [m (sample (normal 0 2))]
    (observe (normal (+ (simulate m (rng)) (rand) (sample* (normal 0 1))) 1) 2.0)
    m))
"""


def interpreter(simulate=lambda m, rng: m + rng.normal()):
    lisp = lambeth.Interpreter()
    lisp.define("simulate", simulate)
    lisp.eval(PROGRAM)
    return lisp


def same(one, other):
    return (one.values, one.log_evidence, [*one.weights]) == (
        other.values,
        other.log_evidence,
        [*other.weights],
    )


@pytest.fixture(autouse=True)
def time_passes(clock):
    """So that work is done in many slices."""
    clock.tick = 0.002


@pytest.fixture
def started(monkeypatch):
    """The local workers that a test starts."""
    children, start = [], SubprocessExecutor.__init__

    def start_noted(process):
        start(process)
        children.append(process.child)

    monkeypatch.setattr(SubprocessExecutor, "__init__", start_noted)
    return children


def have_ended(children):
    return children and all(child.returncode is not None for child in children)


def dying(marker, after):
    """A simulator that kills the first worker to call it so many times."""
    parent, calls = os.getpid(), []

    def simulate(m, rng):
        calls.append(m)
        if os.getpid() != parent and len(calls) >= after and not os.path.exists(marker):
            open(marker, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        return m + rng.normal()

    return simulate


@pytest.fixture(scope="module")
def worker():
    """One process for many tests, since each takes a while to start."""
    process = SubprocessExecutor()
    yield process
    process.shutdown()


@pytest.fixture(scope="module")
def cluster():
    import dask
    import distributed

    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({f"distributed.comm.timeouts.{name}": "1h" for name in ("connect", "tcp")}),
        distributed.LocalCluster(n_workers=2, **settings) as local,
        local.get_client() as client,
    ):
        yield client


SAMPLERS = [
    (name, engine)
    for name, engines in ALGORITHMS.items()
    for engine, place in engines.items()
    if place.partition(":")[2][0].isupper()
]


@pytest.mark.parametrize(("algorithm", "engine"), SAMPLERS)
def test_every_sampler_gives_the_same_draws_and_diagnostics_on_a_worker(worker, algorithm, engine):
    lisp, options = interpreter(), {"algorithm": algorithm, "engine": engine, "samples": 120}
    if algorithm == "logic-sampling":
        lisp.eval("(defquery plain [] (let [on (mem #(sample (flip %)))] (or (on 0.2) (on 0.3))))")
    here = lisp.infer("plain", seed=1, workers=1, **options)
    there = lisp.infer("plain", seed=1, executor=worker, **options)
    assert same(here, there)
    assert here.diagnostics == there.diagnostics
    assert here.best == there.best


SHAPES = [
    {"algorithm": "lmh"},
    {"algorithm": "importance"},
    {"algorithm": "smc", "number_of_particles": 100},
    {"algorithm": "ipmcmc", "chains": 1},
    {"algorithm": "tempered-smc"},
    {"algorithm": "adaptive-importance"},
]


def test_two_workers_give_the_same_draws_and_leave_no_process(started):
    lisp = interpreter()
    options = {"algorithm": "rmh", "samples": 2000, "seed": 1}
    assert same(
        lisp.infer("hidden", workers=1, **options), lisp.infer("hidden", workers=2, **options)
    )
    assert have_ended(started)


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape["algorithm"])
def test_dask_and_threads_give_the_same_draws(cluster, shape):
    lisp, options = interpreter(), {"samples": 600, "seed": 2, **shape}
    here = lisp.infer("hidden", workers=1, **options)
    assert same(here, lisp.infer("hidden", executor=cluster, **options))
    with ThreadPoolExecutor(3) as threads:
        assert same(here, lisp.infer("hidden", executor=threads, **options))


@pytest.mark.parametrize(
    "shape",
    [SHAPES[0], *(pytest.param(shape, marks=pytest.mark.slow) for shape in SHAPES[1:])],
    ids=lambda shape: shape["algorithm"],
)
@pytest.mark.parametrize("way", ["workers", "dask", pytest.param("pool", marks=pytest.mark.slow)])
def test_a_killed_worker_changes_nothing(request, tmp_path, way, shape, monkeypatch):
    monkeypatch.setattr(sampling_rounds, "SLICE_SECONDS", 0.001)
    options = {"samples": 2000, "seed": 3, **shape}
    expected = interpreter().infer("hidden", workers=1, **options)
    lisp = interpreter(dying(str(tmp_path / "killed"), after=700))
    if way == "pool":
        with ProcessPoolExecutor(2, get_context("spawn")) as pool:
            found = lisp.infer("hidden", executor=pool, **options)
    elif way == "dask":
        found = lisp.infer("hidden", executor=request.getfixturevalue("cluster"), **options)
    else:
        found = lisp.infer("hidden", workers=2, **options)
    assert (tmp_path / "killed").exists()
    assert same(expected, found)


@pytest.mark.slow
def test_a_simulator_that_always_crashes_is_given_up(started):
    lisp = interpreter(lambda m, rng: os._exit(3))
    with pytest.raises(lambeth.LambethError, match=r"lost 4 times .*exit status 3"):
        lisp.infer("hidden", algorithm="lmh", workers=2)
    assert have_ended(started)


def failing(m, rng):
    if m > 5:
        raise ValueError("too large")
    return m


def test_an_error_in_a_worker_has_its_position_and_the_work_so_far(worker):
    with pytest.raises(lambeth.LambethError, match="simulate raised ValueError") as caught:
        interpreter(failing).infer("hidden", algorithm="importance", executor=worker, seed=1)
    assert (caught.value.line, caught.value.column) == (10, 25)
    assert caught.value.partial.partial
    assert 0 < len(caught.value.partial.values) < 10_000


@pytest.mark.parametrize("algorithm", ["importance", "smc", "lmh", "tempered-smc"])
def test_failures_count_as_rejections_on_request(worker, algorithm):
    lisp = lambeth.Interpreter()
    lisp.define("simulate", lambda x: 1 / (x > 0))
    lisp.eval("(defquery q [] (let [x (sample (normal 0 1))] (simulate x) (factor 0) x))")
    options = {"algorithm": algorithm, "samples": 2000, "seed": 1, "reject_failures": True}
    here, there = lisp.infer("q", **options), lisp.infer("q", executor=worker, **options)
    assert here.mean() == pytest.approx(np.sqrt(2 / np.pi), abs=0.1)
    assert here.log_evidence is None or here.log_evidence == pytest.approx(np.log(0.5), abs=0.1)
    assert here.diagnostics["failures"] == there.diagnostics["failures"] > 500
    assert "ZeroDivisionError" in here.diagnostics["warnings"][0]
    lisp.eval("(defquery mistaken [] (+ (sample (normal 0 1)) :one))")
    with pytest.raises(lambeth.LambethError, match="expected a number"):
        lisp.infer("mistaken", **options)


def test_islands_combine_by_their_evidence():
    lisp = lambeth.Interpreter()
    lisp.eval("""(defquery q []
                   (let [x (sample (normal 0 1))]
                     (observe (normal x 1) 2.0)
                     (observe (normal (sample (normal x 1)) 1) 2.0)
                     x))""")
    options = {"number_of_particles": 2, "samples": 16_000, "engine": "trace", "seed": 1}
    posterior = lisp.infer("q", algorithm="smc", **options)
    assert posterior.mean() == pytest.approx(1.2, abs=0.05)
    assert posterior.log_evidence == pytest.approx(-np.log(2 * np.pi * 5**0.5) - 1.2, abs=0.05)


def test_a_query_travels_with_its_definitions_modules_and_namespaces(worker, tmp_path, capsys):
    (tmp_path / "beside.py").write_text("def double(x):\n    return 2 * x\n")
    (tmp_path / "model.clj").write_text("""
      (ns model)
      (require-python '[beside :as b])
      (defmulti area :shape)
      (defmethod area :square [s] (* (:side s) (:side s)))
      (defrecord Point [x])
      (defdist tilted [p] [d (flip p)] (sample* [this] (sample* d)) (observe* [this v] (observe* d v)))
      (def ^:dynamic *scale* 1)
      (def offset (let [n 3] (fn [x] (+ x n))))
      (defn only-by-name [x] (- x))
      (defquery q []
        (let [x (sample (normal 0 *scale*))]
          (print ".")
          [(b/double x) (area {:shape :square :side x}) (:x (->Point x)) (sample (tilted 0.3))
           (eval (list 'only-by-name (given (offset x))))]))
      (defquery curve [] (let [a (sample (normal 0 1))] (fn [x] (* a (offset x)))))""")
    lisp = lambeth.Interpreter()
    lisp.define("given", lambda x: x + 1)
    lisp.load(tmp_path / "model.clj")
    options = {"algorithm": "importance", "samples": 40, "seed": 1}
    assert same(lisp.infer("q", **options), lisp.infer("q", executor=worker, **options))
    assert capsys.readouterr().out == "." * 80
    here, there = lisp.infer("curve", **options), lisp.infer("curve", executor=worker, **options)
    assert [f(1) for f in here.values] == [f(1) for f in there.values]


def test_large_data_travel_once(worker):
    sizes, lisp = [], lambeth.Interpreter()

    class Measuring:
        def submit(self, function, *arguments):
            sizes.append(len(repr(arguments)))
            return worker.submit(function, *arguments)

    lisp.eval("(defquery q [xs] [(nth xs (sample (uniform-discrete 0 9))) xs])")
    data = np.random.default_rng(0).random(50_000)
    options = {"algorithm": "importance", "engine": "trace", "samples": 32, "workers": 1}
    posterior = lisp.infer("q", data, executor=Measuring(), **options)
    assert len(sizes) > 3
    assert sum(size > 5000 for size in sizes) == 1
    kept = posterior.draws.values[0][1]
    assert (kept == data).all()
    assert all(np.shares_memory(each[1], kept) for each in posterior.draws.values)


def test_copies_of_a_simulator_do_not_share_their_noise():
    parcel = PackedQuery(np.random.default_rng(1), far=False)
    assert parcel.unpack(parcel.data).random() != parcel.unpack(parcel.data).random()


@pytest.fixture
def eager(monkeypatch):
    """Any run counts as long."""
    monkeypatch.setattr(autoscaling, "WORTH_WORKERS", 0)
    monkeypatch.setattr(autoscaling, "TRIAL_SECONDS", 0)


def processes_used(simulate, prelude=""):
    lisp = lambeth.Interpreter()
    lisp.define("simulate", simulate)
    lisp.eval(f"(def calls (atom 0)) (defquery q [] {prelude} (sample (normal 0 1)) (simulate))")
    return set(lisp.infer("q", algorithm="lmh", samples=2000).values)


def test_what_a_dask_worker_prints_and_warns_of_comes_back(cluster, capsys):
    def simulate():
        print("simulated")
        warnings.warn("the step is too large", RuntimeWarning, stacklevel=1)

    lisp = lambeth.Interpreter(seed=1)
    lisp.define("simulate", simulate)
    lisp.eval('(defquery q [] (simulate) (println "ran") (sample (normal 0 1)))')
    with pytest.warns(RuntimeWarning, match="too large"):
        lisp.infer("q", algorithm="importance", samples=40, executor=cluster)
    assert capsys.readouterr().out == "simulated\nran\n" * 40


def test_a_short_run_starts_no_process():
    assert processes_used(os.getpid) == {os.getpid()}


def test_a_long_run_moves_to_workers(eager):
    assert processes_used(os.getpid, "(swap! (atom 0) inc)") - {os.getpid()}


def test_unasked_nothing_moves_that_has_state_or_cannot_travel(eager):
    calls, lock, here = [], threading.Lock(), {os.getpid()}
    assert processes_used(lambda: calls.append(1) or os.getpid()) == here
    assert processes_used(os.getpid, "(swap! calls inc)") == here
    assert processes_used(lambda: lock and os.getpid()) == here
    with pytest.raises(lambeth.LambethError, match=r"cannot run on workers.*lock"):
        interpreter(lambda m, rng: lock and m).infer("hidden", algorithm="lmh", workers=2)


def test_unasked_a_module_with_a_seeded_generator_stays_here(eager, tmp_path, monkeypatch):
    text = (
        "import os, random\nrng = random.Random(0)\ndef run(): return rng.random() and os.getpid()"
    )
    (tmp_path / "seeded_simulator.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    assert processes_used(importlib.import_module("seeded_simulator").run) == {os.getpid()}


SCRIPT = """
import math, os, pathlib, signal, sys, time, lambeth
from lambeth.interpreter.driver import progress, sampling_rounds
print("once", flush=True)
def simulate(x):
    pathlib.Path(sys.argv[1], str(os.getpid())).touch()
    time.sleep(0.005)
    return x
def announce(run, _):
    if all(job.progress.remote for job in run.jobs):
        progress.BATCHES.set(None)
        print("under way", flush=True)
progress.BATCHES.set(announce)
sampling_rounds.INTERIM_SECONDS = math.inf
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.
lisp = lambeth.Interpreter()
lisp.define("simulate", simulate)
lisp.eval("(defquery q [] (simulate (sample (normal 0 1))))")
posterior = lisp.infer("q", algorithm="lmh", samples=10**8, workers=2)
print(posterior.partial, len(posterior.values) > 0)
"""


@pytest.mark.parametrize(
    "stop", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)]
)
def test_a_script_needs_no_main_guard_and_its_workers_end_with_it(tmp_path, stop):
    (tmp_path / "script.py").write_text(SCRIPT)
    (marks := tmp_path / "marks").mkdir()
    command = [sys.executable, "-W", "ignore", tmp_path / "script.py", marks]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as script:
        try:
            assert [script.stdout.readline() for _ in range(2)] == ["once\n", "under way\n"]
            workers = [psutil.Process(int(mark.name)) for mark in marks.iterdir()]
            script.send_signal(stop)
            assert script.stdout.read() == "True True\n" * (stop == signal.SIGINT)
        finally:
            script.kill()
    assert len(workers) == 2
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)


def test_a_query_that_needs_its_namespaces_comes_home(eager):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("""(derive ::cat ::animal)
                 (defdist kinds [] (observe* [this x] (if (isa? x ::animal) 0 -1)))
                 (def animals (kinds))
                 (defquery model []
                   (let [x (sample (normal 0 1))]
                     (observe animals ::cat)
                     (observe (normal x 1) 1)
                     x))""")
    posterior = lisp.infer("model", algorithm="lmh", engine="trace", samples=20_000)
    assert posterior.mean() == pytest.approx(0.5, abs=0.06)
