"""`doquery` in a loop: a few draws at a time, for ever new arguments.

Once a query's streams have been short a few times, the next ones skip the lint, the choice of
engine and the plan. They run on traces, whose code suits any argument.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ...stdlib.random import Source
from ...stdlib.run_state import RUN
from ...stdlib.values import Value
from ...stdlib.weights import Weights
from ..compiler.query_compiler import Model
from ..inference.core.batch_sizing import Pacer
from ..inference.core.sampler import Control, Sampler
from ..posterior.draws import Draws
from ..posterior.findings import NOTES, Notes, taking_notes
from ..runtime.error_positions import locate
from ..runtime.functions import Query
from ..runtime.pauses import RESULT
from ..syntax.vars import code_cache
from .algorithms import engines_of, implementation
from .fits_as_priors import inherit_from_fits, weighs_a_sampled_fit
from .infer import JUDGED_DRAWS, Reporter, rows_of, stream_rest
from .job_runner import JobRunner
from .request import Request

SHORT = JUDGED_DRAWS
TRIAL_CALLS = 4
_MOST_KINDS, _LONGEST_FIRST = 1000, 128
_TINY = 32
_STEPPED = ("importance", "rejection", "lmh", "rmh")
"""The algorithms whose draws are just those of `next_run`."""

Row = tuple[Value, float, Value]


class StreamHistory:
    """The calls of one query with one algorithm and options."""

    def __init__(self, request: Request, factory: Any) -> None:
        self.request, self.factory = request, factory
        is_whole = not request.burn and request.thin == 1
        self.is_stepped = is_whole and request.algorithm in _STEPPED
        self.notes = Notes()
        self.calls = 0
        self.read = 0
        """How many draws have been read from the latest stream."""

    @property
    def is_short(self) -> bool:
        return self.calls >= TRIAL_CALLS and self.read < SHORT

    def counted(self, rows: Iterable[Row]) -> Iterator[Row]:
        """A stream that was planned in full, whose length is noted as it is read."""
        self.calls, self.read = self.calls + 1 if self.read < SHORT else 1, 0
        return self._counting(rows)

    def _counting(self, rows: Iterable[Row]) -> Iterator[Row]:
        for self.read, row in enumerate(rows, 1):
            yield row

    def short_stream(self, query: Query, argument: Value, source: Source) -> Iterator[Row]:
        model, request = Model(query, argument), self.request
        model.scored = False
        if not model.has_plain_data:
            with taking_notes() as notes:
                inherit_from_fits(model)
            Reporter().tell(notes.inherited.values())
        try:
            sampler = self.factory(model, source, **request.options)
        except Exception as error:
            raise locate(error, query.position) from error.__cause__
        expected, self.read = self.read, 0
        return self._rows(sampler, source, expected)

    def _rows(self, sampler: Any, source: Source, expected: int) -> Iterator[Row]:
        """`expected` is the length of the last stream. If that was tiny, so many draws are first
        made with no batch, whose arrays would cost more than they do."""
        request, notes, read = self.request, self.notes, 0
        if self.is_stepped and expected <= _TINY:
            tokens = NOTES.set(notes), RUN.set(sampler.run)
            try:
                rows = _next_rows(sampler, expected or 1)
            except Exception as error:
                raise locate(error, sampler.model.query.position) from error.__cause__
            finally:
                NOTES.reset(tokens[0])
                RUN.reset(tokens[1])
            if notes.inherited:
                self._tell_inherited()
            for row in rows:
                self.read = read = read + 1
                yield row
        control = Control(request.burn or 0, request.thin, pacer=_Doubling(expected))
        control.resampler = source
        runner, batches = JobRunner(sampler, control), []
        while read < SHORT:
            token = NOTES.set(notes)
            try:
                with sampler.running():
                    draws = next(runner.steps, None)
            finally:
                NOTES.reset(token)
            if notes.inherited:
                self._tell_inherited()
            if draws is None:
                return
            if isinstance(draws, Draws):
                batches.append(draws)
                for row in rows_of(draws):
                    self.read = read = read + 1
                    yield row
        runner.drawn = read
        for batch in stream_rest(runner, Reporter(), batches):
            yield from batch

    def _tell_inherited(self) -> None:
        Reporter().tell(self.notes.inherited.values())
        self.notes.inherited.clear()


def _next_rows(sampler: Any, count: int) -> Iterable[Row]:
    rows, ends, is_plain = [], [], not sampler.remembers
    for _ in range(count):
        end, weight = sampler.next_run()
        is_plain &= type(weight) is float
        ends.append(end)
        rows.append((end[RESULT], weight, None))
    if is_plain:
        return rows
    return rows_of(sampler.weighted(ends, Weights.of([row[1] for row in rows]), count))


class _Doubling(Pacer):
    """The first batch is as long as the last stream was. No size depends on the clock, so the
    caller's generator is left in the same state each time."""

    def __init__(self, size: int) -> None:
        self.size = min(max(size, 1), _LONGEST_FIRST)

    def timed(self, most: int) -> AbstractContextManager[int]:  # type: ignore[override]
        size = min(self.size, most)
        self.size = min(2 * self.size, SHORT)
        return nullcontext(size)


@code_cache
def _histories() -> dict[Any, StreamHistory]:
    return {}


def history_of(key: Any) -> StreamHistory | None:
    return _histories().get(key)


def new_history(key: Any, model: Model, request: Request) -> StreamHistory | None:
    """A record for these calls, if their algorithm is a sampler that may run on traces."""
    is_plain = not (request.prior or request.timeout or request.reject_failures)
    if request.algorithm == "auto" or request.engine not in (None, "trace") or not is_plain:
        return None
    if "trace" not in engines_of(request.algorithm) or "proposal" in request.options:
        return None
    if weighs_a_sampled_fit(model):  # Whether its draws can serve depends on each call's data.
        return None
    factory = implementation(request.algorithm, "trace")
    if not (isinstance(factory, type) and issubclass(factory, Sampler)):
        return None
    if len(histories := _histories()) > _MOST_KINDS:
        histories.clear()
    return histories.setdefault(key, StreamHistory(request, factory))
