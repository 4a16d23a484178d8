"""Posteriors from files, whose chains can go on."""

from __future__ import annotations

from contextvars import copy_context
from dataclasses import dataclass, replace

from ...stdlib.context import RUN, Run
from ...stdlib.data.files import FileName
from ...stdlib.errors import LambethError
from ...stdlib.random import Source
from ...stdlib.values import Value
from ..compiler.programs import Model
from ..report.files import read
from ..report.posterior import Posterior
from ..results.draws import Draws
from ..results.kept import NONE_KEPT
from ..runtime.faults import located
from ..runtime.stack import make_room
from .plans import Request
from .posteriors import Extender, Past
from .saved import Record, fingerprint, model_in, plan_in


def load(path: FileName) -> Posterior:
    answer, facts = read(path)
    posterior = Posterior(answer, facts["algorithm"], facts["engine"], partial=facts["partial"])
    if record := facts.get("chains"):
        posterior.extender = Loaded(record, answer.chains)
    return posterior


@dataclass(frozen=True)
class Loaded:
    record: Record
    chains: list[Draws]

    def saved(self) -> Record:
        return self.record

    def __call__(self, samples: int, **options: Value) -> Posterior:
        def extended() -> Posterior:
            make_room()
            if RUN not in copy_context():
                RUN.set(Run(Source(), inferring=False))
            with located():
                return self._on(model_in(self.record), samples, options)

        return copy_context().run(extended)

    def with_model(self, model: Model, samples: int, options: dict[str, Value]) -> Posterior:
        if fingerprint(model) != self.record["fingerprint"]:
            raise LambethError(
                f"these draws are of {self.record['query']}, and this query or its arguments are "
                "not what they were then"
            )
        return self._on(model, samples, options)

    def _on(self, model: Model, samples: int, options: dict[str, Value]) -> Posterior:
        again = {name: options.pop(name) for name in self.record["options"].keys() & options.keys()}
        model.keeps = True
        plan, states = plan_in(self.record, model, again)
        chains = [replace(each, kept=NONE_KEPT) for each in self.chains]
        past = Past(chains, [], plan.pinned)
        return Extender(plan, Request(plan.name), past, states)(samples, **options)
