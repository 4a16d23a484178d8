"""Whether machine code would repay its compiling, judged by counting and never by the clock."""

from __future__ import annotations

from contextlib import suppress
from itertools import islice
from math import inf, prod
from sys import maxsize
from typing import Any
from weakref import WeakKeyDictionary

from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ..compiler.proper_priors import proper_model
from ..compiler.query_compiler import Model
from ..inference.traces.populations import follow_survivor
from ..inference.traces.runaway_runs import runs_away, usual_draws
from ..inference.traces.runner import Runner
from ..posterior.findings import taking_notes
from ..runtime.pauses import DISTRIBUTION, LOG_WEIGHT, RESUME, Mode
from .auto.work_budget import LINE_SECONDS, count_lines

COMPILING_SECONDS = 0.3
FEWEST_RUNS = 100
FEWEST_PARTICLES = 200
"""A smaller sweep spends its time between the calls of machine code."""
PILOT_RUNS = 8
_LEAST_RUN, _PILOT_SECONDS = 2e-6, 0.02
_DRAW_SECONDS = 5e-7
_CROSSING_SECONDS = 2e-6
"""The cost of a call into Python, and of each record that it takes or gives."""
_PAUSE_SECONDS, _PAUSING_GAIN = 1e-5, 4
"""The cost of giving Python a paused run, and how many times over the rest must outweigh it."""
_FEWEST_PAUSED, _MOST_PAUSES = 1000, 1000
_SECONDS: WeakKeyDictionary[Model, float] = WeakKeyDictionary()


def seconds_a_run(model: Model) -> float:
    """The work of one run on the trace engine, or 0 if it is to stay there."""
    if model not in _SECONDS:
        _SECONDS[model] = 0.0
        if model.allows_pilots:
            with suppress(LambethError), taking_notes():
                _SECONDS[model] = _pilot_seconds(proper_model(model))
    return _SECONDS[model]


def _pilot_seconds(model: Model) -> float:
    if runs_away(model):
        return _DRAW_SECONDS * usual_draws(model)
    runner, costs = Runner(model, Source(0), Mode.NEVER), [0.0]
    with runner.running() as run:
        ends = [runner.start(run)]  # The first run compiles, and works out the invariants.
        while (len(costs) <= PILOT_RUNS and sum(costs) < _PILOT_SECONDS) or _is_uneven(costs):
            costs.append(LINE_SECONDS * count_lines(lambda: ends.append(runner.start(run))))
    seconds = sum(costs) / (len(costs) - 1)
    if all(end[LOG_WEIGHT] == -inf for end in ends):
        stages, tries = follow_survivor(model)
        lines = count_lines(lambda: follow_survivor(model))
        seconds = max(seconds, LINE_SECONDS * lines * stages / max(tries, 1))
    return _LEAST_RUN + seconds


def _is_uneven(costs: list[float]) -> bool:
    """Whether one run decides the mean, as a large tree may, while more are cheap to make."""
    return sum(costs) < min(3 * max(costs), _PILOT_SECONDS / 2) and len(costs) <= 8 * PILOT_RUNS


def _runs_per_survivor(model: Model) -> int:
    """About how many runs of the prior it takes to get one that has weight, up to what a short
    pilot can show."""
    seconds, runs, survivors = seconds_a_run(model), 0, 0
    if seconds and not runs_away(model):
        runner = Runner(proper_model(model), Source(0), Mode.NEVER)
        with suppress(LambethError), taking_notes(), runner.running() as run:
            while survivors < 2 and runs * seconds < _PILOT_SECONDS / 4:
                runs, survivors = runs + 1, survivors + (runner.start(run)[LOG_WEIGHT] > -inf)
    return max(runs // max(survivors, 1), 1)


def repays_compiling(model: Model, runs: int, particles: int | None, *, retries: bool) -> bool:
    """A sampler that `retries` makes runs for each draw until one has weight."""
    if runs < FEWEST_RUNS or (particles is not None and particles < FEWEST_PARTICLES):
        return False
    enough = repaying_runs(model)
    return runs >= enough or (retries and runs * _runs_per_survivor(model) >= enough)


def repays_pausing(model: Model, runs: int, *, lists: bool) -> bool:
    """Whether to use machine code under an algorithm that goes back to Python at each choice. One
    that `lists` runs may find fewer than so many."""
    if runs < _FEWEST_PAUSED or not model.allows_pilots:
        return False
    runner, laws = Runner(model, Source(0), Mode.SAMPLES), list[Any]()
    with suppress(LambethError), taking_notes(), runner.running() as run:
        pause = runner.start(run)
        while pause[RESUME] and len(laws) < _MOST_PAUSES:
            laws.append(law := pause[DISTRIBUTION])
            pause = pause[RESUME](run, pause, law.sample(runner.source))
    if lists:  # Knuth's (1975) estimate of the size of a search tree.
        runs = min(runs, prod(len([*islice(law.support() or (), 100)]) for law in laws))
    if runs < FEWEST_RUNS or len(laws) == _MOST_PAUSES or runs < repaying_runs(model):
        return False
    if _PAUSING_GAIN * _PAUSE_SECONDS * (2 if lists else 1 + len(laws)) > seconds_a_run(model):
        return False
    from ..inference.native.runner import NativeRunner

    return stays_in_machine_code(NativeRunner(model, Source(0), Mode.SAMPLES))


def repaying_runs(model: Model) -> int:
    """So many runs take as long on the trace engine as compiling does."""
    seconds = seconds_a_run(model)
    return int(COMPILING_SECONDS / seconds) + 1 if seconds else maxsize


def stays_in_machine_code(sampler: Any) -> bool:
    """Whether a native sampler's runs call Python seldom enough to be the quicker."""
    return crossing_seconds(sampler) < seconds_a_run(sampler.model) / 2


def crossing_seconds(sampler: Any) -> float:
    """The work of the calls into Python that one of a native sampler's runs makes."""
    if runs_away(sampler.model):
        return 0.0  # Whole runs cannot be made, to count them.
    with taking_notes():
        crossings: float = sampler.crossings_a_run(PILOT_RUNS)
    return crossings * _CROSSING_SECONDS
