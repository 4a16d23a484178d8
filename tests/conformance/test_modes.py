"""Programs whose mass is where chains do not start, or cannot step, under the default options."""

import json
from pathlib import Path

import pytest

import lambeth

FOLDER = Path(__file__).parent / "modes"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))]


@pytest.mark.filterwarnings("error::lambeth.LambethWarning")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ANSWERS)
def test_the_whole_posterior_is_found(name, seed):
    lisp, answer = lambeth.Interpreter(seed=seed), ANSWERS[name]
    lisp.load(FOLDER / f"{name}.clj")
    posterior = lisp.infer(name)
    assert posterior.mean() == pytest.approx(answer["mean"], abs=0.15 * answer["sd"])
    assert posterior.sd() == pytest.approx(answer["sd"], rel=0.3)
