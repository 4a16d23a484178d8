"""The defaults on large models: python benchmarks/large_models.py [logistic|process|areas SIZE]

The data are simulated. Each model runs in a process of its own, with the usual workers.
"""

import resource
import subprocess
import sys
import time
import warnings

import numpy as np

import lambeth

GROUPS = 500
MODELS = """
(defquery logistic [groups xs zs ys]
  (let [mu (sample (normal 0 5))
        tau (sample (half-normal 2))
        levels (vec (repeatedly 500 #(sample (normal mu tau))))
        b (sample (normal 0 5))
        c (sample (normal 0 5))]
    (doseq [[group x z y] (map vector groups xs zs ys)]
      (observe (bernoulli-logit (+ (levels group) (* b x) (* c z))) y))
    {:mu mu :tau tau :b b :c c}))

(defquery process [xs ys]
  (let [length (sample (log-normal 0 1))
        height (sample (half-normal 2))
        noise (sample (half-normal 1))
        kernel (fn [a b] (+ (* height height (exp (/ (* (- a b) (- a b)) (* -2 length length))))
                            (if (== a b) (* noise noise) 0)))]
    (observe (mvn (repeat (count xs) 0) (cov kernel xs xs)) ys)
    {:length length :height height :noise noise}))

(defquery areas [firsts seconds counts]
  (let [base (sample (normal 0 5))
        tau (sample (half-normal 1))
        effects (vec (repeatedly (count counts) #(sample (flat))))]
    (doseq [[i j] (map vector firsts seconds)]
      (observe (normal (effects i) 1) (effects j)))
    (observe (normal 0 (* 0.001 (count counts))) (sum effects))
    (doseq [[effect k] (map vector effects counts)]
      (observe (poisson (exp (+ base (* tau effect)))) k))
    {:base base :tau tau}))
"""


def logistic(random, rows):
    groups, (xs, zs) = random.integers(GROUPS, size=rows), random.normal(size=(2, rows))
    logits = random.normal(-0.5, 0.8, GROUPS)[groups] + 0.5 * xs - zs
    return groups, xs, zs, (random.logistic(logits) > 0).astype(int)


def process(random, points):
    xs = np.sort(random.uniform(0, 30, points))
    return xs, random.normal(np.sin(xs) + np.cos(0.4 * xs), 0.3)


def areas(random, count):
    side = int(count**0.5)
    cells, (rows, columns) = np.arange(side**2).reshape(side, side), np.indices((side, side))
    firsts = np.append(cells[:-1], cells[:, :-1])
    seconds = np.append(cells[1:], cells[:, 1:])
    rates = np.exp(2 + np.sin(rows / 7) * np.cos(columns / 5))
    return firsts, seconds, random.poisson(rates).ravel()


def run(name, size, timeout=None):
    data = globals()[name](np.random.default_rng(1), int(size))
    lisp, began = lambeth.Interpreter(seed=1), time.perf_counter()
    lisp.eval(MODELS)
    with warnings.catch_warnings(action="ignore"):
        posterior = lisp.infer(name, *data, timeout=timeout and float(timeout))
    seconds, facts = time.perf_counter() - began, posterior.diagnostics
    usages = [*map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))]
    cpu = sum(each.ru_utime + each.ru_stime for each in usages)
    peaks = " and ".join(f"{each.ru_maxrss / 1024:,.0f}" for each in usages)
    print(f"{name} of {int(size):,}: {seconds:.1f} s, and {cpu:.1f} s of CPU")
    print(f"Peak MB here and in a worker: {peaks}")
    print(posterior, *facts["warnings"], sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        run(*sys.argv[1:])
    else:
        for job in ("logistic 100000", "logistic 1000000", "areas 5000", "process 1000"):
            subprocess.run([sys.executable, __file__, *job.split()], check=True)
