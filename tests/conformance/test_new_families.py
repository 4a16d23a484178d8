"""A family that is written in one file works under every algorithm that could use it."""

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import inferred, printed
from scipy import stats


def test_a_new_vector_family_gives_the_conjugate_posterior():
    script = Path(__file__).parents[1] / "support" / "new_family.py"
    found = json.loads(subprocess.check_output([sys.executable, script]))
    exact = stats.gamma([6, 8, 6], scale=1 / np.array([2, 2, 3]))
    assert len(found) == 7
    for name, (mean, ess) in found.items():
        assert ess > 100, name
        assert (abs(mean - exact.mean()) < 4 * exact.std() / math.sqrt(ess)).all(), name


# The square of a (weibull 2 1) draw is exponential, so its posterior is a (gamma 4 2).
WEIBULL = "(let [x (sample (weibull 2 1))] (observe (poisson (* x x)) 3) (* x x))"


@pytest.mark.parametrize("algorithm", ["lmh", "smc", "gibbs", "nuts", "bbvb"])
def test_weibull_gives_the_conjugate_posterior(algorithm):
    fit = inferred(WEIBULL, algorithm=algorithm, samples=4000)
    assert fit.mean() == pytest.approx(2, abs=4 / math.sqrt(fit.diagnostics["ess"]))


def test_bbvb_learns_a_guide_for_a_family_that_declares_none():
    # Draws from the prior would be worth 0.39 of their number.
    assert inferred(WEIBULL, algorithm="bbvb", samples=2000).diagnostics["ess"] > 1500


def test_bbvb_learns_a_guide_for_a_truncated_prior():
    body = "(let [x (sample (truncated (exponential 1) 2 nil))] (observe (poisson (- x 2)) 5) x)"
    fit = inferred(body, algorithm="bbvb", samples=2000)
    assert fit.diagnostics["ess"] > 1500
    assert fit.mean() == pytest.approx(2 + 6 / 2, abs=4 * math.sqrt(6 / 4 / 1500))


@pytest.mark.parametrize(
    "dist", ["(wishart 4 [[2 1] [1 2]])", "(lkj 3 2)", "(multivariate-t 9 [1 2] [[2 1] [1 2]])"]
)
def test_bbvb_has_a_guide_for_every_continuous_array_family(dist):
    learned = printed(f"""(defquery q [] (sample :x {dist}))
                          (keys (anglican.bbvb/get-variational (nth (doquery :bbvb q []) 300)))""")
    assert learned == "(:x)"


@pytest.mark.parametrize("algorithm", ["smc", "nuts"])
def test_a_multivariate_t_stages(algorithm):
    body = "(second (sample (multivariate-t 12 [1 2] [[2 1] [1 2]])))"
    fit = inferred(body, algorithm=algorithm, engine="graph", samples=4000)
    error = math.sqrt(2.4 / fit.diagnostics["ess"])
    assert fit.mean() == pytest.approx(2, abs=4 * error)
    assert fit.sd() == pytest.approx(math.sqrt(2.4), abs=4 * error)


@pytest.mark.filterwarnings("ignore:Some results are the log")
@pytest.mark.parametrize("engine", ["trace", "graph"])
@pytest.mark.parametrize(("shape", "warns"), [(0.001, True), (0.5, False)])
def test_the_log_of_a_clamped_draw_of_random_shape_is_reported(engine, shape, warns):
    body = f"(log (sample (gamma (* {shape} (sample (uniform-continuous 1 2))) 0.001)))"
    fit = inferred(body, algorithm="importance", engine=engine, samples=1000)
    assert ("rounded" in fit.diagnostics["findings"]) == warns
