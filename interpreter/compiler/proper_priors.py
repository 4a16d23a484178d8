"""A query rewritten to draw from a proper prior in place of each flat one, and then weigh the run
to undo that prior's density. Its posterior and its choices stay the same."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from weakref import WeakKeyDictionary

from ...stdlib.distributions import stand_ins
from ...stdlib.registry import Effect
from ...stdlib.values import Value
from ..runtime.functions import Closure, Query, source_of
from ..syntax import core_tree
from ..syntax.core_tree import NIL, Call, Const, Expression, Factor, Fn, Global, If, Local, Site
from ..syntax.vars import Var
from .analysis.effects import Effects
from .optimiser.inlining import simplify
from .optimiser.tree_rewriting import mapped
from .optimiser.underflow_watch import with_bodies
from .query_compiler import Model, factory_of

_PROPER: WeakKeyDictionary[Model, Model] = WeakKeyDictionary()


def proper_model(model: Model) -> Model:
    """The model itself, if it has no flat prior."""
    if not model.has_flat_priors:
        return model
    if model not in _PROPER:
        proper, rewriter = copy(model), _StandInRewriter()
        node, captured = model.query.closure
        closure = Closure(rewriter.function(node), tuple(map(rewriter.value, captured)))
        Model.__init__(proper, Query(closure), model.argument, model.memory)
        proper.has_flat_priors, _PROPER[model] = False, proper
    _PROPER[model].keeps = model.keeps
    return _PROPER[model]


class _StandInRewriter:
    """Other code shares the functions that a query calls, so the query gets copies of them."""

    def __init__(self) -> None:
        self._effects = Effects()
        self._copies: dict[Value, Var] = {}

    def function(self, node: Fn) -> Fn:
        # Simplifying again binds each local function's name to its new tree.
        return with_bodies(node, lambda body: simplify(self._node(simplify(body, snapshot=True))))

    def value(self, value: Value) -> Value:
        return getattr(self._copy(value), "value", value)

    def _copy(self, value: Value) -> Var | None:
        """A var for the copy of a function that may sample. A recursion meets it still unbound."""
        if not (closure := source_of(value)):
            return None
        if value not in self._copies:
            if not self._effects.of_calling(Const(value)).effect & (Effect.SAMPLE | Effect.UNKNOWN):
                return None
            var = self._copies[value] = Var("", closure.node.name)
            var.value = factory_of(self.function(closure.node))(*map(self.value, closure.captured))
        return self._copies[value]

    def _node(self, node: Expression) -> Expression:
        if isinstance(node, Const) and (var := self._copy(node.value)):
            return Global(var, source_of(node.value).node.position)  # type: ignore[union-attr]
        if isinstance(node, Fn) and not node.is_query:
            clauses = tuple(replace(each, body=self._node(each.body)) for each in node.clauses)
            return replace(node, clauses=clauses)
        made = mapped(self._node, node)
        return _weighted_draw(made) if isinstance(made, core_tree.Sample) else made


def _weighted_draw(choice: core_tree.Sample) -> Expression:
    place, (prior, law, drawn) = choice.site.position, map(Local, ("prior", "law", "drawn"))
    weight = Factor(Site("factor", place), Call(Const(stand_ins.correction), (law, drawn), place))
    steps = [
        (prior, choice.distribution),
        (law, Call(Const(stand_ins.stand_in), (prior,), place)),
        (drawn, replace(choice, distribution=law)),
        (None, If(Call(Const(stand_ins.is_flat), (prior,), place), weight, NIL, place)),
    ]
    return core_tree.let(steps, drawn)
