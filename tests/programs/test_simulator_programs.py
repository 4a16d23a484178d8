"""The programs that call Python and Hy, each against what made its data."""

from pathlib import Path

import pandas as pd
import pytest

import lambeth

PROGRAMS = Path(__file__).parents[2] / "programs"
pytestmark = pytest.mark.filterwarnings("ignore::lambeth.LambethWarning")


def infer(file, query, *arguments, **options):
    lisp = lambeth.Interpreter(seed=1)
    lisp.load(PROGRAMS / f"{file}.clj")
    return lisp.infer(query, *arguments, **options)


def test_the_epidemic_recovers_its_reproduction_number():
    table = pd.read_csv(PROGRAMS / "synthetic-cases.csv")
    posterior = infer("epidemic", "epidemic", table, algorithm="smc", samples=3000)
    low, high = posterior.quantile([0.02, 0.98], "r0")
    assert 1.7 < low < 2.2 < high < 3


def test_the_queue_agrees_with_queueing_theory():
    posterior = infer("queue", "service-time", algorithm="importance", samples=2000)
    assert posterior.mean() == pytest.approx(0.6, abs=0.03)


def test_the_characters_are_read():
    posterior = infer("characters", "characters", algorithm="smc", samples=2000)
    assert posterior.probability({"text": "LISP", "left": 2}) > 0.8
