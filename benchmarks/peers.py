"""Timing Anglican and WebPPL on a workload, each warm and in one process.

Anglican runs if ANGLICAN_CLASSPATH holds a Java class path with Clojure, Anglican 1.1 and their
dependencies. WebPPL runs if Node can find it: `npm install webppl`, here or on NODE_PATH. Each
function returns None when its peer is absent. A peer has the cores that this process has; see
`use_one_core`.
"""

import json
import os
import shutil
import subprocess
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
WORKLOADS = HERE / "workloads"
REPEATS = 4


class Timing(NamedTuple):
    """The best time of several runs, and the last run's results as numbers."""

    seconds: float
    values: list
    effective: float = 0.0
    """How many equal weights the results are worth."""


def use_one_core():
    """Keep this process and its children on one core, where the system allows it."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def best_of(action, repeats=REPEATS):
    """The least time that a function takes, and its last value."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = action()
        times.append(time.perf_counter() - start)
    return min(times), value


def _timings(command):
    output = subprocess.run(command, capture_output=True, text=True, check=False)
    if output.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{output.stderr[-2000:]}")
    lines = [line for line in output.stdout.splitlines() if line.startswith("[")]
    return [Timing(*json.loads(line)) for line in lines]


def anglican(path, runs, repeats=REPEATS):
    """A Timing for each (algorithm, draws, options), such as ("rmh", 1000, ":alpha 0.3").

    The file defines a namespace and a query that are both named as it is.
    """
    if "ANGLICAN_CLASSPATH" not in os.environ:
        return None
    listed = " ".join(f"[:{algorithm} {draws} [{options}]]" for algorithm, draws, options in runs)
    java = ["java", "-Xss64m", "-cp", os.environ["ANGLICAN_CLASSPATH"], "clojure.main"]
    script = [str(HERE / "peers" / "time-anglican.clj"), str(path), Path(path).stem]
    return _timings([*java, *script, f"[{listed}]", str(repeats)])


@cache
def _has_webppl():
    probe = ["node", "-e", "require.resolve('webppl')"]
    return shutil.which("node") and not subprocess.run(probe, capture_output=True).returncode


def webppl(path, runs, repeats=REPEATS):
    """A Timing for each dict of Infer's options. The file defines `model`."""
    if not _has_webppl():
        return None
    script = str(HERE / "peers" / "time-webppl.js")
    return _timings(["node", script, str(path), json.dumps(runs), str(repeats)])
