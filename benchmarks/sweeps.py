"""The CPU time of one `rjmcmc` sweep of a restaurant mixture, as the points grow.

python benchmarks/sweeps.py [POINTS ...]
"""

import sys
import time
import warnings

import numpy as np

import lambeth
from lambeth.interpreter.inference.structural.rjmcmc import RJMCMC

MODEL = """
(defquery mixture-of-normals [ys]
  (let [cluster (mem (fn [k] (normal (sample (normal 0 5)) (sample (gamma 2 2)))))]
    (loop [ys ys process (CRP 1.0) used #{}]
      (if (empty? ys)
        (count used)
        (let [k (sample (produce process))]
          (observe (cluster k) (first ys))
          (recur (rest ys) (absorb process k) (conj used k)))))))
"""
BURN, SWEEPS = 60, 60


def seconds_per_sweep(points):
    random, seconds, take_steps = np.random.default_rng(1), [], RJMCMC.take_steps
    ys = random.normal(random.choice([-6, 0, 6], points)).tolist()

    def timed(*arguments):
        began = time.process_time()
        draws = take_steps(*arguments)
        seconds.append(0 if arguments[0].adapting else time.process_time() - began)
        return draws

    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(MODEL)
    RJMCMC.take_steps = timed
    options = {"samples": SWEEPS, "burn": BURN, "chains": 1, "workers": 1, "engine": "native"}
    lisp.infer("mixture-of-normals", ys, algorithm="rjmcmc", **options)
    RJMCMC.take_steps = take_steps
    return sum(seconds) / SWEEPS


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for size in [*map(int, sys.argv[1:])] or (1000, 10_000):
        print(f"{size:7,} points {1000 * seconds_per_sweep(size):7.1f} ms", flush=True)
