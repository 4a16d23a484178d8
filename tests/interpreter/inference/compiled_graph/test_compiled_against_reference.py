"""Whatever a compiled sampler holds, the reference evaluator gives the same density and result.

A chain only ever adds up changes in Markov blankets, so any gap in a blanket shows in its total.
"""

import feature_programs
import loop_programs
import pytest
from bounded_programs import Programs
from graph_reference import evaluate
from staged import Staged, assert_close, plain

from lambeth import LambethError, Unsupported
from lambeth.interpreter.inference.core import initial_search
from lambeth.interpreter.inference.core.particles import Sweep
from lambeth.interpreter.inference.mcmc import graph_mh_steps
from lambeth.interpreter.inference.mcmc.gibbs import Gibbs
from lambeth.interpreter.inference.mcmc.graph_mh import GraphLMH, GraphRMH
from lambeth.interpreter.inference.particles.graph_smc import GraphParticles, GraphSMC
from lambeth.interpreter.staging import loops, plate_search
from lambeth.stdlib.random import Source


@pytest.fixture(autouse=True)
def _short_searches(monkeypatch):
    monkeypatch.setattr(initial_search, "SEARCH_RUNS", 2000)


def compare(graph, contents, log_joint, result):
    outcome = evaluate(graph, {choice: contents[choice] for choice in graph.choices})
    assert log_joint == pytest.approx(float(outcome.log_density), rel=1e-7, abs=1e-6)
    assert_close(plain(result), plain(outcome.result))
    return outcome


def check_chains(graph):
    for kind in (GraphLMH, GraphRMH, Gibbs):
        job = kind(graph, Source(1))
        for steps in (1, 20, 300)[: 2 if kind is Gibbs else 3]:
            result = job.advance(1, steps).values[0]
            contents = job.compiled.workspace.contents(job.chain.state)
            outcome = compare(graph, contents, job.chain.numbers[graph_mh_steps.JOINT], result)
            if kind is not Gibbs:
                assert job.chain.counts[graph_mh_steps.MADE] == len(outcome.made)


def check_particles(graph):
    job = GraphSMC(graph, Source(1))
    sweep = job.compiled
    sweep.stops = [stop._replace(drops=[]) for stop in sweep.stops]
    run = GraphParticles(job, 21)
    if Sweep(run, job.uniform, job.search, threshold=0.9).complete():
        rows, logs, joints, _, _ = run.columns()
        run.population.update([*run.population.rows])
        place = int(logs.argmax())
        contents = sweep.entries.contents(run.population.particle(place))
        compare(graph, contents, joints[place], sweep.recorder.draws(rows).values[place])


def check(program):
    """How many of the two checks ran to the end, past any fault in the program."""
    finished = 0
    for each in (check_chains, check_particles):
        with program.lisp.evaluator.active():
            try:
                each(program.graph)
                finished += 1
            except LambethError as error:
                assert error.position
    return finished


def every(names, step):
    """All of some cases, of which most are left to the slow tests."""
    return [
        pytest.param(name, marks=[pytest.mark.slow] if at % step else [])
        for at, name in enumerate(names)
    ]


@pytest.mark.parametrize("name", every(feature_programs.FEATURES, 6))
def test_features(name):
    # A truncated law other than the normal is drawn natively only if its mass is known.
    assert check(feature_programs.staged(feature_programs.FEATURES[name])) == (
        0 if name == "truncated" else 2
    )


@pytest.mark.parametrize("name", every(loop_programs.LOOPS, 6))
def test_loops(name):
    body = f"(let [{loop_programs.MU}] {loop_programs.LOOPS[name][0]})"
    assert check(Staged(body, **loop_programs.DATA))


@pytest.mark.parametrize("first", every(range(0, 400, 5), 80))
def test_random_programs(first, monkeypatch):
    for module in (loops, plate_search):
        monkeypatch.setattr(module, "SHORT", 2)
    finished = 0
    for seed in range(first, first + 5):
        source = Programs(seed).query()
        try:
            finished += check(Staged(source))
        except Unsupported:
            continue
        except BaseException as error:
            error.add_note(f"seed {seed}: {source}")
            raise
    assert finished
