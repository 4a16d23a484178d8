"""Checks that a whole number neither wraps round nor loses digits.

An int with known bounds may use 62 bits. Any other must be one that a float holds exactly, since a
number that may be an int or a float is kept as a float. A check is added only where the number
could be large enough to matter, and its fault sends the query to traces.
"""

from __future__ import annotations

from math import prod
from weakref import WeakKeyDictionary

import numpy as np

from ...stdlib.errors import Unsupported
from ...stdlib.numeric import INF
from ..graph.nodes import TRUE, Apply, Constant, Data, Node, Read, Recurrence, Sum, apply, real
from ..graph.rewrite import stores_read, walk
from ..graph.symbolic_values import Refusal
from .branch_merging import EXACT
from .context import Context

MACHINE = 2**62
CONVERTED = 2**51
"""The most that `int`, `long` and `round` make of a float."""
_DRAWN = 2**32
"""What an unbounded count is taken to reach. Only sums of millions of them need a check."""
_SIZE_KEEPING = frozenset(
    {"neg", "abs", "min", "max", "select", "pick", "float", "floordiv", "mod"}
)
_sizes: WeakKeyDictionary[Node, float] = WeakKeyDictionary()


def whole_size(root: Node) -> float:
    """A bound on the size of a node's value, in the runs where it stands for an integer."""
    for node in walk([root], lambda node: node not in _sizes):
        _sizes[node] = _own_size(node)
    return _sizes[root]


def _own_size(node: Node) -> float:
    if node.kind is bool:
        return 1
    if node.high - node.low < INF:
        return max(-node.low, node.high)
    sizes = [_sizes[each] for each in node.operands]
    match node:
        case Constant(value=value):
            return float(abs(value) if value % 1 == 0 else 0)
        case Read(store=Data(array=array)):
            return float(np.abs(array[np.isfinite(array)]).max(initial=0))
        case Read(store=store):
            return EXACT if type(store) is Recurrence else _DRAWN if node.kind is int else 0
        case Sum(axis=axis):
            return min(axis.size * sizes[0], EXACT)
        case Apply(op="add" | "sub" | "mul" as op):
            return min(prod(sizes) if op == "mul" else sum(sizes), EXACT)
        case Apply(op="int"):
            return CONVERTED
    return max(sizes) if type(node) is Apply and node.op in _SIZE_KEEPING else 0


def _too_large() -> None:
    raise Unsupported("an integer here is too large for the graph engine; use the trace engine")


def require_below(context: Context, number: Node, limit: float, whole: Node = TRUE) -> None:
    """Stop any run in which a whole number's size reaches a limit."""
    context.require(~whole | ~(apply("abs", real(number)) >= float(limit)), _too_large)


def exact_real(context: Context, number: Node) -> Node:
    """An int as a float that has all of its digits."""
    if number.kind is int and whole_size(number) > EXACT:
        require_below(context, number, EXACT)
    return real(number)


def whole_result(context: Context, op: str, left: Node, right: Node, whole: Node = TRUE) -> Node:
    """A sum, difference or product: of ints, or of floats that stand for ints if `whole` holds."""
    result = apply(op, left, right)
    if result.low > -MACHINE and result.high < MACHINE:
        return result
    endless = [each for each in (left, right) if each.high - each.low == INF]
    carried = [each for each in endless if context.plates and _reads_state(each)]
    if not endless or (result.kind is int and len(carried) > (op != "mul")):
        raise Refusal("an integer here may be too large for machine arithmetic")
    if len(carried) == 1 and op != "mul":
        # Bounding each term, and not the running total, leaves the loop free to become a sum.
        term = right if carried[0] is left else left
        share = EXACT / prod(axis.size for axis in context.plates)
        if whole_size(term) >= share:
            require_below(context, term, share, whole)
    elif whole_size(result) >= EXACT or (op == "mul" and result.kind is int):
        require_below(context, apply(op, real(left), real(right)), EXACT, whole)
    return result


def _reads_state(node: Node) -> bool:
    return any(type(store) is Recurrence for store in stores_read([node]))
