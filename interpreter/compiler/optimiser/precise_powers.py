"""A huge power of `(- 1 p)` comes from a tiny p itself, most of whose digits the base has lost."""

from __future__ import annotations

from dataclasses import replace

from ....stdlib import numeric
from ....stdlib.core import numbers
from ....stdlib.core.predicates import is_float
from ....stdlib.distributions.logit_families import is_between
from ...syntax.core_tree import Binding, Call, Const, Expression, If, Let, Local
from .tree_rewriting import calling, flat_let, mapped, named, primitive_called

_TINY, _HARMLESS_EXPONENT = 1e-9, 1e6


def with_precise_powers(body: Expression) -> Expression:
    lacks: dict[Expression, Expression] = {}

    def rewritten(node: Expression) -> Expression:
        for local, value in node.bindings if isinstance(node, Let) else ():
            if local and isinstance(lack := _lack_of(value), Local):
                lacks[local] = lack
        made = mapped(rewritten, node)
        if not (isinstance(made, Call) and _may_magnify(made)):
            return made
        base, exponent = made.arguments
        if (lack := lacks.get(base) or _lack_of(base)) is None:
            return made
        steps: list[Binding] = []
        lack, exponent = named(lack, steps), named(exponent, steps)
        if isinstance(base, Call):
            base = replace(base, arguments=(base.arguments[0], lack))
        log = calling(numeric.log1p, made, calling(numbers.subtract, made, lack))
        precise = calling(numeric.exp, made, calling(numbers.multiply, made, exponent, log))
        is_tiny = calling(is_between, made, Const(0.0), lack, Const(_TINY))
        test = If(calling(is_float, made, lack), is_tiny, Const(False), made.position)
        plain = replace(made, arguments=(base, exponent))
        return flat_let(steps, If(test, precise, plain, made.position))

    return rewritten(body) if any(map(_may_magnify, body.walk())) else body


def _may_magnify(node: Expression) -> bool:
    match node:
        case Call(_, (_, exponent)) if primitive_called(node) is numeric.power:
            value = exponent.value if isinstance(exponent, Const) else None
            return not (isinstance(value, int | float) and abs(value) < _HARMLESS_EXPONENT)
    return False


def _lack_of(node: Expression) -> Expression | None:
    match node:
        case Call(_, (Const(1), lack)) if primitive_called(node) is numbers.subtract:
            return lack
    return None
