"""Message passing: the small examples, reviewer calibration, and TrueSkill at two sizes.

    python benchmarks/messages.py

Times are CPU seconds, and include staging. If TRUESKILL_PYTHON names a Python that has the
trueskillthroughtime package, that rates the same games too. It is stopped after 10 sweeps, short of
convergence, which flatters it.
"""

import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import simulated
from scipy import stats

import lambeth

HERE = Path(__file__).parent
PROGRAMS = HERE.parent / "programs"
PEER_SWEEPS = 10


def timed(name, *arguments, algorithm="ep", note=lambda posterior: ""):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(PROGRAMS / f"{name}.clj")
    start = time.process_time()
    posterior = lisp.infer(name, *arguments, algorithm=algorithm)
    seconds, sweeps = time.process_time() - start, posterior.diagnostics.get("sweeps", "")
    print(f"{name:24}{algorithm:5}{seconds:9.3f}{sweeps:>8}  {note(posterior)}", flush=True)
    return seconds, posterior


def peer(table):
    if not (python := os.environ.get("TRUESKILL_PYTHON")):
        return None
    command = [python, HERE / "peers" / "time-trueskill.py", str(PEER_SWEEPS)]
    done = subprocess.run(
        command, input=json.dumps(table), capture_output=True, text=True, check=True
    )
    return json.loads(done.stdout)


def trueskill(players, count):
    table = simulated.games(np.random.default_rng(1).normal(25, 8, players), count)
    seconds, posterior = timed(
        "trueskill", table, note=lambda _: f"{count:,} games, {players:,} players"
    )
    if found := peer(table):
        means = posterior.mean()
        gap = max(abs(means[name] - skill) for name, skill in found["skills"].items())
        print(
            f"{'  trueskillthroughtime':29}{found['seconds']:9.3f}{PEER_SWEEPS:>8}  "
            f"{found['seconds'] / seconds:.0f} times as long; means differ by up to {gap:.3f}"
        )


def reviewers():
    table, quality = simulated.reviews(600, 200)
    plain = stats.spearmanr(np.reshape(table["rating"], (-1, 3)).mean(1), quality)[0]

    def note(posterior):
        ranked = stats.spearmanr(posterior.mean("quality"), quality)[0]
        return f"1,800 ratings; rank correlation {ranked:.3f}, and {plain:.3f} by mean rating"

    timed("reviewers", table, note=note)


def main():
    print(f"{'program':29}{'seconds':>9}{'sweeps':>8}")
    timed("clinical-trial", note=lambda _: "the first run, which imports SciPy")
    for name in "square", "hello-uncertain-world", "clinical-trial", "bayes-point-machine":
        timed(name)
    timed("gaussian-mixture", simulated.points(300), algorithm="vmp", note=lambda _: "300 points")
    reviewers()
    trueskill(500, 10_000)
    trueskill(5_000, 100_000)


if __name__ == "__main__":
    main()
