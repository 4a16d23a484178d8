"""Sweeps of a Chinese restaurant mixture, at a cost for each customer that does not grow with them.

The sweep works on a surrogate: a partition, and for each table its choices and the log likelihood
of every item there. Its moves are reversible, so one run of the program then accepts or rejects
them all, by how much the surrogate's error has changed (Liu, 2001, section 9.4). For a plain
mixture that is nothing.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from math import lgamma, log
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from ....stdlib.numeric import INF
from ....stdlib.random_processes import Restaurant
from ...runtime.pauses import DISTRIBUTION, Pause
from .chain import Chain, Entry, Execution, form_of, run_sweep, with_value
from .components import Allocation, Floats, SharedData, total_weight
from .local_moves import StepSizes, can_walk

SPARE_TABLES = 3
ROUNDS = 3
"""How many times each customer is reseated for one run of the program."""
_LARGEST_LOG = 600.0


class Component(NamedTuple):
    choices: list[Entry]
    log_prior: float
    log_likelihoods: Floats


class RestaurantSweep:
    """The kernel for the customers at one address."""

    first: Pause
    alpha: float

    def __init__(self, chain: Chain, allocation: Allocation, data: SharedData | None) -> None:
        self.chain, self.allocation, self.data = chain, allocation, data
        self.source, self.steps = chain.source, StepSizes(chain.source)
        self.labels = np.zeros(0, np.intp)
        self.tables: list[Component] = []
        self.forms: set[Any] = {allocation.address}
        """The forms whose choices it has moved."""

    def __call__(self) -> bool:
        chain, current = self.chain, self.chain.current
        places = current.places(self.allocation.address)
        if len(places) < 2 or (tail := self._read_seating(current, places)) is None:
            return False
        error = current.log_joint - self._log_density()
        if not -INF < error < INF:
            return False
        moves = [(self.reseat, 1), (self.move_tables, 1), (self.split_or_merge, 2)]
        with np.errstate(all="ignore"):
            run_sweep(chain, [(move, rate * ROUNDS) for move, rate in moves])
        script: list[Sequence[Any]] = []
        customer, names, expected = current.choices[places[0]][0], dict[int, int](), []
        for label in self.labels.tolist():
            expected.append(places[0] + len(script))
            is_new = label not in names
            script.append((customer, names.setdefault(label, len(names))))
            if is_new:
                script += self.tables[label].choices
        proposed = chain.follow(places[0], script + tail)
        if not proposed or proposed.places(self.allocation.address) != expected:
            return False
        if accepted := chain.accepts(proposed.log_joint - self._log_density() - error):
            chain.current = proposed
        return accepted

    def _read_seating(self, execution: Execution, places: list[int]) -> list[Entry] | None:
        """Set up the surrogate, and give the choices that follow the customers. None unless a
        table's first customer makes all its choices, and no other customer makes any."""
        choices, self.tables = execution.choices, []
        process = choices[places[0]][0][DISTRIBUTION]
        if type(process) is not Restaurant or process.counts():
            return None
        self.first, self.alpha = self.allocation.first_pause(execution), process.alpha
        labels = [choices[at][1] for at in places]
        if any(type(label) is not int for label in labels):
            return None
        self.labels, rest = np.array(labels), list[Entry]()
        for at, after, label in zip(places, [*places[1:], len(choices)], labels, strict=True):
            if rest or not 0 <= label <= len(self.tables):
                return None
            rest = choices[at + 1 : after]
            if label == len(self.tables):
                if not (table := self._component(rest)):
                    return None
                self.tables.append(table)
                self.forms.update(form_of(choice[0]) for choice in table.choices)
                rest = rest[len(table.choices) :]
        return rest

    def _component(self, given: Sequence[Entry] | None) -> Component | None:
        if not (opened := self.allocation.open_component(self.first, 0, given)):
            return None
        (choices, evidence, pause), count = opened, len(self.labels)
        self.chain.replays += 1
        if self.data and self.data.count == count:
            self.chain.work += 0.003
            logs = self.data.log_likelihoods(evidence)
        else:
            self.chain.work += 1
            items = [evidence, *self.allocation.later_items(pause, 0, count - 1)]
            logs = np.full(count, -INF)
            logs[: len(items)] = [*map(total_weight, items)]
        return Component(choices, float(sum([choice[2] for choice in choices])), logs)

    def _draw_component(self) -> Component:
        return self._component(None) or Component([], 0.0, np.full(len(self.labels), -INF))

    def _log_density(self) -> float:
        total = 0.0
        for label, table in enumerate(self.tables):
            own = table.log_likelihoods[self.labels == label]
            total += log(self.alpha) + lgamma(len(own)) + table.log_prior + float(own.sum())
        return total

    def _drop_empty_tables(self) -> None:
        used = np.bincount(self.labels, minlength=len(self.tables)) > 0
        self.tables = [table for table, kept in zip(self.tables, used, strict=True) if kept]
        self.labels = (used.cumsum() - 1)[self.labels]

    def reseat(self) -> bool:
        """Draw each customer's table given the others. A few spare tables from the prior stand for
        the new ones, and a table that empties replaces one of them (Favaro and Teh, 2013)."""
        source, tables, labels = self.source, self.tables, self.labels.tolist()
        self.chain.work += 0.4
        spares, share = [*range(len(tables), len(tables) + SPARE_TABLES)], self.alpha / SPARE_TABLES
        weights: list[float] = (
            np.bincount(self.labels).astype(float).tolist() + [share] * SPARE_TABLES
        )
        tables += [self._draw_component() for _ in spares]
        logs = np.array([table.log_likelihoods for table in tables])
        scale = logs.max(0)
        rows = np.exp(logs - scale).T.tolist()
        order = range(len(labels))[:: 2 * source.below(2) - 1]
        for item, uniform in zip(order, source.uniforms, strict=False):
            old = labels[item]
            weights[old] -= 1.0
            if not weights[old]:
                place = source.below(SPARE_TABLES)
                weights[spares[place]], weights[old], spares[place] = 0.0, share, old
            totals = [*accumulate(map(mul, weights, rows[item]))]
            new = bisect_right(totals, uniform * totals[-1])
            labels[item] = new = new if new < len(totals) else old
            if new in spares:
                spares[spares.index(new)], weights[new] = len(tables), 0.0
                weights.append(share)
                tables.append(self._draw_component())
                column = np.exp(np.minimum(tables[-1].log_likelihoods - scale, _LARGEST_LOG))
                for row, likelihood in zip(rows, column.tolist(), strict=True):
                    row.append(likelihood)
            weights[new] += 1.0
        self.labels = np.array(labels)
        self._drop_empty_tables()
        return True

    def move_tables(self) -> bool:
        """Move each choice of each table, given its customers."""
        for label, table in enumerate(self.tables):
            members = (self.labels == label).nonzero()[0]
            for place in range(len(table.choices))[:: 2 * self.source.below(2) - 1]:
                self.tables[label] = self._move_choice(self.tables[label], place, members)
        return True

    def _move_choice(self, table: Component, place: int, members: Any) -> Component:
        entry, given = table.choices[place], table.choices.copy()
        key = form_of(entry[0]), len(members).bit_length()
        if walks := can_walk(entry):
            value, log_ratio = self.steps.propose(key, entry)
        else:
            value = entry[0][DISTRIBUTION].sample(self.source)
            log_ratio = entry[2] - entry[0][DISTRIBUTION].score(value)
        given[place] = with_value(entry, value)
        moved = False
        if (other := self._component(given)) and len(other.choices) == len(given):
            gain = (other.log_likelihoods - table.log_likelihoods)[members].sum()
            if moved := self.chain.accepts(log_ratio + other.log_prior - table.log_prior + gain):
                table = other
        if walks and self.chain.adapting:
            self.steps.adapt(key, moved)
        return table

    def split_or_merge(self) -> bool:
        """Pick two customers. If they share a table, the second leaves for a new one with a uniform
        share of the others, who choose by likelihood. If not, the second's table joins the first's.
        The others' choices are summed out of the ratio (after Jain and Neal, 2007)."""
        source, labels = self.source, self.labels
        stayer, leaver = source.below(len(labels)), source.below(len(labels))
        if stayer == leaver:
            return False
        home, away = labels[stayer], labels[leaver]
        together = (labels == home) | (leaving := labels == away)
        if home == away:
            other, share = self._draw_component(), source.uniform()
        else:
            count = np.count_nonzero(leaving)
            other = self.tables[away]
            share = source.generator.beta(count, np.count_nonzero(together) - count)
        together[stayer] = together[leaver] = False
        gains = other.log_likelihoods - self.tables[home].log_likelihoods
        going = gains[together] + np.log(share)
        either = np.logaddexp(going, np.log1p(-share))
        log_ratio = log(self.alpha) + gains[leaver] + either.sum()
        if not self.chain.accepts(log_ratio if home == away else -log_ratio):
            return False
        if home == away:
            goes = source.generator.random(len(going)) < np.exp(going - either)
            labels[together.nonzero()[0][goes]] = labels[leaver] = len(self.tables)
            self.tables.append(other)
        else:
            labels[leaving] = home
            self._drop_empty_tables()
        return True
