"""Drawing from distributions and scoring values, with no object where the family is known."""

from __future__ import annotations

import ast
from typing import NamedTuple

from ....stdlib.distributions import Distribution, Scalar, as_distribution
from ....stdlib.distributions.base import KINDS
from ....stdlib.distributions.continuous import Normal
from ....stdlib.numeric import INF
from ....stdlib.values import MISSING
from ...syntax import core_tree
from ..analysis.type_inference import is_distribution, scalar_parts
from .ast_builder import Block, assign, load
from .constant_folding import as_float, holds_of, known, marked
from .emitter import PythonEmitter


class InlineScalar(NamedTuple):
    """A scalar distribution, as its family and the atoms that are its parameters."""

    family: type[Scalar]
    parameters: list[ast.expr]

    @property
    def operands(self) -> list[ast.expr]:
        return self.parameters if self.family.discrete else [*map(as_float, self.parameters)]

    def marked(self, value: ast.expr) -> ast.expr:
        return marked(value, holds_of(self.family.kind()))


DistributionCode = InlineScalar | ast.expr
Form = core_tree.Sample | core_tree.Observe


def emit_distribution(code: PythonEmitter, node: Form) -> DistributionCode:
    """Evaluate a form's distribution. The parameters of an `InlineScalar` are not yet checked."""
    if scalar := scalar_parts(node.distribution):
        return InlineScalar(scalar[0], [*map(code.atom, code.operands(scalar[1]))])
    value = code.atom(code.value(node.distribution))
    if not isinstance(known(value), Distribution) and not is_distribution(node.distribution):
        with code.at(node.site.position, node.within):
            parts = {"value": value, "kinds": KINDS, "check": as_distribution}
            code.add("if type(value) not in kinds: check(value)", **parts)
    return value


def check_parameters(code: PythonEmitter, node: Form, dist: DistributionCode) -> None:
    if isinstance(dist, InlineScalar) and isinstance(node.distribution, core_tree.Call):
        with code.at(node.distribution.position, node.distribution.within):
            valid = code.inline(dist.family.valid, *dist.parameters)
            code.add("if not valid: family(*parameters)", valid=valid, **dist._asdict())


def build_object(code: PythonEmitter, node: Form, dist: DistributionCode) -> ast.expr:
    """A distribution as an object: the one made last time, unless a parameter has changed."""
    if not isinstance(dist, InlineScalar):
        return dist
    if not isinstance(node.distribution, core_tree.Call):
        return code.value(node.distribution)
    module = code.module
    varying = [each for each in dist.parameters if known(each) is MISSING]
    varying = varying or [module.constant(None)]  # Python warns of `is` beside a literal number.
    made, *earlier = (module.fresh("made") for _ in range(1 + len(varying)))
    last = module.constant([(MISSING,) * (1 + len(varying))])
    changes: list[ast.expr] = [
        ast.Compare(new, [ast.IsNot()], [load(old)])
        for new, old in zip(varying, earlier, strict=True)
    ]
    with code.at(node.distribution.position, node.distribution.within):
        code.block.append(assign([made, *earlier], module.expression("last[0]", last=last)))
        code.add(
            "if changed:\n made = family(*parameters)\n last[0] = made, *varying",
            changed=ast.BoolOp(ast.Or(), changes) if changes[1:] else changes[0],
            made=load(made), last=last, varying=varying, **dist._asdict(),
        )  # fmt: skip
    return load(made)


def draw(code: PythonEmitter, dist: DistributionCode, run: ast.expr) -> tuple[ast.expr, ast.expr]:
    """A value, and its log density."""
    expression = code.module.expression
    source = expression("run.random", run=run)
    if isinstance(dist, InlineScalar):
        value = dist.marked(code.atom(code.inline(dist.family.draw, source, *dist.operands)))
        return value, _if_possible(code.inline(dist.family.density, value, *dist.operands))
    value = code.atom(expression("dist.sample(source)", dist=dist, source=source))
    return value, expression("dist.score(value)", dist=dist, value=value)


def density(code: PythonEmitter, dist: DistributionCode, value: ast.expr) -> ast.expr:
    """The log density of an observed value."""
    if isinstance(dist, InlineScalar):
        return code.inline(dist.family.density, value, *dist.operands)
    if known(dist) is not MISSING:
        return code.module.expression("dist.log_density(value)", dist=dist, value=value)
    # Most that is observed is normal, and the method's calls cost more than its arithmetic.
    score, normal = load(code.module.fresh("score")), Block()
    with code.setting(block=normal):
        names = [*map(code.module.fresh, Normal.fields)]
        normal.append(assign(names, code.module.expression("dist.parameters", dist=dist)))
        inline = InlineScalar(Normal, [*map(load, names)])
        normal.append(assign(score.id, density(code, inline, value)))
    parts = {"dist": dist, "Normal": Normal, "normal": normal, "score": score, "value": value}
    code.add("if type(dist) is Normal: normal\nelse: score = dist.log_density(value)", **parts)
    return score


def _if_possible(score: ast.expr) -> ast.expr:
    """A density without its tests for the support, which a draw is sure to pass."""
    if not isinstance(score, ast.IfExp):
        return score
    for arm, other in (score.body, score.orelse), (score.orelse, score.body):
        if known(arm) == -INF:
            return _if_possible(other)
    return ast.IfExp(score.test, _if_possible(score.body), _if_possible(score.orelse))
