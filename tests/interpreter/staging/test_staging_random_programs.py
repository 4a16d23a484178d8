"""On random bounded programs, the graph and the trace engine give the same log density for the
same choices, the same result, and the same errors."""

import pytest
from bounded_programs import Programs
from staged import Staged

from lambeth import Unsupported
from lambeth.interpreter.graph.unroll import unroll
from lambeth.interpreter.staging import loops, plate_search


# A hole is {kind}. {bind:kind} starts a scope in which {name} is a new variable of that kind.
def outcomes(seeds):
    """How many programs staged, and how many of their runs were faults."""
    staged = faults = 0
    for seed in seeds:
        source = Programs(seed).query()
        try:
            program = Staged(source)
        except Unsupported as refusal:
            assert refusal.__cause__ is None, source
            continue
        try:
            faults += len(program.check(3))
            program.check(1, unroll(program.graph))
        except BaseException as error:
            error.add_note(f"seed {seed}: {source}")
            raise
        staged += 1
    return staged, faults


def test_both_engines_agree():
    staged, faults = outcomes([*range(80), 1436])
    assert staged > 70
    assert faults > 5


def test_they_agree_when_even_short_loops_are_plates(monkeypatch):
    for module in (loops, plate_search):
        monkeypatch.setattr(module, "SHORT", 2)
    assert outcomes(range(80, 120))[0] > 35


@pytest.mark.slow
def test_both_engines_agree_on_many():
    assert outcomes(range(120, 3000))[0] > 2500


@pytest.mark.parametrize(
    "distribution",
    ["(normal 0 (- x))", "(flip (loop [p 2 n 0] (if (< n x) (recur (* p 2) (inc n)) p)))"],
)
def test_a_bad_parameter_is_an_error_before_the_observed_value_is_drawn(distribution):
    value = "(sample (flip 0.5))" if "flip" in distribution else "(sample (normal 0 1))"
    program = Staged(f"(let [x (sample (uniform-discrete 1 3))] (observe {distribution} {value}))")
    assert len(program.check(2)) == 2
