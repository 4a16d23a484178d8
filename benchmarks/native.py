"""The native engine beside its peers, on one core: python benchmarks/native.py [NAME ...]

Each of our runs is the first inference of a new process, and is sized to take about a second. So
importing the engine, loading its runtime, compiling the query and the diagnostics all count. The
peers' times are the best of their warm runs, and for WebPPL's MH the better of its two methods.
"""

import multiprocessing
import sys
import time
import warnings

import peers

import lambeth

OPEN_ENDED = "polar grammar restaurant lineage arrivals polynomial segments stroll urn"
PATHS = {name: peers.WORKLOADS / f"{name}.clj" for name in OPEN_ENDED.split()}
PATHS |= {path.stem: path for path in sorted((peers.WORKLOADS / "styles").glob("*.clj"))}
PEER_STEPS, PEER_PARTICLES, PEER_SWEEPS = 100_000, 2000, 10
SHORT, TRIAL = 5000, 300_000


def timed(name, algorithm, sizes):
    """The CPU seconds of some inferences, one after another in this process."""
    warnings.simplefilter("ignore")
    lisp, seconds = lambeth.Interpreter(seed=1), []
    lisp.load(PATHS[name])
    options = {"chains": 1, "burn": 0} if algorithm == "lmh" else {}
    for size in sizes:
        start = time.process_time()
        lisp.infer(name, algorithm=algorithm, samples=size, engine="native", workers=1, **options)
        seconds.append(time.process_time() - start)
    return seconds


def in_new_process(*arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(timed, arguments)


def measure(name, algorithm):
    """The seconds before the first draw, and a draw's microseconds in a run of about a second:
    first in its process, and then again."""
    fixed, least, trial = in_new_process(name, algorithm, (SHORT, SHORT, TRIAL))
    size = int(max(1 - fixed, 0.5) * TRIAL / max(trial - least, trial / 2))
    return fixed, *(each / size * 1e6 for each in in_new_process(name, algorithm, (size, size)))


def peer_times(name):
    """The microseconds of WebPPL's step, of its particle and of Anglican's, or None if absent."""
    path = PATHS[name]
    steps = {"MCMC": PEER_STEPS, "incrementalMH": PEER_STEPS // 4}  # Fewer leave its JIT cold.
    methods = [{"method": each, "samples": count} for each, count in steps.items()]
    runs = [*methods, {"method": "SMC", "particles": PEER_PARTICLES}]
    webppl = peers.webppl(path.with_suffix(".wppl"), runs, repeats=3)
    spelling = path.parent / "anglican" / path.name
    sweeps = "smc", PEER_SWEEPS * PEER_PARTICLES, f":number-of-particles {PEER_PARTICLES}"
    anglican = peers.anglican(spelling if spelling.exists() else path, [sweeps], repeats=3)
    return (
        webppl and min(webppl[at].seconds / n for at, n in enumerate(steps.values())) * 1e6,
        webppl and webppl[2].seconds / PEER_PARTICLES * 1e6,
        anglican and anglican[0].seconds / sweeps[1] * 1e6,
    )


def compared(ours, *theirs):
    fixed, first, again = ours
    text = f"{first:.2f} µs ({again:.2f} again, {fixed:.2f} s to begin)"
    if known := [each for each in theirs if each]:
        text += f", peers {' and '.join(f'{each:.1f}' for each in known)}"
        text += f": {min(known) / first:.0f}x ({min(known) / again:.0f}x)"
    return text


def main(names):
    peers.use_one_core()
    for name in names or PATHS:
        step, *particles = peer_times(name)
        print(f"{name:11} step     {compared(measure(name, 'lmh'), step)}")
        print(f"{'':11} particle {compared(measure(name, 'smc'), *particles)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
