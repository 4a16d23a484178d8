"""Each of Anglican's other algorithms, beside Anglican's own, on one core.

    python benchmarks/algorithms.py [ALGORITHM...]

Both sides take so many samples from `doquery` with the same options. See peers.py for Anglican.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import peers

import lambeth

MANY = ":number-of-particles 100"
CANDIDATES = ":predict-candidates true"
RUNS = [
    ("smc", 2500, ""),
    ("smc", 2500, ":number-of-particles 10"),
    ("pimh", 2500, ""),
    ("pimh", 5000, MANY),
    ("pgibbs", 2500, ""),
    ("pgibbs", 5000, MANY),
    ("pgas", 80, ""),
    ("pgas", 160, ":number-of-particles 10"),
    ("ipmcmc", 3200, ""),
    ("ipmcmc", 4000, MANY + " :number-of-nodes 4"),
    ("pcascade", 1500, ""),
    ("pcascade", 5000, MANY + " :number-of-threads 200"),
    ("pfilter", 1500, ""),
    ("pfilter", 5000, MANY),
    ("almh", 10000, ""),
    ("plmh", 10000, ""),
    ("palmh", 10000, ""),
    ("ais", 2500, ""),
    ("ais", 500, ":number-of-steps 20"),
    ("bbvb", 2500, ""),
    ("siman", 10000, CANDIDATES),
    ("bamc", 1500, CANDIDATES),
]
APART = ("pfilter", "bbvb", "bamc")
"""The first needs a changed program, and Anglican's others may throw."""
REPEATS = 3


def with_predict(path, folder):
    """The workload with its result predicted, since Anglican's pfilter gives nothing else."""
    head, body = path.read_text().split(f"(defquery {path.stem} []")
    copy = Path(folder) / path.name
    copy.write_text(f"{head}(defquery {path.stem} [] (predict :result (do {body}))")
    return copy


def compare(path, runs):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(path)
    try:
        timings = peers.anglican(path, runs, REPEATS) or [None] * len(runs)
    except RuntimeError as error:
        print("Anglican failed:", str(error).split("Execution error")[-1].split("\n")[1])
        timings = [None] * len(runs)
    for (algorithm, draws, options), theirs in zip(runs, timings, strict=True):
        form = f"(mapv :log-weight (take {draws} (doquery :{algorithm} {path.stem} [] {options})))"
        ours, log_weights = peers.best_of(partial(lisp.eval, form), REPEATS)
        row = f"{path.stem:11}{algorithm:9}{ours / draws * 1e6:10.1f}"
        if theirs:
            row += f"{theirs.seconds / draws * 1e6:10.1f}{theirs.seconds / ours:7.1f}"
        print(f"{row:47}  {options}", flush=True)
        if theirs and algorithm == "pcascade":
            weights = np.exp(np.array(log_weights) - max(log_weights))
            effective = weights.sum() ** 2 / (weights @ weights)
            print(
                f"{'':11}{'worth':9}{effective:10.0f}{theirs.effective:10.0f}  of {draws} samples"
            )


def main():
    peers.use_one_core()
    runs = [run for run in RUNS if run[0] in sys.argv[1:] or not sys.argv[1:]]
    print(f"{'µs a sample':20}{'Lambeth':>10}{'Anglican':>10}{'ratio':>7}")
    for name in ("hmm", "restaurant"):
        path = peers.WORKLOADS / f"{name}.clj"
        if plain := [run for run in runs if run[0] not in APART]:
            compare(path, plain)
        for algorithm in APART:
            if own := [run for run in runs if run[0] == algorithm]:
                with TemporaryDirectory() as folder:
                    compare(with_predict(path, folder) if algorithm == "pfilter" else path, own)


if __name__ == "__main__":
    main()
