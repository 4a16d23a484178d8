"""Peaks that are far narrower than the prior, beside mass that would hide them."""

import pytest
from helpers import inferred
from scipy.stats import norm

ON_A_BRANCH = norm.pdf(0.13, 0, 170.0000026), norm.pdf(0.13, 0, 0.03)
BETWEEN_BOUNDS = 0.9, 0.1 * 200 * norm.pdf(3.7, 0, 100)


@pytest.mark.parametrize(
    ("body", "mean"),
    [
        (
            """(let [on (sample (flip 0.5)) x (if on (sample (normal 0 170)) 0.0)]
                 (observe (normal x 0.03) 0.13) (if on 1 0))""",
            ON_A_BRANCH[0] / sum(ON_A_BRANCH),
        ),
        (
            """(let [x (sample (normal 0 1000)) on (sample (flip 0.5))]
                 (observe (if on (normal x 0.001) (normal 0 1000)) 3) (if on 1 0))""",
            0.5,
        ),
        (
            """(let [x (sample (normal 0 100))]
                 (observe (mixture [0.5 0.5] [(normal x 0.001) (normal 0 100)]) 3.7) x)""",
            1.85,
        ),
        (
            """(let [x (sample (uniform-continuous -100 100))]
                 (observe (mixture [0.9 0.1] [(normal x 0.01) (normal 0 100)]) 3.7) x)""",
            3.7 * BETWEEN_BOUNDS[0] / sum(BETWEEN_BOUNDS),
        ),
        (
            """(let [x (sample (uniform-continuous -1e6 1e6))]
                 (dotimes [_ 3] (observe (cauchy x 0.001) 3.7)) x)""",
            3.7,
        ),
        ("(sample (mixture [0.5 0.5] [(normal 4 0.0001) (normal 0 100)]))", 2),
    ],
)
def test_a_narrow_peak_has_its_mass(body, mean):
    posterior = inferred(body, algorithm="bitblast")
    assert posterior.mean() == pytest.approx(mean, abs=1e-6)
    assert posterior.diagnostics["warnings"] == []
