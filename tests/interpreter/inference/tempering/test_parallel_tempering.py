"""Parallel tempering on each engine, against closed forms."""

from math import exp, log, pi

import numpy as np
import pytest
from helpers import inferred

import lambeth
from lambeth.interpreter.inference.tempering import long_range_proposals
from lambeth.stdlib.random import Source

pytestmark = pytest.mark.filterwarnings("error::lambeth.LambethWarning")
ENGINES = ["graph", "trace", "native"]


def normal(x, mean, variance):
    return exp(-((x - mean) ** 2) / (2 * variance)) / (2 * pi * variance) ** 0.5


SWITCHES = {
    "locked regime": (
        """(let [on (sample (flip 0.1)) x (sample (normal (if on 300 20) 8))]
             (observe (normal x 60) 200.0) (if on 1 0))""",
        [0.9 * normal(200, 20, 3664), 0.1 * normal(200, 300, 3664)],
    ),
    "vague effect": (
        """(let [on (sample (flip 0.5)) x (if on (sample (normal 0 1e4)) 0.0)]
             (observe (normal x 1) 4.3) (if on 1 0))""",
        [0.5 * normal(4.3, 0, 1), 0.5 * normal(4.3, 0, 1e8 + 1)],
    ),
    "rare branch": (
        """(let [on (sample (flip 1e-7))] (observe (flip (if on 0.9 1e-7)) true) (if on 1 0))""",
        [1e-7, 0.9e-7],
    ),
    "two widths under a condition": (
        """(let [x (sample (uniform-continuous -10 10))]
             (condition (> (abs x) 3))
             (observe (if (pos? x) (normal x 0.01) (normal (- x) 0.3)) 6.0) (if (pos? x) 1 0))""",
        [0.05, 0.05],
    ),
}


def tempered(body, engine, **options):
    options = {"samples": 1600 if engine == "trace" else 4000, "workers": 1} | options
    return inferred(body, algorithm="parallel-tempering", engine=engine, **options)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", SWITCHES)
def test_modes_get_their_weights_and_add_up_to_the_evidence(name, engine):
    body, masses = SWITCHES[name]
    posterior = tempered(body, engine)
    error = posterior.sd() / posterior.diagnostics["ess"] ** 0.5
    assert posterior.mean() == pytest.approx(masses[1] / sum(masses), abs=4.5 * error)
    assert posterior.log_evidence == pytest.approx(log(sum(masses)), abs=0.6)


def test_leaps_to_landmarks_have_the_density_that_is_claimed():
    data = long_range_proposals.data_landmarks(np.array([3.0, 500.0]))
    table = long_range_proposals.landmark_table(data, (0, 1e3), np.array([[7.0, 7.5, 9.0, 12.0]]))[
        0
    ].tolist()
    source = Source(1)
    draws = np.array(
        [long_range_proposals.draw_near_landmark(source, table) for _ in range(20_000)]
    )
    inside = [x for x in draws if 5 < x < 25]
    inverses = [exp(-long_range_proposals.landmark_log_density(table, x)) for x in inside]
    error = np.sqrt(np.sum(np.square(inverses))) / len(draws)
    assert sum(inverses) / len(draws) == pytest.approx(20, abs=4.5 * error)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_negative_sd_stays_an_error(engine):
    with pytest.raises(lambeth.LambethError, match="positive sd"):
        tempered("(let [s (sample (normal 1 1))] (observe (normal 0 s) 0.2) s)", engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_overflow_is_reported_where_it_borders_on_the_mass(engine):
    body = "(let [x (sample (normal 700 10))] (observe (normal (exp x) 1e308) 0) x)"
    with pytest.warns(lambeth.LambethWarning, match="overflowed"):
        tempered(body, engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_saved_ladder_goes_on(engine, tmp_path):
    body = "(let [x (sample (normal 0 1))] (observe (normal x 1) 2.0) x)"
    tempered(body, engine, samples=800).save(tmp_path / "fit.posterior")
    longer = lambeth.load(tmp_path / "fit.posterior").extend(800)
    assert len(longer.values) == 1600
    assert longer.mean() == pytest.approx(1, abs=4.5 * 0.71 / longer.diagnostics["ess"] ** 0.5)
