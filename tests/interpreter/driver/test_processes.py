"""Threads, forks, workers and long sessions."""

import gc
import importlib
import os
import subprocess
import sys
import weakref

import numpy as np
import pytest

import lambeth

pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")


def run(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=200)
    return done.returncode, done.stdout, done.stderr


SEEDED = """
import random
import numpy as np
np.random.seed(0)
random.seed(0)
own, legacy, plain = np.random.default_rng(0), np.random.RandomState(1), random.Random(2)
def run():
    return [np.random.rand(), random.random(), own.random(), legacy.rand(), plain.random()]
"""


def test_workers_do_not_share_the_noise_of_a_module_that_seeds_itself(tmp_path, monkeypatch):
    (tmp_path / "self_seeding.py").write_text(SEEDED)
    monkeypatch.syspath_prepend(tmp_path)
    lisp = lambeth.Interpreter(seed=1)
    lisp.define("simulate", importlib.import_module("self_seeding").run)
    lisp.eval("(defquery q [] (simulate))")
    draws = np.array(lisp.infer("q", algorithm="importance", samples=400, workers=2).values)
    assert [len(set(column)) for column in draws.T] == [400] * 5


FORKING = """
import os, lambeth
free, seeded = lambeth.Interpreter(), lambeth.Interpreter(seed=1)
free.eval("(rand)")
for _ in range(2):
    if not os.fork():
        print(free.eval("(rand)"), seeded.eval("(rand)"), flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_forked_processes_share_their_draws_only_if_given_a_seed():
    first, second = (line.split() for line in run(FORKING)[1].splitlines())
    assert (first[0] == second[0], first[1] == second[1]) == (False, True)


THREADS = """
import threading, lambeth
names = "nuts ep smc gibbs advi lmh bitblast".split()
barrier = threading.Barrier(len(names))
def infer(name):
    barrier.wait()
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(defquery q [] (let [x (sample (normal 0 1))] (observe (normal x 1) 1) x))")
    lisp.infer("q", algorithm=name, samples=50, workers=1)
    print("+", end="")
threads = [threading.Thread(target=infer, args=(name,)) for name in names]
for step in (threading.Thread.start, threading.Thread.join):
    [*map(step, threads)]
"""


def test_threads_may_each_start_with_another_algorithm():
    assert run(THREADS)[1] == "+" * 7


SMALL_STACK = """
import threading, lambeth
def nest(step):
    try:
        lambeth.Interpreter().eval(f"(second (reduce (fn [xs _] {step}) [1 2] (range 5000)))")
    except lambeth.LambethError as error:
        print(error.message)
threading.stack_size(2 << 20)
for step in ("(map inc xs)", "(filter pos? xs)", "(doto (map inc xs) first)"):
    (thread := threading.Thread(target=nest, args=(step,))).start()
    thread.join()
"""


def test_deep_lazy_sequences_do_not_overflow_a_small_stack():
    status, printed, _ = run(SMALL_STACK)
    assert (status, printed.count("nest too deeply")) == (0, 3)


STARTING = """
import signal, sys
def interrupt(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt)
from lambeth.repl.cli import main
sys.exit(main(["eval", "1"]))
"""


def test_ctrl_c_during_start_up_is_quiet():
    assert run(STARTING) == (130, "", "")


@pytest.mark.parametrize("algorithm", ["importance", "nuts"])
def test_old_definitions_are_freed(algorithm):
    lisp, arrays = lambeth.Interpreter(seed=1), []
    for size in range(20, 24):
        lisp.define("data", np.zeros(size))
        arrays.append(weakref.ref(lisp.eval("data")))
        lisp.eval("""(defquery q [] (let [x (sample (normal 0 1))]
                       (doall (map #(observe (normal x 1) %) (map inc data))) x))""")
        lisp.infer("q", algorithm=algorithm, samples=20)
    gc.collect()
    assert [each() is None for each in arrays] == [True, True, True, False]
