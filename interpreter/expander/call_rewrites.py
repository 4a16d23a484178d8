"""Rewrites of library calls: transducers, `take` of endless sequences, Anglican's idioms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ...stdlib import numeric
from ...stdlib.core import numbers
from ...stdlib.distributions.integers import Flip
from ...stdlib.distributions.logit_families import WeighingFlip
from ...stdlib.registry import Library, primitive_of
from ...stdlib.values import Value
from ..runtime.functions import node_of
from ..syntax.core_tree import Call, Clause, Const, Expression, Fn, Local

_WITH_ONE = (
    "drop drop-while filter interpose keep keep-indexed map map-indexed mapcat partition-all "
    "partition-by random-sample remove replace take take-nth take-while"
)
_TRANSDUCERS = {"dedupe": 0, "distinct": 0, **dict.fromkeys(_WITH_ONE.split(), 1)}
"""The sequence functions that give a transducer, with how many arguments they then have."""

LibraryCall = Callable[..., Expression]
"""Makes the call of a name in clojure.core on some nodes."""


def rewrite_call(call: Call, library: LibraryCall) -> Expression:
    match builtin_called(call), call.arguments:
        case (str(name), arguments) if _TRANSDUCERS.get(name) == len(arguments):
            return library(f"%{name}-transducer", *arguments)
        # These give an endless sequence an end, so it may sample and be staged.
        case ("take", (count, items)):
            return _push_take_inside(count, items, library) or call
        case ("nth", (Call() as items, steps)) if _is_iteration(items):
            return library("%nth-iterated", *items.arguments, steps)
        # As one loop, a product keeps the formulas of its factors in sight.
        case ("apply" | "reduce", (Const(numbers.multiply) as times, items)):
            return library("reduce", times, Const(1), items)
        case ("trampoline", (Call() as first,)):
            return replace(call, arguments=(_adapt_cps_call(first, library),))
        case ("trampoline", (Fn(clauses=(Clause((), None, Call() as first),)) as thunk,)):
            clause = Clause((), None, _adapt_cps_call(first, library))
            return replace(call, arguments=(replace(thunk, clauses=(clause,)),))
        case ("trampoline", _):
            return _adapt_cps_call(call, library)
    return call


def rewrite_flip_weight(distribution: Expression, value: Expression) -> Expression:
    """Anglican has no `factor`, so its programs say `(observe (flip (exp x)) true)` for any x."""
    match distribution, value:
        case Call(Const(family), (weight,), spread=False), Const(True) if family is Flip:
            if _is_weight(weight):
                log = _log_weight(weight, distribution)
                return replace(distribution, callee=Const(WeighingFlip), arguments=(log,))
    return distribution


def _is_weight(node: Expression, depth: int = 4) -> bool:
    """Whether a node is an exponential or a density, or a multiple of one."""
    match builtin_called(node := origin_of(node)), node:
        case "*" | "/" as name, Call(_, factors) if depth:
            scaled = factors if name == "*" else factors[:-1][:1]
            return any(_is_weight(each, depth - 1) for each in scaled)
        case name, _:
            return name in ("exp", "pdf")


def _log_weight(weight: Expression, like: Call) -> Expression:
    """The log of a weight. `(exp x)` gives x here, before constant folding can overflow it."""
    match builtin_called(origin := origin_of(weight)), origin:
        case "exp", Call(_, (x,), spread=False) if origin is weight or isinstance(x, Const | Local):
            return x
    return replace(like, callee=Const(numeric.log), arguments=(weight,))


def builtin_called(node: Expression) -> str | None:
    """The name of the built-in function that a node calls, if it does."""
    callee = node.callee if isinstance(node, Call) else None
    value = callee.value if isinstance(callee, Const) else None
    known = primitive_of(value) or node_of(value)
    return known.name if known else None


def origin_of(node: Expression) -> Expression:
    """What a local was bound to, where that is known."""
    while isinstance(node, Local) and node.definition:
        node = node.definition
    return node


def _push_take_inside(
    count: Expression, items: Expression, library: LibraryCall
) -> Expression | None:
    """The first items of a sequence that is plainly endless, made by one that ends there."""
    match builtin_called(items), items.arguments if isinstance(items, Call) else ():
        case ("iterate", (step, first)):
            return library("%take-iterated", count, step, first)
        case ("repeatedly", (make,)):
            return library("repeatedly", count, make)
        case ("range", ()):
            return library("range", count)
        case ("map" | "map-indexed" as name, (function, inner)):
            taken = _push_take_inside(count, inner, library)
            return taken and library(name, function, taken)
        case ("rest" | "next", (inner,)):
            taken = _push_take_inside(library("inc", count), inner, library)
            return taken and library("rest", taken)
        case ("drop", (Const(int(skipped)) as known, inner)) if skipped >= 0:
            taken = _push_take_inside(library("+", count, known), inner, library)
            return taken and library("drop", known, taken)
    return None


def _is_iteration(call: Call) -> bool:
    return builtin_called(call) == "iterate" and len(call.arguments) == 2


def _adapt_cps_call(call: Call, library: LibraryCall) -> Call:
    """Outside a query, Anglican calls a query's function as `(f continuation state ...)`."""
    parts = [call.callee, *call.arguments]
    at = builtin_called(call) in ("apply", "trampoline")
    if len(parts) > at + 2 and not isinstance(origin_of(parts[at + 1]), Const):
        parts[at] = library("%with-continuation", parts[at])
    return replace(call, callee=parts[0], arguments=tuple(parts[1:]))


@Library("clojure.core")("%lacks-continuation?")
def lacks_continuation(function: Value, count: int) -> bool:
    """Whether a function takes so many arguments, and has no parameters for two more."""
    node = node_of(function)
    if node is None or node.clause_for(count) is None:
        return False
    longer = node.clause_for(count + 2)
    return longer is None or len(longer.parameters) < 2
