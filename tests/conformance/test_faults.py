"""Programs on which it is easy to be wrong in silence, each against its known answer.

A right answer has no warning, a mean and sd within 0.1 sd, and any log evidence within 0.01.
That is four times the Monte Carlo error at which `auto` stops.
"""

import json
from pathlib import Path

import pytest

import lambeth

FOLDER = Path(__file__).parent / "faults"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


def test_every_program_has_an_answer():
    assert {path.stem for path in FOLDER.glob("*.clj")} == ANSWERS.keys()


@pytest.mark.filterwarnings("error::lambeth.LambethWarning")
@pytest.mark.parametrize(
    ("name", "algorithm"),
    [(name, each) for name in ANSWERS for each in ANSWERS[name]["algorithms"]],
)
def test_the_answer_is_right(name, algorithm):
    lisp, answer = lambeth.Interpreter(seed=1), ANSWERS[name]
    lisp.load(FOLDER / f"{name}.clj")
    posterior = lisp.infer(name, algorithm=algorithm)
    assert posterior.diagnostics["warnings"] == []
    assert posterior.mean() == pytest.approx(answer["mean"], abs=0.1 * answer["sd"])
    assert posterior.sd() == pytest.approx(answer["sd"], rel=0.1)
    if "log_evidence" in answer:
        assert posterior.log_evidence == pytest.approx(answer["log_evidence"], abs=0.01)
