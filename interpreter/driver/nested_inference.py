"""Inference inside a query: `conditional`, and `posterior`. An exact answer is a pure value."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from ...stdlib.distributions import Distribution
from ...stdlib.distributions.result_table import ResultTable
from ...stdlib.errors import Unsupported
from ...stdlib.random import Source
from ...stdlib.registry import Effect
from ...stdlib.run_state import EMPTY_MEMORY, RUN, Run, current_run
from ...stdlib.values import Value, Vector, as_key
from ..compiler.analysis.escape_analysis import is_plain_data
from ..compiler.query_compiler import Model
from ..inference.exact.depth_first import DepthFirstSearch, Obstacle
from ..inference.exact.enumeration import Barren, Enumeration
from ..posterior.draws import Draws
from ..posterior.findings import NOTES, Notes, inherit
from ..posterior.posterior import Posterior
from ..runtime.functions import NestedQuery, Query
from ..runtime.stack_depth import seldom_collecting
from .algorithms import all_options
from .answer_cache import answers_of, shared_answers
from .infer import infer
from .request import Request
from .sampled_conditional import FIRST_POOL, SampledConditional

ENUMERATION_STEPS = 5000
_FEW_ENTRIES = 8
_TRIES_APART = 200
"""The long listings that follow a failure of arrays, before those are tried again."""
_SOLVERS = ("enumerate", "exact")


class Conditional(NestedQuery):
    def __init__(self, query: Query, options: dict[str, Value]) -> None:
        self.value = query
        self.options = options
        self._key = _key_of(query, options)

    def __reduce__(self) -> tuple[Any, ...]:
        return Conditional, (self.value, self.options)

    def __call__(self, *arguments: Value) -> Distribution:
        key: Any = (self._key, *arguments, *map(type, arguments))
        try:
            known = (shared := shared_answers()).young.get(key)
        except TypeError:  # An array has no hash.
            key, known = (self._key, Vector(arguments)), None
        if known is not None or (known := shared.find(key)) is not None:
            return known  # type: ignore[no-any-return]
        if not (run := current_run()).inferring:
            return self._call_outside_inference(run, arguments)
        search = self._search_for(arguments)
        own, own_key = answers_of(run), (key, _memory_key(run) if search.remembers else None)
        if own.size and (known := own.find(own_key)) is not None:
            return known  # type: ignore[no-any-return]
        # The first long listing may only have been filling the caches.
        table = self._in_arrays(search, arguments, run) if search.long_listings > 1 else None
        found = table or search.table(Vector(arguments), run)
        if isinstance(found, ResultTable):
            if search.is_pure and not own.size:  # Else it may rest on a drawn answer.
                shared.put(key, found, len(found.logs))
            else:
                own.put(own_key, found, len(found.logs))
            return found
        answer = self._infer(Model(self.value, Vector(arguments), run.memory), found, run)
        own.put(own_key, answer, len(answer.logs) if type(answer) is ResultTable else FIRST_POOL)
        return answer

    def _in_arrays(
        self, search: DepthFirstSearch, arguments: tuple[Value, ...], run: Run
    ) -> ResultTable | None:
        from ..inference.vectorised.solver import enumerate_in_arrays

        memory = run.memory if search.remembers else EMPTY_MEMORY
        if not (answer := enumerate_in_arrays(Model(self.value, Vector(arguments), memory))):
            search.long_listings = -_TRIES_APART
            return None
        return _table_of_draws(answer.chains[0], answer.log_evidence)

    def _call_outside_inference(self, outer: Run, arguments: tuple[Value, ...]) -> Distribution:
        run = Run(outer.random)
        run.memory, token = outer.memory, RUN.set(run)
        try:
            with seldom_collecting():
                return self(*arguments)
        finally:
            RUN.reset(token)
            outer.memory = run.memory

    def _search_for(self, arguments: tuple[Value, ...]) -> DepthFirstSearch:
        """All arguments that hold no functions share one analysis of the query."""
        if not all(map(is_plain_data, arguments)) or type(self.value) is not Query:
            return DepthFirstSearch(Model(self.value, Vector(arguments)))
        shared = shared_answers()
        if (search := shared.find(self._key)) is None:
            shared.put(self._key, search := DepthFirstSearch(Model(self.value, None)), 100)
        return search  # type: ignore[no-any-return]

    def uses_memory(self, arguments: tuple[Value, ...]) -> bool:
        return self._search_for(arguments).remembers

    def _infer(self, model: Model, obstacle: Obstacle, run: Run) -> Distribution:
        """The answer for a query whose runs cannot simply be listed."""
        if (algorithm := self.options.get("algorithm")) in _SOLVERS:
            known = all_options(algorithm)
            limits = {name: each for name, each in self.options.items() if name in known}
            return _table_of(infer(model, Request(algorithm, options=limits), Source(0)))
        if obstacle is Obstacle.CONTINUOUS:
            return SampledConditional(model, self.options, run)
        with suppress(Unsupported), seldom_collecting():
            enumeration = Enumeration(model)
            enumeration.run.cache = run.cache
            if not (answer := enumeration.answer(ENUMERATION_STEPS, 1e-12)).findings:
                return _table_of(Posterior(answer, "enumerate", "trace"))
        pool = SampledConditional(model, self.options, run)
        if algorithm in (None, "auto") and (fit := pool.infer_by_auto()).answer.exact:
            return _table_of(fit)
        return pool

    def __repr__(self) -> str:
        return f"#<conditional {self.value.name}>"


def _memory_key(run: Run) -> Any:
    """Runs that have stored the same few data have equal keys."""
    memory = run.origin_of_memory()
    if len(memory) > _FEW_ENTRIES or not all(map(is_plain_data, memory.flat().values())):
        return memory
    return *memory.flat(), Vector(tuple(memory.flat().values()))


def _key_of(query: Query, options: dict[str, Value]) -> Any:
    node, captured = query.closure
    if not captured and not options:
        return node
    return node, Vector(captured), *((name, as_key(each)) for name, each in options.items())


def _table_of(fit: Posterior) -> Distribution:
    """An exact answer as a table, if it lists its results."""
    if not fit.answer.chains or fit.draws.log_weights is None:
        return fit
    return _table_of_draws(fit.draws, fit.log_evidence)


def _table_of_draws(draws: Draws, log_evidence: float | None) -> ResultTable:
    assert draws.log_weights is not None
    logs: dict[Any, float] = {}
    shares = draws.log_weights - np.logaddexp.reduce(draws.log_weights)
    for key, share in zip(map(as_key, draws.values), shares.tolist(), strict=True):
        logs[key] = float(np.logaddexp(logs[key], share)) if key in logs else share
    return ResultTable(logs, log_evidence or 0.0)


def nested_posterior(
    query: Query, argument: Value, options: dict[str, Value], seed: int | None
) -> Posterior:
    """`posterior` inside a query. An answer that is exact or has a seed is worked out once."""
    run, key = current_run(), (Posterior, _key_of(query, options), Vector((argument, seed)))
    if (known := answers_of(run).find(key)) is not None:
        inherit(known.health.findings, "a nested inference that is in doubt")
        return known  # type: ignore[no-any-return]
    is_listing = seed is None and type(run.random) is Barren
    source = Source(0 if is_listing else run.random.below(1 << 63) if seed is None else seed)
    model = Model(query, argument)
    fit = infer(model, Request.of(**options), source)
    NOTES.get(Notes()).has_estimates |= not fit.answer.exact
    if not fit.answer.exact and is_listing:
        raise Unsupported("enumerate cannot list the answers of a sampler; use smc or lmh")
    if (fit.answer.exact or seed is not None) and not model.effect & Effect.EFFECTFUL:
        answers_of(run).put(key, fit, FIRST_POOL + sum(map(len, fit.answer.chains)))
    return fit
