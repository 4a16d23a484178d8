"""Inference from the language: `posterior`, `doquery` and `conditional`.

The driver is imported by the first call, so that a program that infers nothing starts sooner.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain
from typing import Any

from ...stdlib.errors import LambethError, warn
from ...stdlib.keyword_options import KeywordName
from ...stdlib.random import Source
from ...stdlib.registry import Effect, Library
from ...stdlib.run_state import current_run
from ...stdlib.values import (
    Keyword,
    Map,
    Seq,
    Value,
    Vector,
    as_key,
    brief,
    iterate,
    lazily,
    truthy,
)
from ..compiler.query_compiler import Model
from ..expander.destructuring import AMPERSAND
from ..runtime.functions import Query
from .help import parameters

_RESULT, _LOG_WEIGHT, _PREDICTS = map(Keyword, ("result", "log-weight", "predicts"))
_NOTHING = Vector()
_ANGLICAN_OPTIONS = ("warmup", "stripdown")
"""Options of Anglican's `doquery` that would change nothing here."""


def as_query(value: Value) -> Query:
    if not isinstance(value, Query):
        raise LambethError(f"{brief(value)} is not a query")
    return value


def model_of(query: Query, argument: Value) -> Model:
    """A query on an argument, with a warning if the count is wrong, which would leave out data."""
    [written] = parameters(query.closure.node)
    if type(written) is Vector and (argument is None or type(argument) is Vector):
        given = len(argument or ())
        open_ended = any(each == AMPERSAND or type(each) is Keyword for each in written)
        if given != len(written) and not open_ended:
            message = f"{query.name} takes {brief(written)}, but was given {given} argument"
            warn(message + "s" * (given != 1))
    return Model(query, argument)


def keyword_options(items: tuple[Value, ...]) -> dict[str, Value]:
    """`:number-of-particles 10` as `number_of_particles=10`. Keywords that name things are text."""
    if len(items) == 1 and isinstance(items[0], Map):
        items = tuple(part for entry in items[0] for part in entry)
    if len(items) % 2 or not all(type(key) is Keyword for key in items[::2]):
        raise LambethError(f"options are keywords, each with a value, not {brief(Vector(items))}")
    options: dict[str, Value] = {
        KeywordName(key.text.replace("-", "_").rstrip("?")): value
        for key, value in zip(items[::2], items[1::2], strict=True)
    }
    for name in ("algorithm", "engine"):
        if type(options.get(name)) is Keyword:
            options[name] = options[name].text
    return options


def split_argument(rest: tuple[Value, ...], default: Value = None) -> tuple[Value, ...]:
    """What follows a query in a call, led by its argument or, if it has only options, a default."""
    return (default, *rest) if not rest or type(rest[0]) is Keyword else rest


def check_seed(seed: Value) -> int:
    if type(seed) is not int or seed < 0:
        raise LambethError(f"a seed is a whole number that is not negative, not {brief(seed)}")
    return seed


def source_for_seed(seed: Value) -> Source:
    """The source for one inference: from its own seed, or else from the current run's."""
    return Source(current_run().random.below(1 << 63) if seed is None else check_seed(seed))


@Library("lambeth.core")("posterior", effect=Effect.RANDOM)
def posterior(query: Value, *rest: Value) -> Value:
    """`(posterior query arguments? & options)` infers, with options such as `:algorithm :smc`,
    `:samples 10000` and `:seed 1`. It prints as a summary, and another query can sample it."""
    from ..driver.infer import Request, infer

    argument, *items = split_argument(rest)
    options = keyword_options(tuple(items))
    seed = options.pop("seed", None)
    if current_run().inferring:
        from ..driver.nested_inference import nested_posterior

        seed = None if seed is None else check_seed(seed)
        return nested_posterior(as_query(query), argument, options, seed)
    source = source_for_seed(seed)
    model = model_of(as_query(query), argument)
    return infer(model, Request.of(**options), source, seeded=seed is not None)


@Library("lambeth.core")("learn", effect=Effect.RANDOM)
def learn(query: Value, *rest: Value) -> Value:
    """`(learn query arguments? & options)` trains a proposal on the query's own simulations, for
    data shaped like these. Give it to `posterior` as `:proposal`."""
    from ..driver import learn as learning

    argument, *items = split_argument(rest)
    options = keyword_options(tuple(items))
    source = source_for_seed(options.pop("seed", None))
    return learning.learn(model_of(as_query(query), argument), source, **options)


@Library("anglican.core")("doquery", effect=Effect.RANDOM)
def doquery(algorithm: Value, query: Value, argument: Value = None, *items: Value) -> Seq:
    """`(doquery :lmh query arguments & options)` is an endless lazy sequence of samples, each a map
    of `:result`, `:log-weight` and `:predicts`. `:drop-invalid false` keeps those of no weight."""
    streams = _short_streams()
    key = as_query(query).closure.node, algorithm, _gaps_in(argument), *map(as_key, items)
    if (history := streams.history_of(key)) and history.is_short:
        rows = history.short_stream(query, argument, current_run().random)
    else:
        rows = _planned_stream(key, query, argument, (Keyword("algorithm"), algorithm, *items))
    return lazily(
        Map({_LOG_WEIGHT: weight, _RESULT: result, _PREDICTS: _NOTHING if made is None else made})
        for result, weight, made in rows
    )


def _gaps_in(argument: Value) -> int:
    """A bit for each leading argument that is nil or empty. A new such gap is checked afresh."""
    gaps = 0
    for each in argument.items()[:8] if type(argument) is Vector else (argument,):
        gaps = 2 * gaps + (each is None or (type(each) is Vector and not len(each)))
    return gaps


@cache
def _short_streams() -> Any:
    """The module. An import statement would add a twentieth to a short `doquery`."""
    from ..driver import short_streams

    return short_streams


def _planned_stream(
    key: Any, query: Query, argument: Value, items: tuple[Value, ...]
) -> Iterator[tuple[Value, float, Value]]:
    from ..driver.algorithms import all_options
    from ..driver.infer import Request, stream
    from ..driver.keep_invalid_samples import stream_with_invalid
    from ..driver.short_streams import new_history

    options = keyword_options(items)
    seed, drops_invalid = options.pop("seed", None), truthy(options.pop("drop_invalid", True))
    request = Request.of(**options)
    for name in request.options.keys() - all_options(request.algorithm):
        del request.options[name]
        if name not in _ANGLICAN_OPTIONS:
            message = f"{request.algorithm} has no option :{name.replace('_', '-')}; it is ignored"
            warn(message)
    streamed = stream if drops_invalid else stream_with_invalid
    model = Model(query, argument)
    rows = chain.from_iterable(streamed(model, request, source_for_seed(seed)))
    # With a seed, the draws must not depend on what was called before.
    history = new_history(key, model, request) if seed is None and drops_invalid else None
    return history.counted(rows) if history else rows


@Library("anglican.emit")("conditional", effect=Effect.RANDOM)
def conditional(query: Value, *items: Value) -> Callable[..., Value]:
    """`(conditional query algorithm? & options)` is a function from the query's arguments to the
    distribution of its result. That is exact where the query can be enumerated."""
    from ..driver.nested_inference import Conditional

    options = keyword_options((Keyword("algorithm"), *items) if len(items) % 2 else items)
    return Conditional(as_query(query), options)


@Library("anglican.emit")("%call-conditional", effect=Effect.RANDOM)
def call_conditional(query: Value, arguments: Value) -> Value:
    return conditional(query)(*iterate(arguments))
