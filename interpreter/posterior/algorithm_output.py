"""What inference found, in the one form that every algorithm's result takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...stdlib.distributions import Distribution
from ...stdlib.errors import Position
from ...stdlib.random import Source
from ...stdlib.values import Value
from .draws import Draws, Path
from .findings import Doubt, Finding


@dataclass
class Answer:
    """Draws, or marginals in closed form, or both. Marginals are preferred where there are any."""

    chains: list[Draws] = field(default_factory=list)
    """One batch for each Markov chain, or a single weighted batch."""
    markov: bool = False
    """Whether each draw of a chain depends on the one before."""
    exact: bool = False
    """Whether there is no sampling error: any draws are a table of results by probability."""
    mode: bool = False
    """Whether its one draw is the likeliest run that a search found, and no sample."""
    marginals: dict[Path, Distribution] = field(default_factory=dict)
    """The distribution of each part of the result. A predict's path starts with its label."""
    draw: Callable[[Source], Value] | None = None
    """Draws the pair of a whole result and its predicts, where `chains` holds none."""
    best: Callable[[], Value] | None = None
    """Finds the result of the likeliest run, where `chains` holds none."""
    runs: Draws | None = None
    """Draws that keep their choices, where `chains` holds no single runs."""
    needs_checking: bool = False
    """Whether it is an approximation whose own check gave no verdict."""
    always_made: Sequence[int] = ()
    """On a graph, the places in a row of kept choices of those that every run makes."""
    reached: frozenset[Position] = frozenset()
    """The places of the observes and conditions that some run is known to reach."""
    log_evidence: float | None = None
    statistics: dict[str, Any] = field(default_factory=dict)
    """The algorithm's own diagnostics: numbers, strings and lists of them, by snake_case name."""
    findings: list[Finding] = field(default_factory=list)
    """The algorithm's own reasons to doubt the answer."""

    def doubt(self, kind: Doubt, message: str) -> None:
        self.findings.append(Finding(kind, message))
