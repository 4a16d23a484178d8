"""Exact inference on a graph whose choices each have finitely many values."""

from __future__ import annotations

from contextlib import suppress
from math import prod
from typing import Any

import numpy as np

from ....stdlib.errors import Unsupported
from ....stdlib.random import Source
from ....stdlib.values import Value, Vector, as_key
from ...graph.statements import Choice, Graph
from ...posterior.algorithm_output import Answer
from ...posterior.draws import Draws
from ...posterior.sampled_parts import is_data
from ...runtime.stack_depth import seldom_collecting
from .budget import MAX_EDGES, DiagramBudget, TooLarge
from .counting_problem import Problem
from .diagram import Marginal
from .faults import raising_faults
from .lowering import UnrolledProgram, add_choice, add_evidence, bounded_domain
from .result_parts import SymbolicPart, parts_of
from .sampling import DiagramDrawer
from .weighted_counting import NARROW, WeightedCounter

LARGEST_JOINT = 4096
FEW_PARTS = 24
"""So few parts may have a small joint, even if their marginals allow a large one."""
CHEAP_EDGES = 1_000_000
SECONDS = 60.0


@seldom_collecting()
def exact(
    graph: Graph, source: Source, *, max_edges: int = MAX_EDGES, seconds: float = SECONDS
) -> Answer:
    budget = DiagramBudget(max_edges, seconds, "ask for less in the result, or use smc or lmh")
    if continuous := [each for each in graph.choices if each.kind is float]:
        message = "exact cannot list a continuous choice; use bitblast or smc"
        raise Unsupported(message, continuous[0].site.position)
    program, problem = UnrolledProgram(graph, budget), Problem()
    for factor in program.factors:
        if isinstance(factor.statement, Choice):
            add_choice(problem, factor, bounded_domain(factor.statement, problem, budget))
        else:
            add_evidence(problem, factor)
    graph = program.graph
    parts = parts_of(graph, program.plain)
    whole = SymbolicPart(Vector((graph.result, graph.predicts)), program.plain)
    records = [part.record for part in parts.values() if part.record]
    counter = WeightedCounter(problem, [*records, whole.record], budget)
    with raising_faults(counter, program.checks):
        found = counter.marginals(records, proper=True)
    found[()] = Marginal([], np.ones(1))
    answer = Answer(exact=True, log_evidence=counter.log_evidence)
    if joint := _joint(counter, whole, found):
        answer.chains = [_table(whole, joint, counter)]
    else:
        answer.marginals = {
            path: part.distribution(found[part.record]) for path, part in parts.items()
        }
        drawer = DiagramDrawer(problem, whole, budget.max_edges)
        answer.draw, answer.best = drawer, drawer.best
    answer.statistics["edges"] = counter.edges
    return answer


def _joint(
    counter: WeightedCounter, whole: SymbolicPart, found: dict[Any, Marginal]
) -> Marginal | None:
    sizes = [len(marginal.masses) for marginal in found.values()]
    if whole.record in found:
        return found[whole.record]
    if max(sizes) > LARGEST_JOINT or (len(sizes) > FEW_PARTS and prod(sizes) > LARGEST_JOINT):
        return None
    with suppress(TooLarge):
        widest = max(NARROW, 16 * counter.widest)
        joint = counter.diagram([whole.record], [widest]).marginals()[whole.record]
        if len(joint.masses) <= LARGEST_JOINT:
            return joint
    return None


def _table(whole: SymbolicPart, joint: Marginal, counter: WeightedCounter) -> Draws:
    """Each different result once, with its total weight."""
    rows: dict[Any, tuple[Value, float]] = {}
    for pair, mass in zip(
        whole.values(joint.columns, len(joint.masses)), joint.masses, strict=True
    ):
        key = as_key(pair) if is_data(pair) else len(rows)
        rows[key] = pair, rows.get(key, (pair, 0.0))[1] + mass
    pairs, masses = zip(*rows.values(), strict=True)
    results, predicts = map(list, zip(*pairs, strict=True))
    logs = np.log(masses) + counter.log_evidence
    best = float(logs.max()), results[int(logs.argmax())]
    return Draws(results, logs, 1, counter.hits, predicts if any(predicts) else None, best)
