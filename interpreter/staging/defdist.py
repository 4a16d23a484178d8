"""A `defdist` as a law: its two methods staged once, over placeholders for its parameters."""

from __future__ import annotations

from ...stdlib.values import Value
from ..graph.nodes import Constant, Node, Recurrence, Sum, read
from ..graph.rewrite import dependents, replacement, walk
from ..graph.statements import (
    Check,
    Choice,
    DefdistBody,
    DefdistLaw,
    Recipe,
    nodes_in,
    rewrite_in_place,
)
from ..graph.symbolic_values import SymbolicDistribution, Unknown
from ..syntax.core_tree import Site
from .branch_merging import as_real
from .context import Context, PathCondition
from .rules.arithmetic import number_kind


def custom_law(context: Context, site: Site, made: SymbolicDistribution) -> DefdistLaw | None:
    """None unless it has a density, and its values are numbers or booleans of one kind."""
    name, _, _, draw, density, *_ = made.arguments
    if density is None:
        return None
    undo, start = context.checkpoint(), len(context.body)
    outer = context.path, context.plates, context.drawing
    # A recipe's choices are in no plate and under no guard but their own.
    context.path, context.plates, context.drawing = (
        PathCondition(facts=context.path.facts),
        (),
        site,
    )
    try:
        value: Value = None if draw is None else context.call(draw, (made,))
        kind = float if draw is None else number_kind(value)
        if kind not in (float, int, bool) or (draw is not None and type(value) is not Unknown):
            undo()
            return None
        steps = [each for each in context.body[start:] if isinstance(each, Choice)]
        argument = read(Recurrence(kind, ()))
        log_density = as_real(context.call(density, (made, Unknown(argument))))
    finally:
        context.path, context.plates, context.drawing = outer
    checks = [each for each in context.body[start:] if isinstance(each, Check)]
    others = len(context.body) - start - len(steps) - len(checks)
    undo()
    if log_density is None or others or any(each.event for each in steps):
        return None
    roots = [log_density, *(node for each in steps for node in nodes_in(each))]
    roots += [] if value is None else [value.node]
    inner = _depending(
        [*roots, *(node for each in checks for node in nodes_in(each))],
        {argument, *(each.entry for each in steps)},
    )
    for check in checks:
        if not inner.isdisjoint(nodes_in(check)):
            return None
        check.guard &= context.path.guard
    context.body += checks
    used = {*roots, *(each for node in walk(roots, inner.__contains__) for each in node.operands)}
    parameters = [
        node
        for node in walk(used, used.__contains__)
        if node not in inner and type(node) is not Constant
    ]
    slots = tuple(read(Recurrence(node.kind, ())) for node in parameters)
    abstract = replacement(dict(zip(parameters, slots, strict=True)))
    rewrite_in_place(steps, abstract)
    recipe = None if draw is None else Recipe(tuple(steps), abstract(value.node))
    definition = DefdistBody(
        name.text.rpartition("/")[2], argument, slots, abstract(log_density), recipe
    )
    return DefdistLaw(definition, tuple(parameters))


def _depending(roots: list[Node], sources: set[Node]) -> set[Node]:
    """The nodes that are no parameters: they depend on some sources, or on a sum's counter."""
    nodes = walk(roots)
    counters = {node.axis for node in nodes if type(node) is Sum}
    counted = (node for node in nodes if not counters.isdisjoint(node.axes))
    return dependents(roots, (*sources, *counted))
