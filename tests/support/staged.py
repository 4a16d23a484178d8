"""Staging a program, and checking its graph against the trace engine on the same choices."""

import math

import numpy as np
import pytest
from graph_reference import Outcome, evaluate

from lambeth import Interpreter, LambethError
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.graph.statements import Choice, Observation, Plate, statements
from lambeth.interpreter.runtime.error_positions import located
from lambeth.interpreter.runtime.pauses import (
    DISTRIBUTION,
    LOG_WEIGHT,
    MEMORY,
    RESULT,
    RESUME,
    Mode,
)
from lambeth.interpreter.staging import stage
from lambeth.stdlib.distributions import Distribution
from lambeth.stdlib.distributions.categorical import Categorical
from lambeth.stdlib.mem_and_store import predicts_of
from lambeth.stdlib.random import Source
from lambeth.stdlib.run_state import RUN, Run
from lambeth.stdlib.values import Map, Sequential, Vector, realize
from lambeth.stdlib.weights import parts


class Staged:
    """The query `model` in some source, or else the source as a query's body."""

    def __init__(self, source, *, patient=False, name="model", **data):
        self.lisp = Interpreter(seed=1)
        for key, value in data.items():
            self.lisp.define(key, value)
        self.lisp.eval(source if "(defquery" in source else f"(defquery model [] {source})")
        self.query = self.lisp.evaluator.resolve(name).value
        with self.lisp.evaluator.active():
            self.graph = stage(self.query, Vector(), patient=patient)

    def count(self, kind):
        return sum(isinstance(each, kind) for each, _ in statements(self.graph.body))

    @property
    def shape(self):
        """How many plates, choices and observations the graph is written with."""
        return tuple(map(self.count, (Plate, Choice, Observation)))

    @property
    def plates(self):
        return [each for each, _ in statements(self.graph.body) if isinstance(each, Plate)]

    def trace(self, made):
        """The trace engine's run on the values of some choices."""
        run, values, outcome = Run(Source(0)), iter(made), Outcome()
        with self.lisp.evaluator.active(), located():
            token = RUN.set(run)
            try:
                pause = Model(self.query, Vector()).starter(Mode.SAMPLES)(run)
                while True:
                    outcome.log_likelihood += pause[LOG_WEIGHT]
                    if pause[RESUME] is None:
                        break
                    value = as_drawn(pause[DISTRIBUTION], next(values)[1])
                    outcome.log_prior += pause[DISTRIBUTION].score(value)
                    pause = pause[RESUME](run, pause, value)
                if outcome.log_likelihood != -math.inf:
                    outcome.result = plain(pause[RESULT])
                    outcome.predicts = plain(predicts_of(pause[MEMORY]))
            finally:
                RUN.reset(token)
        assert next(values, None) is None
        return outcome

    def check(self, runs=10, graph=None):
        """Both engines give the same density, result and error. Gives the errors."""
        errors = []
        for seed in range(runs):
            ours = Outcome()
            try:
                evaluate(graph or self.graph, source=Source(seed), outcome=ours)
            except LambethError as error:
                with pytest.raises(LambethError) as theirs:
                    self.trace(ours.made)
                assert without_digits(error) == without_digits(theirs.value), (
                    error,
                    theirs.value.position,
                    theirs.value,
                )
                errors.append(error)
                continue
            theirs = self.trace(ours.made)
            assert parts(ours.log_density) == pytest.approx(parts(theirs.log_density))
            with self.lisp.evaluator.active():
                assert_close(plain(ours.result), theirs.result)
                assert_close(plain(ours.predicts), theirs.predicts)
        return errors


def without_digits(error):
    """A float in a message may differ in its last place."""
    return error.line, error.column, "".join(c for c in error.message if not c.isdigit())


def as_drawn(distribution, value):
    if isinstance(distribution, Categorical):
        return distribution.values[value]
    return Vector(tuple(value.tolist())) if np.ndim(value) == 1 else value


def plain(value):
    """Nested tuples that keep each collection's kind."""
    if isinstance(value, Map):
        return "map", *((plain(key), plain(each)) for key, each in value.items())
    if isinstance(value, Distribution):
        return value.name, *map(plain, value.parameters)
    if isinstance(value, Sequential | np.ndarray):
        kind = {Vector: "vector", np.ndarray: "matrix"}.get(type(value), "seq")
        return kind, *map(plain, realize(value))
    return "function" if callable(value) and type(value).__name__ == "function" else value


def assert_close(ours, theirs):
    assert type(ours) is type(theirs), (ours, theirs)
    if isinstance(ours, tuple):
        assert len(ours) == len(theirs), (ours, theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair)
    elif isinstance(ours, float):
        assert ours == pytest.approx(theirs, abs=1e-9, nan_ok=True)
    else:
        assert ours == theirs
