"""Start-up, and how cost grows with the size of a job: python benchmarks/interfaces.py

Commands are whole processes, and each time is the best of five.
"""

import subprocess
import sys
import time
import warnings
from pathlib import Path

import peers
import pexpect

import lambeth

LAMBETH = [sys.executable, "-m", "lambeth"]
SCHOOLS = str(Path(__file__).parent.parent / "programs" / "eight-schools.clj")
COMMANDS = {
    "eval '(+ 1 2)'": ["eval", "(+ 1 2)"],
    "infer eight schools, nuts, 4 chains of 1,000": ["infer", SCHOOLS, "-a", "nuts", "-n", "4000"],
    "infer eight schools, no options": ["infer", SCHOOLS],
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


def main():
    for label, words in COMMANDS.items():
        seconds, _ = peers.best_of(lambda words=words: output_of(LAMBETH + words), 5)
        print(f"{label:50} {seconds:.2f} s")
    print(f"{'the prompt appears':50} {min(until_the_prompt() for _ in range(5)):.2f} s")
    for steps in (100_000, 10_000_000):
        peak = output_of([sys.executable, "-c", STREAM, peers.WORKLOADS / "polar.clj", str(steps)])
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
    main()
