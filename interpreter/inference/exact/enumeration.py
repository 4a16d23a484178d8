"""Exact inference by trying every value of every choice, likeliest paths first.

The answer is exact when no path is left. Otherwise the mass of the untried paths is judged in two
ways, and the search goes on until both find it negligible. One supposes that what they have still
to observe weighs no more than it did in any finished run. The other runs some to their ends.
Neither is a bound where a weight may exceed 1, so there the search goes much further.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from heapq import heappop, heappush
from itertools import chain, count, islice
from math import exp, log
from typing import Any, NamedTuple, cast

import numpy as np

from ....stdlib.errors import Unsupported
from ....stdlib.mem_and_store import predicts_of
from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.registry import NAMESPACES
from ....stdlib.values import MISSING, Value, as_key, brief, is_lazy
from ....stdlib.weights import LogWeight, Weights, parts, weight
from ...compiler.query_compiler import Model
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws
from ...posterior.findings import NOTES, Doubt, Notes
from ...posterior.kept_choices import Keeper
from ...posterior.rounded_runs import report_rounding
from ...runtime.clock import now
from ...runtime.functions import node_of, weighing_sites
from ...runtime.pauses import DISTRIBUTION, LOG_WEIGHT, MEMORY, RESULT, RESUME, Mode, Pause, site_of
from ...syntax.core_tree import Site
from ..core.initial_search import impossible
from ..traces.runner import Runner

_BATCH = 64
_WHOLE = 10_000
"""A query with no more runs than this is listed to its end, however little the last ones hold."""
_PROBES, _PROBE_STEPS, _FARTHEST = 64, 1000, 2048
NEGLIGIBLE = 1e-6
REMOTE = 1e-300
"""Where a weight may exceed 1, a search leaves out no more than this share while that is cheap."""
_CHEAP_STEPS, _FAR_BEYOND = 4000, 1e-17
"""After so many steps, this share is enough."""


def reachable_weighings(model: Model) -> Iterator[Site]:
    """The observes and factors that a run may meet, without the conditions."""
    code = *model.query.closure.node.children(), *map(node_of, model.reached())
    sites = (site for each in code if each for site in weighing_sites(each))
    return (site for site in sites if site.kind != "condition")


def _is_probability(site: Site) -> bool:
    named = (each[site.family] for each in NAMESPACES.values() if site.family in each)
    return any(getattr(each.value, "discrete", False) for each in named)


class Barren(Source):
    """A source that refuses: a draw outside the trace cannot be enumerated."""

    def __init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        raise Unsupported("enumerate cannot list a draw made outside `sample`; use smc or lmh")

    def note_foreign(self, name: str) -> None:
        raise Unsupported(f"{name} may be random; declare it pure, or use smc or lmh")


class OpenPath(NamedTuple):
    """A paused run with one `value` to try, or with `values` that are still to be listed."""

    cost: float
    serial: int
    pause: Pause
    log_prior: float
    log_weight: Any
    least: float
    """The least that its log weight has been."""
    value: Value
    values: Iterator[Value] | None = None
    listed: float = 0.0
    """The probability of the values already listed."""


class Enumeration(Runner):
    def __init__(self, model: Model) -> None:
        super().__init__(model, Barren(), Mode.SAMPLES)
        self.frontier: list[OpenPath] = []
        self.serials = count()
        self.ends: list[Pause] = []
        self.joints: list[Any] = []
        self.log_found: LogWeight = -INF
        self.log_gain = 0.0
        """The most that the later part of any finished run has added to its log weight."""
        self.failure = None
        self.endless = False

    @cached_property
    def is_unbounded(self) -> bool:
        """Whether a weight may exceed 1, so that a run of any prior mass may matter."""
        return not all(map(_is_probability, reachable_weighings(self.model)))

    def explore(self, max_steps: int, tolerance: float, seconds: float) -> float:
        """Try paths, and give the share of the mass that those which are left may hold."""
        frontier, run = self.frontier, self.run
        self.arrive(self.start(run), 0.0, 0.0, 0.0)
        deadline, next_probe = now() + seconds, 0
        for step in range(max_steps):
            if not frontier or now() > deadline:
                break
            if (self.endless or len(self.ends) > _WHOLE) and step >= next_probe:
                missing = log(len(frontier)) - frontier[0].cost + self.log_gain
                wanted = tolerance
                if self.is_unbounded:
                    wanted = REMOTE if step < _CHEAP_STEPS else max(tolerance**1.5, REMOTE)
                if missing < log(wanted) + float(self.log_found):
                    if (left_out := self.left_out()) < wanted:
                        return left_out
                    next_probe = 2 * step
            path = heappop(frontier)
            if path.values is None:
                pause = path.pause[RESUME](run, path.pause, path.value)
                self.arrive(pause, path.log_prior, path.log_weight, path.least)
            else:
                self.branch(path)
        return self.left_out() if frontier else 0.0

    def arrive(self, pause: Pause, log_prior: float, log_weight: Any, least: float) -> None:
        log_weight += pause[LOG_WEIGHT]
        if pause[RESUME]:
            values = pause[DISTRIBUTION].support()
            if values is None:
                message = f"enumerate cannot list the values of {brief(pause[DISTRIBUTION])}"
                raise Unsupported(f"{message}; use smc or lmh", site_of(pause).position)
            self.endless |= not pause[DISTRIBUTION].finite
            least = min(least, float(log_weight))
            self.branch(
                OpenPath(0.0, 0, pause, log_prior, log_weight, least, MISSING, iter(values))
            )
        elif log_weight == -INF:
            self.failure = pause[RESULT]
        else:
            self.ends.append(pause)
            self.joints.append(log_prior + log_weight)
            self.log_found = _log_sum(self.log_found, self.joints[-1])
            self.log_gain = max(self.log_gain, float(log_weight) - least)

    def branch(self, path: OpenPath) -> None:
        """Put the next batch of a choice's values on the frontier."""
        _, _, pause, log_prior, log_weight, least, _, values, listed = path

        def push(score: float, prior: float, *rest: Any) -> None:
            cost, serial = -(log_prior + score + float(log_weight)), next(self.serials)
            heappush(self.frontier, OpenPath(cost, serial, pause, prior, log_weight, least, *rest))

        batch = list(islice(values or (), _BATCH))
        scores = [float(pause[DISTRIBUTION].score(value)) for value in batch]
        for value, score in zip(batch, scores, strict=True):
            if score > -INF:
                push(score, log_prior + score, value)
        if len(batch) == _BATCH:
            # Far in a tail, one less the listed mass is only rounding error.
            listed += sum(map(exp, scores))
            rest = log(1 - listed) if listed < 1 - 1e-9 else max(scores[-2:])
            push(rest, log_prior, MISSING, values, listed)

    def left_out(self) -> float:
        """The share of the mass that the untried paths may hold. It is never quite zero."""
        untried: LogWeight = Weights(-np.array([path.cost for path in self.frontier])).log_total()
        untried += self.log_gain
        if untried < log(NEGLIGIBLE) + float(self.log_found):
            untried = max(weight(parts(self.log_found)[0], float(untried)), self.probe())
        if parts(untried)[0] > parts(self.log_found)[0]:
            return 1.0
        total = np.logaddexp(float(untried), float(self.log_found))
        return max(exp(float(untried) - total), sys.float_info.min)

    def probe(self) -> LogWeight:
        """Estimate the log mass of the untried paths, from some of every degree of likelihood."""
        source, total = Source(0), cast(LogWeight, -INF)
        ranked = sorted(self.frontier)
        single = [path for path in ranked if path.values is None]
        lists = [path for path in ranked if path.values is not None]
        for paths, most in ((single, _PROBES), (lists, _PROBES // 16)):
            stride = max(-(-len(paths) // most), 1)
            for path in paths[::-stride]:
                for value, log_share in self._examples(path):
                    before = path.log_prior + path.log_weight + log_share + log(stride)
                    total = _log_sum(total, before + self._rollout(path.pause, value, source))
        return total

    def _examples(self, path: OpenPath) -> Iterator[tuple[Value, float]]:
        """Values that stand for a path, each with a log mass. A list gives distant ones too."""
        if path.values is None:
            yield path.value, 0.0
            return
        ahead = list(islice(path.values, _FARTHEST))
        self.frontier[self.frontier.index(path)] = path._replace(values=chain(ahead, path.values))
        index = 0
        while index < len(ahead):
            value, gap = ahead[index], 1 if index < _BATCH else index
            yield value, float(path.pause[DISTRIBUTION].score(value)) + log(gap)
            index += gap

    def _rollout(self, pause: Pause, value: Value, source: Source) -> LogWeight:
        """The log weight of the rest of one run, which draws its choices from the prior."""
        log_weight: LogWeight = 0.0
        # A fault so far out is in no run that matters, unless the search itself comes to it.
        with suppress(Exception):
            for _ in range(_PROBE_STEPS):
                pause = pause[RESUME](self.run, pause, value)
                log_weight += pause[LOG_WEIGHT]
                if not pause[RESUME]:
                    break
                value = pause[DISTRIBUTION].sample(source)
        return log_weight

    def table(self) -> Draws:
        """Each different result once, with its total weight."""
        hits, logs = Weights.of(self.joints).dominant()
        rows: dict[Any, list[int]] = {}
        for index in np.flatnonzero(logs > -INF).tolist():
            end = self.ends[index]
            apart = self.remembers and self.result(end) is not end[RESULT]
            key = index if apart or is_lazy(end[RESULT]) else (as_key(end[RESULT]),)
            rows.setdefault((key, predicts_of(end[MEMORY])), []).append(index)
        likeliest = [max(row, key=logs.__getitem__) for row in rows.values()]
        draws = self.draws([self.ends[index] for index in likeliest], logs[likeliest])
        draws.log_weights = np.array([Weights(logs[row]).log_total() for row in rows.values()])
        draws.attempts, draws.hits = 1, hits
        draws.best = float(logs.max()), self.result(self.ends[int(logs.argmax())])
        return draws

    def answer(self, max_steps: int, tolerance: float, seconds: float = INF) -> Answer:
        with self.running():
            left_out = self.explore(max_steps, tolerance, seconds)
            if not self.ends and self.frontier:
                raise Unsupported(
                    f"enumerate finished no run in {max_steps:,} steps; use smc or lmh"
                )
            if not self.ends:
                raise impossible(self.failure)
            table = self.table()
            self.keeper = Keeper() if self.model.keeps else None
            runs = (
                self.weighted(self.ends, Weights.of(self.joints), 1).with_choices()
                if self.keeper
                else None
            )
        answer = Answer(
            [table], exact=True, statistics={"runs": len(self.ends), "left_out": left_out}
        )
        report_rounding(NOTES.get(Notes()), answer)
        answer.runs = runs
        answer.log_evidence = Weights(np.asarray(table.log_weights)).log_total()
        if left_out > NEGLIGIBLE:
            answer.doubt(
                Doubt.MASS_LEFT_OUT,
                f"The paths not tried may hold {left_out:.2g} of the probability. "
                "Raise :max-steps and :seconds, or use smc or lmh.",
            )
        elif left_out > (_FAR_BEYOND if max_steps > _CHEAP_STEPS else REMOTE) and self.is_unbounded:
            answer.doubt(
                Doubt.MASS_LEFT_OUT,
                "The paths not tried are unlikely, but a factor or a density may give them any "
                "weight. Raise :max-steps and :seconds, or use exact or tempered-smc.",
            )
        return answer


def _log_sum(one: LogWeight, other: LogWeight) -> LogWeight:
    """The log of the sum of two weights. One that has hit more point masses is all of it."""
    (hits, log_one), (other_hits, log_other) = parts(one), parts(other)
    if hits != other_hits:
        return max(one, other)
    return weight(hits, float(np.logaddexp(log_one, log_other)))
