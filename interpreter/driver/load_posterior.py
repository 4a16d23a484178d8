"""Loading a posterior from a file, so that it can predict and its chains can be extended."""

from __future__ import annotations

from contextvars import copy_context
from dataclasses import dataclass, replace

from ...stdlib.data.files import FileName
from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ...stdlib.run_state import RUN, Run
from ...stdlib.values import Value
from ..compiler.query_compiler import Model
from ..posterior.draws import Draws
from ..posterior.file_format import read
from ..posterior.kept_choices import NONE_KEPT
from ..posterior.posterior import Posterior
from ..runtime.error_positions import located
from ..runtime.stack_depth import make_room
from .pinned_model import Pinned
from .request import Request
from .run_and_extend import ChainExtender, EarlierDraws
from .saved_chains import (
    Record,
    decode_model,
    decode_plan,
    fingerprint,
    reporting_damage,
    upgrade_record,
)
from .saved_predictor import LoadedFit


def load(path: FileName, given: Model | None = None) -> Posterior:
    """`given` is the fit's query and data, for a file that could not hold them."""
    return copy_context().run(_load, path, given)


def _load(path: FileName, given: Model | None) -> Posterior:
    """A posterior runs its query in the context that made it, so the context is given a run."""
    if RUN not in copy_context():
        RUN.set(Run(Source(), inferring=False))
    answer, facts = read(path)
    posterior = Posterior(answer, facts["algorithm"], facts["engine"], partial=facts["partial"])
    posterior.replayer = fit = LoadedFit(posterior, facts["fit"]) if facts.get("fit") else None
    if fit and given:
        _check_same(given, fit.record["model"])
        fit.model = Pinned(given).model
    if record := facts.get("chains"):
        with reporting_damage():
            model = fit.record["model"] if fit else (record := upgrade_record(record))
        posterior.extender = LoadedExtender(record, model, answer.chains, fit)
    return posterior


def _check_same(model: Model, record: Record) -> None:
    if fingerprint(model) != record.get("fingerprint"):
        raise LambethError(
            f"these draws are of {record['query']}, and this query or its arguments are "
            "not what they were then"
        )


@dataclass(frozen=True)
class LoadedExtender:
    record: Record
    model: Record
    chains: list[Draws]
    fit: LoadedFit | None

    def saved(self) -> Record:
        return self.record

    def __call__(self, samples: int, **options: Value) -> Posterior:
        make_room()
        with located():
            model = self.fit.model() if self.fit else decode_model(self.model)
            return self._extend(model, samples, options)

    def with_model(self, model: Model, samples: int, options: dict[str, Value]) -> Posterior:
        _check_same(model, self.model)
        return self._extend(model, samples, options)

    def _extend(self, model: Model, samples: int, options: dict[str, Value]) -> Posterior:
        again = {name: options.pop(name) for name in self.record["options"].keys() & options.keys()}
        model.keeps = True
        plan, states = decode_plan(self.record, model, again)
        kept = self.fit.continuable_choices(plan) if self.fit else [NONE_KEPT] * len(self.chains)
        chains = [replace(each, kept=own) for each, own in zip(self.chains, kept, strict=True)]
        past = EarlierDraws(chains, [], plan.pinned)
        return ChainExtender(plan, Request(plan.name), past, states)(samples, **options)
