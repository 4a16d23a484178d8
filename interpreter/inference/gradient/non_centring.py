"""A log density whose hierarchical choices each chain standardises in its own way."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod

import numpy as np

from ...graph.factors import scored
from ...graph.nodes import Axis, Store, index, read
from ...graph.rewrite import stores_read
from ...graph.statements import Graph, nodes_in
from ...llvm import Floats, Ints, LLVMModule, NativeSource
from ...llvm.loop_ir import (
    Buffer,
    MatrixStep,
    Step,
    Write,
    flattened,
    nested,
    roots,
    with_matrix_steps,
)
from ...posterior.draws import Draws
from ...posterior.kept_choices import Keeper
from .likelihood_fits import AnchorRegression, fitted_likelihoods
from .log_density_code import LogDensityCode
from .loop_fusion import live_steps

_FEW_PASSES, _FEW_DIMENSIONS = 2000, 30


class AdaptiveDensity(LogDensityCode):
    """The precisions and pulls of `standardised_choices` lie in the chain's memory.

    After `density`, the `watched` places of the memory hold the anchors, each entry on the real
    line, and the slopes of the rest of the model along those. A record ends with the log of the
    stretch.
    """

    standardises = True

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        parts, steps = self.joint.standardised, flattened(self.joint.definitions)
        self.calls_lapack = any(isinstance(each, MatrixStep) for each in steps)
        passes = sum(each.passes for each in scored(self.joint.factors))
        cheap = passes <= _FEW_PASSES and not (self.calls_lapack or self.stepped)
        self.is_small = cheap and self.size <= _FEW_DIMENSIONS
        """Whether a few short chains cost little, and are a fair search for modes."""
        slopes = [
            self.slopes.get(each.located) or Buffer(float, each.choice.shape) for each in parts
        ]
        self.watched = self._places([self.joint.anchors, *(x.located for x in parts), *slopes])
        fitted = [store for each in parts for store in (each.fitted, each.weighting)]
        self._fitted = self._places(fitted)
        if parts:
            self._chained = [each.choice in stores_read(nodes_in(each.choice)) for each in parts]
            proposed = [Buffer(float, each.shape) for each in fitted]
            self._proposed, module = self._places(proposed), LLVMModule()
            swaps = [step for pair in zip(fitted, proposed, strict=True) for step in _swap(*pair)]
            inverse = with_matrix_steps(self.joint.inverse, self.joint.rewrite)
            known = live_steps(self.joint.definitions, roots(inverse))
            self._write(module, "convert", [*known, *swaps, *inverse, *swaps])
            self._convert = module.compile()["convert"]

    def _places(self, stores: Iterable[Store]) -> Ints:
        offset = self._workspace.offset
        ranges = (offset(each) + np.arange(prod(each.shape)) for each in stores)
        return np.concatenate([np.zeros(0, np.int64), *ranges])

    def memory(self) -> Floats:
        memory = super().memory()
        for each in self.joint.standardised:
            self._workspace.view(memory, each.fitted)[0] = 1.0
        return memory

    def _proposal(self, watched: Floats, memory: Floats) -> Floats:
        """New contents for each `fitted` and its `weighting`."""
        parts, (count,) = self.joint.standardised, self.joint.anchors.shape
        proposal: list[Floats] = []
        ends = np.cumsum([prod(each.choice.shape) for each in parts])[:-1]
        entries, slopes = (np.hsplit(half, ends) for half in np.hsplit(watched[:, count:], 2))
        with np.errstate(all="ignore"):
            regression = AnchorRegression(watched[:, :count])
            for at, part in enumerate(parts):
                new = fitted_likelihoods(regression, entries[at], slopes[at], self._chained[at])
                if not all(np.isfinite(each).all() for each in new):
                    new = tuple(
                        self._workspace.view(memory, x) for x in (part.fitted, part.weighting)
                    )
                proposal += map(np.ravel, new)
        return np.concatenate(proposal)

    def restandardise(
        self, positions: Floats, watched: Floats, memory: Floats
    ) -> tuple[Floats, Floats]:
        """Fit the precisions and pulls to some draws, and give their positions and gradients."""
        memory[self._proposed] = self._proposal(watched, memory)
        moved, gradients = positions.copy(), np.zeros_like(positions)
        position, gradient = np.zeros(self.size), np.zeros(self.size)
        convert = self._convert.bind(position, memory, NativeSource(0))
        for row in moved:
            position[:] = row
            convert()
            row[:] = position
        if not np.isfinite(moved[-1]).all():
            moved = positions
        else:
            memory[self._fitted] = memory[self._proposed]
        evaluate = self.density.bind(position, gradient, memory)
        for row, slopes in zip(moved, gradients, strict=True):
            position[:] = row
            evaluate()
            slopes[:] = gradient
        return moved, gradients

    def draws(self, log_densities: Floats, rows: Floats, keeper: Keeper | None = None) -> Draws:
        """`lp` is that of the centred form, so that chains can be compared."""
        centred = log_densities - rows[:, -1]
        draws = super().draws(centred, rows[:, :-1], keeper)
        draws.extras["lp"] = centred
        return draws


def _swap(one: Store, other: Store) -> list[Step]:
    axes, spare = [*map(Axis, one.shape)], Buffer(float, one.shape)
    at = tuple(map(index, axes))
    moves = (spare, one), (one, other), (other, spare)
    return [*nested(axes, [Write(target, at, read(source, *at)) for target, source in moves])]
