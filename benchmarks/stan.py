"""Timing CmdStan, which runs if the variable CMDSTAN names its folder.

Models are built once, with every optimisation, and kept in ~/.cache/lambeth-benchmarks.
"""

import hashlib
import json
import os
import re
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

CACHE = Path.home() / ".cache" / "lambeth-benchmarks"
TIMER = Path(__file__).parent / "peers" / "time-stan.cpp"
FLAGS = "-O3 -march=native -DSTAN_NO_RANGE_CHECKS"


def present():
    return "CMDSTAN" in os.environ


def _run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def _cached(source):
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:8]
    copy = CACHE / f"{source.stem.replace('-', '_')}_{digest}{source.suffix}"
    if not copy.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    return copy


def built(source, main=None):
    """A model's program: CmdStan's sampler, or another `main`."""
    home = Path(os.environ["CMDSTAN"])
    target = _cached(source).with_suffix("")
    program = target.with_suffix(".timer" if main else ".sampler")
    if not program.exists():
        # A main of its own is compiled with the same flags, so that Eigen's alignment agrees.
        main = _cached(main or home / "src" / "cmdstan" / "main.cpp")
        settings = [f"CMDSTAN_MAIN={main}", "STANCFLAGS=--O1", "KEEP_OBJECT=true"]
        flags = {"CXXFLAGS": f"{os.environ.get('CXXFLAGS', '')} {FLAGS}"}
        _run("make", *settings, str(target), cwd=home, env=os.environ | flags)
        target.rename(program)
    return program


def _data_file(folder, data):
    path = Path(folder) / "data.json"
    path.write_text(json.dumps(data, default=np.ndarray.tolist))
    return path


def gradient_seconds(source, data):
    with tempfile.TemporaryDirectory() as folder:
        return float(_run(built(source, TIMER), _data_file(folder, data)))


def _children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def sample(source, data, chains, draws, seed):
    """The seconds of warm-up and sampling and the draws of each number.

    Stan's own clock leaves out starting up, and CPU time leaves out waiting, so the lesser counts.
    """
    program, seconds, tables = built(source), 0.0, []
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "draws.csv"
        given = ["data", f"file={_data_file(folder, data)}", "random", f"seed={seed}"]
        given += ["output", f"file={output}", "refresh=0"]
        for chain in range(1, chains + 1):
            before = _children_seconds()
            _run(program, "sample", f"num_samples={draws}", f"id={chain}", *given)
            text = output.read_text()
            clocked = float(re.search(r"([\d.]+) seconds \(Total\)", text)[1])
            seconds += min(clocked, _children_seconds() - before)
            header, *rows = (line for line in text.splitlines() if not line.startswith("#"))
            tables.append(np.loadtxt(rows, delimiter=","))
    names = [re.sub(r"\.(\d+)", r"[\1]", name) for name in header.split(",")]
    return seconds, dict(zip(names, np.moveaxis(np.array(tables), 2, 0), strict=True))
