"""Default inference through Python simulators, against exact answers, and the cost of recording.

python benchmarks/simulators.py [name ...]
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import linalg, stats

import lambeth

PROGRAMS = Path(__file__).parents[1] / "programs"
QUERY = """(defquery model [ys]
             (let [x (sample (uniform-continuous {} {}))
                   path (simulate (rng) x (count ys))]
               (doseq [[at y] (map vector path ys)] (observe (normal at {}) y))
               x))"""
AGENTS = 40


def walk_by_loop(rng, drift, steps):
    position, path = 0.0, []
    for _ in range(steps):
        position += rng.normal(drift, 1)
        path.append(position)
    return path


def walk_by_array(rng, drift, steps):
    return np.cumsum(rng.normal(drift, 1, steps))


def walk_of_unknown_sd(rng, sd, steps):
    return np.cumsum(rng.normal(0, sd, steps))


def walk_likelihood(ys, error, drift=0.0, sd=1.0):
    times = np.arange(1, len(ys) + 1)
    covariance = sd**2 * np.minimum.outer(times, times) + error**2 * np.eye(len(ys))
    return stats.multivariate_normal(drift * times, covariance).logpdf(ys)


def gillespie(rng, arrival, steps):
    """Molecules arrive at a rate, and each decays at the rate 0.3."""
    now, count, path = 0.0, 0, []
    while len(path) < steps:
        rate = arrival + 0.3 * count
        now += rng.exponential(1 / rate)
        path += [count] * (min(int(now), steps) - len(path))
        count += 1 if rng.random() < arrival / rate else -1
    return path


def gillespie_likelihood(ys, error, arrival):
    counts = np.arange(70)
    rates = np.diag(np.full(69, arrival), 1) + np.diag(0.3 * counts[1:], -1)
    step, belief = linalg.expm(rates - np.diag(rates.sum(1))), np.eye(70)[0]
    for y in ys:
        belief = belief @ step * stats.norm.pdf(y, counts, error)
    return np.log(belief.sum())


def rejection(rng, mean, steps):
    """Normal draws, each made again until it is positive."""
    path = []
    while len(path) < steps:
        if (x := rng.normal(mean, 1)) > 0:
            path.append(x)
    return path


def rejection_likelihood(ys, error, mean):
    variance = 1 + error**2
    inside = stats.norm.logcdf((ys + mean * error**2) / variance**0.5 / error)
    return (stats.norm.logpdf(ys, mean, variance**0.5) + inside - stats.norm.logcdf(mean)).sum()


def agents(rng, contact, steps):
    """Each day every agent may hear a rumour from those who know it."""
    knows, path = np.arange(AGENTS) < 2, []
    for _ in range(steps):
        knows |= rng.random(AGENTS) < contact * knows.mean()
        path.append(int(knows.sum()))
    return path


def agents_likelihood(ys, error, contact):
    counts = np.arange(AGENTS + 1)
    now, belief = counts[:, None], np.eye(AGENTS + 1)[2]
    step = stats.binom.pmf(counts - now, AGENTS - now, contact * now / AGENTS)
    for y in ys:
        belief = belief @ step * stats.norm.pdf(y, counts, error)
    return np.log(belief.sum())


def sd_likelihood(ys, error, sd):
    return walk_likelihood(ys, error, sd=sd)


MODELS = {
    "walk by loop": (walk_by_loop, walk_likelihood, (-2, 2), 25, 0.3),
    "walk by array": (walk_by_array, walk_likelihood, (-2, 2), 25, 0.3),
    "walk of 100": (walk_by_array, walk_likelihood, (-2, 2), 100, 0.3),
    "unknown sd": (walk_of_unknown_sd, sd_likelihood, (0.1, 3), 25, 0.3),
    "gillespie": (gillespie, gillespie_likelihood, (0.5, 8), 10, 1.0),
    "rejection": (rejection, rejection_likelihood, (-1, 2), 12, 0.3),
    "agents": (agents, agents_likelihood, (0.05, 1), 10, 1.5),
}
"""A simulator, its exact likelihood, its parameter's range, its steps and the error of each."""
SLOW_TO_MIX = ("gillespie", "rejection", "agents")
OPTIONS = {name: {"timeout": 30} for name in SLOW_TO_MIX}
"""By default these may take the whole budget of 100 s."""


def timed_fit(lisp, *arguments, **options):
    began = time.perf_counter()
    fit = lisp.infer(*arguments, **options)
    doubts = [each.kind.value for each in fit.health.findings]
    return fit, f"{time.perf_counter() - began:5.1f} s  ESS {fit.health.ess:5.0f}  {doubts or ''}"


def run_model(name):
    simulate, likelihood, (low, high), steps, error = MODELS[name]
    rng, grid = np.random.default_rng(1), np.linspace(low, high, 300)
    ys = np.array(simulate(rng, 0.55 * low + 0.45 * high, steps)) + rng.normal(0, error, steps)
    logs = np.array([likelihood(ys, error, each) for each in grid])
    weights = np.exp(logs - logs.max())
    mean = np.average(grid, weights=weights)
    sd = np.average((grid - mean) ** 2, weights=weights) ** 0.5
    lisp = lambeth.Interpreter(seed=1)
    lisp.define("simulate", simulate)
    lisp.eval(QUERY.format(low, high, error))
    fit, cost = timed_fit(lisp, "model", ys, **OPTIONS.get(name, {}))
    print(f"{name:14} off {(fit.mean() - mean) / sd:+.2f} sd, sd x {fit.sd() / sd:.2f}  {cost}")


def run_program(name):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(PROGRAMS / f"{name}.clj")
    if name == "queue":
        (fit, cost), key = timed_fit(lisp, "service-time"), ()
    else:
        table = pd.read_csv(PROGRAMS / "synthetic-cases.csv")
        (fit, cost), key = timed_fit(lisp, name, table), ("r0",)
    print(f"{name:14} mean {fit.mean(*key):.3f}, sd {fit.sd(*key):.3f}  {cost}")


def run_overheads(_):
    """Each simulator's time in a query, over that with NumPy's own generator."""
    for name, runs, simulate in (
        ("1,000 normals", 100, lambda rng: sum(rng.normal() for _ in range(1000))),
        ("1,000 binomials", 100, lambda rng: sum(rng.binomial(900, 0.3) for _ in range(1000))),
        ("a million normals", 2, lambda rng: sum(rng.normal() for _ in range(10**6))),
        ("an array of a million", 20, lambda rng: rng.normal(size=10**6).sum()),
    ):
        lisp, seconds = lambeth.Interpreter(seed=1), []
        lisp.define("simulate", simulate)
        for generator in ("(rng)", "(rng 1)") * 2:
            draws = lisp.stream(
                lisp.eval(f"(query [] (simulate {generator}))"), algorithm="importance"
            )
            began = time.process_time()
            for _ in zip(range(runs), draws, strict=False):
                pass
            seconds.append(time.process_time() - began)
        print(f"{name:22} x {seconds[2] / seconds[3]:.2f}")


RUNNERS = dict.fromkeys(MODELS, run_model) | dict.fromkeys(("epidemic", "queue"), run_program)
RUNNERS["overheads"] = run_overheads

if __name__ == "__main__":
    for each in sys.argv[1:] or RUNNERS:
        RUNNERS[each](each)
