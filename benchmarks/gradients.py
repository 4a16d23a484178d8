"""NUTS beside Stan and NumPyro, on one core: python benchmarks/gradients.py POSTERIORDB [MODEL...]

POSTERIORDB is a checkout of github.com/stan-dev/posteriordb, which has the data, the reference
draws and the Stan programs. CmdStan runs if CMDSTAN names its folder, and NumPyro if
NUMPYRO_PYTHON names a Python that has it. Every system uses its defaults for four chains of 1,000
draws. Times are CPU time, with warm-up and without compiling; "cold" is Lambeth with staging and
compiling counted.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from statistics import geometric_mean, median
from timeit import Timer
from unittest.mock import patch
from zipfile import ZipFile

import numpy as np
import stan
from peers import best_of, use_one_core

import lambeth
from lambeth.interpreter.inference.gradient import many_positions
from lambeth.interpreter.inference.gradient.log_density_code import LogDensityCode
from lambeth.interpreter.inference.mcmc.nuts import NUTS
from lambeth.interpreter.posterior.ess_and_rhat import mixing

HERE = Path(__file__).parent
MODELS = HERE / "posteriors"
CHAINS, DRAWS, SEEDS = 4, 1000, (1, 2, 3)
POSTERIORS = {
    "eight_schools_noncentered": "eight_schools",
    "kidscore_momiq": "kidiq",
    "logearn_height_male": "earnings",
    "logmesquite": "mesquite",
    "blr": "sblrc",
    "nes": "nes2000",
    "kilpisjarvi": "kilpisjarvi_mod",
    "arma11": "arma",
    "low_dim_gauss_mix": "low_dim_gauss_mix",
    "gp_regr": "gp_pois_regr",
}


def unzipped(path):
    with ZipFile(path) as archive:
        return json.loads(archive.read(archive.namelist()[0]))


def interpreter():
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(MODELS / "models.clj")
    return lisp


def by_name(arrays):
    """Arrays by chain, draw and perhaps index, as one array for each of Stan's names."""
    named = {}
    for name, array in arrays.items():
        if array.ndim == 3:
            named |= {f"{name}[{at + 1}]": array[..., at] for at in range(array.shape[2])}
        else:
            named[name] = array
    return named


class Timed(LogDensityCode):
    """Notes when the last model finished compiling."""

    ready = 0.0

    def __init__(self, graph):
        super().__init__(graph)
        Timed.ready = time.process_time()


def run_lambeth(name, data, seed):
    lisp, start = interpreter(), time.process_time()
    with patch.object(NUTS, "compiler", Timed), warnings.catch_warnings(action="ignore"):
        posterior = lisp.infer(name, data, algorithm="nuts", samples=CHAINS * DRAWS, seed=seed)
    end, values = time.process_time(), posterior.values
    arrays = {key: np.array([value[key] for value in values]) for key in values[0]}
    draws = by_name({key: a.reshape(CHAINS, DRAWS, *a.shape[1:]) for key, a in arrays.items()})
    return end - Timed.ready, draws, end - start


def runs_of_numpyro(name, data):
    with tempfile.TemporaryDirectory() as folder:
        given = Path(folder) / "data.json"
        given.write_text(json.dumps(data))
        arguments = [MODELS / "numpyro_models.py", name, given, folder, CHAINS, DRAWS, *SEEDS]
        subprocess.run([os.environ["NUMPYRO_PYTHON"], *map(str, arguments)], check=True)
        runs = [dict(np.load(f"{folder}/{seed}.npz")) for seed in SEEDS]
    return [(float(arrays.pop("seconds")), by_name(arrays)) for arrays in runs]


def least_ess(draws, names):
    return min(mixing(draws[name]).ess for name in names)


def misfit(draws, reference):
    """The worst error of a mean, in Monte Carlo errors, and the worst relative error of an sd."""
    means, sds = [], []
    for name, known in reference.items():
        error = np.sqrt(sum(each.var() / mixing(each).ess for each in (draws[name], known)))
        means.append(abs(draws[name].mean() - known.mean()) / error)
        sds.append(abs(draws[name].std() / known.std() - 1))
    return max(means), max(sds)


def cell(number, style=",.0f"):
    return f"{'-' if number is None else format(number, style):>11}"


def posteriors(database, names):
    heads = ["mean err", "sd err", "Lambeth", "cold", "Stan", "NumPyro", "x best"]
    print(f"{'least bulk ESS a second':26}" + "".join(f"{head:>11}" for head in heads))
    ratios = []
    for name in names:
        data = unzipped(database / f"data/data/{POSTERIORS[name]}.json.zip")
        folder = database / "reference_posteriors/draws/draws"
        chains = unzipped(folder / f"{POSTERIORS[name]}-{name}.json.zip")
        reference = {key: np.array([chain[key] for chain in chains]) for key in chains[0]}
        runs = {"Lambeth": [run_lambeth(name, data, seed) for seed in SEEDS]}
        runs["cold"] = [(whole, draws) for _, draws, whole in runs["Lambeth"]]
        if stan.present():
            source = database / f"models/stan/{name}.stan"
            runs["Stan"] = [stan.sample(source, data, CHAINS, DRAWS, seed) for seed in SEEDS]
        if "NUMPYRO_PYTHON" in os.environ:
            runs["NumPyro"] = runs_of_numpyro(name, data)
        rates = {
            system: median(least_ess(run[1], reference) / run[0] for run in each)
            for system, each in runs.items()
        }
        best = max(rates.get("Stan", 0), rates.get("NumPyro", 0))
        ratios += [rates["Lambeth"] / best] if best else []
        mean, sd = np.max([misfit(run[1], reference) for run in runs["Lambeth"]], axis=0)
        row = [cell(mean, ".1f"), cell(sd, ".1%"), *(cell(rates.get(head)) for head in heads[2:6])]
        print(f"{name:26}" + "".join(row) + cell(ratios[-1] if best else None, ".1f"), flush=True)
    if ratios:
        print(f"geometric mean {geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x")


def logistic_data(rows, columns=10):
    random = np.random.default_rng(1)
    design = random.normal(size=(rows, columns))
    ys = random.logistic(design @ random.normal(size=columns)) > 0
    return {"N": rows, "D": columns, "X": design, "y": ys.astype(int)}


def hierarchical_data(rows, groups=100):
    random = np.random.default_rng(1)
    group, xs = random.integers(groups, size=rows), random.normal(size=rows)
    ys = random.normal(random.normal(size=groups)[group] + 0.5 * xs)
    return {"N": rows, "J": groups, "group": group + 1, "x": xs, "y": ys}


def gradient_seconds(name, data):
    target = interpreter().log_density(name, data)._target
    calls = max(2_000_000 // data.get("N", 100), 5)
    positions, memory = np.full((calls, target.size), 0.1), target.memory()
    timer = Timer(
        lambda: many_positions.densities(target, positions, memory), timer=time.process_time
    )
    return min(timer.repeat(10, 1)) / calls


def gradients(database):
    print(f"\n{'microseconds a gradient':26}{'Lambeth':>11}{'Stan':>11}{'x':>11}")
    schools = "eight_schools_noncentered"
    for name, data, folder in [
        (
            schools,
            unzipped(database / "data/data/eight_schools.json.zip"),
            database / "models/stan",
        ),
        ("logistic", logistic_data(1000), MODELS),
        ("hierarchical", hierarchical_data(10_000), MODELS),
    ]:
        ours = gradient_seconds(name, data) * 1e6
        theirs = stan.present() and stan.gradient_seconds(folder / f"{name}.stan", data) * 1e6
        row = [cell(ours, ".3f"), cell(theirs or None, ".3f"), cell(theirs / ours or None, ".1f")]
        print(f"{name:26}" + "".join(row), flush=True)
    sizes = [1000, 10_000, 100_000, 1_000_000]
    print(f"\n{'nanoseconds a row':26}" + "".join(map(cell, sizes)))
    for name, make in ("logistic", logistic_data), ("hierarchical", hierarchical_data):
        row = [cell(gradient_seconds(name, make(rows)) / rows * 1e9, ".2f") for rows in sizes]
        print(f"{name:26}" + "".join(row), flush=True)


def whole_process():
    program = HERE.parent / "programs" / "eight-schools.clj"
    command = [sys.executable, "-m", "lambeth", "infer", program, "-a", "nuts", "-n", "4000"]
    seconds, _ = best_of(lambda: subprocess.run(command, capture_output=True, check=True))
    print(f"\nlambeth infer on eight schools, as a whole process: {seconds:.2f} s")


def main(checkout, *names):
    use_one_core()
    for variable, peer in ("CMDSTAN", "Stan"), ("NUMPYRO_PYTHON", "NumPyro"):
        if variable not in os.environ:
            print(f"{peer} is skipped: {variable} is not set")
    database = Path(checkout) / "posterior_database"
    posteriors(database, names or POSTERIORS)
    if not names:
        gradients(database)
        whole_process()


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
