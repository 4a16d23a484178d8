"""The last rewrites of a body before it becomes Python. Staging never sees them."""

from __future__ import annotations

from ...syntax.core_tree import Expression
from .log_probabilities import with_precise_logs
from .scalar_replacement import Unpacking
from .sequence_fusion import Fusion
from .transients import with_drafts
from .tree_rewriting import Pauses


def tightened(body: Expression, pauses: Pauses = lambda node: False) -> Expression:
    """The same computation, with fewer sequences and collections made along the way."""
    return with_drafts(with_precise_logs(Unpacking()(Fusion(pauses)(body))), pauses)
