"""Choices as a network's input: a slot for each form and occurrence, and standardised values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....stdlib.matrix.arrays import Array
from .choice_priors import COUNT, KINDS, LISTED, OPAQUE, REAL, PriorColumns
from .data_layout import centres_and_scales, standardise
from .network import ChoiceInputs, squash

_MOST_SLOTS, _MOST_OCCURRENCES = 128, 32
_FEWEST_SEEN = 8
"""Later occurrences of a form, which few runs have, share its last slot."""


class ChoiceValues(NamedTuple):
    """The values of some choices, as `embed` and `log_ratios` take them."""

    features: Array
    place: Array
    number: Array
    log_prior: Array


class ChoiceColumns(NamedTuple):
    sites: Array
    occurrences: Array
    priors: PriorColumns

    @property
    def keys(self) -> Array:
        return np.asarray(self.sites * KINDS + self.priors.kinds)


@dataclass
class ChoiceLayout:
    """A head is a `sample` form with one kind of prior."""

    keys: Array
    slot_counts: Array
    listed: Array
    """The length of the longest list of values."""
    scales: Array
    """For each head, those of the free value, the value itself, its centre and its log spread."""

    @classmethod
    def fit(cls, choices: ChoiceColumns, x: Array) -> ChoiceLayout:
        priors, (keys, heads) = choices.priors, np.unique(choices.keys, return_inverse=True)
        columns = np.column_stack([priors.to_free(x)[0], x, priors.centre, np.log(priors.spread)])
        counts, scales = [], []
        for head in range(len(keys)):
            seen = np.bincount(choices.occurrences[heads == head]) >= _FEWEST_SEEN
            counts.append(np.flatnonzero(seen).max(initial=0) + 1)
            scales.append(centres_and_scales(columns[heads == head]))
            scales[-1][1, 0] = scales[-1][1, 0] or 1.0
        most = _MOST_OCCURRENCES
        while most > 1 and np.minimum(counts, most).sum() > _MOST_SLOTS:
            most -= 1
        listed = max(len(each.values) for each in priors.priors)
        return cls(keys, np.minimum(counts, most), np.array(listed), np.array(scales))

    @property
    def slot_heads(self) -> tuple[int, ...]:
        return tuple(np.repeat(np.arange(len(self.keys)), self.slot_counts).tolist())


class PlacedChoices:
    """Some choices, each with its head. Those that training never met are not `known`."""

    def __init__(self, layout: ChoiceLayout, choices: ChoiceColumns) -> None:
        self.layout, self.choices, self.priors = layout, choices, choices.priors
        self.heads = layout.keys.searchsorted(keys := choices.keys).clip(max=len(layout.keys) - 1)
        self.known = layout.keys[self.heads] == keys
        self.scales = layout.scales[self.heads].transpose(1, 0, 2)
        self.log_masses = self.priors.log_masses(int(layout.listed))
        is_blank = (self.priors.kinds == LISTED) & ~(self.log_masses > -np.inf).any(1)
        self.proposed = self.known & (self.priors.kinds != OPAQUE) & ~is_blank

    def inputs(self, data_sets: Array, rows: Array) -> ChoiceInputs:
        """`rows` is the length of each choice's data."""
        counts, turn, priors = self.layout.slot_counts, self.choices.occurrences, self.priors
        slots = (counts.cumsum() - counts)[self.heads] + np.minimum(turn, counts[self.heads] - 1)
        moments = np.column_stack([priors.centre, np.log(priors.spread)])
        progress = np.log1p(turn) / 2, np.minimum((turn + 1) / np.maximum(rows, 1), 2), turn < rows
        features = np.column_stack([standardise(moments, self.scales[..., 2:]), *progress])
        data_sets, slots, turn = (each.astype(np.int32) for each in (data_sets, slots, turn))
        return ChoiceInputs(
            data_sets, slots, turn, features.astype("f"), self.log_masses.astype("f")
        )

    def values(self, x: Array, scores: Array) -> ChoiceValues:
        """`x` is a place in a list or a number, and a count has been spread over its interval."""
        free, log_slope = self.priors.to_free(x)
        is_listed = (self.priors.kinds == LISTED) & (x < self.layout.listed)
        features = standardise(np.column_stack([free, x]), self.scales[..., :2])
        with np.errstate(all="ignore"):
            z = (free - self.scales[0, :, 0]) * self.scales[1, :, 0]
            log_prior = scores + log_slope + np.log(np.hypot(1, z / 3) / self.scales[1, :, 0])
        is_number = np.isin(self.priors.kinds, (REAL, COUNT)) & np.isfinite(log_prior)
        return ChoiceValues(
            features,
            np.where(is_listed, x, -1).astype(np.int32),
            squash(np, np.where(is_number, z, 0)),
            np.where(is_number, log_prior, np.inf),
        )

    def to_values(self, number: Array) -> Array:
        """The inverse of the `number` that `values` gives."""
        with np.errstate(over="ignore"):
            z = 3 * np.sinh(number / 3)
        return self.priors.from_free(self.scales[0, :, 0] + z / self.scales[1, :, 0])
