"""The components of a mixture: what a program observes of an item that it gives a label.

An allocation is a choice that is made once for each item, and is followed by the item's evidence.
These runs pause at observations too, so that the distributions can be read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....stdlib.distributions.base import SCALARS
from ....stdlib.numeric import INF
from ....stdlib.run_state import Run
from ....stdlib.values import Value, equal
from ...runtime.pauses import ADDRESS, DISTRIBUTION, OBSERVED, Pause
from ..traces.trace_snapshots import observed_weight
from .chain import Entry, Execution

Floats = NDArray[np.float64]


class Allocation(NamedTuple):
    """Where a program labels its items. `start` begins a run that also pauses at evidence."""

    address: Any
    start: Callable[[Run], Pause]
    run: Run

    def read_evidence(self, pause: Pause, evidence: list[Pause]) -> Pause:
        """Go on to the next choice or the end, and list the observations and factors on the way."""
        while pause[0] and pause[0].site.kind != "sample":
            evidence.append(pause)
            if pause[DISTRIBUTION] is None and pause[OBSERVED] == -INF:
                return (None,)
            try:
                pause = pause[0](self.run, pause, None)
            except Exception:
                if total_weight(evidence) > -INF:
                    raise
                return (None,)  # A real run would have ended before the fault.
        return pause

    def first_pause(self, execution: Execution) -> Pause:
        """The pause before the first allocation of a run that has one."""
        pause = self.read_evidence(self.start(self.run), [])
        for choice in execution.choices:
            if choice[0][ADDRESS] == self.address:
                break
            pause = self.read_evidence(pause[0](self.run, pause, choice[1]), [])
        return pause

    def open_component(
        self, first: Pause, label: Value, given: Sequence[Entry] | None = None
    ) -> tuple[list[Entry], list[Pause], Pause] | None:
        """Give the first item a label. Returns the choices that follow, the item's evidence, and
        the pause after it. The choices are drawn, or are the first of those given if they fit."""
        run, choices, evidence = self.run, list[Entry](), list[Pause]()
        pause = self.read_evidence(first[0](run, first, label), evidence)
        while pause[0] and pause[ADDRESS] != self.address:
            distribution = pause[DISTRIBUTION]
            if given is None:
                value = distribution.sample(run.random)
            elif len(choices) < len(given) and (
                given[len(choices)][0][DISTRIBUTION].family == distribution.family
            ):
                value = given[len(choices)][1]
            else:
                return None
            if not (score := distribution.score(value)) > -INF:
                return None
            choices.append((pause, value, score, 0.0))
            pause = self.read_evidence(pause[0](run, pause, value), evidence)
        return choices, evidence, pause

    def later_items(self, pause: Pause, label: Value, most: int) -> Iterator[list[Pause]]:
        """The evidence of so many items from a pause on, if all take one label."""
        for _ in range(most):
            if not pause[0] or pause[ADDRESS] != self.address:
                return
            if not pause[DISTRIBUTION].score(label) > -INF:
                return
            evidence: list[Pause] = []
            pause = self.read_evidence(pause[0](self.run, pause, label), evidence)
            yield evidence


def total_weight(evidence: Iterable[Pause]) -> float:
    return float(sum(map(observed_weight, evidence)))


class ObservedColumn:
    """The value that each item shows at one of its observations."""

    def __init__(self, values: list[Value]) -> None:
        self.distinct, self.rows = values, np.arange(len(values))
        self.numbers: Floats | None = None
        if all(type(value) is float for value in values):
            self.numbers = np.array(values)
        elif all(type(value) in (int, bool) for value in values):
            _, firsts, self.rows = np.unique(values, return_index=True, return_inverse=True)
            self.distinct = [values[at] for at in firsts]
        self.branching: set[type] = set()
        """The families whose densities test their argument, and so cannot take an array."""

    def log_densities(self, distribution: Any) -> Floats:
        family = type(distribution)
        if self.numbers is not None and family in SCALARS and family not in self.branching:
            try:
                return distribution.log_density(self.numbers)  # type: ignore[no-any-return]
            except (TypeError, ValueError):
                self.branching.add(family)
        return np.fromiter(map(distribution.log_density, self.distinct), float)[self.rows]


class SharedData:
    """The data of items that differ only in what they show, so that the distributions that the
    first item meets under a label score them all at once."""

    def __init__(self, rows: list[list[Value]]) -> None:
        self.count = len(rows)
        self.columns = [ObservedColumn([*values]) for values in zip(*rows, strict=True)]

    def log_likelihoods(self, evidence: Sequence[Pause]) -> Floats:
        total = None
        for column, pause in zip(self.columns, evidence, strict=False):
            if pause[DISTRIBUTION] is not None:
                part = column.log_densities(pause[DISTRIBUTION])
                total = part if total is None else total + part
        return np.zeros(self.count) if total is None else total


def find_shared_data(allocation: Allocation, examples: Sequence[Execution]) -> SharedData | None:
    """The items' data, if in some runs they were the same, and met the same distributions."""
    tables = []
    for example in examples[:2]:
        if not (places := example.places(allocation.address)):
            return None
        label = example.choices[places[0]][1]
        if not (opened := allocation.open_component(allocation.first_pause(example), label)):
            return None
        _, first, pause = opened
        if not first:
            return None
        items = [first, *allocation.later_items(pause, label, len(places))]
        items[-1] = items[-1][: len(first)]  # The rest comes after all the items.
        laws = [each[DISTRIBUTION] for each in first]
        if None in laws or len(items) != len(places):
            return None
        if any([each[DISTRIBUTION] for each in item] != laws for item in items):
            return None
        tables.append([[each[OBSERVED] for each in item] for item in items])
    one, other = ([value for row in table for value in row] for table in (tables[0], tables[-1]))
    same = len(one) == len(other) and all(map(equal, one, other))
    return SharedData(tables[0]) if same else None
