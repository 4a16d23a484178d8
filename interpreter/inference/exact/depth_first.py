"""Listing every run of a small query, with as little work as possible for each run.

Nested models do this many thousands of times. A `mem` call that makes no choice and weighs nothing
has the same value on every path, so its entry is passed on to later paths and to the outer run.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from math import exp, log
from typing import Any

from ....stdlib.distributions.result_table import ResultTable
from ....stdlib.errors import BlowUp, Unsupported
from ....stdlib.numeric import INF
from ....stdlib.registry import Effect
from ....stdlib.run_state import RUN, Run
from ....stdlib.values import Table, Value, as_key
from ....stdlib.weights import log_sum
from ...compiler.query_compiler import Model
from ...runtime.error_positions import locate
from ...runtime.pauses import MEMORY, OBSERVED, RESULT, Mode, Pause, dead, site_of
from ..core.initial_search import impossible
from ..traces.runner import settled
from .enumeration import Barren

MOST_STEPS, LONG_LISTING = 200_000, 3000
MOST_CHOICES = 100
"""A run that makes more choices is taken for a recursion that need not end."""
_BARREN = Barren()


class Obstacle(Enum):
    """Why a query's runs were not listed."""

    CONTINUOUS = auto()
    """A choice has no list of values, or a draw is made outside the trace."""
    TOO_MANY = auto()
    SPECIAL_WEIGHTS = auto()
    """A run hits a point mass, or its differential equation blows up."""


class Obstructed(BaseException):
    """Ends a listing, past any `catch` in the program."""

    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


class DepthFirstSearch:
    """The search for one model, which takes any argument that holds no functions."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.remembers = bool(model.effect & Effect.MEMORY)
        self.is_pure = not model.effect & (Effect.MEMORY | Effect.EFFECTFUL)
        self.long_listings = 0
        """How many listings have been long, with those of the queries that they nest."""
        # Pausing at each observe shows whether it is inside a `mem` call.
        self.enter = model.entry(Mode.BOTH if self.remembers else Mode.SAMPLES)

    def table(self, argument: Value, outer: Run) -> ResultTable | Obstacle:
        run = Run(_BARREN)
        run.cache, run.memory = outer.cache, outer.memory
        paths = (_RememberingPaths if self.remembers else _Paths)(run)
        token, steps = RUN.set(run), run.cache.get(_Paths, 0)
        try:
            paths.start(self.enter, argument, outer)
        except Obstructed as stop:
            return stop.obstacle
        except BlowUp:  # The general search gives such a run no weight.
            return Obstacle.SPECIAL_WEIGHTS
        except Unsupported:
            return Obstacle.CONTINUOUS
        except Exception as error:
            raise locate(error, self.model.query.position) from error.__cause__
        finally:
            RUN.reset(token)
            run.cache[_Paths] = total = run.cache.get(_Paths, 0) + paths.steps
            self.long_listings += total - steps > LONG_LISTING
        return paths.table()


class _Paths:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.logs: dict[Any, float] = {}
        self.steps = 0
        self.failure = None

    def start(self, enter: Callable[[Run, Value], Pause], argument: Value, outer: Run) -> None:
        self.arrive(enter(self.run, argument), 0.0, 0)

    def arrive(self, pause: Pause, log_joint: float, depth: int) -> None:
        if pause[0]:
            self.branch(pause, log_joint + pause[3], depth)
        else:
            self.finish(pause, log_joint + pause[3], pause[RESULT])

    def branch(self, pause: Pause, log_joint: float, depth: int) -> None:
        resume, run, logs = pause[0], self.run, self.logs
        for value, score in self.options(pause, depth):
            # The most common cases are written out, since calls would double the cost of a path.
            if (weight := (end := resume(run, pause, value))[3]) == -INF:
                self.failure = end[RESULT]
            elif end[0]:
                self.branch(end, log_joint + score + weight, depth + 1)
            elif type(weight) is float and (key := as_key(end[RESULT])) not in logs:
                logs[key] = log_joint + score + weight
            else:
                self.finish(end, log_joint + score + weight, end[RESULT])

    def options(self, pause: Pause, depth: int) -> list[tuple[Value, float]]:
        """The possible values of a choice, with their log probabilities."""
        distribution = pause[2]
        known = _LAST_OPTIONS.get(pause[0])
        if known is None or known[0] is not distribution:
            known = distribution, scored_support(distribution)
            if len(_LAST_OPTIONS) > _MOST_FORMS:
                _LAST_OPTIONS.clear()
            if len(known[1]) <= _MOST_FORMS:
                _LAST_OPTIONS[pause[0]] = known
        self.steps += len(known[1])
        if self.steps > MOST_STEPS or depth > MOST_CHOICES:
            raise Obstructed(Obstacle.TOO_MANY)
        return known[1]

    def finish(self, end: Pause, log_joint: Any, result: Value) -> None:
        if log_joint == -INF:
            self.failure = end[RESULT]
        elif type(log_joint) is not float:
            raise Obstructed(Obstacle.SPECIAL_WEIGHTS)
        elif (earlier := self.logs.get(key := as_key(result))) is None:
            self.logs[key] = log_joint
        else:
            self.logs[key] = max(earlier, log_joint) + log(1 + exp(-abs(earlier - log_joint)))

    def table(self) -> ResultTable | Obstacle:
        if not (logs := self.logs):
            raise impossible(self.failure)
        if type(max(logs.values())) is not float:
            return Obstacle.SPECIAL_WEIGHTS
        total = log_sum([*logs.values()])
        return ResultTable({key: each - total for key, each in logs.items()}, total)


_MOST_FORMS = 500
_LAST_OPTIONS: dict[object, tuple[Any, list[tuple[Value, float]]]] = {}
"""For each `sample` form, its last distribution and that one's options. Most are constants."""


def scored_support(distribution: Any) -> list[tuple[Value, float]]:
    if (values := distribution.support()) is None:
        raise Obstructed(Obstacle.CONTINUOUS)
    options: list[tuple[Value, float]] = []
    for tried, value in enumerate(values):
        if tried > MOST_STEPS or not distribution.finite:
            raise Obstructed(Obstacle.TOO_MANY)
        if (score := float(distribution.score(value))) > -INF:
            options.append((value, score))
    return options


class _RememberingPaths(_Paths):
    """`shared` is the outer run's memory with all the pure entries that any path has added."""

    shared: Table

    def start(self, enter: Callable[[Run, Value], Pause], argument: Value, outer: Run) -> None:
        run = self.run
        self.shared = run.pure_memory = run.memory
        run.pure_origin = outer.origin_of_memory()
        self.arrive(enter(run, argument), 0.0, 0)
        outer.add_pure_entries(self.shared)

    def arrive(self, pause: Pause, log_joint: float, depth: int) -> None:
        run = self.run
        while True:
            if run.pure_memory is not None:
                self.shared = run.pure_memory
            log_joint += pause[3]
            if not pause[0]:
                alive = pause[MEMORY] is not None
                self.finish(pause, log_joint, alive and settled(pause[RESULT], [pause[MEMORY]]))
                return
            if run.memory is not run.pure_memory or run.scope is not None:
                run.pure_memory = None
            if site_of(pause).kind == "sample":
                break
            if -INF < (score := _score_of(pause)) < INF:
                pause, log_joint = pause[0](run, pause, None), log_joint + score
            else:
                pause = dead(site_of(pause), score)
        memory = run.pure_memory
        for value, score in self.options(pause, depth):
            if memory is not None and memory is not self.shared:
                pause = tuple([self.shared if each is memory else each for each in pause])
                memory = self.shared
            run.pure_memory = memory
            self.arrive(pause[0](run, pause, value), log_joint + score, depth + 1)


def _score_of(pause: Pause) -> Any:
    try:
        return pause[OBSERVED] if pause[2] is None else pause[2].log_density(pause[OBSERVED])
    except Exception as error:
        raise locate(error, site_of(pause).position) from error
