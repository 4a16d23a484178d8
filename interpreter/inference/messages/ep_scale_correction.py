"""Correcting EP for a scale that few observations leave uncertain.

Messages treat a scale as independent of the sums that it spreads, which overstates a precision and
understates the sums' sds. So the model is solved at each of a row of the scale's values, and the
beliefs take the moments of those answers, weighed by their evidence (Rue and others, 2009).
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from math import isnan

import numpy as np

from ....stdlib.errors import LambethError
from ....stdlib.numeric import INF
from ....stdlib.weights import log_total
from ...graph.nodes import Store
from .affine_forms import VariableIndex
from .beliefs import Edge, JointGaussian, Linear
from .converged_beliefs import Solved
from .exponential_families import GAUSSIAN, Floats, Integrable, gaussian
from .factor_construction import ImpossibleCase, MessageFactor
from .message_terms import MessageModel
from .rules import Scaled

MOST_ROWS = 10_000
SURE = 0.1
"""A scale whose log has a smaller sd than this needs no correction."""
_STEP = 0.8
_FARTHEST = 40
_NEGLIGIBLE = 12.0


def loosest_scale(factors: list[MessageFactor], variables: VariableIndex) -> Store | None:
    """The least certain scale outside all plates that several rows share, if one is in doubt."""
    parts = [rule for factor in factors for rule, _ in factor.parts]
    mixes = any(factor.gates and factor.parts for factor in factors)
    if mixes or sum(factor.table.size for factor in factors) > MOST_ROWS:
        return None
    edges = (rule.arguments[1] for rule in parts if isinstance(rule, Scaled))
    rows = Counter(
        (e.pool.family, at) for e in edges if isinstance(e, Edge) for at in e.at.tolist()
    )
    spreads = {
        choice: family.spread(_belief(variables, choice))[1].item()
        for choice, family in variables.families.items()
        if isinstance(family, Integrable) and not choice.shape
        if rows[family, variables.numbers[choice].item()] > 1
    }
    loosest = max(spreads, key=spreads.__getitem__, default=None)
    return loosest if loosest and spreads[loosest] > SURE else None


def integrate(solved: Solved, scale: Store, solve: Callable[[MessageModel], Solved]) -> None:
    """Correct the beliefs and the evidence in place, unless some value's answer does not settle."""
    variables, family = solved.variables, solved.variables.families[scale]
    assert isinstance(family, Integrable)
    belief = _belief(variables, scale)
    centre, sd = family.spread(belief)
    found: list[tuple[float, float, VariableIndex]] = []
    top = -INF
    for places in count(0), count(-1, -1):
        for place in places:
            # The middle point is the value, and its close neighbours give the width of its step.
            points = centre + sd * _STEP * (place + np.array([-5e-5, 0, 5e-5]))
            (below, value, above), log = family.along(belief, points)[0], -INF
            with suppress(ImpossibleCase, LambethError):
                case = solve(solved.model.given({scale: np.array(value)}))
                log = case.run.log_evidence + np.log((above - below) * 1e4)
                found.append((log, value, case.variables))
            if isnan(log):
                return
            top = max(top, log)
            if log < top - _NEGLIGIBLE or abs(place) >= _FARTHEST:
                break
    if top == -INF:
        return
    logs, values, cases = zip(*found, strict=True)
    solved.run.log_evidence = float(log_total(np.array(logs), 0))
    weights = np.exp(np.array(logs) - solved.run.log_evidence)
    for choice, own in variables.families.items():
        if choice is scale:
            fitted = family.fitted(np.array(values)[:, None], weights[:, None])
        elif isinstance(own, Integrable) and own != GAUSSIAN:
            fitted = own.matching(_mean(weights, [own.moments(_belief(c, choice)) for c in cases]))
        else:
            continue
        variables.pools[own].belief[:, variables.numbers[choice].ravel()] = fitted
    if shown := [each for each in solved.model.wanted if variables.families[each] == GAUSSIAN]:
        _match_gaussians(variables, shown, weights, cases)


def _match_gaussians(
    variables: VariableIndex,
    choices: list[Store],
    weights: Floats,
    cases: tuple[VariableIndex, ...],
) -> None:
    pool, at = variables.pools[GAUSSIAN], variables.numbers_of(choices)
    pools = [(case.pools[GAUSSIAN], case.numbers_of(choices)) for case in cases]
    means, variances = np.stack([each.moments(Linear.of(own)) for each, own in pools], 1)
    gaps = means - (mean := weights @ means)
    if isinstance(pool, JointGaussian):
        within = sum(
            w * each.jointly(own)[1] for w, (each, own) in zip(weights, pools, strict=True)
        )
        pool.narrow_to(at, mean, within + gaps.T * weights @ gaps)
    else:
        pool.belief[:, at] = gaussian(mean, weights @ (variances + gaps**2))


def _belief(variables: VariableIndex, choice: Store) -> Floats:
    return variables.pools[variables.families[choice]].belief[:, variables.numbers_of([choice])]


def _mean(weights: Floats, arrays: list[Floats]) -> Floats:
    return np.tensordot(weights, arrays, 1)
