"""An invalid parameter is an error under the gradient algorithms, and an extreme one is not."""

import pytest
from helpers import inferred

from lambeth import LambethError

INVALID = {
    "(let [s (sample (normal 0 1))]\n(observe (normal 0 s) 2) s)": "normal",
    "(let [s (+ 30 (sample (normal 0 20)))]\n(observe (normal 0 s) 30) s)": "normal",
    "(let [v (sample (normal 1 1))]\n(observe (normal 0 (sqrt v)) 2) v)": "normal",
    "(let [v (sample (normal 1 1))]\n(observe (normal (log v) 1) 2) v)": "normal",
    "(let [p (sample (gamma 2 4))]\n(observe (binomial 50 p) 3) p)": "binomial",
    "(let [b (sample (normal 0 1))] (doseq [x (range 30)]\n(observe (poisson (+ 9 (* b x))) x)) b)": (
        "poisson"
    ),
    "(let [s (sample (normal 0 1))] (when (sample (flip 0.5))\n(observe (gamma 2 s) 2)) s)": "gamma",
    "(let [r (sample (normal 0 1))]\n(observe (mvn [0 0] [[1 r] [r 1]]) [0.1 0.3]) r)": "mvn",
    "(let [a (sample (normal 0 1))]\n(sample (uniform-continuous a 1)))": "uniform-continuous",
}


@pytest.mark.parametrize("algorithm", ["auto", "nuts", "advi", "mode"])
@pytest.mark.parametrize("body", INVALID)
def test_an_invalid_parameter_is_an_error_at_its_position(body, algorithm):
    with pytest.raises(
        LambethError, match=rf"\({INVALID[body]} .* is not a distribution"
    ) as caught:
        inferred(body, algorithm=algorithm)
    assert caught.value.line == 2


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
@pytest.mark.parametrize(
    "body",
    [
        "(let [s (sample (normal 0 1))] (condition (> s 0)) (observe (normal 0 s) 0.5) s)",
        "(let [x (sample (normal 0 1000))] (observe (normal 0 (- (exp x) (exp (- x 1)))) 1) x)",
        """(let [x (sample (normal 0 100)) m (/ (exp x) (+ 1 (exp x)))]
             (observe (beta (* 9 m) (* 9 (- 1 m))) 0.5) x)""",
    ],
)
def test_overflow_rounding_and_runs_that_are_ruled_out_are_no_fault(body):
    assert abs(inferred(body, algorithm="nuts", samples=400).mean()) < 3


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
def test_a_density_whose_slope_overflows_is_still_sampled():
    body = "(let [x (sample (normal 0 1))] (factor (log (* 1e-315 (+ 2 (tanh x))))) x)"
    answer = inferred(body, algorithm="nuts", samples=4000, max_depth=4)
    # The mean of x tanh x under a standard normal is 0.6057.
    assert answer.mean() == pytest.approx(
        0.6057 / 2, abs=4 * answer.sd() / answer.diagnostics["ess"] ** 0.5
    )


def test_auto_gives_its_true_reason_for_passing_over_nuts():
    body = """(let [n (sample (poisson 4)) x (sample (normal 0 1))]
                (observe (normal (+ n x) 1) 5) x)"""
    assert "summing out a discrete choice would be slow" in inferred(body).summary()
