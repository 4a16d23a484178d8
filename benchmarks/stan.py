"""Running a Stan program by CmdStan and by nutpie, each with its default settings.

CMDSTAN names CmdStan's folder, BRIDGESTAN that of BridgeStan's source, and NUTPIE_PYTHON a Python
that has nutpie. A program is compiled once for both, and kept in ~/.cache/lambeth-benchmarks.
"""

import hashlib
import os
import re
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

CACHE = Path.home() / ".cache" / "lambeth-benchmarks"
VARIABLES = ("CMDSTAN", "BRIDGESTAN", "NUTPIE_PYTHON")
CHAINS = 4
ENOUGH_SECONDS = 10
"""No more chains are begun after so long. Their number does not change the rate."""


class Run(NamedTuple):
    """CPU seconds, of the inference and of whole processes, and each number by chain and draw."""

    seconds: float
    whole: float
    draws: dict


def present():
    return all(name in os.environ for name in VARIABLES)


def timed(*command, **options):
    """The CPU seconds that a command takes."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, check=False, **options
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def run_script(*command):
    """A Python script whose last argument is the file for its seconds and its draws."""
    with tempfile.TemporaryDirectory() as folder:
        whole = timed(*command, output := Path(folder) / "draws.npz")
        arrays = dict(np.load(output))
    seconds, draws = float(arrays.pop("seconds")), {}
    for name, array in arrays.items():
        entries = enumerate(np.moveaxis(array, 2, 0), 1) if array.ndim == 3 else ()
        draws |= {f"{name}[{at}]": each for at, each in entries} or {name: array}
    return Run(seconds, whole, draws)


def built(source):
    """CmdStan's program. BridgeStan's library lies beside it."""
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:8]
    target, home = CACHE / f"{source.stem}_{digest}", Path(os.environ["CMDSTAN"])
    if not target.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, f"{target}.stan")
        make = ["make", "STAN_THREADS=true", "STANCFLAGS=--O1"]
        parts = [f"{target}{ending}" for ending in (".hpp", ".o", "_model.so")]
        stan = [f"STAN={home}/stan/", f"STANC={home}/bin/stanc"]
        timed(*make, *stan, *parts, cwd=os.environ["BRIDGESTAN"])
        timed(*make, "-o", parts[1], target, cwd=home)
    return target


def run_stan(source, data_file, seed):
    program, seconds, whole, tables = built(source), 0.0, 0.0, []
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "draws.csv"
        given = ["data", f"file={data_file}", "random", f"seed={seed}"]
        given += ["output", f"file={output}", "refresh=0"]
        while len(tables) < CHAINS and whole < ENOUGH_SECONDS:
            used = timed(program, "sample", f"id={len(tables) + 1}", *given)
            text = output.read_text()
            # Stan's own clock leaves out starting up, and CPU time leaves out waiting.
            seconds += min(used, float(re.search(r"([\d.]+) seconds \(Total\)", text)[1]))
            whole += used
            header, *rows = (line for line in text.splitlines() if not line.startswith("#"))
            tables.append(np.loadtxt(rows, delimiter=","))
    names = [re.sub(r"\.(\d+)", r"[\1]", name) for name in header.split(",")]
    return Run(seconds, whole, dict(zip(names, np.moveaxis(np.array(tables), 2, 0), strict=True)))


def run_nutpie(source, data_file, seed, chains):
    script, library = (
        Path(__file__).parent / "peers" / "time-nutpie.py",
        f"{built(source)}_model.so",
    )
    return run_script(os.environ["NUTPIE_PYTHON"], script, library, data_file, seed, chains)
