"""Saved queries and chains. Loading runs nothing: a query is rebuilt when it is first needed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import Any

import numpy as np

from ...stdlib.errors import LambethError, Unsupported
from ...stdlib.values import Value, show
from ..compiler.query_compiler import Model
from ..inference.core.sampler import Snapshot
from ..posterior.draws import Draws
from .algorithms import ALGORITHMS, implementation
from .pickle_free_codec import Archive, decode, encode, upgrade_archive
from .plans import Plan

Record = dict[str, Any]
"""JSON, with arrays among its leaves."""


def record_of(plan: Plan, chains: list[Draws], states: list[Snapshot | None]) -> Record | None:
    if not plan.factory.markov or type(plan.name) is not str or plan.name not in ALGORITHMS:
        return None
    last = plan.seeds[-1]
    return {
        **{name: getattr(plan, name) for name in ("name", "engine", "burn", "thin")},
        "forgiving": plan.rejects_failures,
        "seed": [last.entropy, last.spawn_key],
        "options": {name: _try_encode(value) for name, value in plan.options.items()},
        "states": [
            _try_encode(state) for chain, state in zip(chains, states, strict=True) if chain
        ],
    }


def record_of_model(model: Model) -> Record:
    record = {"query": model.query.name, "fingerprint": fingerprint(model)}
    try:
        return record | {"program": encode((model.query, model.argument))}
    except LambethError as error:
        return record | {"program": None, "why": error.message}


def upgrade_record(record: Record) -> Record:
    """Convert the chains' record in a file of format 1, which also holds the query."""
    return record | {
        "program": upgrade_archive(record["program"]),
        "states": [*map(upgrade_archive, record["states"])],
        "options": {name: upgrade_archive(each) for name, each in record["options"].items()},
    }


def _try_encode(value: Value) -> Archive | None:
    with suppress(LambethError):
        return encode(value)
    return None


def fingerprint(model: Model) -> str:
    """A hash of a query's source and arguments, to catch a chain being given another's query."""
    text = show(model.query.closure.node.form) + show(model.argument, limit=1_000_000)
    return sha256(text.encode(errors="replace")).hexdigest()


def decode_model(record: Record) -> Model:
    if record["program"] is None:
        name = record["query"]
        raise Unsupported(
            f"{name} was not saved with its draws, since {record['why']}; load its program, and "
            f'call lisp.load_posterior(file, "{name}", *arguments), or to extend it '
            f'lisp.extend(posterior, samples, "{name}", *arguments)'
        )
    with reporting_damage():
        return Model(*decode(record["program"]))


def decode_plan(
    record: Record, model: Model, given: dict[str, Value]
) -> tuple[Plan, list[Snapshot | None]]:
    """The plan that the chains followed, and their states. `given` are options given again."""
    with reporting_damage():
        options = {name: decode(each) for name, each in record["options"].items() if each} | given
        if lacking := record["options"].keys() - options.keys():
            raise LambethError(f"the option {lacking.pop()} could not be saved; give it again")
        states = [each and decode(each) for each in record["states"]]
        name, engine, (entropy, key) = record["name"], record["engine"], record["seed"]
        seeds = [np.random.SeedSequence(entropy, spawn_key=key)] * len(states)
        settings = record["burn"], record["thin"], record["forgiving"]
        make = implementation(name, engine)
        return Plan(name, engine, model, make, options, seeds, *settings), states


@contextmanager
def reporting_damage() -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise LambethError("the saved query is damaged, or is from another version") from error
