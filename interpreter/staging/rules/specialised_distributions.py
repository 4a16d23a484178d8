"""Rules for `censored`, `ordered`, and the distributions of an index by its log probabilities."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from ....stdlib.distributions.censored import Censored
from ....stdlib.distributions.indexed import CategoricalLogit, OrderedLogistic, OrderedProbit
from ....stdlib.distributions.ordered import Ordered
from ....stdlib.numeric import INF
from ....stdlib.values import Value
from ...graph import linear_algebra
from ...graph.from_python import translate, without_jumps
from ...graph.nodes import Node, all_of, apply, constant, select
from ...graph.ordered_distribution import ordered_family
from ...graph.rewrite import NodeArray
from ...graph.statements import ArrayLaw, CensoredLaw, DiscreteLaw, Law, ScalarLaw
from ...graph.symbolic_values import Refusal, SymbolicDistribution
from ..branch_merging import as_real
from ..context import Context
from ..primitives import RUNTIME, rule
from .distributions import family_of, log_tail, reals, require_valid, vector_of_reals

INDEXED = (CategoricalLogit, OrderedLogistic, OrderedProbit)


@rule("censored", namespace=RUNTIME)
def _censored(context: Context, distribution: Value, low: Value, high: Value) -> Value:
    law = family_of(distribution)
    ends = reals((-INF if low is None else low, INF if high is None else high))
    if law is None or ends is None or not law.family.proper or law.family.kind is bool:
        return NotImplemented
    whole = all_of(apply("floor", end).equals(end) for end in ends if law.family.discrete)
    made = SymbolicDistribution(Censored, (distribution, low, high))
    return require_valid(context, (ends[0] < ends[1]) & whole, made)


def censored_law(base: ScalarLaw, low: Node, high: Node) -> Law:
    above = log_tail(base, high - 1.0 if base.family.discrete else high, upper=True)
    return CensoredLaw(base, low, high, (log_tail(base, low, upper=False), above))


@rule("ordered", namespace=RUNTIME)
def _ordered(context: Context, distribution: Value, n: Value) -> Value:
    law = family_of(distribution)
    if law is None or law.family.kind is not float or type(n) is not int or n < 1:
        return NotImplemented
    return SymbolicDistribution(Ordered, (distribution, n))


def ordered_law(context: Context, base: Law, size: Value) -> Law:
    if not isinstance(base, ScalarLaw) or type(size) not in (int, float):
        raise Refusal("this ordered is not staged")
    context.spend(size * size / 16)
    family: Value = base.family
    return ArrayLaw(ordered_family(family), (int(size), *base.parameters), int(size))


def _log_total(logits: NodeArray) -> Node:
    return reduce(partial(apply, "logaddexp"), logits.items())


@rule("categorical-logit", namespace=RUNTIME)
def _categorical_logit(context: Context, logits: Value) -> Value:
    array = vector_of_reals(context, logits)
    if array is None:
        return NotImplemented
    context.spend(array.shape[0] / 4)
    made = SymbolicDistribution(CategoricalLogit, (logits,))
    return require_valid(context, apply("abs", _log_total(array)) < INF, made, array)


def _ordinal(family: Value, context: Context, *arguments: Value) -> Value:
    if len(arguments) != 2:
        context.fault(family, *arguments)
    eta, cuts = as_real(arguments[0]), vector_of_reals(context, arguments[1])
    if eta is None or cuts is None:
        return NotImplemented
    last = cuts.shape[0] - 1
    finite = all_of(apply("abs", each) < INF for each in (eta, cuts.at(0), cuts.at(last)))
    # Unlike a comparison, this is no jump in the density, which falls to 0 as two cutpoints meet.
    rising = all_of(~apply("seam", cuts.at(at + 1), cuts.at(at)) for at in range(last))
    return require_valid(context, finite & rising, SymbolicDistribution(family, arguments), cuts)


for _family in OrderedLogistic, OrderedProbit:
    rule(_family.name, namespace=RUNTIME)(partial(_ordinal, _family))


def indexed_law(
    made: SymbolicDistribution,
    number: Callable[[Value], Node],
    vector: Callable[[Value], NodeArray],
) -> Law:
    """The law of one of `INDEXED`, given the functions that read its arguments."""
    family, array = made.constructor, vector(made.arguments[-1])
    if family is CategoricalLogit:
        logs = NodeArray(array.element - _log_total(array), array.axes)
    else:
        eta, (count,) = number(made.arguments[0]), array.shape

        def log_share(at: Node) -> Node:
            low = array.at(apply("max", at - 1, 0))
            high = array.at(apply("min", at, count - 1))
            first, last = at.equals(0), at.equals(count)
            outer = translate(family.log_above, select(first, eta - high, low - eta))
            width = select(first | last, constant(1.0), high - low)
            inner = translate(family.log_between, low - eta, width)
            return without_jumps(select(first | last, outer, inner), [eta, low, high])

        logs = linear_algebra.array_of([count + 1], log_share)
    return DiscreteLaw(NodeArray(apply("exp", logs.element), logs.axes), logs)
