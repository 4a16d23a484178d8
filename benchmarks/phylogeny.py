"""The spread of the log evidence on a birth-death program, and the CPU time of one estimate.

python benchmarks/phylogeny.py [PARTICLES] [FILE QUERY]
"""

import statistics
import sys
import time
import warnings
from pathlib import Path

import lambeth

REPEATS = 10
EXAMPLE = Path(__file__).parent.parent / "programs" / "phylogeny.clj"


def main(particles: str = "15000", file: str = str(EXAMPLE), query: str = "phylogeny") -> None:
    warnings.simplefilter("ignore", lambeth.LambethWarning)
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(file)
    for algorithm in ("guided-smc", "smc"):
        logs, seconds = [], []
        for _ in range(REPEATS):
            began = time.process_time()
            fit = lisp.infer(
                query, algorithm=algorithm, engine="native", samples=int(particles), workers=1
            )
            seconds.append(time.process_time() - began)
            logs.append(fit.log_evidence or 0.0)
        print(
            f"{algorithm}: log evidence {statistics.fmean(logs):.2f}, "
            f"sd {statistics.stdev(logs):.2f}, {statistics.median(seconds):.2f} s, "
            f"the first {seconds[0]:.2f} s with compiling",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
