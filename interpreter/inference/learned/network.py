"""The network, over an array namespace `xp`: JAX's while it is trained, and NumPy when it is used.

`encode` runs once for a data set. For each choice, `decode` reads that, the choice's prior, and a
state which is the sum of what `embed` made of the run's earlier choices. So nothing is recurrent,
and training handles all the choices of many runs at once. A choice's slot stands for its form and
its occurrence, and has a few weights of its own.
"""

from __future__ import annotations

from math import log, pi, prod
from typing import Any, NamedTuple

import numpy as np

Tensor = Any

HIDDEN, STATE, CHANNELS, COMPONENTS = 64, 32, 16, 8
_CONTEXT = 64
"""The width of the network that reads the data. It is doubled for a large input."""
WINDOW = (-1, 0, 1, 2)
"""The nth choice of a form sees the rows of the data that are so far from the nth."""
_MOST_FLAT = 1024
_LARGEST_MAP = 160
"""A picture's features are pooled until they have no more cells than this."""
_LEAST_PRIOR_SHARE = 1e-3
_NEVER = -1e9


class Encoding(NamedTuple):
    """Each array has a first axis for the data sets."""

    context: Tensor
    by_slot: Tensor
    by_row: Tensor


class ChoiceInputs(NamedTuple):
    """Each array has a first axis for the choices."""

    data_set: Tensor
    slot: Tensor
    row: Tensor
    prior: Tensor
    log_masses: Tensor


class ChoiceLaw(NamedTuple):
    """A proposal for each of some choices: normals for a number, and masses for a listed value."""

    log_shares: Tensor
    """Of the prior, and of the rest."""
    log_weights: Tensor
    means: Tensor
    log_sds: Tensor
    log_tilts: Tensor
    """The log of a listed value's mass over its mass under the prior."""


def squash(xp: Any, x: Tensor) -> Tensor:
    """A bijection that leaves small numbers almost as they are, and takes the log of large ones."""
    return 3 * xp.arcsinh(x / 3)


def _activate(xp: Any, x: Tensor) -> Tensor:
    """SiLU, of twice the number."""
    return x + x * xp.tanh(x)


def log_sum(xp: Any, logs: Tensor) -> Tensor:
    top = logs.max(-1, keepdims=True)
    return top + xp.log(xp.exp(logs - top).sum(-1, keepdims=True))


def _neighbourhoods(
    xp: Any, grid: Tensor, down: tuple[int, ...], across: tuple[int, ...]
) -> Tensor:
    """Each cell's channels beside those of the cells at some offsets."""
    _, rows, columns, _ = grid.shape
    margins = (0, 0), (-down[0], down[-1]), (-across[0], across[-1]), (0, 0)
    padded = xp.pad(grid, margins)
    corners = np.ndindex(len(down), len(across))
    return xp.concatenate([padded[:, i : i + rows, j : j + columns] for i, j in corners], -1)


def _halved(xp: Any, grid: Tensor) -> Tensor:
    """Each block of four cells as one cell, with four times the channels."""
    count, rows, columns, depth = grid.shape
    grid = xp.pad(grid, ((0, 0), (0, rows % 2), (0, columns % 2), (0, 0)))
    blocks = grid.reshape(count, -(-rows // 2), 2, -(-columns // 2), 2, depth)
    return blocks.transpose(0, 1, 3, 2, 4, 5).reshape(count, -(-rows // 2), -1, 4 * depth)


class Network(NamedTuple):
    """The sizes of a network, and its forward pass."""

    shape: tuple[int, ...]
    """That of the grid in training."""
    is_set: bool
    slot_heads: tuple[int, ...]
    """The form and kind of choice to which each slot belongs."""
    listed: int

    def encode(
        self, xp: Any, weights: Layers, grid: Tensor, counts: Tensor, summary: Tensor
    ) -> Encoding:
        count, _, columns, depth = grid.shape
        flat_rows = 0 if self.is_set else min(self.shape[0], _MOST_FLAT // (columns * depth))
        parts = [summary, grid[:, :flat_rows].reshape(count, -1)]
        if columns > 1:
            parts.append(self._read_picture(xp, weights, grid))
            by_row = xp.zeros((count, 1, 0), "float32")
        else:
            pooled, by_row = self._read_rows(xp, weights, grid, counts)
            parts.append(pooled)
        inputs = xp.concatenate(parts, -1)
        width = _CONTEXT * (2 if inputs.shape[1] > _CONTEXT else 1)
        context = weights.dense("data", inputs, width)
        for name in ("data1", "data2"):
            inner = _activate(xp, weights.dense(name, context, width))
            context = context + weights.dense(f"{name}_out", inner, width, 0.3)
        outputs = len(self.slot_heads) * self._outputs
        by_slot = weights.dense("by_slot", context, outputs, 0.0).reshape(count, -1, self._outputs)
        return Encoding(weights.dense("context", context, HIDDEN), by_slot, by_row)

    def _read_rows(
        self, xp: Any, weights: Layers, grid: Tensor, counts: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The mean features of the rows, and what a choice that goes with one row is told."""
        places = (xp.arange(grid.shape[1]) + 0.5).astype("float32")
        sizes = xp.maximum(counts, 1).astype("float32")[:, None]
        near = _neighbourhoods(xp, grid, (0,) if self.is_set else WINDOW, (0,))[:, :, 0]
        cells = near if self.is_set else xp.concatenate([near, (places / sizes)[..., None]], -1)
        for name in ("row1", "row2"):
            cells = _activate(xp, weights.dense(name, cells, CHANNELS))
        return (cells * (places < sizes)[..., None]).sum(1) / sizes, near

    def _read_picture(self, xp: Any, weights: Layers, grid: Tensor) -> Tensor:
        layer, near = 0, (-1, 0, 1)
        while True:
            is_large = prod(grid.shape[1:3]) > _LARGEST_MAP
            grid = _halved(xp, grid) if is_large and not layer else grid
            grid = _neighbourhoods(xp, grid, near, near)
            grid = _activate(xp, weights.dense(f"picture{layer}", grid, CHANNELS))
            if prod(grid.shape[1:3]) <= _LARGEST_MAP:
                return weights.dense("picture", grid.reshape(len(grid), -1), 2 * _CONTEXT)
            grid, layer = weights.dense(f"pool{layer}", _halved(xp, grid), CHANNELS), layer + 1

    @property
    def _outputs(self) -> int:
        return 1 + 3 * COMPONENTS + self.listed

    def _own(self, weights: Layers, name: str, slot: Tensor, size: int, scale: float) -> Tensor:
        """Weights for each choice: those of its form, plus those of its slot."""
        heads = np.array(self.slot_heads)
        shared = weights.table(f"{name}_head", heads.max() + 1, size, scale)
        return (shared[heads] + weights.table(name, len(heads), size, scale))[slot]

    def embed(self, xp: Any, weights: Layers, slot: Tensor, value: Tensor, place: Tensor) -> Tensor:
        """What choices add to the state. A value is two numbers, and a place in a list or -1."""
        own = self._own(weights, "embed", slot, 3 * STATE, 0.3).reshape(-1, 3, STATE)
        added = own[:, 0] * value[:, :1] + own[:, 1] * value[:, 1:] + own[:, 2]
        if self.listed:
            heads = xp.asarray(self.slot_heads)[slot]
            rows = (max(self.slot_heads) + 1) * (self.listed + 1)
            named = weights.table("places", rows, STATE, 0.5)
            added = added + named[heads * (self.listed + 1) + place + 1]
        half = STATE // 2
        return xp.concatenate([added[:, :half], _activate(xp, added[:, half:])], -1)

    def decode(
        self,
        xp: Any,
        weights: Layers,
        data: Encoding,
        given: ChoiceInputs,
        state: Tensor,
        last: Tensor,
    ) -> ChoiceLaw:
        """`last` is what the run's latest choice added to its `state`."""
        rows = data.by_row[given.data_set, xp.minimum(given.row, data.by_row.shape[1] - 1)]
        local = xp.concatenate([squash(xp, state), last, given.prior, rows], -1)
        if self.listed:
            masses = xp.maximum(given.log_masses[:, :16], -8) / 4
            local = xp.concatenate([local, masses], -1)
        own = self._own(weights, "decode", given.slot, 2 * HIDDEN, 0.2)
        hidden = data.context[given.data_set] * (1 + own[:, :HIDDEN]) + own[:, HIDDEN:]
        hidden = hidden + weights.dense("local", local, HIDDEN)
        for name in ("choice1", "choice2"):
            inner = _activate(xp, weights.dense(name, hidden, HIDDEN))
            hidden = hidden + weights.dense(f"{name}_out", inner, HIDDEN, 0.3)
        out = weights.dense("out", hidden, self._outputs, 0.05)
        out = out + data.by_slot[given.data_set, given.slot]
        # Many posterior means are nearly linear in the earlier choices and the nearest data.
        slopes = self._own(weights, "slopes", given.slot, local.shape[1], 0.0)
        return self._law(xp, out, (slopes * local).sum(-1, keepdims=True) / 4, given.log_masses)

    def _law(self, xp: Any, out: Tensor, shift: Tensor, log_masses: Tensor) -> ChoiceLaw:
        odds, logits, means, sds, tilts = xp.split(out, 1 + COMPONENTS * np.arange(4), -1)
        share = _LEAST_PRIOR_SHARE + (1 - 2 * _LEAST_PRIOR_SHARE) * (1 + xp.tanh(odds / 2 - 1)) / 2
        # The first output of each kind moves all components, and the rest are relative to it.
        others = (np.arange(COMPONENTS) > 0).astype("float32")
        log_sds = sds[:, :1] + others * (sds - 0.5)
        log_sds = 12 * xp.tanh(log_sds / 12)
        offsets = means + np.linspace(-1, 1, COMPONENTS, dtype="float32")
        means = shift + means[:, :1] / 2 + others * offsets * xp.exp(log_sds[:, :1])
        if self.listed:
            tilts = 2 * tilts - log_sum(xp, 2 * tilts + xp.maximum(log_masses, _NEVER))
        log_shares = xp.log(xp.concatenate([share, 1 - share], -1))
        return ChoiceLaw(log_shares, logits - log_sum(xp, logits), means, log_sds, tilts)


def log_ratios(xp: Any, law: ChoiceLaw, number: Tensor, log_prior: Tensor, place: Tensor) -> Tensor:
    """The log of the proposal's density over the prior's, at some values.

    A listed value has a `place`. Any other has a standardised `number` and the prior's density of
    that, which is infinite if only the prior could have given the value.
    """
    z = (number[:, None] - law.means) * xp.exp(-law.log_sds)
    density = log_sum(xp, law.log_weights - law.log_sds - z * z / 2)[:, 0] - log(2 * pi) / 2
    ratio = xp.maximum(density - log_prior, _NEVER)
    if law.log_tilts.shape[1]:
        tilt = xp.take_along_axis(law.log_tilts, xp.maximum(place, 0)[:, None], 1)[:, 0]
        ratio = xp.where(place >= 0, tilt, ratio)
    return xp.logaddexp(law.log_shares[:, 0], law.log_shares[:, 1] + ratio)


class Layers:
    """A network's weights by name. Given a generator, it makes each when it is first asked for."""

    def __init__(
        self, arrays: dict[str, Tensor], random: np.random.Generator | None = None
    ) -> None:
        self.arrays, self.random = arrays, random

    def table(self, name: str, rows: int, columns: int, scale: float) -> Tensor:
        if self.random and name not in self.arrays:
            self.arrays[name] = (scale * self.random.normal(size=(rows, columns))).astype("float32")
        return self.arrays[name]

    def dense(self, name: str, x: Tensor, size: int, gain: float = 0.7) -> Tensor:
        matrix = self.table(name, x.shape[-1], size, gain / x.shape[-1] ** 0.5)
        flat = x.reshape(-1, x.shape[-1]) @ matrix + self.table(f"{name}_bias", 1, size, 0.0)
        return flat.reshape(*x.shape[:-1], size)
