"""The graph engine beside its peers, on one core: python benchmarks/graph.py [NAME ...]

Our times are for whole calls of `infer` that take about a second and keep every draw, so they
count staging, compiling the model, and the diagnostics. See peers.py for Anglican and WebPPL. JAGS
runs if `jags` is on the path, and `particles` if PARTICLES_PYTHON names a Python that has it.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import peers
from rich.console import Console
from rich.table import Table

import lambeth
from lambeth.interpreter.posterior.ess_and_rhat import mixing

PEER_STEPS = {
    "line": 100_000, "hmm": 10_000, "volatility": 5_000, "clusters": 10_000,
    "weather": 10_000, "shops": 10_000, "outliers": 10_000,
}  # fmt: skip
OPEN_ENDED = ["restaurant", "grammar", "polar"]
SWEEPS = 30_000
REGRESSION = """
(def table (read-csv file))
(defquery regression []
  (let [typical (sample (normal 0 5))
        spread (sample (half-normal 2))
        slope (sample (normal 0 5))
        noise (sample (half-normal 2))
        names (distinct (:group table))
        effects (zipmap names (map (fn [_] (sample (normal typical spread))) names))]
    (doseq [[group x y] (map vector (:group table) (:x table) (:y table))]
      (when y (observe (normal (+ (get effects group) (* slope x)) noise) y)))
    slope))
"""


def loaded(name):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(peers.WORKLOADS / f"{name}.clj")
    return lisp


def timed(lisp, name, algorithm, samples, repeats=1, **options):
    options = {"engine": "graph", "workers": 1, "chains": 1, "burn": 0} | options
    return peers.best_of(
        lambda: lisp.infer(name, algorithm=algorithm, samples=samples, **options), repeats
    )


def for_a_second(lisp, name, algorithm):
    """Seconds for each draw, and the posterior."""
    samples, fixed = 10_000, timed(lisp, name, algorithm, 2, repeats=3)[0]
    while (seconds := timed(lisp, name, algorithm, samples)[0]) < fixed + 0.3:
        samples *= 4
    samples = int(samples * max(1 - fixed, 0.5) / (seconds - fixed))
    seconds, posterior = timed(lisp, name, algorithm, samples, repeats=3)
    return seconds / samples, posterior


def beside(ours, others):
    """Microseconds, and how many times ours the fastest peer's are."""
    found = [each for each in others if each]
    shown = (f"{each * 1e6:.1f}" if each else "-" for each in others)
    return f"{ours * 1e6:.3f}", *shown, f"{min(found) / ours:.0f}x" if found else "-"


def compare(name, mh_table, smc_table):
    lisp, steps, particles = loaded(name), PEER_STEPS[name], 20_000 if name == "line" else 2_000
    anglican = peers.anglican(
        peers.WORKLOADS / f"{name}.clj",
        [("lmh", steps, ""), ("smc", particles, f":number-of-particles {particles}")],
    ) or [None, None]
    webppl = peers.webppl(
        peers.WORKLOADS / f"{name}.wppl",
        [
            {"method": "MCMC", "samples": steps},
            {"method": "incrementalMH", "samples": steps},
            {"method": "SMC", "particles": particles},
        ],
    ) or [None, None, None]
    for table, algorithm, count, timings in (
        (mh_table, "lmh", steps, (anglican[0], *webppl[:2])),
        (smc_table, "smc", particles, (anglican[1], webppl[2])),
    ):
        ours, posterior = for_a_second(lisp, name, algorithm)
        others = [timing and timing.seconds / count for timing in timings]
        table.add_row(name, *beside(ours, others), f"{posterior.mean():.3f}")
    return ours


def particles_package():
    if "PARTICLES_PYTHON" not in os.environ:
        return None
    script, ys = peers.HERE / "peers" / "time-particles.py", loaded("volatility").eval("ys")
    command = [os.environ["PARTICLES_PYTHON"], script, json.dumps(list(ys))]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def jags(name, ys):
    """Its time for the sweeps alone, less that of a run with just one."""
    if not shutil.which("jags"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data.R").write_text(f"ys <- c({', '.join(map(str, ys))})\n")

        def run(sweeps):
            Path(folder, "script").write_text(
                f'model in "{peers.HERE.resolve() / "peers" / name}.jags"\ndata in "data.R"\n'
                f"compile\ninitialize\nupdate 1000\nmonitor result\nupdate {sweeps}\ncoda *\n"
            )
            subprocess.run(["jags", "script"], cwd=folder, capture_output=True, check=True)

        idle, busy = (peers.best_of(lambda n=sweeps: run(n), 3)[0] for sweeps in (1, SWEEPS))
        return peers.Timing(busy - idle, np.loadtxt(Path(folder, "CODAchain1.txt"))[:, 1])


def compare_gibbs(name, table):
    lisp = loaded(name)
    seconds, posterior = timed(lisp, name, "gibbs", 5 * SWEEPS, repeats=3, burn=1000)
    ours, theirs = (
        timing and mixing(np.array(timing.values, float)[None]).ess / timing.seconds
        for timing in (peers.Timing(seconds, posterior.values), jags(name, lisp.eval("ys")))
    )
    peer = (f"{theirs:,.0f}", f"{ours / theirs:.1f}x") if theirs else ("-", "-")
    table.add_row(name, f"{ours:,.0f}", *peer)


def regression(folder):
    random, rows = np.random.default_rng(0), 100_000
    groups, xs = random.integers(0, 300, rows), random.normal(size=rows)
    ys = random.normal(size=300)[groups] + 2 * xs + random.normal(size=rows)
    cells = np.where(random.random(rows) < 0.05, "", ys.round(3).astype(str))
    lines = (f"county {group},{x:.3f},{y}\n" for group, x, y in zip(groups, xs, cells, strict=True))
    Path(folder, "rows.csv").write_text("group,x,y\n" + "".join(lines))
    lisp = lambeth.Interpreter(seed=1)
    lisp.define("file", str(Path(folder, "rows.csv")))
    lisp.eval(REGRESSION)
    return lisp


def probe(name, algorithm):
    """In a process of its own: the first and second waits for a draw, or SMC's peak megabytes."""
    if algorithm == "memory":
        timed(loaded(name), name, "smc", 1_000_000)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return [peak / (1e6 if sys.platform == "darwin" else 1e3)]
    with tempfile.TemporaryDirectory() as folder:
        lisp = regression(folder) if name == "regression" else loaded(name)
    if algorithm == "refusal":
        return [refusal(lisp, name) for _ in range(2)]
    lisp.eval("(defquery idle [] 0)")
    timed(lisp, "idle", algorithm, 1, engine="trace")
    return [timed(lisp, name, algorithm, 2)[0] for _ in range(2)]


def refusal(lisp, name):
    start = time.perf_counter()
    try:
        timed(lisp, name, "lmh", 1)
    except lambeth.Unsupported:
        return time.perf_counter() - start
    return float("nan")


def probed(name, algorithm):
    command = [sys.executable, __file__, "--probe", name, algorithm]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def waits(name, algorithm):
    return [f"{seconds:.3f}" for seconds in probed(name, algorithm)]


def main(names):
    console = Console(width=110)
    mh = Table("", "Lambeth", "Anglican", "WebPPL MCMC", "incrementalMH", "gain", "mean")
    smc = Table("", "Lambeth", "Anglican", "WebPPL", "gain", "mean")
    gibbs = Table("", "Lambeth", "JAGS", "gain")
    setup = Table("", "lmh first", "lmh again", "smc first", "smc again")
    mh.title, smc.title = "Microseconds for an lmh step", "Microseconds for an SMC particle"
    gibbs.title = "Gibbs: effective draws a second"
    setup.title = "Seconds to stage and compile"
    setup.caption = "The first query also imports the engine and compiles its driver."
    # A child starts from its parent's peak memory, so this comes first.
    notes = [
        f"A million particles on volatility: {probed('volatility', 'memory')[0]:.0f} MB at most"
    ]
    for name in names:
        ours = compare(name, mh, smc)
        setup.add_row(name, *waits(name, "lmh"), *waits(name, "smc"))
        if name in ("hmm", "clusters"):
            compare_gibbs(name, gibbs)
        if name == "volatility":
            theirs = particles_package()
            found = theirs and f"{theirs * 1e6:.1f} microseconds, {theirs / ours:.1f}x ours"
            notes.append(f"`particles` on volatility: {found or 'absent'}")
    setup.add_row("100,000 rows", *waits("regression", "lmh"), *waits("regression", "smc"))
    for name in OPEN_ENDED:
        first, again = waits(name, "refusal")
        notes.append(f"Finding that {name} does not stage: {first} s at first, then {again} s")
    console.print(mh, smc, gibbs, setup, *notes, "A dash marks a peer that is absent.", sep="\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", lambeth.LambethWarning)
    if sys.argv[1:2] == ["--probe"]:
        print(json.dumps(probe(*sys.argv[2:])))
    else:
        peers.use_one_core()
        main(sys.argv[1:] or PEER_STEPS)
