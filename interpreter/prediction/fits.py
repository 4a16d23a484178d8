"""A fit: the choices that inference kept, and the model on which each draw's run is made again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ...stdlib.errors import LambethError, Unsupported
from ...stdlib.random import Source
from ...stdlib.registry import Effect
from ...stdlib.values import MISSING, Map, Value, equal, realize
from ...stdlib.weights import systematic_resample
from ..compiler.query_compiler import Model
from ..inference.traces.event_recorder import EventLog, Tracer
from ..posterior.algorithm_output import Answer
from ..posterior.draws import Draws, concatenate
from ..posterior.exports import Pointwise
from ..posterior.findings import Finding
from ..posterior.kept_choices import all_kept, chosen_in
from ..posterior.posterior import Posterior
from ..posterior.sample_measures import weights_of
from ..posterior.sampled_parts import has_end, is_data
from ..runtime.pauses import RESULT, Mode
from .pointwise_likelihoods import ids_of, scores_by_replay, variables_of

if TYPE_CHECKING:
    from ..graph import Graph
    from ..inference.compiled_graph.observations import Observations
    from .graph_choices import ChoiceTable

_EXACT_DRAWS = 4000
_CHECKED_DRAWS = 100
_PROBES = 12
_FEWEST_DRAWS, _MOST_REPLAYED, _MOST_TABLED = 1000, 2_000_000, 20_000_000
"""Fewer draws are used if their runs would make more choices and observations than these in all."""


class Fit:
    """A posterior's kept choices. `model` gives the query and its data as they were fitted."""

    graph: Graph | None = None
    solve: Callable[[Graph], Answer] | None = None
    """The solver, if the answer is in closed form and so has no draws."""

    def __init__(self, posterior: Posterior, model: Callable[[], Model]) -> None:
        self.health, self.answer, self.model = posterior.health, posterior.answer, model
        self.algorithm, self.engine = posterior.algorithm, posterior.engine
        self.kept_own = posterior.health.sampled and self.algorithm != "logic-sampling"
        """Whether the choices are those of the answer's own draws."""

    @cached_property
    def chains(self) -> list[Draws]:
        """The fit's chains, in each of which some draws have kept their choices."""
        chains = [self.answer.runs] if self.answer.runs else self.answer.chains
        complete = bool(chains) and all(each.kept for each in chains)
        if self.graph and self.solve and not complete:
            from .graph_choices import solved_rows

            chains = [_of_choices(solved_rows(self.graph, self.solve, _EXACT_DRAWS))]
        elif not complete or not any(each.kept and len(each.kept.rows) for each in chains):
            message = f"these draws by {self.algorithm} have not kept their choices"
            raise Unsupported(f"{message}; infer with smc, lmh or nuts")
        if self.graph:
            from .graph_choices import with_guards

            self.graph.load_inputs()
            return [_with_choices(each, with_guards(self.graph, _choices(each))) for each in chains]
        return chains

    @cached_property
    def table(self) -> ChoiceTable | None:
        """How to read the kept choices, if they are a graph's."""
        if not self.graph:
            return None
        from .graph_choices import table_of

        return table_of(self.graph)

    @cached_property
    def observations(self) -> Observations | None:
        """The graph's observations, if they can be computed without replaying runs on traces."""
        if not self.graph or self.graph.inputs:
            return None
        from ..inference.compiled_graph.observations import Observations

        found = Observations(self.graph)
        return found if found.regular else None

    def predict(self, argument: Value, source: Source) -> Posterior:
        reason = "Predictive: each draw is run again, with its observations drawn."
        if argument is None and (found := self.observations):
            sources = found.sources(source)
            chains = [
                found.own_draws(each, found.predicted(each, sources)) for each in self._tables()
            ]
        elif argument is None:
            tracer = Tracer(self.model(), source.spawn())
            chains = [
                _with_results(each, tracer.predictive(self._replays(tracer, each, prior=True)))
                for each in self._replayable_draws()
            ]
        else:
            chains, notes = self._on_new_rows(argument, source)
            reason += notes
        answer = self._answer_of(chains)
        answer.statistics["reason"] = reason
        prediction = Posterior(answer, self.algorithm, self.engine)
        if doubts := self.health.findings:
            own = {each.kind for each in prediction.health.findings}
            for kind, message in (each for each in doubts if each.kind not in own):
                text = f"This prediction rests on a fit that is in doubt. {message}"
                prediction.health.add(Finding(kind, text))
            prediction.warn()
        return prediction

    def some_runs(self, count: int) -> Iterator[tuple[float, EventLog]]:
        """About so many of the draws' runs, without observations, and weights that sum to 1."""
        tracer = Tracer(self.model(), Source(0), Mode.SAMPLES)
        chains = self._kept_draws(4 * count)
        weights = weights_of(concatenate(chains))
        starts = np.cumsum([0, *map(len, chains)])
        for row in systematic_resample(weights, count, 0.5).tolist():
            at = int(starts.searchsorted(row, "right")) - 1
            yield 1 / count, self._replay(tracer, chains[at], row - int(starts[at]))

    def _on_new_rows(self, argument: Value, source: Source) -> tuple[list[Draws], str]:
        from .choice_matching import match

        model, first = self.model(), self._replayable_draws()[0]
        fitted = Tracer(model, source.spawn(), Mode.SAMPLES)
        rows = np.unique(np.linspace(0, len(first) - 1, _PROBES).astype(int))
        probes = [self._replay(fitted, first, row).choices for row in rows.tolist()]
        matcher = match(model, argument, probes, source.spawn())
        chains = self._kept_draws(_MOST_REPLAYED // (matcher.longest + 1))
        for at, each in enumerate(chains):
            runs = (matcher.run(trace.choices) for trace in self._replays(fitted, each))
            chains[at] = _with_results(each, matcher.joint.predictive(runs))
        return chains, matcher.notes

    def pointwise(self) -> Pointwise:
        model, found = self.model(), self.observations
        if not found or found.has_factors:
            return self._pointwise_by_replay()
        tables, sources = self._tables(), found.sources(Source(0))
        sites, ids = found.sites(), []
        if any(site.label for site in sites):  # A graph does not keep the rest of an id.
            ids = ids_of(self._replay(Tracer(model, Source(0)), self._kept_draws(0)[0], 0))
        variables = variables_of(
            model,
            sites,
            np.vstack([*map(found.log_likelihood, tables)]),
            np.vstack([found.predicted(each, sources) for each in tables]),
            found.observed(),
            ids,
        )
        return Pointwise(self._answer_of([*map(found.own_draws, tables)]), variables)

    def _pointwise_by_replay(self) -> Pointwise:
        tracer, chains = Tracer(self.model(), Source(0)), self._replayable_draws()

        def traces() -> Iterator[EventLog]:
            for at, chain in enumerate(chains):
                ends = []
                for trace in self._replays(tracer, chain):
                    ends.append(trace.end)
                    yield trace
                chains[at] = _with_results(chain, tracer.draws(ends))

        variables = scores_by_replay(tracer, traces())
        return Pointwise(self._answer_of(chains), variables)

    def _answer_of(self, chains: list[Draws]) -> Answer:
        chains = [replace(each, kept=None, best=None, attempts=0) for each in chains]
        statistics = self.answer.statistics.copy() if self.kept_own else {}
        return Answer(chains, self.answer.markov, statistics=statistics)

    def _kept_draws(self, most: int) -> list[Draws]:
        """The draws that have kept their choices, thinned to about `most`."""
        most = max(most, _FEWEST_DRAWS)
        if self.kept_own:
            chains = (each.with_choices(most // len(self.chains) + 1) for each in self.chains)
            return [*filter(None, chains)]
        runs = self.chains[0].with_choices()
        count = min(
            most, _EXACT_DRAWS if len(runs) == 1 or runs.log_weights is not None else len(runs)
        )
        rows = np.random.default_rng(0).permutation(
            systematic_resample(weights_of(runs), count, 0.5)
        )
        return [_of_choices(_choices(runs)[rows])]

    def _tables(self) -> list[Draws]:
        from ..inference.compiled_graph.result_rows import results_of_choices

        assert self.observations is not None
        graph = self.observations.recording()
        chains = self._kept_draws(_MOST_TABLED // len(self.observations.observed()))
        return [_with_results(each, results_of_choices(graph, _choices(each))) for each in chains]

    def _replayable_draws(self) -> list[Draws]:
        """The draws to replay. A few are first checked to follow from their choices."""
        tracer, first = Tracer(model := self.model(), Source(0)), self._kept_draws(0)[0]
        events = len(self._replay(tracer, first, 0).events) + 1
        if model.effect & (Effect.RANDOM | Effect.EFFECTFUL):
            for row in range(min(len(first), _CHECKED_DRAWS, _MOST_REPLAYED // 10 // events + 2)):
                one, other = (self._replay(tracer, first, row).events for _ in range(2))
                if [each.score for each in one] != [each.score for each in other]:
                    raise _not_repeatable(model)
        return self._kept_draws(_MOST_REPLAYED // events)

    def _replays(self, tracer: Tracer, chain: Draws, *, prior: bool = False) -> Iterator[EventLog]:
        return (self._replay(tracer, chain, row, prior=prior) for row in range(len(chain)))

    def _replay(self, tracer: Tracer, chain: Draws, row: int, *, prior: bool = False) -> EventLog:
        """One draw's run on the data that it was fitted to."""
        kept = _choices(chain)[row]
        left = iter(() if self.table else chosen_in(kept))
        chooser = self.table.chooser(kept) if self.table else lambda *_: next(left, MISSING)

        def choose(*asked: Any) -> Value:
            if (value := chooser(*asked)) is MISSING:
                raise _not_repeatable(tracer.model)
            return value

        trace = tracer.trace(choose, prior=prior)
        known = self.kept_own and row < _CHECKED_DRAWS
        differs = known and trace.alive and not _are_alike(trace.end[RESULT], chain.values[row])
        if differs or not trace.alive or next(left, MISSING) is not MISSING:
            raise _not_repeatable(tracer.model)
        return trace


def _choices(chain: Draws) -> Any:
    assert chain.kept is not None
    return chain.kept.choices


def _with_choices(chain: Draws, choices: Any) -> Draws:
    assert chain.kept is not None
    return replace(chain, kept=replace(chain.kept, choices=choices))


def _of_choices(choices: Any) -> Draws:
    return Draws([None] * len(choices), kept=all_kept(choices))


def _with_results(chain: Draws, runs: Draws) -> Draws:
    return replace(chain, values=runs.values, predicts=runs.predicts)


def _are_alike(one: Value, other: Value) -> bool:
    """Whether two results could be the same. Engines may round differently."""
    if type(one) is float and type(other) is float:
        return not abs(one - other) > 1e-6 * (1 + abs(one))
    if isinstance(one, Map) and isinstance(other, Map):
        return all(_are_alike(item, other.lookup(key)) for key, item in islice(one.items(), 20))
    if has_end(one) and has_end(other):
        return all(map(_are_alike, realize(one)[:20], realize(other)))
    return not is_data(one) or equal(one, other) or (type(other) is float and one == other)


def _not_repeatable(model: Model) -> LambethError:
    return Unsupported(
        "a run of this query cannot be replayed from its choices: it has randomness outside "
        "`sample`, or uses a Python object that has changed. A simulator must draw from (rng), "
        "and under smc must not keep that generator past an observe",
        model.query.position,
    )
