"""A normal approximation to a simulator's noise, given the data and the other choices.

Over a population, each observation's residual is regressed on the noise and on the other choices.
If that fit were exact, the noise would be normal, and unlike its prior only in the few directions
that the data inform. A Crank-Nicolson step about that normal is then always accepted, however
sharp the data. What the fit leaves unexplained counts as error in the data, so a poor fit gives
back the prior. This is statistical linearisation, as in an ensemble Kalman filter.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import log, sqrt
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.errors import LambethError
from ....stdlib.noise.streams import NOISE, Floats, Layout, Noise
from ....stdlib.random import Source
from ....stdlib.values import Value
from ..mcmc.noise_moves import blended

Choices = dict[Any, tuple[Value, Any]]
"""Each choice's value and log density, by its key."""
MOST_RESIDUALS = 500
_MOST_FITTED = 500
_MOST_CURVED = 6
"""With more other choices than this, the fit is linear in them too."""
_FAINTEST = 0.3
_NORMALS = ("normal", "standard_normal", "lognormal")


class Simulation(NamedTuple):
    """What a run tells of its noise."""

    layouts: dict[Any, Layout]
    residuals: Floats

    @property
    def draws(self) -> int:
        return sum(sum(layout.values()) for layout in self.layouts.values())


class NoiseGuide(NamedTuple):
    layouts: dict[Any, Layout] = {}  # noqa: RUF012
    """For the key of each choice of noise, the numbers that move."""
    fitted: tuple[Any, ...] = ()
    """The keys whose numbers, joined, are the rows of `directions`."""
    parameters: tuple[tuple[Any, float, float], ...] = ()
    """The key, mean and sd of each other choice on which the normal's centre depends."""
    directions: Any = None
    centres: Any = None
    sharpness: Any = None
    reals: tuple[Any, ...] = ()
    """The keys of the real choices that all runs make. Their normal has a `mean`, and `root`
    turns standard normals into it."""
    mean: Any = None
    root: Any = None
    inverse_root: Any = None

    def move_reals(self, choices: Choices, size: float, source: Source) -> float:
        """Step the real choices about their own normal. Gives the proposal's log ratio."""
        before = self.inverse_root @ ([choices[key][0] for key in self.reals] - self.mean)
        after = blended(before, size, source)
        for key, value in zip(self.reals, (self.mean + self.root @ after).tolist(), strict=True):
            choices[key] = value, choices[key][1]
        return float(after @ after - before @ before) / 2

    def move(self, old: Choices, new: Choices, size: float, source: Source, guided: bool) -> float:
        """Step the noise in `new`, whose other choices have moved. Gives the log ratio."""
        heads = {
            key: old[key][0].head(layout) for key, layout in self.layouts.items() if key in old
        }
        moved = {key: blended(head, size, source) for key, head in heads.items()}
        log_ratio = 0.0
        if guided and self.covers(old):
            before, after = (np.concatenate([*map(x.get, self.fitted)]) for x in (heads, moved))
            place, plain = before @ self.directions, after @ self.directions
            kept, standard = sqrt(1 - size * size), (place - self.centre(old)) * self.sharpness
            stepped = kept * standard + plain - kept * place
            aim = self.centre(new) + stepped / self.sharpness
            log_ratio = (stepped @ stepped - standard @ standard - aim @ aim + place @ place) / 2
            after += self.directions @ (aim - plain)
            for key in self.fitted:
                moved[key], after = after[: len(heads[key])], after[len(heads[key]) :]
        for key, numbers in moved.items():
            noise = NOISE.sample(source) if size == 1 else old[key][0]
            new[key] = noise.with_head(self.layouts[key], numbers), 0.0
        return float(log_ratio)

    def rescale(self, old: Choices, new: Choices) -> float:
        """Divide the normal noise in `new` by the growth of the one choice that has moved, in case
        the simulator multiplies them. Gives the log ratio."""
        if not (growth := growth_of_one(old, new)):
            return -np.inf
        ratio, log_ratio = 1 / growth, 0.0
        for key, whole in self.layouts.items():
            if key in old and (layout := {x: n for x, n in whole.items() if x in _NORMALS}):
                z = old[key][0].head(layout)
                new[key] = old[key][0].with_head(layout, ratio * z), 0.0
                log_ratio += len(z) * log(ratio) + (1 - ratio * ratio) * float(z @ z) / 2
        return log_ratio or -np.inf

    def covers(self, choices: Choices) -> bool:
        """Whether there is a fit, and a run has all the choices that are in it."""
        keys = *self.fitted, *(key for key, _, _ in self.parameters)
        return bool(self.fitted) and all(map(choices.__contains__, keys))

    def centre(self, choices: Choices) -> Any:
        return _terms(self.parameters, choices) @ self.centres


def growth_of_one(old: Choices, new: Choices) -> float:
    """The factor by which a positive choice has grown if it alone has moved, and else 0."""
    moved = [(old[key][0], x) for key, (x, _) in new.items() if x is not old[key][0]]
    is_one = len(moved) == 1 and type(moved[0][0]) is float and min(moved[0]) > 0
    return moved[0][1] / moved[0][0] if is_one else 0.0


def _terms(parameters: Sequence[tuple[Any, float, float]], choices: Choices) -> Floats:
    terms = [1.0, *((choices[key][0] - mean) / sd for key, mean, sd in parameters)]
    if len(parameters) <= _MOST_CURVED:
        terms += [one * other for at, one in enumerate(terms[1:], 1) for other in terms[at:]]
    return np.array(terms)


def residual_of(distribution: Any, value: Value) -> float:
    """How many sds an observed number is from its mean, or 0 if that has no meaning."""
    try:
        mean, variance = distribution.moments()
        return float((value - mean) / sqrt(variance))
    except (LambethError, ArithmeticError, TypeError, ValueError):
        return 0.0


def fit_guide(runs: Sequence[tuple[Choices, Simulation]], power: float) -> NoiseGuide:
    """The guide for a power of the likelihood, from some different runs at about that power."""
    layouts = _usual_layouts([simulation.layouts for _, simulation in runs])
    count = int(np.median([len(simulation.residuals) for _, simulation in runs]))
    runs = [run for run in runs if len(run[1].residuals) == count] or runs[:1]
    shared = [key for key in runs[0][0] if all(key in choices for choices, _ in runs)]
    fitted = tuple(key for key in shared if type(runs[0][0][key][0]) is Noise)
    parameters = []
    for key in shared:
        if getattr(key[2], "kind", None) in (float, int):
            values = np.array([choices[key][0] for choices, _ in runs], float)
            if abs(values).max() < 1e100 and values.std() > 0:
                parameters.append((key, float(values.mean()), float(values.std())))
    draws = sum(sum(layouts[key].values()) for key in fitted)
    unknowns = draws + len(_terms(parameters, runs[0][0]))
    guide = _with_reals(NoiseGuide(layouts), [each for each, _ in runs], parameters)
    if not (count and draws and unknowns < min(len(runs) / 1.5, _MOST_FITTED)):
        return guide
    rows = [
        np.concatenate(
            [*(run[key][0].head(layouts[key]) for key in fitted), _terms(parameters, run)]
        )
        for run, _ in runs
    ]
    inputs = np.array(rows)
    residuals = np.nan_to_num([each.residuals for _, each in runs]).clip(-1e8, 1e8)
    slopes = np.linalg.lstsq(inputs, residuals, rcond=1e-7)[0]
    # The error on new runs exceeds that on the fitted ones.
    error = ((residuals - inputs @ slopes) ** 2).mean(0) / (1 - unknowns / len(runs)) ** 2
    slopes /= np.sqrt(1 / power + error)
    directions, strengths, mixes = np.linalg.svd(slopes[:draws], full_matrices=False)
    if not (rank := np.count_nonzero(strengths > _FAINTEST)):
        return guide
    precisions = 1 + strengths[:rank] ** 2
    centres = -slopes[draws:] @ mixes[:rank].T * strengths[:rank] / precisions
    guide = guide._replace(fitted=fitted, parameters=tuple(parameters), centres=centres)
    return guide._replace(directions=directions[:, :rank], sharpness=np.sqrt(precisions))


def _with_reals(guide: NoiseGuide, runs: Sequence[Choices], parameters: list[Any]) -> NoiseGuide:
    reals = [each for each in parameters if each[0][2].kind is float]
    if not reals:
        return guide
    keys, means, sds = zip(*reals, strict=True)
    values = (np.array([[run[key][0] for key in keys] for run in runs]) - means) / sds
    # It is a little wide, so that a chain is not held in the tails.
    lower = 1.1 * np.linalg.cholesky(values.T @ values / len(runs) + 1e-9 * np.eye(len(keys)))
    root, inverse = np.diag(sds) @ lower, np.linalg.inv(lower) / sds
    return guide._replace(reals=keys, mean=np.array(means), root=root, inverse_root=inverse)


def _usual_layouts(used: Sequence[Mapping[Any, Layout]]) -> dict[Any, Layout]:
    """For each choice and method, as many numbers as nearly all the runs that read it need."""
    counts: dict[Any, dict[str, list[int]]] = {}
    for layouts in used:
        for key, layout in layouts.items():
            own = counts.setdefault(key, {})
            for name, count in layout.items():
                own.setdefault(name, []).append(count)
    return {
        key: {name: sorted(each)[len(each) * 49 // 50] for name, each in own.items()}
        for key, own in counts.items()
    }
