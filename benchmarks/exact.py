"""Exact inference and bit blasting: python benchmarks/exact.py [hybrid | discrete | networks ...]

`hybrid` runs the 19 benchmarks of HyBit (Garg, Holtzen, Van den Broeck and Millstein, 2024) with
the default options, each in a process of its own, beside its authors' errors and times. `networks`
runs beside pgmpy if PGMPY_PYTHON names a Python that has it. Times include staging, and
those of `exact` are the least CPU time of three runs.
"""

import json
import os
import resource
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import exact_models
import numpy as np
import peers
from rich.console import Console
from rich.table import Table

import lambeth

HYBRID = json.loads((peers.WORKLOADS / "hybrid.json").read_text())


def blast(program):
    lisp = lambeth.Interpreter()
    lisp.load(peers.HERE.parent / "programs" / "hybrid" / f"{program}.clj")
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=lambeth.LambethWarning):
        posterior = lisp.infer(program, algorithm="bitblast")
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return posterior.mean(), posterior.diagnostics, seconds, megabytes


@cache
def blasted(program):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(blast, program).result()


def hybrid():
    table = Table(
        "benchmark", "error", "estimated", "HyBit", "halved", "bits", "s", "HyBit s", "MB",
        title="Bit blasting",
    )  # fmt: skip
    for name, facts in HYBRID.items():
        mean, diagnostics, seconds, megabytes = blasted(facts["program"])
        error = abs((mean[facts["key"]] if facts["key"] else mean) - facts["truth"])
        table.add_row(
            name,
            *(f"{x:.1e}" for x in (error, diagnostics["estimated_error"], facts["hybit_error"])),
            "yes" if error <= facts["hybit_error"] / 2 else "< 1e-14" if error < 1e-14 else "no",
            str(diagnostics["bits"]),
            f"{seconds:.2f}",
            str(facts["hybit_seconds"]),
            f"{megabytes:.0f}",
        )
    return table


def timed(text):
    times = []
    for _ in range(3):
        lisp = lambeth.Interpreter()  # So that no run reuses another's graph.
        lisp.eval(text)
        start = time.process_time()
        posterior = lisp.infer("model", algorithm="exact")
        times.append(time.process_time() - start)
    return min(times), posterior


def discrete():
    table = Table("program", "s", "edges", "log evidence", title="Exact: every marginal")
    programs = {f"HMM of {steps:,} steps": exact_models.hmm(steps) for steps in (1000, 2000, 4000)}
    programs["1,000 diamonds"] = exact_models.diamonds(1000)
    programs["100 dice that total 400"] = exact_models.dice(100, 400)
    for name, text in programs.items():
        seconds, posterior = timed(text)
        edges = posterior.diagnostics["edges"]
        table.add_row(name, f"{seconds:.3f}", f"{edges:,}", f"{posterior.log_evidence:z.4f}")
    return table


def pgmpy(networks):
    if "PGMPY_PYTHON" not in os.environ:
        return [None] * len(networks)
    command = [os.environ["PGMPY_PYTHON"], peers.HERE / "peers" / "time_pgmpy.py"]
    done = subprocess.run(
        command, input=json.dumps(networks), capture_output=True, text=True, check=True
    )
    return [peers.Timing(*json.loads(line)) for line in done.stdout.splitlines()]


def networks():
    table = Table(
        "nodes", "parents among", "seed", "ms", "pgmpy ms", "speed-up", "largest gap",
        title="Exact: every marginal of a Bayesian network",
    )  # fmt: skip
    kinds = [
        (n, window, seed) for n in (30, 60, 100) for window in (10, None) for seed in (2, 3, 4)
    ]
    made = [exact_models.network(size, seed, window=window) for size, window, seed in kinds]
    for (size, window, seed), network, peer in zip(kinds, made, pgmpy(made), strict=True):
        seconds, posterior = timed(exact_models.network_program(*network))
        row = [str(size), f"last {window}" if window else "all", str(seed), f"{1e3 * seconds:.0f}"]
        if peer:
            gap = np.abs(posterior.mean() - peer.values).max()
            row += [f"{1e3 * peer.seconds:.0f}", f"{peer.seconds / seconds:.1f}", f"{gap:.0e}"]
        table.add_row(*row)
    return table


if __name__ == "__main__":
    peers.use_one_core()
    parts = {each.__name__: each for each in (hybrid, discrete, networks)}
    for name in sys.argv[1:] or parts:
        Console(width=110).print(parts[name]())
