"""Predictions and pointwise likelihoods, which need each draw's choices.

Inference does not keep choices. When they are first wanted it is repeated from the same seed on a
`Recording` of the model, and each draw's run is then replayed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ...stdlib.distributions import Distribution
from ...stdlib.errors import LambethError, Unsupported
from ...stdlib.random import Source
from ...stdlib.registry import Effect
from ...stdlib.values import MISSING, Map, Value, Vector, equal, realize, vector_of
from ..compiler.programs import Model
from ..inference.trace.recording import History, Recording, name_of
from ..inference.trace.traces import Trace, Tracer
from ..report.exports import Pointwise
from ..report.health import Health
from ..report.posterior import Posterior
from ..results.answers import Answer
from ..results.draws import Draws
from ..results.parts import Array
from ..results.sampled import has_end, is_data, stacked
from ..runtime.pauses import RESULT, Mode
from ..syntax.tree import Site
from ..syntax.vars import Var
from .plans import Scoring, staged
from .rows import completed, replaced_lengths

if TYPE_CHECKING:
    from ..inference.compiled.observations import Observations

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
        """Draws of [result history]."""
        return self._again(Recording)

    @cached_property
    def observations(self) -> Observations | None:
        """The graph's, where they can stand in for replaying."""
        if self.engine != "graph" or not self.health.sampled:
            return None
        from ..inference.compiled.observations import Observations

        found = Observations(staged(self.model, patient=True))
        return found if found.regular else None

    def _again(self, kind: type[Model]) -> Answer:
        """An exact answer is drawn from."""
        again = self.solve(kind(self.model.query, self.model.argument, self.model.memory))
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
        last, trace, whole = None, None, Tracer(self.model, Source(0))
        for row, value in enumerate(chain.values):
            if trace is None or value is not last:
                last, trace = value, _replayed(tracer, value)
                if row < _CHECKED_DRAWS and self.model.effect & (Effect.RANDOM | Effect.EFFECTFUL):
                    _check_same(tracer, _replayed(whole, value), _replayed(whole, value))
            yield trace

    def pointwise(self) -> Pointwise:
        if not (found := self.observations):
            return self._pointwise_by_replay()
        answer, sources = self._again(Scoring), found.sources(Source(0))
        return Pointwise(
            replace(answer, chains=[*map(found.own_draws, answer.chains)]),
            np.vstack([*map(found.log_likelihood, answer.chains)]),
            np.vstack([found.predicted(chain, sources) for chain in answer.chains]),
            found.observed(),
        )

    def _pointwise_by_replay(self) -> Pointwise:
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
        reason = "Predictive: each draw is run again, with its observations drawn."
        if argument is None and (found := self.observations):
            answer, sources = self._again(Scoring), found.sources(source)
            chains = [
                found.own_draws(each, found.predicted(each, sources)) for each in answer.chains
            ]
        else:
            answer, rows = self.recorded, _NewRows(self.model, argument, source.spawn())
            fitted = Tracer(self.model, source.spawn(), Mode.SAMPLES)
            chains = [
                _refilled(each, rows.tracer.predictive(map(rows.run, self._fitted(fitted, each))))
                for each in answer.chains
            ]
            if rows.redrawn:
                reason += f" New rows make new choices at {', '.join(sorted(rows.redrawn))}."
        statistics = answer.statistics | {"reason": reason}
        answer = replace(answer, chains=chains, statistics=statistics, log_evidence=None)
        return Posterior(answer, self.algorithm, self.engine)


class _NewRows:
    """Runs on new arguments, which keep the fitted choices but for those of the `redrawn` forms."""

    def __init__(self, model: Model, argument: Value, source: Source) -> None:
        new = model.argument if argument is None else completed(argument, model.argument)
        self.tracer = Tracer(Model(model.query, new, model.memory), source)
        self.old_tracer = Tracer(model, source)
        self.lengths = replaced_lengths(new, model.argument)
        self.redrawn = set[str]()

    def run(self, fitted: Trace) -> Trace:
        choices = fitted.choices
        trace = self.tracer.trace(choices, prior=True)
        if not self.lengths or not (forms := self._row_choices(fitted, trace)):
            return trace
        self.redrawn |= forms
        kept = {at: each for at, each in choices.items() if at[0] not in forms}
        return self.tracer.trace(kept, prior=True)

    def _row_choices(self, fitted: Trace, new: Trace) -> set[str]:
        """The forms that choose once a row. What they chose for old rows says nothing of new ones.

        Choices with an id, or under `mem`, are named by the program and are always kept.
        """
        before, after = _counts(fitted, "sample"), _counts(new, "sample")
        forms = {name_of(each.site) for each in fitted.events} & before.keys()
        if_resized = {form for form in forms if before[form] != after[form]}
        if_not = {form for form in forms if before[form] in self.lengths - {1}}
        if if_resized == if_not:
            return if_not
        old = _counts(self.old_tracer.trace(fitted.choices), "observe")
        return if_not if old.total() == _counts(new, "observe").total() else if_resized


def _counts(trace: Trace, kind: str) -> Counter[Any]:
    return Counter(each.address[0] for each in trace.events if each.site.kind == kind)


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
