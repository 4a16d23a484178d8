"""Deterministic programs beside the same written in Python: python benchmarks/deterministic.py

Each is timed at the top level and inside a query, where its size is a random choice so that no
run can reuse another's work. Words on the command line pick programs by kind or name.
"""

import argparse
import gc
import math
import sys
import time

import twins_basic  # noqa: F401
import twins_everyday  # noqa: F401
from twins import PROGRAMS

import lambeth

TARGETS = {"recursion": 2, "arithmetic": 2, "pipelines": 5, "maps": 5, "sorting": 5, "small": 5}
DEFINITIONS = """(require 'clojure.string 'clojure.set)
(def program (do {source}))
(defquery model [n] (program (sample (uniform-discrete n (inc n)))))
(defn in-query [n] (:result (first (doquery :importance model [n] :engine :trace))))"""


def timed(action):
    gc.collect()
    start = time.process_time()
    result = action()
    return time.process_time() - start, result


def best_times(name, size, source, function, rounds):
    """Seconds in Python, at the top level and in a query."""
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(DEFINITIONS.format(source=source))
    actions = (
        lambda: function(size),
        lambda: lisp.eval(f"(program {size})"),
        lambda: lisp.eval(f"(in-query {size})"),
    )
    table = [[timed(action) for action in actions] for _ in range(rounds)]
    times, (expected, *results) = zip(*map(min, zip(*table, strict=True)), strict=True)
    if not all(math.isclose(result, expected) for result in results):
        sys.exit(f"{name} gave {results}, not {expected}")
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--scale", type=int, default=1, help="enlarge those whose cost is linear")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(f"{'kind':<11}{'program':<24}{'Python ms':>10}{'top level':>10}{'in query':>9} target")
    for kind, name, size, linear, source, function in sorted(PROGRAMS, key=_place):
        chosen = not options.words or any(word in f"{kind} {name}" for word in options.words)
        if chosen and (linear or options.scale == 1):
            python, top, inner = best_times(
                name, size * options.scale, source, function, options.rounds
            )
            figures = f"{python * 1e3:>10.1f}{top / python:>9.1f}x{inner / python:>8.1f}x"
            print(f"{kind:<11}{name:<24}{figures}{TARGETS[kind]:>6}x", flush=True)


def _place(entry):
    return list(TARGETS).index(entry[0])


if __name__ == "__main__":
    main()
