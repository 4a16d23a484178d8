"""Watching the probabilities that have no formula in sight, for one that rounds to 0.

A float does not shrink smoothly to 0: it has a last value, and then the run has no weight. So a
posterior is cut off if some runs died at an observe, and some draws had about the lowest
probability that any run survived there. That holds however the probability was computed.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

from ....stdlib import maths, numeric
from ....stdlib.core import numbers
from ....stdlib.distributions import logit_families, primitives, underflow_checks
from ...runtime.functions import weighing_sites
from ...syntax import core_tree
from ...syntax.core_tree import NIL, Binding, Call, Const, Expression
from ..analysis.type_inference import alternatives
from .log_probabilities import Formulas
from .tree_rewriting import (
    Rule,
    calling,
    flat_let,
    is_simple,
    mapped,
    named,
    primitive_called,
    tails,
)

_CURVES = (
    *(numeric.exp, numeric.expm1, numeric.power, numeric.tanh, numeric.erf),
    *(maths.inv_logit, primitives.cdf, primitives.pdf),
)


def with_rounding_watched(body: Expression) -> Expression:
    """A body in which the probabilities that have no formula are tested."""
    formulas = Formulas(body)

    def is_hidden(call: Call) -> bool:
        given = all(
            isinstance(each, Const | core_tree.Sample) for each in alternatives(call.arguments[-1])
        )
        return not given and formulas.formula(call) is None

    def hides_chances(distribution: Expression) -> bool:
        found = formulas.resolved(distribution)
        family = primitive_called(found)
        if isinstance(found, Call) and isinstance(family, type):
            return bool(found.arguments) and (
                (family in logit_families.BY_ODDS and is_hidden(found))
                or (family in underflow_checks.WEIGHTED and not formulas.weights(found))
            )
        return not isinstance(found, Const)

    def watched(node: Expression, in_factor: bool = False) -> Expression:
        in_factor = in_factor or isinstance(node, core_tree.Factor)
        made = mapped(lambda child: watched(child, in_factor), node)
        if isinstance(node, core_tree.Fn) and not node.is_query and any(weighing_sites(node)):
            return with_bodies(node, with_rounding_watched)
        steps: list[Binding] = []
        match node, made:
            case core_tree.Observe(site, _, written), core_tree.Observe(_, _, law) if all(
                map(hides_chances, tails(written))
            ):
                like = Call(NIL, (), site.position, within=made.within)
                identifier = named(made.identifier, steps)
                if isinstance(law, Call) and primitive_called(law) in logit_families.BY_ODDS:
                    # These are scored in line, with no object.
                    law = replace(law, arguments=tuple(named(x, steps) for x in law.arguments))
                    test = calling(underflow_checks.is_extreme, law, law.arguments[-1])
                    copy: Expression = replace(law)
                    if not is_simple(made.value):  # Its parameters are checked first.
                        steps.append((None, replace(law)))
                else:
                    copy = law = named(law, steps)
                    test = calling(underflow_checks.has_tiny_chance, like, law)
                value = named(made.value, steps)
                score = calling(primitives.log_density, like, copy, value)
                steps.append((None, _marking(test, value, score)))
                return flat_let(steps, core_tree.Observe(site, identifier, law, value, made.within))
            case Call(Const(function), (_,)), Call(_, (x,)) if (
                function is numeric.log and in_factor and is_hidden(node)
            ):
                call = replace(made, arguments=(named(x, steps),))
                test = calling(underflow_checks.is_extreme, call, *call.arguments)
                steps.append((None, _marking(test, NIL, replace(call))))
                return flat_let(steps, call)
        return made

    return watched(body)


def with_bodies(node: core_tree.Fn, rule: Rule) -> core_tree.Fn:
    clauses = tuple(replace(each, body=rule(each.body)) for each in node.clauses)
    made = replace(node, clauses=clauses)
    made.captures = node.captures
    return made


def may_round(body: Expression, *, skips: Container[Expression] = ()) -> bool:
    """Whether a body may round a probability outside any formula. It `skips` some known calls."""
    parts = Formulas(body).parts
    return any(_may_round(node) for node in body.walk() if node not in parts and node not in skips)


def _may_round(node: Expression) -> bool:
    if isinstance(node, core_tree.Loop):
        return any(primitive_called(each) is numbers.multiply for each in node.walk())
    function = primitive_called(node)
    return isinstance(node, Call) and (function is None or function in _CURVES)


def _marking(test: Call, value: Expression, score: Expression) -> Expression:
    mark = calling(underflow_checks.mark_rounding, test, Const(str(test.position)), value, score)
    return core_tree.If(test, mark, NIL, test.position)
