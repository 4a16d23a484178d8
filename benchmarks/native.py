"""The native engine beside WebPPL, on one core: python benchmarks/native.py [NAME ...]

Each of our runs is sized to take about a second of CPU in a new interpreter, with the compiling of
the query and the diagnostics counted. The runtime, which is compiled once in a process, is not.
WebPPL's times are the best of its warm runs, and for MH the better of its two methods.
"""

import sys
import time
import warnings

import peers

import lambeth
from lambeth.interpreter.llvm.machine_code import load

OPEN_ENDED = "polar grammar restaurant lineage arrivals polynomial segments stroll urn"
PATHS = {name: peers.WORKLOADS / f"{name}.clj" for name in OPEN_ENDED.split()}
PATHS |= {path.stem: path for path in sorted((peers.WORKLOADS / "styles").glob("*.clj"))}
PEER_STEPS, PEER_PARTICLES, TRIAL = 10_000, 1000, 50_000


def timed(name, algorithm, samples):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(PATHS[name])
    options = {"chains": 1, "burn": 0} if algorithm == "lmh" else {}
    load.cache_clear()
    start = time.process_time()
    lisp.infer(name, algorithm=algorithm, samples=samples, engine="native", workers=1, **options)
    return time.process_time() - start


def measure(name, algorithm):
    """The seconds that compiling takes, and the microseconds of a draw in a run of a second."""
    timed(name, algorithm, 5000)
    compiling = timed(name, algorithm, 100)
    each = max(timed(name, algorithm, TRIAL) - compiling, 0.01) / TRIAL
    samples = int(max(1 - compiling, 0.5) / each)
    return compiling, timed(name, algorithm, samples) / samples * 1e6


def main(names):
    warnings.simplefilter("ignore")
    for name in names or PATHS:
        methods = [{"method": each, "samples": PEER_STEPS} for each in ("MCMC", "incrementalMH")]
        runs = [*methods, {"method": "SMC", "particles": PEER_PARTICLES}]
        timings = peers.webppl(PATHS[name].with_suffix(".wppl"), runs, repeats=2)
        (compiling, step), (_, particle) = measure(name, "lmh"), measure(name, "smc")
        line = (
            f"{name:11} compile {compiling:.2f} s, step {step:.2f} µs, particle {particle:.2f} µs"
        )
        if timings:
            their_step = min(each.seconds for each in timings[:2]) / PEER_STEPS * 1e6
            their_particle = timings[2].seconds / PEER_PARTICLES * 1e6
            line += f"; WebPPL {their_step:.1f} ({their_step / step:.0f}x)"
            line += f", {their_particle:.0f} ({their_particle / particle:.0f}x)"
        print(line, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
