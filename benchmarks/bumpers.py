"""How full a box one MH chain finds for the bouncing balls: python benchmarks/bumpers.py"""

import argparse
import time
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=10_000)
    arguments = parser.parse_args()
    print(f"{'seed':>4}{'most balls':>12}{f'first with {GOAL}':>15}{'CPU ms a step':>15}")
    successes = 0
    for seed in range(1, arguments.seeds + 1):
        start = time.process_time()
        counts = balls_by_step(seed, arguments.steps)
        milliseconds = 1000 * (time.process_time() - start) / arguments.steps
        first = next((step for step, count in enumerate(counts, 1) if count >= GOAL), "never")
        successes += max(counts) >= GOAL
        print(f"{seed:>4}{max(counts):>12}{first:>15}{milliseconds:>15.2f}", flush=True)
    print(f"{successes} of {arguments.seeds} chains put at least {GOAL} of 20 balls in the box")


if __name__ == "__main__":
    main()
