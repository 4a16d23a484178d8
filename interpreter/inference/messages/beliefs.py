"""Where beliefs are kept: one pool for all the variables of a family."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import linalg, sparse
from scipy.sparse.linalg import cg

from ....stdlib.numeric import LOG_SQRT_2PI
from .exponential_families import (
    GAUSSIAN,
    ExponentialFamily,
    Floats,
    Ints,
    gaussian,
    mean_and_variance,
)


class BeliefStore:
    """Independent variables. Each one's `belief` is the `total` of the messages that it has."""

    def __init__(self, family: ExponentialFamily, size: int = 0) -> None:
        self.family = family
        self.size = size

    def allocate(self, count: int) -> int:
        """Add some variables, and give the number of the first."""
        self.size += count
        return self.size - count

    def clear(self) -> None:
        self.total: Floats = np.zeros((len(self.family.start), self.size))
        self.belief: Floats = self.total + self.family.start[:, None]
        self.improper = True
        """Whether some belief still leans on the family's `start`, to be proper."""

    def gathered(self, at: Ints, messages: Floats) -> Floats:
        """The sum of some messages for each variable."""
        return summed(at, messages, self.size)

    def accept(self, total: Floats) -> Floats | None:
        """Take a new total. If it cannot be a belief, give the variables that are at fault."""
        faulty = ~self.family.proper(total)
        if faulty.any() and not self.improper:
            return faulty
        self.total, self.improper = total, bool(faulty.any())
        self.belief = (
            np.where(faulty, self.family.start[:, None], total) if self.improper else total
        )
        return None

    def height(self) -> float:
        return float(self.family.height(self.belief, self.belief).sum())

    def entropy(self) -> float:
        return float(self.family.entropy(self.belief).sum())

    def draw(self, at: Ints, generator: Generator, count: int) -> Floats:
        return self.family.draw(self.belief[:, at], generator, count)

    def moments(self, form: Linear) -> tuple[Floats, Floats]:
        """The mean and variance of a sum of Gaussian variables."""
        mean, variance = mean_and_variance(self.belief[:, form.at])
        return form.offset + (form.scale * mean).sum(0), (form.scale**2 * variance).sum(0)

    def jointly(self, at: Ints) -> tuple[Floats, Floats]:
        """The mean and covariance of some Gaussian variables."""
        mean, variance = mean_and_variance(self.belief[:, at])
        return mean, np.diag(variance)


def summed(at: Ints, rows: Floats, size: int) -> Floats:
    return np.stack([np.bincount(at.ravel(), row.ravel(), size) for row in rows])


class Edge(NamedTuple):
    """One variable for each row of a factor."""

    pool: BeliefStore
    at: Ints


@dataclass(eq=False)
class Linear:
    """For each row of a factor, `offset + sum(scale * x[at])` plus noise of variance `noise`.

    `at` and `scale` are by term and then by row. A term that a row lacks has a scale of zero.
    """

    at: Ints
    scale: Floats
    offset: Floats
    noise: Floats

    @staticmethod
    def of(at: Ints) -> Linear:
        """One variable in each row."""
        return Linear(at[None], np.ones((1, len(at))), np.zeros(len(at)), np.zeros(len(at)))

    @staticmethod
    def total(forms: Sequence[Linear]) -> Linear:
        at, scale = (
            np.vstack([each.at for each in forms]),
            np.vstack([each.scale for each in forms]),
        )
        offset, noise = sum(each.offset for each in forms), sum(each.noise for each in forms)
        return Linear(at, scale, offset, noise).tidied()

    def __mul__(self, factor: Floats) -> Linear:
        return Linear(self.at, self.scale * factor, self.offset * factor, self.noise * factor**2)

    def __getitem__(self, rows: Ints) -> Linear:
        return Linear(self.at[:, rows], self.scale[:, rows], self.offset[rows], self.noise[rows])

    def tidied(self) -> Linear:
        """The same form with each row's variables once each and in order, and zero terms last."""
        at, scale, last = self.at, self.scale, np.iinfo(np.int64).max
        while True:
            at = np.where(scale == 0, last, at)
            order = at.argsort(0, kind="stable")
            at, scale = np.take_along_axis(at, order, 0), np.take_along_axis(scale, order, 0)
            repeated = (at[1:] == at[:-1]) & (at[1:] != last)
            if not repeated.any():
                break
            for term in np.flatnonzero(repeated.any(1)):
                scale[term + 1] += scale[term] * repeated[term]
                scale[term] *= ~repeated[term]
        terms = max(1, int(scale.any(1).sum()))
        return Linear(np.where(scale == 0, 0, at)[:terms], scale[:terms], self.offset, self.noise)

    def unit(self) -> Linear:
        """The sum alone, with a first scale of 1."""
        scale = self.scale / np.where(self.scale[0] == 0, 1, self.scale[0])
        scale[0] = 1
        return Linear(self.at, scale, np.zeros_like(self.offset), np.zeros_like(self.noise))


class JointGaussian(BeliefStore):
    """Gaussian variables with one joint belief. The pool's entries are the sums that factors read.

    With more than `largest` variables it is their mean field: right means, and no covariances.
    """

    def __init__(self, variables: int, forms: Sequence[Linear], largest: int) -> None:
        self.variables, self.full = variables, variables <= largest
        units = [form.unit() for form in forms]
        # Equal sums share an entry. They are found by their values at one arbitrary point.
        point = np.exp(2j * np.pi * np.random.default_rng(0).random(variables))
        keys = np.concatenate([(unit.scale * point[unit.at]).sum(0) for unit in units])
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        ends = np.cumsum([len(unit.offset) for unit in units])
        self.places = dict(zip(forms, np.split(places, ends[:-1]), strict=True))
        self.sums = sparse.vstack([self._matrix(unit) for unit in units], "csr")[first]
        super().__init__(GAUSSIAN, len(first))

    def _matrix(self, form: Linear) -> Floats:
        rows = np.broadcast_to(np.arange(len(form.offset)), form.at.shape)
        entries = form.scale.ravel(), (rows.ravel(), form.at.ravel())
        matrix = sparse.csr_array(entries, (len(form.offset), self.variables))
        matrix.eliminate_zeros()
        return matrix

    def through(self, form: Linear) -> Linear:
        """The same form, as a multiple of one entry."""
        return Linear(self.places[form][None], form.scale[:1], form.offset, form.noise)

    def clear(self) -> None:
        super().clear()
        self.mean: Floats = np.zeros(self.variables)
        self.root: Floats = None
        """Times its transpose, the covariance."""

    def accept(self, total: Floats) -> Floats | None:
        precision, shift = (self.sums.T * total[1]) @ self.sums, self.sums.T @ total[0]
        solved = self._solve(precision, shift)
        vague = sparse.eye_array(self.variables) * self.family.start[1] if not solved else None
        if not (solved or (self.improper and self._solve(precision + vague, shift))):
            return np.ones(self.size, bool)
        self.total, self.precision, self.improper = total, precision, not solved
        self.belief = gaussian(self.sums @ self.mean, self._variances(self.sums))
        return None

    def _solve(self, precision: Floats, shift: Floats) -> bool:
        diagonal = precision.diagonal()
        if not ((diagonal > 0).all() and np.isfinite(diagonal + shift).all()):
            return False
        if self.full:
            upper, failed = linalg.lapack.dpotrf(precision.toarray())
            if failed or (upper.diagonal() ** 2 < 1e-15 * diagonal).any():
                return False
            self.root, roots = (
                np.ascontiguousarray(linalg.lapack.dtrtri(upper)[0]),
                upper.diagonal(),
            )
            self.mean = linalg.lapack.dpotrs(upper, shift)[0]
        else:
            roots, guide = np.sqrt(diagonal), sparse.diags_array(1 / diagonal)
            self.root = sparse.diags_array(1 / roots)
            self.mean = cg(precision, shift, self.mean, rtol=1e-12, M=guide)[0]
        self._height = float(np.log(roots).sum()) - self.variables * LOG_SQRT_2PI
        return True

    def _variances(self, sums: Floats) -> Floats:
        if not self.full:
            return (sums * sums) @ self.root.diagonal() ** 2
        step = 1 + 100_000 // self.variables
        chunks = range(0, sums.shape[0], step)
        roots = (
            [sums @ self.root]
            if len(chunks) == 1
            else (sums[at : at + step] @ self.root for at in chunks)
        )
        return np.concatenate([np.einsum("ij,ij->i", each, each) for each in roots])

    def understated(self, beliefs: BeliefStore, among: Ints) -> float:
        """The greatest factor, in a spot check, by which independent beliefs are too narrow."""
        diagonal = self.precision.diagonal()
        order, guide = among[diagonal[among].argsort()], sparse.diags_array(1 / diagonal)
        probes = np.unique([*order[-2:], *order[:: 1 + len(order) // 4]])
        units = (np.eye(1, self.variables, at)[0] for at in probes)
        variances = [
            unit @ cg(self.precision, unit, rtol=1e-4, maxiter=100, M=guide)[0] for unit in units
        ]
        return float(np.sqrt(variances / beliefs.moments(Linear.of(probes))[1]).max())

    def complete(self) -> bool:
        """Work out all the covariances, if there are any."""
        self.full = True
        self.full = self._solve(self.precision, self.sums.T @ self.total[0])
        return self.full

    def narrow_to(self, at: Ints, mean: Floats, covariance: Floats) -> None:
        """Give some variables these moments, and make them independent of the others."""
        variances, directions = np.linalg.eigh(covariance)
        own = np.zeros((self.variables, len(at)))
        own[at] = directions * np.sqrt(np.maximum(variances, 0))
        self.mean[at], self.root[at] = mean, 0
        self.root = np.hstack([self.root, own])

    def height(self) -> float:
        return self._height

    def entropy(self) -> float:
        return self.variables / 2 - self._height

    def draw(self, at: Ints, generator: Generator, count: int) -> Floats:
        if not self.full:
            return generator.normal(self.mean[at], self.root.diagonal()[at], (count, len(at)))
        return generator.multivariate_normal(
            *self.jointly(at), count, method="eigh", check_valid="ignore"
        )

    def moments(self, form: Linear) -> tuple[Floats, Floats]:
        sums = self._matrix(form)
        return form.offset + sums @ self.mean, self._variances(sums)

    def jointly(self, at: Ints) -> tuple[Floats, Floats]:
        root = self.root[at] if self.full else np.diag(self.root.diagonal()[at])
        return self.mean[at], root @ root.T
