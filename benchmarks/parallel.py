"""The speed-up of two workers over one, and the overhead of a task.

Run `python benchmarks/parallel.py` on a quiet machine; it takes about two minutes. The last
column is the speed-up that the CPU times allow, which a busy machine does not change: the parent's
own time counts in full, and the workers' is halved.
"""

import os
import statistics
import time
import warnings
from contextlib import closing
from pathlib import Path

import lambeth
from lambeth.interpreter.driver.workers.pool import WorkerPool

ROOT = Path(__file__).parent.parent
SECONDS = 10
WORKLOADS = [
    ("restaurant", "benchmarks/workloads/restaurant.clj", "lmh", 40_000),
    ("restaurant", "benchmarks/workloads/restaurant.clj", "smc", 10_000),
    ("bumpers", "programs/bumpers.clj", "lmh", 80),
    ("bumpers", "programs/bumpers.clj", "tempered-smc", None, 400),
]
TASKS = 200


def timed(lisp, query, **options):
    """The posterior, with its wall time and the CPU times of this process and of its workers."""
    before, began = os.times(), time.perf_counter()
    posterior = lisp.infer(query, seed=1, **options)
    wall, after = time.perf_counter() - began, os.times()
    user, system, their_user, their_system, _ = (b - a for a, b in zip(before, after, strict=True))
    return posterior, wall, user + system, their_user + their_system


def speed_up(name, path, algorithm, trial, samples=None):
    lisp = lambeth.Interpreter()
    lisp.load(ROOT / path)
    options = {"algorithm": algorithm, "burn": 0}
    if trial:
        timed(lisp, name, workers=1, samples=8, **options)
        seconds = timed(lisp, name, workers=1, samples=trial, **options)[2]
        samples = int(trial * SECONDS / seconds) // 4 * 4
    options["samples"] = samples
    one, alone, alone_cpu, _ = timed(lisp, name, workers=1, **options)
    two, shared, parent, workers = timed(lisp, name, workers=2, **options)
    assert one.values == two.values
    print(
        f"{name + ', ' + algorithm:22}{samples:>11,}{alone:9.2f}{shared:9.2f}{alone / shared:9.2f}"
        f"{alone_cpu:9.2f}{parent:9.2f}{workers:9.2f}{alone_cpu / (parent + workers / 2):9.2f}"
    )


def overhead(name, executor):
    """Of a task that does nothing. The first also starts the worker and sends it a query."""
    with lambeth.Interpreter().evaluator.active(), closing(WorkerPool(None, executor)) as crew:
        walls, began = [], time.perf_counter()
        crew.open(1, 1)
        for _ in range(TASKS + 1):
            crew.send(crew.lanes[0], None, lambda holding, insist: None)
            while crew.tasks:
                list(crew.receive())
            walls.append(time.perf_counter() - began)
            began = time.perf_counter()
            if len(walls) == 1:
                cpu = time.process_time()
        cpu = (time.process_time() - cpu) / TASKS
    print(f"{name:18}{walls[0]:12.2f}{statistics.median(walls) * 1e3:16.2f}{cpu * 1e3:16.2f}")


def main():
    warnings.simplefilter("ignore", lambeth.LambethWarning)
    print(f"{'':33}{'wall seconds':^27}{'CPU seconds':^27}")
    headings = ("1 worker", "2", "speed-up", "1 worker", "parent", "workers", "allowed")
    print(f"{'':22}{'samples':>11}" + "".join(f"{each:>9}" for each in headings))
    for workload in WORKLOADS:
        speed_up(*workload)
    print(f"\n{'':18}{'first task s':>12}{'round trip ms':>16}{'parent CPU ms':>16}")
    overhead("local process", None)
    from distributed import LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **settings) as cluster, cluster.get_client() as client:
        overhead("Dask on loopback", client)


if __name__ == "__main__":
    main()
