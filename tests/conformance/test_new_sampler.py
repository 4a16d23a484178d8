"""A sampler that is one class, with one line in the table, has all that the driver offers."""

from concurrent.futures import ThreadPoolExecutor
from math import log

import pytest

import lambeth
from lambeth.interpreter.driver.algorithms import ALGORITHMS
from lambeth.interpreter.inference.core.sampler import MoveCounts
from lambeth.interpreter.inference.particles import importance
from lambeth.interpreter.inference.traces.runner import TraceSampler
from lambeth.interpreter.runtime.pauses import LOG_WEIGHT, Mode
from lambeth.stdlib.weights import Weights


class IndependenceChain(TraceSampler):
    markov = True

    def __init__(self, model, source, *, tries=1):
        super().__init__(model, source, Mode.NEVER)
        self.tries, self.end, self.steps, self.moves = tries, None, 0, 0

    def advance(self, count, thin=1):
        ends = []
        for _ in range(count):
            for _ in range(thin * self.tries):
                new, self.steps = self.start(self.run), self.steps + 1
                gain = new[LOG_WEIGHT] - self.end[LOG_WEIGHT] if self.end else 0
                if gain > log(self.source.uniform()):
                    self.end, self.moves = new, self.moves + 1
            ends.append(self.end)
        draws = self.weighted(ends, Weights.of([0.0] * count), 0)
        draws.log_weights = None
        return draws

    def statistics(self):
        return MoveCounts(self.steps, self.moves)


def test_a_new_sampler_gets_options_workers_streams_predictions_and_files(monkeypatch, tmp_path):
    monkeypatch.setattr(importance, "IndependenceChain", IndependenceChain, raising=False)
    monkeypatch.setitem(ALGORITHMS, "imh", {"trace": "particles.importance:IndependenceChain"})
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval("(defquery q [] (let [x (sample (normal 0 1))] (observe (normal x 1) 2) x))")
    options = {"algorithm": "imh", "samples": 4000, "tries": 2, "seed": 1}
    fit = lisp.infer("q", **options)
    error = 4.5 * fit.diagnostics["error"] * 0.5**0.5
    assert fit.mean() == pytest.approx(1, abs=error)
    assert 0.1 < fit.diagnostics["move_rate"] < 0.9
    with ThreadPoolExecutor(2) as threads:
        assert lisp.infer("q", executor=threads, **options).values == fit.values
    assert lisp.eval("(count (take 5 (doquery :imh q [])))") == 5
    fit.save(tmp_path / "fit.npz")
    loaded = lambeth.load(tmp_path / "fit.npz")
    assert loaded.predict().mean() == pytest.approx(1, abs=error)
    assert len(loaded.extend(400).values) == 4400
