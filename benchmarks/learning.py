"""Learned proposals: python benchmarks/learning.py [pyprob|characters] [SECONDS]

`pyprob` trains on three models for 25 s of processor time each, on one core, and then weighs draws
on fresh data sets. pyprob runs too if PYPROB_PYTHON names a Python that has it. `characters` trains
on programs/characters.clj, for 30 s unless told, and then reads fresh pictures.
"""

import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from peers import use_one_core

import lambeth
from lambeth.interpreter.runtime.clock import counting_processor_time

HERE = Path(__file__).parent
DATA_SETS, DRAWS, PEER_DRAWS, PICTURES = 12, 5000, 400, 200


def fresh_data(name):
    random = np.random.default_rng(0)
    for _ in range(DATA_SETS):
        if name == "components":
            means = random.normal(0, 3, random.integers(1, 5))
            yield random.normal(random.choice(means, 10), 0.5).tolist()
        else:
            yield random.normal(random.normal(1, 5**0.5), 2**0.5, 2).tolist()


def show(name, who, runs, shares, seconds):
    rate = np.mean(shares) / np.mean(seconds)
    print(
        f"{name:11}{who:19}{runs:9,} runs   share {np.mean(shares):.3f}, least {min(shares):.3f}"
        f"{rate:10,.0f} effective draws a second",
        flush=True,
    )


def compare_with_pyprob(seconds=25):
    use_one_core()
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(HERE / "learned" / "models.clj")
    for name in ("gaussian", "rejection", "components"):
        data, shares, times = [*fresh_data(name)], [], []
        with counting_processor_time(True):
            proposal = lisp.learn(name, data[0], timeout=seconds, workers=1)
        for ys in data:
            began = time.process_time()
            fit = lisp.infer(name, ys, algorithm="importance", proposal=proposal, samples=DRAWS)
            times.append((time.process_time() - began) / DRAWS)
            shares.append(1 / (fit.weights @ fit.weights) / DRAWS)
        show(name, "Lambeth", proposal.runs, shares, times)
        for network in ("LSTM", "FEEDFORWARD") if "PYPROB_PYTHON" in os.environ else ():
            script = os.environ["PYPROB_PYTHON"], HERE / "peers" / "time-pyprob.py"
            given = name, network, *map(json.dumps, (seconds, PEER_DRAWS, data))
            show(
                name, f"pyprob {network}", **json.loads(subprocess.check_output([*script, *given]))
            )


def read_characters(seconds=30):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(HERE.parent / "programs" / "characters.clj")
    began = time.monotonic()
    proposal = lisp.learn("characters", lisp.eval("picture"), timeout=seconds)
    print(f"{proposal}, in {time.monotonic() - began:.0f} s", flush=True)
    random, font = np.random.default_rng(0), sorted(lisp.eval("font"))
    right, times = 0, []
    for _ in range(PICTURES):
        text = "".join(random.choice(font, 4))
        picture = lisp.eval(f'(photograph "{text}" {random.integers(4)})')
        began = time.monotonic()
        fit = lisp.infer("characters", picture, proposal=proposal)
        times.append(time.monotonic() - began)
        right += fit.probability(text, "text") > 0.5
    median, slow, slowest = np.quantile(times, [0.5, 0.95, 1])
    print(f"{right} of {PICTURES} right: median {median:.3f} s, 95% {slow:.3f}, most {slowest:.3f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", lambeth.LambethWarning)
    parts = {"pyprob": compare_with_pyprob, "characters": read_characters}
    for part in sys.argv[1:2] or parts:
        parts[part](*map(float, sys.argv[2:]))
