"""Queries some of whose prior runs grow without end."""

import numpy as np
import pytest
from scipy import stats

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.inference.traces.runaway_runs import runs_away
from lambeth.interpreter.runtime.python_values import from_python

SEEN = [3, 2, 4, 3, 3, 2, 2, 3, 1, 2, 2, 1, 3, 2, 2, 3, 2, 1, 2, 2, 3, 2, 1, 2]
BRANCHING = """
(query [seen]
  (let [rate (sample (uniform-continuous 0 {}))]
    (reduce (fn [n y]
              (let [n (reduce + 1 (repeatedly n #(sample (poisson rate))))]
                (observe (poisson n) y)
                n))
            2 seen)
    rate))"""


def exact_moments():
    rates, sizes = np.linspace(0.002, 1.5, 300), np.arange(60)
    moves = stats.poisson.pmf(sizes - 1, rates[:, None, None] * sizes[:, None])
    mass = np.tile(sizes == 2, (len(rates), 1)).astype(float)
    for y in SEEN:
        mass = np.einsum("ri,rij->rj", mass, moves) * stats.poisson.pmf(y, sizes)
    mean = np.average(rates, weights=mass.sum(1))
    return mean, np.average((rates - mean) ** 2, weights=mass.sum(1)) ** 0.5


@pytest.mark.parametrize(("most", "expected"), [(3, True), (0.7, False)])
def test_only_runs_that_grow_are_runaways(most, expected):
    lisp = lambeth.Interpreter()
    model = Model(lisp.eval(BRANCHING.format(most)), from_python([SEEN]))
    assert runs_away(model) == expected


@pytest.mark.parametrize("options", [{}, {"algorithm": "smc", "samples": 50_000}])
def test_a_branching_process_is_fitted(options):
    lisp = lambeth.Interpreter(seed=1)
    fit = lisp.infer(lisp.eval(BRANCHING.format(3)), SEEN, workers=1, **options)
    mean, sd = exact_moments()
    assert fit.mean() == pytest.approx(mean, abs=4.5 * sd / fit.diagnostics["ess"] ** 0.5)
    assert not fit.diagnostics["warnings"]
