"""Each draw of a native sampler is the run that the trace engine makes from the same choices.

The arenas are tiny and are spoilt when freed, so that collections are frequent and a stale
address cannot go unseen.
"""

import numpy as np
import pytest
from both_engines import described
from open_programs import PRELUDE, program

import lambeth
from lambeth.interpreter.compiler.query_compiler import Model
from lambeth.interpreter.driver.algorithms import implementation
from lambeth.interpreter.inference.core.sampler import Control
from lambeth.interpreter.inference.native.trace import LOG_JOINT
from lambeth.interpreter.inference.traces.runner import Runner
from lambeth.interpreter.inference.traces.trace_snapshots import generate
from lambeth.interpreter.native import arenas
from lambeth.interpreter.posterior.draws import Draws
from lambeth.interpreter.posterior.kept_choices import Keeper, chosen_in
from lambeth.interpreter.runtime.pauses import LOG_WEIGHT, Mode
from lambeth.stdlib.random import Source
from lambeth.stdlib.values import show

SAMPLERS = [
    ("rmh", {}),
    ("importance", {}),
    ("smc", {"number_of_particles": 40}),
    ("pgibbs", {"number_of_particles": 5}),
    ("lmh", {}),
]


@pytest.fixture(autouse=True)
def tiny_arenas(monkeypatch):
    monkeypatch.setattr(arenas, "SMALLEST_ARENA", 256)
    monkeypatch.setattr(arenas, "_SPARE_SPACES", [])
    monkeypatch.setattr(arenas, "_release", lambda space: space.fill(1))


def replayed(python, choices):
    values = iter(choices)
    with python.running() as run:
        made = generate(python, python.start(run), lambda _: next(values))
        assert [*values] == []
        return made, python.draws([made.end])


def check_draws(seed, algorithm, options):
    lisp = lambeth.Interpreter()
    model = Model(lisp.eval(PRELUDE + program(seed, catching=True)), None)
    model.keeps = True
    native = implementation(algorithm, "native")(model, Source(seed), **options)
    with native.running():
        steps = native.stream(Control(0, 5 if native.markov else 1, keeper=Keeper()))
        batches = (each for each in steps if isinstance(each, Draws) and len(each))
        made = [next(batches)]
        while sum(map(len, made)) < 40:
            made.append(next(batches))
    python, joints = Runner(model, Source(0), Mode.SAMPLES), []
    for draws in made:
        assert len(draws.kept.rows) == len(draws)
        for row, history in zip(draws.kept.rows.tolist(), draws.kept.choices, strict=True):
            run, expected = replayed(python, chosen_in(history))
            predicts = draws.predicts and draws.predicts[row]
            found = Draws([draws.values[row]], predicts=[predicts] if predicts else None)
            with python.running():
                assert described(found, 0) == described(expected, 0), show(chosen_in(history))
            joints.append(float(run.log_joint))
            if algorithm == "importance":
                pauses = [*(choice[0] for choice in run.choices), run.end]
                weight = sum(float(pause[LOG_WEIGHT]) for pause in pauses)
                assert draws.log_weights[row] == pytest.approx(weight)
    assert min(joints) > -np.inf
    if algorithm in ("lmh", "rmh", "parallel-tempering"):
        assert native.trace.numbers[LOG_JOINT] == pytest.approx(
            joints[-1], abs=1e-12 * max(map(abs, joints)) + 1e-6
        )
    elif algorithm == "rjmcmc":
        assert np.concatenate([each.extras["lp"] for each in made]) == pytest.approx(joints)
    elif not native.markov:
        assert max(float(draws.best[0]) for draws in made) == pytest.approx(max(joints))


@pytest.mark.parametrize(
    "seed", [*range(5), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(5, 100))]
)
def test_a_generated_program(seed):
    check_draws(seed, *SAMPLERS[seed % len(SAMPLERS)])


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))]
)
def test_a_generated_program_on_a_ladder(seed):
    check_draws(seed, "parallel-tempering", {"number_of_temperatures": 4})


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 30))]
)
def test_a_generated_program_under_derived_moves(seed):
    check_draws(seed, "rjmcmc", {"number_of_temperatures": 1 + 2 * (seed % 2)})


@pytest.mark.parametrize(("algorithm", "options"), [SAMPLERS[0], SAMPLERS[3]])
@pytest.mark.parametrize("is_during", [False, True])
def test_a_chain_that_is_stopped_at_a_collection(algorithm, options, is_during, monkeypatch):
    body = "(reduce #(let [x (sample (normal %1 1))] (observe (normal x 1) %2) x) 0 (range 9))"
    model = Model(lambeth.Interpreter().eval(f"(query [] {body})"), None)
    native = implementation(algorithm, "native")(model, Source(0), **options)
    with native.running():
        native.advance(5)
        machine, method = native.machine, "collect" if is_during else "call"
        original = getattr(machine, method)

        def interrupted(*arguments):
            original(*arguments) if is_during else machine.collect()
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(machine, method, interrupted)
            native.advance(1000)
        assert (len(native.interim(Control())) == 0) == is_during
