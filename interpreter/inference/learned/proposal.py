"""A trained proposal: plain arrays, which save without pickle and run under NumPy."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ....stdlib.data.files import FileName
from ....stdlib.errors import LambethError
from ....stdlib.noise.streams import Layout
from ....stdlib.values import Value, brief
from ...compiler.query_compiler import Model
from ...posterior.array_files import reading_arrays, write_arrays
from .choice_layout import ChoiceLayout
from .data_layout import DataLayout
from .network import Encoding, Layers, Network
from .query_outline import QueryOutline
from .simulation import REFERENCE_RUNS, noise_layouts, read_data

FORMAT, VERSION = "lambeth proposal", 1


@dataclass(eq=False, repr=False)
class LearnedProposal:
    """What `learn` gives, for the option `proposal` of `importance`, `smc` and `auto`."""

    query: str
    fingerprint: str
    data: DataLayout
    choices: ChoiceLayout
    weights: dict[str, Any] = field(default_factory=dict)
    runs: int = 0
    """The simulations that it was trained on."""
    gain: float = 0.0
    """How much more likely than the prior it makes the true choices of fresh runs, in nats."""
    ending: str = ""
    """Why training stopped."""

    @property
    def network(self) -> Network:
        shape, choices = tuple(self.data.shape.tolist()), self.choices
        return Network(shape, bool(self.data.is_set), choices.slot_heads, int(choices.listed))

    def save(self, path: FileName) -> None:
        """Write it to a file, for `load_proposal`. Of the query, that holds a name and a hash."""
        parts = {"data": vars(self.data), "choices": vars(self.choices), "weights": self.weights}
        arrays = {f"{part}.{key}": each for part in parts for key, each in parts[part].items()}
        facts = {name: each for name, each in vars(self).items() if name not in parts}
        write_arrays(path, {"format": FORMAT, "version": VERSION, "facts": facts}, arrays)

    def __repr__(self) -> str:
        return (
            f"#<proposal for {self.query}: {self.gain:.2f} nats better than the prior after "
            f"{self.runs:,} runs; {self.ending}>"
        )


def load_proposal(path: FileName) -> LearnedProposal:
    with reading_arrays(path, FORMAT, VERSION, "proposal") as (manifest, arrays):
        parts: dict[str, Any] = {"data": {}, "choices": {}, "weights": {}}
        for name, array in arrays.items():
            part, key = name.split(".")
            parts[part][key] = array
        layouts = DataLayout(**parts["data"]), ChoiceLayout(**parts["choices"])
        facts = manifest["facts"]
        named = facts.pop("query"), facts.pop("fingerprint")
        return LearnedProposal(*named, *layouts, parts["weights"], **facts)


class AppliedProposal(NamedTuple):
    """A proposal that has read one model's data."""

    proposal: LearnedProposal
    outline: QueryOutline
    encoding: Encoding
    rows: int
    observations: int
    is_sequential: bool
    noise_layouts: dict[str, Layout]
    novelty: str | None
    """How the data differ from all those of training, if they do."""


_APPLIED: WeakKeyDictionary[Model, AppliedProposal] = WeakKeyDictionary()


def apply_proposal(proposal: Value, model: Model) -> AppliedProposal:
    """Run the network on a model's data, once for all of its jobs."""
    if not isinstance(proposal, LearnedProposal):
        raise LambethError(
            f"a proposal is what learn or load-proposal gives, not {brief(proposal)}"
        )
    if model in _APPLIED and _APPLIED[model].proposal is proposal:
        return _APPLIED[model]
    if (outline := QueryOutline(model.query)).fingerprint != proposal.fingerprint:
        name = model.query.name
        raise LambethError(
            f"{name}, or a definition that it uses, has changed since this proposal was learned; "
            "learn it again, and pass data that change as arguments"
            if name == proposal.query
            else f"this proposal was learned for {proposal.query}, and {name} is another query",
            model.query.position,
        )
    layout = proposal.data
    data = read_data(model, outline, REFERENCE_RUNS if len(layout.covariates) else 1)
    grid, counts, summary = layout.inputs([data], is_training=False)
    with np.errstate(all="ignore"):
        encoding = proposal.network.encode(np, Layers(proposal.weights), grid, counts, summary)
    sizes = int(counts[0]), len(data.numbers), data.is_sequential
    noise, novelty = noise_layouts(model, outline), layout.novelty(data)
    _APPLIED[model] = AppliedProposal(proposal, outline, encoding, *sizes, noise, novelty)
    return _APPLIED[model]
