"""A fit's query, data and kept choices as plain data, so that it can predict after a load."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ...stdlib.errors import LambethError, Unsupported
from ...stdlib.random import Source
from ..posterior.algorithm_output import Answer
from ..posterior.draws import Draws
from ..posterior.kept_choices import NONE_KEPT, Kept, chosen_in
from ..posterior.posterior import Posterior
from ..prediction.fits import Fit
from .algorithms import implementation
from .pickle_free_codec import decode, encode
from .pinned_model import Pinned
from .plans import Plan, stage_model
from .saved_chains import Record, decode_model, record_of_model, reporting_damage

if TYPE_CHECKING:
    from ..graph import Graph
    from ..prediction.graph_choices import ChoiceTable

_KINDS: dict[type, int] = {float: 0, int: 1, bool: 2}
_OTHER = 3
_LARGEST_WHOLE = 2**53


class InferredFit(Fit):
    def __init__(self, posterior: Posterior, plan: Plan, pinned: Pinned) -> None:
        super().__init__(posterior, pinned.model)
        self.options = plan.options
        if plan.engine == "graph":
            self.graph = plan.problem
            if not (isinstance(plan.factory, type) or self.answer.mode):
                self.solve = _solver(plan.factory, plan.options)

    @cached_property
    def chains(self) -> list[Draws]:
        keeps_none = self.answer.exact or self.algorithm == "logic-sampling"
        if keeps_none and self.engine == "trace" and not self.answer.runs:
            from .runs_of_sums import runs_of

            self.answer.runs = runs_of(self.model())
        return super().chains

    def saved(self) -> Record:
        record: Record = {"kept": None, "table": None, "solver": None}
        try:
            record["model"] = record_of_model(self.model())
        except LambethError as error:
            record["model"] = {"query": "the query", "program": None, "why": error.message}
        with suppress(LambethError):
            if self.solve:
                record["solver"] = {name: encode(each) for name, each in self.options.items()}
            else:
                record["kept"] = [*map(_encode_kept, self.chains)]
                if table := self.table:
                    record["table"] = [table.blocks, np.array(table.order, int)]
        return record


class LoadedFit(Fit):
    """A fit read from a file. Each part of the saved query is rebuilt when first needed."""

    def __init__(self, posterior: Posterior, record: Record) -> None:
        super().__init__(posterior, cache(partial(decode_model, record["model"])))
        self.record = record

    def saved(self) -> Record:
        return self.record

    @cached_property
    def solve(self) -> Callable[[Graph], Answer] | None:  # type: ignore[override]
        if self.record["solver"] is None:
            return None
        options = {name: decode(each) for name, each in self.record["solver"].items()}
        return _solver(implementation(self.algorithm, self.engine), options)

    @cached_property
    def graph(self) -> Graph | None:  # type: ignore[override]
        """The fit's graph, or None if it had none or its choices are now laid out otherwise."""
        if self.solve:
            return stage_model(self.model(), patient=True)  # type: ignore[no-any-return]
        if self.table:
            with suppress(Unsupported):
                if self._suits(graph := stage_model(self.model(), patient=True)):
                    return graph  # type: ignore[no-any-return]
        return None

    @cached_property
    def table(self) -> ChoiceTable | None:
        if self.record["table"] is None:
            return super().table if self.solve else None
        from ..prediction.graph_choices import ChoiceBlock, ChoiceTable

        with reporting_damage():
            blocks, order = self.record["table"]
            return ChoiceTable([ChoiceBlock(*each) for each in blocks], order.tolist())

    @cached_property
    def chains(self) -> list[Draws]:
        if self.solve:
            return super().chains
        if self.record["kept"] is None:
            raise Unsupported("these draws were saved without their choices")
        with reporting_damage():
            found = [*map(_decode_draws, self.record["kept"])]
            if self.kept_own:
                pairs = zip(self.answer.chains, found, strict=True)
                return [replace(own, kept=each.kept) for own, each in pairs]
        return found

    def continuable_choices(self, plan: Plan) -> list[Kept]:
        """Each chain's kept choices, or none if a plan's new draws could not be added to them."""
        graph = plan.problem if plan.engine == "graph" else None
        if self.record["kept"] is None or (graph and not self._suits(graph)):
            return [NONE_KEPT] * len(self.answer.chains)
        kept = [each.kept or NONE_KEPT for each in self.chains]
        if graph:
            return [replace(each, choices=each.choices[:, : graph.width]) for each in kept]
        return kept

    def _suits(self, graph: Graph) -> bool:
        from ..prediction.graph_choices import table_of

        return table_of(graph) == self.table


def _solver(make: Any, options: dict[str, Any]) -> Callable[[Graph], Answer]:
    return lambda graph: make(graph, Source(0), **options)


def _encode_kept(draws: Draws) -> Record:
    kept = draws.kept or NONE_KEPT
    record = {
        "size": len(draws),
        "log_weights": draws.log_weights,
        "rows": kept.rows,
        "log_keys": kept.log_keys,
        "log_threshold": float(kept.log_threshold),
    }
    if kept.choices.dtype != object:
        return record | {"numbers": kept.choices, "histories": None}
    histories = [*map(chosen_in, kept.choices)]
    values = [*chain.from_iterable(histories)]
    kinds = [
        _OTHER
        if type(each) is int and abs(each) > _LARGEST_WHOLE
        else _KINDS.get(type(each), _OTHER)
        for each in values
    ]
    pairs = [*zip(kinds, values, strict=True)]
    others = encode(tuple(each for kind, each in pairs if kind == _OTHER))
    return record | {
        "numbers": np.array([each for kind, each in pairs if kind != _OTHER], float),
        "histories": [np.array([*map(len, histories)]), np.array(kinds, np.int8), others],
    }


def _decode_draws(record: Record) -> Draws:
    kept = Kept(record["rows"], record["log_keys"], record["log_threshold"], record["numbers"])
    if record["histories"]:
        lengths, kinds, archive = record["histories"]
        numbers, others, makers = (
            iter(record["numbers"].tolist()),
            iter(decode(archive)),
            [*_KINDS],
        )
        values = (
            next(others) if kind == _OTHER else makers[kind](next(numbers))
            for kind in kinds.tolist()
        )
        kept = kept.with_histories([*islice(values, length)] for length in lengths.tolist())
    return Draws([None] * record["size"], record["log_weights"], kept=kept)
