"""What each kind of factor sends to its variables. One rule serves many rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
from scipy import sparse

from ....stdlib.numeric import INF, LOG_SQRT_2PI, TINY
from .beliefs import Edge, Linear
from .exponential_families import (
    GAUSSIAN,
    Floats,
    Integrable,
    Ints,
    gaussian,
    log_normal,
    mean_and_variance,
)
from .quadrature import QuadratureGrid, truncated

Argument = Linear | Edge
Sent = tuple[Floats, Sequence[Floats]]
"""A log weight for each row, and a message to each argument."""
Function = Callable[[Floats], Floats]
"""From values of an argument, by point and by row, to numbers of the same shape."""


class Rule:
    arguments: list[Argument]
    steady = False
    """Whether it has one argument, and always sends it the same message."""
    split = False
    """Whether its last update left an argument with separate modes, which no family can show."""

    def tilted(self, cavities: Sequence[Floats]) -> Sent:
        """For EP: the log of the factor's mean over the cavities, and messages that give each
        argument the moments that it has under the factor times the cavities."""
        raise NotImplementedError

    def expected(self, statistics: Sequence[Floats]) -> Sent:
        """For VMP: the mean of the factor's log, and its gradient in each argument's statistics."""
        raise NotImplementedError

    def merged(self) -> Rule:
        """The same factor in fewer rows, if that is more accurate. No gate may pick among them."""
        return self


class Conjugate(Rule):
    """A factor whose log is linear in one variable's sufficient statistics."""

    steady = True

    def __init__(self, edge: Edge, natural: Floats) -> None:
        self.arguments, self.family, self.natural = [edge], edge.pool.family, natural

    def tilted(self, cavities: Sequence[Floats]) -> Sent:
        partition = self.family.log_partition
        return partition(cavities[0] + self.natural) - partition(cavities[0]), [self.natural]

    def expected(self, statistics: Sequence[Floats]) -> Sent:
        return (self.natural * statistics[0]).sum(0), [self.natural]


class Residual(Rule):
    """A sum of Gaussian variables is normal about zero, with a known variance."""

    steady = True

    def __init__(self, form: Linear, variance: Floats, defines: Ints | None = None) -> None:
        """If it is the prior of some variables, then it `defines` them."""
        self.arguments, self.form, self.variance, self.defines = [form], form, variance, defines
        self.natural = gaussian(0 * variance, variance)

    def tilted(self, cavities: Sequence[Floats]) -> Sent:
        mean, variance = mean_and_variance(cavities[0])
        return log_normal(mean, variance + self.variance), [self.natural]

    def expected(self, statistics: Sequence[Floats]) -> Sent:
        mean, variance = statistics[0]
        return log_normal(mean, self.variance) - 0.5 * variance / self.variance, [self.natural]


class Precision(Rule):
    """Sums are jointly normal about zero. Their precision is `scale` times a gamma or a Wishart.

    Messages are about one sum at a time, so it reads each pair's sum too, for their covariance.
    """

    def __init__(self, forms: Sequence[Linear], edge: Edge, scale: Floats) -> None:
        self.size, self.scale = len(forms), scale
        self.pairs = [*combinations(range(self.size), 2)]
        self.arguments = [
            *forms,
            *(Linear.total([forms[i], forms[j]]) for i, j in self.pairs),
            edge,
        ]

    def expected(self, statistics: Sequence[Floats]) -> Sent:
        size, (*sums, own) = self.size, statistics
        means, variances = np.stack(sums, 1)
        squares = means[:size, None] * means[None, :size]
        squares[range(size), range(size)] += variances[:size]
        for (i, j), both in zip(self.pairs, variances[size:], strict=True):
            squares[i, j] = squares[j, i] = squares[i, j] + (both - variances[i] - variances[j]) / 2
        natural = 0.5 * np.vstack(
            [np.ones_like(own[0]), -self.scale * squares.reshape(size**2, -1)]
        )
        weights = self.scale * own[1:].reshape(squares.shape)
        alone = [2 * weights[i, i] - weights[i].sum(0) for i in range(size)]
        precisions = [*alone, *(weights[pair] for pair in self.pairs)]
        energy = (natural * own).sum(0) + size * (0.5 * np.log(self.scale) - LOG_SQRT_2PI)
        return energy, [*(np.stack([0 * each, each]) for each in precisions), natural]


class Steps(Rule):
    """A weight that is constant between thresholds on a sum: a comparison, a band, or any logic.

    Each piece has its row, its two ends and its log weight. Every row has a piece, in order.
    """

    def __init__(self, form: Linear, rows: Ints, low: Floats, high: Floats, logs: Floats) -> None:
        self.arguments, self.low, self.high, self.logs = [form], low, high, logs
        self.rows = rows if len(rows) > len(form.offset) else None

    def tilted(self, cavities: Sequence[Floats]) -> Sent:
        rows, (mean, sd) = self.rows, GAUSSIAN.spread(cavities[0])
        centre, unit = (mean, sd) if rows is None else (mean[rows], sd[rows])
        logs, shift, ratio = truncated((self.low - centre) / unit, (self.high - centre) / unit)
        logs += self.logs
        if rows is not None:
            totals = np.logaddexp.reduceat(logs, rows.searchsorted(np.arange(len(mean))))
            shares = np.exp(logs - totals[rows])
            mixed = np.bincount(rows, shares * shift)
            within = np.bincount(rows, shares * ratio)
            ratio = within + np.bincount(rows, shares * (shift - mixed[rows]) ** 2)
            self.split = bool((ratio > 5 * within).any())
            logs, shift = totals, mixed
        precision = (1 / ratio - 1) * cavities[0][1]
        return logs, [np.stack([precision * mean + shift / (ratio * sd), precision])]


def _grid(argument: Argument) -> QuadratureGrid:
    if isinstance(argument, Linear):
        return QuadratureGrid(GAUSSIAN, len(argument.offset))
    assert isinstance(argument.pool.family, Integrable)
    return QuadratureGrid(argument.pool.family, len(argument.at))


class Scaled(Rule):
    """A sum is normal about zero, and its sd is any function of one other argument."""

    def __init__(self, form: Linear, argument: Argument, sd: Function) -> None:
        self.arguments, self.sd, self.grid = [form, argument], sd, _grid(argument)

    def given(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """The sum's mean and variance at values of the other argument, and a further log weight."""
        return 0.0, self.sd(values) ** 2, 0.0

    def tilted(self, cavities: Sequence[Floats]) -> Sent:
        mean, variance = mean_and_variance(cavities[0])

        def log_factor(values: Floats) -> Floats:
            centre, noise, rest = self.given(values)
            return log_normal(mean - centre, variance + noise) + rest

        logs, values, weights = self.grid.integrate(cavities[1], log_factor)
        centre, noise, _ = self.given(values)
        kept = np.nan_to_num(1 / (1 + variance / noise))
        means = np.nan_to_num(centre + kept * (mean - centre))
        average = (weights * means).sum(0)
        spread = (weights * (variance * kept + (means - average) ** 2)).sum(0)
        to_sum = gaussian(average, spread) - cavities[0]
        return logs, [to_sum, self.grid.family.fitted(values, weights) - cavities[1]]

    def merged(self) -> Rule:
        form, argument = self.arguments
        assert isinstance(form, Linear)
        unit = form.unit()
        keys = [unit.at, unit.scale, argument.at]
        keys += [argument.scale, argument.offset] if isinstance(argument, Linear) else []
        groups = np.unique(np.vstack(keys), return_inverse=True, axis=1)[1].ravel()
        if groups.max() + 1 == len(groups) or not form.scale[0].all():
            return self
        return Repeated(form, argument, self.sd, groups)


class Repeated(Scaled):
    """Groups of rows that measure the same sum with the same unknown scale, each as one factor.

    Row by row, each would count the sum's uncertainty afresh, and so misjudge the scale.
    """

    def __init__(self, form: Linear, argument: Argument, sd: Function, groups: Ints) -> None:
        first = np.unique(groups, return_index=True)[1]
        own = (
            argument[first]
            if isinstance(argument, Linear)
            else Edge(argument.pool, argument.at[first])
        )
        self.arguments, self.sd = [form.unit()[first], own], sd
        self.grid = QuadratureGrid(_grid(argument).family, len(groups))
        self.groups, self.slopes, self.offsets = groups, form.scale[0], form.offset
        self.members = sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))

    def given(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        variances = self.sd(values[:, self.groups]) ** 2
        noise = 1 / (self.slopes**2 / variances @ self.members)
        centre = -noise * (self.slopes * self.offsets / variances @ self.members)
        gaps = self.slopes * centre[:, self.groups] + self.offsets
        return centre, noise, log_normal(gaps, variances) @ self.members - log_normal(0.0, noise)


class Band(Rule):
    """A sum lies between random bounds: `0 < lead < width`.

    Those two are each a combination of the arguments, and `width` has an offset too.
    """

    def __init__(self, forms: list[Linear], lead: Floats, width: Floats, offset: Floats) -> None:
        self.arguments, self.offset, self.grid = [*forms], offset, _grid(forms[0])
        self.lead, self.width = np.array(lead)[:, None], np.array(width)[:, None]

    def tilted(self, cavities: Sequence[Floats]) -> Sent:
        means, variances = mean_and_variance(np.stack(cavities, 1))
        mean, sd = (
            self.offset + (self.width * means).sum(0),
            np.sqrt((self.width**2 * variances).sum(0)),
        )
        # The width is one standard normal, and what it leaves of the lead is another.
        on_first = self.width * variances / sd
        slope = (self.lead * on_first).sum(0)
        rest = np.sqrt((self.lead**2 * variances).sum(0) - slope**2)
        on_second = (self.lead * variances - slope * on_first) / rest
        lead = (self.lead * means).sum(0)

        def given(first: Floats) -> tuple[Floats, ...]:
            low = -(lead + slope * first) / rest
            high = low + np.where(mean + sd * first > 0, (mean + sd * first) / rest, 1)
            return tuple(each.reshape(low.shape) for each in truncated(low.ravel(), high.ravel()))

        standard = gaussian(0 * sd, 1 + 0 * sd)
        logs, first, weights = self.grid.integrate(
            standard, lambda z: np.where(mean + sd * z > 0, given(z)[0], -INF)
        )
        _, second, spread = given(first)
        shifts = on_first[:, None] * first + on_second[:, None] * second
        shift = (weights * shifts).sum(1)
        change = (weights * (shifts - shift[:, None]) ** 2).sum(1) - on_first**2
        change += on_second**2 * ((weights * spread).sum(0) - 1)
        tilted = gaussian(means + shift, variances + change)
        return logs, [tilted[:, at] - cavity for at, cavity in enumerate(cavities)]


_NORMALS, _SHARES = (each[:, None] for each in np.polynomial.hermite_e.hermegauss(32))


class Integrated(Rule):
    """Any function of one argument, by quadrature of its own log density."""

    def __init__(self, argument: Argument, log_factor: Function) -> None:
        self.arguments, self.log_factor, self.grid = [argument], log_factor, _grid(argument)

    def tilted(self, cavities: Sequence[Floats]) -> Sent:
        logs, values, weights = self.grid.integrate(cavities[0], self.log_factor)
        self.split = self.grid.is_split(weights)
        return logs, [self.grid.family.fitted(values, weights) - cavities[0]]

    def expected(self, statistics: Sequence[Floats]) -> Sent:
        """Of a sum only: Knowles and Minka's non-conjugate VMP (2011), by Stein's identity."""
        mean, variance = statistics[0]
        sd = np.sqrt(variance)
        logs = self.log_factor(mean + sd * _NORMALS)
        # A probability that rounds to 0, far out, is taken to be the least that a float can hold.
        terms = np.where(logs == -INF, np.log(TINY), logs) * (_SHARES / _SHARES.sum())
        precision = (terms * (1 - _NORMALS**2)).sum(0) / variance
        shift = (terms * _NORMALS).sum(0) / sd + precision * mean
        return terms.sum(0), [np.stack([shift, precision])]
