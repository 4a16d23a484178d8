import math
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import lambeth

PROGRAMS = Path(__file__).parents[2] / "programs"


def loaded(name):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(PROGRAMS / name)
    return lisp


def test_the_towers_that_stand_are_those_that_statics_allows():
    shifts = np.random.default_rng(1).uniform(0, 0.5, (400_000, 3))
    # Over each joint, the centre of mass of all above must lie on the block below.
    leans = shifts @ [[1, 0, 0], [2 / 3, 1, 0], [1 / 3, 1 / 2, 1]]
    sound = (leans < 0.5).all(axis=1)
    runs = 600
    posterior = loaded("tower.clj").infer("leaning-tower", algorithm="importance", samples=runs)
    share = sound.mean()
    error = math.sqrt(share * (1 - share) / runs)
    assert math.exp(posterior.log_evidence) == pytest.approx(share, abs=4 * error)
    for level, exact in enumerate(shifts[sound].T):
        error = exact.std() / math.sqrt(runs * share)
        assert posterior.mean(("shifts", level)) == pytest.approx(exact.mean(), abs=4 * error)


@pytest.mark.parametrize("name", ["bumpers", "few-bumpers"])
def test_a_draw_holds_the_layout_that_it_was_scored_on(name):
    lisp = loaded(f"{name}.clj")
    for draw in lisp.infer(name, algorithm="lmh", samples=20, burn=0, chains=1).values:
        assert len(draw["layout"]) == draw.get("size", 8)
        lisp.define("layout", draw["layout"])
        assert lisp.eval("(balls-in-box (simulate-world (create-world layout)))") == draw["in-box"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bumpers", "few-bumpers"])
def test_most_chains_fill_the_box(name):
    """Until a first ball lands, a chain only wanders over the prior. That takes thousands of steps
    on average and has no bound, so nothing can be promised of any one chain."""

    def fills(seed):
        chain = loaded(f"{name}.clj").stream(name, algorithm="lmh", seed=seed)
        return any(draw.result["in-box"] >= 18 for draw in islice(chain, 10_000))

    assert sum(map(fills, range(9))) >= 5


@pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")
def test_the_thrown_ball_gives_away_its_mass_and_speed(monkeypatch):
    # The clock stands still, so no time limit would end the probe of these heavy weights.
    monkeypatch.setattr("lambeth.interpreter.driver.auto.improper_posterior.PROBE_STEPS", 1)
    lisp = loaded("thrown-ball.clj")
    posterior = lisp.infer("thrown-ball", algorithm="importance", samples=600, workers=1)
    assert posterior.mean() == pytest.approx({"mass": 1.5, "speed": 6}, rel=0.25)
