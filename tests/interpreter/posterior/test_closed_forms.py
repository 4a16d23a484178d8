"""An answer that is only marginals still gives whole runs."""

from itertools import islice

import numpy as np
import pytest
from helpers import inferred

import lambeth

LEVEL = "(let [x (sample (normal 0 1))] (observe (normal x 1) 2) (predict :twice (* 2 x)) [x])"
COINS = """(let [xs (vec (repeatedly 30 #(sample (bernoulli 0.7))))]
             (observe (normal (first xs) 1) 0.5)
             (predict :twice (* 2 (first xs)))
             xs)"""


@pytest.mark.parametrize(
    ("algorithm", "body"),
    [("ep", LEVEL), ("vmp", LEVEL), ("bitblast", LEVEL), ("exact", COINS), ("auto", COINS)],
)
def test_a_stream_has_the_predicts_of_each_run(algorithm, body):
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"(defquery model [] {body})")
    draws = [*islice(lisp.stream("model", algorithm=algorithm), 400)]
    firsts = np.array([draw.result[0] for draw in draws])
    assert [dict(draw.predicts)["twice"] for draw in draws] == pytest.approx(2 * firsts)
    assert firsts.mean() == pytest.approx(1 if body is LEVEL else 0.7, abs=4 * firsts.std() / 20)


@pytest.mark.parametrize(
    ("algorithm", "body", "best"), [("bitblast", LEVEL, [1]), ("exact", COINS, [1] * 30)]
)
@pytest.mark.filterwarnings("ignore:.*flat pieces")
def test_the_best_run_is_saved(algorithm, body, best, tmp_path):
    inferred(body, algorithm=algorithm).save(tmp_path / "saved")
    loaded = lambeth.load(tmp_path / "saved")
    assert loaded.best == pytest.approx(best, abs=0.05)
    assert np.array(loaded.columns()["twice"]) == pytest.approx(2 * np.array(loaded.values)[:, 0])
