"""How full a box inference finds for the bouncing balls: python benchmarks/bumpers.py [lmh | auto]

`lmh` is one chain. `auto` is `infer` with no options, on all cores.
"""

import argparse
import time
import warnings
from itertools import islice
from pathlib import Path

import lambeth

PROGRAM = Path(__file__).parent.parent / "programs" / "bumpers.clj"
GOAL = 18


def balls_by_step(seed, steps):
    lisp = lambeth.Interpreter(seed=seed)
    lisp.load(PROGRAM)
    chain = lisp.stream("bumpers", algorithm="lmh")
    return [draw.result["in-box"] for draw in islice(chain, steps)]


def with_no_options(seeds):
    print(f"{'seed':>4}{'algorithm':>14}{'best layout':>13}{'mean':>7}{'seconds':>9}")
    for seed in seeds:
        lisp, start = lambeth.Interpreter(seed=seed), time.perf_counter()
        lisp.load(PROGRAM)
        with warnings.catch_warnings(action="ignore"):
            posterior = lisp.infer("bumpers")
        found = f"{posterior.best['in-box']:>13}{posterior.mean('in-box'):>7.1f}"
        seconds = time.perf_counter() - start
        print(f"{seed:>4}{posterior.algorithm:>14}{found}{seconds:>9.0f}", flush=True)


def with_one_chain(seeds, steps):
    print(f"{'seed':>4}{'most balls':>12}{f'first with {GOAL}':>15}{'CPU ms a step':>15}")
    successes = 0
    for seed in seeds:
        start = time.process_time()
        counts = balls_by_step(seed, steps)
        milliseconds = 1000 * (time.process_time() - start) / steps
        first = next((step for step, count in enumerate(counts, 1) if count >= GOAL), "never")
        successes += max(counts) >= GOAL
        print(f"{seed:>4}{max(counts):>12}{first:>15}{milliseconds:>15.2f}", flush=True)
    print(f"{successes} of {len(seeds)} chains put at least {GOAL} of 20 balls in the box")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["lmh", "auto"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=10_000)
    arguments = parser.parse_args()
    seeds = range(1, arguments.seeds + 1)
    if arguments.only != "auto":
        with_one_chain(seeds, arguments.steps)
    if arguments.only != "lmh":
        with_no_options(seeds)


if __name__ == "__main__":
    main()
