"""The check that a graph's draws do not border on runs that a rounded probability has ended.

A probability has a last few values before it rounds to 0: the least floats, or the few units in
the last place that a subtraction leaves. Draws whose weight is the log of such a value are at a
cliff, whatever formula led there.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...stdlib.distributions.logit_families import BY_ODDS
from ...stdlib.values import vector_of
from ..graph.factors import ScoredFactor, flatten, scored
from ..graph.nodes import FALSE, Apply, Node, Read, Recurrence, Sum, any_of, apply, select
from ..graph.rewrite import NodeArray, pick, random_nodes, substitution, total
from ..graph.statements import DiscreteLaw, Graph, MixtureLaw, ScalarLaw, Weighting
from ..graph.symbolic_values import unknown
from ..inference.compiled_graph.result_rows import results_of_choices
from ..posterior.draws import Columns
from ..posterior.findings import Finding, rounding_finding
from ..posterior.posterior import Posterior
from ..posterior.sample_measures import weights_of

_LEAST, _GREATEST, _LAST_DIGITS = 1e-320, 1e306, 4e-15
_LOG_TINY = -28.0
_READ_DRAWS, _NEGLIGIBLE = 500, 2e-3
_PLAIN = ("add", "sub", "neg", "select", "pick", "float", "min", "max", "abs")
_SCALINGS = ("mul", "div", "neg", "abs", "sqrt", "power")


def check_rounding(graph: Graph, posterior: Posterior) -> list[Finding]:
    chains = [each for each in posterior.answer.chains if each and each.kept]
    factors = filter(_scores_probability, scored(flatten(graph.body))) if chains else ()
    counts = [(each, count) for each in factors if (count := _cliffs(each)) is not None]
    if not counts:
        return []
    result = vector_of(unknown(count) for _, count in counts)
    read = [each.with_choices(_READ_DRAWS) for each in chains]
    rows = np.concatenate([each.kept.choices for each in read if each.kept])
    found = results_of_choices(replace(graph, result=result, predicts=None), rows).values
    assert isinstance(found, Columns)
    weights = np.concatenate([weights_of(each) for each in read]) / len(read)
    return [
        rounding_finding(factor.statement.site.position)
        for at, (factor, _) in enumerate(counts)
        if weights[found.leaves[at,] > 0].sum() > _NEGLIGIBLE
    ][:1]


def _scores_probability(factor: ScoredFactor) -> bool:
    if isinstance(statement := factor.statement, Weighting):
        return True
    if isinstance(statement.law, ScalarLaw):
        return statement.law.family in BY_ODDS
    return isinstance(statement.law, DiscreteLaw | MixtureLaw)


def _cliffs(factor: ScoredFactor) -> Node | None:
    """How many of a factor's passes are at a cliff, or None if none can be."""
    at_cliff: dict[Node, Node] = {}
    coarse: dict[Node, Node] = {}
    nodes = [*random_nodes([factor.log_weight])]
    logged: set[Node] = set()
    for node in reversed(nodes):
        op = node.op if type(node) is Apply else None
        if op == "log" or (node in logged and op in ("select", "pick", *_SCALINGS)):
            logged.update(node.operands)
    for node in nodes:
        coarse[node] = _is_coarse(node, coarse) if node in logged else FALSE
        op = node.op if type(node) is Apply else None
        if op == "log":
            at_cliff[node] = coarse.get(node.operands[0], FALSE)
        elif op == "log1p":
            (x,) = node.operands
            is_safe = getattr(x, "op", None) == "exp" or not _is_computed(x)
            at_cliff[node] = FALSE if is_safe else x < _LAST_DIGITS - 1.0
        else:
            at_cliff[node] = _of_operands(node, at_cliff)
    test = factor.guard & at_cliff.get(factor.log_weight, FALSE)
    if not isinstance(factor.statement, Weighting):
        test &= factor.log_weight < _LOG_TINY
    return None if test.fixed else NodeArray(apply("int", test), factor.axes).total()


def _of_operands(node: Node, tests: dict[Node, Node]) -> Node:
    """Whether a test holds of any operand that the node's value comes from."""
    parts = [tests.get(each, FALSE) for each in node.operands]
    if node.kind is not float or type(node) is Read or all(each is FALSE for each in parts):
        return FALSE
    if type(node) is Sum:
        return total(node.axis, apply("int", parts[0]), node.operands[1]) > 0
    assert type(node) is Apply
    if node.op == "select":
        return select(node.operands[0], *parts[1:])
    return pick(node.operands[0], parts[1:]) if node.op == "pick" else any_of(parts)


def _is_coarse(node: Node, coarse: dict[Node, Node], *, reads_step: bool = True) -> Node:
    """Whether a float is about to round to 0 or overflow, given that of its operands."""
    if node.kind is not float or not _is_computed(node):
        return FALSE
    size, op = apply("abs", node), node.op if type(node) is Apply else None
    if op in ("select", "pick"):
        return _of_operands(node, coarse)
    test = ((size > 0.0) & (size < _LEAST)) | (size > _GREATEST)
    if op in ("add", "sub"):
        return test | ((size > 0.0) & (size < apply("abs", node.operands[0]) * _LAST_DIGITS))
    if type(node) is Read and isinstance(state := node.store, Recurrence) and reads_step:
        step = substitution(dict(zip(state.axes, node.operands, strict=True)))(state.step)
        inner: dict[Node, Node] = {}
        for each in random_nodes([step]):
            inner[each] = _is_coarse(each, inner, reads_step=False)
        return test | inner.get(step, FALSE)
    return test | _of_operands(node, coarse) if op in _SCALINGS else test


def _is_computed(node: Node) -> bool:
    """Whether a float has been through more than sums and differences of choices."""
    pending, seen = [node], set()
    while pending:
        if (each := pending.pop()).fixed or each.kind is not float or each in seen:
            continue
        seen.add(each)
        if type(each) is Read:
            if isinstance(each.store, Recurrence):
                return True
        elif type(each) is Apply and each.op not in _PLAIN:
            return True
        else:
            pending += each.operands
    return False
