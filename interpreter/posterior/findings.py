"""Findings: typed reasons to doubt an answer, which go with it into whatever uses it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from ...stdlib.distributions.underflow_checks import LOWEST, Outcome


class Doubt(StrEnum):
    """The kinds of finding. Code reads these, and never a finding's message."""

    BURN_IN = auto()
    """Sampling stopped before it had reached the posterior."""
    CHAINS_DISAGREE = auto()
    SEPARATE_MODES = auto()
    """Each chain has settled, but in places that differ and are about as likely."""
    STUCK = auto()
    LOW_ESS = auto()
    OUTPACED = auto()
    """The answer is sound, but its second opinion gave effective draws far more quickly."""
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
    SLOW_RUNS_LEFT_OUT = auto()
    OVERFLOW = auto()
    RUNS_REJECTED = auto()
    NOT_A_NUMBER = auto()
    ROUNDED = auto()
    """A probability rounded to 0 or 1, and so ended runs that border on the posterior."""
    MISTAKE = auto()
    """The program or its options probably do not say what their author meant."""
    UNCLASSIFIED = auto()
    """It was read from a file that kept only its message."""


ABOUT_THE_PROGRAM = frozenset({Doubt.NOT_A_NUMBER, Doubt.ROUNDED, Doubt.MISTAKE})
"""The kinds that neither more draws nor another algorithm would mend."""


class Finding(NamedTuple):
    kind: Doubt
    message: str
    """The doubt in plain words, with what to try."""


def overflow_finding(fault: object) -> Finding:
    return Finding(
        Doubt.OVERFLOW,
        f"A chain drifted until a number overflowed ({fault}), which it does when the evidence "
        "may be infinite. There is then no posterior.",
    )


def rounding_finding(position: object) -> Finding:
    return Finding(
        Doubt.ROUNDED,
        f"At {position} a probability rounds to 0 or 1, which ends runs that should have "
        "weight and cuts off the posterior. Write its formula where it is used, as in "
        "(flip (inv-logit x)), or use log-cdf or log-survival.",
    )


@dataclass
class Notes:
    """What runs have met that their draws do not show. A worker sends its notes back."""

    failures: Counter[str] = field(default_factory=Counter)
    """How often each message has ended a run that was then rejected."""
    inherited: dict[Doubt, Finding] = field(default_factory=dict)
    """The first finding of each kind about an answer that the runs have used."""
    rounded: dict[tuple[Outcome, int], float] = field(default_factory=dict)
    """The tiny log probabilities that draws have had, with the best log weight of those draws."""
    lowest: dict[tuple[Outcome, bool], float] = field(default_factory=dict)
    """What `LOWEST` holds."""
    has_estimates: bool = False
    """Whether a run has used a probability or a moment that was estimated from draws."""
    pooled_draws: int = 0
    """The sizes of the nested pools that such estimates have come from, added up."""

    def note_rounding(self, marks: Iterable[tuple[Outcome, int]], log_weight: float) -> None:
        for mark in marks:
            self.rounded[mark] = max(log_weight, self.rounded.get(mark, log_weight))

    def update(self, other: Notes) -> None:
        for mark, log_weight in other.rounded.items():
            self.note_rounding([mark], log_weight)
        for key, log in other.lowest.items():
            self.lowest[key] = min(log, self.lowest.get(key, log))
        self.failures.update(other.failures)
        self.has_estimates |= other.has_estimates
        self.pooled_draws += other.pooled_draws
        self.inherited = other.inherited | self.inherited


NOTES: ContextVar[Notes] = ContextVar("notes")


@contextmanager
def taking_notes(notes: Notes | None = None) -> Iterator[Notes]:
    token = NOTES.set(notes := notes or Notes())
    lowest = LOWEST.set(notes.lowest)
    try:
        yield notes
    finally:
        LOWEST.reset(lowest)
        NOTES.reset(token)


def inherit(findings: Iterable[Finding], origin: str) -> None:
    """Pass the findings about an answer on to the inference in progress, which uses it."""
    inherited = NOTES.get(Notes()).inherited
    for kind, message in findings:
        inherited.setdefault(kind, Finding(kind, f"This answer rests on {origin}. {message}"))
