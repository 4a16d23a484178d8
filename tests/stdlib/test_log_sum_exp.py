"""`log-sum-exp` is defined in one file, and works on every engine."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import lambeth

MODEL = """(defquery model []
  (let [x (sample (normal 0 1))]
    (observe (normal (log-sum-exp x (* 2 x) -1 0.5) 0.5) 2.0)
    x))"""


@pytest.mark.parametrize(
    "values", [[], [2], [1000, 1000], [-1000.0, -1001, -999.5], [-np.inf] * 3, [np.inf, 1, np.inf]]
)
def test_any_number_of_values(values):
    lisp = lambeth.Interpreter()
    lisp.define("xs", values)
    assert lisp.eval("(apply log-sum-exp xs)") == pytest.approx(
        special.logsumexp([-np.inf, *values])
    )


def test_a_tie_shares_the_gradient():
    lisp = lambeth.Interpreter()
    lisp.eval(
        "(defquery model [] (factor (log-sum-exp (sample (flat)) (sample (flat)) (sample (flat)))))"
    )
    value, gradient = lisp.log_density("model")(np.zeros(3))
    assert [value, *gradient] == pytest.approx([np.log(3), 1 / 3, 1 / 3, 1 / 3])


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "importance", "engine": "trace", "samples": 8000},
        {"algorithm": "lmh", "engine": "graph", "samples": 40_000},
        {"algorithm": "nuts", "samples": 4000},
        {"algorithm": "bitblast"},
    ],
)
def test_every_engine_finds_the_posterior(options):
    xs = np.linspace(-8, 8, 4001)
    means = special.logsumexp(np.broadcast_arrays(xs, 2 * xs, -1, 0.5), axis=0)
    density = stats.norm.pdf(xs) * stats.norm.pdf(2.0, means, 0.5)
    expected = integrate.trapezoid(xs * density) / integrate.trapezoid(density)
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(MODEL)
    # The sd is under 0.5, and each sampler has over 600 effective draws: four standard errors.
    assert lisp.infer("model", **options).mean() == pytest.approx(expected, abs=0.08)
