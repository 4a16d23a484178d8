"""What `rjmcmc` would find in a query, for `auto` to choose by."""

from __future__ import annotations

from collections.abc import Set
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....stdlib.numeric import INF
from ....stdlib.random import Source
from ....stdlib.weights import effective_size
from ...compiler.query_compiler import Model
from ...runtime.pauses import LOG_WEIGHT, Mode
from ..traces.runner import Runner
from .outline import Structure, outline_of

LONG_RUN = 40
FITTING_RUNS = 4
"""The prior fits if the runs that are tried are worth so many."""


class Survey(NamedTuple):
    structures: Set[Structure] = frozenset()
    prior_fits: bool = False
    """Whether runs of the prior are often good enough for importance sampling."""
    is_sparse: bool = False
    """Whether runs are mostly possible, and make few choices for the evidence that they meet."""
    is_long: bool = False
    is_constrained: bool = False
    """Whether hardly any runs of the prior meet its conditions."""

    @property
    def defeats_single_choices(self) -> bool:
        """Whether a short ladder that moves one choice at a time would be too slow to judge an
        answer by. It cannot shift an atom that several draws share at all."""
        return self.is_long or Structure.DIRICHLET_PROCESS in self.structures

    def needs_jumps(self, is_sequence: bool) -> bool:
        """Whether `rjmcmc` is likely to do better than particles. A filter copes with structure
        that comes bit by bit along a sequence, and not with what much evidence depends on."""
        wanted = self.structures
        if is_sequence and not self.is_sparse:
            wanted -= {Structure.COLLECTIONS, Structure.TREE}
        return bool(wanted) and not self.prior_fits


def survey_query(model: Model, source: Source, runs: int) -> Survey:
    """Look at about so many runs of a query."""
    outline = outline_of(model)
    if not outline.structures:
        return Survey()
    is_sparse = 2 * len(outline.possible) > len(outline.runs) and outline.choices < outline.observes
    # Against much evidence, an empty collection can seem to fit, over and over.
    is_long = outline.choices + outline.observes > LONG_RUN
    fits = not is_long and _prior_fits(model, source, runs)
    return Survey(
        outline.structures, fits, is_sparse, is_long, len(outline.possible) < FITTING_RUNS
    )


def _prior_fits(model: Model, source: Source, runs: int) -> bool:
    runner = Runner(model, source, Mode.NEVER)
    with runner.running() as run:
        logs = np.array([float(runner.start(run)[LOG_WEIGHT]) for _ in range(runs)])
    return weights_fit(logs[logs > -INF])


def weights_fit(logs: NDArray[np.float64]) -> bool:
    """Whether the runs that have these log weights are worth several."""
    return len(logs) > 0 and effective_size(np.exp(logs - logs.max())) >= FITTING_RUNS
