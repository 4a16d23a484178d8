"""A query rewritten to draw its static parameters from a guide, and then weigh the run by the ratio
of their prior to that guide. This is the run's first weight."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from math import pi, sqrt

from ...stdlib.core import collections, numbers
from ...stdlib.distributions.logistic import Logistic
from ...stdlib.distributions.mixture import Mixture
from ...stdlib.distributions.primitives import log_density
from ...stdlib.numeric import INF
from ...stdlib.registry import Effect, Library
from ...stdlib.values import Value, Vector, vector_of
from ..runtime.functions import Closure, Query
from ..syntax import core_tree
from ..syntax.core_tree import NIL, Binding, Call, Clause, Const, Expression, Factor, Fn, If, Local
from ..syntax.vars import Var, code_cache
from .analysis.effects import Effects
from .analysis.type_inference import scalar_parts
from .optimiser.tree_rewriting import flat_let
from .query_compiler import Model

Guide = tuple[float, float] | None
"""The mean and sd of a logistic distribution, whose tails are safer than a normal's, or None for
the prior."""

_LESS = numbers.define.names["<"].value
_SHARES = Vector((0.05, 0.95))
"""Of the prior and of the guide. The prior's share bounds the correction."""

define = Library("clojure.core", cheap=False)


@define("%note-parameters", effect=Effect.MEMORY)
def note_parameters(noted: list[tuple[float, ...]], *parameters: float) -> None:
    if not noted or noted[-1] != parameters:  # Machine code may begin a run again.
        noted.append(parameters)


def count_parameters(model: Model) -> int:
    """How many real choices the query's opening `let` names before it observes anything."""
    is_plain = type(model) is Model
    return _guided_query(model.query.closure.node, Var.redefinitions)[1] if is_plain else 0


def guided_model(
    model: Model, guides: Sequence[Guide], noted: list[tuple[float, ...]], *, is_pilot: bool
) -> Model:
    """A model with the same posterior and evidence, whose runs add their parameters to `noted`.
    A pilot's result is its parameters."""
    node, captured = model.query.closure
    laws = vector_of(each and Logistic(each[0], each[1] * sqrt(3) / pi) for each in guides)
    captured = *captured, laws, noted, is_pilot
    closure = Closure(_guided_query(node, Var.redefinitions)[0], captured)
    guided = copy(model)
    Model.__init__(guided, Query(closure), model.argument, model.memory)
    return guided


@code_cache
def _guided_query(node: Fn, redefinitions: int) -> tuple[Fn, int]:
    """The guides are captured values, so that one compilation serves for them all."""
    (clause,), place = node.clauses, node.position
    guides, noted, is_pilot, result = map(Local, ("guides", "noted", "pilot", "result"))

    def call(function: Value, *arguments: Expression) -> Call:
        return Call(Const(function), arguments, place)

    steps: list[Binding] = []
    parameters: list[Local] = []
    correction: Expression = Const(0.0)
    rest: Sequence[Binding] = ()
    effects = Effects()
    whole = flat_let([(result, clause.body)], result)
    assert isinstance(whole, core_tree.Let)
    for at, (local, value) in enumerate(whole.bindings):
        summary = effects.of(value)
        if summary.called or summary.effect & (Effect.OBSERVE | Effect.UNKNOWN):
            rest = whole.bindings[at:]
            break
        if not (local and isinstance(value, core_tree.Sample) and _is_real(value)):
            steps.append((local, value))
            continue
        prior, guide, law, score, ratio = map(Local, ("prior", "guide", "law", "score", "ratio"))
        mixed = call(Mixture, Const(_SHARES), call(collections.vector, prior, guide))
        outside = Factor(replace(value.site, kind="condition"), Const(-INF))
        steps += [
            (prior, value.distribution),
            (guide, call(collections.nth, guides, Const(len(parameters)))),
            (law, If(guide, mixed, prior, place)),
            (local, replace(value, distribution=law)),
            (score, call(log_density, prior, local)),
            (None, If(guide, If(call(_LESS, Const(-INF), score), NIL, outside, place), NIL, place)),
            (
                ratio,
                If(
                    guide,
                    call(numbers.subtract, score, call(log_density, law, local)),
                    Const(0.0),
                    place,
                ),
            ),
        ]
        parameters.append(local)
        correction = call(numbers.add, correction, ratio)
    steps.append((None, call(note_parameters, noted, *parameters)))
    steps += [(None, Factor(core_tree.Site("factor", place), correction)), *rest]
    body = core_tree.let(steps, If(is_pilot, call(collections.vector, *parameters), result, place))
    guided = replace(node, clauses=(Clause(clause.parameters, None, body),))
    guided.captures = (*node.captures, guides, noted, is_pilot)
    return guided, len(parameters)


def _is_real(choice: core_tree.Sample) -> bool:
    parts = scalar_parts(choice.distribution)
    return bool(parts and parts[0].kind is float and not parts[0].discrete)
