"""Nested queries against WebPPL, and inference in a loop against Anglican.

    python benchmarks/nested.py [agents] [streams] [fits]

An agent's time is that to an effective sample size of 1,600, or to the exact answer. Lambeth's
includes staging and compiling the query, and WebPPL's does not. WebPPL's is scaled up from a short
chain. All caches start empty. An exact answer takes so little time that each side has the best of
five tries, each from a new interpreter or program.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import peers

import lambeth
from lambeth.interpreter.posterior.ess_and_rhat import mixing

HERE = Path(__file__).parent / "nested"
EFFECTIVE = 1600
CHAINS = {"adjective": None, "planning": 200, "rsa-bda": 3000}
STREAMS = [("importance", 1), ("importance", 10), ("lmh", 1), ("lmh", 10), ("lmh", 100)]
LINE = """(defquery line [xs ys]
  (let [a (sample (normal 0 5)) b (sample (normal 0 5)) sd (sample (exponential 1))]
    (doseq [[x y] (map vector xs ys)] (observe (normal (+ a (* b x)) sd) y))
    {:a a :b b :sd sd}))"""


def seconds_of(action, *arguments):
    start = time.process_time()
    action(*arguments)
    return time.process_time() - start


def solve(name):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(HERE / f"{name}.clj")
    lisp.infer(name, workers=1)


def webppl_seconds(name):
    steps = CHAINS[name]
    options = {"method": "MCMC", "samples": steps} if steps else {"method": "enumerate"}
    if not (timings := peers.webppl(HERE / f"{name}.wppl", [options], repeats=1)):
        return float("nan")
    seconds, values, _ = timings[0]
    return seconds * EFFECTIVE / mixing(np.array([values[steps // 10 :]])).ess if steps else seconds


def agents():
    solve("rsa-bda")  # Imports, and the samplers' own machine code.
    for name in CHAINS:
        tries = range(1 if CHAINS[name] else 5)
        ours = min(seconds_of(solve, name) for _ in tries)
        theirs = min(webppl_seconds(name) for _ in tries)
        print(f"{name:10} {ours:6.3f} s   WebPPL {theirs:6.2f} s   {theirs / ours:5.1f}x")


def anglican_microseconds():
    if "ANGLICAN_CLASSPATH" not in os.environ:
        return [float("nan")] * len(STREAMS)
    timed = "(let [t (System/nanoTime)] (short/calls :{} {}) (/ (- (System/nanoTime) t) 1e6))"
    forms = (f"(println (apply min (for [_ (range 6)] {timed.format(*s)})))" for s in STREAMS)
    java = ["java", "-cp", os.environ["ANGLICAN_CLASSPATH"], "clojure.main"]
    command = [*java, "-i", str(HERE / "short.clj"), "-e", " ".join(forms)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [*map(float, printed.split()[-len(STREAMS) :])]


def streams():
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(HERE / "short.clj")
    for (algorithm, draws), theirs in zip(STREAMS, anglican_microseconds(), strict=True):
        ours = 1000 * min(seconds_of(lisp.eval, f"(calls :{algorithm} {draws})") for _ in range(6))
        print(f"{draws:3} draws by {algorithm:10} {ours:5.0f} µs   Anglican {theirs:5.0f} µs")


def fits(count=200):
    lisp, random = lambeth.Interpreter(seed=1), np.random.default_rng(1)
    lisp.eval(LINE)

    def fit(count, options):
        for xs in random.normal(size=(count, 20)):
            lisp.infer("line", xs, random.normal(1 + 2 * xs), algorithm="nuts", **options).mean()

    fit(10, {})
    for options in {"samples": 1000, "chains": 1}, {"samples": 1000}, {}:
        print(f"nuts {options}: {1000 * seconds_of(fit, count, options) / count:.1f} ms a fit")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["agents", "streams", "fits"]:
        {"agents": agents, "streams": streams, "fits": fits}[part]()
