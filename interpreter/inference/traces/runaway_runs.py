"""Runs of the prior that grow without end, as a population does under too high a birth rate.

A filter drops such a run while it is still small. Whatever makes whole runs of the prior, to
measure a query or to search it, must know of them and cut them short.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from statistics import median
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ....stdlib.errors import LambethError, Overflow
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.registry import Effect
from ...compiler.query_compiler import Model
from ...posterior.findings import taking_notes
from ...runtime.pauses import LOG_WEIGHT, RESUME, Mode
from .runner import Runner

_MOST_RUNS, _MOST_DRAWS, _LONG_PROBES = 64, 30_000, 10
_GROWTH, _HOPELESS = 8, 200.0
"""A runaway is so many times as long as another run, and its log weight so far below the best."""
_LEAST_USUAL = 500
_ALIKE_RUNS = 5
"""If more runs than this are all of much the same length, no more are made."""
_USUAL_DRAWS: WeakKeyDictionary[Model, float] = WeakKeyDictionary()


class RationedSource(Source):
    """A source that raises `Overflow` once it has given about so many draws."""

    def __init__(self, seed: int | np.random.SeedSequence, ration: float) -> None:
        self.ration, self.used = ration, 0
        super().__init__(seed)

    def _blocks_of(self, name: str) -> Iterator[Iterator[float]]:
        for block in super()._blocks_of(name):
            self.used += self._blocks[name][1] // 2
            if self.used > self.ration:
                raise Overflow("this run of the prior grows without end")
            yield block


def probe_source(model: Model, seed: int | np.random.SeedSequence = 0) -> Source:
    """The source for one run of the prior, which raises `Overflow` if the run gets away."""
    return RationedSource(seed, 10 * usual_draws(model)) if runs_away(model) else Source(seed)


def runs_away(model: Model) -> bool:
    return usual_draws(model) < INF


def usual_draws(model: Model) -> float:
    """The draws of a usual run if some runs get away, and otherwise infinity."""
    if model not in _USUAL_DRAWS:
        _USUAL_DRAWS[model] = INF
        if model.effect & Effect.OBSERVE and model.allows_pilots:
            with suppress(LambethError), taking_notes():
                _USUAL_DRAWS[model] = _measure_runs(model)
    return _USUAL_DRAWS[model]


class _Probe(NamedTuple):
    draws: int
    log_weight: float
    """What it had when it was cut short, or ended."""
    has_ended: bool


def _measure_runs(model: Model) -> float:
    """Look for a run that is far longer than others, and had lost its weight on the way."""
    probes: list[_Probe] = []
    for seed in range(_MOST_RUNS):
        probes.append(_probe(model, seed))
        ended = [each for each in probes if each.has_ended]
        best = max((each.log_weight for each in ended if each.log_weight > -INF), default=0.0)
        lost = [each for each in probes if -INF < each.log_weight < best - _HOPELESS]
        short = [each.draws for each in ended if each.draws * _GROWTH < _MOST_DRAWS]
        if short and not all(each.has_ended for each in lost):
            return max(median(short), _LEAST_USUAL)
        draws = [each.draws for each in probes]
        if seed >= _ALIKE_RUNS and max(draws) < 2.5 * max(min(draws), 100):
            break
        is_growing = any(each.draws * 4 > _MOST_DRAWS for each in lost)
        if sum(draws) > _MOST_DRAWS * (_LONG_PROBES if is_growing else 1):
            break
    return INF


def _probe(model: Model, seed: int) -> _Probe:
    source, log_weight = RationedSource(seed, _MOST_DRAWS), 0.0
    with suppress(Overflow), (runner := Runner(model, source, Mode.WEIGHTS)).running() as run:
        pause = runner.start(run)
        while pause[RESUME]:
            log_weight += float(pause[LOG_WEIGHT])
            pause = pause[RESUME](run, pause, None)
        return _Probe(source.used, log_weight + float(pause[LOG_WEIGHT]), has_ended=True)
    return _Probe(source.used, log_weight, has_ended=source.used <= _MOST_DRAWS)
