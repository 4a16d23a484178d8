"""Marking the runs whose weight rests on a probability that is about to round to 0 or 1.

Such a probability came through a collection or a call, so its formula is out of sight. A run just
beyond it has no weight, so a marked run among the draws shows that the posterior is cut off.
"""

from __future__ import annotations

from dataclasses import replace

from ....stdlib import maths, numeric
from ....stdlib.distributions import functions, odds
from ...syntax import core_tree
from ...syntax.core_tree import NIL, Binding, Call, Const, Expression
from ..analysis.type_inference import alternatives
from .log_probabilities import Formulas
from .tree_rewriting import calling, flat_let, mapped, named, primitive_called

_CURVES = (numeric.exp, numeric.expm1, maths.inv_logit, numeric.tanh, numeric.erf, functions.cdf)


def with_rounding_watched(body: Expression) -> Expression:
    """A query's body, in which the probabilities that have no formula are tested."""
    formulas = Formulas(body)
    if not any(_may_round(node) for node in body.walk() if node not in formulas.parts):
        return body

    def is_hidden(call: Call) -> bool:
        given = all(
            isinstance(each, Const | core_tree.Sample) for each in alternatives(call.arguments[-1])
        )
        return not given and formulas.formula(call) is None

    def watched(node: Expression, in_factor: bool = False) -> Expression:
        in_factor = in_factor or isinstance(node, core_tree.Factor)
        made = mapped(lambda child: watched(child, in_factor), node)
        steps: list[Binding] = []
        match node, made:
            case core_tree.Observe(_, _, Call(_, (*_, _)) as written), core_tree.Observe(
                site, _, Call() as call
            ):
                if primitive_called(call) in odds.BY_ODDS and is_hidden(written):
                    identifier = named(made.identifier, steps)
                    call = replace(call, arguments=tuple(named(x, steps) for x in call.arguments))
                    value = named(made.value, steps)
                    score = calling(functions.log_density, call, replace(call), value)
                    steps.append((None, _test(call, call.arguments[-1], score)))
                    return flat_let(
                        steps, core_tree.Observe(site, identifier, call, value, made.within)
                    )
            case Call(Const(numeric.log), (_,)), Call(_, (x,)) if in_factor and is_hidden(node):
                call = replace(made, arguments=(named(x, steps),))
                steps.append((None, _test(call, call.arguments[0], replace(call))))
                return flat_let(steps, call)
        return made

    return watched(body)


def _may_round(node: Expression) -> bool:
    function = primitive_called(node)
    return isinstance(node, Call) and (function is None or function in _CURVES)


def _test(call: Call, chance: Expression, score: Expression) -> Expression:
    mark = calling(odds.mark_rounding, call, Const(str(call.position)), score)
    return core_tree.If(calling(odds.is_coarse, call, chance), mark, NIL, call.position)
