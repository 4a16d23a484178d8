"""From a term to its rules. Each matcher gives a `Match`, or None for a term of another kind."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ....stdlib.distributions import continuous, multivariate
from ....stdlib.numeric import INF
from ...graph import statements as laws
from ...graph.densities import is_discrete, log_density, support
from ...graph.evaluation import computer
from ...graph.nodes import TRUE, Apply, Node, index, operands_of, read, real, select
from ...graph.rewrite import NodeArray, alternatives, random_reads, walk
from .affine_forms import Rows
from .beliefs import Linear
from .exponential_families import (
    GAUSSIAN,
    DirichletBelief,
    Floats,
    WishartBelief,
)
from .message_terms import MessageTerm, comparisons
from .rules import Band, Conjugate, Integrated, Precision, Residual, Rule, Scaled, Steps

LARGEST_COUNTS = 50_000_000


class Match(NamedTuple):
    """A term's weight is the product of some rules and of a constant, whose log this has."""

    rules: Sequence[Rule]
    constant: Floats = 0.0


Matcher = Callable[[MessageTerm, Rows], Match | None]


def log_weight(term: MessageTerm) -> Node:
    weight = log_density(term.law, term.value) if term.law else term.value
    assert isinstance(weight, Node)
    return select(term.guard, weight, 0.0)


def known(term: MessageTerm, rows: Rows) -> Match | None:
    fixed = all(node.fixed for node in term.nodes)
    return Match([], rows.value(log_weight(term))) if fixed else None


def conjugate(term: MessageTerm, rows: Rows) -> Match | None:
    if not isinstance(term.law, laws.ScalarLaw) or not isinstance(term.value, Node):
        return None
    parts = term.value, *term.law.parameters
    random = [at for at, part in enumerate(parts) if not part.fixed]
    rules = [each for each in term.law.family.conjugacies if [each.place] == random]
    if not rules:
        return None
    _, belief, message, power = rules[0]
    numbers = [rows.value(real(part)) if part.fixed else None for part in parts]
    natural = np.stack(np.broadcast_arrays(*message(*numbers), np.zeros(rows.count))[:2])
    if belief == "beta" and (share := rows.share(parts[random[0]])):
        edge, natural, point = share[0], natural[::-1] if share[1] else natural, 0.5
        linear_part = natural.sum(0) * np.log(point)
    elif belief == "gamma" and (found := rows.monomial(parts[random[0]])) and found[2] == power:
        edge, point = found[0], 1.0
        linear_part = natural[1] = natural[1] * found[1] ** (1 / power)
    else:
        return None
    # The constant is whatever else the distribution's own density has, at any one point.
    density = rows.function(log_weight(term), *random_reads(parts))(np.full(rows.count, point))
    return Match([Conjugate(edge, natural)], density - linear_part)


def conjugate_arrays(term: MessageTerm, rows: Rows) -> Match | None:
    law, value, edge = term.law, term.value, None
    if isinstance(law, laws.DiscreteLaw) and isinstance(value, Node) and value.fixed:
        size, outcome = law.weights.shape[0], rows.value(value)
        if size * rows.count <= LARGEST_COUNTS and (
            edge := rows.whole(law.weights, DirichletBelief)
        ):
            counts = (np.arange(size)[:, None] == outcome) * float(value.kind is not bool)
            return Match([Conjugate(edge, counts)], np.log(counts.sum(0)))
        if size == 2 and value.kind is int:
            first, second = map(rows.share, law.weights.items())
            if first and second and first[1] != second[1] and (first[0].at == second[0].at).all():
                counts = (np.arange(2)[:, None] == outcome) * 1.0
                return Match(
                    [Conjugate(first[0], counts[::-1] if first[1] else counts)],
                    np.log(counts.sum(0)),
                )
    if not (
        law and isinstance(value, NodeArray) and all(node.fixed for node in laws.nodes_in(law))
    ):
        return None
    dirichlet = laws.parameters_of(law, multivariate.Dirichlet)
    wishart = laws.parameters_of(law, multivariate.Wishart)
    if dirichlet and (edge := rows.whole(value, DirichletBelief)):
        natural = rows.values(dirichlet[0]) - 1
    elif wishart and (edge := rows.whole(value, WishartBelief)):
        (degrees, scale), size = wishart, value.shape[0]
        rate = np.linalg.inv(rows.values(scale.matrix).T.reshape(-1, size, size)) / 2
        natural = np.vstack([(rows.value(degrees) - size - 1) / 2, -rate.reshape(-1, size**2).T])
    else:
        return None
    return Match([Conjugate(edge, natural)], -edge.pool.family.log_partition(natural))


def _normal(term: MessageTerm, rows: Rows) -> tuple[Linear, Node] | None:
    """A normal's value less its mean, and its sd."""
    match term.law:
        case laws.ScalarLaw(continuous.Normal, (mean, sd)) if isinstance(term.value, Node):
            form = rows.linear(real(term.value) - mean)
            return (form, sd) if form else None
    return None


def normal(term: MessageTerm, rows: Rows) -> Match | None:
    found = _normal(term, rows)
    if found is None or not found[1].fixed:
        return None
    own = term.choice and isinstance(term.value, Node) and rows.family(term.value) == GAUSSIAN
    defines = rows.edge(term.choice.entry).at if term.choice and own else None
    return Match([Residual(found[0], rows.value(found[1]) ** 2, defines)])


def normal_by_precision(term: MessageTerm, rows: Rows) -> Match | None:
    found = _normal(term, rows)
    if found and (sd := rows.monomial(found[1])) and sd[2] == -0.5:
        return Match([Precision([found[0]], sd[0], sd[1] ** -2)])
    return None


def normal_by_scale(term: MessageTerm, rows: Rows) -> Match | None:
    found = _normal(term, rows)
    if not (found and found[0].scale.any() and (scale := rows.argument(found[1]))):
        return None
    if isinstance(scale[0], Linear) and _overlap(found[0], scale[0]):
        return None
    return Match([Scaled(found[0], *scale)])


def _overlap(one: Linear, other: Linear) -> bool:
    pairs = zip(other.at, other.scale, strict=True)
    return any(((one.at == at) & (one.scale * scale != 0)).any() for at, scale in pairs)


def _residuals(term: MessageTerm, rows: Rows) -> tuple[list[Linear], laws.Covariance] | None:
    parameters = laws.parameters_of(term.law, multivariate.MultivariateNormal)
    if not parameters or not isinstance(term.value, NodeArray):
        return None
    pairs = zip(term.value.items(), parameters[0].items(), strict=True)
    forms = [form for value, mean in pairs if (form := rows.linear(value - mean))]
    return (forms, parameters[1]) if len(forms) == term.value.shape[0] else None


def vector_normal(term: MessageTerm, rows: Rows) -> Match | None:
    """With a known covariance, it is a standard normal for each whitened residual."""
    found = _residuals(term, rows)
    if found is None or not found[1].inverse.element.fixed:
        return None
    forms, size = found[0], len(found[0])
    inverse = rows.values(found[1].inverse).reshape(size, size, -1)
    rules = []
    for weights in inverse:
        parts = [form * weight for form, weight in zip(forms, weights, strict=True) if weight.any()]
        rules.append(Residual(Linear.total(parts), np.ones(rows.count)))
    return Match(rules, np.log(inverse.diagonal()).sum(-1))


def vector_normal_by_precision(term: MessageTerm, rows: Rows) -> Match | None:
    """The covariance is an inverse if it undoes the Wishart variable in it, at random values."""
    found = _residuals(term, rows)
    reads = random_reads([found[1].matrix.element]) if found else []
    if not (found and reads) or len({(each.store, each.operands[:-2]) for each in reads}) > 1:
        return None
    store, outer, size = reads[0].store, reads[0].operands[:-2], len(found[0])
    axes = found[1].matrix.axes
    edge = rows.whole(NodeArray(read(store, *outer, *map(index, axes)), axes), WishartBelief)
    if edge is None:
        return None
    roots = np.random.default_rng(0).normal(size=(*store.shape[:-1], 2 * size))
    probes = roots @ roots.swapaxes(-1, -2)
    own = dict(zip(axes, np.indices((size, size))[..., None], strict=True))
    compute = computer({**rows.places, **own}, {store: probes})
    covariance, precision = (
        np.broadcast_to(compute(node), (size, size, rows.count))
        for node in (found[1].matrix.element, read(store, *outer, *map(index, axes)))
    )
    product = np.einsum("ijn,jkn->ikn", covariance, precision)
    if not np.allclose(product / product[0, 0], np.eye(size)[..., None], rtol=0, atol=1e-9):
        return None
    return Match([Precision(found[0], edge, 1 / product[0, 0])])


def steps(term: MessageTerm, rows: Rows) -> Match | None:
    """A term that is random only through comparisons, all of which test the same sum."""
    tests = comparisons(term.nodes)
    outside = walk(term.nodes, lambda node: not node.fixed and node not in tests)
    if not tests or not set(random_reads(term.nodes)).isdisjoint(outside):
        return None
    if not all(test.axes <= rows.places.keys() for test in tests):
        return None
    gaps = [gap for test in tests if (gap := rows.linear(test.operands[1] - test.operands[0]))]
    if len(gaps) < len(tests):
        return None
    form = gaps[0].unit()
    for gap in gaps[1:]:
        alike = gap.at.shape == form.at.shape and (gap.at == form.at).all()
        if not (alike and np.allclose(gap.unit().scale, form.scale, rtol=1e-12, atol=0)):
            return None
    slopes = [gap.scale[0] for gap in gaps]
    cuts = [np.where(gap.scale[0] == 0, INF, -gap.offset / gap.scale[0]) for gap in gaps]
    ends = np.sort([np.full(rows.count, -INF), *cuts, np.full(rows.count, INF)], 0)
    outcomes: dict[Node, Floats] = {}
    for test, gap, slope, cut in zip(tests, gaps, slopes, cuts, strict=True):
        assert type(test) is Apply
        level = gap.offset > 0 if test.op == "lt" else gap.offset >= 0
        outcomes[test] = np.where(slope == 0, level, (ends[:-1] >= cut) == (slope > 0))
    logs = computer(rows.places, {}, outcomes)(log_weight(term))
    logs = np.where(ends[:-1] < ends[1:], logs, -INF)
    # A row that nothing satisfies keeps one piece, and its constant rules it out.
    dead = (logs == -INF).all(0)
    logs[0, dead], ends[1, dead] = 0.0, INF
    row, piece = np.nonzero(logs.T != -INF)
    rule = Steps(form, row, ends[piece, row], ends[piece + 1, row], logs[piece, row])
    return Match([rule], np.where(dead, -INF, 0.0))


def band(term: MessageTerm, rows: Rows) -> Match | None:
    """A condition that one sum is above one random bound and below another."""
    gaps = []
    for failure in alternatives(term.guard) if term.is_condition else ():
        test, sign = (~failure, 1.0) if operands_of("not", failure) else (failure, -1.0)
        gap = test in comparisons([test]) and rows.linear(test.operands[1] - test.operands[0])
        if not gap:
            return None
        gaps.append(gap * sign)
    if len(gaps) != 2:
        return None
    above, below = gaps
    opposed = (above.at[:, None] == below.at) & (above.scale[:, None] == -below.scale)
    nothing = np.zeros(rows.count)
    middle = Linear(above.at, above.scale * opposed.any(1), nothing, nothing).tidied()
    low, high = Linear.total([above, middle * -1.0]), Linear.total([below, middle])
    if not (
        middle.scale[0].all() and (low.scale[0].astype(bool) | high.scale[0].astype(bool)).all()
    ):
        return None
    if not (difference := Linear.total([high, low * -1.0])).scale.any():
        return Match([Band([middle, low], [1, 1], [0, 2], difference.offset)])
    return (
        None
        if _overlap(low, high)
        else Match([Band([middle, low, high], [1, 1, 0], [0, 1, 1], 0.0)])
    )


def integrated(term: MessageTerm, rows: Rows) -> Match | None:
    found = rows.argument(log_weight(term))
    return found and Match([Integrated(*found)])


def smooth(term: MessageTerm, rows: Rows) -> Match | None:
    """A function of one sum that has no jump and no bound for a Gaussian belief to cross."""
    if term.law is None or not isinstance(term.value, Node) or comparisons(term.nodes):
        return None
    ends = () if is_discrete(term.law) else support(term.law)
    if not all(end.fixed and (term.value.fixed or np.isinf(rows.value(end)).all()) for end in ends):
        return None
    found = rows.argument(log_weight(term))
    return Match([Integrated(*found)]) if found and isinstance(found[0], Linear) else None


def flat(term: MessageTerm, rows: Rows) -> Match | None:
    return (
        Match([])
        if isinstance(term.law, laws.ScalarLaw) and term.law.family is continuous.Flat
        else None
    )


def uniform(term: MessageTerm, rows: Rows) -> Match | None:
    match term.law:
        case laws.ScalarLaw(continuous.UniformContinuous) if isinstance(term.value, Node):
            return steps(MessageTerm(term.site, term.plates, TRUE, None, log_weight(term)), rows)
    return None


_CLOSED = known, flat, normal, conjugate, conjugate_arrays, vector_normal
MATCHERS: dict[str, tuple[Sequence[Matcher], Sequence[Matcher]]] = {
    "ep": ((steps, band, *_CLOSED, uniform), (normal_by_scale, integrated)),
    "vmp": ((*_CLOSED, normal_by_precision, vector_normal_by_precision), (smooth,)),
}
"""For each algorithm, those that find a closed form, and those that integrate."""
GUARDED = steps, band, integrated
"""Those that take a term whose guard is random."""
