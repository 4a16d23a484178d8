"""The last rewrites of a body before it becomes Python. Staging never sees them."""

from __future__ import annotations

from ...syntax.core_tree import Expression
from .log_probabilities import with_precise_logs
from .scalar_replacement import ScalarReplacement
from .sequence_fusion import SequenceFusion
from .transients import with_transients
from .tree_rewriting import Pauses


def optimise(body: Expression, pauses: Pauses = lambda node: False) -> Expression:
    """The same computation, with fewer sequences and collections made along the way."""
    return with_transients(
        with_precise_logs(ScalarReplacement()(SequenceFusion(pauses)(body))), pauses
    )
