"""Predictions and pointwise likelihoods, which need each draw's choices.

Inference does not keep choices. When they are first wanted it is repeated from the same seed on a
`Recording` of the model, and each draw's run is then replayed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice, zip_longest
from math import nan
from typing import Any

import numpy as np

from ...stdlib.distributions import Distribution
from ...stdlib.errors import LambethError, Unsupported
from ...stdlib.random import Source
from ...stdlib.registry import Effect
from ...stdlib.values import MISSING, Map, Sequential, Value, Vector, equal, realize, vector_of
from ..compiler.programs import Model
from ..inference.trace.recording import History, Recording, name_of
from ..inference.trace.traces import Address, Trace, Tracer
from ..report.exports import Pointwise
from ..report.health import Health
from ..report.posterior import Posterior
from ..results.answers import Answer
from ..results.draws import Draws
from ..results.parts import Array
from ..results.sampled import has_end, is_data, stacked
from ..runtime.pauses import RESULT
from ..syntax.tree import Site
from ..syntax.vars import Var

_EXACT_DRAWS = 4000
_CHECKED_DRAWS = 100


class Replayer:
    """`solve` repeats the inference that gave `original`, on any model."""

    def __init__(self, original: Posterior, solve: Callable[[Model], Posterior]) -> None:
        assert original.model is not None
        self.model, self.health = original.model, original.health
        self.algorithm, self.engine = original.algorithm, original.engine
        self.solve = solve
        self.redefinitions = Var.redefinitions

    @cached_property
    def recorded(self) -> Answer:
        """Draws of [result history]. An exact answer is drawn from."""
        again = self.solve(Recording(self.model.query, self.model.argument, self.model.memory))
        if again.health.sampled:
            answer = again.answer
        else:
            source = Source(0)
            answer = Answer([Draws([again.sample(source) for _ in range(_EXACT_DRAWS)])])
        if Var.redefinitions != self.redefinitions and not self._repeats(again):
            raise LambethError(
                "something that this query uses has been redefined since it was inferred; "
                "infer it again"
            )
        return answer

    def _repeats(self, again: Posterior) -> bool:
        old, new = self.health.answer, again.answer
        if old.log_evidence is not None and new.log_evidence is not None:
            return bool(np.isclose(old.log_evidence, new.log_evidence, rtol=1e-9))
        if not (old.chains and new.chains):
            return False
        count = min(len(old.chains[0]), len(new.chains[0]), 200)
        values = old.chains[0].values[:count], [each[0] for each in new.chains[0].values[:count]]
        trees = (Health(Answer([Draws(each)])).roots[0].blocks() for each in values)
        pairs = zip(*trees, strict=False)
        return all(np.allclose(a.numbers, b.numbers) for a, b in pairs if a.numeric and b.numeric)

    def _fitted(self, tracer: Tracer, chain: Draws) -> Iterator[Trace]:
        """Each draw's run on the data that it was fitted to."""
        last, trace = None, None
        for row, value in enumerate(chain.values):
            if trace is None or value is not last:
                last, trace = value, _replayed(tracer, value)
                if row < _CHECKED_DRAWS and self.model.effect & (Effect.RANDOM | Effect.EFFECTFUL):
                    _check_same(tracer, trace, _replayed(tracer, value))
            yield trace

    def pointwise(self) -> Pointwise:
        tracer, chains = Tracer(self.model, Source(0)), []
        scores: list[Array] = []
        predicted: list[Any] = []
        observed, varies = None, False
        for chain in self.recorded.chains:
            ends = []
            for trace in self._fitted(tracer, chain):
                events = [each for each in trace.events if each.site.kind == "observe"]
                seen = vector_of(each.value for each in events)
                observed = seen if observed is None else observed
                if len(seen) != len(observed) or not events:
                    message = "the query has no fixed list of observations"
                    raise Unsupported(message, self.model.query.position)
                varies = varies or (len(scores) < _CHECKED_DRAWS and seen != observed)
                scores.append(np.array([each.score for each in events], float))
                with tracer.running():
                    drawn = [each.distribution.sample(tracer.source) for each in events]  # type: ignore[union-attr]
                predicted.append(stacked(drawn))
                ends.append(trace.end)
            chains.append(_refilled(chain, tracer.draws(ends)))
        regular = len({np.shape(each) for each in predicted}) == 1 and predicted[0] is not None
        return Pointwise(
            replace(self.recorded, chains=chains),
            np.array(scores),
            np.array(predicted) if regular else None,
            None if varies else stacked(realize(observed)),
        )

    def predict(self, argument: Value, source: Source) -> Posterior:
        old = self.model.argument
        new = old if argument is None else _completed(argument, old)
        fitted = Tracer(self.model, source.spawn())
        tracer = Tracer(Model(self.model.query, new, self.model.memory), source.spawn())
        lengths, chains, redrawn = _replaced_lengths(new, old), [], set[str]()
        for chain in self.recorded.chains:
            runs = (
                _on_new_rows(tracer, run, lengths, redrawn) for run in self._fitted(fitted, chain)
            )
            chains.append(_refilled(chain, tracer.predictive(runs)))
        statistics = dict(self.recorded.statistics)
        statistics["reason"] = "Predictive: each draw is run again, with its observations drawn."
        if redrawn:
            statistics["reason"] += f" New rows make new choices at {', '.join(sorted(redrawn))}."
        answer = replace(self.recorded, chains=chains, statistics=statistics, log_evidence=None)
        return Posterior(answer, self.algorithm, self.engine)


def _on_new_rows(tracer: Tracer, fitted: Trace, lengths: set[int], redrawn: set[str]) -> Trace:
    """A run that keeps the fitted choices, but for those it adds to `redrawn`."""
    choices = fitted.choices
    trace = tracer.trace(choices, prior=True)
    if not lengths or not (forms := _row_choices(fitted, trace, lengths)):
        return trace
    redrawn |= forms
    return tracer.trace(
        {at: each for at, each in choices.items() if at[0] not in forms}, prior=True
    )


def _refilled(chain: Draws, runs: Draws) -> Draws:
    return replace(chain, values=runs.values, predicts=runs.predicts, best=None)


def _replayed(tracer: Tracer, recorded: Vector) -> Trace:
    result, history = recorded
    if isinstance(history, History):
        made, sampled = history.made(), _next_value
    else:
        from ..graph import recording

        made, sampled = recording.made(history, {}), recording.sampled
    queues = {name: iter(values) for name, values in made.items()}

    def choose(site: Site, distribution: Distribution) -> Value:
        if (value := sampled(distribution, queues.get(name_of(site), iter(())))) is MISSING:
            raise _not_repeatable(tracer)
        return value

    trace = tracer.trace(choose)
    unused = any(next(queue, MISSING) is not MISSING for queue in queues.values())
    if unused or not trace.alive or not _alike(trace.end[RESULT], result):
        raise _not_repeatable(tracer)
    return trace


def _next_value(distribution: Distribution, chosen: Iterator[Value]) -> Value:
    return next(chosen, MISSING)


def _alike(one: Value, other: Value) -> bool:
    """Whether two results could be the same. Engines may round differently."""
    if type(one) is float and type(other) is float:
        return not abs(one - other) > 1e-6 * (1 + abs(one))
    if isinstance(one, Map) and isinstance(other, Map):
        return all(_alike(item, other.lookup(key)) for key, item in islice(one.items(), 20))
    if has_end(one) and has_end(other):
        return all(map(_alike, realize(one)[:20], realize(other)))
    return not is_data(one) or equal(one, other)


def _check_same(tracer: Tracer, one: Trace, other: Trace) -> None:
    if [each.score for each in one.events] != [each.score for each in other.events]:
        raise _not_repeatable(tracer)


def _not_repeatable(tracer: Tracer) -> Unsupported:
    return Unsupported(
        "a run of this query cannot be replayed from its choices: it has randomness outside "
        "`sample`, or has been redefined. Give a simulator a sampled seed, as in "
        "(rng (sample (uniform-discrete 0 1000000000)))",
        tracer.model.query.position,
    )


def _completed(new: Value, old: Value) -> Value:
    """New arguments or columns. One that is left out stays as it was, unless it has rows."""
    if isinstance(new, Map) and isinstance(old, Map):
        rows = _rows(item for _, item in new.items())
        for key, item in old.items():
            new = new.assoc(key, _column(new.lookup(key), item, rows))
    elif has_end(new) and has_end(old):
        pairs = zip_longest(realize(new), realize(old))
        return vector_of(_column(item, before, _rows(realize(new))) for item, before in pairs)
    return new


def _column(new: Value, old: Value, rows: int | None) -> Value:
    """What is to be drawn is NaN, which cannot pass for data: a distribution refuses it."""
    if new is None:
        return Vector((nan,) * rows) if rows is not None and has_end(old) else old
    if isinstance(new, Sequential):
        return vector_of(nan if item is None else item for item in realize(new))
    return _completed(new, old) if isinstance(new, Map) else new


def _rows(columns: Iterable[Value]) -> int | None:
    return next((len(realize(each)) for each in columns if has_end(each)), None)


def _replaced_lengths(new: Value, old: Value, depth: int = 0) -> set[int]:
    """The lengths of the fitted sequences that the new arguments do not merely add to."""
    if isinstance(new, Map) and isinstance(old, Map):
        pairs = [(new.lookup(key), item) for key, item in old.items()]
    elif new is old or not (has_end(new) and has_end(old)):
        return set()
    else:
        pairs = list(zip(realize(new), realize(old), strict=False))
        if depth:
            same = all(a is nan or equal(a, b) for a, b in pairs)
            return set() if same and len(pairs) == len(realize(old)) else {len(realize(old))}
    return {length for a, b in pairs for length in _replaced_lengths(a, b, depth + 1)}


def _row_choices(fitted: Trace, new: Trace, lengths: set[int]) -> set[str]:
    """The forms that choose once a row. What they chose for the old rows says nothing of new ones.

    Choices with an id, or under `mem`, are named by the program and are always kept.
    """

    def counts(trace: Trace, kind: str) -> Counter[Any]:
        addresses: list[Address] = [e.address for e in trace.events if e.site.kind == kind]
        return Counter(address[0] for address in addresses)

    before, after = counts(fitted, "sample"), counts(new, "sample")
    forms = {name_of(each.site) for each in fitted.events}
    resized = counts(fitted, "observe").total() != counts(new, "observe").total()
    return {
        form
        for form in forms & before.keys()
        if (before[form] != after[form] if resized else before[form] in lengths - {1})
    }
