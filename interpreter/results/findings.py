"""Findings: typed reasons to doubt an answer, which go with it into whatever uses it."""

from __future__ import annotations

from enum import StrEnum, auto
from typing import NamedTuple


class Doubt(StrEnum):
    """The kinds of finding. Code reads these, and never a finding's message."""

    BURN_IN = auto()
    """Sampling stopped before it had reached the posterior."""
    CHAINS_DISAGREE = auto()
    STUCK = auto()
    LOW_ESS = auto()
    HEAVY_TAILS = auto()
    PARTICLES_COLLAPSED = auto()
    MISSED_MODE = auto()
    SOME_DIVERGED = auto()
    MOST_DIVERGED = auto()
    MAX_DEPTH = auto()
    LOW_BFMI = auto()
    NOT_CONVERGED = auto()
    POOR_APPROXIMATION = auto()
    MASS_LEFT_OUT = auto()
    OVERFLOW = auto()
    RUNS_REJECTED = auto()
    NOT_A_NUMBER = auto()
    MISTAKE = auto()
    """The program or its options probably do not say what their author meant."""
    UNCLASSIFIED = auto()
    """It was read from a file that kept only its message."""


class Finding(NamedTuple):
    kind: Doubt
    message: str
    """The doubt in plain words, with what to try."""
