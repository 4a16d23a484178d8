"""A vector family with a support of its own, as a contributor would add it in one file.

Run as a script, so that the new name stays out of other tests. It prints posterior means as JSON.
"""

import json
from typing import ClassVar

import lambeth
from lambeth.stdlib.distributions.array_family import POSITIVE, POSITIVES, ArrayFamily
from lambeth.stdlib.distributions.domains import Domain
from lambeth.stdlib.distributions.positive import Gamma
from lambeth.stdlib.numeric import exp


class PositiveVectors(Domain):
    def point(self, xp, value):
        return xp.all(value > 0.0), value

    def constrain(self, xp, size, free):
        return xp.map(exp, free), xp.sum(free)


class Gammas(ArrayFamily):
    """Independent gamma draws of one rate."""

    name = "gammas"
    constraints: ClassVar = {"shapes": POSITIVES, "rate": POSITIVE}
    domain = PositiveVectors()
    requires = "positive shapes and a positive rate"

    @staticmethod
    def density(xp, size, x, shapes, rate):
        return xp.sum(xp.map(Gamma.density, x, shapes, rate))

    @staticmethod
    def draw(xp, size, shapes, rate):
        return xp.draw(Gamma, shapes, rate)


MODEL = """
(defquery model []
  (let [rates (sample (gammas [2 5] 1))
        scale (sample (gamma 3 2))]
    (observe (poisson (first rates)) 4)
    (observe (poisson (second rates)) 3)
    (observe (gammas [1 2] scale) [0.5 0.5])
    (conj rates scale)))
"""
RUNS = [
    ("lmh", "trace"),
    ("lmh", "graph"),
    ("smc", "trace"),
    ("smc", "graph"),
    ("gibbs", "graph"),
    ("nuts", "graph"),
    ("bbvb", "trace"),
]

if __name__ == "__main__":
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(MODEL)
    found = {}
    for algorithm, engine in RUNS:
        samples = 8000 if algorithm in ("lmh", "smc") else 2000
        fit = lisp.infer("model", algorithm=algorithm, engine=engine, samples=samples)
        found[f"{algorithm} {engine}"] = [*map(float, fit.mean())], fit.diagnostics["ess"]
    print(json.dumps(found))
