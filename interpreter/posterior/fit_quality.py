"""What a later query needs to know of a posterior or a marginal that it uses as a prior."""

from __future__ import annotations

from collections.abc import Sequence

from ...stdlib.distributions import Distribution
from .findings import Finding
from .posterior import EFFECTIVE_SIZE, FINDINGS, Posterior


def findings_of(distribution: Distribution) -> Sequence[Finding]:
    """The reasons to doubt a posterior, or a marginal that was taken from one."""
    if isinstance(distribution, Posterior):
        return distribution.health.findings
    return FINDINGS(getattr(distribution, "meta", None)) or ()


def effective_size_of(value: object) -> float:
    """What the draws of a sampled posterior, or of a marginal of one, are worth. Otherwise 0."""
    if isinstance(value, Posterior):
        return value.health.ess or 0.0
    return (isinstance(value, Distribution) and EFFECTIVE_SIZE(getattr(value, "meta", None))) or 0.0
