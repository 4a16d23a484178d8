"""A log density whose hierarchical choices each chain standardises in its own way."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod

import numpy as np

from ...graph.factors import scored
from ...graph.nodes import Axis, Store, index, read
from ...graph.rewrite import stores_read
from ...graph.statements import Graph, nodes_in
from ...llvm import Bools, Floats, Ints, LLVMModule, NativeSource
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
from .log_density_code import LogDensityCode
from .loop_fusion import live_steps

_FEW_PASSES, _FEW_DIMENSIONS = 2000, 30


class AdaptiveDensity(LogDensityCode):
    """The precisions and pulls of `standardised_choices` lie in the chain's memory.

    After `density`, the `watched` places of the memory hold each entry on the real line, and then
    the slopes of the rest of the model along those. A record ends with the log of the stretch.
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
        self.watched = self._places([*(each.located for each in parts), *slopes])
        fitted = [*(each.precision for each in parts), *(each.pull for each in parts)]
        self._fitted = self._places(fitted)
        if parts:
            chained = [each.choice in stores_read(nodes_in(each.choice)) for each in parts]
            self._chained = np.repeat(chained, [prod(each.choice.shape) for each in parts])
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
        memory[self._fitted[: len(self._fitted) // 2]] = 1.0
        return memory

    def restandardise(
        self, positions: Floats, watched: Floats, memory: Floats
    ) -> tuple[Floats, Floats]:
        """Fit the precisions and pulls to some draws, and give their positions and gradients."""
        memory[self._proposed] = _fitted_likelihoods(watched, self._chained, memory[self._fitted])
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


def _fitted_likelihoods(watched: Floats, chained: Bools, old: Floats) -> Floats:
    """The precisions and then the pulls, by a line through each entry's slopes.

    The ratio of sds also counts the information that is shared with other choices, such as an
    intercept. In a chain that would be all the later entries, so there the line is a regression.
    """
    entries, slopes = np.hsplit(watched, 2)
    with np.errstate(all="ignore"):
        centre, pull = entries.mean(0), slopes.mean(0)
        regression = -((entries - centre) * (slopes - pull)).mean(0) / entries.var(0)
        precision = np.where(chained, np.maximum(regression, 0.0), slopes.std(0) / entries.std(0))
        precision[~slopes.any(0)] = 0.0
        fitted = np.array([precision, pull + precision * centre])
    return np.where(np.isfinite(fitted).all(0), fitted, old.reshape(2, -1)).ravel()


def _swap(one: Store, other: Store) -> list[Step]:
    axes, spare = [*map(Axis, one.shape)], Buffer(float, one.shape)
    at = tuple(map(index, axes))
    moves = (spare, one), (one, other), (other, spare)
    return [*nested(axes, [Write(target, at, read(source, *at)) for target, source in moves])]
