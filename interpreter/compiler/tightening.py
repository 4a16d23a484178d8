"""The last rewrites of a body before it becomes Python. Staging never sees them."""

from __future__ import annotations

from ..syntax.tree import Node
from .drafting import with_drafts
from .fusion import Fusion
from .probabilities import with_precise_logs
from .rewriting import Pauses
from .unpacking import Unpacking


def tightened(body: Node, pauses: Pauses = lambda node: False) -> Node:
    """The same computation, with fewer sequences and collections made along the way."""
    return with_drafts(with_precise_logs(Unpacking()(Fusion(pauses)(body))), pauses)
