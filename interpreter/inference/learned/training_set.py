"""Simulated runs as arrays, and batches of them that all have the same shapes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.matrix.arrays import Array
from .choice_layout import ChoiceColumns, ChoiceValues, PlacedChoices
from .choice_priors import COUNT, PriorColumns
from .network import ChoiceInputs, Layers, Network, Tensor, log_ratios
from .proposal import LearnedProposal
from .simulation import SimulatedRun

_MOST_RUNS, _FEWEST_RUNS = 128, 16
_CHOICES, _CELLS = 2048, 8192
"""About how many choices, and cells of data, a batch has at most."""


def choice_columns(
    runs: Sequence[SimulatedRun], random: np.random.Generator
) -> tuple[ChoiceColumns, Array, Array]:
    """The choices of some runs, with their numbers and scores. A count is spread evenly."""
    rows = [choice for run in runs for choice in run.choices]
    sites, occurrences, x, scores, priors = zip(*rows, strict=True) if rows else [()] * 5
    columns = ChoiceColumns(np.array(sites, int), np.array(occurrences, int), PriorColumns(priors))
    spread = (columns.priors.kinds == COUNT) * (random.random(len(x)) - 0.5)
    return columns, np.array(x, float) + spread, np.array(scores, float)


class TrainingBatch(NamedTuple):
    data: tuple[Tensor, ...]
    given: ChoiceInputs
    values: ChoiceValues
    counted: Tensor
    """Whether each choice is one to propose, and not padding."""
    firsts: Tensor
    """Where the first choice of each choice's run is."""


def mean_gain(xp: Any, network: Network, weights: Layers, batch: TrainingBatch) -> Tensor:
    """The mean over some runs of the log of proposal over prior."""
    given, values = batch.given, batch.values
    added = network.embed(xp, weights, given.slot, values.features, values.place)
    before = xp.cumsum(added, 0) - added
    is_later = xp.arange(len(added)) > batch.firsts
    last = xp.roll(added, 1, 0) * is_later[:, None]
    data = network.encode(xp, weights, *batch.data)
    law = network.decode(xp, weights, data, given, before - before[batch.firsts], last)
    ratios = log_ratios(xp, law, values.number, values.log_prior, values.place)
    return xp.where(batch.counted, ratios, 0).sum() / len(batch.data[0])


class TrainingSet:
    def __init__(self, proposal: LearnedProposal, random: np.random.Generator) -> None:
        self.proposal, self.random = proposal, random
        self.blocks: list[list[Array]] = []
        """The arrays of each addition: three for the data, the runs' lengths, and the choices'."""
        self.count = self.batch_runs = self.batch_choices = 0
        self.starts = np.zeros(0, int)

    @property
    def size_in_bytes(self) -> int:
        return sum(each.nbytes for block in self.blocks for each in block)

    def add(self, runs: Sequence[SimulatedRun]) -> None:
        data = self.proposal.data.inputs([run.observed for run in runs], is_training=True)
        columns, x, scores = choice_columns(runs, self.random)
        choices = PlacedChoices(self.proposal.choices, columns)
        owners = np.repeat(np.arange(len(runs)), [len(run.choices) for run in runs])
        given, values = choices.inputs(owners, data[1][owners]), choices.values(x, scores)
        own = [each[choices.known] for each in (*given[1:], *values, choices.proposed)]
        own = [each.astype(np.float32) if each.dtype == float else each for each in own]
        lengths = np.bincount(owners[choices.known], minlength=len(runs))
        self.blocks.append([*data, lengths, *own])
        self.count += len(runs)
        if not self.batch_runs:
            fitting = min(_CHOICES / lengths.mean(), _CELLS / data[0][0, ..., 0].size, _MOST_RUNS)
            self.batch_runs = count = max(int(fitting), _FEWEST_RUNS)
            self.batch_choices = int(count * lengths.mean() + 2 * count**0.5 * lengths.std())

    def batch(self, rows: Array) -> TrainingBatch:
        """Some runs. Their choices are padded to one length, or now and then cut short."""
        if len(self.starts) < self.count:
            self.blocks = [[*map(np.concatenate, zip(*self.blocks, strict=True))]]
            self.starts = self.blocks[0][3].cumsum() - self.blocks[0][3]
        grid, counts, summary, lengths, *own = self.blocks[0]
        ends, places = lengths[rows].cumsum(), np.arange(self.batch_choices)
        owners = ends.searchsorted(places, "right").clip(max=len(rows) - 1).astype(np.int32)
        firsts, is_real = (ends - lengths[rows])[owners], places < ends[-1]
        sources = np.where(is_real, self.starts[rows][owners] + places - firsts, 0)
        *own, counted = (each[sources] for each in own)
        return TrainingBatch(
            (grid[rows], counts[rows], summary[rows]),
            ChoiceInputs(owners, *own[:4]),
            ChoiceValues(*own[4:]),
            counted & is_real,
            firsts.clip(max=len(places) - 1).astype(np.int32),
        )
