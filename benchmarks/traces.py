"""The trace engine beside Anglican and WebPPL, on one core: python benchmarks/traces.py [NAME ...]

Times are microseconds for an MH step or an SMC particle, the best of several warm runs. A longer
run then checks each answer. See peers.py for how the peers are found.
"""

import json
import sys
import warnings

import numpy as np
import peers
from arviz import ess
from rich.console import Console
from rich.table import Table

import lambeth

ANSWERS = json.loads((peers.WORKLOADS / "answers.json").read_text())
STEPS = {"volatility": 5_000, "clusters": 10_000, "hmm": 10_000, "restaurant": 30_000}
PARTICLES = {"line": 20_000, "grammar": 20_000, "polar": 50_000}
CHECKED_STEPS = 1_000_000


def compare(name, mh_table, smc_table, answer_table):
    steps, particles = STEPS.get(name, 100_000), PARTICLES.get(name, 2_000)
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(peers.WORKLOADS / f"{name}.clj")

    def infer(algorithm, samples, **options):
        return lisp.infer(
            name, algorithm=algorithm, samples=samples, engine="trace", workers=1, **options
        )

    seconds, chain = peers.best_of(lambda: infer("lmh", steps, chains=1, burn=0))
    mh = peers.Timing(seconds, chain.values)
    smc = peers.Timing(peers.best_of(lambda: infer("smc", particles))[0], [])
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

    chains = mh, anglican[0], webppl[0], webppl[1]
    mh_table.add_row(name, *times(chains, steps), *map(effective_rate, chains))
    smc_table.add_row(name, *times((smc, anglican[1], webppl[2]), particles))
    long = infer("lmh", CHECKED_STEPS), infer("smc", 10 * particles)
    answer = ANSWERS[name]
    errors = [
        f"{(each.mean() - answer['mean']) / answer['sd']:+.2f}"
        + (" (warns)" if each.diagnostics["warnings"] else "")
        for each in long
    ]
    answer_table.add_row(name, *errors, f"{long[1].log_evidence - answer['log_evidence']:+.2f}")


def times(timings, count):
    """Our time, then each peer's with how many times ours it is."""
    ours, *others = (timing and timing.seconds / count * 1e6 for timing in timings)
    return f"{ours:.1f}", *(f"{each:.1f} ({each / ours:.1f}x)" if each else "-" for each in others)


def effective_rate(timing):
    if not timing or not timing.values:
        return "-"
    kept = np.array(timing.values[len(timing.values) // 10 :], dtype=float)
    return f"{float(ess(kept[None], method='mean')) / timing.seconds:,.0f}"


def main(names):
    peers.use_one_core()
    warnings.simplefilter("ignore")
    systems = "Lambeth", "Anglican", "WebPPL MCMC", "incrementalMH"
    tables = (
        Table("", *systems, *(f"ESS/s {each}" for each in systems), title="An MH step, µs"),
        Table("", "Lambeth", "Anglican", "WebPPL", title="An SMC particle, µs"),
        Table("", "lmh mean", "smc mean", "log evidence", title="Errors in a longer run, in sds"),
    )
    for name in names or ANSWERS:
        compare(name, *tables)
    for table in tables:
        Console(width=150).print(table)


if __name__ == "__main__":
    main(sys.argv[1:])
