"""Moves of a finite mixture with its labels summed out, so that components can come and go.

The surrogate is a program too. It runs the real one up to the first allocation, tries each label
there, and ends with the mixture's likelihood. After some moves of that, the labels are drawn from
their conditionals, and one real run accepts or rejects it all by the change in its error.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ....stdlib.distributions.base import SCALARS
from ....stdlib.numeric import INF
from ....stdlib.run_state import Run
from ....stdlib.values import Value
from ...runtime.pauses import ADDRESS, DISTRIBUTION, RESULT, Pause
from ..traces.trace import RESTART
from .chain import Chain, Execution, Schedule, run_sweep
from .components import Allocation, Floats, SharedData, total_weight

MOST_LABELS = 200
_MOST_COLUMNS = 100
_NO_WEIGHT = None, None, None, -INF
_TINY = 1e-280


class SummedProgram:
    """The surrogate. Its result is the first allocation's pause, the labels, their log chances,
    each item's log likelihood under each, and the log likelihood of the mixture."""

    def __init__(self, allocation: Allocation, data: SharedData) -> None:
        self.allocation, self.data = allocation, data
        self.columns: dict[Any, tuple[Floats, Floats]] = {}

    def start(self, run: Run) -> Pause:
        return self._before_items(self.allocation.start(run))

    def _resume(self, run: Run, pause: Pause, value: Value) -> Pause:
        return self._before_items(pause[4][0](run, pause[4], value))

    def _before_items(self, pause: Pause) -> Pause:
        weight = 0.0
        if pause[0] and pause[0].site.kind != "sample":
            pause = self.allocation.read_evidence(pause, evidence := list[Pause]())
            weight = total_weight(evidence)
        if not pause[0] or weight == -INF:
            return _NO_WEIGHT
        if pause[1] != self.allocation.address:
            return self._resume, pause[1], pause[2], weight, pause
        if not pause[2].finite or len(labels := [*pause[2].support()]) > MOST_LABELS:
            return _NO_WEIGHT
        return self._try_labels(pause, labels, [], None, [], weight)

    def _try_labels(
        self,
        first: Pause,
        labels: list[Value],
        columns: list[tuple[Floats, Floats]],
        pause: Pause | None,
        evidence: list[Pause],
        weight: float,
    ) -> Pause:
        """Go on through the labels that have no column yet. One that makes choices pauses."""
        allocation = self.allocation
        for label in labels[len(columns) :]:
            pause = allocation.read_evidence(
                pause or first[0](allocation.run, first, label), evidence
            )
            if pause[0] and pause[ADDRESS] != allocation.address:
                resume = partial(self._resume_label, first, labels, columns, evidence)
                return resume, pause[ADDRESS], pause[DISTRIBUTION], weight, pause
            columns.append(self._column(evidence))
            pause, evidence = None, []
        chances = np.array([*map(first[DISTRIBUTION].score, labels)])
        logs, likelihoods = zip(*columns, strict=True)
        mixed = np.exp(chances).dot(likelihoods)
        total = float(np.log(mixed).sum())
        if not (mixed.min() > _TINY and total < INF):
            total = float(np.logaddexp.reduce(chances[:, None] + logs).sum())
        if not -INF < total < INF:
            return _NO_WEIGHT
        return None, (first, labels, chances, logs, total), None, weight + total

    def _resume_label(
        self,
        first: Pause,
        labels: list[Value],
        columns: list[tuple[Floats, Floats]],
        evidence: list[Pause],
        run: Run,
        pause: Pause,
        value: Value,
    ) -> Pause:
        after = pause[4][0](run, pause[4], value)
        return self._try_labels(first, labels, columns.copy(), after, evidence.copy(), 0.0)

    def _column(self, evidence: list[Pause]) -> tuple[Floats, Floats]:
        """Each item's log likelihood and likelihood. A move changes few, so they are kept."""
        key = tuple([(type(e[2]), e[2].parameters) for e in evidence if type(e[2]) in SCALARS])
        if len(key) < len(evidence) or not (column := self.columns.get(key)):
            if len(self.columns) > _MOST_COLUMNS:
                self.columns.clear()
            logs = self.data.log_likelihoods(evidence)
            column = logs, np.exp(logs)
            if len(key) == len(evidence):
                self.columns[key] = column
        return column


class SummedLabels:
    """The kernel. Its `schedule` holds the kernels of the `inner` chain, on the surrogate."""

    def __init__(self, chain: Chain, allocation: Allocation, data: SharedData) -> None:
        self.chain, self.address, self.count = chain, allocation.address, data.count
        self.inner = Chain(SummedProgram(allocation, data).start, chain.run)
        self.schedule: Schedule = []

    def summed(self, execution: Execution) -> Execution | None:
        """The surrogate's run with the same choices, and fresh ones for unused labels."""
        queues = execution.queues()
        if len(queues.pop(self.address, ())) != self.count:
            return None
        with np.errstate(all="ignore"):
            summed = self.inner.replay(RESTART, queues)
        kept = len(summed.choices) - summed.drawn if summed else -1
        return summed if kept == len(execution.choices) - self.count else None

    def _error(self, execution: Execution, summed: Execution, rescoring: Any) -> Any:
        """A real run's log density less the surrogate's, given that difference for their shared
        choices."""
        _, labels, chances, logs, total = summed.end[RESULT]
        allocations = [execution.choices[at] for at in execution.places(self.address)]
        if any(entry[1] not in labels for entry in allocations):
            return INF
        rows = [labels.index(entry[1]) for entry in allocations]
        modelled = (chances[:, None] + logs)[rows, np.arange(self.count)].sum()
        real = execution.log_weight + sum([entry[2] for entry in allocations])
        return real + rescoring - (summed.log_weight - total + float(modelled))

    def __call__(self) -> bool:
        chain, inner = self.chain, self.inner
        if not (summed := self.summed(chain.current)):
            return False
        before = self._error(chain.current, summed, -summed.rescoring)
        inner.current, inner.adapting, inner.work = summed, chain.adapting, 0.0
        with np.errstate(all="ignore"):
            run_sweep(inner, self.schedule)
        summed = inner.current
        chain.replays += int(inner.work)
        chain.work += inner.work * (0.02 + len(summed.choices) / (2 * self.count))
        first, labels, chances, logs, _ = summed.end[RESULT]
        noise = chain.source.generator.gumbel(size=(len(labels), self.count))
        rows: Sequence[int] = (chances[:, None] + logs + noise).argmax(0).tolist()
        queues = summed.queues()
        queues[self.address] = deque([(first, labels[row], 0.0, 0.0) for row in rows])
        proposed = chain.replay(RESTART, queues)
        if not proposed or proposed.drawn or queues[self.address]:
            return False
        allocated = sum([proposed.choices[at][2] for at in proposed.places(self.address)])
        after = self._error(proposed, summed, proposed.rescoring - allocated)
        if accepted := chain.accepts(after - before):
            chain.current = proposed
        return accepted
