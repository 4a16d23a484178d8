"""Dependences that messages ignore, reported when the answer is beyond `self_check`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ...graph.nodes import Node
from ...graph.rewrite import random_reads, stores_read
from .affine_forms import Rows
from .beliefs import BeliefStore, JointGaussian, Linear
from .exponential_families import GAUSSIAN, ExponentialFamily, Ints
from .factor_construction import MessageFactor
from .message_terms import MessageModel

_STRIDE = 2**31
"""Two variables' numbers make one key."""


def of_gates(factors: list[MessageFactor]) -> Iterator[str]:
    """A gate that picks many factors of one variable counts that variable's belief many times.
    That matters when the variable hears from little else."""
    gated = [factor for factor in factors if factor.gates and factor.parts]
    pairs: dict[tuple[BeliefStore, ExponentialFamily], list[Ints]] = defaultdict(list)
    rows: dict[ExponentialFamily, list[Ints]] = defaultdict(list)
    sites = {}
    for factor in gated:
        for family, keys in _variables_by_row(factor).items():
            row, variable = np.divmod(np.unique(np.concatenate(keys)), _STRIDE)
            rows[family].append(variable)
            for pool, at in factor.gates:
                pairs[pool, family].append(at[row] * _STRIDE + variable)
                sites[pool, family] = factor.site
    for (pool, family), keys in pairs.items():
        distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
        totals = np.bincount(np.concatenate(rows[family]))[distinct % _STRIDE]
        if ((counts > 1) & (2 * counts >= totals)).any():
            yield (
                f"Near {sites[pool, family].position}, a discrete choice decides several factors "
                "of one variable, and there are too many such choices to try in turn."
            )


def _variables_by_row(factor: MessageFactor) -> dict[ExponentialFamily, list[Ints]]:
    keys: dict[ExponentialFamily, list[Ints]] = defaultdict(list)
    for rule, cells in factor.parts:
        rows = cells % factor.table.shape[-1] * _STRIDE
        for each in rule.arguments:
            if isinstance(each, Linear):
                keys[GAUSSIAN].append((rows + each.at)[each.scale != 0])
            else:
                keys[each.pool.family].append(rows + each.at)
    return keys


def of_part(
    name: str, node: Node, model: MessageModel, rows: Rows, *, closed: bool
) -> Iterator[str]:
    """`closed` says that the part is in the same family as its variables."""
    if not closed and _is_bounded(node, model):
        yield f"{name} needs a conditioned variable's shape; messages keep only its moments."
    elif _is_combined(node, model, rows):
        yield f"{name} is made from variables that messages treat as independent."


def _is_bounded(node: Node, model: MessageModel) -> bool:
    conditioned = stores_read(term.guard for term in model.terms if term.is_condition)
    return any(store.kind is float and store in conditioned for store in stores_read([node]))


def _is_combined(node: Node, model: MessageModel, rows: Rows) -> bool:
    reads, pool = random_reads([node]), rows.variables.pools.get(GAUSSIAN)
    if len(reads) <= 1 and all(each.axes <= node.axes for each in reads):
        return False
    if all(model.families[each.store] == GAUSSIAN for each in reads):
        if isinstance(pool, JointGaussian) and pool.full:
            return False
        if node.kind is float and (form := rows.linear(node)) and len(form.at) == 1:
            return False
    stores = {each.store for each in reads}
    joined = (random_reads(term.nodes) for term in model.terms)
    return any(len(own) > 1 and stores & {each.store for each in own} for own in joined)
