"""A short search for mass that an approximation has missed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .true_density import Floats

LogWeigher = Callable[[Floats], Floats]

_SCATTERED = 2000
_CLIMBERS, _MOST_SWITCHES, _TRIES, _STEPS, _FEWEST_STEPS = 6, 8, 40, 10, 3
_NEAR = 3.0
"""A point is in a mode if each coordinate is within so many of the mode's sds."""
_NEGLIGIBLE = 20.0
_PRIOR_OFFSETS = np.sinh(np.linspace(-20, 20, 81))
_WIDTH_OFFSETS = 10.0 ** np.arange(-8, 1, 0.34)


class Region(NamedTuple):
    """A centre, with an sd for each coordinate."""

    centre: Floats
    sds: Floats

    def distances(self, points: Floats) -> Floats:
        return np.asarray(abs((points - self.centre) / self.sds).max(-1))


def _along_axes(weigh: LogWeigher, centre: Floats, offsets: Floats) -> Floats:
    """The log weights, by offset and coordinate, when that coordinate alone moves so far."""
    points = centre + offsets[:, :, None] * np.eye(len(centre))
    return weigh(points.reshape(-1, len(centre))).reshape(offsets.shape)


def prior_region(log_prior: LogWeigher, home: Region) -> Region:
    """Roughly where the prior puts each coordinate, given the others at home."""
    offsets = _PRIOR_OFFSETS[:, None] * home.sds
    logs = _along_axes(log_prior, home.centre, offsets) + np.log(np.gradient(offsets, axis=0))
    masses = np.nan_to_num(np.exp(logs - logs.max(0)), nan=1.0)
    below = (masses.cumsum(0) - masses / 2) / masses.sum(0)
    pairs = zip(below.T, offsets.T, strict=True)
    low, high = np.transpose([np.interp([0.1, 0.9], *pair) for pair in pairs])
    return Region(home.centre + (low + high) / 2, np.maximum((high - low) / 2.5, home.sds))


@dataclass
class PeakSearch:
    """Climbers start at several distances from home, and at other values of discrete choices."""

    weigh: LogWeigher
    home: Region
    prior: Region
    rounded: NDArray[np.bool_]
    """Which coordinates are discrete choices. A climber keeps those that it starts with."""
    typical: float
    """A log density that is usual at home."""
    random: Generator
    effort: float = 1.0
    """The share of the usual number of points to try."""

    def find_modes(self) -> list[Region]:
        """The peaks that home does not account for, and that may hold some mass."""
        points, logs = self._climb(np.vstack([self._scattered(), self._switched()]))
        found: list[Region] = []
        for at in np.argsort(-logs):
            is_new = all(each.distances(points[at]) > _NEAR for each in found)
            if is_new and logs[at] > max(self.typical, logs.max()) - _NEGLIGIBLE:
                widths = _widths(self.weigh, points[at], logs[at], self.prior)
                found.append(Region(points[at], np.where(self.rounded, 0.3, widths)))
        return found

    def _scattered(self) -> Floats:
        """The best of many random points at each of several distances from home."""
        home, prior, random = self.home, self.prior, self.random
        count = int(_SCATTERED * self.effort)
        shape = count, len(home.centre)
        near = home.centre + home.sds * random.standard_normal(shape)
        wide = prior.centre + prior.sds * random.standard_t(3, shape)
        between = home.centre + (wide - home.centre) * 10 ** random.uniform(-4, 0, (count, 1))
        far = np.where(random.random((count, 1)) < 0.75, wide, between)
        points = np.where(_some_coordinates(shape, random), far, near)
        logs, distances = self.weigh(points), home.distances(points)
        inner, outer = np.split(np.argsort(distances), [int(np.sum(distances <= _NEAR))])
        groups = inner, *np.array_split(outer, _CLIMBERS)
        return np.asarray(points[[group[logs[group].argmax()] for group in groups if len(group)]])

    def _switched(self) -> Floats:
        """Home, with one discrete choice at or near its value there."""
        units = np.eye(len(self.rounded))[self.rounded]
        moves = (np.array([1, -1, 0, 2, -2])[:, None, None] * units).reshape(-1, units.shape[1])
        return np.asarray(self.home.centre + moves[: 3 * _MOST_SWITCHES])

    def _climb(self, points: Floats) -> tuple[Floats, Floats]:
        """Move each point to the best of many tries, and keep the size of step that won."""
        points = np.where(self.rounded, points.round(), points)
        logs, random, size = self.weigh(points), self.random, points.shape[1]
        steps = np.broadcast_to(self.prior.sds / 10 * ~self.rounded, points.shape)
        for step in range(_STEPS):
            shape, rows = (
                (len(points), int(_TRIES * self.effort**0.5), size),
                np.arange(len(points)),
            )
            moved = _some_coordinates(shape, random)
            sizes = steps[:, None] * (10 ** random.uniform(-1.5, 1.5, (*shape[:2], 1))) ** moved
            tries = points[:, None] + moved * sizes * random.standard_normal(shape)
            tried = self.weigh(tries.reshape(-1, size)).reshape(shape[:2])
            best = rows, tried.argmax(1)
            better = (tried[best] > logs)[:, None]
            points = np.where(better, tries[best], points)
            steps = np.where(better, sizes[best], steps / 10)
            logs = np.maximum(tried[best], logs)
            # A normal's peak is about size / 2 above its typical draw.
            is_home = (self.home.distances(points) <= _NEAR) & (logs < self.typical + 2 + size)
            going = np.isfinite(logs) & ~(is_home & (step >= _FEWEST_STEPS - 1))
            points, logs, steps = points[going], logs[going], steps[going]
            if not len(points):
                break
        return points, logs


def has_rival_mode(weigh: LogWeigher, home: Region) -> bool:
    """Whether a peak beyond a valley holds a twentieth of the mass of home's, going by their
    heights and widths. It needs no prior, and no importance weights."""
    size, height = len(home.centre), float(weigh(home.centre[None])[0])
    wide = Region(home.centre, np.maximum(np.maximum(100 * home.sds, abs(home.centre)), 3))
    random = np.random.default_rng(0)
    search = PeakSearch(weigh, home, wide, np.zeros(size, bool), height - size / 2, random)
    for peak in search.find_modes():
        path = weigh(np.linspace(home.centre, peak.centre, 50))
        if path.min() < min(path[-1], height) - 3:
            volume = np.log(peak.sds / _widths(weigh, home.centre, height, wide)).sum()
            if path[-1] + volume > height - 3:
                return True
    return False


def _some_coordinates(shape: tuple[int, ...], random: Generator) -> Floats:
    """A mask that has in each row one coordinate, or all, or some share between."""
    ranks = random.random(shape)
    share = random.choice([0, 0, 0.3, 1], (*shape[:-1], 1))
    return np.asarray((ranks < share) | (ranks == ranks.min(-1, keepdims=True)))


def _widths(weigh: LogWeigher, peak: Floats, height: float, prior: Region) -> Floats:
    """For each coordinate, about the step in which the log density first falls by a half."""
    offsets = _WIDTH_OFFSETS[:, None] * prior.sds
    logs = _along_axes(weigh, peak, np.vstack([offsets, -offsets])).reshape(2, *offsets.shape)
    fallen = logs.max(0) < height - 0.3
    fallen[-1] = True
    return np.asarray(offsets[fallen.argmax(0), np.arange(len(peak))])
