"""Recursive programs: python benchmarks/recursion.py [parsing | logic ...]

`logic` runs beside ProbLog if PROBLOG_PYTHON names a Python that has problog and pysdd. Times are
CPU seconds in a warm process, the least of up to three. Lambeth's include reading the program.
"""

import json
import os
import subprocess
import sys
import time
from itertools import cycle, islice

import logic_models
import numpy as np
import peers
from rich.console import Console
from rich.table import Table

import lambeth

PROBLOG_SECONDS = 20
GRAMMAR = """
    (def rules {:S {[:S :S] 0.3 [:A :S] 0.2 ["a"] 0.3 ["b"] 0.2} :A {[:S :A] 0.4 ["a"] 0.6}})
    (defn pick [symbol] (sample (categorical (rules symbol))))"""
PARSERS = {
    "checks each word": """
        (defn expand [at symbol]
          (if (string? symbol)
            (do (condition (= symbol (get words at))) (inc at))
            (reduce expand at (pick symbol))))
        (defquery model [] (condition (= (expand 0 :S) (count words))))""",
    "generates, then compares": """
        (defn expand [symbol] (if (string? symbol) [symbol] (mapcat expand (pick symbol))))
        (defquery model [] (condition (= (expand :S) words)))""",
}


def solved(text):
    """The least time that the default algorithm takes on a program's `model`, and its answer."""
    times = []
    while len(times) < 3 and sum(times) < 1:
        lisp, start = lambeth.Interpreter(), time.process_time()
        lisp.eval(text)
        posterior = lisp.infer("model")
        times.append(time.process_time() - start)
    assert posterior.algorithm == "exact"
    return min(times), posterior


def parsing():
    table = Table("a parser that", "words", "s", "steps", "log evidence")
    for name, parser in PARSERS.items():
        for size in (15, 30, 60):
            words = " ".join(f'"{each}"' for each in islice(cycle("aababba"), size))
            seconds, found = solved(f"{GRAMMAR} (def words [{words}]) {parser}")
            steps, evidence = found.diagnostics["edges"], found.log_evidence
            table.add_row(name, str(size), f"{seconds:.3f}", f"{steps:,}", f"{evidence:.6f}")
    return table


def problog(text):
    """ProbLog's time and probabilities, or None if it is absent or too slow."""
    if "PROBLOG_PYTHON" not in os.environ:
        return None
    command = [os.environ["PROBLOG_PYTHON"], peers.HERE / "peers" / "time-problog.py", "sdd"]
    try:
        return json.loads(
            subprocess.check_output(command, input=text.encode(), timeout=PROBLOG_SECONDS)
        )
    except subprocess.TimeoutExpired:
        return None


def logic():
    table = Table("network", "s", "ProbLog s", "greatest difference")
    models = {f"grid {size} x {size}": logic_models.grid(size) for size in range(4, 9)}
    models["two-way grid 4 x 4"] = logic_models.two_way_grid(4)
    models |= {f"{size} smokers": logic_models.smokers(size) for size in (6, 8, 10, 12)}
    for name, (ours, theirs, queries) in models.items():
        seconds, found = solved(ours)
        beside = ["", ""]
        if peer := problog(theirs):
            gap = np.abs(found.mean() - [peer[1][each] for each in queries]).max()
            beside = [f"{peer[0]:.3f}", f"{gap:.1g}"]
        table.add_row(name, f"{seconds:.3f}", *beside)
    return table


if __name__ == "__main__":
    for part in sys.argv[1:] or ["parsing", "logic"]:
        Console().print({"parsing": parsing, "logic": logic}[part]())
