"""Continualization on the models in programs/continualize, against their exact posteriors.

    python benchmarks/continualization.py [--sets 20] [MODEL ...]

Each model is fitted once and run on simulated data sets, as it is, with only its observations
smoothed, and fully continualized; the second is left out where it is the same program as another.
An error is the gap between the inferred and the exact mean, in exact posterior sds. Effective
samples a second are for sampling alone, after compiling and warming up. All times are CPU times.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

import lambeth

PROGRAMS = Path(__file__).parent.parent / "programs" / "continualize"
SAMPLES = {"lmh": 100_000, "nuts": 2400, "advi": 2000}
"""A quarter of a sampler's draws come with its warm-up, and the rest are timed."""


class Case(NamedTuple):
    """`likelihoods(values, data)` is the exact likelihood of each of `values`, and `simulate` takes
    a generator and a size. `data` names the program's definition."""

    data: str
    values: np.ndarray
    likelihoods: Callable
    simulate: Callable
    prior: Callable = np.ones_like
    size: int = 25
    rarity: int = 1
    """A slow model runs on one data set in so many."""


def independent(data, values, truth, law, **others):
    """A model whose data are independent draws from `law(value)`."""

    def likelihoods(values, data):
        return law(values[:, None]).pmf(data).prod(1)

    def simulate(random, size):
        return law(truth).rvs(size, random_state=random)

    return Case(data, values, likelihoods, simulate, **others)


def decisions(data, values, truth, chance, **others):
    case = independent(data, values, truth, lambda value: stats.bernoulli(chance(value)), **others)
    return case._replace(simulate=lambda random, size: case.simulate(random, size) == 1)


GOOD = 0.95 * stats.beta.sf(3.5 / 4, 7, 3)
INTERVIEW_RATES, SHARES = np.array([0.9, 0.6, 0.5]), np.array([0.05, GOOD, 0.95 - GOOD])
RATES = np.linspace(20.025, 49.975, 600)


def gpa(rates, offers):
    """By thinning, the interviews are a mixture of Poissons."""
    interviews = np.arange(120)[:, None]
    prior = stats.poisson.pmf(interviews[..., None], rates[:, None] * INTERVIEW_RATES) @ SHARES
    return stats.binom.pmf(offers, interviews, 0.4).prod(1) @ prior


def gpa_class(rates, offers):
    means = 0.4 * rates[:, None, None] * INTERVIEW_RATES
    return (stats.poisson.pmf(offers[:, None], means) @ SHARES).prod(1)


def interviews(random, size=None):
    return random.poisson(37 * random.choice(INTERVIEW_RATES, size, p=SHARES))


def claimed(votes):
    return 0.9 * votes / 200 + 0.1 * (votes > 100)


def election(percents, answers):
    votes = np.arange(201)[:, None]
    given = stats.bernoulli.pmf(answers, claimed(votes)).prod(1)
    return given @ stats.binom.pmf(votes, 200, percents / 100)


def margin(age):
    return 0.25 * age - 7 - 0.5 * (age > 40)


def sve(distances, readings):
    """A reading of exactly 10 says nothing of the distance."""
    near = stats.norm.pdf(readings[readings != 10], distances[:, None], 2)
    inside = stats.uniform.pdf(readings[readings != 10], 0, 10)
    return (0.8 * near + 0.1 * inside).prod(1)


def readings(random, size):
    parts = [random.normal(5.5, 2, size), random.uniform(0, 10, size), np.full(size, 10.0)]
    return np.choose(random.choice(3, size, p=[0.8, 0.1, 0.1]), parts)


CASES = {
    "gpa": Case(
        "offers", RATES, gpa, lambda random, size: random.binomial(interviews(random), 0.4, size)
    ),
    "election": Case(
        "answers",
        np.arange(30, 71),
        election,
        lambda random, size: random.random(size) < claimed(random.binomial(200, 0.55)),
    ),
    "fairness": decisions(
        "hired", np.arange(5, 16), 11, lambda bar: 0.1 + 0.8 * stats.poisson.sf(bar - 1, 10)
    ),
    "svm-fairness": Case(
        "scores",
        np.arange(81),
        lambda ages, scores: stats.norm.pdf(scores, margin(ages[:, None])).prod(1),
        lambda random, size: random.normal(margin(42), 1, size),
        stats.binom(80, 0.5).pmf,
    ),
    "trueskill": decisions(
        "wins",
        np.arange(40, 170),
        108,
        lambda skill: 0.05 + 0.9 * stats.norm.cdf(skill, 100, 15 * 2**0.5),
        prior=stats.poisson(100).pmf,
    ),
    "disease": independent("reports", np.arange(100, 501), 300, lambda n: stats.binom(n, 0.3)),
    "sve": Case("readings", np.linspace(0.005, 9.995, 1000), sve, readings),
    "beta-binomial": independent(
        "rounds", np.linspace(0, 1, 1001), 0.7, lambda p: stats.binom(20, p)
    ),
    "exam": independent(
        "mistakes", np.linspace(0.1, 0.9, 801), 0.6, lambda p: stats.binom(50, 0.75 * (1 - p))
    ),
    "plankton": independent("counts", np.arange(10, 51), 30, lambda n: stats.binom(n, 0.5)),
    "gpa-class": Case(
        "offers",
        RATES,
        gpa_class,
        lambda random, size: random.binomial(interviews(random, size), 0.4),
        size=10,
        rarity=4,
    ),
}


def exact(case, data):
    """The posterior mean and sd."""
    weights = case.prior(case.values) * case.likelihoods(case.values, data)
    mean = np.average(case.values, weights=weights)
    return mean, np.average((case.values - mean) ** 2, weights=weights) ** 0.5


def timed(action, *arguments, **options):
    start = time.process_time()
    value = action(*arguments, **options)
    return value, time.process_time() - start


def run(lisp, query, algorithm, seed):
    """The mean, and effective samples a second, or for advi the seconds of the whole fit."""
    samples = SAMPLES[algorithm]
    if algorithm == "advi":
        posterior, seconds = timed(lisp.infer, query, algorithm="advi", samples=samples, seed=seed)
        return posterior.mean(), seconds
    start = lisp.infer(query, algorithm=algorithm, samples=samples // 4, seed=seed)
    posterior, seconds = timed(start.extend, samples - samples // 4)
    return posterior.mean(), 0.75 * posterior.diagnostics["ess"] / seconds


def compare(name, sets):
    case, lisp = CASES[name], lambeth.Interpreter(seed=1)
    lisp.load(PROGRAMS / f"{name}.clj")
    full, seconds = timed(lisp.continualize, name)
    distances = f"{full.textbook_distance:.3f} to {full.distance:.3f}"
    smoothed = lisp.continualize(name, method="smoothed")
    queries = {"original": name, "smoothed": smoothed, "full": full}
    if "Nothing was replaced" in smoothed.source or smoothed.source == full.source:
        del queries["smoothed"]
    sets = max(sets // case.rarity, 1)
    results = {(version, algorithm): [] for version in queries for algorithm in SAMPLES}
    for seed in range(sets):
        data = case.simulate(np.random.default_rng(seed), case.size)
        lisp.eval(f"(def {case.data} {json.dumps(data.tolist())})")
        mean, sd = exact(case, data)
        for (version, algorithm), found in results.items():
            if len(found) == seed:
                with suppress(lambeth.Unsupported):
                    inferred, speed = run(lisp, queries[version], algorithm, seed)
                    found.append((abs(inferred - mean) / sd, speed))
    for version in queries:
        cells = (cell(algorithm, results[version, algorithm], sets) for algorithm in SAMPLES)
        fit = f"{seconds:.2f} s, {distances}" if version == "full" else ""
        print(f"| {name} | {version} | {' | '.join(cells)} | {fit} |", flush=True)


def cell(algorithm, found, sets):
    if len(found) < sets:
        return "refused | "
    errors, speeds = np.transpose(found)
    speed = format(float(f"{np.median(speeds):.2g}"), ".2f" if algorithm == "advi" else ",.0f")
    return f"{speed} | {errors.mean():.2f} ({errors.max():.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(CASES))
    parser.add_argument("--sets", type=int, default=20, help="data sets for each model")
    options = parser.parse_args()
    warnings.simplefilter("ignore", lambeth.LambethWarning)
    print("Median speeds, and mean (worst) errors in posterior sds.\n")
    print("| Model | Version | lmh ESS/s | Error | nuts ESS/s | Error | advi s | Error | Fit |")
    print("|---" * 9 + "|")
    for name in options.models or CASES:
        compare(name, options.sets)


if __name__ == "__main__":
    main()
