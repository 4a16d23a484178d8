"""Start-up, and how cost grows with the size of a job: python benchmarks/interfaces.py

Commands are whole processes, and each time is the best of five. A cold one starts with an empty
cache of machine code. Python's bytecode is kept for both, as it is in an installed package.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import peers
import pexpect

import lambeth

LAMBETH = [sys.executable, "-m", "lambeth"]
PROGRAMS = Path(__file__).parent.parent / "programs"
SCHOOLS, POLAR = PROGRAMS / "eight-schools.clj", peers.WORKLOADS / "polar.clj"
COMMANDS = {
    "eval '(+ 1 2)'": ["eval", "(+ 1 2)"],
    "infer eight schools, nuts, 4 chains of 1,000": ["infer", SCHOOLS, "-a", "nuts", "-n", "4000"],
    "infer eight schools, no options": ["infer", SCHOOLS],
    "infer regression, no options": ["infer", PROGRAMS / "regression.clj"],
    "infer polar, no options": ["infer", POLAR],
    "infer polar, lmh as machine code": ["infer", POLAR, "-a", "lmh", "--engine", "native"],
}
STREAM = """
import collections, itertools, resource, sys, lambeth
lisp = lambeth.Interpreter(seed=1)
lisp.load(sys.argv[1])
collections.deque(itertools.islice(lisp.stream("polar", algorithm="lmh"), int(sys.argv[2])), 1)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
"""
WALK = """(defquery walk [ys]
  (peek (reduce (fn [xs y]
                  (let [x (sample (normal (peek xs) 1))] (observe (normal x 1) y) (conj xs x)))
                [0.0] ys)))"""


def output_of(command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def until_the_prompt():
    began = time.perf_counter()
    repl = pexpect.spawn(LAMBETH[0], LAMBETH[1:])
    repl.expect("=>")
    seconds = time.perf_counter() - began
    repl.close(force=True)
    return seconds


def time_commands(scratch):
    def run(words, is_cold):
        if is_cold:
            os.environ["HOME"] = os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=scratch)
        output_of([*LAMBETH, *words, "--seed", "1"])

    for label, words in COMMANDS.items():
        cold, warm = (peers.best_of(partial(run, words, each), 5)[0] for each in (True, False))
        print(f"{label:50} {warm:.2f} s, or {cold:.2f} s cold")


def main(scratch):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = scratch
    time_commands(scratch)
    print(f"{'the prompt appears':50} {min(until_the_prompt() for _ in range(5)):.2f} s")
    for steps in (100_000, 10_000_000):
        peak = output_of([sys.executable, "-c", STREAM, POLAR, str(steps)])
        print(f"{f'peak memory of {steps:,} streamed MH steps':50} {peak} MB")
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(WALK)
    for particles, length in ((300, 100), (300, 1000), (300, 10_000), (3000, 100), (30_000, 100)):
        options = {"algorithm": "smc", "samples": particles, "engine": "trace", "workers": 1}
        seconds, _ = peers.best_of(
            lambda n=length, o=options: lisp.infer("walk", [0.5] * n, **o), 2
        )
        label = f"smc on traces, {particles:,} particles, {length:,} observes"
        print(f"{label:50} {seconds / particles / length * 1e6:.2f} µs a particle-step")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
