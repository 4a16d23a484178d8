"""The time to an error of 0.1 sd, beside the peers: python benchmarks/mixing.py [NAME ...]

A peer makes several runs of each algorithm. Its time is its quickest run's, scaled by the square of
the runs' root-mean-square error, which flatters a chain that has not converged. Ours is that of 100
effective draws in a long warm run. What a warm call costs besides is given apart.

With --peers the peers are run, for up to about 40 s each on a model.
"""

import sys
import time
import warnings

import numpy as np
import peers

import lambeth

MODELS = peers.HERE / "mixing_models"
WANTED_ERROR = 0.1
# The file, the posterior's mean and sd, our draws, and a peer's runs, steps and particles.
PROBLEMS = {
    "restaurant": (peers.WORKLOADS / "restaurant.clj", 5.1352, 1.3252, 20_000, (10, 10_000, 1000)),
    "urn": (peers.WORKLOADS / "urn.clj", 5.6768, 2.1809, 40_000, (12, 10_000, 500)),
    "changes": (MODELS / "changes.clj", 4.2374, 1.1360, 8000, (5, 40_000, 2000)),
    "dpmix": (MODELS / "dpmix.clj", 7.1064, 1.6030, 4000, (3, 15_000, 3000)),
}
FILTERED, FILTER_RUNS = {"urn"}, 60
"""On these our best is `smc`, which is measured as a peer's algorithms are."""


def root_mean_square(errors):
    return np.sqrt(np.mean(np.square(errors)))


def measure_ours(name):
    """The seconds to the wanted error, those that a warm call takes besides, and the error seen."""
    path, mean, sd, draws, _ = PROBLEMS[name]
    lisp, seconds, errors = lambeth.Interpreter(seed=1), [], []
    lisp.load(path)
    filters, options = name in FILTERED, {"engine": "native", "workers": 1}
    options |= {"algorithm": "smc"} if filters else {"algorithm": "rjmcmc", "chains": 1, "burn": 50}
    for samples in (100, 10, *[draws] * (FILTER_RUNS if filters else 1)):
        began = time.process_time()
        fit = lisp.infer(name, samples=samples, **options)
        seconds.append(time.process_time() - began)
        errors.append((fit.mean() - mean) / sd)
    error = root_mean_square(errors[2:])
    variance, fixed = (error**2, 0) if filters else (1 / fit.diagnostics["ess"], seconds[1])
    return (min(seconds[2:]) - fixed) * variance / WANTED_ERROR**2, fixed, error


def measure_peers(name):
    """For each algorithm of each peer, the seconds of a run and their error."""
    path, mean, sd, _, (repeats, steps, particles) = PROBLEMS[name]
    webppl = {"MH": {"method": "MCMC", "samples": steps}}
    webppl["SMC"] = {"method": "SMC", "particles": particles}
    anglican = {"lmh": ("lmh", steps // 2, ""), "rmh": ("rmh", steps // 2, "")}
    anglican["smc"] = "smc", particles, f":number-of-particles {particles}"
    for peer, run, source, algorithms in (
        ("WebPPL", peers.webppl, path.with_suffix(".wppl"), webppl),
        ("Anglican", peers.anglican, path, anglican),
    ):
        timings = run(source, [x for x in algorithms.values() for _ in range(repeats)], repeats=1)
        for place, algorithm in enumerate(algorithms if timings else ()):
            own = timings[place * repeats : (place + 1) * repeats]
            burn = 0 if algorithm.lower() == "smc" else len(own[0].values) // 5
            errors = [(np.mean(each.values[burn:]) - mean) / sd for each in own]
            seconds = min(each.seconds for each in own)
            yield f"{peer} {algorithm}", seconds, root_mean_square(errors)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peers.use_one_core()
    for name in [each for each in sys.argv[1:] if each != "--peers"] or PROBLEMS:
        ours, fixed, error = measure_ours(name)
        print(f"{name}: {ours * 1e3:.2f} ms, and {fixed * 1e3:.0f} ms a call (error {error:.3f})")
        for label, seconds, error in measure_peers(name) if "--peers" in sys.argv else ():
            needed = seconds * (error / WANTED_ERROR) ** 2
            outcome = f"so {needed:.3g} s, {needed / ours:,.0f}x"
            print(f"  {label:13} {error:.2f} sd in {seconds:.2f} s, {outcome}", flush=True)
